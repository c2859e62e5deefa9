"""Search on the cache, so that it works on any branch, on a new repository and on staged changes."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable, Container, Iterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from tabloop.errors import TabloopError
from tabloop.forges.base import SUBMODULE, SYMLINK, Tree
from tabloop.fs.branch import Blobs, Branch, Snapshot
from tabloop.fs.content import has_binary_name
from tabloop.fs.staged import StagedFile
from tabloop.hosts.alarm import time_limit
from tabloop.text import decode, is_binary

MAX_SEARCHED_BYTES = 25_000_000
MAX_MATCHES = 100_000
MAX_LINE_CHARS = 1000
REGEX_SECONDS = 10.0
PAUSE_EVERY_SECONDS = 0.1


@dataclass(frozen=True)
class Match:
    """A line that a search found."""

    path: str
    line: int
    text: str


class Matches(list[Match]):
    """What a search found, by path."""

    def __init__(self) -> None:
        super().__init__()
        self.skipped: dict[str, str] = {}
        """The reason, for each file that was not searched to its end."""


Finder = Callable[[bytes], Iterator[tuple[int, str]]]
"""Given UTF-8, yields the number and text of each matching line."""


class _Index:
    """Which of a snapshot's files can be searched. It is kept for later searches."""

    def __init__(self, tree: Tree) -> None:
        self.searchable: Tree = {}
        self.skipped: dict[str, str] = {}
        self.paths: dict[str, list[str]] = {}
        """By SHA."""
        self.text: set[str] = set()
        """The SHAs that have turned out to be UTF-8 text, whose bytes can be searched as they are."""
        for path, entry in tree.items():
            if entry.mode == SUBMODULE:
                self.skipped[path] = "a submodule"
            elif entry.size > MAX_SEARCHED_BYTES:
                self.skipped[path] = f"over {MAX_SEARCHED_BYTES:,} bytes"
            elif has_binary_name(path):
                self.skipped[path] = "binary"
            elif entry.mode != SYMLINK:
                self.searchable[path] = entry
                self.paths.setdefault(entry.sha, []).append(path)


_indexes: WeakKeyDictionary[Snapshot, _Index] = WeakKeyDictionary()


async def search(
    branch: Branch, changes: Mapping[str, StagedFile], query: str, extension: str | None, regex: bool
) -> Matches:
    if not isinstance(query, str) or not query:
        raise TabloopError("The search is empty. Give the text to look for.")
    find = _pattern_finder(query) if regex else _literal_finder(query)
    needle = b"" if regex else query.encode(errors="replace")
    extension = (extension or "").strip().lstrip("*.").lower()
    suffix, matches = extension and "." + extension, Matches()

    budget = _Budget()

    async def scan(index: _Index, blobs: Blobs, replaced: Container[str]) -> None:
        async with budget.spend() if regex else nullcontext():
            for sha, data in blobs.items():
                if sha in index.text and isinstance(data, bytes) and needle not in data:
                    continue
                if isinstance(text := _as_text(data), bytes) and text == data:
                    index.text.add(sha)
                for path in index.paths[sha]:
                    if path not in replaced and path.lower().endswith(suffix):
                        _collect(matches, path, find(text) if isinstance(text, bytes) else text)

    snapshot, staged = branch.snapshot, {path: each.blob for path, each in changes.items()}
    blobs = {path: blob for path, blob in staged.items() if blob}
    ours = _Index({path: blob.entry for path, blob in blobs.items()})
    await scan(ours, {entry.sha: blobs[path].data for path, entry in ours.searchable.items()}, ())

    committed = _indexes.get(snapshot) or _indexes.setdefault(snapshot, _Index(snapshot.tree))
    wanted = committed.searchable
    if suffix:
        wanted = {path: entry for path, entry in wanted.items() if path.lower().endswith(suffix)}
    async for batch in branch.blobs(snapshot.commit, wanted):
        await scan(committed, batch, staged)

    skipped = {path: why for path, why in committed.skipped.items() if path not in staged} | ours.skipped
    matches.skipped |= {path: why for path, why in skipped.items() if path.lower().endswith(suffix)}
    matches.sort(key=lambda match: match.path)
    return matches


def _as_text(data: bytes | TabloopError) -> bytes | str:
    """`data` as UTF-8 if it can be searched, or else the reason why not."""
    if isinstance(data, TabloopError):
        return str(data)
    if data.startswith(b"version https://git-lfs"):
        return "kept in Git LFS"
    if is_binary(data):
        return "binary"
    return data if data.isascii() else decode(data).encode()


def _collect(matches: Matches, path: str, found: Iterator[tuple[int, str]] | str) -> None:
    if isinstance(found, str):
        matches.skipped[path] = found
        return
    for line, text in found:
        if len(matches) == MAX_MATCHES:
            matches.skipped[path] = f"past the limit of {MAX_MATCHES:,} matches"
            return
        matches.append(Match(path, line, text))


class _Budget:
    """The time that one search may spend on its regular expression, over all files. Downloads are free."""

    def __init__(self) -> None:
        self._spent = self._spent_at_pause = 0.0

    @asynccontextmanager
    async def spend(self) -> AsyncIterator[None]:
        """Time a block that never awaits. Now and then a pause follows, which lets a stop through."""
        started = time.monotonic()
        try:
            with time_limit(REGEX_SECONDS - self._spent):
                yield
        except TimeoutError:
            raise TabloopError(
                f"The regular expression was stopped after {REGEX_SECONDS:g} seconds. "
                "Simplify it: a repeat inside a repeat, as in (a+)+, can take for ever."
            ) from None
        except InterruptedError:
            await asyncio.sleep(0)  # asyncio answers Ctrl-C by cancelling the task, which takes effect here.
            raise TabloopError("The search was interrupted. Run it again.") from None
        self._spent += time.monotonic() - started
        if self._spent - self._spent_at_pause > PAUSE_EVERY_SECONDS:
            self._spent_at_pause = self._spent
            await asyncio.sleep(0)


def _literal_finder(query: str) -> Finder:
    needle = query.encode(errors="replace")

    def find(data: bytes) -> Iterator[tuple[int, str]]:
        line, counted = 1, 0
        hit = data.find(needle)
        while hit >= 0:
            start, end = data.rfind(b"\n", 0, hit) + 1, data.find(b"\n", hit)
            end = len(data) if end < 0 else end
            line, counted = line + data.count(b"\n", counted, start), start
            text = data[start:end].decode()
            yield line, _excerpt(text, text.find(query))
            hit = data.find(needle, end + 1)

    return find


def _pattern_finder(query: str) -> Finder:
    try:
        pattern = re.compile(query)
    except (re.error, RecursionError, OverflowError) as error:
        raise TabloopError(
            f"The regular expression is invalid ({error}). Fix it, or search without regex."
        ) from None

    def find(data: bytes) -> Iterator[tuple[int, str]]:
        lines = data.decode().replace("\r\n", "\n").removesuffix("\n").split("\n")
        for line, hit in enumerate(map(pattern.search, lines if data else ()), 1):
            if hit:
                yield line, _excerpt(hit.string, hit.start())

    return find


def _excerpt(line: str, hit: int) -> str:
    if len(line) <= MAX_LINE_CHARS:
        return line.removesuffix("\r")
    start = max(0, hit - 100)
    return ("…" if start else "") + line[start : start + MAX_LINE_CHARS] + "…"
