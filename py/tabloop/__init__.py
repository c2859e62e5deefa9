"""A coding agent that lives in a browser tab, or a terminal, and works on a GitHub repository."""

from tabloop.errors import Conflict, NotFound, TabloopError
from tabloop.fs import GitHubFileSystem
from tabloop.hosts.store import MemoryStore
from tabloop.loop.agent import AgentLoop, AgentLoopGitHub
from tabloop.loop.config import Approval
from tabloop.tools.base import Tool, tool

__all__ = [
    "AgentLoop",
    "AgentLoopGitHub",
    "Approval",
    "Conflict",
    "GitHubFileSystem",
    "MemoryStore",
    "NotFound",
    "TabloopError",
    "Tool",
    "tool",
]
