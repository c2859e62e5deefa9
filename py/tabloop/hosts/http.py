"""HTTP for the core: a client that binds a key to one origin, over the host's transport."""

import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode, urljoin

from tabloop.errors import TabloopError
from tabloop.hosts import current_host
from tabloop.hosts.secrets import refuse_if_forgotten, register_secret
from tabloop.hosts.transport import STALL_SECONDS, Request, Response, Transport, WholeResponse, origin_of

__all__ = ["Http", "Response", "WholeResponse", "origin_of", "retry_after"]

MAX_REDIRECTS = 5


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The Retry-After header in seconds, whether it holds a number or a date."""
    value = headers.get("retry-after", "").strip()
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    from email.utils import parsedate_to_datetime

    try:
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


class Http:
    """A client for one service. Its key goes to the origin of `base_url` and nowhere else."""

    def __init__(
        self,
        base_url: str,
        key: str | None = None,
        *,
        key_header: str = "Authorization",
        key_prefix: str = "Bearer ",
        headers: Mapping[str, str] | None = None,
        stall_seconds: float = STALL_SECONDS,
        transport: Transport | None = None,
        before_leaving: Callable[[str], Awaitable[None]] | None = None,
        may_follow: Callable[[str], object] = lambda url: True,
    ) -> None:
        """`before_leaving` gets each address at another origin that a redirect names, and may raise.

        A redirect to an address that `may_follow` refuses is the response.
        """
        self.base_url = base_url.strip().rstrip("/")
        self.origin = origin_of(self.base_url)
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise TabloopError(f"The key for {self.origin} holds a character that no key has. Copy it again.")
        register_secret(key, self.origin)
        self._key = (key_header, key_prefix + key) if key else None
        self._headers = dict(headers or {})
        self._stall_seconds = stall_seconds
        self._transport = transport or current_host().transport
        self._before_leaving = before_leaving
        self._may_follow = may_follow

    @property
    def has_key(self) -> bool:
        return self._key is not None

    async def request(
        self, method: str, url: str, *, json: Any = None, headers: Mapping[str, str] | None = None
    ) -> WholeResponse:
        async with self.stream(method, url, json=json, headers=headers) as response:
            return await response.read()

    @asynccontextmanager
    async def stream(
        self,
        method: str,
        url: str,
        *,
        json: Any = None,
        form: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> AsyncIterator[Response]:
        """`url` is a whole address, or a path that starts with a slash and goes after `base_url`."""
        all_headers, body = {**self._headers, **(headers or {})}, _encode(json)
        if json is not None:
            all_headers["Content-Type"] = "application/json"
        elif form is not None:
            all_headers["Content-Type"], body = "application/x-www-form-urlencoded", urlencode(form).encode()
        url = self.base_url + url if url.startswith("/") else url
        request = Request(method, url, all_headers, body, self._stall_seconds)
        for _ in range(MAX_REDIRECTS + 1):
            async with self._transport.open(self._with_key(request)) as response:
                target = _redirect_target(request, response)
                if not (target and self._may_follow(target)):
                    yield response
                    return
            request = replace(request, url=target)
            if origin_of(request.url) != self.origin:
                # Send no body and no headers to another origin, since either may hold secrets.
                if request.body is not None:
                    raise TabloopError(
                        f"{self.origin} redirects to {origin_of(request.url)}. If you trust it, use it."
                    )
                if self._before_leaving:
                    await self._before_leaving(request.url)
                request = replace(request, headers={})
        raise TabloopError(f"{self.origin} redirects in a circle. Check the address.")

    def _with_key(self, request: Request) -> Request:
        if origin_of(request.url) != self.origin or not self._key:
            return request
        name, value = self._key
        refuse_if_forgotten(value.rpartition(" ")[2], self.origin)  # without "Bearer "
        return replace(request, headers={**request.headers, name: value})


def _encode(value: Any) -> bytes | None:
    return None if value is None else json.dumps(value, separators=(",", ":")).encode()


def _redirect_target(request: Request, response: Response) -> str | None:
    # Follow only 307 and 308 for a write. The others turn it into a GET, which looks like success.
    codes = (301, 302, 303, 307, 308) if request.method == "GET" else (307, 308)
    is_redirect = response.status in codes and "location" in response.headers
    return urljoin(request.url, response.headers["location"]) if is_redirect else None
