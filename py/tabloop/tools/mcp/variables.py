"""Filling in `${…}`, in the forms of Claude Code, Cursor and VS Code."""

import os
import re
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from tabloop.errors import TabloopError
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.hosts.secrets import register_secret
from tabloop.tools.mcp.document import JsonObject
from tabloop.tools.mcp.keys import register_keys

# Other forms, such as ${PWD##*/}, are for a shell that the entry starts.
_VARIABLE = re.compile(
    r"""\$\{ (?: (?P<kind>\w+) [:.] (?=\w) )? (?P<name> (?(kind) [^{}:]+ | (?:\w[\w./-]*|/) ))
        (?: :- (?P<default> (?: \$\{[^{}]*\} | [^}] )* ) | :\? [^}]* )? \}
    | \$\{\{ [^{}]* \}\}""",
    re.VERBOSE,
)
_IN_A_TAB = "A tab has no variables: write the value itself"


@dataclass
class TypedInputs:
    """The inputs that a person is asked for, once each. The answers are kept in memory only."""

    ask: Callable[[str, JsonObject], Awaitable[str]]
    """It is given an input's id and its definition. "" is no answer."""
    missing: dict[str, JsonObject] = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)

    async def ask_for_missing(self) -> bool:
        """True if there is a new answer."""
        new = {id: await self.ask(id, about) for id, about in self.missing.items() if id not in self.answers}
        self.answers |= new
        return any(new.values())


typed_inputs: ContextVar[TypedInputs | None] = ContextVar("typed_inputs", default=None)
"""Set where there is someone to ask."""


@dataclass(frozen=True)
class Variables:
    """What the values in one configuration may refer to."""

    folder: Path | None = None
    """The workspace. A tab has none."""
    file: Path | None = None
    inputs: Mapping[str, JsonObject] = field(default_factory=dict)
    entry_env: Mapping[str, str | None] = field(default_factory=dict)
    """A program's own variables, which its arguments may name, as those of mcp-remote do."""
    literal: bool = False
    """The values are final, because another program has filled them in."""

    def fill(self, text: str) -> str:
        return text if self.literal else _VARIABLE.sub(self._value, text)

    @property
    def claude_folders(self) -> dict[str, str]:
        """The variables that Claude Code gives to the programs that it starts."""
        folders = {"CLAUDE_PROJECT_DIR": self.folder}
        if self.file and self.file.name == ".mcp.json":
            folders["CLAUDE_PLUGIN_ROOT"] = self.file.parent
        return {name: str(path) for name, path in folders.items() if path}

    def _value(self, match: re.Match[str]) -> str:
        kind, name, default = match.group("kind", "name", "default")
        if kind in ("input", "user_config"):
            return self._input(name, default)
        if not name or kind not in (None, "env", "localEnv", "workspaceFolder"):
            raise TabloopError(f"Only another program can fill in {match[0][:60]}. Write the value itself.")
        name = "workspaceFolder" if kind == "workspaceFolder" else name
        value = (not kind or kind == name) and self._predefined().get(name)
        value = value or current_host().environment.get(name, self.entry_env.get(name))
        if not value and default is not None:
            value = self.fill(default)
        if value is None:
            cure = _IN_A_TAB if IN_BROWSER else "Set it"
            raise TabloopError(f"The variable {name} is not set. {cure}, or write ${{{name}:-default}}.")
        register_keys(name, value)
        return value

    def _predefined(self) -> dict[str, str]:
        if not self.folder:
            return {}
        return {
            **self.claude_folders,
            **dict.fromkeys(("workspaceFolder", "workspaceRoot", "cwd"), str(self.folder)),
            **dict.fromkeys(("pathSeparator", "/"), os.sep),
            "workspaceFolderBasename": self.folder.name,
            "userHome": str(Path.home()),
        }

    def _input(self, name: str, default: str | None) -> str:
        """VS Code asks for these. The prefix keeps an input named github_token from taking GITHUB_TOKEN."""
        about = self.inputs.get(name, {})
        variable = "TABLOOP_INPUT_" + re.sub(r"[^A-Z0-9]+", "_", name.upper())
        typed = typed_inputs.get()
        given = current_host().environment.get(variable) or (typed and typed.answers.get(name))
        if (value := given or about.get("default", default)) is None:
            if typed:
                typed.missing[name] = about
            what = f" ({str(about['description'])[:200]})" if about.get("description") else ""
            cure = f"Write its value in place of ${{input:{name}}}" if IN_BROWSER else f"Set {variable}"
            raise TabloopError(f"It needs the input {name}{what}. {cure}.")
        if not given:
            # Without `inputs`, so that a default that names itself ends.
            value = Variables(self.folder, self.file).fill(str(value))
        if about.get("password"):
            register_secret(value.strip())
        register_keys(name, value)
        return str(value)
