"""The `preview` tool: open a page out of sight, run the model's script, and report what is there."""

import asyncio
import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from tabloop.errors import NotFound, TabloopError
from tabloop.images import PNG, media_type
from tabloop.text import well_formed
from tabloop.tools.base import Output, ToolContext
from tabloop.tools.paths import locate
from tabloop.tools.preview.hosts import allowed_hosts, is_origin
from tabloop.tools.preview.site import Page, Site
from tabloop.tools.preview.vite import ViteBuilder
from tabloop.tools.secret_files import is_withheld
from tabloop.tools.workbench.consent import PackageConsent, repository_key

SECONDS = 30.0
SETTLE_SECONDS = 0.25
"""For what a page does on a timer after it loads, or after a click. It is waited here, in the worker, because
the timers of a background tab are slowed."""
MIN_WIDTH, MAX_WIDTH = 200, 2560
MAX_TEXT_CHARS, MAX_CONSOLE_CHARS, MAX_RESULT_CHARS = 8_000, 6_000, 4_000

_builder = ViteBuilder()
_consents: dict[str, PackageConsent] = {}


async def capture(context: ToolContext, path: str, width: int, script: str) -> Output:
    from tabloop.hosts.browser.preview import hidden_frame

    if not MIN_WIDTH <= width <= MAX_WIDTH:
        raise TabloopError(f"width is in pixels, from {MIN_WIDTH} to {MAX_WIDTH}.")
    hosts = await allowed_hosts(context.run.store, await repository_key(context.worktree))
    build = partial(_builder.build, partial(_consent(context).require, context))
    site = Site(context.worktree, partial(is_withheld, context), build)
    # Before the time limit starts, since compiling may wait for the user's yes to packages.
    page = await first_page(site, path)
    async with hidden_frame(site.page, site.file) as ask:
        found: dict[str, Any] = {"path": page["path"]}
        waiting_for = "The page did not finish loading"
        try:
            async with asyncio.timeout(SECONDS):
                await ask("open", {"page": page, "width": width, "hosts": hosts})
                await asyncio.sleep(SETTLE_SECONDS)
                if script.strip():
                    waiting_for = "The script did not finish"
                    found |= await ask("run", script)
                    await asyncio.sleep(SETTLE_SECONDS)
                waiting_for = "The page did not answer"
                found |= await ask("look", None)
        except TimeoutError:
            found["failure"] = (
                f"{waiting_for} in {SECONDS:g} seconds. "
                "Look for endless work, or a promise that never settles. "
                "If every page does this, one has stalled the browser: ask the user to reload."
            )
        return report(found | await ask("console", None), width)


async def first_page(site: Site, asked: str) -> Page:
    """`asked` is a file or a folder, with any query or fragment, or else a route of the likeliest page."""
    name = re.split(r"[?#]", asked, maxsplit=1)[0]
    worktree, rest, pages = site.worktree, asked[len(name) :], site.pages()
    if worktree.entry(asked):
        return await site.page(asked)
    if re.match("https?://", asked):
        raise TabloopError("The preview shows the repository's files, not addresses. Give a path, or none.")
    is_route = name.startswith("/") and not worktree.entry(name[1:]) and "." not in name
    path = name.strip("/") if is_route else locate(worktree, name)
    inside = (each for each in pages if each.startswith(path and path + "/"))
    if file := path if worktree.entry(path) else next(inside, None):
        page = await site.page(file)
        return {**page, "url": page["url"] + rest}
    if not path:
        raise NotFound("There is no HTML or Markdown file to show.")
    if is_route and pages:
        return await site.page(pages[0], asked)
    raise worktree.missing(path)


def report(found: Mapping[str, Any], width: int) -> Output:
    """Words what the frame found. The page's own code could have written any of that."""

    def text(name: str, limit: int) -> str:
        whole = well_formed(str(found.get(name) or "")).strip()
        return whole if len(whole) <= limit else f"{whole[:limit]}\n[{len(whole) - limit:,} more characters]"

    path, title = text("path", 300), text("title", 200)
    parts = [f"{path}, {width} px wide" + (f", titled {title!r}." if title else "."), text("layout", 600)]
    if failure := text("failure", MAX_RESULT_CHARS):
        parts.append(failure)
    elif "result" in found:
        parts.append(f"The script gave: {text('result', MAX_RESULT_CHARS)}")
    if refused := list(filter(is_origin, found.get("refused", ())))[:20]:
        parts.append(
            f"Not loaded, as the preview has no network: {', '.join(refused)}. The page may look different "
            "for it. Only the user can allow a host, in the Preview tab."
        )
    console = text("console", MAX_CONSOLE_CHARS)
    parts.append(f"Console:\n{console}" if console else "The console is empty.")
    if "text" in found:
        parts.append(f"Text:\n{shown}" if (shown := text("text", MAX_TEXT_CHARS)) else "It shows no text.")
    images = []
    with suppress(ValueError):
        if media_type(picture := base64.b64decode(str(found.get("picture", "")))) == PNG:
            images.append((f"{path} at {width} px", PNG, picture))
    return Output("\n".join(filter(None, parts)), is_error=bool(failure), images=images)


def _consent(context: ToolContext) -> PackageConsent:
    """One for each stretch of a run, so that a no is not asked again at every call."""

    async def forget() -> None:
        del _consents[context.run.id]

    if context.run.id not in _consents:
        _consents[context.run.id] = PackageConsent()
        context.run.at_end(forget)
    return _consents[context.run.id]
