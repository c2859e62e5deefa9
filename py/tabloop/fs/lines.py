"""Comparing and merging lines. Everything stays bytes, so no encoding or line end is touched."""

import io
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

MAX_COMPARISONS = 4_000_000
"""difflib takes quadratic time. A stretch that would need more than this counts as replaced whole."""


class Hunk(NamedTuple):
    """The old lines from `start` up to `end` become `lines`."""

    start: int
    end: int
    lines: list[bytes]


def split_lines(data: bytes) -> list[bytes]:
    """At line feeds alone, as git does."""
    return io.BytesIO(data).readlines()


def merge_lines(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both sides' changes to `base`, or None where they overlap or touch: git's rule for a conflict."""
    lines = split_lines(base)
    merged: list[bytes] = []
    last = None
    for hunk in sorted([*hunks(lines, split_lines(ours)), *hunks(lines, split_lines(theirs))]):
        if hunk == last:
            continue
        if last and hunk.start <= last.end:
            return None
        merged += lines[last.end if last else 0 : hunk.start] + hunk.lines
        last = hunk
    return b"".join(merged + lines[last.end if last else 0 :])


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
