"""A server built on the official SDK. Run as a script, it speaks stdio."""

import os
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, Elicit, Image, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from pydantic import BaseModel, Field
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response

PICTURE = Path(__file__).parents[2] / "static/icons/icon-180.png"


class Order(BaseModel):
    size: str = "large"


def ask_size() -> Elicit[Order]:
    return Elicit("Which size?", Order)


def build():
    server = MCPServer("sdk", log_level="CRITICAL")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    @server.tool()
    def revision(ctx: Context) -> str:
        return ctx.protocol_version

    @server.tool(name="route.to")
    def route(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        return region

    @server.tool()
    def fail() -> str:
        raise ToolError("out of paper")

    @server.tool()
    def picture() -> Image:
        return Image(PICTURE)

    @server.tool()
    def order(wanted: Annotated[Order, Resolve(ask_size)]) -> str:
        return wanted.size

    @server.tool()
    def environment() -> str:
        return f"{os.getpid()} {dict(os.environ)}"

    return server


def handshake_only(app):
    """As a server from before the stateless revision answers the probe."""

    async def older(scope, receive, send):
        probing = (b"mcp-method", b"server/discover") in scope.get("headers", ())
        await (Response("No valid session ID", 400) if probing else app)(scope, receive, send)

    return older


@contextmanager
def sdk_server(*, older=False, cors=None, **options):
    """Yields its address. `cors` is options for Starlette's middleware."""
    from tests.support import free_port

    app = build().streamable_http_app(**options)
    app = handshake_only(app) if older else app
    if cors is not None:
        app = CORSMiddleware(app, allow_origins=["*"], allow_methods=["*"], **cors)
    with serving_app(app, port := free_port()):
        yield f"http://127.0.0.1:{port}/mcp"


@contextmanager
def serving_app(app, port):
    config = uvicorn.Config(app, "127.0.0.1", port, log_level="critical", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    while not server.started:
        assert thread.is_alive()
        time.sleep(0.01)
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


if __name__ == "__main__":
    print("A banner, which is not JSON", flush=True)
    build().run()
