"""Search on the cache, so that it works on any branch, on a new repository and on staged changes."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable, Container, Iterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

from tabloop.errors import TabloopError
from tabloop.forges.base import SUBMODULE, SYMLINK, Tree
from tabloop.fs.branch import Blobs, Branch, Snapshot
from tabloop.fs.content import has_binary_name
from tabloop.fs.shown import is_notebook, notebook_text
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


class Finder(NamedTuple):
    """What to look for in a file."""

    lines: Callable[[bytes], Iterator[tuple[int, str]]]
    """Given UTF-8, yields the number and text of each matching line."""
    may_match: Callable[[bytes], bool] | None = None
    """A quick test that rules out most files. A regular expression has none, and is timed."""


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
    """Search for text, or for a regular expression of Python's, line by line. Case counts."""
    require_query(query)
    finder = pattern_finder(_compiled(query)) if regex else literal_finder(query)
    return await scan(branch, changes, finder, has_extension(extension))


async def scan(
    branch: Branch,
    changes: Mapping[str, StagedFile],
    finder: Finder,
    is_wanted: Callable[[str], bool] | None = None,
    *,
    as_cells: bool = False,
) -> Matches:
    """Only wanted files are downloaded and searched. With `as_cells`, a notebook is what a model is shown."""
    matches, budget, may_match = Matches(), _Budget(), finder.may_match

    def lines(path: str, text: bytes) -> Iterator[tuple[int, str]]:
        cells = notebook_text(path, text) if as_cells else None
        return finder.lines(text if cells is None else cells.encode())

    async def look(index: _Index, blobs: Blobs, replaced: Container[str]) -> None:
        async with nullcontext() if may_match else budget.spend():
            for sha, data in blobs.items():
                if may_match and sha in index.text and isinstance(data, bytes) and not may_match(data):
                    continue
                text, paths = _as_text(data), index.paths[sha]
                if text == data and not any(map(is_notebook, paths)):
                    index.text.add(sha)
                for path in paths:
                    if path not in replaced and (not is_wanted or is_wanted(path)):
                        _collect(matches, path, lines(path, text) if isinstance(text, bytes) else text)

    snapshot, staged = branch.snapshot, {path: each.blob for path, each in changes.items()}
    blobs = {path: blob for path, blob in staged.items() if blob}
    ours = _Index({path: blob.entry for path, blob in blobs.items()})
    await look(ours, {entry.sha: blobs[path].data for path, entry in ours.searchable.items()}, ())

    committed = _indexes.get(snapshot) or _indexes.setdefault(snapshot, _Index(snapshot.tree))
    wanted = committed.searchable
    if is_wanted:
        wanted = {path: entry for path, entry in wanted.items() if is_wanted(path)}
    async for batch in branch.blobs(snapshot.commit, wanted):
        await look(committed, batch, staged)

    skipped = {path: why for path, why in committed.skipped.items() if path not in staged} | ours.skipped
    matches.skipped |= {path: skipped[path] for path in filter(is_wanted, skipped)}
    matches.sort(key=lambda match: match.path)
    return matches


def require_query(query: object) -> None:
    if not isinstance(query, str) or not query:
        raise TabloopError("The search is empty. Give the text to look for.")


def has_extension(extensions: str | None) -> Callable[[str], bool] | None:
    """A test of paths for `ts`, `.ts`, `*.ts`, `ts,tsx` or `*.{ts,tsx}`. None if no extension is named."""
    names = re.findall(r"\w[\w.+-]*", (extensions or "").lower())
    suffixes = tuple(f".{name}" for name in names)
    return (lambda path: path.lower().endswith(suffixes)) if suffixes else None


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


def literal_finder(query: str, ignore_case: bool = False, width: int = MAX_LINE_CHARS) -> Finder:
    """It ignores the case of ASCII only. A line is cut to `width` characters around its match."""
    needle = query.encode(errors="replace")
    needle = needle.lower() if ignore_case else needle

    def find(data: bytes) -> Iterator[tuple[int, str]]:
        line, counted, searched = 1, 0, data.lower() if ignore_case else data
        hit = searched.find(needle)
        while hit >= 0:
            start, end = data.rfind(b"\n", 0, hit) + 1, data.find(b"\n", hit)
            end = len(data) if end < 0 else end
            line, counted = line + data.count(b"\n", counted, start), start
            yield line, excerpt(data[start:end].decode(), len(data[start:hit].decode()), width)
            hit = searched.find(needle, end + 1)

    return Finder(find, (lambda data: needle in data.lower()) if ignore_case else lambda data: needle in data)


def pattern_finder(
    pattern: re.Pattern[str],
    width: int = MAX_LINE_CHARS,
    *,
    spans_lines: bool = False,
    keeps_returns: bool = False,
) -> Finder:
    """CRLF counts as a line feed, unless it `keeps_returns`."""

    def text_of(data: bytes) -> str:
        return data.decode() if keeps_returns else data.decode().replace("\r\n", "\n")

    def find(data: bytes) -> Iterator[tuple[int, str]]:
        lines = text_of(data).removesuffix("\n").split("\n")
        for line, hit in enumerate(map(pattern.search, lines if data else ()), 1):
            if hit:
                yield line, excerpt(hit.string, hit.start(), width)

    def find_across(data: bytes) -> Iterator[tuple[int, str]]:
        """Every line that a match touches, once."""
        text, line, start = text_of(data), 1, 0
        for hit in pattern.finditer(text):
            while start < len(text) and (start < hit.end() or start <= hit.start()):
                end = text.find("\n", start)
                end = len(text) if end < 0 else end
                if end >= hit.start():
                    yield line, excerpt(text[start:end], hit.start() - start, width)
                line, start = line + 1, end + 1

    return Finder(find_across if spans_lines else find)


def excerpt(line: str, hit: int, width: int) -> str:
    line = line.removesuffix("\r")
    start = max(0, hit - 100) if len(line) > width else 0
    return ("…" if start else "") + line[start : start + width] + ("…" if line[start + width :] else "")


def _compiled(query: str) -> re.Pattern[str]:
    try:
        return re.compile(query)
    except (re.error, RecursionError, OverflowError) as error:
        raise TabloopError(
            f"The regular expression is invalid ({error}). Fix it, or search without regex."
        ) from None
