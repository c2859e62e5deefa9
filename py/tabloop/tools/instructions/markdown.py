"""The little that rules need of Markdown: its paragraphs, its comments, and the files that it imports."""

import re
from collections.abc import Iterator

_FENCED = (
    r"^[ \t>]*(?:[-*+] +|\d+\. +)?(?P<fence>`{3,}+(?=[^`\n]*$)|~{3,}+)"
    r"(?s:.*?)(?:^[ \t>]*(?P=fence)[`~]*[ \t]*$|\Z)"
)
_COMMENT = re.compile(rf"(?P<code>{_FENCED})|^ {{0,3}}<!--(?s:.*?)-->[ \t]*\n?", re.MULTILINE)
_BLOCK = re.compile(rf"(?:(?:{_FENCED}|^[ \t]*\S.*)\n?)+", re.MULTILINE)
_LIST_ITEM = re.compile(r"(?m)^[ \t]*(?:[-*+]|\d+[.)])\s")
_IMPORT = re.compile(
    rf"{_FENCED}|(?<!`)(?P<ticks>`++)(?s:.+?)(?<!`)(?P=ticks)(?!`)|<!--(?s:.*?)-->"  # These import nothing.
    r"|(?<![A-Za-z0-9.@/\\+-])@(?P<path>(?:\\ |[^\s`<>|\u3001\u3002\uff08\uff09\uff0c])+)",
    re.MULTILINE,
)


def without_comments(text: str) -> str:
    """A comment on lines of its own is a note for maintainers. One in code stays."""
    return _COMMENT.sub(lambda found: found["code"] or "", text).strip()


def blocks(text: str) -> list[str]:
    """The parts between empty lines. Fenced code is never divided."""
    return [found[0].rstrip() for found in _BLOCK.finditer(text)]


def imports(text: str) -> Iterator[list[str]]:
    """For each `@path` outside code, what it may mean, longest first: punctuation may follow a name."""
    in_list = False
    for block in blocks(text) if "@" in text else ():
        if not block.startswith((" ", "\t")):
            in_list = bool(_LIST_ITEM.search(block))
        elif not in_list and not re.search(r"(?m)^ {0,3}\S", block):  # Indented code.
            continue
        for found in _IMPORT.finditer(block):
            if typed := (found["path"] or "").replace("\\ ", " "):
                bare = re.split(r"#|\]\(|['\u2019]s\b|[^\x00-\x7f]+\Z", typed)[0]
                yield list(dict.fromkeys(filter(None, [typed, bare, re.sub(r"[\W_]+\Z", "", bare)])))
