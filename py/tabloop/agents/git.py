"""Runs git on one work tree, whose files may be anything that an agent wrote."""

import asyncio
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from tabloop.agents.environment import child_environment
from tabloop.errors import TabloopError
from tabloop.hosts.cpython.processes import end_tree, start_process
from tabloop.hosts.secrets import redact

# Turn hooks off: a relative hooks path in the user's config would run scripts from the work tree.
_SETTINGS = {"core.hooksPath": os.devnull, "core.fsmonitor": "false", "core.quotePath": "false"}
_NOBODY = {"user.name": "tabloop", "user.email": "tabloop@users.noreply.invalid"}
_LOCATORS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


@dataclass(frozen=True)
class Git:
    """Runs git commands in one folder, with hooks turned off and no secrets in the environment."""

    folder: Path
    git_dir: Path | None = None
    """Passed as GIT_DIR, because an agent could rewrite the worktree's `.git` file."""
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Passed in the environment, so they reach neither a config file nor a command line."""
    identity: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    async def at(cls, path: str) -> "Git":
        if not Path(path, ".git").exists():
            raise TabloopError(f"{path} is not the top folder of a git repository. Clone one there first.")
        return cls(Path(path))

    async def __call__(self, *arguments: str, input: bytes = b"") -> str:
        return (await self.output(*arguments, input=input)).decode(errors="surrogateescape").rstrip("\n")

    async def output(self, *arguments: str, input: bytes = b"") -> bytes:
        try:
            process = await start_process(
                *("git", *arguments),
                cwd=self.folder,
                env=self._environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except FileNotFoundError:
            raise TabloopError(
                "git is not on PATH. Install it, or use an agent that needs no clone."
            ) from None
        try:
            output, errors = await process.communicate(input)
        except asyncio.CancelledError:
            end_tree(process.pid, running=process.returncode is None)
            await process.wait()
            raise
        if process.returncode:
            raise GitFailed(f"git {arguments[0]} failed: {redact(errors.decode(errors='replace').strip())}")
        return output

    async def find(self, *arguments: str) -> str | None:
        """Run git and return its output, or None if it exits with an error."""
        try:
            return await self(*arguments)
        except GitFailed:
            return None

    async def resolve(self, ref: str) -> str | None:
        return await self.find("rev-parse", "--verify", "--quiet", "--end-of-options", ref)

    async def switch(self, branch: str) -> None:
        """Go to `branch`, creating it if need be. Uncommitted changes come along."""
        if await self("branch", "--show-current") != branch:
            exists = await self.resolve(f"refs/heads/{branch}")
            await self("switch", *(["--end-of-options", branch] if exists else ["--create", branch]))

    async def commit_all(self, message: str) -> str | None:
        """Commit every change. Returns the SHA, or None if nothing changed."""
        await self("add", "--all")
        if not await self("diff", "--cached", "--name-only"):
            return None
        await self.as_author("commit", "--quiet", "--cleanup=whitespace", "--file=-", input=message.encode())
        return await self("rev-parse", "HEAD")

    async def as_author(self, *arguments: str, input: bytes = b"") -> None:
        """Run a command that makes commits, with a fallback author if git has none configured."""
        known = await self.find("config", "user.email") and await self.find("config", "user.name")
        identity = self.identity or ({} if known else _NOBODY)
        await replace(self, settings={**self.settings, **identity})(*arguments, input=input)

    def _environment(self) -> dict[str, str]:
        inherited = child_environment().items()
        variables = {name: value for name, value in inherited if name not in _LOCATORS}
        variables |= {"GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
        if self.git_dir:
            variables |= {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.folder)}
        first = int(variables.get("GIT_CONFIG_COUNT") or 0)
        for number, (key, value) in enumerate({**_SETTINGS, **self.settings}.items(), first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            variables["GIT_CONFIG_COUNT"] = str(number + 1)
        return variables


class GitFailed(TabloopError):
    """git ran, and ended with an error."""
