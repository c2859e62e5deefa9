"""Replacing text in a file while every other byte stays as it was."""

import re
from itertools import accumulate
from typing import NamedTuple

from tabloop.errors import TabloopError
from tabloop.fs.content import is_binary, to_bytes

SHOWN_LINES = 12


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


class Edited(NamedTuple):
    data: bytes
    lines: list[int]
    """Where each replacement began."""
    loose: bool


def replace_text(path: str, data: bytes, old: str, new: str, every: bool) -> Edited:
    """Exact matches, taking CRLF and LF as equal; failing those, a match that differs in whitespace."""
    if is_binary(data):
        raise TabloopError(f"{path} is binary or UTF-16, so it cannot be edited as text. Write it whole.")
    if not old:
        raise TabloopError("old is empty. To add text, give a line beside it as old, and both in new.")
    if old == new:
        raise TabloopError("old and new are the same. Put the changed text in new.")
    to_bytes(path, new)
    # Bytes of other encodings pass through as lone surrogates, and come back out unchanged.
    text = data.decode(errors="surrogateescape")
    if not new.isascii() and re.search("[\udc80-\udcff]", text):
        raise TabloopError(f"{path} is not UTF-8, so only ASCII can be added to it. Escape the rest.")
    exact = _exact(text, old, new)
    replacements = exact or _loose(text, old, new)
    if not replacements:
        raise TabloopError(f"old is not in {path}. {_nearest(text, old)}")
    lines = _line_numbers(text, replacements)
    if len(replacements) > 1 and not (every and exact):
        listed = ", ".join(map(str, lines[:10])) + (", …" if lines[10:] else "")
        rows = _shown_lines(text)
        shown = "\n".join(rows[number - 1] for number in dict.fromkeys(lines[:10]))
        cure = "or set all to true" if exact else "with its exact whitespace"
        raise TabloopError(
            f"old matches {len(lines)} places in {path} (lines {listed}). Give more of the text, {cure}. "
            f"The lines:\n{shown}"
        )
    pieces, position = [], 0
    for start, end, replacement in replacements:
        pieces += [text[position:start], replacement]
        position = end
    edited = "".join([*pieces, text[position:]]).encode(errors="surrogateescape")
    return Edited(to_bytes(path, edited), lines, loose=not exact)


def _exact(text: str, old: str, new: str) -> list[Replacement]:
    pattern = r"\r?\n".join(map(re.escape, re.split(r"\r?\n", old)))
    return [_keeping_ends(text, *match.span(), old, new) for match in re.finditer(pattern, text)]


def _loose(text: str, old: str, new: str) -> list[Replacement]:
    """Matches of old's words with any whitespace between them, but with the same line breaks."""
    if not old.strip():
        return []
    rows = [r"[ \t]+".join(map(re.escape, row.split())) for row in old.strip().split("\n")]
    pattern = r"[ \t]*+\r?\n[ \t]*+".join(rows)
    before, after = old[: len(old) - len(old.lstrip())], old[len(old.rstrip()) :]
    # Where old was set off by whitespace, the match must be too: " x = 1\n" is not part of "max = 10".
    pattern = (r"(?<![^\s\ufeff])" if before else "") + pattern + (r"(?!\S)" if after else "")
    new = _without_shared_margins(new, before, after)
    found = []
    for match in re.finditer(pattern, text):
        start, end = match.span()
        line_start = text.rfind("\n", 0, start) + 1 or int(text.startswith("\ufeff"))
        if text[line_start:start].strip():
            found.append(_keeping_ends(text, start, end, "", new.lstrip(" \t")))
            continue
        given = before.rpartition("\n")[2] + old.strip()
        fitted = _reindented(new, given, text[line_start:end])
        if not new and "\n" in after and (line_end := re.compile(r"[ \t]*\r?\n").match(text, end)):
            end = line_end.end()
        found.append(_keeping_ends(text, line_start, end, "", fitted))
    return found


def _without_shared_margins(new: str, before: str, after: str) -> str:
    """The match leaves out the blank lines around old, so new must leave them out as well."""
    new = re.sub(rf"\A(?:[ \t]*\r?\n){{0,{before.count(chr(10))}}}", "", new)
    for _ in range(after.count("\n")):
        new = new.rstrip(" \t").removesuffix("\n").removesuffix("\r")
    return new.rstrip(" \t") if after else new


def _reindented(new: str, given: str, real: str) -> str:
    """`new`, indented as the file is, going by how each line of old was indented there."""
    pairs = [
        (_indent(ours), _indent(theirs))
        for ours, theirs in zip(given.split("\n"), real.split("\n"), strict=True)
        if ours.strip()
    ]
    known = dict(reversed(pairs))
    tab_width = next((len(ours) // len(theirs) for ours, theirs in pairs if ours and "\t" in theirs), 0)
    tab_width = tab_width or (4 if "\t" in real else 0)

    def fit(line: str) -> str:
        indent = _indent(line)
        if not line.strip():
            return line
        nearest = max((each for each in known if indent.startswith(each)), key=len, default=None)
        outer, rest = ("", indent) if nearest is None else (known[nearest], indent[len(nearest) :])
        rest = rest.replace(" " * tab_width, "\t") if tab_width else rest.expandtabs(4)
        return outer + rest + line[len(indent) :]

    return "\n".join(map(fit, new.split("\n")))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _keeping_ends(text: str, start: int, end: int, old: str, new: str) -> Replacement:
    """`new` with the line ends of what it replaces, unless changing those is the whole point."""
    if old.replace("\r\n", "\n") == new.replace("\r\n", "\n") != "":
        return Replacement(start, end, new)
    first, *rows = re.split(r"\r?\n", new)
    if not rows:
        return Replacement(start, end, first)
    ends = re.findall(r"\r?\n", text[start:end])
    if not ends:
        near = text.find("\n", end)
        near = text.rfind("\n") if near < 0 else near
        ends = ["\r\n" if near > 0 and text[near - 1] == "\r" else "\n"]
    ends += ends[-1:] * len(rows)
    return Replacement(start, end, first + "".join(map(str.__add__, ends, rows)))


def _line_numbers(text: str, replacements: list[Replacement]) -> list[int]:
    starts = [replacement.start for replacement in replacements]
    gaps = (text.count("\n", *gap) for gap in zip([0, *starts], starts, strict=False))
    return [count + 1 for count in accumulate(gaps)]


def _shown_lines(text: str) -> list[str]:
    readable = text.encode(errors="surrogateescape").decode("utf-8-sig", "replace")
    return [line[:300].removesuffix("\r") for line in readable.removesuffix("\n").split("\n")]


def _nearest(text: str, old: str) -> str:
    """The stretch of real lines that shares most with `old`."""
    lines = _shown_lines(text)
    if not text:
        return "The file is empty: write it whole."
    wanted = _trigrams(old)
    height = min(old.strip().count("\n") + 1, SHOWN_LINES)
    likeness = [len(wanted & (own := _trigrams(line))) / (len(wanted | own) or 1) for line in lines[:50_000]]
    best = max(range(len(likeness)), key=lambda start: sum(likeness[start : start + height]))
    start, end = max(0, best - 2), min(len(lines), best + height + 2)
    shown = "\n".join(lines[start:end])
    return f"Copy it exactly from the file. The nearest is lines {start + 1}-{end}:\n{shown}"


def _trigrams(text: str) -> set[str]:
    squeezed = " ".join(text[:2000].lower().split()).center(3)
    return {squeezed[index : index + 3] for index in range(len(squeezed) - 2)}
