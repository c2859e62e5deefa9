"""The runs that work on an issue. Only one that is opened here may be committed."""

from collections.abc import Iterable
from typing import Any

from tabloop.loop.agent import AgentLoop
from tabloop.loop.github import AgentLoopGitHub
from tabloop.tools.base import Tool


async def open_run(
    id: str, tools: Iterable[Tool] | None = None, *, goal: str | None = None, **options: Any
) -> AgentLoopGitHub:
    """A new run toward `goal`, or without one the stored run."""
    if goal is None:
        run: AgentLoopGitHub = await AgentLoop.resume(id, tools, **options)
    else:
        run = AgentLoopGitHub(goal, tools, id=id, **options)
    run._committer.for_issue = True
    return run
