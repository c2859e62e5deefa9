"""The HTTP side: POST to any path delivers an event, and GET /health says how many are waiting."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from tabloop.agents.webhook.deliveries import is_signed, trigger_in
from tabloop.agents.webhook.inbox import Inbox, log
from tabloop.errors import StorageError

MAX_BODY_BYTES = 2_000_000  # an issue and a comment of the longest size, escaped, are under half of this


def application(inbox: Inbox, secret: str) -> Starlette:
    async def deliver(request: Request) -> Response:
        try:
            body = await _limited_body(request)
        except ClientDisconnect:
            return _answer(400, "The body was cut short.")
        if body is None:
            return _answer(413, f"The body is over the limit of {MAX_BODY_BYTES:,} bytes.")
        if not is_signed(body, request.headers, secret):
            return _answer(401, "Bad signature. The webhook's secret must equal TABLOOP_WEBHOOK_SECRET.")
        try:
            trigger = trigger_in(body)
        except ValueError as error:
            return _answer(400, f"The body is not an event from GitHub, Gitea or Gogs ({error}).")
        if trigger is None or not inbox.serves(trigger):
            return _answer(200, "Ignored.")
        try:
            is_new = await inbox.accept(body, trigger)
        except StorageError as error:
            log.error("%s", error)
            return _answer(503, "The event could not be stored. Deliver it again.")
        return _answer(202, "Queued.") if is_new else _answer(200, "Already delivered.")

    async def health(_: Request) -> Response:
        return JSONResponse({"status": "ok", "waiting": inbox.waiting})

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        await inbox.stop()  # so that agents' programs end, and claims are let go

    routes = [Route("/health", health), Route("/{path:path}", deliver, methods=["POST"])]
    return Starlette(routes=routes, lifespan=lifespan)


async def _limited_body(request: Request) -> bytes | None:
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            return None
    return bytes(body)


def _answer(status: int, text: str) -> Response:
    if status >= 400:
        log.warning("Refused a delivery. %s", text)
    return PlainTextResponse(f"{text}\n", status)
