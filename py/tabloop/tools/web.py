"""`web_fetch`: one page, as Markdown. It sends no key and no cookie."""

import re

from tabloop.errors import TabloopError, Unreachable
from tabloop.hosts import IN_BROWSER, load_wheels
from tabloop.hosts.alarm import time_limit
from tabloop.hosts.http import Http, WholeResponse, origin_of
from tabloop.hosts.secrets import redact
from tabloop.text import decode
from tabloop.tools.base import ToolContext, tool
from tabloop.tools.pages import PAGE_CHARS

MAX_PAGE_BYTES = 10_000_000
CONVERSION_SECONDS = 30
_NOTE_CHARS = 100

_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_BINARY_TYPE = re.compile(r"(?:image|audio|font)/(?!svg).*|application/(?:pdf|zip|gzip|wasm)")
_HTML_START = re.compile(r"\s*<(?:!doctype html|html|head|body)\b", re.IGNORECASE)


@tool(read_only=True, needs_approval=True, scope=lambda params: [origin_of(params["url"].strip())])
async def web_fetch(context: ToolContext, url: str, offset: int = 0) -> str:
    """Read a web page as Markdown. offset counts characters."""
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
    if not page.ok:
        raise _refusal(origin, page)
    text = redact(await _text(page, response.url or url))
    return _part(text, max(0, offset), min(PAGE_CHARS, context.max_chars - _NOTE_CHARS))


def _refusal(origin: str, page: WholeResponse) -> TabloopError:
    if page.status in (401, 403):
        cure = "No key or cookie is sent, so try a public page, or ask the user to paste the text."
    else:
        cure = "Try later, or another page." if page.status >= 429 else "Check the address."
    is_readable = re.search("json|text/plain", page.headers.get("content-type", ""), re.IGNORECASE)
    said = " ".join(page.text.split())[:300] if is_readable else ""
    return TabloopError(f"{origin} answered {page.status}. {cure}" + (f" It said: {said}" if said else ""))


async def _text(page: WholeResponse, url: str) -> str:
    header = page.headers.get("content-type", "")
    kind = header.partition(";")[0].strip().lower()
    charset = stated[1] if (stated := _CHARSET.search(header)) else None
    start = decode(page.body[:8000], charset)
    if "\0" in start or _BINARY_TYPE.fullmatch(kind) or start.startswith("%PDF-"):
        raise TabloopError(
            f"That is not text but {kind or 'binary data'}, {len(page.body):,} bytes. Try another address."
        )
    is_html = "html" in kind if kind else bool(_HTML_START.match(start))
    await load_wheels(*("markdownify", "html5lib") if is_html else ("webencodings",))
    from tabloop.tools.charsets import page_text

    text = page_text(page.body, charset, is_markup=is_html or "xml" in kind)
    if not is_html:
        return text or "(empty page)"
    from tabloop.tools.html_markdown import markdown

    try:
        with time_limit(CONVERSION_SECONDS):
            return markdown(text, url) or "(The page has no text. Its scripts are not run.)"
    except (TimeoutError, RecursionError):
        raise TabloopError("The page is too large or too deeply nested to read. Try another.") from None


def _part(text: str, offset: int, room: int) -> str:
    """It ends with a line where it can."""
    if offset >= len(text):
        raise TabloopError(f"The page has {len(text):,} characters. Give an offset below that.")
    end = min(len(text), offset + room)
    if end < len(text):
        end = text.rfind("\n", offset + room // 2, end) + 1 or end
    elif not offset:
        return text
    more = f" For more, use offset {end}." if end < len(text) else ""
    return f"{text[offset:end]}\n[Characters {offset:,}-{end:,} of {len(text):,}.{more}]"
