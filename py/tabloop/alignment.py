"""Which lines two versions of a text share: Myers' algorithm, with limits on its quadratic worst case."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

MAX_STEPS = 3_000_000
"""After this many steps, a comparison looks ahead by `_HURRIED` edits in place of `_THOROUGH`."""
_THOROUGH, _HURRIED = 1024, 32

_Pairs = list[tuple[int, int]]


def differences(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[int, int, int, int]]:
    """Yield each stretch that differs, as its start and end in `old`, then in `new`."""
    old_changed, new_changed = [True] * len(old), [True] * len(new)
    for old_index, new_index in _shared(old, new):
        old_changed[old_index] = new_changed[new_index] = False
    _slide(old, old_changed, new_changed)
    _slide(new, new_changed, old_changed)
    old_start = new_start = 0
    for old_end, new_end in zip(_unchanged(old_changed), _unchanged(new_changed), strict=True):
        if old_start < old_end or new_start < new_end:
            yield old_start, old_end, new_start, new_end
        old_start, new_start = old_end + 1, new_end + 1


def origins(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[int | None]:
    """For each line of `new`, the index of the old line that it is or replaces. None for an added line."""
    found: list[int | None] = []
    done = 0
    for start, end, new_start, new_end in differences(old, new):
        found += range(done, min(end, start + new_end - new_start))
        found += [None] * (new_end - len(found))
        done = end
    return [*found, *range(done, len(old))]


def _unchanged(changed: list[bool]) -> list[int]:
    return [index for index, is_changed in enumerate([*changed, False]) if not is_changed]


def _shared(old: Sequence[Hashable], new: Sequence[Hashable]) -> _Pairs:
    """The indexes of the lines that stay. Common ends, and lines that one side lacks, need no search."""
    head, tail, shorter = 0, 0, min(len(old), len(new))
    while head < shorter and old[head] == new[head]:
        head += 1
    while head + tail < shorter and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    common = set(old[head : len(old) - tail]).intersection(new[head : len(new) - tail])
    old_at, new_at = ([i for i in range(head, len(side) - tail) if side[i] in common] for side in (old, new))
    middle = _Search([old[i] for i in old_at], [new[i] for i in new_at]).shared()
    return [
        *((i, i) for i in range(head)),
        *((old_at[x], new_at[y]) for x, y in middle),
        *((len(old) - i, len(new) - i) for i in range(tail, 0, -1)),
    ]


class _Search:
    def __init__(self, old: list[Hashable], new: list[Hashable]) -> None:
        self._old, self._new = old, new
        self._steps = 0

    def shared(self) -> _Pairs:
        """The most lines that can stay. Where very many differ, unique lines first cut the text in parts."""
        ends = len(self._old), len(self._new)
        pairs, x, y = self._advance(0, 0, *ends)
        if (x, y) == ends:
            return pairs
        pairs, x, y = [], 0, 0
        for x_end, y_end in [*self._anchors(), ends]:
            while x < x_end and y < y_end:
                more, x, y = self._advance(x, y, x_end, y_end)
                pairs += more
            pairs.append((x_end, y_end))
            x, y = x_end + 1, y_end + 1
        return pairs[:-1]

    def _advance(self, x_start: int, y_start: int, x_end: int, y_end: int) -> tuple[_Pairs, int, int]:
        """The shared lines on the way to the end, or as far as the allowed edits lead; and that place.

        `x` counts old lines and `y` new ones. `rounds[edits][x - y]` is the furthest `x` before that edit.
        """
        old, new, first = self._old, self._new, x_start - y_start
        rounds: list[dict[int, int]] = []
        last = {first + 1: x_start}
        for edits in range((_THOROUGH if self._steps < MAX_STEPS else _HURRIED) + 1):
            reached = {}
            for diagonal in range(first - edits, first + edits + 1, 2):
                x = start = max(last.get(diagonal + 1, -1), last.get(diagonal - 1, -2) + 1)
                y = x - diagonal
                if 0 <= x <= x_end and y <= y_end:
                    while x < x_end and y < y_end and old[x] == new[y]:
                        x, y = x + 1, y + 1
                    reached[diagonal] = x
                    self._steps += 1 + x - start
            rounds.append(last)
            last = reached
            if reached.get(x_end - y_end) == x_end:
                break
        diagonal = max(last, key=lambda each: 2 * last[each] - each)
        x = x_reached = last[diagonal]
        y_reached = x - diagonal
        pairs: _Pairs = []
        for earlier in reversed(rounds):
            added, removed = earlier.get(diagonal + 1, -1), earlier.get(diagonal - 1, -2) + 1
            pairs += ((each, each - diagonal) for each in range(x - 1, max(added, removed) - 1, -1))
            x, diagonal = (added, diagonal + 1) if added >= removed else (removed - 1, diagonal - 1)
        return pairs[::-1], x_reached, y_reached

    def _anchors(self) -> _Pairs:
        """Patience diff: the longest run of lines that each side has once, in the same order."""
        in_old, in_new = Counter(self._old), Counter(self._new)
        new_index = {line: index for index, line in enumerate(self._new)}
        pairs = [
            (x, new_index[line]) for x, line in enumerate(self._old) if in_old[line] == 1 == in_new[line]
        ]
        piles: list[int] = []
        pile_of = []
        for _, index in pairs:
            pile = bisect_left(piles, index)
            piles[pile : pile + 1] = [index]
            pile_of.append(pile)
        run: _Pairs = []
        for pair, pile in zip(reversed(pairs), reversed(pile_of), strict=True):
            if pile == len(piles) - 1 - len(run):
                run.append(pair)
        return run[::-1]


def _slide(lines: Sequence[Hashable], changed: list[bool], other_changed: list[bool]) -> None:
    """Move each run of changed lines to where git puts it, since equal lines leave a choice.

    That is opposite a change on the other side if it can be, and otherwise as far down as it goes.
    """
    # A run's `place` is the number of unchanged lines before it, which is the same on both sides.
    others = (index for index, is_changed in enumerate(other_changed) if is_changed)
    opposite = {index - count for count, index in enumerate(others)}
    end = place = 0
    while end < len(lines):
        if not changed[end]:
            end, place = end + 1, place + 1
            continue
        start = end
        while end < len(lines) and changed[end]:
            end += 1
        size = best = 0
        while size != end - start:  # A run that joins another may slide further.
            size = end - start
            while start and lines[start - 1] == lines[end - 1]:
                start, end, place = start - 1, end - 1, place - 1
                changed[start], changed[end] = True, False
                while start and changed[start - 1]:
                    start -= 1
            best = end if place in opposite else 0
            while end < len(lines) and lines[start] == lines[end]:
                changed[start], changed[end] = False, True
                start, end, place = start + 1, end + 1, place + 1
                while end < len(lines) and changed[end]:
                    end += 1
                best = end if place in opposite else best
        while best and end > best:
            start, end, place = start - 1, end - 1, place - 1
            changed[start], changed[end] = True, False
