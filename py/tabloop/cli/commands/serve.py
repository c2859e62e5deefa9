"""Serve the app on this machine, and open it in a browser.

A browser keeps settings and runs by address, so they are there again only on the same port.
"""

import argparse
import errno
import threading
import webbrowser
from contextlib import suppress

from tabloop.cli.listen import port_number
from tabloop.cli.server import AppServer
from tabloop.errors import TabloopError

DEFAULT_PORT = 28417


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=port_number, default=DEFAULT_PORT, metavar="N", help="default: %(default)s"
    )
    parser.add_argument("--no-open", action="store_true", help="do not open a browser")


def main(args: argparse.Namespace) -> int:
    try:
        server = AppServer(args.port)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        raise TabloopError(
            f"Port {args.port} is taken. If tabloop is already running, open http://127.0.0.1:{args.port}/. "
            "Otherwise free the port, or choose another with --port: there the app starts with empty storage."
        ) from None
    with server, suppress(KeyboardInterrupt):
        print(f"tabloop is at {server.url}  (Ctrl-C stops it)", flush=True)
        if not args.no_open:
            # A browser that runs in the terminal does not return until it is closed.
            threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        server.serve_forever()
    return 0
