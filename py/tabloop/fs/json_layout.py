"""Changing JSON while what stays the same keeps its bytes, and what is new is laid out like the rest."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

_SPACE = re.compile(r"[ \t\r\n]*")
_BETWEEN = re.compile(r"[ \t\r\n]*[,:]?[ \t\r\n]*")
_BEYOND_ASCII = re.compile(r"(?<!\\)\\u(?!00[0-7])[0-9a-fA-F]{4}")
_DECODER = json.JSONDecoder()


class Verbatim(NamedTuple):
    """An item of a list that is JSON already."""

    text: str


class JsonPart(NamedTuple):
    """An item of a list or a member of an object, as it is written."""

    gap: str
    """The comma and the space before it."""
    head: str
    """Its key and colon."""
    text: str
    key: str | None
    value: Any


def parts(text: str) -> tuple[list[JsonPart], str]:
    """What a valid list or object holds, and the space before its closing bracket."""
    found, position = list[JsonPart](), 1
    while True:
        start = value_start = _after(_BETWEEN, text, position)
        if text[start] in "]}":
            return found, text[position:start]
        key = None
        if text[0] == "{":
            key, end = _DECODER.raw_decode(text, start)
            value_start = _after(_BETWEEN, text, end)
        value, end = _DECODER.raw_decode(text, value_start)
        found.append(
            JsonPart(text[position:start], text[start:value_start], text[value_start:end], key, value)
        )
        position = end


class JsonLayout:
    """The habits of the program that wrote a document, which is an object with at least one member."""

    def __init__(self, document: str) -> None:
        self._document = document
        self.root = document.strip()
        self.members = parts(self.root)[0]
        first, last = self.members[0], self.members[-1]
        self._line_end = "\r\n" if "\r\n" in first.gap else "\n" if "\n" in first.gap else ""
        self._indent = first.gap.rpartition("\n")[2] if self._line_end else ""
        self._colon = first.head[first.head.rindex('"') + 1 :]
        self._comma = "," if self._line_end or "," not in last.gap else last.gap
        self._is_ascii = document.isascii() and bool(_BEYOND_ASCII.search(document))

    def document(self, value: dict[str, Any]) -> str:
        """The whole document, changed to hold `value`."""
        start = _after(_SPACE, self._document, 0)
        rest = self._document[start + len(self.root) :]
        return self._document[:start] + self.update(self.root, json.loads(self.root), value, 0) + rest

    def update(self, text: str, old: Any, new: Any, depth: int) -> str:
        """`text`, which holds `old` and lies `depth` brackets deep, changed to hold `new`."""
        if old == new:
            return text
        if not (old and new and type(old) is type(new) and isinstance(new, list | dict)):
            return self.write(new, depth)
        found, tail = parts(text)
        if isinstance(new, dict):
            items = self._members(found, new, depth + 1)
        else:
            items = self._items(found, new, depth + 1)
        gaps = [part.gap for part in found]
        usual = gaps[-1] if gaps[1:] else self._comma + gaps[0]
        gaps += [usual] * (len(items) - len(gaps))
        return text[0] + "".join(map(str.__add__, gaps, items)) + tail + text[-1]

    def write(self, value: Any, depth: int) -> str:
        if isinstance(value, Verbatim):
            return value.text
        if not (value and isinstance(value, list | dict)):
            return json.dumps(value, ensure_ascii=self._is_ascii)
        if isinstance(value, dict):
            brackets, items = "{}", [self._member(key, each, depth + 1) for key, each in value.items()]
        else:
            brackets, items = "[]", [self.write(each, depth + 1) for each in value]
        outer = self._line_end + self._indent * depth
        inner = outer + self._indent
        return brackets[0] + inner + (self._comma + inner).join(items) + outer + brackets[1]

    def _member(self, key: str, value: Any, depth: int) -> str:
        return self.write(key, depth) + self._colon + self.write(value, depth)

    def _members(self, found: Sequence[JsonPart], new: dict[str, Any], depth: int) -> list[str]:
        written = {
            part.key: part.head + self.update(part.text, part.value, new[part.key], depth)
            for part in found
            if part.key in new
        }
        was_sorted = list(written) == sorted(written)
        written |= {key: self._member(key, value, depth) for key, value in new.items() if key not in written}
        return [written[key] for key in (sorted(written) if was_sorted else written)]

    def _items(self, found: Sequence[JsonPart], new: list[Any], depth: int) -> list[str]:
        """A string keeps its escapes wherever it moves. Anything else goes by its position."""
        strings = {part.value: part.text for part in found if isinstance(part.value, str)}
        items = []
        for index, value in enumerate(new):
            if isinstance(value, str) and value in strings:
                items.append(strings[value])
            elif index < len(found):
                items.append(self.update(found[index].text, found[index].value, value, depth))
            else:
                items.append(self.write(value, depth))
        return items


def _after(pattern: re.Pattern[str], text: str, position: int) -> int:
    return match.end() if (match := pattern.match(text, position)) else position
