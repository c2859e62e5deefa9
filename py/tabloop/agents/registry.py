"""Agents by name: the built-in ones, those of other packages, and those that a program registers."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from pkgutil import resolve_name
from typing import Any

from tabloop.agents import config as saved
from tabloop.agents.base import BaseAgent
from tabloop.errors import NotFound, TabloopError, did_you_mean
from tabloop.hosts import IN_BROWSER, current_host

ENTRY_POINT_GROUP = "tabloop.agents"

# Imported on use: most cannot load in a tab, and a broken one must not affect the others.
_BUILT_IN = {
    "tabloop": "tabloop.agents.native:TabloopAgent",
    "mock": "tabloop.agents.mock:MockAgent",
    "claude-code": "tabloop.agents.programs.claude_code:ClaudeCode",
    "cursor-agent": "tabloop.agents.programs.table:Cursor",
    "gemini": "tabloop.agents.programs.table:GeminiCli",
    "opencode": "tabloop.agents.programs.table:OpenCode",
    "codex": "tabloop.agents.programs.codex:Codex",
}


class Registry:
    """Maps names to agent classes, and imports each class on first use."""

    def __init__(self) -> None:
        self._default: str | None = None
        self._loaders: dict[str, Callable[[], type[BaseAgent]]] = {
            name: partial(resolve_name, target) for name, target in _BUILT_IN.items()
        }
        if not IN_BROWSER:
            from importlib.metadata import entry_points

            for entry in entry_points(group=ENTRY_POINT_GROUP):
                self._loaders.setdefault(entry.name, entry.load)

    def register(self, name: str, cls: type[BaseAgent], default: bool = False) -> None:
        if not (isinstance(cls, type) and issubclass(cls, BaseAgent)):
            raise TabloopError(f"The agent {name!r} must be a subclass of BaseAgent, not {cls!r}.")
        self._loaders[name] = lambda: cls
        if default:
            self._default = name

    def get(self, name: str | None = None, config: Mapping[str, Any] | None = None) -> BaseAgent:
        """A new agent, with `config` on top of what `tabloop config` has saved for it."""
        name = name or self.default()
        self.require(name)
        try:
            cls = self._loaders[name]()
        except Exception as error:
            raise TabloopError(f"The agent {name} does not load ({error}). Reinstall its package.") from error
        agent = cls({**saved.for_agent(name), **(config or {})})
        if not agent.name:
            agent.name = name
        return agent

    def list_agents(self) -> list[str]:
        return list(self._loaders)

    def is_registered(self, name: str) -> bool:
        return name in self._loaders

    def default(self) -> str:
        chosen = self._default or current_host().environment.get("TABLOOP_AGENT", "").strip()
        return chosen or str(saved.value("agent.default"))

    def require(self, name: str) -> None:
        if not self.is_registered(name):
            hint = did_you_mean(name, self._loaders)
            raise NotFound(f"There is no agent {name!r}.{hint} The agents are {', '.join(self._loaders)}.")


@cache
def get_registry() -> Registry:
    return Registry()
