"""A skill's `disallowed-tools`: Claude Code's rules, such as `Write` or `Bash(git push *)`, for our tools."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from posixpath import normpath
from typing import Any
from urllib.parse import urlsplit

from tabloop.tools.instructions.front_matter import FrontMatter

_RULE = re.compile(r"([\w*-]+)(?:\(([^)]*)\))?")
_REARRANGING = ("fs_delete", "fs_move", "fs_copy", "fs_create_dir")
_OURS = {
    "bash": ("shell", "git", "run_python", "run_tests"),
    "read": ("fs_read",),
    "write": ("fs_write", *_REARRANGING),
    "edit": ("fs_edit", "fs_write", *_REARRANGING),
    "grep": ("fs_search",),
    "glob": ("fs_get_all",),
    "webfetch": ("web_fetch",),
    "websearch": ("web_search",),
    "agent": ("task",),
    "todowrite": ("todo_write",),
    "askuserquestion": ("ask_user",),
}


def disallowed_tools(front: FrontMatter) -> list[str]:
    """Commas or spaces may stand between the rules."""
    return [rule[0] for rule in _RULE.finditer(", ".join(front.items("disallowed-tools")))]


def covers(rule: str, tool: str, params: Mapping[str, Any]) -> bool:
    name, _, pattern = rule.removesuffix(")").partition("(")
    names = (name, name.lower(), f"{name}__*", *_OURS.get(name.lower(), ()))  # `mcp__a` is all of a server.
    if not any(fnmatchcase(tool, each) for each in names):
        return False
    pattern = re.sub(r":\*$", " *", pattern.strip().removeprefix("domain:")).removeprefix("./").lstrip("/")
    patterns = {pattern, pattern.removesuffix(" *"), pattern.replace("**/", "")}
    return pattern in ("", "*") or any(fnmatchcase(it, each) for it in _subjects(params) for each in patterns)


def _subjects(params: Mapping[str, Any]) -> Iterator[str]:
    """What a rule's parentheses may name: each command of a line, a path, a host or a skill."""
    for key, value in params.items():
        text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
        if key == "command":
            yield from (" ".join(each.split()) for each in re.split(r"[;&|\n()`]", text))
        elif key == "args":
            yield f"git {text}"
        elif key == "url":
            yield urlsplit(text if "//" in text else f"//{text}").hostname or ""
        elif key in ("path", "to", "name"):
            yield from (path := normpath(text).lstrip("/"), path.rpartition("/")[2])
