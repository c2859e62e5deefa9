"""Each function marked with @tool is offered to the model, beside the built-in tools."""

from datetime import date

from tabloop import tool


@tool(read_only=True)
def days_between(start: str, end: str) -> int:
    """Count the days from one date to another.

    Args:
        start: As in 2030-01-31.
        end: In the same form.
    """
    return (date.fromisoformat(end) - date.fromisoformat(start)).days
