"""Runs the real git on a bare clone, or on a work tree whose files may be anything that an agent wrote."""

import asyncio
import os
import subprocess
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from tabloop.errors import TabloopError
from tabloop.hosts.cpython.environment import child_environment
from tabloop.hosts.cpython.processes import end_tree, start_process
from tabloop.hosts.secrets import redact

# Turn hooks off: a relative hooks path in the user's config would run scripts from the work tree.
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.quotePath": "false",
    "core.safecrlf": "false",
    "log.showSignature": "false",
}
NOBODY = {"user.name": "tabloop", "user.email": "tabloop@users.noreply.invalid"}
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
    index: Path | None = None
    """An index file to use in place of the repository's own."""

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
            if not self.folder.is_dir():
                raise TabloopError(f"The folder {self.folder} was deleted while in use. Try again.") from None
            raise TabloopError(
                "git is not on PATH. Install it: Gogs needs it, as does every agent but tabloop's own."
            ) from None
        try:
            output, errors = await process.communicate(input)
        except asyncio.CancelledError:
            end_tree(process.pid, running=process.returncode is None)
            await process.wait()
            raise
        if process.returncode:
            said = redact(errors.decode(errors="replace").strip())
            raise GitFailed(f"git {arguments[0]} failed: {said}", output.decode(errors="replace"))
        return output

    async def names(self, *arguments: str) -> list[str]:
        """The fields of an output that ends each one with a NUL, as `-z` does."""
        return (await self(*arguments)).split("\0")[:-1]

    @asynccontextmanager
    async def with_index_of(self, tree: str | None) -> AsyncIterator["Git"]:
        """This git with a temporary index that holds `tree`. The repository's own index is left alone."""
        with tempfile.TemporaryDirectory(prefix="tabloop-index-") as folder:
            git = replace(self, index=Path(folder, "index"))
            await git("read-tree", tree or "--empty")
            yield git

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

    async def as_author(self, *arguments: str, input: bytes = b"") -> str:
        """Run a command that makes commits, with a fallback author if git has none configured."""
        identity = self.identity or ({} if await self.has_author() else NOBODY)
        return await replace(self, settings={**self.settings, **identity})(*arguments, input=input)

    async def has_author(self) -> bool:
        return bool(await self.find("config", "user.email") and await self.find("config", "user.name"))

    def _environment(self) -> dict[str, str]:
        inherited = child_environment().items()
        variables = {name: value for name, value in inherited if name not in _LOCATORS}
        variables |= {"GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
        if self.git_dir:
            variables |= {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.folder)}
        if self.index:
            variables["GIT_INDEX_FILE"] = str(self.index)
        first = int(variables.get("GIT_CONFIG_COUNT") or 0)
        for number, (key, value) in enumerate({**_SETTINGS, **self.settings}.items(), first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            variables["GIT_CONFIG_COUNT"] = str(number + 1)
        return variables


class GitFailed(TabloopError):
    """git ran, and ended with an error. `output` is its standard output."""

    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output
