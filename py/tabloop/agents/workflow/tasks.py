"""Work that comes from the tracker, where there is no issue on the forge to claim or to comment on."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from tabloop.agents.base import AgentResult
from tabloop.agents.workflow.flow import Workflow
from tabloop.agents.workflow.labels import instructions_for
from tabloop.agents.workflow.project import Assignment, Project
from tabloop.agents.workflow.run import WorkflowRun, require_ready
from tabloop.errors import NotFound, TabloopError
from tabloop.fs import FileSystem
from tabloop.fs.branch import Snapshot, all_read
from tabloop.fs.content import Blob
from tabloop.fs.diff import change
from tabloop.loop.wording import list_left_out, numbered, slug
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
    project, labels = flow.project, ["bug" if classification == "bug" else "enhancement"]
    content = paragraphs(
        _describe(title, description, labels),
        *(quoted("comment", comment) for comment in comments),
    )
    await require_ready(project, agent := project.agent())
    assignment = await _assignment(project, id, title, "change", content)
    run = await WorkflowRun.on(project, agent, assignment, commit="review")
    try:
        try:
            summary = await run.finish()
        finally:
            run.commit_mode = "end"  # It waited only so that the tracker's id can be added to its message.
        if not (run.state.files.get("staged") or run.state.proposal):
            left_out = list_left_out(run.state.request.left_out)
            raise TabloopError(paragraphs("The agent changed nothing.", summary, left_out))
        pull = await run.open_pull_request(paragraphs(run.commit_message(), f"Tracker issue `{id}`."))
        return run.result("pull_request", paragraphs(summary, await run.make_green() if pull.number else ""))
    except TabloopError as error:
        kept = ""
        with suppress(TabloopError):
            kept = await run.keep_work(title, error)
        return run.result("failed", paragraphs(str(error), kept))


async def review_task(flow: Workflow, *, id: str, title: str, description: str) -> AgentResult:
    project = flow.project
    await require_ready(project, agent := project.agent())
    assignment = await _assignment(project, id, title, "plan", "")
    changes = await _changes(project.file_system(assignment.base), assignment)
    content = paragraphs(_REVIEW, _describe(title, description, []), changes)
    run = await WorkflowRun.on(project, agent, replace(assignment, content=content))
    verdict = await run.finish()
    approved = re.fullmatch(r"\W*APPROVED\W*", verdict.splitlines()[-1], re.IGNORECASE)
    return run.result("reviewed", verdict, approved=bool(approved))


async def _assignment(
    project: Project, id: str, title: str, purpose: Literal["change", "plan"], content: str
) -> Assignment:
    """On the task's branch or, once that has had its pull request, on the next."""
    is_uuid = re.match(r"[0-9a-f]{8}-", id)
    name = f"task-{(id if is_uuid else hashlib.sha256(id.encode()).hexdigest())[:8]}"
    heads = numbered(f"{name}-{slug(title)}")
    head, last = next(heads), None
    while (pull := await project.collaboration.find_pull_request(head)) and pull.state != "open":
        head, last = next(heads), head
    if purpose == "plan" and last and not pull:
        head = last
    policy = project.policy([])
    return Assignment(
        name=name,
        title=title,
        base=pull.base if pull else await project.base(),
        target={
            "purpose": purpose,
            "head": head,
            "title": title,
            "issue": None,
            "pull": None,
            "policy": policy,
        },
        content=content,
    )


def _describe(title: str, description: str, labels: list[str]) -> str:
    return paragraphs(instructions_for(labels), quoted("issue", f"{title}\n\n{description}"))


async def _changes(fs: FileSystem, assignment: Assignment) -> str:
    """Every file that the branch changes, with as many of their diffs as fit: the shortest first."""
    forge, branch = fs.forge, assignment.target["head"]
    if not ((tip := await forge.head_if_any(branch)) and (base := await forge.head(assignment.base))):
        raise NotFound(f"There is no branch {branch} to review.")
    start = await forge.merge_base(base, tip) or base
    before, after = Snapshot(start, await forge.tree(start)), Snapshot(tip, await forge.tree(tip))
    paths = sorted({path for path, _ in before.tree.items() ^ after.tree.items()})
    old, new = await _files(fs, before, paths), await _files(fs, after, paths)
    changes = [change(path, old.get(path), new.get(path)) for path in paths]
    shown, room = {}, MAX_DIFF_CHARS
    for each in sorted(changes, key=lambda each: len(each.diff)):
        if (room := room - len(each.diff)) >= 0:
            shown[each.path] = each.diff
    listed = [
        f"{each.path} ({each.status}, +{each.added} -{each.removed})"
        + ("" if each.path in shown else ": too long to show here")
        for each in changes
    ]
    advice = f"Read each file that is not shown before you judge, or its diff: git diff {start} {tip} -- PATH"
    return paragraphs(
        quoted("changed_files", "\n".join(listed)),
        advice if len(shown) < len(changes) else "",
        quoted("diff", "".join(shown[path] for path in sorted(shown))),
    )


async def _files(fs: FileSystem, snapshot: Snapshot, paths: list[str]) -> dict[str, Blob]:
    """Those of `paths` that the snapshot has."""
    contents = all_read(await fs.as_branch().read_all({path: snapshot.version(path) for path in paths}))
    return {path: Blob(data, snapshot.tree[path].mode) for path, data in contents.items()}
