"""The loop: thought, action, observation, and then the same again.

A step keeps nothing to itself. All it learns goes into the run's log before it is acted on, and all it
needs comes out of that log, so a run that was killed anywhere goes on by calling `pursue` again.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from tabloop.loop.actions import act
from tabloop.loop.compaction import compact, context_is_filling
from tabloop.loop.events import Status
from tabloop.loop.limits import LIMIT_ANSWERS, limit_reached, warn_of_trouble
from tabloop.loop.run import Run
from tabloop.models.base import ContextOverflow, Prompt
from tabloop.models.calls import new_call_id


@dataclass(frozen=True)
class Ending:
    status: Status
    answer: str | None = None
    reason: str | None = None
    """Which limit was reached."""


NextStep = Callable[[], Awaitable["Ending | NextStep"]]


async def pursue(run: Run) -> Ending:
    """Take steps until one ends the run. A stop arrives as cancellation, at whichever await is pending."""
    await act(run)  # Whatever an earlier attempt left open.
    # Python has no tail calls, so a step returns the next one for this trampoline to call.
    outcome = await step(run, 1)
    while not isinstance(outcome, Ending):
        outcome = await outcome()
    return outcome


async def step(run: Run, number: int) -> Ending | NextStep:
    if (answer := run.conversation.answer) is not None:
        return Ending("done", answer)
    if reason := limit_reached(run, number):
        return Ending("limit", LIMIT_ANSWERS[reason], reason)
    await think(run)
    await act(run)
    await warn_of_trouble(run)
    return partial(step, run, number + 1)


async def think(run: Run) -> None:
    """Ask the model for its next move, making room first if the conversation has outgrown it."""
    if context_is_filling(run):
        await compact(run)
    try:
        await _ask(run)
    except ContextOverflow:
        if not await compact(run, overflowed=True):
            raise
        await _ask(run)


async def _ask(run: Run) -> None:
    model, log = run.options.model, run.log
    prompt = Prompt(run.system, run.conversation.messages, list(run.tools.values()))
    heard, began = len(log.events), time.monotonic()
    reply = await model.reply(prompt, partial(log.stream, run.parent))
    # Some servers number their calls from zero, and a model remembers only the ids that it has seen.
    calls = [replace(c, id=new_call_id()) if c.id in log.state.call_ids else c for c in reply.calls]
    await run.record(
        "model_reply",
        step=log.state.totals.steps + 1,
        model=model.name,
        text=reply.text,
        thought=reply.thought,
        calls=[dict(vars(call)) for call in calls],
        correction=reply.correction,
        usage=dict(vars(reply.usage)),
        seconds=round(time.monotonic() - began, 3),
        cost=await model.cost(reply.usage),
        heard=heard,
        raw=reply.raw,
    )
    if reply.correction:
        await run.record("notice", kind="correction", text=reply.correction)
