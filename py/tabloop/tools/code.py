"""The tools that run code. It runs on a copy of the repository, and what it writes there is staged."""

import shutil
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tabloop.errors import TabloopError
from tabloop.hosts import IN_BROWSER
from tabloop.tools.base import Output, Tool, ToolContext, tool

if TYPE_CHECKING:
    from tabloop.tools.workbench.workbench import Workbench

PYTHON_SECONDS, SHELL_SECONDS, TEST_SECONDS = 60.0, 300.0, 300.0

_IN_THE_TAB = (
    "Run Bash in a sandbox, from the repository's root. Files it writes there are staged; /tmp and "
    "installed packages last, cd and variables do not. It has the usual text tools, python, pytest, pip, "
    "ruff, node (also TypeScript), npm, pnpm, yarn, npx, Vitest, Jest, Mocha, tsc, ESLint, Prettier, and "
    "git, which never commits. Dependencies install themselves. It has no network, compilers, native "
    "programs or other languages. timeout is in seconds."
)

# Only the tab's sandbox keeps code from the user's files and keys.
_runs_code: dict[str, Any] = {"needs_approval": not IN_BROWSER, "replayable": IN_BROWSER}


@tool(**_runs_code)
async def run_python(context: ToolContext, code: str, timeout: float | None = None) -> Output:
    """Run a Python script in the repository's root. Files it writes are edits; variables do not last. \
timeout is in seconds."""
    _require(code, "code")
    return await _workbench(context).call(context, ["run_python"], timeout or PYTHON_SECONDS, code)


@tool(**_runs_code)
async def run_tests(context: ToolContext, args: str | list[str] = "", timeout: float | None = None) -> Output:
    """Run the project's tests with its own runner, which gets args (paths, flags). Says which failures are \
new. timeout is in seconds."""
    from tabloop.tools.workbench.testing import run

    return await run.run_tests(context, args, timeout or TEST_SECONDS)


@tool(**_runs_code, scope=lambda params: [params["command"]])
async def shell(
    context: ToolContext, command: str, timeout: float | None = None, background: bool = False
) -> Output:
    """Run Bash on the user's machine, in a copy of the repository. Files it writes there are edits. cd and \
variables do not last, and it gets no input. timeout is in seconds. With background, you get an id for \
shell_output."""
    _require(command, "command")
    if "\0" in command:
        raise TabloopError("command holds a NUL character. Write it as an escape, as in printf '\\0'.")
    argv, workbench = ["bash", "-c", command], _workbench(context)
    if background:
        id = await workbench.start(context, argv)
        return Output(f"Started. Its id is {id}. Call shell_output before you answer, to keep its files.")
    return await workbench.call(context, argv, timeout or SHELL_SECONDS)


@tool
async def shell_output(context: ToolContext, id: str | int, stop: bool = False) -> Output:
    """Read a background command's new output, or stop it."""
    return await _workbench(context).follow(context, str(id), stop)


def code_tools() -> list[Tool]:
    if not IN_BROWSER:
        return [run_python, run_tests, *([shell, shell_output] if shutil.which("bash") else [])]
    properties = {name: each for name, each in shell.schema["properties"].items() if name != "background"}
    in_the_tab = replace(shell, description=_IN_THE_TAB, schema=shell.schema | {"properties": properties})
    return [run_python, run_tests, in_the_tab]


def _require(text: str, name: str) -> None:
    if not text.strip():
        raise TabloopError(f"{name} is empty, so nothing ran.")


def _workbench(context: ToolContext) -> "Workbench":
    from tabloop.tools.workbench.workbench import Workbench

    return Workbench.of(context)
