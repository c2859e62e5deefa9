"""Search on the cache, so that it works on any branch, on a new repository and on staged changes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tabloop.errors import TabloopError
from tabloop.forges.base import SUBMODULE, SYMLINK, Tree
from tabloop.fs.content import has_binary_name, is_binary
from tabloop.fs.view import View

MAX_SEARCHED_BYTES = 25_000_000
MAX_MATCHES = 100_000
MAX_LINE_CHARS = 1000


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


async def search(view: View, query: str, extension: str | None, regex: bool) -> Matches:
    if not isinstance(query, str) or not query:
        raise TabloopError("The search is empty. Give the text to look for.")
    find = _pattern_finder(query) if regex else _literal_finder(query)
    matches = Matches()
    wanted = _searchable(view.files(), extension, matches.skipped)

    def scan(path: str, data: bytes | TabloopError) -> None:
        if isinstance(data, TabloopError):
            matches.skipped[path] = str(data)
        elif is_binary(data):
            matches.skipped[path] = "binary"
        elif data.startswith(b"version https://git-lfs"):
            matches.skipped[path] = "kept in Git LFS"
        else:
            for line, text in find(data):
                if len(matches) == MAX_MATCHES:
                    matches.skipped[path] = f"past the limit of {MAX_MATCHES:,} matches"
                    return
                matches.append(Match(path, line, text))

    for path, staged in view.draft.files.items():
        if wanted.pop(path, None) and staged.blob:
            scan(path, staged.blob.data)
    paths: dict[str, list[str]] = {}
    for path, entry in wanted.items():
        paths.setdefault(entry.sha, []).append(path)
    async for batch in view.branch.blobs(view.snapshot.commit, wanted):
        for sha, data in batch.items():
            for path in paths.pop(sha, ()):
                scan(path, data)
    matches.sort(key=lambda match: match.path)
    return matches


def _searchable(files: Tree, extension: str | None, skipped: dict[str, str]) -> Tree:
    suffix = "." + extension.strip().lstrip("*.").lower() if extension and extension.strip("*. ") else ""
    wanted = {}
    for path, entry in files.items():
        if entry.mode == SYMLINK or (suffix and not path.lower().endswith(suffix)):
            continue
        if entry.mode == SUBMODULE:
            skipped[path] = "a submodule"
        elif entry.size > MAX_SEARCHED_BYTES:
            skipped[path] = f"over {MAX_SEARCHED_BYTES:,} bytes"
        elif has_binary_name(path):
            skipped[path] = "binary"
        else:
            wanted[path] = entry
    return wanted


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
