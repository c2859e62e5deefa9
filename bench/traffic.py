"""What opening, searching, reading and committing cost, against the GitHub stand-in."""

import asyncio
import gc
import time
from base64 import b64decode
from collections.abc import Awaitable, Callable
from statistics import median
from typing import Any

from bench.peers import import_peer
from bench.report import Row, at_most, growth, under
from tabloop import GitHubFileSystem, MemoryStore
from tests.standins.github import GitHub
from tests.support import source_package

PROJECT = ("pytest", "9.2.0")
LATENCY_SECONDS = 0.05
ROUNDS = 5

Cost = tuple[int, float]
"""Requests, and seconds of our own process's main thread, which leaves out the stand-in's."""


def request_counts() -> list[Row]:
    with GitHub() as github:
        cold, again, pushed, commit = asyncio.run(_count(github, 5000, 200))
        large = asyncio.run(_count(github, 50_000, 2000))
    return [
        under("Requests to open and search 5,000 files, cold (one per file)", cold[0], 5000, "", 15),
        under("The same from a new client on that store, nothing changed", again[0], None, "", 2),
        under("The same after a push of 10 files", pushed[0], None, "", 6),
        under("Requests to commit 200 files (Decap CMS, quoted)", commit[0], 204, "", 4),
        growth("Requests to open and search 50,000 files", large[0][0], cold[0], ""),
        growth("Time to open and search 50,000 files", large[0][1], cold[1], "s"),
        growth("Time to commit 2,000 files to them", large[3][1], commit[1], "s"),
    ]


async def _count(github: GitHub, size: int, changed: int) -> list[Cost]:
    files = {f"package{n % 50}/module{n}.py": f"value = {n}\n" for n in range(size)}
    repo = github.create_repo(files, f"owner/size{size}")

    async def cost_of(work: Awaitable[None]) -> Cost:
        gc.collect()  # Or one side pays for sweeping up after the stand-in, which shares this process.
        before, began = len(github.requests), time.thread_time()
        await work
        return len(github.requests) - before, time.thread_time() - began

    async def search(fs: GitHubFileSystem) -> None:
        assert len(await fs.search_code("value")) == size

    async def commit(fs: GitHubFileSystem, number: int) -> None:
        async with fs.transaction("Change many"):
            for path in list(files)[:changed]:
                await fs.write_file(path, f"changed = {path!r}, {number}\n")

    # Several times, or the smaller size alone would pay for the imports and flatter the growth.
    cold = []
    for _ in range(ROUNDS):
        store = MemoryStore()
        cold.append(await cost_of(search(GitHubFileSystem(repo.config(), store=store))))
    again = await cost_of(search(GitHubFileSystem(repo.config(), store=store)))
    repo.push({path: f"value = {path!r}\n" for path in list(files)[:10]})
    pushed = await cost_of(search(fs := GitHubFileSystem(repo.config(), store=store)))
    commits = [await cost_of(commit(fs, number)) for number in range(ROUNDS)]
    return [_typical(cold), again, pushed, _typical(commits)]


def _typical(costs: list[Cost]) -> Cost:
    requests, seconds = zip(*costs, strict=True)
    return max(requests), median(seconds)


def reading_every_file() -> list[Row]:
    """Each lists the project, then reads its files one after another. Empty files are left out for all."""
    folder = source_package(*PROJECT)
    files = {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
    files = {path: data for path, data in files.items() if data}
    # Git stores equal files once, so each copy differs by a few spaces.
    tenfold = {f"{n}/{path}": data + b" " * n for n in range(10) for path, data in files.items()}
    with GitHub() as github:
        repo, large = github.create_repo(files), github.create_repo(tenfold, "owner/tenfold")
        github.latency = LATENCY_SECONDS
        ours = median(_seconds(lambda: asyncio.run(_tabloop(repo)), files) for _ in range(5))
        ours_large = _seconds(lambda: asyncio.run(_tabloop(large)), tenfold)
        fsspec, pygithub = (_seconds(reader(repo), files) for reader in (_fsspec, _pygithub))
    what = f"Read all {len(files)} files of {' '.join(PROJECT)}, 50 ms a request"
    return [
        at_most(f"{what} (fsspec)", ours, fsspec, "s", 0.05),
        at_most(f"{what} (PyGithub)", ours, pygithub, "s", 0.05),
        growth("Read ten copies of it", ours_large, ours, "s"),
    ]


def _seconds(read: Callable[[], dict[str, bytes]], expected: dict[str, bytes]) -> float:
    began = time.perf_counter()
    found = read()
    seconds = time.perf_counter() - began
    assert found == expected
    return seconds


async def _tabloop(repo: Any) -> dict[str, bytes]:
    fs = GitHubFileSystem(repo.config(), store=MemoryStore())
    return {path: (await fs.read_file(path)).data for path in await fs.paths()}


def _fsspec(repo: Any) -> Callable[[], dict[str, bytes]]:
    base = import_peer("fsspec").get_filesystem_class("github")

    class OnLoopback(base):
        url = base.url.replace("https://api.github.com", repo.github.url)
        content_url = base.content_url.replace("https://api.github.com", repo.github.url)

    def read() -> dict[str, bytes]:
        fs = OnLoopback(*repo.name.split("/"), sha=repo.head())
        return {path: fs.cat_file(path) for path in fs.find("")}

    return read


def _pygithub(repo: Any) -> Callable[[], dict[str, bytes]]:
    # Its own pause between requests is off, or that is all this would measure.
    client = import_peer("github").Github(base_url=repo.github.url, seconds_between_requests=0, lazy=True)

    def read() -> dict[str, bytes]:
        project = client.get_repo(repo.name)
        entries = project.get_git_tree(repo.head(), recursive=True).tree
        # By blob, since the contents API leaves out a file over 1 MB.
        return {e.path: b64decode(project.get_git_blob(e.sha).content) for e in entries if e.type == "blob"}

    return read
