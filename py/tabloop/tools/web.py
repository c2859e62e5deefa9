"""`web_fetch`: one page, as text. It sends no key and no cookie."""

import re
from html.parser import HTMLParser

from tabloop.errors import TabloopError, Unreachable
from tabloop.hosts import IN_BROWSER
from tabloop.hosts.http import Http, origin_of
from tabloop.tools.base import confirm
from tabloop.tools.decorator import tool

MAX_PAGE_BYTES = 10_000_000


@tool(read_only=True, needs_approval=True)
async def web_fetch(url: str) -> str:
    """Read a web page."""
    url = url.strip()
    origin = origin_of(url)

    async def ask_again(target: str) -> None:
        # What was approved is one site, which must not be able to send the request into the user's network.
        if origin_of(target) != origin.replace("http://", "https://"):
            await confirm("web_fetch", {"url": target})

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
    if b"\0" in page.body[:8000]:
        raise TabloopError(f"That is not text but {kind or 'binary data'}, {len(page.body):,} bytes.")
    return _readable(page.text) if "html" in kind else page.text


def _readable(html: str) -> str:
    reader = _TextReader()
    reader.feed(html)
    reader.close()
    return re.sub(r"\n\s*\n", "\n\n", "".join(reader.pieces)).strip()


class _TextReader(HTMLParser):
    UNSEEN = ("script", "style", "template", "svg")
    BLOCKS = re.compile(r"p|div|br|li|tr|h\d|pre|title|section|article|dt|dd")

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._unseen_depth = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._unseen_depth += tag in self.UNSEEN
        self.pieces.append("\n" if self.BLOCKS.fullmatch(tag) else " " if tag in ("td", "th") else "")

    def handle_endtag(self, tag: str) -> None:
        self._unseen_depth = max(0, self._unseen_depth - (tag in self.UNSEEN))
        self.pieces.append("\n" if self.BLOCKS.fullmatch(tag) else "")

    def handle_data(self, data: str) -> None:
        if not self._unseen_depth:
            self.pieces.append(data)
