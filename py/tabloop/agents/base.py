"""The interface that an agent implements, and the result that it returns."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tabloop.agents.events import AgentEvent, AgentEventType
from tabloop.errors import TabloopError


@dataclass
class AgentResult:
    """How a piece of work ended."""

    success: bool
    output: str = ""
    session_id: str | None = None
    branch_name: str | None = None
    pr_url: str | None = None
    error: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.metadata = self.metadata or {}


class BaseAgent(ABC):
    """An agent that plans and implements issues.

    Subclasses write `plan` and `implement`. The workflow gives them a git worktree, and does the pushing.
    """

    name: str = ""
    requires_cli: bool = False

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        self.config = dict(config or {})

    @abstractmethod
    async def plan(self, issue_content: str, repository_path: str) -> AgentResult:
        """Change nothing, and give the plan as the result's `output`."""

    @abstractmethod
    def implement(
        self, issue_content: str, plan_content: str, repository_path: str, issue_number: int, branch_name: str
    ) -> AsyncIterator[AgentEvent]:
        """Change the files, and leave them uncommitted."""

    async def commit(
        self, repository_path: str, issue_number: int, branch_name: str
    ) -> AsyncIterator[AgentEvent]:
        """Commit the changes to `branch_name`."""
        from tabloop.hosts.cpython.git import Git

        try:
            git = await Git.at(repository_path)
            await git.switch(branch_name)
            sha = await git.commit_all(default_message(issue_number))
        except TabloopError as error:
            yield AgentEvent(AgentEventType.FAILURE, str(error))
        else:
            yield committed(sha)

    async def monitor(self, session_id: str) -> AsyncIterator[AgentEvent]:
        """Yield a session's past events, then new ones until it ends. It may run in another process."""
        from tabloop.agents.sessions import follow

        async for event in follow(session_id):
            yield event

    async def validate_environment(self) -> tuple[bool, str | None]:
        """Whether the agent can run here and, if not, why."""
        return True, None


def default_message(issue_number: int) -> str:
    return f"Implement issue #{issue_number}"


def committed(sha: str | None) -> AgentEvent:
    content = f"Committed {sha[:7]}." if sha else "There was nothing to commit."
    return AgentEvent(AgentEventType.COMPLETION, content, {"sha": sha})
