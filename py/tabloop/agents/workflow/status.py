"""How far the work on an issue has come: what the forge shows, and what waits on this machine."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from tabloop.agents.workflow.project import Project
from tabloop.agents.workflow.run import base_of
from tabloop.agents.workflow.thread import Thread
from tabloop.errors import TabloopError
from tabloop.forges.records import Issue
from tabloop.loop.ci import CiState, ci_state
from tabloop.loop.log import RunLog

Progress = Literal[
    "new",
    "planned",
    "unfinished",
    "review",
    "pull_request",
    "pushed",
    "merged",
    "closed",
    "answered",
    "failed",
]
"""`pushed` has a branch and no pull request. `merged` and `closed` are said of the pull request."""

_AFTER_REPORT: dict[str, Progress] = {
    "plan": "planned",
    "answer": "answered",
    "unchanged": "answered",
    "done": "pushed",
    "failed": "failed",
}


@dataclass(frozen=True)
class IssueStatus:
    """An issue, and how far the work on it has come."""

    number: int
    title: str
    url: str
    labels: tuple[str, ...]
    status: Progress
    pr_url: str | None
    """The pull request or, for `pushed`, the page on which to open it."""
    run: str | None
    """Its latest run on this machine."""
    base: str | None
    """The branch that the work so far is based on."""
    ci: CiState | None
    draft: bool


async def status_of(project: Project, issue: Issue) -> IssueStatus:
    collaboration = project.collaboration
    # Skip the comments without a token: authors cannot be verified, and the rate limit is low.
    comments = await collaboration.comments(issue.number) if collaboration.has_token else []
    thread = await Thread.without_posts(collaboration, issue, comments)
    change, plan = [await project.latest_run(purpose, issue.number) for purpose in ("change", "plan")]
    if change and (opened := change.state.pull_request) and not thread.open_pull:
        with suppress(TabloopError):  # The tab may have closed before it could report that.
            if (
                opened["number"]
                and (found := await collaboration.pull_request(opened["number"])).state == "open"
            ):
                thread.pull = found
    pull, draft = thread.pull, await project.recall("draft", issue.number)
    waiting = next((log for log in (change, plan) if log and _waiting_in(log)), None)
    status = (waiting and _waiting_in(waiting)) or _on_the_forge(thread)
    if draft and draft["summary"] is not None:
        status = "review"
    url, base = thread.pr_url, base_of(waiting) if waiting else pull.base if pull else None
    ci: CiState | None = None
    if status == "pushed" and ":" not in thread.head and not await collaboration.branch(thread.head):
        status = "planned"  # The branch was deleted.
    elif status == "pushed":
        url = await collaboration.compare_url(thread.head, await project.base(), issue.title)
    elif thread.open_pull:
        ci = "unknown"
        with suppress(TabloopError):
            ci = ci_state(await collaboration.checks(thread.open_pull.head_sha))
    shown = waiting or change or (plan if status in ("planned", "answered") else None)
    return IssueStatus(
        number=issue.number,
        title=issue.title,
        url=issue.url,
        labels=issue.labels,
        status=status,
        pr_url=url,
        run=shown.id if shown else None,
        base=base,
        ci=ci,
        draft=bool(thread.open_pull and thread.open_pull.draft),
    )


def _waiting_in(log: RunLog) -> Progress | None:
    state = log.state
    is_answered = state.answer is not None
    if state.files.get("staged"):
        return "review" if is_answered else "unfinished"
    return None if is_answered or state.request.outcome else "unfinished"


def _on_the_forge(thread: Thread) -> Progress:
    if thread.open_pull:
        return "pull_request"
    if not thread.reports:
        return "new"
    if thread.reports[-1].kind in ("done", "failed") and thread.pull:
        return "merged" if thread.pull.state == "merged" else "closed"
    return _AFTER_REPORT[thread.reports[-1].kind]
