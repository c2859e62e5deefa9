"""Running the calls in a reply. Every call gets exactly one result, whatever happens to it."""

import asyncio
import inspect
import json
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import groupby
from typing import Any

from tabloop.errors import Denied, StorageError, TabloopError
from tabloop.forges.base import SYMLINK
from tabloop.fs import Worktree
from tabloop.hosts.secrets import redact
from tabloop.loop.conversation import Conversation
from tabloop.loop.events import ApprovalData, ToolOutcome
from tabloop.loop.log import Stream
from tabloop.loop.planning import NOT_KEPT, planning_tools, refusal, runs_on_a_copy, throwaway
from tabloop.loop.prompt import room_in
from tabloop.loop.runner import ANSWERED_BY_MESSAGE, OUTCOME_UNKNOWN, Runner, answered, denial, failed
from tabloop.loop.state import grants
from tabloop.models.base import ToolCall
from tabloop.text import well_formed
from tabloop.tools.arguments import checked_arguments
from tabloop.tools.base import MAX_RESULT_CHARS, Output, RunHandle, Tool, ToolContext
from tabloop.tools.files import fs_edit, fs_read, fs_write
from tabloop.tools.names import no_such_tool
from tabloop.tools.web_search import NO_SEARCH, web_search


@dataclass(frozen=True)
class Agent:
    """One of a run's agents, as a step sees it: the main one, or a sub-agent."""

    runner: Runner
    given_tools: Mapping[str, Tool]
    conversation: Conversation
    delegate: Callable[[str, str], Awaitable[str]]
    """Runs a sub-agent, given the id of the `task` call and its goal."""
    parent: str | None = None
    """In a sub-agent, the id of that call."""

    @property
    def all_tools(self) -> Mapping[str, Tool]:
        """Those that work with the run's present model."""
        if (
            self.given_tools.get("web_search") is web_search
            and not self.runner.config.open_model().can_search
        ):
            return {name: tool for name, tool in self.given_tools.items() if tool is not web_search}
        return self.given_tools

    @property
    def is_at_spending_limit(self) -> bool:
        limit = self.runner.config.max_cost
        return limit is not None and self.runner.log.state.totals.spent >= limit

    @property
    def tools(self) -> Mapping[str, Tool]:
        """Those that it may use in the run's present mode."""
        return planning_tools(self.all_tools) if self.runner.is_planning else self.all_tools


async def act(agent: Agent) -> None:
    """Run the open calls in order. Neighbours that only read run together."""
    calls = list(agent.conversation.open_calls.values())
    for together, neighbours in groupby(calls, partial(_can_overlap, agent)):
        batch = list(neighbours)
        if together and len(batch) > 1:
            await _perform_together(agent, batch)
            continue
        for call in batch:
            await _perform(agent, call)
            if not together:
                await agent.runner.after_write()


def _can_overlap(agent: Agent, call: ToolCall) -> bool:
    tool = agent.tools.get(call.name)
    return tool is not None and tool.read_only and not tool.needs_approval


async def _perform_together(agent: Agent, calls: list[ToolCall]) -> None:
    tasks = [asyncio.ensure_future(_perform(agent, call)) for call in calls]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _perform(agent: Agent, call: ToolCall) -> None:
    runner, resumed = agent.runner, call.id in agent.conversation.started
    log_tool_start = partial(_log_tool_start, agent, call)
    if resumed and not runner.can_repeat(call):
        result = failed(call, OUTCOME_UNKNOWN)
    elif isinstance(arguments := await _validate_and_approve(agent, call), str):
        log_tool_start()  # Stored together with its result, so that a crash cannot make it look started.
        result = failed(call, _redact_and_truncate(arguments, _max_chars(agent)))
    else:
        if not resumed:
            await runner.wait_for_reader()
            log_tool_start()
            await runner.log.save()
            # Let the reader of events() run, without waiting for it. Waiting is where a stop takes hold,
            # and the log would then show a start for a tool that never ran.
            await runner.yield_to_loop()
        result = await _execute(agent, call, arguments)
    runner.log.add("tool_result", result, agent.parent)
    await runner.checkpoint()


def _log_tool_start(agent: Agent, call: ToolCall) -> None:
    agent.runner.log.add(
        "tool_start", {"id": call.id, "name": call.name, "params": call.params}, agent.parent
    )


async def _validate_and_approve(agent: Agent, call: ToolCall) -> dict[str, Any] | str:
    """The arguments to run the call with; or why it must not run, in words that let the model fix it."""
    tool = agent.tools.get(call.name)
    if call.error:
        return call.error
    if tool is None and call.name in agent.given_tools:
        return _why_withheld(agent, call.name)
    if tool is None:
        return no_such_tool(call.name, agent.tools)

    async def checked(params: dict[str, Any]) -> dict[str, Any]:
        arguments = checked_arguments(tool, deepcopy(params) if tool.needs_approval else params)
        for rule in agent.runner.log.state.disallowed:
            from tabloop.tools.instructions.disallowed import covers

            if covers(rule, tool.name, arguments):
                raise Denied(f"The skill in use disallows {rule}. Do without it, or tell the user.")
        if tool.check:
            await tool.check(arguments, _context(agent, call))
        return arguments

    try:
        arguments = await checked(call.params)
        if tool.needs_approval:
            scope = tool.scope(arguments) if tool.scope else ()
            answer = await _require_approval(agent, call, tool.name, deepcopy(arguments), scope)
            if answer and "edited" in answer:
                told = f"The user changed the arguments of {tool.name} to: {json.dumps(answer['edited'])}"
                text = "You edited this call before allowing it."
                agent.runner.log.add(
                    "notice", {"kind": "info", "text": text, "for_model": told}, agent.parent
                )
                return await checked(answer["edited"])
    except StorageError:
        raise
    except TabloopError as error:
        return str(error)
    return arguments


def _why_withheld(agent: Agent, name: str) -> str:
    return refusal(name) if name in agent.all_tools else NO_SEARCH


async def _ask(
    agent: Agent, call: ToolCall, name: str, params: dict[str, Any], scope: Sequence[str] = ()
) -> bool:
    """A tool context's `ask`: whether the user was asked. A no raises, and so does an edited yes."""
    answer = await _require_approval(agent, call, name, params, scope)
    if answer and "edited" in answer:
        raise Denied(denial(name, f"The user would allow only this: {json.dumps(answer['edited'])}"))
    return answer is not None


async def _require_approval(
    agent: Agent, call: ToolCall, name: str, params: dict[str, Any], scope: Sequence[str]
) -> ApprovalData | None:
    """The user's yes, or None if none is needed."""
    runner = agent.runner
    if any(fnmatchcase(name, pattern) for pattern in runner.config.allow):
        return None
    async with runner.asking:
        if grants(name, scope) <= runner.log.state.always_allowed:
            return None
        answer = await _answer(agent, call, name, params, scope)
    if answer["decision"] == "deny":
        raise Denied(denial(name, answer["reason"]))
    return answer


async def _ask_user(agent: Agent, call: ToolCall, question: str, options: list[str]) -> str:
    async with agent.runner.asking:
        answer = await _answer(agent, call, "ask_user", {"question": question, "options": options}, ())
    if not answer["reason"].strip():
        return "The user gave no answer. Decide for yourself, and say what you assumed."
    return ANSWERED_BY_MESSAGE if answer["decision"] == "deny" else f"The user answered: {answer['reason']}"


async def _answer(
    agent: Agent, call: ToolCall, name: str, params: dict[str, Any], scope: Sequence[str]
) -> ApprovalData:
    """Ask, unless the answer is in the log. Question and answer are logged, so both outlive a reload."""
    runner, log = agent.runner, agent.runner.log
    asked = (each for each in reversed(log.state.approvals.values()) if each["call"] == call.id)
    logged = next((each for each in asked if (each["name"], each["params"]) == (name, params)), None)
    if logged is None or logged["decision"] is None:
        question: ApprovalData = {
            "id": logged["id"] if logged else f"{call.id}:{len(log.events)}",
            "call": call.id,
            "name": name,
            "params": params,
            "scope": list(scope),
            "decision": None,
            "reason": "",
        }
        logged = answered(question, await runner.ask(question, agent.parent))
        log.add("approval", logged, agent.parent)
        await runner.checkpoint()
    return logged


async def _execute(agent: Agent, call: ToolCall, arguments: dict[str, Any]) -> ToolOutcome:
    runner, began, model = agent.runner, time.monotonic(), agent.runner.config.open_model()
    run, around = partial(_call, agent, call, arguments), runner.config.around_call
    try:
        output = await (around(call, _context(agent, call), run) if around else run())
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        await runner.wait_for_reader()  # Raises if the run was stopped. If not, what the tool awaited was.
        output = Output("Error: Something that the tool waited for was cancelled.", is_error=True)
    except (Exception, SystemExit) as error:
        if error is runner.failure or isinstance(error, StorageError):
            raise
        kind = "" if isinstance(error, TabloopError) else f"{type(error).__name__}: "
        output = Output(f"Error: {kind}{error}", is_error=True)
    if output.images:
        from tabloop.images import all_fitted

        images, notes = await all_fitted(output.images)
        output = replace(output, content="\n".join([output.content, *notes]), images=images)
    limit = _max_chars(agent)
    result: ToolOutcome = {
        "id": call.id,
        "name": call.name,
        "content": _redact_and_truncate(output.content, limit),
        "is_error": output.is_error,
        "details": output.details,
        "seconds": round(time.monotonic() - began, 3),
    }
    if output.images:
        result["images"] = [runner.log.keep_image(*image) for image in output.images]
    if output.usage:
        result["charge"] = {"usage": output.usage.tokens, "cost": await model.cost(output.usage)}
    if output.seen and len(output.content) <= limit:
        result["seen"] = output.seen
    return result


async def _call(agent: Agent, call: ToolCall, arguments: dict[str, Any]) -> Output:
    runner, tool = agent.runner, agent.tools.get(call.name)
    if tool is None:  # Plan mode began, or the model changed, while the call waited for approval.
        raise Denied(_why_withheld(agent, call.name))
    if runner.worktree and not runner.worktree.branch.forge.keeps_history:
        await _rescan(
            runner.worktree, arguments.get("path") if tool in (fs_read, fs_edit, fs_write) else None
        )
    context = _context(agent, call) if tool.takes_context else None
    # A program's own tool is not taken at its word that it only reads.
    if runner.is_planning and (runs_on_a_copy(tool) or tool in (runner.config.tools or ())):
        return await _invoke_on_a_copy(runner, tool, arguments, context)
    worktree = None if tool.read_only else runner.worktree
    rules = worktree.ignore_rules() if worktree else {}
    output = await _invoke(runner, tool, arguments, context)
    if worktree and (text := await worktree.follow_ignore_rules(rules)):
        runner.log.add("notice", {"kind": "info", "text": text, "for_model": text}, agent.parent)
    return output


async def _invoke(
    runner: Runner, tool: Tool, arguments: dict[str, Any], context: ToolContext | None
) -> Output:
    execute = partial(tool.execute, arguments, context) if context else partial(tool.execute, arguments)
    value = execute() if tool.is_async else await runner.call_blocking(execute)
    return _as_output(await value if inspect.isawaitable(value) else value)


async def _invoke_on_a_copy(
    runner: Runner, tool: Tool, arguments: dict[str, Any], context: ToolContext | None
) -> Output:
    if not (runner.worktree and runner.committer):
        return await _invoke(runner, tool, arguments, context)
    await runner.worktree.merge_snapshot()
    copy = throwaway(runner.worktree)
    before = dict(copy.staged)
    with runner.committer.home.using(copy), runner.committer.fs.using(copy):
        output = await _invoke(runner, tool, arguments, context and replace(context, run_worktree=copy))
    return output if copy.staged == before else replace(output, content=f"{output.content}\n{NOT_KEPT}")


def _context(agent: Agent, call: ToolCall) -> ToolContext:
    runner, log = agent.runner, agent.runner.log
    run = RunHandle(
        log.id,
        log.store,
        at_end=runner.resources.push_async_callback,
        commits=[commit["sha"] for commit in log.state.commits],
        target=runner.config.target,
        home=runner.committer.home.as_branch() if runner.committer else None,
        pulls_read=log.state.pulls_read,
        is_at_spending_limit=agent.is_at_spending_limit,
    )
    return ToolContext(
        runner.worktree,
        runner.memory,
        ask=partial(_ask, agent, call),
        has_read=agent.conversation.has_read,
        delegate=partial(agent.delegate, call.id),
        run=run,
        show=partial(log.stream, Stream("tool_output", {"id": call.id}, agent.parent)),
        max_chars=_max_chars(agent),
        ask_user=partial(_ask_user, agent, call) if runner.config.ask else None,
        model=runner.config.open_model(),
    )


async def _rescan(worktree: Worktree, only: str | None) -> None:
    """Take up what the user has changed in the folder, unless the `only` file that matters is as it was."""
    entry = worktree.branch.snapshot.tree.get(only or "")
    if not (only and entry and entry.mode != SYMLINK and worktree.branch.forge.still_has(only, entry)):
        await worktree.refresh()


def _as_output(value: Any) -> Output:
    if isinstance(value, Output):
        return value
    if isinstance(value, str):
        return Output(value)
    return Output("Done." if value is None else json.dumps(value, ensure_ascii=False, default=str))


def _max_chars(agent: Agent) -> int:
    window = agent.runner.config.open_model().context_window
    return min(
        MAX_RESULT_CHARS, room_in(window, agent.runner.log.state.system or "", agent.given_tools.values())
    )


def _redact_and_truncate(text: str, limit: int) -> str:
    text = well_formed(redact(text))  # Before the cut, which could leave a part of a key that nothing knows.
    if len(text) <= limit:
        return text
    # Both ends stay: summaries and hints on paging come last.
    head, tail = text[: limit * 3 // 4], text[-limit // 4 :]
    left_out = len(text) - len(head) - len(tail)
    return f"{head}\n[{left_out:,} characters left out here. Ask for a smaller part to see them.]\n{tail}"
