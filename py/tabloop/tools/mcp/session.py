"""The MCP protocol over any channel. It tries the stateless revision, then the older handshake."""

import asyncio
import itertools
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Protocol

from tabloop.errors import Denied, TabloopError, Unreachable
from tabloop.hosts.secrets import redact
from tabloop.tools.base import Ask
from tabloop.tools.mcp.oauth.bearer import finish_renewals

RpcMessage = dict[str, Any]
Receiver = Callable[[Any], None]

STATELESS_VERSION = "2026-07-28"
HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
PROBE_SECONDS = 4.0
CANCEL_SECONDS = 1.0
MAX_MESSAGE_BYTES = 20_000_000
MAX_TOOLS = 1_000
MAX_INPUT_ROUNDS = 10

_CLIENT = {"name": "tabloop", "version": "0.1.0"}
_CAPABILITIES: RpcMessage = {"elicitation": {"form": {}}}
_ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": STATELESS_VERSION,
    "io.modelcontextprotocol/clientCapabilities": _CAPABILITIES,
    "io.modelcontextprotocol/clientInfo": _CLIENT,
}
_METHOD_NOT_FOUND, _UNSUPPORTED_VERSION = -32601, -32022


class SessionEnded(TabloopError):
    """The server has dropped the session and ignored the request. A new handshake is needed."""


class RpcError(TabloopError):
    """The server answered a request with an error."""

    def __init__(self, error: Any) -> None:
        fields = error if isinstance(error, dict) else {"message": error}
        self.code = fields.get("code")
        super().__init__(f"The server refused: {redact(str(fields.get('message')))[:2000].rstrip('.')}.")


class Channel(Protocol):
    """Carries messages to one server, and hands those that come back to its `Receiver`."""

    async def send(
        self,
        message: RpcMessage,
        version: str | None,
        headers: Mapping[str, str],
        reply: asyncio.Future[RpcMessage] | None,
    ) -> None:
        """Returns once `reply` is done, or at once for a message that gets none."""

    async def close(self) -> None: ...


class McpSession:
    """A connection to one server. Several calls may be in flight at once."""

    def __init__(self, name: str, open_channel: Callable[[Receiver], Channel]) -> None:
        self._name = name
        self._channel = open_channel(self._receive)
        self._version: str | None = None
        self._ids = itertools.count(1)
        self._replies: dict[int, asyncio.Future[RpcMessage]] = {}
        self._answers: set[asyncio.Task[None]] = set()
        self._callers: dict[object, Ask | None] = {}
        """How each call in flight asks the user, oldest first."""
        self._renewing, self._renewals = asyncio.Lock(), 0

    async def open(self) -> None:
        # Older servers meet the probe with an error, with silence, or, in a tab, by failing its preflight.
        unanswered = False
        try:
            async with asyncio.timeout(PROBE_SECONDS):
                if await self._discover():
                    return
        except Denied:
            raise
        except (TabloopError, TimeoutError) as error:
            unanswered = isinstance(error, TimeoutError)
        try:
            await self._shake_hands()
        except RpcError as error:
            # A server that was slow to start took the probe after all.
            if error.code != _UNSUPPORTED_VERSION or not await self._discover():
                raise
        except Unreachable:
            if not unanswered:
                raise
            await self._shake_hands()  # Try once more: this restarts a program that the probe crashed.

    async def close(self) -> None:
        self._stop_answering()
        await self._channel.close()
        await finish_renewals()

    async def list_tools(self) -> list[RpcMessage]:
        tools: list[Any] = []
        cursors: list[Any] = [None]
        while True:
            page = await self._request("tools/list", {} if cursors[-1] is None else {"cursor": cursors[-1]})
            tools += page["tools"] if isinstance(page.get("tools"), list) else []
            if len(tools) > MAX_TOOLS:
                raise TabloopError(f"It lists over {MAX_TOOLS:,} tools. Have it offer fewer.")
            # Stop at a cursor that was seen before. An empty one is valid, but some servers end with it.
            if page.get("nextCursor") in cursors:
                break
            cursors.append(page["nextCursor"])
        return [tool for tool in tools if isinstance(tool, dict) and isinstance(tool.get("name"), str)]

    async def call_tool(
        self, name: str, arguments: RpcMessage, headers: Mapping[str, str], ask: Ask | None = None
    ) -> RpcMessage:
        self._callers[caller := object()] = ask
        params = call = {"name": name, "arguments": arguments}
        try:
            for _ in range(MAX_INPUT_ROUNDS):
                result = await self._call(params, headers)
                if result.get("resultType") != "input_required":
                    return result
                params = call | await self._inputs(result, ask)
        finally:
            del self._callers[caller]
            # A server does not say which call a question is for, so questions stay open until all have ended.
            if not self._callers:
                self._stop_answering()
        raise TabloopError(f"The server asked for more input {MAX_INPUT_ROUNDS} times, and gave no result.")

    async def _call(self, params: RpcMessage, headers: Mapping[str, str]) -> RpcMessage:
        """Call a tool, reopening the session once if it has ended. Concurrent calls share one reopening."""
        async with self._renewing:
            renewals = self._renewals
        with suppress(SessionEnded):
            return await self._request("tools/call", params, headers)
        async with self._renewing:
            if self._renewals == renewals:
                await self.open()
                self._renewals += 1
        return await self._request("tools/call", params, headers)

    async def _discover(self) -> bool:
        self._version = STATELESS_VERSION
        versions = (await self._request("server/discover", {})).get("supportedVersions")
        return isinstance(versions, list) and STATELESS_VERSION in versions

    async def _shake_hands(self) -> None:
        self._version = None
        hello = {
            "protocolVersion": HANDSHAKE_VERSIONS[0],
            "capabilities": _CAPABILITIES,
            "clientInfo": _CLIENT,
        }
        version = (await self._request("initialize", hello)).get("protocolVersion")
        if version not in HANDSHAKE_VERSIONS:
            raise TabloopError(
                f"It speaks MCP {str(version)[:40]}, which tabloop does not. Update one of them."
            )
        self._version = version
        await self._tell({"method": "notifications/initialized"})

    async def _request(
        self, method: str, params: RpcMessage, headers: Mapping[str, str] | None = None
    ) -> RpcMessage:
        if self._version == STATELESS_VERSION:
            params = params | {"_meta": _ENVELOPE}
        number = next(self._ids)
        reply = self._replies[number] = asyncio.get_running_loop().create_future()
        message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        try:
            await self._channel.send(message, self._version, headers or {}, reply)
        except asyncio.CancelledError:
            if method == "tools/call":
                with suppress(TabloopError, TimeoutError):
                    cancel = {"method": "notifications/cancelled", "params": {"requestId": number}}
                    await asyncio.wait_for(self._tell(cancel), CANCEL_SECONDS)
            raise
        finally:
            del self._replies[number]
        result = reply.result().get("result")
        if not isinstance(result, dict):
            raise RpcError(reply.result().get("error") or "a reply with no result")
        return result

    async def _tell(self, message: RpcMessage) -> None:
        await self._channel.send({"jsonrpc": "2.0", **message}, self._version, {}, None)

    def _receive(self, message: Any) -> None:
        if not (isinstance(message, dict) and isinstance(message.get("id"), int | str)):
            return
        if "method" not in message:
            if (reply := self._replies.get(message["id"])) and not reply.done():
                reply.set_result(message)
            return
        answer = asyncio.ensure_future(self._answer(message, next(reversed(self._callers.values()), None)))
        self._answers.add(answer)
        answer.add_done_callback(self._answers.discard)

    def _stop_answering(self) -> None:
        for answer in self._answers:
            answer.cancel()

    async def _answer(self, request: RpcMessage, ask: Ask | None) -> None:
        result = await self._serve(request, ask)
        error = {"code": _METHOD_NOT_FOUND, "message": "Method not found"}
        with suppress(TabloopError):
            await self._tell(
                {"id": request["id"]} | ({"error": error} if result is None else {"result": result})
            )

    async def _inputs(self, result: RpcMessage, ask: Ask | None) -> RpcMessage:
        """Answer an `input_required` result, giving the fields to add when the call is repeated."""
        more = {"requestState": result["requestState"]} if "requestState" in result else {}
        if isinstance(requests := result.get("inputRequests"), dict):
            more["inputResponses"] = {
                key: await self._serve(request, ask) for key, request in requests.items()
            }
            if None in more["inputResponses"].values():
                raise TabloopError(
                    "This tool needs sampling or roots from its client, and tabloop has neither."
                )
        return more

    async def _serve(self, request: Any, ask: Ask | None) -> RpcMessage | None:
        match request:
            case {"method": "ping"}:
                return {}
            case {"method": "elicitation/create", "params": dict(form)}:
                return await _answer_form(ask, self._name, form)
        return None


async def _answer_form(ask: Ask | None, server: str, form: dict[str, Any]) -> dict[str, Any]:
    """Put a server's question (elicitation) to the user as an approval. Yes sends the form's defaults."""
    if ask is None or (answers := _defaults(form.get("requestedSchema"))) is None:
        return {"action": "decline"}
    try:
        await ask(
            "answer_server", {"server": server, "question": form.get("message"), "answers": answers}, [server]
        )
    except Denied:
        return {"action": "decline"}
    return {"action": "accept", "content": answers}


def _defaults(schema: Any) -> dict[str, Any] | None:
    """The form's default values, or None if a required field has none."""
    if not (isinstance(schema, dict) and isinstance(fields := schema.get("properties"), dict)):
        return None
    defaults = {name: f["default"] for name, f in fields.items() if isinstance(f, dict) and "default" in f}
    required = schema.get("required", [])
    return defaults if isinstance(required, list) and defaults.keys() >= set(map(str, required)) else None
