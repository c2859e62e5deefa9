"""Reading a server's JSON, in which any field may be missing or null."""

from collections.abc import Iterable
from typing import Any

from tabloop.errors import TabloopError
from tabloop.models.base import Source

Json = dict[str, Any]

WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError)
"""What reading JSON of the wrong shape raises."""


def records(listing: Any, key: str, name: str) -> list[Json]:
    """The entries of a server's list that have a `name`."""
    entries = listing.get(key) or [] if isinstance(listing, dict) else listing
    if not isinstance(entries, list):
        raise TabloopError("The server's list of models is not a list. Check the base URL.")
    return [entry for entry in entries if isinstance(entry, dict) and isinstance(entry.get(name), str)]


def count(fields: Any, name: str) -> int:
    """Read a token count from `fields`. Missing or null counts are 0."""
    value = fields.get(name) if isinstance(fields, dict) else None
    return value if isinstance(value, int) and value > 0 else 0


def sources_in(pages: Iterable[Any], address: str = "url") -> list[Source]:
    """The entries that have an address."""
    return [Source(page[address], str(page.get("title") or "")) for page in records(list(pages), "", address)]


def billed_in(usage: Json) -> float | None:
    """What a request cost in US dollars, if its usage says so."""
    if (ticks := _amount(usage, "cost_in_usd_ticks")) is not None:  # xAI
        return ticks / 1e10
    if (cost := _amount(usage, "cost")) is None:
        return _amount(usage.get("cost"), "total_cost")  # Perplexity
    # With the user's own key for the model's maker, OpenRouter's `cost` is only its fee.
    upstream = _amount(usage.get("cost_details"), "upstream_inference_cost") if usage.get("is_byok") else None
    return cost + (upstream or 0)


def _amount(fields: Any, name: str) -> float | None:
    """Read a sum of money from `fields`. None unless it is a number that could be one."""
    value = fields.get(name) if isinstance(fields, dict) else None
    return float(value) if isinstance(value, int | float) and 0 <= value < 1e15 else None
