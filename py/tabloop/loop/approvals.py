"""Asking a person before a tool has effects outside the staged changes."""

import inspect
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from tabloop.errors import Denied
from tabloop.loop.run import Run
from tabloop.models.base import ToolCall


@dataclass(frozen=True)
class Approval:
    """A fuller answer than true or false."""

    allowed: bool
    always: bool = False
    """Allow this tool for the rest of the run."""
    reason: str = ""
    """Why not. The model sees it."""


async def require_approval(run: Run, call: ToolCall, name: str, params: dict[str, Any]) -> None:
    """Raise `Denied` unless `name` may go ahead. Question and answer are logged, so both outlive a reload."""
    state = run.log.state
    if name in state.always_allowed or any(fnmatchcase(name, pattern) for pattern in run.options.allow):
        return
    question = {"call": call.id, "name": name, "params": params}
    logged = next((entry for entry in reversed(state.approvals) if question.items() <= entry.items()), None)
    if logged is None or logged["decision"] is None:
        question["id"] = logged["id"] if logged else f"{call.id}:{len(run.log.events)}"
        logged = question | await _ask(run, question)
        await run.record("approval", **logged)
    if logged["decision"] == "deny":
        raise Denied(f"{name} was denied and did not run. {logged['reason'] or 'Go on without it.'}")


async def _ask(run: Run, question: dict[str, Any]) -> dict[str, Any]:
    approve = run.options.approve
    if approve is None:
        return {"decision": "deny", "reason": "It needs approval, and there is nobody to ask."}
    await run.record("approval", **question, decision=None, reason="")
    answer = approve(ToolCall(question["call"], question["name"], question["params"]))
    answer = await answer if inspect.isawaitable(answer) else answer
    if not isinstance(answer, Approval):
        answer = Approval(bool(answer))
    decision = "deny" if not answer.allowed else "always" if answer.always else "once"
    return {"decision": decision, "reason": answer.reason}
