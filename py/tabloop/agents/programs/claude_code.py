"""Claude Code, which has no ACP mode: it prints a stream of JSON."""

from typing import Any

from tabloop.agents.events import AgentEventType
from tabloop.agents.programs.base import ProgramAgent, json_lines
from tabloop.agents.prompted import AgentSession
from tabloop.agents.sessions import tool_line
from tabloop.errors import TabloopError


class ClaudeCode(ProgramAgent):
    """Anthropic's Claude Code, run with `--print`."""

    name = "claude-code"
    commands = ("claude",)
    install = "npm install -g @anthropic-ai/claude-code"

    async def work(self, session: AgentSession) -> str:
        async with self.running(session, self._arguments(session.read_only)) as program:
            async for message in json_lines(program, session.prompt):
                if message.get("type") == "assistant":
                    for block in message["message"]["content"]:
                        await _tell(session, block)
                elif message.get("type") == "result":
                    await session.tell(AgentEventType.STATUS, "", cost=message.get("total_cost_usd"))
                    if message.get("is_error"):
                        errors = " ".join(message.get("errors", [message["subtype"]]))
                        raise TabloopError(f"{self.name} failed: {message.get('result') or errors}")
                    return str(message.get("result", ""))
            raise self.ended_early(program)

    def _arguments(self, read_only: bool) -> list[str]:
        """The command line. It enables only tools that are allowed already, since `--print` cannot ask."""
        allowed = []
        if self.allows("shell") and not read_only:
            allowed.append("Bash")
        if self.allows("web_fetch"):
            allowed.append("WebFetch")
        tools = ["Read", "Glob", "Grep", *([] if read_only else ["Edit", "Write"]), *allowed]
        arguments = ["--print", "--verbose", "--output-format", "stream-json", *self.model_flag()]
        arguments += ["--permission-mode", "acceptEdits", "--tools", ",".join(tools)]
        if allowed:
            arguments += ["--allowedTools", ",".join(allowed)]
        if not self.allows("shell"):  # a repository's hooks and MCP servers are commands too
            arguments += ["--strict-mcp-config", "--settings", '{"disableAllHooks": true}']
        if limit := self.config.get("max_cost"):
            arguments += ["--max-budget-usd", f"{limit:f}"]
        return arguments


async def _tell(session: AgentSession, block: dict[str, Any]) -> None:
    if block["type"] == "text":
        await session.tell(AgentEventType.OUTPUT, block["text"])
    elif block["type"] == "tool_use":
        await session.tell(AgentEventType.TOOL_USE, tool_line(block["name"], block["input"]))
