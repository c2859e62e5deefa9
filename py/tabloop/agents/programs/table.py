"""The programs that speak ACP, and how each is started."""

import json
from collections.abc import Mapping, Sequence

from tabloop.agents.programs.acp import AcpAgent


class Cursor(AcpAgent):
    """Cursor's command-line agent."""

    name = "cursor-agent"
    commands = ("cursor-agent", "agent")
    install = "https://cursor.com/cli"
    sign_in = "cursor_login"

    def arguments(self) -> Sequence[str]:
        return [*self.model_flag(), "acp"]


class GeminiCli(AcpAgent):
    """Google's Gemini CLI."""

    name = "gemini"
    commands = ("gemini",)
    install = "npm install -g @google/gemini-cli"

    def arguments(self) -> Sequence[str]:
        return ["--acp", "--approval-mode", "default", *self.model_flag()]


class OpenCode(AcpAgent):
    """The opencode agent."""

    name = "opencode"
    commands = ("opencode",)
    install = "npm install -g opencode-ai"

    def variables(self) -> Mapping[str, str]:
        # Make it ask for permission and continue after a refusal. By default it does neither.
        asks = dict.fromkeys(("edit", "bash", "webfetch", "websearch"), "ask")
        settings = {
            "permission": asks | {"external_directory": "deny"},
            "experimental": {"continue_loop_on_deny": True},
            **({"model": self.config["model"]} if self.config.get("model") else {}),
        }
        return {"OPENCODE_CONFIG_CONTENT": json.dumps(settings)}
