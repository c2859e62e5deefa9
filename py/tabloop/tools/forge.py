"""Tools for issues, branches and commits. They are in every prompt, so there are few and they are terse."""

from typing import TYPE_CHECKING, Literal

from tabloop.errors import TabloopError
from tabloop.tools.base import Tool, tool

if TYPE_CHECKING:
    from tabloop.forges.collaboration import Collaboration
    from tabloop.forges.records import Issue

MAX_LISTED = 100


def forge_tools(collaboration: "Collaboration") -> list[Tool]:
    @tool(read_only=True)
    async def forge_list(
        what: Literal["issues", "closed issues", "branches", "commits", "repositories"],
    ) -> str:
        """List from the forge."""
        limit = MAX_LISTED + 1
        if what == "branches":
            lines = [f"{branch.name} {branch.sha[:7]}" for branch in await collaboration.branches(limit)]
        elif what == "commits":
            commits = await collaboration.commits(limit=limit)
            lines = [f"{c.sha[:7]} {c.date[:10]} {c.author}: {c.message}".splitlines()[0] for c in commits]
        elif what == "repositories":
            lines = [repository.name for repository in await collaboration.repositories(limit)]
        else:
            issues = await collaboration.issues(state="open" if what == "issues" else "closed", limit=limit)
            lines = [_heading(issue) for issue in issues]
        lines[MAX_LISTED:] = [f"[Only the first {MAX_LISTED} are listed.]"] if len(lines) == limit else []
        return "\n".join(lines) or f"There are no {what}."

    @tool(read_only=True)
    async def forge_read_issue(number: int) -> str:
        """Read an issue and its comments."""
        issue = await collaboration.issue(number)
        comments = [f"Comment {c.id} by {c.author}:\n{c.body}" for c in await collaboration.comments(number)]
        return "\n\n".join([f"{_heading(issue)} ({issue.state}, by {issue.author})", issue.body, *comments])

    @tool(needs_approval=True)
    async def forge_write_issue(
        number: int | None = None,
        title: str | None = None,
        body: str | None = None,
        state: Literal["open", "closed"] | None = None,
        labels: list[str] | None = None,
    ) -> str:
        """Create an issue, or update `number`."""
        if number is not None:
            issue = await collaboration.update_issue(
                number, title=title, body=body, state=state, labels=labels
            )
        elif title:
            issue = await collaboration.create_issue(title, body or "", labels=labels or ())
        else:
            raise TabloopError("Give a title for a new issue, or the number of the one to update.")
        return f"{_heading(issue)} ({issue.state}) {issue.url}"

    @tool(needs_approval=True)
    async def forge_comment(number: int, body: str, id: int | None = None) -> str:
        """Comment on an issue, or rewrite comment `id`."""
        comment = await (
            collaboration.post_comment(number, body) if id is None else collaboration.update_comment(id, body)
        )
        return f"Comment {comment.id} {comment.url}"

    return [forge_list, forge_read_issue, forge_write_issue, forge_comment]


def _heading(issue: "Issue") -> str:
    return f"#{issue.number} {issue.title}" + "".join(f" [{label}]" for label in issue.labels)
