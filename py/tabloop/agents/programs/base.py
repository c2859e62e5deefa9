"""Finding, starting and stopping an agent's program."""

import asyncio
import json
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from tabloop.agents.config import section_of
from tabloop.agents.prompted import AgentSession, PromptedAgent
from tabloop.errors import NotFound, TabloopError
from tabloop.hosts.cpython.environment import child_environment
from tabloop.hosts.cpython.processes import end_tree, start_process

MAX_LINE_BYTES = 64_000_000  # one JSON message, which can hold a whole file


class Program(NamedTuple):
    """The standard streams of an agent's running process."""

    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    errors: IO[bytes]

    def last_words(self) -> str:
        """The end of its standard error."""
        self.errors.seek(max(0, self.errors.seek(0, 2) - 1000))
        return self.errors.read().decode(errors="replace").strip()


class ProgramAgent(PromptedAgent):
    """An agent that is an external command-line program. Its config may hold `path` and `model`."""

    requires_cli = True
    commands: tuple[str, ...]
    """The names that the program goes by, the likeliest first."""
    install: str

    async def validate_environment(self) -> tuple[bool, str | None]:
        try:
            self._find()
        except NotFound as error:
            return False, str(error)
        return True, None

    def model_flag(self) -> list[str]:
        return ["--model", str(model)] if (model := self.config.get("model")) else []

    @asynccontextmanager
    async def running(
        self, session: AgentSession, arguments: Sequence[str], variables: Mapping[str, str] | None = None
    ) -> AsyncIterator[Program]:
        """Start the program in the session's folder. Leaving the block kills it and its children."""
        if not Path(session.path).is_dir():
            raise NotFound(f"{self.name} works in a folder, and {session.path} is not one. Clone it first.")
        folder = str(Path(session.path).resolve())
        with tempfile.TemporaryFile("a+b") as errors:
            process = await start_process(
                *(self._find(), *arguments),
                cwd=folder,
                env={**child_environment(), "PWD": folder, **(variables or {})},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                limit=MAX_LINE_BYTES,
            )
            assert process.stdin and process.stdout
            try:
                yield Program(process.stdin, process.stdout, errors)
            finally:
                end_tree(process.pid, running=process.returncode is None)
                process.stdin.close()
                with suppress(TimeoutError):  # A detached child may hold the pipe open.
                    await asyncio.wait_for(process.wait(), 2)

    def ended_early(self, program: Program) -> TabloopError:
        said = program.last_words() or "It said nothing."
        return TabloopError(
            f"{self.name} ended before it answered. Check that it runs and is signed in. {said}"
        )

    def _find(self) -> str:
        chosen, search_path = self.config.get("path"), child_environment()["PATH"]
        for command in [str(Path(chosen).expanduser())] if chosen else self.commands:
            if found := shutil.which(command, path=search_path):
                return str(Path(found).absolute())
        missing = f"{chosen} is not a program" if chosen else f"{self.commands[0]} is not on PATH"
        raise NotFound(f"{missing}. Install it ({self.install}), or set {section_of(self.name)}_path.")


async def json_lines(program: Program, prompt: str) -> AsyncIterator[dict[str, Any]]:
    """Send the prompt, and yield each line of output that is a JSON object.

    The prompt goes to standard input: as an argument, it could be too long or be read as a flag.
    """
    program.stdin.write(prompt.encode())
    program.stdin.close()
    async for line in program.stdout:
        with suppress(ValueError):  # banners and warnings
            if isinstance(message := json.loads(line), dict):
                yield message
