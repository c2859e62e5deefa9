"""`web_fetch`: one page, as text. It sends no key and no cookie."""

import re

from tabloop.errors import TabloopError, Unreachable
from tabloop.hosts import IN_BROWSER
from tabloop.hosts.http import Http, origin_of
from tabloop.hosts.secrets import redact
from tabloop.text import decode
from tabloop.tools.base import ToolContext, tool

MAX_PAGE_BYTES = 10_000_000

_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_META_CHARSET = re.compile(r"<meta\s[^>]*?" + _CHARSET.pattern, re.IGNORECASE)


@tool(read_only=True, needs_approval=True, scope=lambda params: [origin_of(params["url"].strip())])
async def web_fetch(context: ToolContext, url: str) -> str:
    """Read a web page."""
    url = url.strip()
    origin = origin_of(url)

    async def ask_again(target: str) -> None:
        # What was approved is one site, which must not be able to send the request into the user's network.
        if origin_of(target) != origin.replace("http://", "https://"):
            await context.ask("web_fetch", {"url": target}, [origin_of(target)])

    try:
        async with Http(origin, before_leaving=ask_again).stream("GET", url) as response:
            page = await response.read(MAX_PAGE_BYTES)
    except Unreachable as error:
        if not IN_BROWSER:
            raise
        # A browser does not tell a page which of the two it was.
        raise TabloopError(
            f"{origin} is unreachable, or does not let other sites' pages read it (CORS), as is usual. "
            "Try an API or a raw file instead, or ask the user to paste the text."
        ) from error
    kind = page.headers.get("content-type", "")
    if not page.ok:
        raise TabloopError(f"{origin} answered {page.status}. Check the address.")
    stated = _CHARSET.search(kind)
    if not stated and "html" in kind:
        stated = _META_CHARSET.search(page.body[:1024].decode("latin-1"))
    text = decode(page.body, stated[1] if stated else None)
    if "\0" in text[:8000]:
        raise TabloopError(f"That is not text but {kind or 'binary data'}, {len(page.body):,} bytes.")
    text = redact(text)
    if "html" not in kind:
        return text
    from tabloop.tools.html_text import readable

    return readable(text)
