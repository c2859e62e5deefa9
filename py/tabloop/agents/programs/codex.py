"""Codex, which has no ACP mode: it prints a stream of JSON."""

from tabloop.agents.events import AgentEventType
from tabloop.agents.programs.base import ProgramAgent, json_lines
from tabloop.agents.prompted import AgentSession
from tabloop.errors import Denied, TabloopError
from tabloop.hosts.cpython.environment import child_environment


class Codex(ProgramAgent):
    """OpenAI's Codex CLI, run with `exec --json` in its own sandbox."""

    name = "codex"
    commands = ("codex",)
    install = "npm install -g @openai/codex"

    async def work(self, session: AgentSession) -> str:
        if self.config.get("unattended") and not self.allows("shell"):
            raise Denied("codex runs commands even to read a file. To use it unattended, add --allow shell.")
        sandbox = "read-only" if session.read_only else "workspace-write"
        arguments = ["exec", "--json", "--skip-git-repo-check", "--sandbox", sandbox, *self.model_flag()]
        if not self.allows("web_fetch"):
            arguments += ["--config", 'web_search="disabled"']
        answer = ""
        async with self.running(session, [*arguments, "-"], self._key()) as program:
            async for message in json_lines(program, session.prompt):
                match message:
                    case {"type": "item.completed", "item": {"type": "agent_message", "text": str(answer)}}:
                        await session.tell(AgentEventType.OUTPUT, answer)
                    case {"type": "item.started", "item": {"type": "command_execution", "command": command}}:
                        await session.tell(AgentEventType.TOOL_USE, command)
                    case {"type": "item.completed", "item": {"type": "file_change", "changes": changes}}:
                        for change in changes:
                            await session.tell(AgentEventType.TOOL_USE, f"{change['kind']} {change['path']}")
                    case {"type": "error", "message": text}:
                        await session.tell(AgentEventType.ERROR, text)
                    case {"type": "turn.failed", "error": {"message": text}}:
                        raise TabloopError(f"{self.name} failed: {text}")
                    case {"type": "turn.completed"}:
                        return answer
            raise self.ended_early(program)

    def _key(self) -> dict[str, str]:
        """`codex exec` reads only CODEX_API_KEY. That would override a login, so a person's run gets none."""
        variables = child_environment()
        key = variables.get("CODEX_API_KEY") or variables.get("OPENAI_API_KEY")
        return {"CODEX_API_KEY": key} if key and self.config.get("unattended") else {}
