"""Keeps the line numbers of `fs_read` out of a file that a model writes whole."""

from tabloop.errors import TabloopError
from tabloop.fs.numbering import SHOWN_MARKS, Listing, is_table, listings, shape
from tabloop.fs.shown import shown_text
from tabloop.text import text_lines
from tabloop.tools.base import ToolContext


async def without_line_numbers(
    context: ToolContext, path: str, before: bytes | None, content: str
) -> tuple[str, list[str]]:
    """What to write in place of `before`, and what to tell the model about it."""
    if not (readings := listings(path, content)):
        return content, []
    own = text_lines(shown_text(path, before or b""))
    found = (each for each in readings if _is_numbered_throughout(each) or _is_of(each, own))
    if not (listing := next(found, None)):
        return content, []
    is_as_shown, is_data = listing.mark in SHOWN_MARKS, is_table(path, own, listing.mark)
    if is_as_shown and is_data and own and (listing.repeats(own) or _adds_a_column(listing, own)):
        raise TabloopError(
            f"content has a line number before each line of {path}. Write it without them. "
            "If they are meant as a new column, add them with fs_edit."
        )
    is_copied = listing.repeats(own) or await _repeats_a_read(context, listing)
    if is_as_shown and not is_data and (is_copied or (own and listing.first == 1)):
        return listing.text, ["The line numbers were left out. If they belong there, add them with fs_edit."]
    if is_copied or (is_as_shown and not is_data and listing.first == 1):
        return content, ["Warning: its lines begin with numbers. If those are line numbers, take them out."]
    return content, []


def _is_numbered_throughout(listing: Listing) -> bool:
    """Lines that the model added may have no number."""
    unnumbered = [line for line, number in zip(listing.given, listing.numbers, strict=True) if not number]
    added = sum(bool(line.strip()) for line in unnumbered)
    return listing.is_plain and added <= len(listing.given) - len(unnumbered)


def _is_of(listing: Listing, lines: list[str]) -> bool:
    """However the model has moved those lines, and however many it has added."""
    return listing.mark in SHOWN_MARKS and listing.repeats(lines)


def _adds_a_column(listing: Listing, lines: list[str]) -> bool:
    return listing.numbers[0] == 1 and shape(listing.bare[0], listing.mark) == shape(lines[0], listing.mark)


async def _repeats_a_read(context: ToolContext, listing: Listing) -> bool:
    worktree = context.worktree
    read = [path for path, entry in worktree.files().items() if context.has_read(entry.sha)]
    for path in read:
        if listing.repeats(text_lines(shown_text(path, await worktree.content(path)))):
            return True
    return False
