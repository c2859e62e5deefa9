"""Reading a server's JSON, in which any field may be missing or null."""

from typing import Any

from tabloop.errors import TabloopError

Json = dict[str, Any]


def records(listing: Any, key: str, name: str) -> list[Json]:
    """The entries of a server's list that have a `name`."""
    entries = listing.get(key) or [] if isinstance(listing, dict) else listing
    if not isinstance(entries, list):
        raise TabloopError("The server's list of models is not a list. Check the base URL.")
    return [entry for entry in entries if isinstance(entry, dict) and isinstance(entry.get(name), str)]


def count(fields: Any, name: str) -> int:
    """A number of tokens, which servers leave out or set to null when it is none."""
    value = fields.get(name) if isinstance(fields, dict) else None
    return value if isinstance(value, int) and value > 0 else 0
