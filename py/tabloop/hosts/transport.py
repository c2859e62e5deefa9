"""One HTTP exchange, which each host carries out in its own way. The client on top of it is in `http.py`."""

import ipaddress
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol
from urllib.parse import urlsplit

from tabloop.errors import TabloopError
from tabloop.hosts.secrets import redact
from tabloop.hosts.untrusted import load_json

MAX_BODY_BYTES = 150_000_000  # GitHub's largest blob, 100 MB, in base64
STALL_SECONDS = 60.0


@dataclass(frozen=True)
class Request:
    """One request, ready to send."""

    method: str
    url: str
    headers: Mapping[str, str] = field(repr=False)
    body: bytes | None = field(default=None, repr=False)
    stall_seconds: float = STALL_SECONDS
    """The longest silence to wait through, before the headers and between chunks."""


@dataclass
class Response:
    """A reply whose body is still arriving."""

    status: int
    headers: Mapping[str, str]
    """With lower-case names."""
    chunks: AsyncIterator[bytes]
    url: str = ""
    """Where it came from, after any redirects."""

    async def read(self, limit: int = MAX_BODY_BYTES) -> "WholeResponse":
        body = bytearray()
        async for chunk in self.chunks:
            body += chunk
            if len(body) > limit:
                raise TabloopError(
                    f"The reply is over the limit of {limit:,} bytes. Ask for something smaller."
                )
        return WholeResponse(self.status, self.headers, bytes(body))


@dataclass(frozen=True)
class WholeResponse:
    """A reply that has been read to its end."""

    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        """The body for use in a message. Servers echo keys in their errors, so those are hidden."""
        return redact(self.body.decode(errors="replace"))

    def json(self) -> Any:
        try:
            return load_json(self.body)
        except ValueError:
            raise TabloopError(
                f"The server answered {self.status} with something that is not JSON: {self.text[:80]!r}. "
                "Check the address, and whether a proxy or a sign-in page is in the way."
            ) from None


class Transport(Protocol):
    """Sends requests: fetch in a tab, httpx elsewhere."""

    def open(self, request: Request) -> AbstractAsyncContextManager[Response]:
        """Send one request, bypassing any cache. Leaving the block closes the connection.

        A failed, cut or stalled connection raises `Unreachable`. A transport that follows redirects itself
        must not let a key reach another origin, whichever header holds it.
        """


def origin_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        parts, port = urlsplit(""), None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise TabloopError(f"{redact(url)!r} is not a web address. Write it in full, starting with https://.")
    if parts.username is not None:
        raise TabloopError(
            f"The address of {parts.hostname} holds a name or password. Give the key separately."
        )
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    usual_port = port is None or (parts.scheme, port) in (("http", 80), ("https", 443))
    return f"{parts.scheme}://{host}" + ("" if usual_port else f":{port}")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
