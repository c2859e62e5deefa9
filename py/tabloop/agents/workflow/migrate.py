"""Work on an issue as storage format 1 kept it: a "draft" note, beside a run or a checkout with the files."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tabloop.agents.base import BaseAgent
from tabloop.agents.workflow.project import Assignment, Project
from tabloop.agents.workflow.run import WorkflowRun, base_of
from tabloop.errors import NotFound
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.loop.catalog import delete_run
from tabloop.loop.log import RunLog


async def run_from_draft(
    project: Project, agent: BaseAgent, assignment: Assignment, draft: Mapping[str, Any]
) -> WorkflowRun | None:
    """Put the draft's changes in a run, where they wait for review. Gives it if work is to go on there."""
    store = current_host().store
    old = RunLog(store, draft["session_id"] or "")
    with suppress(NotFound):
        await old.load()
    is_in_run = bool(old.state.start and "repo" in (old.start["place"] or {}))
    if is_in_run and base_of(old) != assignment.target["head"].rpartition(":")[2]:
        assignment = replace(assignment, base=base_of(old) or assignment.base)
    run = await WorkflowRun.on(project, agent, assignment, commit="review")
    worktree = await run.worktree()
    if is_in_run:
        files = run.fs.new_worktree()
        await files.restore(old.state.files, old.content)
        worktree.place(files.staged, {})
    elif not IN_BROWSER:
        from tabloop.agents.checkout import take_abandoned

        await take_abandoned(worktree, run.home, assignment.name)
    if not worktree.staged:
        await delete_run(store, run.id)
        return None
    if draft["summary"] is None:
        await run.note("These changes are from earlier, unfinished work on the issue.")
        # Nobody has been asked about them yet, so they must not hold up unattended work.
        return run if project.options.review or project.options.yes else None
    costs = draft["costs"]
    await run.take_answer(draft["summary"], cost=sum(costs) if costs and None not in costs else None)
    return run
