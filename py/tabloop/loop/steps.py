"""The loop: thought, action, observation, and then the same again.

A step keeps nothing to itself. All it learns goes into the run's log before it is acted on, and all it
needs comes out of that log, so a run that was killed anywhere goes on by calling `run_steps` again.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal

from tabloop.errors import TabloopError
from tabloop.loop.actions import Agent, act
from tabloop.loop.compaction import FULL, compact
from tabloop.loop.conversation import CHARS_PER_TOKEN
from tabloop.loop.events import ImagesLeftOut, Limit, ModelReply
from tabloop.loop.log import Stream
from tabloop.loop.runner import STOPPED_ANSWER, Ending, Runner
from tabloop.models.base import ContextOverflow, Model, OnDelta, Prompt, Reply, Sight, Usage
from tabloop.models.calls import new_call_id

LIMIT_ANSWERS: dict[Limit, str] = {
    "steps": "Error: Max iterations reached",
    "cost": "Error: Spending limit reached",
    "price": "Error: The spending limit cannot count this model, because its price is unknown. Give the "
    "price (--price, price= or the model's settings) in US dollars per million tokens, or remove the limit.",
    "repetition": "Error: The agent kept repeating the same actions",
}
LONGEST_CYCLE, WARN_AT_REPEATS, PAUSE_AT_REPEATS = 4, 3, 6
PRICING_SECONDS = 1.0
"""How long a stop waits for the price of the reply that it cut short."""

_PARENTS_ONLY = ("task", "todo_write", "propose", "forge_review", "ask_user")
_CONVENIENCES = (
    *("fs_exists", "fs_get_info", "fs_create_dir", "git_log", "run_python"),
    *("task", "todo_write", "propose"),
)
"""A small model is not told of these. It can do without them, and chooses better among few."""

NextStep = Callable[[], Awaitable["Ending | NextStep"]]


async def run_steps(runner: Runner, parent: str | None = None) -> Ending:
    """Take steps until one ends the run. A stop arrives as cancellation, at whichever await is pending."""
    tools = {name: tool for name, tool in runner.tools.items() if not (parent and name in _PARENTS_ONLY)}
    agent = Agent(runner, tools, runner.log.state.conversations[parent], partial(_delegate, runner), parent)
    if runner.has_only_commands:
        await _compact_if_asked(agent)
    if runner.has_only_commands:  # Asked again, since a message may have come meanwhile.
        answer = agent.conversation.answer
        return Ending("stopped", STOPPED_ANSWER) if answer is None else Ending("done", answer)
    await act(agent)  # Whatever an earlier attempt left open.
    # Python has no tail calls, so a step returns the next one for this trampoline to call.
    outcome = await step(agent, 1)
    while not isinstance(outcome, Ending):
        outcome = await outcome()
    return outcome


async def step(agent: Agent, number: int) -> Ending | NextStep:
    if agent.runner.config.mode:
        agent.runner.log_mode()
    if agent.runner.to_compact is not None:
        await _compact_if_asked(agent)
    if (answer := agent.conversation.answer) is not None:
        return Ending("done", answer)
    if limit := await _limit_reached(agent, number):
        return Ending("limit", LIMIT_ANSWERS[limit], limit)
    replied = await think(agent)
    await act(agent)
    await _warn_of_repetition(agent)
    return partial(step, agent, number + 1 if replied else number)


async def think(agent: Agent) -> bool:
    """Ask the model for its next move, making room first if need be. False if the request was given up."""
    runner = agent.runner
    runner.streamed.clear()
    try:
        async with asyncio.timeout(None) as request:
            runner.request = request
            await runner.config.open_model().ask_for_window()  # The model may have been changed.
            if agent.conversation.tokens > runner.config.open_model().context_window * FULL:
                await compact(agent)
            try:
                await _ask(agent)
            except ContextOverflow:
                if not (await compact(agent, overflowed=True) or runner.log.images):
                    raise
                await _ask(agent, overflowed=True)
    except TimeoutError:
        if not request.expired():
            raise
        return False
    finally:
        runner.request = None
    await runner.checkpoint()
    return True


async def _compact_if_asked(agent: Agent) -> None:
    runner = agent.runner
    if agent.parent is None and (focus := runner.to_compact) is not None:
        runner.to_compact = None
        if not await compact(agent, focus=focus):
            runner.log.add("notice", {"kind": "info", "text": "There is nothing to summarise yet."})


async def _ask(agent: Agent, *, overflowed: bool = False) -> None:
    """Log the model's reply or, after a stop, as much of it as came."""
    runner, log = agent.runner, agent.runner.log
    await runner.log_due_memory(agent.parent)
    model = runner.config.open_model()
    usable = agent.tools
    tools = [tool for name, tool in usable.items() if not (model.is_small and name in _CONVENIENCES)]
    withheld = [tool for name, tool in agent.given_tools.items() if name not in usable]
    prompt = Prompt(log.state.system or "", agent.conversation.messages, tools, withheld=withheld)
    heard, began, reply = len(log.events), time.monotonic(), None

    def on_delta(kind: Literal["text", "thought"], text: str) -> None:
        runner.streamed.append((kind, text))
        log.stream(Stream("delta", {"kind": kind}, agent.parent), text)

    def logged(reply: Reply, cost: float | None) -> ModelReply:
        # Some servers number their calls from zero, and a model remembers only the ids that it has seen.
        calls = [replace(c, id=new_call_id()) if c.id in log.state.call_ids else c for c in reply.calls]
        return {
            "step": log.state.totals.steps + 1,
            "model": model.name,
            "text": reply.text,
            "thought": reply.thought,
            "calls": [dict(vars(call)) for call in calls],
            "correction": reply.correction,
            "usage": reply.usage.tokens,
            "seconds": round(time.monotonic() - began, 3),
            "cost": cost,
            "heard": heard,
            "raw": reply.raw,
        }

    try:
        reply = await _reply(agent, model, prompt, on_delta, overflowed)
        runner.request = None  # It is paid for, so it is not asked for again.
        data = logged(reply, await model.cost(reply.usage))
    except asyncio.CancelledError:
        if reply:
            log.add("model_reply", logged(reply, await _cost_at_once(model, reply.usage)), agent.parent)
        elif runner.streamed:
            part = _partial_reply(prompt, agent)
            data = logged(part, await _cost_at_once(model, part.usage))
            log.add("model_reply", {**data, "stopped": True}, agent.parent)
        raise
    log.add("model_reply", data, agent.parent)
    if reply.correction:
        log.add("notice", {"kind": "correction", "text": reply.correction}, agent.parent)


async def _reply(agent: Agent, model: Model, prompt: Prompt, on_delta: OnDelta, overflowed: bool) -> Reply:
    """The model's reply, with those of the run's images that it takes."""
    log = agent.runner.log
    if not log.images:
        return await model.reply(prompt, on_delta)
    from tabloop.models.images import reply_with_images

    def on_learned(sight: Sight, text: str) -> None:
        notice: ImagesLeftOut = {
            "kind": "images",
            "text": text,
            "model": model.name,
            "max_images": sight.max_images,
            "refused_images": sorted(sight.refused),
        }
        log.add("notice", notice)  # In the main conversation, so that sub-agents share it.

    known = log.state.conversations[None].sight.get(model.name, Sight())
    prompt = replace(prompt, images=log.images)
    return await reply_with_images(model, prompt, on_delta, known, on_learned, overflowed=overflowed)


def _partial_reply(prompt: Prompt, agent: Agent) -> Reply:
    """What has streamed so far. The provider has not said what it used, so that is an estimate."""
    pieces = agent.runner.streamed
    text, thought = ("".join(piece for of, piece in pieces if of == kind) for kind in ("text", "thought"))
    read = max(agent.conversation.tokens, len(prompt.system) // CHARS_PER_TOKEN)
    return Reply(text, thought, usage=Usage(read, len(text + thought) // CHARS_PER_TOKEN))


async def _cost_at_once(model: Model, usage: Usage) -> float | None:
    with suppress(TimeoutError, TabloopError):
        return await asyncio.wait_for(model.cost(usage), PRICING_SECONDS)
    return None


async def _delegate(runner: Runner, call: str, goal: str) -> str:
    """The `task` tool: the same loop, one level down, with a conversation of its own in the same log."""
    try:
        if not runner.log.state.conversations[call].messages:
            runner.log.add("user_message", {"text": goal}, call)
            await runner.checkpoint()
        ending = await run_steps(runner, call)
    except ContextOverflow:
        raise TabloopError("The job outgrew the sub-agent's context. Give it a smaller one.") from None
    except Exception as error:
        # The parent would meet the same spent quota or bad key. Left open, this call can be resumed.
        runner.failure = error
        raise
    if ending.reason:
        raise TabloopError(LIMIT_ANSWERS[ending.reason].removeprefix("Error: "))
    return ending.answer or ""


async def _limit_reached(agent: Agent, step: int) -> Limit | None:
    config = agent.runner.config
    if step > config.max_iterations:
        return "steps"
    if config.max_cost is not None:
        if agent.is_at_spending_limit:
            return "cost"
        if not await config.open_model().is_priced():
            return "price"
    return "repetition" if _repeats(agent.conversation.recent_turns) >= PAUSE_AT_REPEATS else None


async def _warn_of_repetition(agent: Agent) -> None:
    conversation = agent.conversation
    if (
        conversation.answer is None
        and not conversation.warned
        and _repeats(conversation.recent_turns) == WARN_AT_REPEATS
    ):
        text = "The agent is repeating itself and has been told so."
        for_model = (
            "You keep repeating the same actions and getting the same results. "
            "Do something different, or give your final answer."
        )
        agent.runner.log.add(
            "notice", {"kind": "warning", "text": text, "for_model": for_model}, agent.parent
        )
        await agent.runner.checkpoint()


def _repeats(turns: Sequence[int]) -> int:
    """How many times in a row the latest cycle has come: 3 for A A A, and for A B A B A B."""
    most = 1
    if not turns or turns.count(turns[-1]) == 1:  # As in most steps.
        return most
    for cycle in range(1, LONGEST_CYCLE + 1):
        length = cycle
        while length < len(turns) and turns[-1 - length] == turns[-1 - length + cycle]:
            length += 1
        most = max(most, length // cycle)
    return most
