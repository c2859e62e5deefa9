"""The protocol's methods, over stdin and stdout."""

import argparse
import asyncio
import os
import secrets
import signal
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema
from acp.connection import StreamDirection, StreamEvent

from tabloop.cli.editor.cards import one_line
from tabloop.cli.editor.mcp_servers import McpServer
from tabloop.cli.editor.prompts import Block
from tabloop.cli.editor.session import MODES, EditorSession, ready_model
from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.hosts import current_host
from tabloop.hosts.cpython import config_folder
from tabloop.hosts.secrets import redact
from tabloop.loop.agent import AgentLoop
from tabloop.loop.catalog import delete_run, list_runs, title_of

PAGE_SESSIONS = 100

_AUTH_REQUIRED, _NOT_FOUND, _INVALID_PARAMS, _FAILED = -32000, -32002, -32602, -32603

_CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, audio=False, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(),
        resume=schema.SessionResumeCapabilities(),
        fork=schema.SessionForkCapabilities(),
        close=schema.SessionCloseCapabilities(),
        delete=schema.SessionDeleteCapabilities(),
    ),
)


async def serve(args: argparse.Namespace) -> None:
    """Answer an editor until it closes stdin, or ends us with SIGTERM. No child process is left."""
    if sys.platform != "win32":
        if not all(map(_is_a_stream, (sys.stdin.fileno(), sys.stdout.fileno()))):
            raise TabloopError("acp talks to an editor over pipes. Have the editor start it: see --help.")
        if task := asyncio.current_task():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    server = EditorServer(args)
    try:
        # The SDK counts session/fork as unstable.
        await acp.run_agent(cast(acp.Agent, server), use_unstable_protocol=True, observers=[server.observe])
    finally:
        await asyncio.gather(*(session.close() for session in server.sessions.values()))


class EditorServer:
    """The SDK calls these methods by name."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.sessions: dict[str, EditorSession] = {}
        self._args, self._can = args, schema.ClientCapabilities()

    def on_connect(self, client: acp.Client) -> None:
        self._client = client
        if sys.platform != "win32":
            # The SDK has its own copy of stdout by now. Whatever else is printed, also by a child, is a log.
            os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def observe(self, event: StreamEvent) -> None:
        """Offer a new session's commands once its id has gone out. Zed drops an update that comes sooner."""
        result = event.message.get("result") if event.direction == StreamDirection.OUTGOING else None
        if result and (session := self.sessions.get(result.get("sessionId"))):
            session.offer_commands()

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._can = client_capabilities or self._can
        key = schema.AuthMethodAgent(id="key", name="Look for the key again", description=_where_keys_go())
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=_CAPABILITIES,
            auth_methods=[key],
            agent_info=schema.Implementation(name="tabloop", title="tabloop", version=version("tabloop")),
        )

    async def authenticate(self, **_: Any) -> None:
        self._require_model()

    async def new_session(
        self, cwd: str, mcp_servers: list[McpServer] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        self._require_model()
        session = self._session_on(secrets.token_hex(5), cwd, mcp_servers)
        self.sessions[session.id] = session
        return schema.NewSessionResponse(session_id=session.id, **session.modes())

    async def load_session(
        self, session_id: str, cwd: str, mcp_servers: list[McpServer] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        session = await self._reopen(session_id, cwd, mcp_servers, replay=True)
        session.offer_commands()
        return schema.LoadSessionResponse(**session.modes())

    async def resume_session(
        self, session_id: str, cwd: str, mcp_servers: list[McpServer] | None = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        session = await self._reopen(session_id, cwd, mcp_servers, replay=False)
        session.offer_commands()
        return schema.ResumeSessionResponse(**session.modes())

    async def fork_session(
        self, session_id: str, cwd: str, mcp_servers: list[McpServer] | None = None, **_: Any
    ) -> schema.ForkSessionResponse:
        with _explained():
            original = await self._session_on(session_id, cwd, None).stored_run()
            fork: AgentLoop = await original.fork(len(original.log))
        session = await self._reopen(fork.id, cwd, mcp_servers, replay=False)
        return schema.ForkSessionResponse(session_id=session.id, **session.modes())

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        """The runs on folders, also those of the command line. The latest to be worked on comes first."""
        if cursor and not cursor.isdecimal():
            raise acp.RequestError(_INVALID_PARAMS, "That cursor is not one of ours. List without one.")
        with _explained():
            runs = [run for run in await list_runs(current_host().store) if "path" in (run["place"] or {})]
        root = cwd and os.path.realpath(cwd)
        runs = [run for run in runs if not root or run["place"]["path"] == root]
        runs.sort(key=lambda run: -run["updated"])
        end = int(cursor or 0) + PAGE_SESSIONS
        sessions = [
            schema.SessionInfo(
                session_id=run["id"],
                cwd=cwd or run["place"]["path"],
                title=one_line(title_of(run)),
                updated_at=datetime.fromtimestamp(run["updated"], UTC).isoformat(),
            )
            for run in runs[end - PAGE_SESSIONS : end]
        ]
        return schema.ListSessionsResponse(sessions=sessions, next_cursor=str(end) if runs[end:] else None)

    async def close_session(self, session_id: str, **_: Any) -> None:
        if session := self.sessions.get(session_id):
            await session.close()
            self.sessions.pop(session_id, None)

    async def delete_session(self, session_id: str, **_: Any) -> None:
        await self.close_session(session_id)
        with _explained():
            await delete_run(current_host().store, session_id)

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        if mode_id not in (known := [mode.id for mode in MODES]):
            raise acp.RequestError(_INVALID_PARAMS, f"There is no mode {mode_id}. Choose {', '.join(known)}.")
        await self._open_session(session_id).set_mode(mode_id)

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        if config_id != "mode":
            raise acp.RequestError(_INVALID_PARAMS, f"There is no option {config_id}, only mode.")
        await self.set_session_mode(session_id, str(value))
        options = self._open_session(session_id).modes()["config_options"]
        return schema.SetSessionConfigOptionResponse(config_options=options)

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        with _explained():
            return schema.PromptResponse(stop_reason=await self._open_session(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self.sessions.get(session_id):
            session.cancel()

    def _require_model(self) -> None:
        with _explained():
            try:
                ready_model(self._args)
            except Denied as error:
                raise acp.RequestError(_AUTH_REQUIRED, f"{error} {_where_keys_go()}") from None

    def _session_on(self, id: str, cwd: str, servers: list[McpServer] | None) -> EditorSession:
        if not (Path(cwd).is_absolute() and Path(cwd).is_dir()):
            raise acp.RequestError(_INVALID_PARAMS, f"{cwd} is not a folder's absolute path. Open a folder.")
        return EditorSession(id, Path(cwd), servers or [], self._client, self._can, self._args)

    async def _reopen(
        self, id: str, cwd: str, servers: list[McpServer] | None, *, replay: bool
    ) -> EditorSession:
        session, earlier = self._session_on(id, cwd, servers), self.sessions.get(id)
        await self.close_session(id)
        if earlier is None or earlier.run:  # One that has had no prompt is not stored.
            with _explained():
                await session.resume(replay=replay)
        self.sessions[id] = session
        return session

    def _open_session(self, id: str) -> EditorSession:
        if id not in self.sessions:
            raise acp.RequestError(_NOT_FOUND, f"Session {id} is not open. Load it, or start a new one.")
        return self.sessions[id]


@contextmanager
def _explained() -> Iterator[None]:
    """Put a failure's own words in the error's message, which is what editors show."""
    try:
        yield
    except TabloopError as error:
        # Never auth_required: in a prompt, Zed replaces that error's words with its own.
        code = _NOT_FOUND if isinstance(error, NotFound) else _FAILED
        raise acp.RequestError(code, redact(str(error))) from None


def _where_keys_go() -> str:
    return f"tabloop reads keys from {config_folder() / '.env'}, and from the env in the editor's settings."


def _is_a_stream(descriptor: int) -> bool:
    """Whether asyncio can wait on it, which it cannot on a file or on /dev/null."""
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)
