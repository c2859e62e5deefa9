"""Which added line takes the place of which removed one, and which of their words differ."""

import re
from collections.abc import Iterator, Sequence

from tabloop.alignment import differences

MAX_SEARCHED_LINES = 50
MAX_LINE_CHARS = 1000
MIN_SHARED = 0.4
"""With less of two lines in common, marks would cover nearly everything, and say nothing."""

_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)


def partners(removed: Sequence[bytes], added: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    """Pairs of indexes, in order. Blocks of one size pair line by line, and others by their words."""
    if len(removed) == len(added):
        yield from ((index, index) for index in range(len(added)))
    elif max(len(removed), len(added)) <= MAX_SEARCHED_LINES:
        candidates, start = [_words(line) for line in added], 0
        for index, words in enumerate(map(_words, removed)):
            shares = [2 * len(words & each) / (len(words) + len(each) or 1) for each in candidates[start:]]
            if (best := max(shares, default=0)) >= MIN_SHARED:
                start += shares.index(best) + 1
                yield index, start - 1


def changed_words(old: str, new: str) -> tuple[list[str], list[str]] | None:
    """Each line in parts, of which every second one differs. None if they have too little in common."""
    if max(len(old), len(new)) > MAX_LINE_CHARS:
        return None
    before, after = _WORD.findall(old), _WORD.findall(new)
    spans: list[list[int]] = []
    for start, end, new_start, new_end in differences(before, after):
        if spans and "".join(before[spans[-1][1] : start]).isspace():  # One mark runs over a space.
            spans[-1][1::2] = end, new_end
        else:
            spans.append([start, end, new_start, new_end])
    old_parts = _cut(before, [at for span in spans for at in span[:2]])
    new_parts = _cut(after, [at for span in spans for at in span[2:]])
    shared = len("".join(old_parts[::2]).strip())
    return (old_parts, new_parts) if shared >= MIN_SHARED * min(len(old.strip()), len(new.strip())) else None


def _cut(words: list[str], at: list[int]) -> list[str]:
    return ["".join(words[start:end]) for start, end in zip([0, *at], [*at, len(words)], strict=True)]


def _words(line: bytes) -> set[bytes]:
    return set(re.findall(rb"[\w\x80-\xff]+", line[:MAX_LINE_CHARS]))
