"""Changes as people read them and as `git apply` takes them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeVar

from tabloop.forges.base import SUBMODULE, blob_sha
from tabloop.forges.patch import literal, quoted
from tabloop.fs.content import Blob, is_mergeable
from tabloop.fs.lines import hunks, split_lines
from tabloop.text import decode, is_binary

CONTEXT_LINES = 3
MAX_DIFF_BYTES = 1_000_000

Status = Literal["added", "modified", "deleted", "moved"]
Stretch = TypeVar("Stretch", bound=tuple[int, int, *tuple[object, ...]])
"""It begins with its start and its end among the old lines."""


@dataclass(frozen=True)
class Change:
    """What happens to one file, as a person reviews it."""

    path: str
    status: Status
    added: int
    removed: int
    diff: str
    """Unified, for display. A binary file's has no hunks."""
    binary: bool
    moved_from: str | None = None
    id: str = ""
    """Differs whenever either side's bytes or mode do, also where `diff` does not show it."""


def change(path: str, old: Blob | None, new: Blob | None, moved_from: str | None = None) -> Change:
    before, after = old.data if old else b"", new.data if new else b""
    binary = is_binary(before) or is_binary(after)
    body = [] if binary else list(unified(*readable(before, after)))
    diff = _mode_change(old, new) + _names(path, old, new, moved_from) + b"".join(body)
    if len(diff) > MAX_DIFF_BYTES:
        cut = diff.rfind(b"\n", 0, MAX_DIFF_BYTES) + 1
        diff = diff[:cut] + b"\\ %d more bytes are not shown. The patch has them all.\n" % (len(diff) - cut)
    return Change(
        path,
        status_of(old, new, moved_from),
        added=sum(line.startswith(b"+") for line in body),
        removed=sum(line.startswith(b"-") for line in body),
        diff=diff.decode(errors="replace"),
        binary=binary,
        moved_from=moved_from,
        id=change_id(old, new),
    )


def status_of(old: Blob | None, new: Blob | None, moved_from: str | None) -> Status:
    return "moved" if moved_from else "modified" if old and new else "added" if new else "deleted"


def change_id(old: Blob | None, new: Blob | None) -> str:
    return blob_sha(repr([side and side.entry[:2] for side in (old, new)]).encode())


def patch(path: str, old: Blob | None, new: Blob | None) -> bytes:
    if old and new and old.mode[:3] != new.mode[:3]:
        return patch(path, old, None) + patch(path, None, new)  # git's way to turn a link into a file
    before, after = old.data if old else b"", new.data if new else b""
    parts = [b"diff --git %s %s\n" % (quoted("a/" + path), quoted("b/" + path)), _mode_change(old, new)]
    if new and not old:
        parts.append(f"new file mode {new.mode}\n".encode())
    if old and not new:
        parts.append(f"deleted file mode {old.mode}\n".encode())
    if before == after:
        return b"".join(parts)
    if not (old and old.mode == SUBMODULE):
        shas = [blob_sha(side.data) if side else "0" * 40 for side in (old, new)]
        parts.append(f"index {shas[0]}..{shas[1]}\n".encode())
    if not (is_mergeable(before) and is_mergeable(after)):
        return b"".join([*parts, b"GIT binary patch\n", *literal(after), *literal(before)])
    return b"".join([*parts, _names(path, old, new), *unified(before, after)])


def readable(before: bytes, after: bytes) -> tuple[bytes, bytes]:
    """Both sides in UTF-8. If only the encoding changed, the raw bytes, so that the change still shows."""
    old, new = decode(before).encode(), decode(after).encode()
    return (before, after) if old == new else (old, new)


def _mode_change(old: Blob | None, new: Blob | None) -> bytes:
    return (
        f"old mode {old.mode}\nnew mode {new.mode}\n".encode()
        if old and new and old.mode != new.mode
        else b""
    )


def _names(path: str, old: Blob | None, new: Blob | None, moved_from: str | None = None) -> bytes:
    def name(path: str, blob: Blob | None) -> bytes:
        return quoted(path) + b"\t" * (" " in path) if blob else b"/dev/null"

    return b"--- %s\n+++ %s\n" % (name(f"a/{moved_from or path}", old), name(f"b/{path}", new))


def unified(before: bytes, after: bytes, context: int = CONTEXT_LINES) -> Iterator[bytes]:
    """The hunks of a unified diff, a line at a time."""
    old = split_lines(before)
    shift = 0
    for group in grouped(hunks(old, split_lines(after)), context):
        start, end = max(0, group[0].start - context), min(len(old), group[-1].end + context)
        growth = sum(len(hunk.lines) - (hunk.end - hunk.start) for hunk in group)
        yield b"@@ -%s +%s @@\n" % (_range(start, end - start), _range(start + shift, end - start + growth))
        shift += growth
        for hunk in group:
            yield from _marked(b" ", old[start : hunk.start])
            yield from _marked(b"-", old[hunk.start : hunk.end])
            yield from _marked(b"+", hunk.lines)
            start = hunk.end
        yield from _marked(b" ", old[start:end])


def grouped(changes: Iterable[Stretch], context: int = CONTEXT_LINES) -> list[list[Stretch]]:
    """The changes whose lines of context touch, as a unified diff puts them under one header."""
    groups: list[list[Stretch]] = []
    for each in changes:
        if not groups or each[0] - groups[-1][-1][1] > 2 * context:
            groups.append([])
        groups[-1].append(each)
    return groups


def _range(start: int, length: int) -> bytes:
    return b"%d" % (start + 1) if length == 1 else b"%d,%d" % (start + 1 if length else start, length)


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")
