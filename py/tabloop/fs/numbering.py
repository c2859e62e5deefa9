"""The line numbers that a model is shown, and telling them from content when it copies them back."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tabloop.text import text_lines

SHOWN_MARKS = ("\t", "→")
"""What follows the number in `numbered`, and what some models were trained to see there."""
_MARKS = (*SHOWN_MARKS, "→ ", " → ", ": ", ":", " | ", " |", "| ", "|", "\\t", "    ", "  ", " ")
_TABLE_NAME = re.compile(r"\.(?:tsv|tab)\Z", re.IGNORECASE)


def numbered(lines: Iterable[str], first: int = 1) -> list[str]:
    """Each line after its number and a tab."""
    return [f"{number}\t{line}" for number, line in enumerate(lines, first)]


class Listing(NamedTuple):
    """A text, read as lines that have their numbers in front."""

    mark: str
    """What follows a number."""
    given: list[str]
    bare: list[str]
    numbers: list[int | None]

    @property
    def text(self) -> str:
        return "".join(self.bare)

    @property
    def first(self) -> int:
        """The number of the first line, which may itself have none."""
        return next(number - index for index, number in enumerate(self.numbers) if number is not None)

    @property
    def is_plain(self) -> bool:
        """Whether the mark is more than spaces, and the numbers count up from the first or second line."""
        known = [number for number in self.numbers if number is not None]
        is_time = any(self.mark == ":" and line[:1].isdigit() for line in self.bare)
        return bool(self.mark.strip(" ")) and any(self.numbers[:2]) and known == sorted(known) and not is_time

    def repeats(self, lines: Iterable[str], share: float = 0.5) -> bool:
        """Whether that share of its numbered lines is among `lines`, and more without numbers than with."""
        known = {line.strip() for line in lines}
        pairs = [
            pair for pair in zip(self.bare, self.given, strict=True) if pair[0].strip() and pair[0] != pair[1]
        ]
        bare, given = (sum(pair[side].strip() in known for pair in pairs) for side in (0, 1))
        return bare > given and bare >= share * len(pairs)


def listings(path: str, text: str) -> list[Listing]:
    """The ways to read `text` as numbered lines of the file at `path`. Those that number most come first."""
    found = filter(None, (as_listing(path, text, mark) for mark in _MARKS))
    return sorted(found, key=lambda listing: listing.numbers.count(None))


def as_listing(path: str, text: str, mark: str, within: range = range(1, 10**9)) -> Listing | None:
    """None if no line has a number from `within` and then `mark`."""
    # A search puts the path first, and has dashes for colons in the lines around a match.
    found = rf"(?:{re.escape(path)}[:-])?"
    after = re.escape(mark) + ("|" + re.escape(mark.replace(":", "-")) if path and ":" in mark else "")
    # The mark of a blank line loses its spaces.
    prefix = re.compile(rf"[ \t]*{found}([0-9]{{1,9}})(?:{after}|{re.escape(mark.rstrip())}(?=\r?\n|\Z))")
    given = text_lines(text)
    matches = [match if (match := prefix.match(line)) and int(match[1]) in within else None for line in given]
    if not any(match and mark in match[0] for match in matches):
        return None
    bare = [line[match.end() :] if match else line for line, match in zip(given, matches, strict=True)]
    return Listing(mark, given, bare, [int(match[1]) if match else None for match in matches])


def is_table(path: str, lines: Sequence[str], mark: str) -> bool:
    """Whether a number and `mark` could well be the content of a line among `lines`."""
    has_columns = ["\t" in line.strip() for line in lines if line.strip()]
    if mark == "\t" and (_TABLE_NAME.search(path) or sum(has_columns) > 0.8 * len(has_columns)):
        return True
    return any(shape(line, mark)[0] for line in lines)


def shape(line: str, mark: str) -> tuple[bool, int]:
    """Whether the line begins with a number and `mark`, and how many marks it has."""
    return re.match(rf"[ \t]*[0-9]+{re.escape(mark)}", line) is not None, line.count(mark)
