"""A few changed lines are shown as a few, however often the others repeat."""

import random

import pytest

from tabloop.alignment import differences
from tabloop.fs.lines import hunks


def size(old, new):
    return sum(hunk.end - hunk.start + len(hunk.lines) for hunk in hunks(old, new))


@pytest.mark.parametrize("length", [300, 2100, 30_000])
@pytest.mark.parametrize("period", [1, 3, 50])
def test_two_changed_lines_in_a_repetitive_file_are_two(length, period):
    old = [b"%d\n" % (n % period) for n in range(length)]
    new = list(old)
    new[1] = new[-2] = b"changed\n"
    assert size(old, new) == 4


def test_a_line_that_moves_past_repeated_ones_is_the_one_that_changed():
    rows = [b"a", b"b"] * 1000
    assert size([b"unique", *rows], [*rows, b"unique"]) == 2


def test_thousands_of_changes_are_still_found_one_by_one():
    chance = random.Random(1)
    old = chance.choices([b"%d" % n for n in range(20)], k=20_000)
    assert size(old, [line for n, line in enumerate(old) if n % 5]) < 4400


def test_a_short_comparison_finds_the_fewest_changes():
    chance = random.Random(2)
    for _ in range(500):
        old, new = ("".join(chance.choices("abc", k=chance.randrange(12))) for _ in range(2))
        longest = [0] * (len(new) + 1)
        for letter in old:
            above = list(longest)
            for n, other in enumerate(new):
                longest[n + 1] = above[n] + 1 if letter == other else max(above[n + 1], longest[n])
        assert sum(end - start for start, end, _, _ in differences(old, new)) == len(old) - longest[-1]
