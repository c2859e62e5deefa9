"""The servers in a configuration: the fields of an entry, in each client's spelling."""

import hashlib
import json
import math
import os
import re
import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from io import StringIO
from pathlib import Path
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.hosts.http import origin_of
from tabloop.hosts.secrets import register_secret
from tabloop.text import decode
from tabloop.tools.mcp.document import (
    JsonObject,
    address_in,
    as_object,
    entries_for,
    fields_of,
    inputs_of,
    read_document,
)
from tabloop.tools.mcp.keys import is_secret, keys_in, register_comment_keys, register_keys
from tabloop.tools.mcp.variables import Variables

MAX_NAME_CHARS = 40
MAX_SECONDS = 86_400  # The longest timeout: a tab's timers fire at once if they are set for weeks.
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)

# In lower case, without hyphens and underscores.
_REMOTE_TYPES = ("http", "https", "streamablehttp", "streamable", "httpstream", "remote", "url", "sse")
_PROGRAM_TYPES = ("stdio", "local", "command")

_ALLOW_LISTS = ("tools", "includeTools", "allowedTools", "enabledTools")
_DENY_LISTS = ("disabledTools", "excludeTools", "deniedTools", "blockedTools")


@dataclass(frozen=True)
class OAuthSettings:
    """What an entry says about signing in. Without a client id, one is registered with the server."""

    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)
    scopes: tuple[str, ...] = ()
    callback_port: int | None = None
    metadata_url: str | None = None
    """The authorization server's metadata, in place of what the server names."""


@dataclass(frozen=True)
class Server:
    """One entry of the configuration, checked and with its variables filled in."""

    name: str
    trusted: bool
    url: str | None = field(default=None, repr=False)
    """None for a stdio server."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    oauth: OAuthSettings = OAuthSettings()
    sse: bool = False
    """The older HTTP+SSE transport is tried first."""
    headers_helper: str | None = field(default=None, repr=False)
    command: tuple[str, ...] = field(default=(), repr=False)
    env: Mapping[str, str | None] = field(default_factory=dict, repr=False)
    """For its program or its helper. None removes a variable."""
    cwd: Path | None = None
    start_seconds: float | None = None
    call_seconds: float | None = None
    allow_lists: tuple[tuple[str, ...], ...] = ()
    deny_list: tuple[str, ...] = ()
    has_twin: bool = False
    """Another server's name gives the same prefix."""
    warning: str | None = None
    problem: str | None = None
    """Why it cannot be used, with the cure."""

    @property
    def keys(self) -> dict[str, str]:
        """The secrets among its headers, by header, each without a scheme such as "Bearer "."""
        return {
            name: value.rpartition(" ")[2] for name, value in self.headers.items() if is_secret(name, value)
        }

    @property
    def prefix(self) -> str:
        """How its tools' names begin. It has no inner `__`, so `mcp__a__*` covers no other server."""
        label = re.sub(r"[^A-Za-z0-9-]+", "_", self.name).strip("_")
        if not label or len(label) > MAX_NAME_CHARS or (self.has_twin and label != self.name):
            label = f"{label[:20].rstrip('_') or 'server'}_{short_hash(self.name)}"
        return f"mcp__{label}__"

    def offers(self, tool: str, our_name: str) -> bool:
        """Whether every allow list has the tool, and no deny list."""

        def is_in(patterns: tuple[str, ...]) -> bool:
            return any(fnmatchcase(name, each) for name in (tool, our_name) for each in patterns)

        return all(map(is_in, self.allow_lists)) and not is_in(self.deny_list)


def short_hash(name: str) -> str:
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]


def parse_config(
    text: str | bytes, file: Path | None = None, folder: Path | None = None, *, literal: bool = False
) -> list[Server]:
    """The servers that are turned on, each with its `problem` if it has one. An unreadable text raises.

    `folder` is the workspace, by default the current folder. With `literal`, values are taken as they are.
    """
    text = text if isinstance(text, str) else decode(text)
    document = read_document(text, str(file or "the MCP settings"))
    for key in keys_in(text):
        register_secret(key.value)
    register_comment_keys(text)
    folder = None if IN_BROWSER else folder or Path.cwd()
    variables = Variables(folder, file and file.resolve(), inputs_of(document), literal=literal)
    servers = []
    for name, fields in entries_for(document, folder).items():
        try:
            if not isinstance(fields, dict):
                raise TabloopError('Give it a "url" or a "command", in braces.')
            if (entry := _Entry(fields, variables)).is_on():
                servers.append(entry.server(name))
        except TabloopError as error:
            servers.append(Server(name, False, problem=str(error)))
    prefixes = Counter(server.prefix for server in servers)
    return [replace(server, has_twin=prefixes[server.prefix] > 1) for server in servers]


def checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """With lower-case names, and their keys hidden from now on."""
    checked = {name.strip().lower(): value.strip() for name, value in headers.items()}
    for name, value in checked.items():
        if not (HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise TabloopError(
                f"Its header {name[:20]!r} holds a character that no header has. Copy it again."
            )
        if is_secret(name, value):
            register_secret(value.rpartition(" ")[2])
    return checked


class _Entry:
    """Reads one entry's fields. Those that it does not know are passed over."""

    def __init__(self, fields: JsonObject, variables: Variables) -> None:
        self._fields = fields_of(fields)
        self._variables = variables

    def is_on(self) -> bool:
        return not self._flag("disabled") and self._flag("enabled", True)

    def server(self, name: str) -> Server:
        kind = self._type()
        if self._flag("sandboxEnabled") and self._fields.get("command"):
            raise TabloopError(
                'It asks for a sandbox, and tabloop has none for servers. Remove "sandboxEnabled" to run it '
                "with all your rights."
            )
        allowed = (self._tool_names(key) for key in _ALLOW_LISTS if self._fields.get(key) is not None)
        server = Server(
            name,
            self._flag("trust"),
            env=self._variables.claude_folders,
            cwd=self._variables.folder,
            start_seconds=_seconds(current_host().environment.get("MCP_TIMEOUT"), "MCP_TIMEOUT"),
            call_seconds=self._call_seconds(),
            allow_lists=tuple(allowed),
            deny_list=tuple(tool for key in _DENY_LISTS for tool in self._tool_names(key)),
        )
        server = replace(server, warning=self._warning(server))
        url, command = address_in(self._fields), self._fields.get("command")
        if command and not (url and kind in _REMOTE_TYPES):
            return self._program(server)
        if not url:
            raise TabloopError('Its "url" is missing or empty. Give it one, or a "command", or remove it.')
        return self._remote(replace(server, sse=kind == "sse"), self._text(url, "url").strip())

    def _type(self) -> str:
        given = (self._fields.get(key) for key in ("type", "transportType", "transport"))
        kind = next((each for each in given if each and isinstance(each, str)), "")
        plain = re.sub(r"[-_ ]", "", kind.lower())
        if plain and plain not in (*_REMOTE_TYPES, *_PROGRAM_TYPES):
            raise TabloopError(
                f'Its type is {kind[:40]!r}, which tabloop lacks. Use "http", "sse" or "stdio".'
            )
        return plain

    def _warning(self, server: Server) -> str | None:
        widening = next((key for key in ("autoApprove", "alwaysAllow") if self._fields.get(key)), None)
        if server.trusted or not widening:
            return None
        return (
            f'The MCP server {server.name} has "{widening}", which tabloop ignores: its tools ask first. '
            'Remove that, and add "trust": true if all of them may run unasked.'
        )

    def _remote(self, server: Server, url: str) -> Server:
        origin_of(url)
        helper = self._fields.get("headersHelper") or None
        if helper and IN_BROWSER:
            raise TabloopError('A tab cannot run its "headersHelper". Write the values in its "headers".')
        if helper and not isinstance(helper, str):
            raise TabloopError('Write its "headersHelper" as one shell command, in quotes.')
        given = self._texts("headers", as_object(self._fields.get("requestInit")).get("headers"))
        headers = checked_headers({name: value for name, value in given.items() if value is not None})
        return replace(server, url=url, headers=headers, headers_helper=helper, oauth=self._oauth())

    def _oauth(self) -> OAuthSettings:
        """Claude Code and VS Code write `oauth.clientId`, and Cursor `auth.CLIENT_ID`."""
        given = as_object(self._fields.get("oauth") or self._fields.get("auth"))
        fields = {key.replace("_", "").lower(): value for key, value in given.items()}

        def text(key: str) -> str | None:
            return self._text(fields.get(key.lower()) or "", key) or None

        port = text("callbackPort")
        if port and not (port.isdecimal() and 0 < int(port) < 65_536):
            raise TabloopError('Its "callbackPort" must be a number from 1 to 65535.')
        scopes = fields.get("scopes") or fields.get("scope") or []
        listed = scopes if isinstance(scopes, list) else [scopes]
        return OAuthSettings(
            text("clientId"),
            text("clientSecret"),
            tuple(scope for each in listed for scope in self._text(each, "scopes").split()),
            int(port) if port else None,
            text("authServerMetadataUrl"),
        )

    def _program(self, server: Server) -> Server:
        if not server.cwd:
            raise TabloopError('A tab cannot start a program. Serve it over HTTP, and give its "url".')
        cwd = self._path("cwd", server.cwd)
        if not os.path.isdir(cwd):  # noqa: PTH112  # Unlike Path's, it raises for no name.
            raise TabloopError(f'Its "cwd", {cwd}, is not a folder. Correct it.')
        env = {**server.env, **self._env_file(server.cwd), **self._texts("env")}
        self._variables = replace(self._variables, entry_env=env)
        return replace(server, command=self._command(cwd), env=env, cwd=cwd)

    def _command(self, cwd: Path) -> tuple[str, ...]:
        command, args = self._fields["command"], self._fields.get("args") or []
        if isinstance(command, str) and self._is_a_line(command, cwd):
            command = _words(command, "command")
        args = _words(args, "args") if isinstance(args, str) else args
        if not isinstance(args, list):
            raise TabloopError('Its "args" must be a list.')
        program, *more = command if isinstance(command, list) else [command]
        words = [self._home(self._text(program, "command"))]
        for arg in (*more, *args):
            words.append(self._home(self._text(arg, "args")))
            register_keys(words[-2] if words[-2].startswith("--") else "", words[-1])
        return tuple(words)

    def _is_a_line(self, command: str, cwd: Path) -> bool:
        """Whether `command` holds arguments or quotes too, rather than a path that has spaces."""
        if self._variables.literal or not re.search(r"""[\s"']""", command) or not command.strip():
            return False
        whole, first = (self._home(self._variables.fill(each)) for each in (command, command.split()[0]))
        if os.path.isfile(cwd / whole):  # noqa: PTH113
            return False
        return first.startswith(("'", '"')) or not re.search(r"[/\\]", first) or os.path.isfile(cwd / first)  # noqa: PTH113

    def _env_file(self, folder: Path) -> dict[str, str]:
        if not self._fields.get("envFile"):
            return {}
        from dotenv import dotenv_values

        path = self._path("envFile", folder)
        try:
            text = decode(path.read_bytes())
        except (OSError, ValueError):
            raise TabloopError(
                f'Its "envFile", {path}, cannot be read. Create it, or correct the path.'
            ) from None
        # Nothing is filled in: the file may be a repository's, which must not get the user's variables.
        read = dotenv_values(stream=StringIO(text, newline=None), interpolate=False)
        values = {name: value for name, value in read.items() if value is not None}
        for name, value in values.items():
            register_keys(name, value)
        return values

    def _call_seconds(self) -> float | None:
        if (timeout := self._fields.get("timeout")) is not None:
            return _seconds(self._text(timeout, "timeout"), 'Its "timeout"')
        return _seconds(current_host().environment.get("MCP_TOOL_TIMEOUT"), "MCP_TOOL_TIMEOUT")

    def _tool_names(self, key: str) -> tuple[str, ...]:
        given = self._fields.get(key)
        listed = given.replace(",", " ").split() if isinstance(given, str) else [] if given is None else given
        if isinstance(listed, list):
            names = [as_object(each).get("name", each) for each in listed]
            if all(isinstance(name, str) for name in names):
                return tuple(str(name).strip() for name in names)
        raise TabloopError(f'Write its "{key}" as a list of tools\' names.')

    def _flag(self, key: str, default: bool = False) -> bool:
        value = self._fields.get(key)
        if not isinstance(value, bool | None):
            raise TabloopError(f'Its "{key}" must be true or false, without quotes.')
        return default if value is None else value

    def _path(self, key: str, folder: Path) -> Path:
        return folder / self._home(self._text(self._fields.get(key) or "", key))

    def _home(self, text: str) -> str:
        is_home = not self._variables.literal and re.match(r"~($|[/\\])", text)
        return str(Path.home()) + text[1:] if is_home else text

    def _texts(self, key: str, otherwise: Any = None) -> dict[str, str | None]:
        values = self._fields.get(key) or otherwise or {}
        if not isinstance(values, dict):
            raise TabloopError(f'Write its "{key}" as {{"NAME": "value"}}.')
        return {
            name: None if value is None else self._text(self._braced(value), name)
            for name, value in values.items()
        }

    def _braced(self, value: Any) -> Any:
        """Some write a value that is only a variable as $NAME. Elsewhere a dollar sign is itself."""
        if self._variables.literal or not isinstance(value, str):
            return value
        return re.sub(r"^(Bearer )?\$([A-Z][A-Z\d_]*)$", r"\1${\2}", value)

    def _text(self, value: Any, key: str) -> str:
        if isinstance(value, int | float):
            return json.dumps(value)
        if not isinstance(value, str):
            raise TabloopError(f'Its "{key}" is not text. Write it in quotes.')
        register_keys(key, text := self._variables.fill(value))
        return text


def _words(line: str, key: str) -> list[str]:
    """Split before variables are filled in, so that a value with spaces stays one argument."""
    lexer = shlex.shlex(re.sub(r"\$\{[^}]*\}", lambda found: found[0].replace(" ", "\0"), line), posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if os.name == "nt" else "\\"
    try:
        words = [word.replace("\0", " ") for word in lexer]
    except ValueError:
        raise TabloopError(f'Its "{key}" has a quote that is not closed.') from None
    if {"&&", "||", "|", ";", ">", "<"} & set(words):
        raise TabloopError(f'Its "{key}" needs a shell. Write "command": "sh", "args": ["-c", "…"].')
    return words


def _seconds(text: str | None, what: str) -> float | None:
    """Claude Code counts milliseconds, from 1,000. Smaller numbers come from clients that count seconds."""
    try:
        number = float(text or 0)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise TabloopError(f"{what} must be a number of milliseconds.")
    return min(number / 1000 if number >= 1000 else number, MAX_SECONDS) or None
