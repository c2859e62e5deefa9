"""Which paths `.gitignore` files keep out, as git decides it."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from tabloop.hosts import load_wheels

# pathspec also matches all that lies under a match, and git does not. A last name that no path has, added
# to both the pattern and the path, makes a match exact.
_END = "/\u0100"
# Named classes, as in [[:digit:]], which pathspec lacks.
_CLASSES = {
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "alpha": "a-zA-Z",
    "alnum": "a-zA-Z0-9",
    "xdigit": "0-9a-fA-F",
    "space": " \t\r\n",
    "blank": " \t",
}


async def ignored(paths: Iterable[str], rules: Mapping[str, bytes]) -> set[str]:
    """Those of `paths` that are ignored, given each `.gitignore` by its path. A folder's path ends in `/`."""
    if not rules:
        return set()
    await load_wheels("pathspec")
    found = IgnoreRules()
    for path, data in rules.items():
        found.add(path.rpartition("/")[0], data)
    return set(filter(found.ignores, paths))


class _Rule(NamedTuple):
    pattern: re.Pattern[str]
    ignores: bool
    only_folders: bool


class IgnoreRules:
    """The ignore files of one tree. In a tab, use `ignored`, which loads pathspec first."""

    def __init__(self) -> None:
        self._rules: dict[str, list[_Rule]] = {}
        self._folders: dict[str, bool] = {"": False}

    def add(self, folder: str, data: bytes) -> None:
        """Add a file's rules, before asking about any path in `folder`. Later rules win."""
        # Git compares bytes, so each byte is one character here.
        for line in re.split(r"\r?\n|\r\Z", data.removeprefix(BOM_UTF8).decode("latin-1")):
            with suppress(ValueError, re.error):  # Git passes over a malformed line.
                if rule := _parse(line):
                    self._rules.setdefault(folder, []).append(rule)

    def ignores(self, path: str) -> bool:
        """Whether `path` is ignored, itself or with a folder above it. A folder's path ends in `/`."""
        names = path.split("/")
        for depth in range(1, len(names)):
            if (folder := "/".join(names[:depth])) not in self._folders:
                self._folders[folder] = self._matches(names[:depth], is_folder=True)
            if self._folders[folder]:
                return True
        return bool(names[-1]) and self._matches(names, is_folder=False)

    def _matches(self, names: list[str], is_folder: bool) -> bool:
        """The last matching rule of the nearest file decides."""
        for depth in reversed(range(len(names))):
            if rules := self._rules.get("/".join(names[:depth])):
                inside = "/".join(names[depth:]).encode(errors="replace").decode("latin-1") + _END
                for rule in reversed(rules):
                    if (is_folder or not rule.only_folders) and rule.pattern.match(inside):
                        return rule.ignores
        return False


def _parse(line: str) -> _Rule | None:
    from pathspec import GitIgnoreSpec

    trimmed = line.rstrip(" ")
    if (len(trimmed) - len(trimmed.rstrip("\\"))) % 2:  # A backslash keeps the space after it.
        trimmed = line[: len(trimmed) + 1]
    glob = trimmed.removeprefix("!").removesuffix("/")
    if not glob or line.startswith("#") or glob.endswith("/") or "//" in glob:
        return None
    glob = "/" + glob.removeprefix("/") if "/" in glob else "**/" + glob
    glob = re.sub(r"\[:(\w+):\]", lambda match: _CLASSES.get(match[1], match[0]), glob)
    glob = re.sub(r"\*{3,}", "**", glob)
    glob += "/*" if glob.endswith("/**") else ""
    [pattern] = GitIgnoreSpec.from_lines([glob + _END]).patterns
    return pattern.regex and _Rule(pattern.regex, not line.startswith("!"), trimmed.endswith("/"))
