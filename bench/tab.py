"""The tab at size: search, and the worker's memory."""

import argparse
import inspect
import random
import subprocess
import time
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.boot import local_app, profile
from bench.report import Row, at_most, growth, under
from tests.chromium import python, save_settings, start_console
from tests.core.scripts import action
from tests.standins.github import GitHub

NEEDLE = "rare_needle"
MATCHES = 20

TIME_SEARCHES = """async ([needle, rounds]) => {
    const fs = new tabloop.GitHubFileSystem(), times = [];
    let found = await fs.searchCode(needle);
    while (times.length < rounds) {
        const began = performance.now();
        found = await fs.searchCode(needle);
        times.push(performance.now() - began);
    }
    return [found.length, times];
}"""

RUN = """
import pyodide_js
from tabloop import AgentLoopGitHub
from tabloop.models import ScriptedModel

model = ScriptedModel({replies!r})
model.context_window = 10**9  # A script has no summaries, and the whole history is the harder case.
agent = AgentLoopGitHub("A long job", model=model, max_iterations=10**6, commit="review", toolboxes=())
assert await agent.run() == "Finished."
del agent, model
pyodide_js._module.HEAPU8.length / 1e6  # It never shrinks, so this is also the peak.
"""


def search_and_memory() -> list[Row]:
    search, grep, heaps = _search_and_memory(5000, runs=4)
    return [
        at_most("Literal search of 5,000 cached files, 25 MB, in the tab (git grep)", search, grep, "ms", 2),
        under("Python's heap after 500 steps on the 5,000 files", heaps[0], None, "MB", 300),
        at_most("The heap after four such runs (after two)", heaps[3], heaps[1], "MB", 1),
    ]


def search_and_memory_tenfold() -> list[Row]:
    search, _, heaps = _search_and_memory(5000, runs=4)
    large_search, grep, [large_heap] = _search_and_memory(50_000, runs=1)
    return [
        at_most("Literal search of 50,000 cached files, in the tab (git grep)", large_search, grep, "ms", 2),
        growth("Search of 50,000 files, 250 MB", large_search, search, "ms"),
        growth("The heap after 5,000 steps on the 50,000 files", large_heap, heaps[0], "MB"),
    ]


@cache
def _search_and_memory(count: int, runs: int) -> tuple[float, float, list[float]]:
    files = source_files(count)
    with GitHub() as github, local_app() as server, profile() as browser:
        repo, page = github.create_repo(files), browser.new_page()
        page.goto(server.url + "blank.html")
        save_settings(page, {"github-fs-config": repo.config()})
        found, times = start_console(page).evaluate(TIME_SEARCHES, [NEEDLE, 9])
        assert found == MATCHES
        source = RUN.format(replies=_long_job(list(files), count // 10))
        return median(times), _git_grep(repo.path), [python(page, source) for _ in range(runs)]


def source_files(count: int) -> dict[str, str]:
    """5,000 bytes each, of lines drawn from the standard library's argparse."""
    lines, chance = inspect.getsource(argparse).splitlines(), random.Random(7)
    files = {}
    for n in range(count):
        first = f"# {NEEDLE if n < MATCHES else 'module'} {n}"
        files[f"package{n % 50}/module{n}.txt"] = "\n".join([first, *chance.choices(lines, k=180)])[:5000]
    return files


def _long_job(paths: list[str], steps: int) -> list[str]:
    """Mostly reads, with a write every tenth step and a search every 250th."""
    replies = [action("fs_read", path=paths[n % len(paths)]) for n in range(steps - 1)]
    replies[::10] = [
        action("fs_write", path=f"notes/{n % 20}.md", content=f"{n}\n") for n in range(len(replies[::10]))
    ]
    replies[1::250] = [action("fs_search", query=NEEDLE)] * len(replies[1::250])
    return [*(f"<thought>One more step.</thought>{reply}" for reply in replies), "Finished."]


def _git_grep(repository: Path) -> float:
    times = []
    with TemporaryDirectory() as checkout:
        subprocess.run(["git", "clone", "--quiet", repository, checkout], check=True)
        for _ in range(9):
            began = time.perf_counter()
            output = subprocess.check_output(["git", "grep", "-nF", NEEDLE], cwd=checkout)
            times.append((time.perf_counter() - began) * 1000)
            assert output.count(b"\n") == MATCHES
    return median(times)
