"""Real test suites through `run_tests`, in the tab and on CPython: `python -m bench.suites [NAME…]`."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

from playwright.sync_api import sync_playwright

from tests.chromium import launch_options, python, served_app, start_console
from tests.support import source_package

PROJECTS = {
    "more-itertools": "11.2.1",
    "toolz": "1.2.0",
    "tabulate": "0.10.0",
    "inflection": "0.6.1",
    "pyparsing": "3.3.4",
}

# The same text runs on both hosts.
RUN_SUITE = """
from tabloop import AgentLoopGitHub, MemoryStore
from tabloop.forges.workspace import WorkspaceForge
from tabloop.fs import FileSystem
from tabloop.models import ScriptedModel
from tabloop.tools import code

CALL = '{"tool": "run_tests", "params": {"args": "--continue-on-collection-errors --junitxml=report.xml"}}'

async def run_suite(files):
    code.TEST_SECONDS = 3600
    store = MemoryStore()
    fs = FileSystem(WorkspaceForge(store, files), store=store)
    model = ScriptedModel([f"<action>{CALL}</action>", "done"])
    agent = AgentLoopGitHub("Test", fs=fs, model=model, store=store, allow=["run_tests"])
    await agent.run()
    assert await fs.exists("report.xml"), agent.export("markdown")
    return (await fs.read_file("report.xml")).content
"""


def on_cpython(files: dict[str, bytes]) -> str:
    namespace: dict = {}
    exec(RUN_SUITE, namespace)
    return asyncio.run(namespace["run_suite"](files))


def in_tab(files: dict[str, bytes]) -> str:
    with sync_playwright() as playwright, served_app() as url:
        page = playwright.chromium.launch(**launch_options()).new_page()
        page.goto(url + "blank.html")
        start_console(page)
        return python(page, f"{RUN_SUITE}\nawait run_suite({files!r})")


def outcomes(report: str) -> dict[str, tuple[str, str]]:
    """Each test's result and, unless it passed, the reason."""
    found = {}
    for case in ElementTree.fromstring(report).iter("testcase"):
        ending = next((child for child in case if child.tag in ("failure", "error", "skipped")), None)
        result = ("passed", "") if ending is None else (ending.tag, ending.get("message", ""))
        found[f"{case.get('classname')}::{case.get('name')}"] = result
    return found


def compare(name: str) -> None:
    root = source_package(name, PROJECTS[name])
    files = {
        path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()
    }
    results, seconds = [], []
    for host in (on_cpython, in_tab):
        began = time.monotonic()
        results.append(outcomes(host(files)))
        seconds.append(time.monotonic() - began)
    native, tab = results
    tests, absent = sorted(native.keys() | tab.keys()), ("absent", "")
    differing = [test for test in tests if native.get(test, absent)[0] != tab.get(test, absent)[0]]
    passed = [sum(result == "passed" for result, _ in host.values()) for host in results]
    print(
        f"{name} {PROJECTS[name]}: {len(tests)} tests, {1 - len(differing) / len(tests):.1%} agree. "
        f"CPython passed {passed[0]} in {seconds[0]:.0f} s, the tab {passed[1]} in {seconds[1]:.0f} s."
    )
    for test in differing:
        (here, why), (there, why_there) = native.get(test, absent), tab.get(test, absent)
        print(f"  {test}: CPython {here}, tab {there} {(why_there or why)[:120]!r}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # An environment with only what the tab has, so that this checkout's pytest plugins play no part.
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([Path(folder, "bin/pip"), "install", "-q", "pytest"], check=True)
        os.environ["VIRTUAL_ENV"] = folder
        for name in sys.argv[1:] or PROJECTS:
            compare(name)


if __name__ == "__main__":
    main()
