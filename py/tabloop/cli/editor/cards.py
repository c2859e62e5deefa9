"""What an editor shows of a tool call: its kind, title, files, output and diffs."""

import json
import os
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from acp import schema

from tabloop.cli.progress import printable
from tabloop.text import decode, fenced, is_binary

MAX_TITLE_CHARS = 200
MAX_DIFF_BYTES = 2_000_000
MAX_DIFFS = 100

CardContent = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)

# A title is the verb, then the values of the named parameters.
_TOOLS: dict[str, tuple[schema.ToolKind, str, tuple[str, ...]]] = {
    "fs_read": ("read", "Read", ("path",)),
    "fs_list": ("read", "List", ("path",)),
    "fs_exists": ("read", "Look for", ("path",)),
    "fs_get_info": ("read", "Look up", ("path",)),
    "fs_search": ("search", "Search for", ("query",)),
    "fs_get_all": ("search", "Find files", ("glob",)),
    "fs_write": ("edit", "Write", ("path",)),
    "fs_edit": ("edit", "Edit", ("path",)),
    "fs_create_dir": ("edit", "Create the folder", ("path",)),
    "fs_copy": ("edit", "Copy", ("path", "to")),
    "fs_move": ("move", "Move", ("path", "to")),
    "fs_delete": ("delete", "Delete", ("path",)),
    "git": ("execute", "git", ("args",)),
    "git_log": ("read", "git log", ("path",)),
    "shell": ("execute", "", ("command",)),
    "shell_output": ("execute", "Check on command", ("id",)),
    "run_python": ("execute", "Run Python:", ("code",)),
    "run_tests": ("execute", "Run the tests", ("args",)),
    "web_fetch": ("fetch", "Fetch", ("url",)),
    "web_search": ("fetch", "Search the web for", ("query",)),
    "task": ("think", "Sub-agent:", ("goal",)),
    "todo_write": ("think", "Update the checklist", ()),
    "skill": ("read", "Load the skill", ("name",)),
    "ask_user": ("other", "Ask:", ("question",)),
    "read_secret_file": ("read", "Read a file that may hold secrets:", ("path",)),
}


class FileSides(NamedTuple):
    """A file before and after a change. None where it does not exist."""

    path: str
    old: bytes | None
    new: bytes | None


def kind_of(name: str) -> schema.ToolKind:
    return _TOOLS[name][0] if name in _TOOLS else "other"


def title_of(name: str, params: Mapping[str, Any]) -> str:
    _, verb, keys = _TOOLS.get(name, ("other", name.removeprefix("mcp__").replace("__", ": ", 1), ()))
    values = (params[key] for key in keys if params.get(key))
    what = " to ".join(" ".join(map(str, each)) if isinstance(each, list) else str(each) for each in values)
    return one_line(f"{verb} {what}") or name


def one_line(text: str) -> str:
    first, *rest = printable(text).strip().splitlines() or [""]
    return first[:MAX_TITLE_CHARS] + ("…" if rest or len(first) > MAX_TITLE_CHARS else "")


def named_files(cwd: Path, name: str, params: Mapping[str, Any]) -> list[schema.ToolCallLocation]:
    """The files in the folder that a call's arguments name."""
    typed = [params.get(key) for key in ("path", "to")] if name.startswith("fs_") else []
    paths = [Path(os.path.normpath(cwd / each)) for each in typed if isinstance(each, str)]
    line = offset if isinstance(offset := params.get("offset"), int) and 0 < offset < 2**32 else None
    return [
        schema.ToolCallLocation(path=str(path), line=line if name == "fs_read" else None)
        for path in paths
        if path.is_relative_to(cwd) and not os.path.isdir(path)  # noqa: PTH112 - Path raises for a long name
    ]


def changed_files(cwd: Path, files: Iterable[FileSides]) -> list[schema.ToolCallLocation]:
    """Each with its first line that differs."""

    def first_change(file: FileSides) -> int:
        pairs = zip((file.old or b"").splitlines(), (file.new or b"").splitlines(), strict=False)
        return 1 + sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    return [schema.ToolCallLocation(path=str(cwd / file.path), line=first_change(file)) for file in files]


def diffs(cwd: Path, files: Iterable[FileSides]) -> list[CardContent]:
    """The whole old and new text of each file. One that an editor could not show is only named."""
    shown: list[CardContent] = []
    others = []
    for path, old, new in files:
        is_text = not any(len(side) > MAX_DIFF_BYTES or is_binary(side) for side in (old, new) if side)
        if is_text and len(shown) < MAX_DIFFS and old != new:
            before = None if old is None else decode(old)
            shown.append(
                schema.FileEditToolCallContent(
                    path=str(cwd / path), old_text=before, new_text=decode(new or b"")
                )
            )
        else:
            others.append(f"{'Delete' if new is None else 'Create' if old is None else 'Change'} {path}")
    return [*shown, *plain("\n".join(others))]


def arguments(params: Mapping[str, Any]) -> list[CardContent]:
    """All of a call's arguments, for whoever must approve it."""
    texts = {k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in params.items()}
    return plain("\n".join(f"{name}: {text}" for name, text in texts.items()))


def plain(text: str) -> list[CardContent]:
    """In a code block, since editors draw a card's text as Markdown."""
    block = schema.TextContentBlock(text=fenced(printable(text).rstrip()))
    return [schema.ContentToolCallContent(content=block)] if text.strip() else []
