"""`web_search`: a side request to the run's model, with its provider's own search."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts.secrets import redact
from tabloop.models.base import Source
from tabloop.text import paragraphs, well_formed
from tabloop.tools.base import Output, ToolContext, tool

MAX_QUERY_CHARS = 1000
MAX_SOURCES = 10
MAX_TITLE_CHARS = 200

NO_SEARCH = "The present model's provider has no web search. Use web_fetch on a page that you know."

_WEB_ADDRESS = re.compile(r"https?://\S{1,2000}")


async def _check(params: dict[str, Any], context: ToolContext) -> None:
    if not 0 < len(params["query"].strip()) <= MAX_QUERY_CHARS:
        raise TabloopError(f"The query must have 1 to {MAX_QUERY_CHARS:,} characters.")
    if context.run.is_at_spending_limit:
        raise TabloopError("The run is at its spending limit, and a search costs money.")


@tool(read_only=True, needs_approval=True, check=_check)
async def web_search(context: ToolContext, query: str) -> Output:
    """Search the web. Gives a summary and its sources."""
    if not (model := context.model):
        raise TabloopError(NO_SEARCH)
    found = await model.search(redact(query.strip()))
    sources = _shown(found.sources)
    listed = "\n".join(
        f"- {source.title} {source.url}" if source.title else f"- {source.url}" for source in sources
    )
    if failed := bool(found.failure and not sources):
        content = f"Error: The search failed. {found.failure}"
    elif sources:
        content = paragraphs(found.text.strip(), f"Sources:\n{listed}")
    else:
        content = paragraphs("The search gave no sources, so nothing backs what follows.", found.text.strip())
    details = {"sources": [*map(asdict, sources)], "suggestions": [*map(asdict, _shown(found.suggestions))]}
    return Output(content, details, failed, usage=found.usage)


def _shown(sources: Iterable[Source]) -> list[Source]:
    """The first few pages, each once, with a title of one line."""
    titles: dict[str, str] = {}
    for source in sources:
        if _WEB_ADDRESS.fullmatch(source.url) and source.url.isprintable() and not titles.get(source.url):
            titles[source.url] = " ".join(well_formed(redact(source.title)).split())[:MAX_TITLE_CHARS]
    return [Source(url, title) for url, title in titles.items()][:MAX_SOURCES]
