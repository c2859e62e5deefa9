"""Finding stored runs by their titles, and by what the user and the agent said in them."""

import json
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any
from unicodedata import normalize

from tabloop.hosts.store import Store
from tabloop.loop.catalog import list_runs

EXCERPT_CHARS, LEAD_CHARS = 90, 20

# Tools' results are most of a log, and need not be parsed.
_SPOKEN = re.compile(rb'"type": "(?:user_message|model_reply)"')
_TYPE_ENDS_BY = 400


async def search_runs(store: Store, query: str) -> AsyncIterator[tuple[str, str]]:
    """The runs that hold every word of `query`, newest first: each one's id, and words around a match."""
    words = [re.compile(re.escape(word), re.IGNORECASE) for word in normalize("NFC", query).split()]
    runs, stored = await list_runs(store), await store.scan("said/")
    for run in runs:
        said = await _said(store, run, stored.pop(f"said/{run['id']}", b""))
        title = normalize("NFC", f"{run['name'] or ''} {(run['title'] or run['goal'])[:120]}")
        unmatched = [word for word in words if not word.search(title)]
        if (excerpt := _excerpt(said, unmatched)) is not None:
            yield run["id"], excerpt
    if stored:  # Their runs were deleted during an earlier search.
        await store.write(dict.fromkeys(stored), durable=False)


async def _said(store: Store, run: dict[str, Any], stored: bytes) -> str:
    """The run's messages and replies, as one line. It is stored under the time of the run's last change."""
    stamp = f"{run['updated']!r}\n".encode()
    if not stored.startswith(stamp):
        texts = []
        for event in (await store.scan(f"events/{run['id']}/")).values():
            if _SPOKEN.search(event, 0, _TYPE_ENDS_BY):
                with suppress(ValueError, KeyError):  # A damaged run must not hide the others.
                    texts += json.loads(event)["data"]["text"].split()
        stored = stamp + normalize("NFC", " ".join(texts)).encode(errors="replace")
        await store.write({f"said/{run['id']}": stored}, durable=False)
    return stored[len(stamp) :].decode()


def _excerpt(text: str, words: Sequence[re.Pattern[str]]) -> str | None:
    """The text around the first word. None unless it holds them all."""
    starts = [found.start() for word in words if (found := word.search(text))]
    if len(starts) < len(words):
        return None
    if not starts:
        return ""
    start = (
        text.find(" ", starts[0] - LEAD_CHARS, starts[0]) + 1 or starts[0] if starts[0] > LEAD_CHARS else 0
    )
    return ("…" if start else "") + text[start : start + EXCERPT_CHARS]
