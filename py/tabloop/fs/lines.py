"""Comparing and merging lines. Everything stays bytes, so no encoding or line end is touched."""

import io
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tabloop.alignment import differences


class Hunk(NamedTuple):
    """The old lines from `start` up to `end` become `lines`."""

    start: int
    end: int
    lines: list[bytes]


Settle = Callable[[bytes, bytes], bytes]
"""Given our lines and theirs where both changed them, the lines to keep."""


def split_lines(data: bytes) -> list[bytes]:
    """At line feeds alone, as git does."""
    return io.BytesIO(data).readlines()


def merge_lines(base: bytes, ours: bytes, theirs: bytes, settle: Settle | None = None) -> bytes | None:
    """Both sides' changes to `base`.

    Those that overlap or touch conflict, as in git. Without `settle`, that gives None.
    """
    lines = split_lines(base)
    merged, done = [], 0
    for start, end, sides in _regions(hunks(lines, split_lines(ours)), hunks(lines, split_lines(theirs))):
        mine, other = (_apply(lines, start, end, side) for side in sides)
        if not all(sides) or mine == other:
            kept = mine if sides[0] else other
        elif settle:
            kept = settle(mine, other)
        else:
            return None
        merged += [*lines[done:start], kept]
        done = end
    return b"".join(merged + lines[done:])


def _regions(ours: Iterator[Hunk], theirs: Iterator[Hunk]) -> Iterator[tuple[int, int, list[list[Hunk]]]]:
    """Each stretch of the base in which hunks touch, with our hunks there and theirs."""
    waiting = sorted([(hunk, 0) for hunk in ours] + [(hunk, 1) for hunk in theirs], reverse=True)
    while waiting:
        start = end = waiting[-1][0].start
        sides: list[list[Hunk]] = [[], []]
        while waiting and waiting[-1][0].start <= end:
            hunk, side = waiting.pop()
            sides[side].append(hunk)
            end = max(end, hunk.end)
        yield start, end, sides


def _apply(base: list[bytes], start: int, end: int, changes: list[Hunk]) -> bytes:
    lines = []
    for hunk in changes:
        lines += base[start : hunk.start] + hunk.lines
        start = hunk.end
    return b"".join(lines + base[start:end])


def hunks(old: list[bytes], new: list[bytes]) -> Iterator[Hunk]:
    """The changes that turn `old` into `new`, in order."""
    for start, end, new_start, new_end in differences(old, new):
        yield Hunk(start, end, new[new_start:new_end])
