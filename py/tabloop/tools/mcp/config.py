"""Reading `{"mcpServers": {...}}`."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.hosts.http import origin_of
from tabloop.hosts.secrets import register_secret

MAX_NAME_CHARS = 40
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
# Both match a name's words, in lower case and joined by hyphens.
_SECRET_NAME = re.compile(
    r"(key|token|secret|password|passwd|passphrase|credential|cookie)s?\b|\b(pass|pat|auth|authorization)\b"
)
_ABOUT_A_SECRET = re.compile(r"\b(file|path|dir|url|uri|endpoint|host|mode|type|method|name|user|username)$")
_LOOKS_LIKE_A_KEY = re.compile(
    r"""^(bearer|basic|token)\ \S+$             # an authentication scheme
    | (?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}       # a long run of mixed letters and digits
    | ^(?=(\D*\d){8})(?=.*[a-z])[\w-]{24,}$     # a long word with many digits, such as a UUID""",
    re.IGNORECASE | re.VERBOSE,
)
_HTTP_TYPES = ("http", "streamable-http", "streamableHttp", "streamable_http")


@dataclass(frozen=True)
class OAuthSettings:
    """What an entry says about signing in. Without a client id, one is registered with the server."""

    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)
    scopes: tuple[str, ...] = ()
    callback_port: int | None = None


@dataclass(frozen=True)
class Server:
    """One entry of the configuration, checked and with its variables filled in."""

    name: str
    trusted: bool
    url: str | None = field(default=None, repr=False)
    """None for a stdio server."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    oauth: OAuthSettings = OAuthSettings()
    command: tuple[str, ...] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def keys(self) -> dict[str, str]:
        """The secrets among its headers, by header, each without a scheme such as "Bearer "."""
        return {
            name: value.rpartition(" ")[2] for name, value in self.headers.items() if is_secret(name, value)
        }

    @property
    def prefix(self) -> str:
        """How its tools' names begin. It has no inner `__`, so `mcp__a__*` covers no other server."""
        return f"mcp__{re.sub(r'[^A-Za-z0-9-]+', '_', self.name).strip('_')}__"


def parse_config(text: str | bytes, source: str = "the MCP settings") -> list[Server]:
    try:
        config = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except (ValueError, RecursionError) as error:
        raise TabloopError(f"Cannot read {source}: {error}. It must be plain JSON, in UTF-8.") from None
    entries = config.get("mcpServers") if isinstance(config, dict) else None
    if not isinstance(entries, dict):
        raise TabloopError(f'Cannot read {source}: write it as {{"mcpServers": {{"NAME": {{"url": "…"}}}}}}.')
    servers: dict[str, Server] = {}
    for name, entry in entries.items():
        try:
            if not isinstance(entry, dict):
                raise TabloopError('Give it a "url" or a "command", in braces.')
            if _flag(entry, "disabled"):
                continue
            server = _server(name, entry)
            if (twin := servers.setdefault(server.prefix, server)) is not server:
                raise TabloopError(f"Its tools would be named like those of {twin.name!r}. Rename one.")
        except TabloopError as error:
            raise TabloopError(f"Cannot use the server {name!r} in {source}. {error}") from None
    return list(servers.values())


def _server(name: str, entry: dict[str, Any]) -> Server:
    if len(name) > MAX_NAME_CHARS or not re.search(r"[A-Za-z0-9]", name):
        raise TabloopError(f"Name it with at most {MAX_NAME_CHARS} letters, digits and hyphens.")
    kind, trusted = entry.get("type", "stdio" if "command" in entry else "http"), _flag(entry, "trust")
    if kind in _HTTP_TYPES:
        url = _text(entry.get("url"), "url").strip()
        origin_of(url)
        server = Server(name, trusted, url=url, headers=_headers(entry), oauth=_oauth(entry))
        for key in server.keys.values():
            register_secret(key)
        return server
    if kind != "stdio":
        raise TabloopError(f'Its type is {kind!r}. Use "http" (Streamable HTTP, often at /mcp) or "stdio".')
    if IN_BROWSER:
        raise TabloopError('A tab cannot start a program. Serve it over HTTP, and give its "url".')
    args = entry.get("args", [])
    if not isinstance(args, list):
        raise TabloopError('Its "args" must be a list.')
    env = _texts(entry, "env")
    for variable, value in env.items():
        _register_if_secret(variable, value)
    command = (_text(entry.get("command"), "command"), *(_text(arg, "args") for arg in args))
    return Server(name, trusted, command=command, env=env)


def _headers(entry: dict[str, Any]) -> dict[str, str]:
    headers = {name.strip().lower(): value.strip() for name, value in _texts(entry, "headers").items()}
    for name, value in headers.items():
        if not (HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise TabloopError(
                f"Its header {name[:20]!r} holds a character that no header has. Copy it again."
            )
    return headers


def _oauth(entry: dict[str, Any]) -> OAuthSettings:
    """Claude Code and VS Code write `oauth.clientId`, and Cursor `auth.CLIENT_ID`."""
    given = entry.get("oauth") or entry.get("auth")
    fields = {key.replace("_", "").lower(): v for key, v in given.items()} if isinstance(given, dict) else {}
    client_id, secret, port = (
        _text(fields.get(key) or "", key) for key in ("clientid", "clientsecret", "callbackport")
    )
    if port and not (port.isdecimal() and 0 < int(port) < 65_536):
        raise TabloopError('Its "callbackPort" must be a number from 1 to 65535.')
    scopes = fields.get("scopes") or []
    words = " ".join(_text(scope, "scopes") for scope in (scopes if isinstance(scopes, list) else [scopes]))
    register_secret(secret)
    return OAuthSettings(client_id or None, secret or None, tuple(words.split()), int(port) if port else None)


def _flag(entry: dict[str, Any], key: str) -> bool:
    value = entry.get(key, False)
    if not isinstance(value, bool):
        raise TabloopError(f'Its "{key}" must be true or false, without quotes.')
    return value


def _texts(entry: dict[str, Any], key: str) -> dict[str, str]:
    values = entry.get(key) or {}
    if not isinstance(values, dict):
        raise TabloopError(f'Write its "{key}" as {{"NAME": "value"}}.')
    return {name: _text(value, key) for name, value in values.items()}


def _text(value: Any, key: str) -> str:
    if isinstance(value, int | float):
        return json.dumps(value)
    if not isinstance(value, str):
        raise TabloopError(f'Its "{key}" is missing, or is not text.')
    return _VARIABLE.sub(_expand, value)


def _expand(match: re.Match[str]) -> str:
    name, default = match.groups()
    value = current_host().environment.get(name)
    if not value and default is not None:
        return default
    if value is None:
        cure = "A tab has no variables: write the value itself" if IN_BROWSER else "Set it"
        raise TabloopError(f"The variable {name} is not set. {cure}, or write ${{{name}:-default}}.")
    _register_if_secret(name, value)
    return value


def is_secret(name: str, value: str) -> bool:
    """Whether a header or a parameter is named like a secret, or its value looks like one."""
    return _names_a_secret(name) or bool(_LOOKS_LIKE_A_KEY.search(value))


def _register_if_secret(name: str, value: str) -> None:
    if _names_a_secret(name):
        register_secret(value.strip())


def _names_a_secret(name: str) -> bool:
    """True for API_KEY and X-Auth-Token; false for GIT_AUTHOR_NAME and TOKEN_URL."""
    words = re.sub(r"_|(?<=[a-z])(?=[A-Z])", "-", name).lower()
    return bool(_SECRET_NAME.search(words)) and not _ABOUT_A_SECRET.search(words)
