"""Globs as people and models write them, for the search tools and for rules alike."""

import re
from collections.abc import Iterator

_CHOICES = re.compile(r"(?<!\\)\{([^{}]+)\}|(?<![\\@!?*+])\(([^()|]*\|[^()]*)\)")


def readings(glob: str) -> set[str]:
    """The glob as it is, and with `{a, b}`, `(a|b)` and `{a}` taken for choices, which bash does not do."""

    def choices(found: re.Match[str]) -> str:
        each = re.split(r" *[,|] *", (found[1] or found[2]).strip())
        return "{" + ",".join(each) + "}" if each[1:] or ".." in each[0] else each[0]

    return {glob, _CHOICES.sub(choices, glob)}


def listed(text: str, separators: str) -> Iterator[str]:
    """The globs of a list, split at those of `separators` that are outside brackets."""
    depth = start = 0
    for mark in re.finditer(rf"\\.|\[[^][/]+\]|[{{}}(){separators}]", text):
        if mark[0] in "{(":
            depth += 1
        elif mark[0] in "})":
            depth = max(0, depth - 1)
        elif len(mark[0]) == 1 and not depth:
            yield text[start : mark.start()]
            start = mark.end()
    yield text[start:]
