"""A person's comments on lines: where those lines are now, and the message that takes them to the agent."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from tabloop.alignment import differences
from tabloop.fs import Worktree
from tabloop.fs.comparison import DiffSide, FileComparison
from tabloop.fs.content import Blob, Version, same
from tabloop.text import decode


class DraftComment(TypedDict):
    """As the page keeps it. Only `text` ever changes, so it is right again if its lines come back."""

    id: str
    path: str
    origin: str
    """The path that the file had before any move."""
    side: DiffSide
    version: str
    """The id of the version whose lines `first` and `last` count."""
    first: int
    last: int
    quote: str
    text: str


class CommentPlace(TypedDict):
    """Where a comment's lines are now."""

    path: str
    first: int
    last: int
    change: str | None
    """The id of the file's change. None, as `rows` is, if it has no uncommitted one."""
    rows: list[int] | None
    """The first and the last in its diff."""


async def place(
    worktree: Worktree, files: Mapping[str, FileComparison], comment: DraftComment
) -> CommentPlace | None:
    """None if it is outdated: one of its lines has changed, or what it was about is removed no longer."""
    side, version = comment["side"], Version.parse(comment["version"])
    file = _file_of(comment, version, files)
    if file:
        path, now = file.path, file.old if side == "old" else file.new
    else:
        path = next(filter(worktree.entry, (comment["path"], comment["origin"])), "")
        now = await worktree.find(path, worktree.version(path)) if path and side == "new" else None
    then = now if now and same(now.entry, version.entry) else await worktree.find(comment["origin"], version)
    if not (now and then) or (shift := _shift(then, now, comment["first"], comment["last"])) is None:
        return None
    first, last = comment["first"] + shift, comment["last"] + shift
    if not file:
        return {"path": path, "first": first, "last": last, "change": None, "rows": None}
    if side == "old" and not any(max(first - 1, d.start) < min(last, d.end) for d in file.differences):
        return None
    rows = [row for line in (first, last) if (row := file.row_of(side, line)) is not None]
    if len(rows) < 2:  # The file is binary by now.
        return None
    return {"path": path, "first": first, "last": last, "change": file.id, "rows": rows}


def message(comments: Sequence[tuple[DraftComment, CommentPlace | None]]) -> str:
    parts = []
    for comment, found in sorted(comments, key=lambda each: _lines(*each)):
        path, first, last = _lines(comment, found)
        remark = ""
        if not found:
            remark = " (outdated: the code has changed since, and this is how it was)"
        elif comment["side"] == "old":
            remark = " (removed code, by its old line numbers)"
        where = f"{path}:{first}" + f"-{last}" * (last > first)
        quote = "\n".join(f"> {line}" for line in comment["quote"].split("\n"))
        parts.append(f"{where}{remark}\n{quote}\n{comment['text'].strip()}")
    heading = "this comment" if len(parts) == 1 else f"these {len(parts)} comments"
    return "\n\n".join([f"Please see to {heading} on the changes.", *parts])


def _lines(comment: DraftComment, found: CommentPlace | None) -> tuple[str, int, int]:
    where = found or comment
    return where["path"], where["first"], where["last"]


def _file_of(
    comment: DraftComment, version: Version, files: Mapping[str, FileComparison]
) -> FileComparison | None:
    """It may have been moved since. A file that was never committed is then known only by its content."""
    moved = (each for each in files.values() if each.moved_from == comment["origin"])
    equal = (
        each for each in files.values() if each.new and not each.old and same(each.new.entry, version.entry)
    )
    found = next(moved, None) or files.get(comment["path"]) or files.get(comment["origin"])
    return found or next(equal, None)


def _shift(then: Blob, now: Blob, first: int, last: int) -> int | None:
    """How far down the lines have gone. None unless all of them are as they were, and still together."""
    shift = 0
    lines = (decode(blob.data).replace("\r\n", "\n").split("\n") for blob in (then, now))
    for start, end, _, new_end in differences(*lines) if then is not now else ():
        if start >= last:
            break
        if end >= first:
            return None
        shift = new_end - end
    return shift
