"""One adapter for every program that speaks the Agent Client Protocol (https://agentclientprotocol.com)."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import acp
from acp import schema

from tabloop.agents.events import AgentEventType
from tabloop.agents.programs.base import ProgramAgent
from tabloop.agents.prompted import AgentSession
from tabloop.errors import TabloopError
from tabloop.loop.config import Approval, Question

if TYPE_CHECKING:
    from acp.client.connection import ClientSideConnection

_AUTH_REQUIRED = -32000
_READS, _WRITES = ("read", "search", "think"), ("edit", "delete", "move")


class AcpAgent(ProgramAgent):
    """An agent whose program speaks ACP over its standard input and output."""

    sign_in: str | None = None
    """The authentication method to use if the program asks for one. It must not be interactive."""

    def arguments(self) -> Sequence[str]:
        return ["acp"]

    def variables(self) -> Mapping[str, str]:
        return {}

    async def work(self, session: AgentSession) -> str:
        client = _Client(self, session)
        async with self.running(session, self.arguments(), self.variables()) as program:
            connection = acp.connect_to_agent(cast(acp.Client, client), program.stdin, program.stdout)
            try:
                await connection.initialize(acp.PROTOCOL_VERSION, schema.ClientCapabilities())
                reply = await connection.prompt(
                    session_id=await self._open(connection, str(Path(session.path).resolve())),
                    prompt=[schema.TextContentBlock(type="text", text=session.prompt)],
                )
            except acp.RequestError as error:
                raise TabloopError(f"{self.name} failed: {error} {error.data or ''}".strip()) from None
            except ConnectionError:
                raise self.ended_early(program) from None
            finally:
                await connection.close()
        if reply.stop_reason != "end_turn":
            raise TabloopError(f"{self.name} stopped before it finished: {reply.stop_reason}.")
        return client.take_text()

    async def _open(self, connection: "ClientSideConnection", folder: str) -> str:
        try:
            return (await connection.new_session(folder)).session_id
        except acp.RequestError as error:
            if error.code != _AUTH_REQUIRED or not self.sign_in:
                raise
        await connection.authenticate(self.sign_in)
        return (await connection.new_session(folder)).session_id


class _Client:
    """Handles a program's updates and permission requests. The program accesses the files itself."""

    def __init__(self, agent: AcpAgent, session: AgentSession) -> None:
        self.agent, self.session = agent, session
        self._chunks: list[str] = []
        self._calls: dict[str, schema.ToolCallUpdate] = {}
        self._always: set[str] = set()
        self._spent = 0.0

    def take_text(self) -> str:
        text, self._chunks = "".join(self._chunks).strip(), []
        return text

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._chunks.append(text)
            case schema.ToolCallStart():
                self._merge(update)
                await self._tell_tool(update.title)
            case schema.ToolCallProgress():
                self._merge(update)
            case schema.UsageUpdate(cost=schema.Cost(amount=total, currency="USD")):
                cost, self._spent = total - self._spent, total
                await self.session.tell(AgentEventType.STATUS, "", cost=cost)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        is_new = tool_call.tool_call_id not in self._calls
        call = self._merge(tool_call)
        title = call.title or "a tool"
        if is_new:
            await self._tell_tool(title)
        if not (allowed := await self._permits(call)):
            await self.session.tell(AgentEventType.ERROR, f"Not allowed: {title}")
        # Never "always": the program would keep that in its own settings.
        wanted = "allow_once" if allowed else "reject_once"
        if option := next((option for option in options if option.kind == wanted), None):
            chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
            return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    def _merge(self, news: schema.ToolCall | schema.ToolCallUpdate) -> schema.ToolCallUpdate:
        """All that is known of a call. An update or a permission request need name only what has changed."""
        known = self._calls.get(news.tool_call_id) or schema.ToolCallUpdate(tool_call_id=news.tool_call_id)
        changed = {name: value for name, value in news if value is not None}
        self._calls[news.tool_call_id] = call = known.model_copy(update=changed)
        return call

    async def _tell_tool(self, title: str) -> None:
        if text := self.take_text():
            await self.session.tell(AgentEventType.OUTPUT, text)
        await self.session.tell(AgentEventType.TOOL_USE, title)

    async def _permits(self, call: schema.ToolCallUpdate) -> bool:
        kind, paths = call.kind, _paths_of(call)
        if kind in _READS or (kind in _WRITES and paths):
            return self._are_inside(paths) and (kind in _READS or not self.session.read_only)
        if self.session.read_only and kind != "fetch":
            return False
        # Treat an unknown kind, or a write that names no file, as `shell`, since it could do anything.
        tool = "web_fetch" if kind == "fetch" else "shell"
        if self.agent.allows(tool) or tool in self._always:
            return True
        if not (approve := self.agent.config.get("approve")):
            return False
        params = (
            call.raw_input if isinstance(call.raw_input, dict) and call.raw_input else {"action": call.title}
        )
        given = approve(Question(call.tool_call_id, tool, params))
        answer = Approval.of(await given if inspect.isawaitable(given) else given)
        if answer.allowed and answer.always:
            self._always.add(tool)
        return answer.allowed

    def _are_inside(self, names: Sequence[str]) -> bool:
        root = Path(self.session.path).resolve()
        paths = [(root / name).resolve() for name in names]
        return all(path.is_relative_to(root) and not path.is_relative_to(root / ".git") for path in paths)


def _paths_of(call: schema.ToolCallUpdate) -> list[str]:
    diffs = [each.path for each in call.content or () if isinstance(each, schema.Diff)]
    return [location.path for location in call.locations or ()] + diffs
