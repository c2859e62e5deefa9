"""Comparing and merging lines. Everything stays bytes, so no encoding or line end is touched."""

import io
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

MAX_COMPARISONS = 4_000_000
"""difflib takes quadratic time. A stretch that would need more than this counts as replaced whole."""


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
    old_start = new_start = 0
    for old_end, new_end in [*_anchors(old, new), (len(old), len(new))]:
        if old_start < old_end or new_start < new_end:
            yield from _compare(old[old_start:old_end], new[new_start:new_end], old_start)
        old_start, new_start = old_end + 1, new_end + 1


def _compare(old: list[bytes], new: list[bytes], offset: int) -> Iterator[Hunk]:
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    old, new, offset = old[head : len(old) - tail], new[head : len(new) - tail], offset + head
    if len(old) * len(new) > MAX_COMPARISONS:
        yield Hunk(offset, offset + len(old), new)
    elif old or new:
        for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            if tag != "equal":
                yield Hunk(offset + start, offset + end, new[new_start:new_end])


def _shared_start(old: list[bytes], new: list[bytes]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))


def _anchors(old: list[bytes], new: list[bytes]) -> list[tuple[int, int]]:
    """Patience diff: the longest run of lines that each side has once, in the same order.

    They cut a file into stretches short enough for difflib.
    """
    in_old, in_new = Counter(old), Counter(new)
    new_index = {line: index for index, line in enumerate(new)}
    pairs = [(index, new_index[line]) for index, line in enumerate(old) if in_old[line] == 1 == in_new[line]]
    piles: list[int] = []
    pile_of = []
    for _, index in pairs:
        pile = bisect_left(piles, index)
        piles[pile : pile + 1] = [index]
        pile_of.append(pile)
    run: list[tuple[int, int]] = []
    for pair, pile in zip(reversed(pairs), reversed(pile_of), strict=True):
        if pile == len(piles) - 1 - len(run):
            run.append(pair)
    return run[::-1]
