"""Replacing text in a file while every other byte stays as it was."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from tabloop.errors import TabloopError
from tabloop.fs.content import to_bytes
from tabloop.fs.numbering import SHOWN_MARKS, Listing, as_listing, is_table, listings, numbered, shape
from tabloop.text import decode, encode_like, is_binary, text_lines, with_line_ends

SHOWN_LINES = 12
SMALL_FILE_CHARS = 1000
"""A failed edit shows all of a file up to this size."""

_NUMBERS_LEFT_OUT = " The line numbers in new were left out."
_LINE_START = re.compile(r"^[ \t]*", re.MULTILINE)
_LINE_END = re.compile(r"\r?\n")
_REST_OF_LINE = re.compile(r"([ \t]*)(\r?\n|\Z)")

_Span = tuple[int, int]
_Counts = Callable[[int, int], bool]
"""Whether a match with this start and end is one to edit."""


class Edited(NamedTuple):
    """A file after `replace_text`."""

    data: bytes
    summary: str
    """What was done, for the model."""


class OldNotFound(TabloopError):
    """The text to replace is not there."""


class _Found(NamedTuple):
    spans: list[_Span]
    is_exact: bool
    listing: Listing | None = None
    """How old was read, if it matches only without its line numbers."""


def replace_text(path: str, data: bytes, old: str, new: str, every: bool) -> Edited:
    """`edit_text` on a file, which keeps its encoding."""
    if is_binary(data):
        raise TabloopError(f"{path} is binary, so it cannot be edited as text. Change it with code.")
    text, summary = edit_text(path, decode(data), old, new, every)
    return Edited(to_bytes(path, encode_like(data, text, path, keep_line_ends=False)), summary)


def edit_text(
    path: str, text: str, old: str, new: str, every: bool, counts: _Counts = lambda start, end: True
) -> tuple[str, str]:
    """The text with `new` in place of `old`, or at its end if `old` is empty; and what was done."""
    if old == new:
        raise TabloopError("old and new are the same, so nothing would change. Put the changed text in new.")
    to_bytes(path, new)
    if not old:
        return _append(path, text, new)
    spans, is_exact, listing = _find(path, text, old, every, counts)
    lines, given, remark = _line_numbers(text, spans), new, ""
    if listing:
        old, new = listing.text, _numbered_like(path, text, lines[0], listing, new)
    else:
        indent = _indent_before(text, spans[0][0])
        bare = _numbered_from(path, text, lines[0], new, is_mid_line=indent is None)
        if bare != new and bare.split() == old.split():
            remark = " It only added numbers. If those are line numbers, take them out again."
        elif bare != new:
            new = bare.removeprefix(indent or "") if is_exact else bare
    if old == new:
        raise TabloopError("old and new differ only in their line numbers. Put the changed text in new.")
    if not new and (not is_exact or (old.strip() and old[0] not in "\r\n")):
        edited = _remove(text, spans)
    elif is_exact:
        is_about_line_ends = old.replace("\r\n", "\n") == new.replace("\r\n", "\n")
        edited = _replace(text, spans, new, keep_line_ends=not is_about_line_ends)
    else:
        edited = _replace_loosely(path, text, spans[0], old, new)
    where = f"at line {lines[0]}" if len(lines) == 1 else f"in {len(lines)} places"
    how = "" if is_exact else ", ignoring differences in whitespace"
    return edited, f"Edited {path} {where}{how}.{_NUMBERS_LEFT_OUT if new != given else remark}"


def _append(path: str, text: str, new: str) -> tuple[str, str]:
    line = len(text_lines(text)) + 1
    added = _numbered_from(path, text, line, new) if text else new
    summary = f"Added to the end of {path}, at line {line}.{_NUMBERS_LEFT_OUT if added != new else ''}"
    if text.strip() and added.strip().startswith(text.replace("\r\n", "\n").strip() + "\n"):
        raise TabloopError(
            f"An empty old adds new to the end of {path}, and new repeats all that is there. "
            "Give only the lines to add."
        )
    if added.strip() and f"\n{text}".replace("\r\n", "\n").rstrip().endswith("\n" + added.strip("\n")):
        raise TabloopError(
            f"{path} already ends with that, so it was not added again. To have it twice, give it as old too."
        )
    if text and not text.endswith("\n"):
        added = added if _LINE_END.match(added) else "\n" + added
    elif not added.endswith("\n"):
        added += "\n"
    return _replace(text, [(len(text), len(text))], added), summary


def _find(path: str, text: str, old: str, every: bool, counts: _Counts) -> _Found:
    """Where to edit: one place, unless `every` allows more."""
    for found in _readings(path, text, old, every):
        if spans := [span for span in found.spans if counts(*span)]:
            break
    else:
        raise OldNotFound(f"old is not in {path}. {_nearest(text, old)}")
    if len(spans) > 1 and not (every and found.is_exact):
        lines, rows = _line_numbers(text, spans[:10]), numbered(_shown_lines(text))
        listed = ", ".join(map(str, lines)) + (", …" if spans[10:] else "")
        shown = "\n".join(rows[number - 1] for number in dict.fromkeys(lines))
        cure = ', or add "all": true to change them all' if found.is_exact else ", with its exact whitespace"
        raise TabloopError(
            f"old matches {len(spans)} places in {path} (lines {listed}):\n{shown}\n"
            f"Give more of the line in old{cure}."
        )
    return found._replace(spans=spans)


def _readings(path: str, text: str, old: str, every: bool) -> Iterator[_Found]:
    """The matches of old, most literal first: as given, without line numbers, then with other whitespace."""
    yield _Found(_exact_matches(text, old), is_exact=True)
    copied = [listing for listing in listings(path, old) if listing.text.strip()]
    for listing in copied:
        spans = _exact_matches(text, listing.text)
        meant = _numbered_spans(text, spans, listing, is_exact=True)
        yield _Found(spans if every and meant else meant, True, listing)
    yield _Found(_loose_matches(text, old), is_exact=False)
    for listing in copied:
        spans = _loose_matches(text, listing.text)
        yield _Found(_numbered_spans(text, spans, listing, is_exact=False), False, listing)


def _numbered_spans(text: str, spans: list[_Span], listing: Listing, is_exact: bool) -> list[_Span]:
    """The matches that begin a line, as what follows a number does; of those, the one at that number."""
    if spans and listing.numbers[0] is not None:
        starts = {match.start() if is_exact else match.end() for match in _LINE_START.finditer(text)}
        spans = [span for span in spans if span[0] in starts]
    lines = _line_numbers(text, spans)
    named = [span for span, line in zip(spans, lines, strict=True) if line == listing.first]
    # An earlier edit may have moved the lines. But a number and a space is too common to go by its look.
    return named or (spans if listing.mark.strip(" ") else [])


def _numbered_like(path: str, text: str, line: int, old: Listing, new: str) -> str:
    """`new` without line numbers like those of `old`, which was found at `line`."""
    reach = len(old.given) + new.count("\n") + 2
    listing = as_listing(path, new, old.mark, range(old.first - reach, old.first + reach))
    real = _lines_around(text, line, len(old.given))
    if not listing:
        return _numbered_from(path, text, line, new, is_mid_line=old.numbers[0] is None)
    if not is_table(path, real, old.mark):
        is_copied = listing.numbers[0] or listing.first == old.first or listing.repeats(real, share=0)
        return listing.text if is_copied else new
    # The file's own lines may begin with numbers, so go by which reading gives lines of their shape.
    shapes, first = {shape(row, old.mark) for row in real}, shape(old.bare[0], old.mark)
    fitting = [
        "".join(rows)
        for rows in (listing.given, listing.bare)
        if shape(rows[0], old.mark) == first and all(shape(row, old.mark) in shapes for row in rows[1:])
    ]
    if len(fitting) != 1:
        raise TabloopError(
            f"It is unclear whether the numbers in new are line numbers or belong in {path}. "
            "Give old and new without line numbers."
        )
    return fitting[0]


def _numbered_from(path: str, text: str, line: int, new: str, is_mid_line: bool = False) -> str:
    """`new` without its line numbers, if it is plainly a listing of what is to stand at `line`."""
    indent = _indent("".join(text_lines(text)[line - 1 : line]))

    def fits(listing: Listing) -> bool:
        """Whether it looks like the lines there once its numbers are gone. A mapping's keys do not."""
        if _indent(listing.text) != indent:
            return False
        near = set(map(_trigrams, _lines_around(text, line, len(listing.given))))
        rows = (_trigrams(row) for row in listing.bare[:SHOWN_LINES] if row.strip())
        return bool(indent) or any(len(row & each) >= 0.4 * len(row | each) for row in rows for each in near)

    def is_copied(listing: Listing) -> bool:
        if listing.numbers[0] is None:
            return listing.repeats(_lines_around(text, line, len(listing.given)))
        if listing.mark in SHOWN_MARKS:  # An earlier edit may have moved the lines.
            is_close = abs(listing.first - line) <= SHOWN_LINES
            return listing.first <= text.count("\n") + 2 and (is_close or fits(listing))
        return listing.first == line and not is_mid_line and fits(listing)

    if not (copied := [each for each in listings(path, new) if each.is_plain and is_copied(each)]):
        return new
    # A space after the mark may be indentation, so prefer the reading that keeps the line's.
    listing = min(copied, key=lambda each: (each.numbers.count(None), _indent(each.text) != indent))
    is_near = max(filter(None, listing.numbers)) <= text.count("\n") + 1 + len(listing.given)
    is_content = is_table(path, _lines_around(text, line, len(listing.given)), listing.mark)
    return listing.text if is_near and not is_content else new


def _lines_around(text: str, line: int, count: int) -> list[str]:
    return text_lines(text)[max(0, line - 1 - SHOWN_LINES) : line - 1 + count + SHOWN_LINES]


def _indent_before(text: str, position: int) -> str | None:
    """What the line has before `position`, or None if that is more than indentation."""
    start = position
    while start and text[start - 1] in " \t":
        start -= 1
    return text[start:position] if not start or text[start - 1] == "\n" else None


def _remove(text: str, spans: list[_Span]) -> str:
    """Take out each span. One that is all that its lines hold takes those lines along."""
    widened = []
    for start, end in spans:
        if (indent := _indent_before(text, start)) is not None:
            if text[end - 1] == "\n":
                start -= len(indent)
            elif rest := _REST_OF_LINE.match(text, end):
                start, end = start - len(indent), rest.end()
        widened.append((start, end))
    return _replace(text, widened, "")


def _exact_matches(text: str, old: str) -> list[_Span]:
    pattern = _LINE_END.pattern.join(map(re.escape, _LINE_END.split(old)))
    return [match.span() for match in re.finditer(pattern, text)]


def _loose_matches(text: str, old: str) -> list[_Span]:
    """Matches of old's words with any whitespace between them, but with the same line breaks."""
    if not old.strip():
        return []
    rows = [r"[ \t]+".join(map(re.escape, row.split())) for row in old.strip().split("\n")]
    pattern = r"[ \t]*+\r?\n[ \t]*+".join(rows)
    # Where old was set off by whitespace, the match must be too: " x = 1\n" is not part of "max = 10".
    pattern = (r"(?<!\S)" if old[0].isspace() else "") + pattern + (r"(?!\S)" if old[-1].isspace() else "")
    return [match.span() for match in re.finditer(pattern, text)]


def _replace(text: str, spans: list[_Span], new: str, keep_line_ends: bool = True) -> str:
    """Put `new` at each span, with the line ends of what it replaces, or else of the line that it is in."""

    @cache
    def fitted(replaced: str, line_end: str) -> str:
        if not keep_line_ends:
            return new
        return with_line_ends(replaced, new) if "\n" in replaced else _LINE_END.sub(line_end, new)

    pieces, position = [], 0
    last_feed, feed = text.rfind("\n"), -1
    for start, end in spans:
        if feed < end:  # Searching once for each line keeps many matches in a long one cheap.
            feed = text.find("\n", end) if end <= last_feed else last_feed
        line_end = "\r\n" if feed > 0 and text[feed - 1] == "\r" else "\n"
        pieces += [text[position:start], fitted(text[start:end], line_end)]
        position = end
    return "".join([*pieces, text[position:]])


def _replace_loosely(path: str, text: str, span: _Span, old: str, new: str) -> str:
    """Lines that `old` and `new` share stay as the file has them. The others are indented as the file is."""
    from tabloop.alignment import origins

    start, end = span
    line_start = text.rfind("\n", 0, start) + 1
    is_mid_line = bool(text[line_start:start].strip())
    start = start if is_mid_line else line_start
    rest = _REST_OF_LINE.match(text, end)
    before, after = old[: len(old) - len(old.lstrip())], old[len(old.rstrip()) :]
    old_rows, new_rows = (_without_margins(each, before, after) for each in (old, new))
    if new_rows == [""]:
        is_whole_lines = "\n" in after and not is_mid_line
        return text[:start] + text[rest.end() if rest and is_whole_lines else end :]

    trailing = rest[1] if rest else ""
    real_rows = _LINE_END.split(text[start:end] + trailing)
    if len(old_rows) != len(real_rows):
        raise _unclear(path, real_rows)
    if is_mid_line:
        old_rows[0], new_rows[0] = old_rows[0].lstrip(" \t"), new_rows[0].lstrip(" \t")
    elif missing := _indent_left_out(old_rows, real_rows):
        old_rows[0], new_rows[0] = missing + old_rows[0], new_rows[0] and missing + new_rows[0]
    indents = _Indents(path, old_rows[is_mid_line:], real_rows[is_mid_line:])
    if len(old_rows) == 1 and not before and _indent(real_rows[0]) and "".join(new_rows[1:]).strip():
        raise _unclear(path, real_rows)  # The added lines may count from the margin, or from the first one.

    # A space at the very end is not part of the match, so it makes no line differ.
    tail = after.partition("\n")[0].removesuffix("\r")
    old_keys, new_keys = ([*rows[:-1], rows[-1] + tail] for rows in (old_rows, new_rows))
    rows, kept = [], set()
    for index, (row, origin) in enumerate(zip(new_rows, origins(old_keys, new_keys), strict=True)):
        if is_mid_line and (origin == 0) != (index == 0):
            origin = None  # The first row is only the end of a line.
        if origin is not None and old_keys[origin] == new_keys[index]:
            rows.append(real_rows[origin])
            kept.add(origin)
        elif not row.strip() or (is_mid_line and index == 0):
            rows.append(row)
        elif origin is not None and old_rows[origin].strip() and _indent(old_rows[origin]) == _indent(row):
            rows.append(_indent(real_rows[origin]) + row.lstrip(" \t"))
        else:
            rows.append(indents.fit(_indent(row)) + row.lstrip(" \t"))
    return _replace(text, [(start, end + len(trailing) * (len(old_rows) - 1 in kept))], "\n".join(rows))


def _without_margins(text: str, before: str, after: str) -> list[str]:
    """The lines of `text`, less the blank space that lies around old: the match leaves that out."""
    text = re.sub(rf"\A(?:[ \t]*\r?\n){{0,{before.count(chr(10))}}}", "", text)
    for _ in range(after.count("\n")):
        text = text.rstrip(" \t").removesuffix("\n").removesuffix("\r")
    return _LINE_END.split(text.rstrip(" \t") if after else text)


def _indent_left_out(old_rows: list[str], real_rows: list[str]) -> str:
    """What the first line lacks, if old was copied from its first word on: its other lines are right."""
    widths = [
        (_width(old), _width(real)) for old, real in zip(old_rows, real_rows, strict=True) if old.strip()
    ]
    (given, real), *later = widths
    if not later or any(old != real for old, real in later):
        return ""
    return " " * (real - given)


class _Indents:
    """Turns the indentation that old and new use into the file's, going by the lines of old."""

    def __init__(self, path: str, old_rows: list[str], real_rows: list[str]) -> None:
        self._unclear = _unclear(path, real_rows)
        pairs = [
            (_width(old), _indent(real)) for old, real in zip(old_rows, real_rows, strict=True) if old.strip()
        ]
        self._pairs = sorted(set(pairs))
        self._tab_width = 0
        if any("\t" in real for _, real in pairs):
            (low, outer), (high, inner) = ((0, ""), *self._pairs)[-2:]
            self._tab_width = (high - low) // max(1, len(inner) - len(outer)) or 4
        self._is_clear = all(
            a < b and _width(outer) < _width(inner) for (a, outer), (b, inner) in pairwise(self._pairs)
        )

    def fit(self, indent: str) -> str:
        """Refuses where the line could end up in another block than the one that was meant."""
        if not self._pairs:
            return indent
        width = _width(indent)
        outer = [pair for pair in self._pairs if pair[0] <= width]
        inner = [real for known, real in self._pairs if known > width]
        known, real = outer[-1] if outer else (0, "")
        spaces = " " * (width - known)
        fitted = real + (spaces.replace(" " * self._tab_width, "\t") if self._tab_width else spaces)
        lowest, lowest_real = self._pairs[0]
        is_shifted = lowest != len(lowest_real.expandtabs(self._tab_width or 4))
        if not self._is_clear or (is_shifted and not outer) or (inner and _width(fitted) >= _width(inner[0])):
            raise self._unclear
        return fitted


def _unclear(path: str, real_rows: list[str]) -> TabloopError:
    shown = "\n".join(row[:300] for row in real_rows[:SHOWN_LINES])
    return TabloopError(
        f"old is in {path} only with other whitespace, so it is unclear how to indent new. "
        f"Copy whole lines exactly, with their indentation:\n{shown}"
    )


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _width(line: str) -> int:
    return len(_indent(line).expandtabs(4))


def _line_numbers(text: str, spans: list[_Span]) -> list[int]:
    starts = [start for start, _ in spans]
    gaps = (text.count("\n", *gap) for gap in zip([0, *starts], starts, strict=False))
    return [count + 1 for count in accumulate(gaps)]


def _shown_lines(text: str) -> list[str]:
    return [line[:300].removesuffix("\r") for line in text.removesuffix("\n").split("\n")]


def _nearest(text: str, old: str) -> str:
    """The cure, with the stretch of real lines that shares most with `old`."""
    lines = _shown_lines(text)
    if not text:
        return "The file is empty. To add text, leave old empty."
    cure = "To replace text, copy it exactly into old. Only to add at the end, leave old empty."
    if "\\n" in old and _exact_matches(text, old.replace("\\n", "\n")):
        cure = "old has a backslash and an n where the file has a line break. Escape it only once."
    if len(text) <= SMALL_FILE_CHARS:
        return f"{cure} The file is:\n" + "\n".join(numbered(lines))
    wanted = _trigrams(old)
    height = min(old.strip().count("\n") + 1, SHOWN_LINES)
    likeness = [len(wanted & (own := _trigrams(line))) / (len(wanted | own) or 1) for line in lines[:50_000]]
    best = max(range(len(likeness)), key=lambda start: sum(likeness[start : start + height]))
    start, end = max(0, best - 2), min(len(lines), best + height + 2)
    shown = "\n".join(numbered(lines[start:end], start + 1))
    return f"{cure} The nearest is lines {start + 1}-{end}:\n{shown}"


def _trigrams(text: str) -> frozenset[str]:
    squeezed = " ".join(text[:2000].lower().split()).center(3)
    return frozenset(squeezed[index : index + 3] for index in range(len(squeezed) - 2))
