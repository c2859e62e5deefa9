"""The queue as MCP tools."""

import json
from collections.abc import Awaitable
from importlib.metadata import version
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from tabloop.errors import TabloopError
from tabloop.tracker.issue import CLASSIFICATIONS, Classification, TrackerIssue, TrackerStatus
from tabloop.tracker.queue import IssueQueue

Text = Annotated[str, Field(pattern=r"\S")]
AgentName = Annotated[Text, Field(description="Your name, for the history")]
Count = Annotated[int, Field(ge=0)]

_LISTED_FIELDS = ("id", "title", "classification", "status", "createdAt")
_NONE_WAITING = "No issues are waiting."


def mcp_server(queue: IssueQueue) -> MCPServer[Any]:
    # Every tool is async: the SDK would run the others in threads, beside the queue's changes.
    server: MCPServer[Any] = MCPServer("tabloop-tracker", version=version("tabloop"), log_level="WARNING")
    reads = server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
    writes = server.tool(structured_output=False)

    @writes
    async def add_issue(
        title: Text, description: str, classification: Classification, agent: AgentName
    ) -> str:
        """Add an issue to the queue."""
        return await _outcome(queue.add(title, description, classification, agent))

    @reads
    async def list_issues(
        status: TrackerStatus | None = None,
        classification: Classification | None = None,
        skip: Count = 0,
        take: Count | None = None,
    ) -> str:
        """List issues, oldest first."""
        issues = queue.find(status, classification)[skip:][:take]
        rows = [{name: issue[name] for name in _LISTED_FIELDS} for issue in issues]
        return json.dumps({"count": len(rows), "issues": rows})

    @reads
    async def peek_next_issue(classifications: Annotated[list[Classification], Field(min_length=1)]) -> str:
        """Show, without claiming it, the oldest waiting issue of the first classification that has one."""
        issue = next(filter(None, (queue.oldest("created", [kind]) for kind in classifications)), None)
        return json.dumps(issue) if issue else _NONE_WAITING

    @writes
    async def get_next_issue(agent: AgentName, classification: Classification | None = None) -> str:
        """Claim the oldest waiting issue."""
        kinds = [classification] if classification else CLASSIFICATIONS
        return await _outcome(queue.claim("in_progress", agent, kinds))

    @writes
    async def renew_claim(issue_id: str, agent: AgentName) -> str:
        """Keep your claim for another `seconds`. If `held` is false, you have lost it: stop the work."""
        try:
            issue = queue.get(issue_id)
        except TabloopError as error:
            raise ToolError(str(error)) from None
        is_held = queue.renew(issue, agent)
        return json.dumps({"held": is_held, "status": issue["status"], "seconds": queue.claim_seconds})

    @writes
    async def return_issue(issue_id: str, comment: str, agent: AgentName) -> str:
        """Put an issue back in the queue, and say why."""
        return await _outcome(queue.move(issue_id, "created", agent, comment))

    @writes
    async def complete_issue(issue_id: str, comment: str, agent: AgentName) -> str:
        """Mark an issue as ready for review, and say what was done."""
        return await _outcome(queue.move(issue_id, "completed", agent, comment))

    @writes
    async def get_next_review_item(agent: AgentName) -> str:
        """Claim the oldest completed issue for review."""
        return await _outcome(queue.claim("in_review", agent), "No issues are waiting for review.")

    @writes
    async def close_issue(
        issue_id: str, resolution: Literal["closed", "rejected"], comment: str, agent: AgentName
    ) -> str:
        """End an issue for good."""
        return await _outcome(queue.move(issue_id, resolution, agent, comment))

    return server


async def _outcome(change: Awaitable[TrackerIssue | None], if_none: str = _NONE_WAITING) -> str:
    try:
        issue = await change
    except TabloopError as error:
        raise ToolError(str(error)) from None
    return json.dumps(issue) if issue else if_none
