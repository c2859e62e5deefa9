"""What all the work on one repository shares: its forge, the user's choices and one spending limit."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tabloop.agents.base import BaseAgent
from tabloop.agents.events import AgentEvent
from tabloop.errors import Denied, TabloopError
from tabloop.forges import open_collaboration, open_forge
from tabloop.forges.address import normalise_config
from tabloop.forges.base import Forge, Repository
from tabloop.hosts import current_host
from tabloop.hosts.store import decode_record, encode_record
from tabloop.loop.config import Approve
from tabloop.models.base import Model


@dataclass(frozen=True)
class WorkflowOptions:
    """The user's choices for the work on issues."""

    agent: BaseAgent | str | None = None
    model: Model | str | None = None
    approve: Approve | None = None
    allow: Sequence[str] = ()
    """Tools that run unasked, as globs. `workflow_files` lets unattended work change CI."""
    on_event: Callable[[AgentEvent], None] | None = None
    max_cost: float | None = None
    unattended: bool = False
    """Ignore comments from people without write access, and refuse changes to CI workflow files."""
    agent_config: Mapping[str, Any] = field(default_factory=dict)


class Project:
    """A repository whose issues are being worked on, with the amount spent and the stored notes."""

    def __init__(self, config: Mapping[str, str], options: WorkflowOptions) -> None:
        self.config, self.options = normalise_config(config), options
        self.collaboration = open_collaboration(self.config)
        self.name = self.collaboration.api.name
        self.spent = 0.0
        self._repository: Repository | None = None

    @cached_property
    def forge(self) -> Forge:
        return open_forge(self.config)

    async def repository(self) -> Repository:
        self._repository = self._repository or await self.collaboration.describe()
        return self._repository

    async def base(self) -> str:
        return self.config.get("branch") or (await self.repository()).default_branch

    async def trusts(self, login: str) -> bool:
        """Whether that is the token's user, or someone with write access."""
        try:
            return await self.collaboration.is_trusted(login)
        except Denied:  # Only those with write access may ask who else has it.
            return False

    @property
    def money_left(self) -> float:
        return math.inf if self.options.max_cost is None else self.options.max_cost - self.spent

    def require_money(self) -> None:
        if self.money_left <= 0:
            raise TabloopError(
                f"The spending limit of ${self.options.max_cost:g} was reached. Raise it with --max-cost."
            )

    def key(self, kind: str, issue: int | str) -> str:
        """The store key, or lock name, for one kind of note about an issue."""
        return f"issues/{self.collaboration.api.http.base_url}/{self.name.lower()}/{issue}/{kind}"

    async def recall(self, kind: str, issue: int) -> dict[str, Any] | None:
        """Load what `note` stored about an issue on this machine."""
        [text] = await current_host().store.get([self.key(kind, issue)])
        return None if text is None else decode_record(text, f"The work on issue #{issue}")

    async def note(self, kind: str, issue: int, note: dict[str, Any] | None) -> None:
        text = None if note is None else encode_record(note)
        await current_host().store.write({self.key(kind, issue): text})
