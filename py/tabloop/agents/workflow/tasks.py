"""Work that comes from the tracker, where there is no issue on the forge to claim or to comment on."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress

from tabloop.agents.base import AgentResult
from tabloop.agents.workflow.ci import fix_until_green
from tabloop.agents.workflow.flow import Workflow
from tabloop.agents.workflow.job import Job
from tabloop.agents.workflow.policy import instructions_for
from tabloop.agents.workflow.thread import branch_name
from tabloop.errors import NotFound, TabloopError
from tabloop.text import paragraphs, quoted

MAX_DIFF_CHARS = 60_000

_REVIEW = (
    "Do not write a plan. Review the change on this branch against the issue: is it correct, complete and "
    "tested? Give your reasons, and end with a line that holds only APPROVED or CHANGES REQUESTED."
)


async def implement_task(
    flow: Workflow,
    *,
    id: str,
    title: str,
    description: str,
    classification: str,
    comments: Sequence[str] = (),
) -> AgentResult:
    """Turn a tracker's issue into a pull request. A second call reuses the branch and pull request."""
    labels = ["bug" if classification == "bug" else "enhancement"]
    job, url = _job(flow, id, title, labels), None
    content = paragraphs(_describe(title, description, labels), *(quoted("comment", c) for c in comments))
    try:
        await job.working_copy.open()
        summary = await job.change(content)
        if not (await job.commit(f"{title}\n\n{summary}") or job.working_copy.tip):
            raise TabloopError(paragraphs("The agent changed nothing.", summary, job.refusals()))
        pull = await job.propose(title, f"{summary}\n\nTracker issue `{id}`. {job.account()}")
        url = pull.url
        await fix_until_green(job, pull, content)
    except TabloopError as error:
        with suppress(TabloopError):
            await job.keep_unfinished(title, error)
        return job.result("failed", str(error), pr_url=url)
    return job.result("pull_request", summary, pr_url=url)


async def review_task(flow: Workflow, *, id: str, title: str, description: str) -> AgentResult:
    job = _job(flow, id, title, [])
    try:
        await job.working_copy.open()
        if job.working_copy.tip is None:
            raise NotFound(f"{flow.project.name} has no branch {job.working_copy.branch} to review.")
        diff = quoted("diff", (await job.working_copy.branch_diff())[:MAX_DIFF_CHARS])
        verdict = await job.study(f"{_REVIEW}\n\n{_describe(title, description, [])}\n\n{diff}")
    except TabloopError as error:
        return job.result("failed", str(error))
    approved = re.fullmatch(r"\W*APPROVED\W*", verdict.splitlines()[-1], re.IGNORECASE)
    return job.result("reviewed", verdict, approved=bool(approved))


def _job(flow: Workflow, id: str, title: str, labels: list[str]) -> Job:
    is_uuid = re.match(r"[0-9a-f]{8}-", id)
    name = f"task-{(id if is_uuid else hashlib.sha256(id.encode()).hexdigest())[:8]}"
    return Job(flow.project, name, branch_name(name, title), labels=labels)


def _describe(title: str, description: str, labels: list[str]) -> str:
    issue = quoted("issue", f"{title}\n\n{description}")
    return f"{instructions_for(labels)}\n\n{issue}"
