"""Tools for issues, pull requests and checks. They are in every prompt, so they are few and terse."""

from typing import TYPE_CHECKING, Any, Literal, TypedDict

from tabloop.errors import TabloopError
from tabloop.text import paragraphs, quoted
from tabloop.tools.base import Output, Tool, ToolContext, tool
from tabloop.tools.writers import heeded, left_out, require_heeded

if TYPE_CHECKING:
    from tabloop.forges.collaboration import Collaboration
    from tabloop.forges.records import Issue, PullRequest

MAX_LISTED = 100


class CommentOnLine(TypedDict):
    """One of the `comments` of `forge_review`. `line` counts in the new file."""

    path: str
    line: int
    body: str


def forge_tools(collaboration: "Collaboration") -> list[Tool]:
    @tool(read_only=True)
    async def forge_list(
        context: ToolContext,
        what: Literal[
            "issues",
            "closed issues",
            "pull requests",
            "closed pull requests",
            "branches",
            "commits",
            "repositories",
        ],
    ) -> str:
        """List what the forge (GitHub or Gitea) has. issues and pull requests are the open ones."""
        limit, authors = MAX_LISTED + 1, []
        if what == "branches":
            lines = [f"{branch.name} {branch.sha[:7]}" for branch in await collaboration.branches(limit)]
        elif what == "commits":
            commits = await collaboration.commits(limit=limit)
            lines = [f"{c.sha[:7]} {c.date[:10]} {c.author}: {c.message}".splitlines()[0] for c in commits]
        elif what == "repositories":
            lines = [repository.name for repository in await collaboration.repositories(limit)]
        elif what.endswith("pull requests"):
            pulls = await collaboration.pull_requests("open" if what == "pull requests" else "closed", limit)
            lines, authors = [_pull_heading(pull) for pull in pulls], [pull.author for pull in pulls]
        else:
            issues = await collaboration.issues(state="open" if what == "issues" else "closed", limit=limit)
            lines, authors = [_heading(issue) for issue in issues], [issue.author for issue in issues]
        more, lines = (
            [f"[Only the first {MAX_LISTED} are listed.]"] * (len(lines) == limit),
            lines[:MAX_LISTED],
        )
        if authors:
            writers = await heeded(context.run, collaboration, authors)
            kept = [line for line, author in zip(lines, authors, strict=False) if author in writers]
            lines = kept + left_out(len(lines) - len(kept))
        return "\n".join(lines + more) or f"There are no {what}."

    @tool(read_only=True)
    async def forge_read_issue(context: ToolContext, number: int) -> Output:
        """Read an issue and its comments."""
        from tabloop.tools.linked_images import with_linked_images

        issue = await collaboration.issue(number)
        await require_heeded(context.run, collaboration, number, issue.author)
        comments = await collaboration.comments(number)
        writers = await heeded(context.run, collaboration, (comment.author for comment in comments))
        kept = [
            quoted("comment", paragraphs(c.body, c.attached), id=str(c.id), author=c.author)
            for c in comments
            if c.author in writers
        ]
        opening = paragraphs(_heading(issue), issue.body, issue.attached)
        texts = [quoted("issue", opening, state=issue.state, author=issue.author), *kept]
        pull = [
            "[This is a pull request. forge_read_pull gives its diff and reviews.]"
        ] * issue.is_pull_request
        output = Output("\n\n".join([*texts, *left_out(len(comments) - len(kept)), *pull]))
        return await with_linked_images(output, collaboration, texts)

    @tool(needs_approval=True, check=_check_issue)
    async def forge_write_issue(
        number: int | None = None,
        title: str | None = None,
        body: str | None = None,
        state: Literal["open", "closed"] | None = None,
        labels: list[str] | None = None,
    ) -> str:
        """Create an issue, or update `number`. body and labels replace all that it had."""
        if number is not None:
            issue = await collaboration.update_issue(
                number, title=title, body=body, state=state, labels=labels
            )
        else:
            issue = await collaboration.create_issue(title or "", body or "", labels=labels or ())
        return f"{_heading(issue)} ({issue.state}) {issue.url}"

    @tool(needs_approval=True, check=_check_comment)
    async def forge_comment(number: int, body: str, id: int | None = None) -> str:
        """Comment on an issue or a pull request, or rewrite comment `id`."""
        comment = await (
            collaboration.post_comment(number, body) if id is None else collaboration.update_comment(id, body)
        )
        return f"Comment {comment.id} {comment.url}"

    return [forge_list, forge_read_issue, forge_write_issue, forge_comment]


def pull_request_tools(collaboration: "Collaboration") -> list[Tool]:
    @tool(read_only=True)
    async def forge_read_pull(context: ToolContext, number: int, path: str = "", page: int = 1) -> Output:
        """Read a pull request with its diff and reviews, or the diff of one path. A long one has pages."""
        from tabloop.tools.pulls.reading import read_pull

        return await read_pull(context, collaboration, number, path, page)

    @tool(read_only=True)
    async def forge_checks(context: ToolContext, ref: str = "") -> str:
        """CI results and failed jobs' logs of your branch, or of a branch, commit or #N."""
        from tabloop.tools.pulls.checks import report_checks

        return await report_checks(context, collaboration, ref)

    async def check_review(params: dict[str, Any], context: ToolContext) -> None:
        from tabloop.tools.pulls import draft

        await draft.check_review(context.run, collaboration, params)

    # A replay finds the review by its marker, and posts no second one.
    @tool(
        needs_approval=True,
        replayable=True,
        scope=lambda params: [f"#{params['number']}"],
        check=check_review,
    )
    async def forge_review(
        context: ToolContext,
        number: int,
        verdict: Literal["comment", "approve", "request_changes"],
        body: str,
        comments: list[CommentOnLine] | None = None,
    ) -> Output:
        """Post a review, after forge_read_pull. A comment's line is as that numbers it."""
        from tabloop.tools.pulls.draft import post_review

        params = {"number": number, "verdict": verdict, "body": body, "comments": comments or []}
        return await post_review(context.run, collaboration, params)

    return [forge_read_pull, forge_checks, forge_review]


async def _check_issue(params: dict[str, Any], _: ToolContext) -> None:
    if "number" in params:
        if len(params) == 1:
            raise TabloopError("Give what is to change: title, body, state or labels.")
    elif not params.get("title", "").strip():
        raise TabloopError("Give a title for a new issue, or the number of the one to update.")
    elif params.get("state") == "closed":
        raise TabloopError("A new issue is open. To close one, give its number.")


async def _check_comment(params: dict[str, Any], _: ToolContext) -> None:
    if not params["body"].strip():
        raise TabloopError("body is empty. Write the comment.")


def _heading(issue: "Issue") -> str:
    return f"#{issue.number} {issue.title}" + "".join(f" [{label}]" for label in issue.labels)


def _pull_heading(pull: "PullRequest") -> str:
    state = "draft" if pull.draft and pull.state == "open" else pull.state
    return f"#{pull.number} {pull.title} ({state}, by {pull.author}, {pull.head} into {pull.base})"
