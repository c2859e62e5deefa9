"""The file tools that stage changes. Each docstring is what the model reads."""

import json
import re
from collections.abc import Iterator

from tabloop.errors import TabloopError
from tabloop.forges.base import FILE
from tabloop.fs import FileSystem, writes
from tabloop.fs.content import MAX_FILE_BYTES, refuse_lfs, to_bytes
from tabloop.fs.draft import Blob, Staged, same
from tabloop.fs.edit import replace_text
from tabloop.fs.paths import normalise
from tabloop.fs.view import View
from tabloop.hosts.untrusted import parse_python
from tabloop.tools.base import Output

MAX_PARSED_BYTES = 2_000_000
MAX_DIFF_CHARS = 100_000

_PLACEHOLDER = re.compile(
    rb"^[ \t]*(?:#|//|/\*|<!--|--)[ \t.]*(?:the )?(?:rest|remain\w+|existing|previous|other)\b.{0,60}"
    rb"(?:unchanged|same|as before|omitted|here|\.\.\.)",
    re.IGNORECASE | re.MULTILINE,
)


class Writing:
    def __init__(self, fs: FileSystem) -> None:
        self._fs = fs

    async def fs_write(self, path: str, content: str, message: str = "") -> Output:
        """Create a file and its folders, or replace all of it."""
        if path.endswith("/"):
            raise TabloopError(f"{path} names a folder. Add the file's name, or use fs_create_dir.")
        path, data = normalise(path), to_bytes(path, content)
        before, outdated = None, False

        async def plan(view: View) -> writes.Changes:
            nonlocal before, outdated
            changes = await writes.write(view, path, data, None)
            base = changes[path].base.entry
            outdated = not same(base, view.base(path).entry)
            # A merge would find no change of ours in this, and drop it without a word.
            if outdated and same(changes[path].entry, base):
                raise TabloopError(f"{path} has changed since you saw it. Read it again, then write.")
            if entry := view.entry(path):
                before = await view.read(path) if entry.size <= MAX_FILE_BYTES else b""
            return changes

        await self._fs._apply(plan, message)
        if before == data:
            return Output(f"{path} already has that content.", {"path": path})
        done = f"Created {path}." if before is None else f"Replaced all of {path}."
        if outdated:
            done += " Someone has changed it since you read it. The two will be merged on commit."
        return _result(path, before, data, done, *_rewrite_warnings(before or b"", data))

    async def fs_edit(self, path: str, old: str, new: str, all: bool = False) -> Output:
        """Replace the exact text old with new in a file."""
        path = normalise(path)
        results = []

        async def plan(view: View) -> writes.Changes:
            await view.check_room(path)
            entry, before = view.file(path), await view.read(path)
            refuse_lfs(path, before)
            data, lines, loose = replace_text(path, before, old, new, all)
            where = f"at line {lines[0]}" if len(lines) == 1 else f"in {len(lines)} places"
            how = ", ignoring differences in whitespace" if loose else ""
            results.append(_result(path, before, data, f"Edited {path} {where}{how}."))
            return {path: Staged(view.base(path), Blob(data, entry.mode))}

        await self._fs._apply(plan)
        return results[-1]

    async def fs_copy(self, path: str, to: str) -> Output:
        """Copy a file or folder."""
        path, to = await self._source_and_target(path, to)
        await self._fs._apply(lambda view: writes.copy(view, path, to), f"Copy {path} to {to}")
        return Output(f"Copied {path} to {to}.", {"path": to})

    async def fs_move(self, path: str, to: str) -> Output:
        """Move or rename a file or folder."""
        path, to = await self._source_and_target(path, to)
        await self._fs.move(path, to, f"Move {path} to {to}")
        return Output(f"Moved {path} to {to}.", {"path": to})

    async def fs_delete(self, path: str) -> str:
        """Delete a file."""
        whole_folder = path.endswith("/**")
        path = normalise(path.removesuffix("/**"))

        async def plan(view: View) -> writes.Changes:
            inside = view.files(path) if path else {}
            if inside and not whole_folder:
                raise TabloopError(
                    f"{path} is a folder. To delete all {len(inside)} files in it, give {path}/**"
                )
            changes: writes.Changes = {}
            for each in inside or [path]:
                changes |= await writes.delete(view, each)
            return changes

        await self._fs._apply(plan)
        return f"Deleted {path}."

    async def fs_create_dir(self, path: str) -> str:
        """Create an empty folder."""
        path = normalise(path)
        keep = f"{path}/.gitkeep"

        async def is_there(view: View) -> bool:
            return view.is_folder(path)

        if await self._fs._look(is_there):
            return f"{path or 'The root'} already exists."
        await self._fs.write_file(keep, b"")
        return f"Created {keep}."

    async def _source_and_target(self, path: str, to: str) -> tuple[str, str]:
        """As in a shell, a file that is sent to a folder keeps its name."""
        path = normalise(path)

        async def into_folder(view: View) -> bool:
            return view.entry(path) is not None and (to.endswith("/") or view.is_folder(normalise(to)))

        return path, normalise(f"{to}/{path.rpartition('/')[2]}" if await self._fs._look(into_folder) else to)


def _result(path: str, before: bytes | None, after: bytes, *notes: str) -> Output:
    from tabloop.fs.diff import change

    if problem := _syntax_error(path, after):
        already = " It did not parse before either." if before and _syntax_error(path, before) else ""
        notes += (f"Warning: {path} does not parse: {problem}.{already}",)
    diff = change(path, None if before is None else Blob(before, FILE), Blob(after, FILE)).diff
    if len(diff) > MAX_DIFF_CHARS:
        diff = diff[: diff.rfind("\n", 0, MAX_DIFF_CHARS) + 1] + "\\ The rest is not shown.\n"
    return Output("\n".join(notes), {"path": path, "diff": diff})


def _rewrite_warnings(before: bytes, after: bytes) -> Iterator[str]:
    if len(before) > 500 and len(after) < len(before) / 2:
        yield (
            f"Warning: it shrank from {len(before.splitlines())} lines ({len(before):,} bytes) to "
            f"{len(after.splitlines())} ({len(after):,}). If that lost content, restore it; "
            "use fs_edit to change a part."
        )
    if before and _PLACEHOLDER.search(after) and not _PLACEHOLDER.search(before):
        yield "Warning: a comment seems to stand in for code that is now gone. Write that code out."
    if b"\r\n" in before and b"\n" in after and b"\r\n" not in after:
        yield "Warning: its line ends changed from CRLF to LF. fs_edit keeps them."


def _syntax_error(path: str, data: bytes) -> str | None:
    if len(data) > MAX_PARSED_BYTES:
        return None
    try:
        if path.endswith((".py", ".pyi")):
            parse_python(data)
        elif path.endswith((".json", ".ipynb")):
            json.loads(data)
    except (SyntaxError, json.JSONDecodeError) as error:
        return f"{error.msg} at line {error.lineno}"
    except ValueError as error:
        return str(error)
    except (RecursionError, MemoryError):
        return None  # Too deep to check, which does not make it wrong.
    return None
