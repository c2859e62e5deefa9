"""What an agent reports as it works."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class AgentEventType(StrEnum):
    """The kinds of `AgentEvent`."""

    OUTPUT = "output"
    """Something the agent said."""
    ERROR = "error"
    """Something went wrong, and the work goes on."""
    STATUS = "status"
    TOOL_USE = "tool_use"
    COMPLETION = "completion"
    """The last event of work that succeeded."""
    FAILURE = "failure"
    """The last event of work that did not, with the reason."""
    RESULT = "result"
    """The agent's final answer."""


@dataclass
class AgentEvent:
    """One thing that an agent said or did."""

    type: AgentEventType
    content: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    """The workflow reads `session_id`, and `cost`: US dollars spent since the event before."""

    def __post_init__(self) -> None:
        self.metadata = self.metadata or {}
