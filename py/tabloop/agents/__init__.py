"""From an issue to a plan to a pull request, with tabloop's own agent or another."""

from tabloop.agents.base import AgentResult, BaseAgent
from tabloop.agents.events import AgentEvent, AgentEventType
from tabloop.agents.registry import get_registry
from tabloop.agents.workflow.flow import handle_issue

__all__ = ["AgentEvent", "AgentEventType", "AgentResult", "BaseAgent", "get_registry", "handle_issue"]
