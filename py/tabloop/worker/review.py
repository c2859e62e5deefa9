"""What the Changes panel asks. The JavaScript half is static/review/source.js.

It lists every changed file, and asks for a file's rows only as they come into view. With each such
question goes the `id` of the change that is on show, and the answer is None if that is past.
"""

from base64 import b64encode
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from tabloop.forges.base import SYMLINK
from tabloop.fs import Worktree
from tabloop.fs.comparison import DiffRow, DiffSide, FileComparison
from tabloop.fs.content import Blob, Version
from tabloop.fs.diff import CONTEXT_LINES, grouped
from tabloop.loop.agent import AgentLoopGitHub
from tabloop.worker import review_comments
from tabloop.worker.handles import Handle, using
from tabloop.worker.review_comments import DraftComment
from tabloop.worker.review_tests import last_tests

MAX_COLOURED_BYTES = 300_000
MAX_IMAGE_BYTES = 10_000_000

_IMAGE_TYPES = {
    **{name: name for name in ("png", "jpeg", "gif", "webp", "avif", "bmp")},
    "jpg": "jpeg",
    "ico": "x-icon",
    "svg": "svg+xml",
}


async def overview(handle: Handle, comments: Sequence[DraftComment]) -> dict[str, Any]:
    """The changed `files`, the `tests` that have run on them, and the `places` of the comments, by id."""
    async with _agent(handle) as agent:
        worktree = await agent.worktree()
        files = await worktree.comparisons()
        return {
            "files": [_summary(worktree, each) for each in files.values()],
            "tests": last_tests(agent.log),
            "places": {each["id"]: await review_comments.place(worktree, files, each) for each in comments},
        }


async def outline(handle: Handle, path: str, id: str) -> dict[str, Any] | None:
    """How many rows a file has, its hunks, its pictures, and the texts to colour unless they are long."""
    if not (file := await _shown(handle, path, id)):
        return None
    sides, paths = _sides(file), {"old": file.moved_from or path, "new": path}
    return {
        "total": len(file.order),
        "hunks": file.hunks(),
        "separate": file.has_separate_hunks,
        "texts": {
            side: file.text(side) for side, blob in sides.items() if len(blob.data) <= MAX_COLOURED_BYTES
        },
        "images": {side: image for side, blob in sides.items() if (image := _image(paths[side], blob))},
    }


async def rows(handle: Handle, path: str, id: str, indexes: Sequence[int]) -> list[DiffRow] | None:
    file = await _shown(handle, path, id)
    return file.rows(indexes) if file else None


async def find_lines(handle: Handle, path: str, first: int, last: int) -> dict[str, Any] | None:
    """The `rows` of the new side's lines in the change `id`. None unless they reach into one of its hunks."""
    async with _agent(handle) as agent:
        file = (await (await agent.worktree()).comparisons()).get(path)
    if not file or (start := file.row_of("new", first)) is None:
        return None
    end = len(file.order) - 1 if (end := file.row_of("new", last)) is None else end
    is_shown = any(hunk["start"] <= end and start < hunk["end"] for hunk in file.hunks())
    return {"id": file.id, "rows": [start, end]} if is_shown else None


async def find_files(handle: Handle, names: Sequence[str]) -> dict[str, str]:
    """The path of each name that is a file of the run's, or is the end of just one file's path."""
    async with _agent(handle) as agent:
        worktree = await agent.worktree()
        await worktree.branch.open()
    paths = {name: name.removeprefix("/repository/").removeprefix("./") for name in names}
    found = {name: path for name, path in paths.items() if worktree.entry(path)}
    everything = worktree.files() if len(found) < len(paths) else {}
    for name in paths.keys() - found.keys():
        ending = f"/{paths[name]}"
        if len(matches := [path for path in everything if path.endswith(ending)]) == 1:
            found[name] = matches[0]
    return found


async def message(handle: Handle, comments: Sequence[DraftComment]) -> str:
    """The comments as one message, with their lines as they are numbered now."""
    async with _agent(handle) as agent:
        worktree = await agent.worktree()
        files = await worktree.comparisons()
        return review_comments.message(
            [(each, await review_comments.place(worktree, files, each)) for each in comments]
        )


@asynccontextmanager
async def _agent(handle: Handle) -> AsyncIterator[AgentLoopGitHub]:
    async with using(handle) as opened:
        assert isinstance(opened.agent, AgentLoopGitHub)
        yield opened.agent


async def _shown(handle: Handle, path: str, id: str) -> FileComparison | None:
    async with _agent(handle) as agent:
        file = (await (await agent.worktree()).comparisons()).get(path)
    return file if file and file.id == id else None


def _summary(worktree: Worktree, file: FileComparison) -> dict[str, Any]:
    commit = worktree.base(file.moved_from or file.path).commit
    added = sum(each.new_end - each.new_start for each in file.differences)
    groups = grouped(file.differences)
    staged = worktree.staged.get(file.path)
    is_guessed_move = file.moved_from and staged and staged.moved_from != file.moved_from
    context = 2 * CONTEXT_LINES if file.old and file.new else 0
    return {
        "path": file.path,
        "id": file.id,
        "status": file.status,
        "moved_from": file.moved_from,
        "staged": [file.path, *([file.moved_from] if is_guessed_move else [])],
        "binary": file.is_binary,
        "added": added,
        "removed": sum(each.end - each.start for each in file.differences),
        "height": added + sum(group[-1].end - group[0].start + context for group in groups),
        "modes": [blob and blob.mode for blob in (file.old, file.new)],
        "versions": {side: Version(commit, blob.entry).id for side, blob in _sides(file).items()},
    }


def _sides(file: FileComparison) -> dict[DiffSide, Blob]:
    both: dict[DiffSide, Blob | None] = {"old": file.old, "new": file.new}
    return {side: blob for side, blob in both.items() if blob}


def _image(path: str, blob: Blob) -> dict[str, Any] | None:
    """As a data: address, since the page's policy allows no image from a blob."""
    kind = _IMAGE_TYPES.get(path.rpartition(".")[2].lower())
    if not (kind and blob.mode != SYMLINK and len(blob.data) <= MAX_IMAGE_BYTES):
        return None
    return {"url": f"data:image/{kind};base64,{b64encode(blob.data).decode()}", "bytes": len(blob.data)}
