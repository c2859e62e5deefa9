"""The tab's sandbox: how soon a warm call answers, and whether its memory grows.

A time runs from the model's reply to the stored result, so it includes the sending and the staging of files.
"""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
from playwright.sync_api import Page

from bench.boot import local_app, profile, run_bare
from bench.report import Row, at_most
from bench.tab import MATCHES, NEEDLE, source_files
from tests.chromium import start_console
from tests.sandbox import Box, use_mirror
from tests.standins.registries import registries
from tests.support import node24_env

ROUNDS = 7
THINKING_MILLISECONDS = 2000
"""Less than any model takes between two calls. Meanwhile the sandbox warms up a spare process."""

PYTHON_FILES = {
    "calc.py": "def add(a, b):\n    return a + b  # 0\n",
    "test_calc.py": "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n",
}
VITEST_FILES = {
    "package.json": '{"type": "module", "devDependencies": {"vitest": "3.2.4"}}',
    "src/calc.ts": "export const add = (a: number, b: number): number => a + b; // 0\n",
    **{
        f"test/part{part}.test.ts": 'import { expect, test } from "vitest";\n'
        + 'import { add } from "../src/calc";\n'
        + "".join(f'test("adds {n}", () => expect(add({n}, {part})).toBe({n + part}));\n' for n in range(25))
        for part in range(20)
    },
}


def warm_commands() -> list[Row]:
    with _tab() as (page, bare):
        box = Box(page, source_files(5000))
        ls = _median(lambda n: _seconds(box, f"ls -l package7 # {n}", "module7.txt"))
        grep = _median(lambda n: _seconds(box, f"grep -rn {NEEDLE} . | wc -l # {n}", str(MATCHES)))
        box.close()

        box = Box(page, PYTHON_FILES)
        pytest = _median(lambda n: _after_an_edit(box, "calc.py", n, "pytest -q", "1 passed"))
        at_once = _median(lambda n: _after_an_edit(box, "calc.py", n, "pytest -q", "1 passed", pause=0))
        start = median(bare() for _ in range(ROUNDS))
    return [
        at_most("A warm `ls` in 5,000 files (bare Pyodide)", ls, start, "ms", 0.05),
        at_most("A warm `grep -r` of 5,000 files, 25 MB (bare Pyodide)", grep, start, "ms", 0.05),
        at_most("`pytest` on one file, 2 s after an edit (bare Pyodide)", pytest, start, "ms", 0.3),
        at_most("The same, with no pause between calls (bare Pyodide)", at_once, start, "ms", 0.3),
    ]


def vitest_again() -> list[Row]:
    with _tab() as (page, _):
        box = Box(page, VITEST_FILES)
        ours = _median(lambda n: _after_an_edit(box, "src/calc.ts", n, "npx vitest run", "500 passed"))
    with TemporaryDirectory() as folder:
        for name, text in VITEST_FILES.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        options = {"cwd": folder, "env": node24_env(), "check": True, "capture_output": True}
        subprocess.run(["npm", "install", "--ignore-scripts"], **options)

        def on_node(n: int) -> float:
            Path(folder, "src/calc.ts").write_text(VITEST_FILES["src/calc.ts"].replace("// 0", f"// {n}"))
            began = time.perf_counter()
            subprocess.run(["node_modules/.bin/vitest", "run"], **options)
            return time.perf_counter() - began

        theirs = _median(on_node)
    return [at_most("Vitest on 20 files, 2 s after an edit (on Node.js 24)", ours, theirs, "ms", 1)]


def sandbox_memory() -> list[Row]:
    """The proportional set size of all of the browser's processes."""
    calls = [("pytest -q", "1 passed"), ("node -p 6*7", "42"), ("grep -r add . | wc -l", ""), ("ls", "calc")]
    megabytes = {}
    with _tab() as (page, _):
        box = Box(page, PYTHON_FILES | source_files(500))
        for n in range(1, 201):
            _after_an_edit(box, "calc.py", n, *calls[n % len(calls)], pause=0)
            if n in (20, 200):
                page.wait_for_timeout(45_000)  # An idle browser hands back what it has freed.
                browser = (each for each in psutil.Process().children(True) if "chrom" in each.name())
                megabytes[n] = sum(each.memory_full_info().pss for each in browser) / 1e6
    return [
        at_most("The browser's memory after 200 calls (after 20)", megabytes[200], megabytes[20], "MB", 1.1)
    ]


@contextmanager
def _tab() -> Iterator[tuple[Page, Callable[[], float]]]:
    """A page, and a function that times a bare start of Pyodide beside it."""
    with local_app() as server, registries() as mirror, profile() as browser:
        page = browser.new_page()
        page.goto(server.url + "blank.html")
        use_mirror(start_console(page), mirror.setting)
        yield page, lambda: run_bare(browser, server, None)["milliseconds"]


def _after_an_edit(
    box: Box, path: str, number: int, command: str, expected: str, pause: int = THINKING_MILLISECONDS
) -> float:
    comment = box.text(path).rpartition(" ")[2]
    assert not box.call("fs_edit", path=path, old=f" {comment}", new=f" {number}-{time.time()}\n").failed
    box.page.wait_for_timeout(pause)
    return _seconds(box, command, expected)


def _seconds(box: Box, command: str, expected: str) -> float:
    result = box.shell(command)
    assert expected in result.text and not result.failed, result.text
    return result.seconds


def _median(measure: Callable[[int], float]) -> float:
    """In milliseconds. The first two rounds are not counted: they fill the caches."""
    return 1000 * median([measure(n) for n in range(ROUNDS + 2)][2:])
