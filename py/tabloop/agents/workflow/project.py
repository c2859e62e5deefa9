"""What all the work on one repository shares: its forge, the user's choices and one spending limit."""

import math
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from tabloop.agents.base import BaseAgent
from tabloop.agents.events import AgentEvent
from tabloop.agents.registry import get_registry
from tabloop.agents.workflow.labels import has_label
from tabloop.errors import NotFound, TabloopError
from tabloop.forges import open_collaboration
from tabloop.forges.address import normalise_config
from tabloop.forges.base import Repository
from tabloop.fs import FileSystem, GitHubFileSystem
from tabloop.hosts import current_host
from tabloop.hosts.store import decode_record, encode_record
from tabloop.loop.agent import AgentLoopGitHub
from tabloop.loop.config import Approve
from tabloop.loop.events import CommitMode
from tabloop.loop.log import RunLog
from tabloop.models.base import Model
from tabloop.tools.base import Rule, Target


class NotReady(TabloopError):
    """The user's own set-up keeps the agent from starting. That is no news for an issue's readers."""

    kind = "not_ready"


@dataclass(frozen=True)
class WorkflowOptions:
    """The user's choices for the work on issues."""

    agent: BaseAgent | str | None = None
    model: Model | str | None = None
    approve: Approve | None = None
    review: Callable[[AgentLoopGitHub], Awaitable[None]] | None = None
    """Shows a run's changes to a person, who commits them, discards them or leaves them waiting."""
    yes: bool = False
    """Commit without asking, even changes that wait for review."""
    allow: Sequence[str] = ()
    """Tools that run unasked, as globs. `workflow_files` lets unattended work change CI."""
    on_event: Callable[[AgentEvent], None] | None = None
    max_cost: float | None = None
    unattended: bool = False
    """Ignore comments from people without write access, and refuse changes to CI workflow files."""
    agent_config: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Assignment:
    """What an agent is asked to do, and where."""

    name: str
    """Of the folder, if the agent needs one."""
    title: str
    base: str
    target: Target
    content: str
    plan: str = ""
    read_to: str = "0/"
    """How far `content` quotes the comments, as a `Position`."""


class Project:
    """A repository whose issues are being worked on, with the amount spent and the stored notes."""

    def __init__(self, config: Mapping[str, str], options: WorkflowOptions) -> None:
        self.config, self.options = normalise_config(config), options
        self.collaboration = open_collaboration(self.config)
        self.name = self.collaboration.name
        self.spent = 0.0
        self._repository: Repository | None = None

    async def repository(self) -> Repository:
        self._repository = self._repository or await self.collaboration.describe()
        return self._repository

    async def base(self) -> str:
        return self.config.get("branch") or (await self.repository()).default_branch

    def file_system(self, branch: str) -> FileSystem:
        return GitHubFileSystem(self.config | {"branch": branch})

    async def trusts(self, login: str) -> bool:
        """Whether that is the token's user, or someone with write access."""
        return bool(await self.collaboration.trusted_among([login]))

    def agent(self) -> BaseAgent:
        """The one that the caller made, or else a new one."""
        options = self.options
        if isinstance(options.agent, BaseAgent):
            return options.agent
        return get_registry().get(options.agent, self.agent_config)

    @property
    def agent_config(self) -> dict[str, Any]:
        given = {name: getattr(self.options, name) for name in ("model", "approve", "allow", "unattended")}
        config = given | dict(self.options.agent_config)
        return {name: value for name, value in config.items() if value is not None}

    @property
    def commit_mode(self) -> CommitMode:
        return "review" if self.options.review and not self.options.yes else "end"

    def policy(self, labels: Iterable[str]) -> list[Rule]:
        options = self.options
        may_change_ci = any(fnmatchcase("workflow_files", pattern) for pattern in options.allow)
        rules: dict[Rule, bool] = {
            "only_documentation": has_label(labels, "documentation"),
            "only_writers": options.unattended,
            "no_workflow_files": options.unattended and not may_change_ci,
        }
        return [rule for rule, holds in rules.items() if holds]

    @property
    def money_left(self) -> float:
        return math.inf if self.options.max_cost is None else self.options.max_cost - self.spent

    def require_money(self) -> None:
        if self.money_left <= 0:
            raise NotReady(
                f"The spending limit of ${self.options.max_cost:g} was reached. Raise it with --max-cost."
            )

    def key(self, kind: str, issue: int) -> str:
        """The store key, or lock name, for one kind of note about an issue."""
        return f"issues/{self.collaboration.api_url}/{self.name.lower()}/{issue}/{kind}"

    async def recall(self, kind: str, issue: int) -> dict[str, Any] | None:
        """Load what `note` stored about an issue on this machine."""
        [text] = await current_host().store.get([self.key(kind, issue)])
        return None if text is None else decode_record(text, f"The work on issue #{issue}")

    async def note(self, kind: str, issue: int, note: dict[str, Any] | None) -> None:
        text = None if note is None else encode_record(note)
        await current_host().store.write({self.key(kind, issue): text})

    async def latest_run(self, purpose: str, issue: int) -> RunLog | None:
        """The log of the run that is noted under its purpose, unless the user has deleted it."""
        if not (noted := await self.recall(purpose, issue)):
            return None
        log = RunLog(current_host().store, noted["run"])
        try:
            await log.load()
        except NotFound:
            return None
        return log
