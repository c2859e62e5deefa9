"""How a message names a file with `@` and an issue with `#`. mentions.py shows them to the model."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_CODE = r"(?ms:^[ \t]*```.*?(?:^[ \t]*```|\Z))|`[^`\n]+`|(?m:^>.*)"
"""Matched only to be passed over: a sign in code or in a quotation mentions nothing."""
_LINES = r"[:#]L?(\d{1,9})(?:[-\u2013]L?(\d{1,9}))?"
_ENDS_A_PATH = r"\s\u3001\u3002\uff0c"  # Chinese and Japanese end a word with a comma or a full stop alone.
_MENTION = re.compile(
    rf"{_CODE}|(?<![A-Za-z0-9_.@/\\+-])@"  # not within an e-mail address
    rf'(?:["“](?P<quoted>[^"”\n]+)["”](?P<lines>{_LINES})?|(?P<bare>(?:\\ |[^{_ENDS_A_PATH}])+))'
)
_WITH_LINES = re.compile(rf"(.+?){_LINES}(?::\d+)?")
_AFTERWORD = re.compile(r"(?:['\u2019]s|[^\w/])\Z")
_NUMBER = re.compile(rf"{_CODE}|(?<![\w&/#])#([1-9]\d{{0,8}})(?![\w-])")


class Mention(NamedTuple):
    """A path, and the lines of it that are meant."""

    path: str
    first: int = 1
    last: int | None = None


def as_mention(path: str) -> str:
    """What to type for `path`."""
    if '"' in path:
        return "@" + path.replace(" ", "\\ ")
    return f'@"{path}"' if re.search(f"[{_ENDS_A_PATH}]", path) else f"@{path}"


def typed_mentions(text: str) -> list[str]:
    """What follows each `@`, without its quotes."""
    return [
        found["bare"].replace("\\ ", " ") if found["bare"] else found["quoted"] + (found["lines"] or "")
        for found in _MENTION.finditer(text)
        if found.lastgroup
    ]


def typed_numbers(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, _NUMBER.findall(text))))


def readings(typed: str) -> Iterator[Mention]:
    """What `typed` may mean, longest first: a name may itself end in a bracket or in `:12`."""
    for _ in range(5):
        yield Mention(typed)
        yield Mention(typed.replace("\\", "/"))
        if lines := _WITH_LINES.fullmatch(typed):
            first, last = sorted((int(lines[2]), int(lines[3] or lines[2])))
            yield Mention(lines[1], max(first, 1), max(last, 1))
        typed = _AFTERWORD.sub("", typed)
