"""Which addresses a sign-in may use, and asking one of them for JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from tabloop.errors import MaybeBlocked, TabloopError
from tabloop.hosts.http import Http, origin_of
from tabloop.hosts.secrets import redact
from tabloop.hosts.transport import is_loopback
from tabloop.hosts.untrusted import load_json

STALL_SECONDS = 30.0
MAX_REPLY_BYTES = 1_000_000


def is_safe(url: str, server_url: str) -> bool:
    """https, or loopback for a server that is there itself: a remote one must not aim us at this machine."""
    try:
        origin_of(url)
    except TabloopError:
        return False
    if not url.isprintable() or "\\" in url:  # A browser reads these otherwise than Python does.
        return False
    return is_local(server_url) if is_local(url) else urlsplit(url).scheme == "https"


def is_local(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    return is_loopback(host) or host.endswith(".localhost")


def checked(url: Any, what: str, server_url: str) -> str:
    if not (isinstance(url, str) and is_safe(url, server_url)):
        raise TabloopError(
            f"Its {what} is {str(url)[:100]!r}. A sign-in uses only https, or this machine for a server "
            "that runs on it. Tell whoever runs the server."
        )
    return url


@dataclass(frozen=True, repr=False)
class JsonReply:
    """What an endpoint answered. `fields` is empty unless that is a JSON object."""

    status: int
    fields: dict[str, Any]

    @property
    def ok(self) -> bool:
        # GitHub and Slack refuse with 200.
        return 200 <= self.status < 300 and not self.fields.get("error")

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        return value.strip() if isinstance(value, str) else ""

    def texts(self, name: str) -> tuple[str, ...]:
        values = self.fields.get(name)
        return tuple(each for each in values if isinstance(each, str)) if isinstance(values, list) else ()

    @property
    def refusal(self) -> str:
        return describe_refusal(self.text("error") or str(self.status), self.text("error_description"))


def describe_refusal(error: str, description: str) -> str:
    return " ".join(redact(f"{error}: {description}" if description else error).split())[:300]


async def exchange(
    url: str,
    server_url: str,
    *,
    json: Any = None,
    form: Mapping[str, str] | None = None,
    basic: str | None = None,
) -> JsonReply:
    """GET `url`, or POST if there is a body. `basic` is the encoded name and password."""
    http = Http(
        url,
        basic,
        key_prefix="Basic ",
        headers={"accept": "application/json"},
        stall_seconds=STALL_SECONDS,
        may_follow=lambda target: is_safe(target, server_url),
    )
    try:
        async with http.stream("POST" if json or form else "GET", url, json=json, form=form) as response:
            whole = await response.read(MAX_REPLY_BYTES)
    except MaybeBlocked:
        raise MaybeBlocked(
            f"{http.origin}{urlsplit(url).path} is down, or does not allow this page by CORS. If it is not "
            'yours to change, put a key in the server\'s "headers", or use it from a terminal.'
        ) from None
    try:
        fields = load_json(whole.body)
    except ValueError:
        fields = None
    return JsonReply(whole.status, fields if isinstance(fields, dict) else {})
