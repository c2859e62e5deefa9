"""A review before it is posted: the arguments of `forge_review`, held against the diff that was read."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from tabloop.errors import TabloopError
from tabloop.forges.collaboration import Collaboration
from tabloop.forges.records import LineComment
from tabloop.fs.branch import Branch
from tabloop.tools.base import Output, RunHandle
from tabloop.tools.pulls.diff import DiffLine, PullDiff, excerpt, ranges
from tabloop.tools.writers import is_unattended

VERDICTS: dict[str, Literal["commented", "approved", "changes_requested"]] = {
    "comment": "commented",
    "approve": "approved",
    "request_changes": "changes_requested",
}
"""The tool's words, and the forge's."""


@dataclass(frozen=True)
class ReviewDraft:
    """What a person is shown beside the arguments of a review that the forge will take."""

    title: str
    url: str
    commit: str
    is_outdated: bool
    """The pull request has had commits since `commit`."""
    verdicts: list[str]
    """Those that the token's user can give."""
    excerpts: list[str]
    """For each comment, the lines of the diff that lead up to it."""

    @classmethod
    async def checked(
        cls,
        collaboration: Collaboration,
        home: Branch | None,
        read: Mapping[int, str],
        params: Mapping[str, Any],
    ) -> Self:
        """Raises with every problem and its cure. `read` is the run's `pulls_read`."""
        number, comments = params["number"], params.get("comments") or []
        diff = await PullDiff.read(collaboration, home, number, _reviewed_commit(read, number))
        pull, problems, excerpts = diff.pull, [], []
        is_own = pull.author.lower() == (await collaboration.user()).login.lower()
        verdicts = ["comment"] if is_own or pull.state != "open" else list(VERDICTS)
        if params["verdict"] not in verdicts:
            why = "the reviewer's own" if is_own else pull.state
            problems.append(f"This pull request is {why}, so the verdict can only be comment.")
        if not params["body"].strip() and params["verdict"] != "approve":
            problems.append("The body is empty. Sum the review up there.")
        by_path: dict[str, list[DiffLine]] = {}
        for comment in comments:
            path, line = comment["path"], comment["line"]
            if path in diff.files and diff.files[path].patch is None:
                problems.append(f"The forge shows no diff of {path} to comment on. Say it in the body.")
                continue
            try:
                lines = by_path[path] = by_path.get(path) or await diff.lines(path)
            except TabloopError as error:
                problems.append(str(error))
                continue
            if not comment["body"].strip():
                problems.append(f"The comment on {path}:{line} is empty. Write it, or remove it.")
            elif any(each.number == line for each in lines):
                excerpts.append(excerpt(lines, line))
            else:
                choice = f"Use one of its lines {found}, or say" if (found := ranges(lines)) else "Say"
                problems.append(f"{path}:{line} is not in the diff. {choice} it in the body.")
        if problems:
            raise TabloopError("\n".join(dict.fromkeys(problems)))
        return cls(pull.title, pull.url, diff.commit, diff.is_outdated, verdicts, excerpts)


async def check_review(run: RunHandle, collaboration: Collaboration, params: Mapping[str, Any]) -> None:
    if run.target and run.target["purpose"] == "review" and params["number"] != run.target["pull"]:
        raise TabloopError(f"This run reviews #{run.target['pull']}, and no other. Give that number.")
    if is_unattended(run) and params["verdict"] != "comment":
        raise TabloopError("No person checks this review, so the verdict can only be comment.")
    await ReviewDraft.checked(collaboration, run.home, run.pulls_read, params)


async def post_review(run: RunHandle, collaboration: Collaboration, params: Mapping[str, Any]) -> Output:
    """Post it once. An unattended run posts one review of a pull request, whatever it is called with."""
    number = params["number"]
    commit = _reviewed_commit(run.pulls_read, number)
    content = "" if is_unattended(run) else json.dumps([commit, params], sort_keys=True)
    review = await collaboration.submit_review(
        number,
        VERDICTS[params["verdict"]],
        params["body"],
        [LineComment(each["path"], each["line"], each["body"]) for each in params["comments"]],
        commit=commit,
        marker=marker_of(run.id, content),
    )
    return Output(f"The review of {commit[:7]} is posted: {review.url}", {"url": review.url})


def marker_of(run_id: str, content: str = "") -> str:
    return f"review/{hashlib.sha256((run_id + content).encode()).hexdigest()[:16]}"


def _reviewed_commit(read: Mapping[int, str], number: int) -> str:
    if number not in read:
        raise TabloopError(f"You have not read #{number}. Call forge_read_pull({number}) first.")
    return read[number]
