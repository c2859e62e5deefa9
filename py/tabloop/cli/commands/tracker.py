"""Serve an issue queue to agents: MCP at /mcp, and a read-only page at /.

On an address other than loopback, set TABLOOP_TRACKER_TOKEN; clients send it as a bearer token.
"""

import argparse
import asyncio
import os
from pathlib import Path

import uvicorn

from tabloop.cli.listen import listen, port_number
from tabloop.cli.options import positive_float
from tabloop.errors import TabloopError
from tabloop.hosts.http import origin_of
from tabloop.hosts.transport import is_loopback
from tabloop.tracker.datafile import DataFile
from tabloop.tracker.queue import CLAIM_SECONDS, IssueQueue
from tabloop.tracker.server import application, keep_expiring_claims


def configure(parser: argparse.ArgumentParser) -> None:
    port, file = os.environ.get("PORT") or "3000", os.environ.get("ISSUES_FILE") or "issues.json"
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=port_number, default=port, metavar="N", help="default: PORT, or 3000")
    parser.add_argument("--file", type=Path, default=file, help="default: ISSUES_FILE, or issues.json")
    parser.add_argument(
        "--allow-origin",
        action="append",
        default=[],
        metavar="URL",
        help="let the app at this address connect, as those on loopback can; may be repeated",
    )
    parser.add_argument(
        "--claim-seconds",
        type=positive_float,
        default=CLAIM_SECONDS,
        metavar="N",
        help="a claim that is not renewed for this long goes back to the queue (default: two hours)",
    )


async def main(args: argparse.Namespace) -> int:
    token = os.environ.get("TABLOOP_TRACKER_TOKEN", "").strip() or None
    if token is None and not is_loopback(args.host):
        raise TabloopError(
            f"Others can reach {args.host}. Set TABLOOP_TRACKER_TOKEN to a long random secret."
        )
    origins = [origin_of(url.strip()) for url in args.allow_origin]
    with DataFile(args.file) as file:
        queue = IssueQueue(file, args.claim_seconds)
        with listen(args.host, args.port) as listener:
            url = f"http://{f'[{args.host}]' if ':' in args.host else args.host}:{listener.getsockname()[1]}"
            print(
                f"{len(queue)} issues in {file.path}. The page is at {url}/ and MCP at {url}/mcp", flush=True
            )
            app = application(queue, token, origins)
            settings = uvicorn.Config(
                app, log_level="warning", timeout_keep_alive=75, timeout_graceful_shutdown=3
            )
            expiring = asyncio.create_task(keep_expiring_claims(queue))
            try:
                await uvicorn.Server(settings).serve([listener])
            finally:
                expiring.cancel()
    return 0
