"""How much of a long result a tool shows at once."""

from collections.abc import Sequence

PAGE_CHARS = 24_000
MAX_LISTED = 1000


def capped(rows: Sequence[str], limit: int, cure: str) -> str:
    shown = fitting(rows[:limit])
    left_out = len(rows) - len(shown)
    return "\n".join([*shown, f"[{left_out:,} more left out. {cure}.]"] if left_out else shown)


def fitting(rows: Sequence[str], room: int = PAGE_CHARS) -> Sequence[str]:
    """As many as fit a page, and at least one."""
    size = 0
    for count, row in enumerate(rows):
        size += len(row) + 1
        if count and size > room:
            return rows[:count]
    return rows
