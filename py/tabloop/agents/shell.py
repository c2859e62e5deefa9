"""The `shell` tool, for a folder on this machine. It is no sandbox, so it needs approval."""

import os
from pathlib import Path

from tabloop.errors import TabloopError
from tabloop.hosts.cpython.processes import inherited_environment, supervise
from tabloop.tools.base import Output, Tool, tool

MAX_SECONDS = 600

_TOOLCHAINS = ("VIRTUAL_ENV", "JAVA_HOME", "GOPATH", "CARGO_HOME", "RUSTUP_HOME")


def shell_tool(folder: Path) -> Tool:
    @tool(needs_approval=True, scope=lambda params: [params["command"]])
    async def shell(command: str) -> Output:
        """Run a shell command in the repository's root, and get its output and exit status."""
        program = ["cmd", "/c"] if os.name == "nt" else ["/bin/sh", "-c"]
        env = inherited_environment("HOME", "USERPROFILE", "TMPDIR", *_TOOLCHAINS)
        output, status = await supervise([*program, command], cwd=folder, env=env, seconds=MAX_SECONDS)
        if status is None:
            raise TabloopError(f"The command was stopped after {MAX_SECONDS} seconds.\n{output}")
        return Output(f"{str(output).rstrip()}\nExit status {status}.".lstrip(), is_error=status != 0)

    return shell
