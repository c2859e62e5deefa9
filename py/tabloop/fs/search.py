"""Search on the cache, so that it works on any branch, on a new repository and on staged changes."""

import re
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from tabloop.errors import TabloopError
from tabloop.forges.base import SUBMODULE, SYMLINK, Tree
from tabloop.fs.branch import Blobs, Snapshot
from tabloop.fs.content import has_binary_name, is_binary
from tabloop.fs.view import View
from tabloop.hosts.alarm import time_limit

MAX_SEARCHED_BYTES = 25_000_000
MAX_MATCHES = 100_000
MAX_LINE_CHARS = 1000
REGEX_SECONDS = 10.0


@dataclass(frozen=True)
class Match:
    path: str
    line: int
    text: str


class Matches(list[Match]):
    def __init__(self) -> None:
        super().__init__()
        self.skipped: dict[str, str] = {}
        """Why each file that was not searched to its end was not."""


Finder = Callable[[bytes], Iterator[tuple[int, str]]]
"""Gives the number and text of each matching line."""


class _Index:
    """What each search of a snapshot would otherwise work out again."""

    def __init__(self, tree: Tree) -> None:
        self.searchable: Tree = {}
        self.skipped: dict[str, str] = {}
        self.paths: dict[str, list[str]] = {}
        """By SHA."""
        self.text: set[str] = set()
        """The SHAs that have turned out to be text."""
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


async def search(view: View, query: str, extension: str | None, regex: bool) -> Matches:
    if not isinstance(query, str) or not query:
        raise TabloopError("The search is empty. Give the text to look for.")
    find = _pattern_finder(query) if regex else _literal_finder(query)
    needle = b"" if regex else query.encode(errors="replace")
    extension = (extension or "").strip().lstrip("*.").lower()
    suffix, matches = extension and "." + extension, Matches()

    def scan(index: _Index, blobs: Blobs, replaced: Container[str]) -> None:
        with _within_time() if regex else nullcontext():
            for sha, data in blobs.items():
                if sha in index.text and isinstance(data, bytes) and needle not in data:
                    continue
                if isinstance(text := _as_text(data), bytes):
                    index.text.add(sha)
                for path in index.paths[sha]:
                    if path not in replaced and path.lower().endswith(suffix):
                        _collect(matches, path, find(text) if isinstance(text, bytes) else text)

    staged = {path: each.blob for path, each in view.draft.files.items()}
    blobs = {path: blob for path, blob in staged.items() if blob}
    ours = _Index({path: blob.entry for path, blob in blobs.items()})
    scan(ours, {entry.sha: blobs[path].data for path, entry in ours.searchable.items()}, ())

    committed = _indexes.get(view.snapshot) or _indexes.setdefault(view.snapshot, _Index(view.snapshot.tree))
    wanted = committed.searchable
    if suffix:
        wanted = {path: entry for path, entry in wanted.items() if path.lower().endswith(suffix)}
    async for batch in view.branch.blobs(view.snapshot.commit, wanted):
        scan(committed, batch, staged)

    skipped = {path: why for path, why in committed.skipped.items() if path not in staged} | ours.skipped
    matches.skipped |= {path: why for path, why in skipped.items() if path.lower().endswith(suffix)}
    matches.sort(key=lambda match: match.path)
    return matches


def _as_text(data: bytes | TabloopError) -> bytes | str:
    """`data` if it can be searched, or else the reason why not."""
    if isinstance(data, TabloopError):
        return str(data)
    if data.startswith(b"version https://git-lfs"):
        return "kept in Git LFS"
    return "binary" if is_binary(data) else data


def _collect(matches: Matches, path: str, found: Iterator[tuple[int, str]] | str) -> None:
    if isinstance(found, str):
        matches.skipped[path] = found
        return
    for line, text in found:
        if len(matches) == MAX_MATCHES:
            matches.skipped[path] = f"past the limit of {MAX_MATCHES:,} matches"
            return
        matches.append(Match(path, line, text))


@contextmanager
def _within_time() -> Iterator[None]:
    try:
        with time_limit(REGEX_SECONDS):
            yield
    except TimeoutError:
        raise TabloopError(
            f"The regular expression was stopped after {REGEX_SECONDS:g} seconds. "
            "Simplify it: a repeat inside a repeat, as in (a+)+, can take for ever."
        ) from None


def _literal_finder(query: str) -> Finder:
    needle = query.encode(errors="replace")

    def find(data: bytes) -> Iterator[tuple[int, str]]:
        line, counted = 1, 0
        hit = data.find(needle)
        while hit >= 0:
            start, end = data.rfind(b"\n", 0, hit) + 1, data.find(b"\n", hit)
            end = len(data) if end < 0 else end
            line, counted = line + data.count(b"\n", counted, start), start
            text = data[start:end].decode("utf-8-sig", "replace")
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
        lines = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").removesuffix("\n").split("\n")
        for line, hit in enumerate(map(pattern.search, lines if data else ()), 1):
            if hit:
                yield line, _excerpt(hit.string, hit.start())

    return find


def _excerpt(line: str, hit: int) -> str:
    if len(line) <= MAX_LINE_CHARS:
        return line.removesuffix("\r")
    start = max(0, hit - 100)
    return ("…" if start else "") + line[start : start + MAX_LINE_CHARS] + "…"
