"""Running the calls in a reply. Every call gets exactly one result, whatever happens to it."""

import asyncio
import inspect
import json
import time
from contextvars import ContextVar
from copy import deepcopy
from functools import partial
from itertools import groupby
from typing import Any

from tabloop.errors import Denied, StorageError, TabloopError
from tabloop.hosts.secrets import redact
from tabloop.loop.approvals import require_approval
from tabloop.loop.events import encodable
from tabloop.loop.log import RunLog
from tabloop.loop.run import Run
from tabloop.models.base import ToolCall
from tabloop.tools.arguments import checked_arguments, did_you_mean
from tabloop.tools.base import MAX_RESULT_CHARS, Output, Tool, asker

OUTCOME_UNKNOWN = (
    "This call was interrupted after it had started: outcome unknown. "
    "Check whether it took effect before you repeat it."
)
INTERRUPTED = "This call was interrupted before it finished."
NOT_STARTED = "This call was interrupted before it started, and did not run."

current_call: ContextVar[tuple[Run, ToolCall]] = ContextVar("current_call")


class RunFailure(BaseException):
    """Carries a failure of the run itself out through a tool, past the handlers for the tool's own."""

    def __init__(self, error: Exception) -> None:
        self.error = error


async def act(run: Run) -> None:
    """Run the open calls in order. Neighbours that only read run together."""
    calls = list(run.conversation.open_calls.values())
    for together, neighbours in groupby(calls, partial(_can_overlap, run)):
        batch = list(neighbours)
        if together and len(batch) > 1:
            await _perform_together(run, batch)
            continue
        for call in batch:
            await _perform(run, call)
            if not together:
                await run.after_write()


def interrupt(log: RunLog, tools: dict[str, Tool], *, unstarted_too: bool) -> None:
    """Close the calls in flight, and perhaps those still waiting, of the run and its sub-agents."""
    for parent, conversation in reversed(log.state.conversations.items()):
        for call in list(conversation.open_calls.values()):
            if call.id in conversation.started:
                reason = INTERRUPTED if _can_repeat(tools.get(call.name)) else OUTCOME_UNKNOWN
                log.add("tool_result", _failure(call, reason), parent)
            elif unstarted_too:
                log.add("tool_start", _start(call), parent)
                log.add("tool_result", _failure(call, NOT_STARTED), parent)


def _can_overlap(run: Run, call: ToolCall) -> bool:
    tool = run.tools.get(call.name)
    return tool is not None and tool.read_only and not tool.needs_approval


def _can_repeat(tool: Tool | None) -> bool:
    return tool is not None and (tool.read_only or tool.replayable)


async def _perform_together(run: Run, calls: list[ToolCall]) -> None:
    tasks = [asyncio.ensure_future(_perform(run, call)) for call in calls]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _perform(run: Run, call: ToolCall) -> None:
    resumed = call.id in run.conversation.started
    if resumed and not _can_repeat(run.tools.get(call.name)):
        result = _failure(call, OUTCOME_UNKNOWN)
    elif isinstance(cleared := await _cleared(run, call), str):
        # Stored together with its result, so that a crash cannot make it look started.
        run.log.add("tool_start", _start(call), run.parent)
        result = _failure(call, _capped(cleared, run))
    else:
        if not resumed:
            await _announce_start(run, call)
        result = await _execute(run, call, cleared)
    await run.record("tool_result", **result)


async def _announce_start(run: Run, call: ToolCall) -> None:
    """The reader gets a turn but is not waited for: stopping here would log a start that never came."""
    await run.drive.pace()
    run.log.add("tool_start", _start(call), run.parent)
    await run.log.save()
    await run.drive.give_way()


async def _cleared(run: Run, call: ToolCall) -> dict[str, Any] | str:
    """The arguments to run the call with; or why it must not run, in words that let the model fix it."""
    tool = run.tools.get(call.name)
    if call.error:
        return call.error
    if tool is None:
        choices = did_you_mean(call.name, run.tools) or f" The tools are: {', '.join(run.tools) or 'none'}."
        return f"There is no tool {call.name}.{choices}"
    try:
        arguments = checked_arguments(tool, call.params)
    except TabloopError as error:
        return str(error)
    try:
        if tool.needs_approval:
            await require_approval(run, call, tool.name, deepcopy(arguments))  # The tool may change its own.
    except Denied as error:
        return str(error)
    return arguments


async def _execute(run: Run, call: ToolCall, arguments: dict[str, Any]) -> dict[str, Any]:
    tool, began = run.tools[call.name], time.monotonic()
    call_token, asker_token = current_call.set((run, call)), asker.set(partial(require_approval, run, call))
    try:
        value = tool.execute(arguments)
        output = _as_output(await value if inspect.isawaitable(value) else value)
    except RunFailure as failure:
        raise failure.error from None
    except StorageError:
        raise
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        await run.drive.pace()  # Raises if the run was stopped. If not, what the tool awaited was cancelled.
        output = Output("Error: Something that the tool waited for was cancelled.")
    except TabloopError as error:
        output = Output(f"Error: {error}")
    except (Exception, SystemExit) as error:
        output = Output(f"Error: {type(error).__name__}: {error}")
    finally:
        current_call.reset(call_token)
        asker.reset(asker_token)
    return _result(call, Output(_capped(output.content, run), output.details), time.monotonic() - began)


def _as_output(value: Any) -> Output:
    if isinstance(value, Output):
        return value
    if isinstance(value, str):
        return Output(value)
    return Output("Done." if value is None else json.dumps(value, ensure_ascii=False, default=str))


def _capped(text: str, run: Run) -> str:
    # A character for each token: one result may take a third of a small model's window at most.
    limit = min(MAX_RESULT_CHARS, run.options.model.context_window)
    text = encodable(redact(text))  # Before the cut, which could leave a part of a key that nothing knows.
    if len(text) <= limit:
        return text
    # Both ends stay: summaries and hints on paging come last.
    head, tail = text[: limit * 3 // 4], text[-limit // 4 :]
    left_out = len(text) - len(head) - len(tail)
    return f"{head}\n[{left_out:,} characters left out here. Ask for a smaller part to see them.]\n{tail}"


def _start(call: ToolCall) -> dict[str, Any]:
    return {"id": call.id, "name": call.name, "params": call.params}


def _failure(call: ToolCall, reason: str) -> dict[str, Any]:
    return _result(call, Output(f"Error: {reason}"), 0)


def _result(call: ToolCall, output: Output, seconds: float) -> dict[str, Any]:
    return {
        "id": call.id,
        "name": call.name,
        "content": output.content,
        "is_error": output.content.startswith("Error:"),
        "details": output.details,
        "seconds": round(seconds, 3),
    }
