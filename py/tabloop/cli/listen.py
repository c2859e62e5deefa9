"""Opening the port of a command that serves."""

import argparse
import socket

from tabloop.errors import TabloopError


def port_number(text: str) -> int:
    if not text.strip().isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port: give a number up to 65535")
    return int(text)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise TabloopError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port."
        ) from None
    # Connections inherit this. Without it, every reply waits 40 ms for the client's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
