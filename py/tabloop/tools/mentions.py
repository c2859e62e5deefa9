"""Shows the model the files that a message names with `@`, and the issues that it names with `#`."""

import re
from collections.abc import Collection
from contextlib import suppress

from tabloop.errors import TabloopError
from tabloop.fs import Worktree
from tabloop.fs.content import has_binary_name, refuse_lfs
from tabloop.fs.paths import is_secret, normalise
from tabloop.fs.shown import shown_text
from tabloop.images import IMAGE_NAME
from tabloop.text import is_binary, paragraphs, quoted, text_lines
from tabloop.tools.mention_syntax import Mention, readings, typed_mentions, typed_numbers

MENTIONED_CHARS = 60_000
"""For all the files of one message."""
FILE_CHARS = 24_000
MAX_MENTIONS = 30
MAX_FILE_BYTES = 5_000_000


async def mentioned_files(text: str, worktree: Worktree, max_chars: int = MENTIONED_CHARS) -> str:
    """Each file's text or folder's listing, or why it is left out. "" if no `@` names one.

    This does not count as a read: the model still has to read a file before it replaces all of it.
    """
    if not (typed := typed_mentions(text)):
        return ""
    await worktree.branch.open()
    mentions = list(dict.fromkeys(filter(None, (_find(worktree, each) for each in typed))))
    shown = []
    for mention in mentions[:MAX_MENTIONS]:
        try:
            shown.append(await _show(worktree, mention, min(FILE_CHARS, max_chars)))
        except TabloopError as error:
            shown.append(f"[{mention.path} is not shown: {error}]")
        max_chars -= len(shown[-1])
    more = f"[Only the first {MAX_MENTIONS} files are shown.]" if mentions[MAX_MENTIONS:] else ""
    return paragraphs(*shown, more)


def mentioned_numbers(text: str, tools: Collection[str]) -> str:
    """How to read each `#12`, for a model that has the tools. It may be a colour, so none is fetched."""
    numbers = typed_numbers(text)[:MAX_MENTIONS]
    readers = [name for name in ("forge_read_issue", "forge_read_pull") if name in tools]
    if not (numbers and readers):
        return ""
    listed = ", ".join(f"#{number}" for number in numbers)
    return f"[If that means an issue or a pull request, read {listed} with {' or '.join(readers)}.]"


def _find(worktree: Worktree, typed: str) -> Mention | None:
    for mention in readings(typed):
        with suppress(TabloopError):  # It leads out of the repository, or is no path at all.
            path = worktree.stored_spelling(normalise(mention.path))
            if (path or mention.path == "./") and (worktree.entry(path) or worktree.is_folder(path)):
                return mention._replace(path=path)
    return None


async def _show(worktree: Worktree, mention: Mention, room: int) -> str:
    async def show() -> str:
        path = await worktree.follow(mention.path)
        if worktree.is_folder(path):
            return _listing(worktree, path, room)
        if is_secret(path) or is_secret(mention.path):
            raise TabloopError("It may hold secrets. If you need it, fs_read asks the user.")
        if IMAGE_NAME.search(path):
            raise TabloopError("It is an image. Look at it with fs_read.")
        if (size := worktree.require_file(path).size) > MAX_FILE_BYTES or room <= 0:
            raise TabloopError(f"There is no room for its {size:,} bytes. Use fs_read.")
        if has_binary_name(path) or is_binary(data := await worktree.content(path)):
            raise TabloopError(f"It is binary ({size:,} bytes).")
        refuse_lfs(path, data)
        return _excerpt(shown_text(path, data), mention, room)

    return await worktree.up_to_date(show)


def _listing(worktree: Worktree, folder: str, room: int) -> str:
    names = [child.name + "/" * (child.type == "dir") for child in worktree.children(folder)]
    shown = _fitting([f"{name}\n" for name in names], room)
    rest = f"\n[{len(names) - len(shown):,} more. Use fs_list.]" if len(shown) < len(names) else ""
    return quoted("folder", "".join(shown), path=folder or ".") + rest


def _excerpt(text: str, mention: Mention, room: int) -> str:
    path, first, last = mention
    lines = text_lines(text)
    if first > max(len(lines), 1):
        raise TabloopError(f"It has no line {first}, only {len(lines)} lines.")
    wanted = lines[first - 1 : last]
    shown = _fitting(wanted, room)
    if wanted and not shown:
        raise TabloopError(f"There is no room for line {first}. Use fs_read.")
    end = first + len(shown) - 1
    span = "" if len(shown) == len(lines) else f" lines='{first}-{end} of {len(lines)}'"
    rest = f"\n[For more, use fs_read with offset {end + 1}.]" if len(shown) < len(wanted) else ""
    # Unlike `quoted`, this keeps the first line's indentation, which an edit has to match.
    inert = re.sub(r"(?i)<(?=/file\s*>)", "< ", "".join(shown).removesuffix("\n"))
    return f"<file path={path!r}{span}>\n{inert}\n</file>{rest}"


def _fitting(lines: list[str], room: int) -> list[str]:
    for count, line in enumerate(lines):
        if (room := room - len(line)) < 0:
            return lines[:count]
    return lines
