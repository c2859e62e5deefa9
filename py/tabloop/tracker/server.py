"""The tracker's routes: MCP at /mcp, the page at / and /health."""

import asyncio
import logging
from collections.abc import Collection
from pathlib import Path

from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp

from tabloop.errors import StorageError
from tabloop.text import well_formed
from tabloop.tracker import dashboard
from tabloop.tracker.access import Access
from tabloop.tracker.issue import STATUSES
from tabloop.tracker.mcp_server import mcp_server
from tabloop.tracker.queue import IssueQueue

_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'"
)


def application(queue: IssueQueue, token: str | None, origins: Collection[str]) -> ASGIApp:
    async def show_page(request: Request) -> Response:
        query = request.query_params
        wanted, number, paused = query.get("status") or "all", query.get("page", "1"), "paused" in query
        status = next((each for each in STATUSES if each == wanted), None)
        if (status is None and wanted != "all") or not (number.isdecimal() and len(number) < 10):
            return PlainTextResponse(
                f"The status is one of {', '.join(STATUSES)}; the page is a number.", 400
            )
        html = well_formed(dashboard.render(queue, status, int(number), paused))
        return Response(html, headers={"Content-Security-Policy": _POLICY}, media_type="text/html")

    async def show_style(request: Request) -> Response:
        return FileResponse(Path(dashboard.__file__).with_suffix(".css"))

    async def show_script(request: Request) -> Response:
        return FileResponse(Path(dashboard.__file__).with_suffix(".js"), media_type="text/javascript")

    async def show_health(request: Request) -> Response:
        return JSONResponse({"status": "ok", "issueCount": len(queue)})

    # With no sessions, a restart costs clients nothing. `Access` makes the SDK's checks, for every route.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    app = mcp_server(queue).streamable_http_app(
        json_response=True, stateless_http=True, transport_security=unchecked
    )
    routes = {"/": show_page, "/page.css": show_style, "/page.js": show_script, "/health": show_health}
    for path, endpoint in routes.items():
        app.add_route(path, endpoint)
    return Access(app, token, origins)


async def keep_expiring_claims(queue: IssueQueue) -> None:
    while True:
        await asyncio.sleep(min(queue.claim_seconds / 4, 30))
        try:
            await queue.expire_claims()
        except StorageError as error:
            logging.getLogger(__name__).error("%s", error)
