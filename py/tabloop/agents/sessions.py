"""Sessions in the store, so that another process can follow them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import asdict
from itertools import count
from typing import Any

from tabloop.agents.events import AgentEvent, AgentEventType
from tabloop.errors import NotFound
from tabloop.hosts import current_host
from tabloop.hosts.store import decode_record, encode_record, is_locked
from tabloop.loop.catalog import is_held
from tabloop.loop.events import Event, RunEnd
from tabloop.loop.log import RunLog

POLL_SECONDS = 0.25

Recorder = Callable[[AgentEvent], Awaitable[None]]

_ENDINGS = (AgentEventType.COMPLETION, AgentEventType.FAILURE)
_WORTH_SHOWING = ("retry", "warning", "checks", "left_out", "branch_gone", "pull_request")
_CUT_SHORT = "The session was stopped before it finished."


@asynccontextmanager
async def recording(session_id: str) -> AsyncIterator[Recorder]:
    store, numbers = current_host().store, count()

    async def record(event: AgentEvent) -> None:
        await store.write({_key(session_id, next(numbers)): encode_record(asdict(event))}, durable=False)

    async with store.lock(_lock_name(session_id)):
        yield record


async def follow(session_id: str) -> AsyncIterator[AgentEvent]:
    """The events of a recorded session or of a run. The last is always a completion or a failure."""
    [recorded] = await current_host().store.get([_key(session_id, 0)])
    last = None
    try:
        async for last in (_follow_recording if recorded else _follow_run)(session_id):
            yield last
    except NotFound:
        yield AgentEvent(AgentEventType.FAILURE, f"There is no session {session_id} on this machine.")
    else:
        if last is None or last.type not in _ENDINGS:
            yield AgentEvent(AgentEventType.FAILURE, _CUT_SHORT)


def describe(event: Event) -> tuple[AgentEventType, str]:
    """Convert a run's event to an agent event's type and text. The text is empty if it is not shown."""
    match event.type:
        case "model_reply" if event.data["calls"]:
            return AgentEventType.OUTPUT, event.data["text"] or event.data["thought"]
        case "tool_start":
            return AgentEventType.TOOL_USE, tool_line(event.data["name"], event.data["params"])
        case "tool_result" if event.data["is_error"]:
            return AgentEventType.ERROR, event.data["content"][:500]
        case "commit":
            return AgentEventType.STATUS, f"Committed to {event.data['branch']}."
        case "notice" if event.data["kind"] == "agent":
            return AgentEventType(event.data["activity"]), event.data["text"]
        case "notice" if event.data["kind"] in _WORTH_SHOWING:
            return AgentEventType.STATUS, f"{event.data['text']} {event.data.get('url', '')}".strip()
    return AgentEventType.STATUS, ""


def cost_in(event: Event) -> dict[str, Any]:
    """The `cost` of a run's event, if it paid for something. None stands for an unknown price."""
    data = event["data"].get("charge", event["data"])
    return {"cost": data["cost"]} if "cost" in data else {}


def tool_line(name: str, params: Mapping[str, object]) -> str:
    """The tool and its first argument, which is usually what it acts on."""
    return " ".join([name, *str(next(iter(params.values()), ""))[:100].split()])


def why_unfinished(end: RunEnd) -> str:
    if error := end["error"]:
        return error["message"]
    return {
        "steps": "The agent ran out of steps. Raise agent.tabloop.max_steps, or split the issue.",
        "cost": "The spending limit was reached. Raise it with --max-cost.",
        "price": (end["answer"] or "").removeprefix("Error: "),
        "repetition": "The agent kept repeating itself. Say more about what is wanted, or try another model.",
    }.get(end["reason"] or "", _CUT_SHORT)


async def _follow_recording(session_id: str) -> AsyncIterator[AgentEvent]:
    for number in count():
        while True:
            running = await is_locked(current_host().store, _lock_name(session_id))
            [text] = await current_host().store.get([_key(session_id, number)])
            if text or not running:
                break
            await asyncio.sleep(POLL_SECONDS)
        if not text:
            return
        stored = decode_record(text, f"Session {session_id}")
        yield AgentEvent(AgentEventType(stored["type"]), stored["content"], stored["metadata"])


async def _follow_run(run_id: str) -> AsyncIterator[AgentEvent]:
    log, shown, running = RunLog(current_host().store, run_id), 0, True
    await log.load()
    while running:
        await asyncio.sleep(POLL_SECONDS if shown else 0)
        running = await is_held(log.store, run_id)
        await log.catch_up()
        for type, text in map(describe, log.events[shown:]):
            if text:
                yield AgentEvent(type, text)
        shown = len(log.events)
    if log.state.status in ("running", "waiting") or not (end := log.state.end):
        return
    if end["status"] == "done":
        yield AgentEvent(AgentEventType.RESULT, end["answer"] or "")
        yield AgentEvent(AgentEventType.COMPLETION, "The run finished.")
    else:
        yield AgentEvent(AgentEventType.FAILURE, why_unfinished(end))


def _lock_name(session_id: str) -> str:
    return f"session {session_id}"


def _key(session_id: str, number: int) -> str:
    return f"sessions/{session_id}/{number:08}"
