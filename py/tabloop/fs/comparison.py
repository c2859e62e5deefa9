"""Both sides of a changed file as a reviewer goes through them: in rows, a hunk at a time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypedDict

from tabloop.alignment import differences
from tabloop.errors import TabloopError
from tabloop.forges.base import EXECUTABLE, FILE
from tabloop.fs.content import Blob
from tabloop.fs.diff import CONTEXT_LINES, Status, change_id, grouped, readable, status_of
from tabloop.fs.lines import split_lines
from tabloop.fs.moves import detect_moves
from tabloop.fs.notebook import breaks_notebook
from tabloop.fs.words import changed_words, partners
from tabloop.text import decode, is_binary, stored_lines

DiffSide = Literal["old", "new"]

MAX_LINE_CHARS = 100_000
REMEMBERED = 5000


class Difference(NamedTuple):
    """The old lines from `start` up to `end` become the new ones from `new_start` up to `new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int


class DiffRow(TypedDict):
    """One line of either side, or of both. Lines count from 1."""

    old: int | None
    new: int | None
    parts: list[str]
    """Its text, in which every second part is words that changed."""
    unended: bool
    """It is a changed last line with no newline."""


class HunkRows(TypedDict):
    """Changes that lie close together, with their context: the rows from `start` up to `end`."""

    start: int
    end: int
    line: int
    """Where its first change is in the new file. It names the hunk."""


_differences: dict[str, list[Difference]] = {}
_moves: dict[tuple[object, ...], dict[str, str]] = {}
"""The slow answers, by the SHAs that they are for. A working agent has them asked for again and again."""


@dataclass(frozen=True)
class FileComparison:
    """A changed file. Its rows are all the lines of both sides, in the order of a diff."""

    path: str
    old: Blob | None
    new: Blob | None
    moved_from: str | None = None

    @cached_property
    def id(self) -> str:
        return change_id(self.old, self.new)

    @property
    def status(self) -> Status:
        return status_of(self.old, self.new, self.moved_from)

    @property
    def has_separate_hunks(self) -> bool:
        """Whether a hunk can go back alone: both sides are files, and neither is a link or a submodule."""
        return all(side and side.mode in (FILE, EXECUTABLE) for side in (self.old, self.new))

    @cached_property
    def is_binary(self) -> bool:
        return any(map(is_binary, self._data))

    @cached_property
    def differences(self) -> list[Difference]:
        if self.id not in _differences:
            if len(_differences) >= REMEMBERED:
                del _differences[next(iter(_differences))]
            _differences[self.id] = [Difference(*each) for each in differences(*self._lines)]
        return _differences[self.id]

    @cached_property
    def order(self) -> list[tuple[int | None, int | None]]:
        """For each row, its index among the old lines and among the new."""
        order: list[tuple[int | None, int | None]] = []
        done = new_done = 0
        old_count, new_count = map(len, self._lines)
        for start, end, new_start, new_end in [*self.differences, (old_count,) * 2 + (new_count,) * 2]:
            order += zip(range(done, start), range(new_done, new_start), strict=True)
            order += [(index, None) for index in range(start, end)]
            order += [(None, index) for index in range(new_start, new_end)]
            done, new_done = end, new_end
        return order

    def hunks(self) -> list[HunkRows]:
        hunks: list[HunkRows] = []
        added = 0
        for group in grouped(self.differences):
            start = max(0, group[0].start - CONTEXT_LINES) + added
            added += sum(each.new_end - each.new_start for each in group)
            end = min(len(self.order), group[-1].end + CONTEXT_LINES + added)
            hunks.append({"start": start, "end": end, "line": group[0].new_start + 1})
        return hunks

    def rows(self, indexes: Iterable[int]) -> list[DiffRow]:
        wanted = [self.order[index] for index in indexes]
        old_lines, new_lines = self._lines
        removed = {old for old, new in wanted if new is None}
        added = {new for old, new in wanted if old is None}
        marked: dict[tuple[int | None, int | None], list[str]] = {}
        for start, end, new_start, new_end in self.differences:
            if removed.isdisjoint(range(start, end)) and added.isdisjoint(range(new_start, new_end)):
                continue
            for at, new_at in partners(old_lines[start:end], new_lines[new_start:new_end]):
                old, new = start + at, new_start + new_at
                if (old in removed or new in added) and (
                    both := changed_words(*_texts(old_lines[old], new_lines[new]))
                ):
                    marked[old, None], marked[None, new] = both

        def row(old: int | None, new: int | None) -> DiffRow:
            line = old_lines[old or 0] if new is None else new_lines[new]
            return {
                "old": None if old is None else old + 1,
                "new": None if new is None else new + 1,
                "parts": marked.get((old, new)) or [_text(line)],
                "unended": None in (old, new) and not line.endswith(b"\n"),
            }

        return [row(*each) for each in wanted]

    def text(self, side: DiffSide) -> str:
        """That side, with the lines that the rows have."""
        return "\n".join(map(_text, self._lines[side == "new"]))

    def row_of(self, side: DiffSide, line: int) -> int | None:
        index = side == "new"
        return next((row for row, both in enumerate(self.order) if both[index] == line - 1), None)

    def without_hunk(self, line: int) -> bytes:
        """The new side, with the old one's own bytes in place of the hunk that `line` names."""
        groups = grouped(self.differences)
        group = next((each for each in groups if each[0].new_start + 1 == line), None)
        if not (group and self.old and self.new and self.has_separate_hunks):
            raise TabloopError(f"{self.path} has no hunk to discard at line {line}. Discard the whole file.")
        if len(groups) == 1:
            return self.old.data

        def taken_back(old: list[bytes], new: list[bytes]) -> bytes:
            kept = old[group[0].start : group[-1].end]
            return b"".join([*new[: group[0].new_start], *kept, *new[group[-1].new_end :]])

        (old_mark, old), (mark, new) = map(stored_lines, self._data)
        data = (old_mark if group[0].start == 0 else mark) + taken_back(old, new)
        if decode(data).encode() != taken_back(*self._lines):
            raise TabloopError(
                f"The encoding of {self.path} has changed too, so one hunk cannot go back alone. "
                "Edit the file, or discard all of it."
            )
        if breaks_notebook(data, *self._data):
            raise TabloopError(
                f"Without that hunk alone, {self.path} would not be a valid notebook. "
                "Ask the agent to change the cell back, or discard the whole file."
            )
        return data

    @property
    def _data(self) -> tuple[bytes, bytes]:
        return self.old.data if self.old else b"", self.new.data if self.new else b""

    @cached_property
    def _lines(self) -> tuple[list[bytes], list[bytes]]:
        old, new = (b"", b"") if self.is_binary else readable(*self._data)
        return split_lines(old), split_lines(new)


def compare(
    sides: Mapping[str, tuple[Blob | None, Blob | None]], moves: Mapping[str, str]
) -> dict[str, FileComparison]:
    """By path. Beside the known `moves`, a deleted file and a new one that is much like it show as a move."""
    sources = set(moves.values())
    gone = {path: old for path, (old, new) in sides.items() if old and not new and path not in sources}
    came = {path: new for path, (old, new) in sides.items() if new and not old and path not in moves}
    if gone and came:
        key = tuple((path, blob.entry.sha) for path, blob in (gone | came).items())
        if key not in _moves:
            _moves.clear()
            _moves[key] = detect_moves(*({p: blob.data for p, blob in each.items()} for each in (gone, came)))
        moves = {**moves, **_moves[key]}
        sources = set(moves.values())
    return {
        path: FileComparison(path, sides[moves.get(path, path)][0], new, moves.get(path))
        for path, (_, new) in sides.items()
        if new or path not in sources
    }


def _text(line: bytes) -> str:
    text = line.removesuffix(b"\n").removesuffix(b"\r").decode(errors="replace")
    return text if len(text) <= MAX_LINE_CHARS else f"{text[:MAX_LINE_CHARS]}… (the patch has the rest)"


def _texts(old: bytes, new: bytes) -> tuple[str, str]:
    """A line before and after. A carriage return shows where only one of them ends in it."""
    had, has = old.endswith(b"\r\n"), new.endswith(b"\r\n")
    differ = had != has and old.endswith(b"\n") and new.endswith(b"\n")
    return _text(old) + "␍" * (differ and had), _text(new) + "␍" * (differ and has)
