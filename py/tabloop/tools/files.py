"""The tools that give a model the repository. Each docstring goes into every prompt, so they are short."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath

from tabloop.errors import NotFound, TabloopError, Unreachable
from tabloop.forges.base import EXECUTABLE, FILE, SYMLINK, blob_sha
from tabloop.fs import Worktree
from tabloop.fs.content import MAX_FILE_BYTES, Blob, refuse_lfs, same, to_bytes
from tabloop.fs.numbering import numbered
from tabloop.fs.paths import is_secret, normalise
from tabloop.fs.shown import NOTEBOOK_KEY, is_notebook, notebook_text, shown_text
from tabloop.fs.worktree import type_of
from tabloop.text import decode, encode_like, is_binary, text_lines
from tabloop.tools.base import Output, Seen, ToolContext, tool, whole_file
from tabloop.tools.pages import MAX_LISTED, PAGE_CHARS, capped, fitting
from tabloop.tools.paths import locate, refuse_twin
from tabloop.tools.search import fs_get_all, fs_search
from tabloop.tools.secret_files import ask_if_secret

PAGE_LINES = 2000
LOG_COMMITS = 20
MAX_DIFF_CHARS = 100_000
_NOTE_CHARS = 250
"""Room in a result for the note that follows a page."""

_PLACEHOLDER = re.compile(
    rb"^[ \t]*(?:#|//|/\*|<!--|--)[ \t.]*(?:the )?(?:rest|remain\w+|existing|previous|other)\b.{0,60}"
    rb"(?:unchanged|same|as before|omitted|here|\.\.\.)",
    re.IGNORECASE | re.MULTILINE,
)


@tool(read_only=True)
async def fs_read(context: ToolContext, path: str, offset: int = 1, limit: int = PAGE_LINES) -> Output:
    """Read a file as numbered lines, or an image. offset (negative: from the end) and limit count lines."""
    worktree = context.worktree
    path = locate(worktree, path)
    await ask_if_secret(context, [await worktree.follow(path)])
    file = await worktree.read(path)
    if is_binary(file.data):
        return _picture(file.path, file.data)
    cells = notebook_text(file.path, file.data)
    key, lines = ("", text_lines(decode(file.data))) if cells is None else (NOTEBOOK_KEY, text_lines(cells))
    if not lines:
        return Output(key + "(empty file)", {"path": path}, seen=whole_file(file.data, "read"))
    room = min(PAGE_CHARS, context.max_chars - _NOTE_CHARS) - len(key)
    text, start, end = _page(lines, offset, limit, room)
    seen: Seen = {"sha": file.sha, "start": start, "end": end, "lines": len(lines), "how": "read"}
    return Output(key + text, {"path": path}, seen=seen)


def _picture(path: str, data: bytes) -> Output:
    from tabloop.images import dimensions, media_type

    if not (mime := media_type(data)):
        raise TabloopError(f"{path} is binary ({len(data):,} bytes), so it cannot be shown as text.")
    size = "{}×{} pixels, ".format(*sides) if (sides := dimensions(data)) else ""
    return Output(
        f"{path} is an image ({size}{len(data):,} bytes).", {"path": path}, images=[(path, mime, data)]
    )


@tool(read_only=True)
async def fs_list(context: ToolContext, path: str = "") -> str:
    """List a folder, or the root."""
    marks = {"file": "", "dir": "/", "symlink": " (link)", "submodule": " (submodule)"}
    entries = await context.worktree.list_directory(locate(context.worktree, path))
    rows = [entry.path + marks[entry.type] for entry in entries]
    return capped(rows, MAX_LISTED, "Use fs_get_all with a glob") or "(no files)"


@tool(read_only=True)
async def fs_exists(context: ToolContext, path: str) -> str:
    """Check if a path exists."""
    return "true" if await context.worktree.exists(locate(context.worktree, path)) else "false"


@tool(read_only=True)
async def fs_get_info(context: ToolContext, path: str = "") -> str:
    """Size and type of a path, or facts about the repository."""
    worktree = context.worktree
    path = locate(worktree, path)
    facts = await worktree.up_to_date(
        lambda: (_file_facts if worktree.entry(path) else _folder_facts)(worktree, path)
    )
    return "\n".join(f"{name}: {value}" for name, value in facts.items() if value != "")


@tool(read_only=True)
async def git_log(context: ToolContext, path: str = "") -> str:
    """Recent commits, of one path or all."""
    worktree = context.worktree
    path = locate(worktree, path)
    present, head = await worktree.exists(path), worktree.branch.snapshot.commit
    commits = await worktree.branch.forge.log(head, path, LOG_COMMITS + 1) if head else []
    if not (commits or present):
        raise worktree.missing(path)
    rows = [
        " ".join(filter(None, (each.sha[:7], each.date[:10], each.author, each.message.partition("\n")[0])))
        for each in commits[:LOG_COMMITS]
    ]
    older = ["[Older commits are left out.]"] if commits[LOG_COMMITS:] else []
    return "\n".join(rows + older) or "No commits yet."


@tool(replayable=True)
async def fs_write(context: ToolContext, path: str, content: str, message: str = "") -> Output:
    """Create a file and its folders, or replace all of one that you have read. message is for the commit."""
    from tabloop.tools.listings import without_line_numbers

    if path.endswith("/"):
        raise TabloopError(f"{path} names a folder. Add the file's name, or use fs_create_dir.")
    worktree = context.worktree
    path, before = locate(worktree, path), None
    to_bytes(path, content)
    await worktree.check_room(path)
    current = worktree.version(path)
    seen = current if path in worktree.staged else worktree.merge_base(path) or current
    if current.entry is None:
        await _check_new(worktree, [path])
    else:
        before = (
            await worktree.up_to_date(lambda: worktree.content(path))
            if current.entry.size <= MAX_FILE_BYTES
            else b""
        )
        refuse_lfs(path, before)
        if current.entry.size and not (seen.entry and context.has_read(seen.entry.sha)):
            raise _unread(path, before)
    outdated = not same(seen.entry, current.entry)
    content, remarks = await without_line_numbers(context, path, before, content.removeprefix(NOTEBOOK_KEY))
    if is_notebook(path):
        from tabloop.fs.notebook.change import write_notebook

        if outdated and before:  # Its cells would be paired with others than those that the model saw.
            raise _changed(path)
        content, notes = write_notebook(path, decode(before or b""), content)
        remarks += notes
    data = to_bytes(path, content if before is None else encode_like(before, content, path))
    # A merge would find no change of ours in this, and drop it without a word.
    if outdated and seen.entry and seen.entry.sha == blob_sha(data):
        raise _changed(path)
    await worktree.write(path, data, message, based_on=seen)
    if before == data:
        return Output(f"{path} already has that content.", {"path": path})
    done = f"Created {path}." if before is None else f"Replaced all of {path}."
    if outdated:
        done += " Someone has changed it since you read it. The two will be merged on commit."
    warnings = _rewrite_warnings(_as_shown(path, before or b""), _as_shown(path, data))
    return await _result(worktree, path, before, data, whole_file(data, "written"), done, *remarks, *warnings)


@tool(replayable=True)
async def fs_edit(context: ToolContext, path: str, old: str, new: str, all: bool = False) -> Output:
    """Replace the exact text old with new; with all, everywhere. Empty old appends; empty new removes."""
    from tabloop.fs.edit import OldNotFound, replace_text

    path = locate(context.worktree, path)
    await ask_if_secret(context, [path])  # An edit that fails shows the nearest lines.
    edit = replace_text
    if is_notebook(path):
        from tabloop.fs.notebook.change import edit_notebook

        edit = edit_notebook
    replace = partial(edit, path, old=old, new=new, every=all)
    try:
        before, (data, summary) = await context.worktree.edit(path, replace)
    except OldNotFound:
        if old in (path, path.rpartition("/")[2], PurePosixPath(path).stem):
            raise OldNotFound(f"old is not in {path}, only in its name. To rename it, use fs_move.") from None
        raise
    except NotFound as error:
        raise error if old else NotFound(f"{error} To create it, use fs_write.") from None
    seen = whole_file(data, "edited") if context.has_read(before.entry.sha) else None
    return await _result(context.worktree, path, before.data, data, seen, summary)


@tool(replayable=True)
async def fs_copy(context: ToolContext, path: str, to: str) -> Output:
    """Copy a file or folder. It never overwrites."""
    path, to, targets = await _source_and_targets(context, path, to)
    await _check_new(context.worktree, targets)
    await context.worktree.copy(path, to, f"Copy {path} to {to}")
    return Output(f"Copied {path} to {to}.", {"path": to})


@tool(replayable=True)
async def fs_move(context: ToolContext, path: str, to: str) -> Output:
    """Move or rename a file or folder. It never overwrites."""
    path, to, _ = await _source_and_targets(context, path, to)
    if to.lower() != path.lower():
        refuse_twin(context.worktree, to)
    await context.worktree.move(path, to, f"Move {path} to {to}")
    return Output(f"Moved {path} to {to}.", {"path": to})


@tool(replayable=True)
async def fs_delete(context: ToolContext, path: str) -> str:
    """Delete one whole file, or a folder given as folder/**. To remove text from a file, use fs_edit."""
    worktree, whole_folder = context.worktree, path.endswith("/**")
    path = locate(worktree, path.removesuffix("/**"))
    inside = worktree.files(path) if path else {}
    if inside and not whole_folder:
        raise TabloopError(f"{path} is a folder. To delete all {len(inside)} files in it, give {path}/**")
    if "*" in path and not (inside or worktree.entry(path)):
        raise NotFound(f"{path} does not exist. This takes no glob: give each file, or a folder as folder/**")
    await worktree.delete(inside or [path])
    return f"Deleted {path}."


@tool(replayable=True)
async def fs_create_dir(context: ToolContext, path: str) -> str:
    """Create an empty folder."""
    worktree = context.worktree
    if worktree.is_folder(path := locate(worktree, path)):
        return f"{path or 'The root'} already exists."
    await _check_new(worktree, [keep := f"{path}/.gitkeep"])
    await worktree.write(keep, b"")
    return f"Created {keep}."


FILE_TOOLS = (
    *(fs_read, fs_list, fs_search, fs_exists, fs_get_all, fs_get_info, git_log),
    *(fs_write, fs_edit, fs_copy, fs_move, fs_delete, fs_create_dir),
)


def _changed(path: str) -> TabloopError:
    return TabloopError(f"{path} has changed since you saw it. Read it again, then write.")


def _unread(path: str, data: bytes) -> TabloopError:
    if not data or is_binary(data):
        return TabloopError(f"{path} exists, and cannot be read as text. To replace it, delete it first.")
    return TabloopError(
        f"{path} exists, and you have not read all of it as it is now, so nothing was written. "
        "To change a part, use fs_edit; with an empty old it adds new at the end. "
        "To replace all of it, use fs_read first and wait for the result."
    )


async def _check_new(worktree: Worktree, paths: Sequence[str]) -> None:
    """Refuse new files that pass for old ones, or that git would leave out of a commit."""
    for path in paths:
        refuse_twin(worktree, path)
    if worktree.branch.forge.keeps_history and (ignored := await worktree.ignored(paths)):
        raise TabloopError(
            f"{min(ignored)} is ignored by .gitignore, so it was not staged. "
            "Choose another path or, if it belongs in the repository, change .gitignore first."
        )


async def _source_and_targets(context: ToolContext, path: str, to: str) -> tuple[str, str, list[str]]:
    """From, to, and each file's new path. As in a shell, a file sent to a folder keeps its name."""
    worktree = context.worktree
    path, target = locate(worktree, path), locate(worktree, to)
    is_file = worktree.entry(path) is not None
    if is_file and (to.endswith("/") or worktree.is_folder(target)):
        target = normalise(f"{target}/{path.rpartition('/')[2]}")
    targets = {
        each: (target + each[len(path) :]).lstrip("/")
        for each in ([path] if is_file else worktree.files(path))
    }
    # Under an ordinary name, a secret could be read unasked.
    await ask_if_secret(context, [source for source, new in targets.items() if not is_secret(new)])
    return path, target, list(targets.values())


async def _folder_facts(worktree: Worktree, path: str) -> dict[str, object]:
    if not worktree.is_folder(path):
        raise worktree.missing(path)
    files, branch = worktree.files(path), worktree.branch
    totals: dict[str, object] = {"files": len(files), "bytes": sum(entry.size for entry in files.values())}
    if path:
        return {"path": path, "type": "dir", **totals}
    repository = await branch.open()
    return {
        "repository": repository.name,
        "description": repository.description,
        "branch": branch.name,
        "commit": branch.snapshot.commit or "none yet",
        **totals,
        "uncommitted files": len(worktree.paths),
    }


async def _file_facts(worktree: Worktree, path: str) -> dict[str, object]:
    entry = worktree.entry(path) or worktree.require_file(path)
    facts: dict[str, object] = {"path": path, "type": type_of(entry), "bytes": entry.size, "sha": entry.sha}
    if entry.mode == EXECUTABLE:
        facts["executable"] = "yes"
    if entry.mode == SYMLINK:
        facts["target"] = (await worktree.content(path)).decode(errors="replace")
    elif type_of(entry) == "file" and entry.size <= 1_000_000:
        data = await worktree.content(path)
        refuse_lfs(path, data)
        facts |= {"binary": "yes"} if is_binary(data) else {"lines": len(text_lines(shown_text(path, data)))}
    return facts


def _page(lines: Sequence[str], offset: int, limit: int, room: int) -> tuple[str, int, int]:
    """The page's text, and the range of lines that it shows whole."""
    start = max(0, offset - 1 if offset >= 0 else len(lines) + offset)
    if start >= len(lines):
        raise TabloopError(f"The file has {len(lines)} lines. Give an offset from 1 to {len(lines)}.")
    page = fitting(numbered(lines[start : start + (limit if limit > 0 else PAGE_LINES)], start + 1), room)
    end = start + len(page)
    text, notes = "".join(page), []
    if is_cut := len(text) > room:
        notes.append(
            f"Line {end} is cut at {room:,} of {len(lines[start]):,} characters; fs_search sees it all."
        )
    if start or end < len(lines):
        notes.append(f"Lines {start + 1}-{end} of {len(lines)}.")
    if end < len(lines):
        notes.append(f"For more, use offset {end + 1}.")
    return text[:room].removesuffix("\n") + f"\n[{' '.join(notes)}]" if notes else text, start, end - is_cut


async def _result(
    worktree: Worktree, path: str, before: bytes | None, after: bytes, seen: Seen | None, *notes: str
) -> Output:
    from tabloop.fs.diff import change

    with suppress(Unreachable):  # A tab downloads the checker now. The write stands without it.
        from tabloop.tools.syntax import syntax_warning

        if warning := await syntax_warning(worktree, path, before, after):
            notes += (warning,)
    old = None if before is None else Blob(_as_shown(path, before), FILE)
    new = Blob(_as_shown(path, after), FILE)
    if old == new and before is not None:  # What changed in a notebook lies outside its cells' text.
        old, new = Blob(before, FILE), Blob(after, FILE)
    diff = change(path, old, new).diff
    if len(diff) > MAX_DIFF_CHARS:
        diff = diff[: diff.rfind("\n", 0, MAX_DIFF_CHARS) + 1] + "\\ The rest is not shown.\n"
    return Output("\n".join(notes), {"path": path, "diff": diff}, seen=seen)


def _as_shown(path: str, data: bytes) -> bytes:
    return data if (cells := notebook_text(path, data)) is None else cells.encode()


def _rewrite_warnings(before: bytes, after: bytes) -> Iterator[str]:
    if len(before) > 500 and len(after) < len(before) / 2:
        yield (
            f"Warning: it shrank from {len(before.splitlines())} lines ({len(before):,} bytes) to "
            f"{len(after.splitlines())} ({len(after):,}). If that lost content, restore it; "
            "use fs_edit to change a part."
        )
    if before and _PLACEHOLDER.search(after) and not _PLACEHOLDER.search(before):
        yield "Warning: a comment seems to stand in for code that is now gone. Write that code out."
