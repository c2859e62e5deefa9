"""The `git` tool. Its commands are those of the sandbox's git, and are imported on first use."""

from dataclasses import replace

from tabloop.tools.base import Output, ToolContext, tool


@tool(replayable=True)
async def git(context: ToolContext, args: str) -> Output:
    """Run git with args: status, diff, log, show, blame, grep or restore. It reads any branch, and never \
commits, pushes or switches."""
    return await _run(context, args, is_read_only=False)


@tool(read_only=True)
async def _reading(context: ToolContext, args: str) -> Output:
    """Run git with args: status, diff, log, show, blame or grep. It reads any branch."""
    return await _run(context, args, is_read_only=True)


reading_git = replace(_reading, name="git")
"""For a run that may not change files."""


async def _run(context: ToolContext, args: str, is_read_only: bool) -> Output:
    from tabloop.tools.workbench.git.typed import run_typed

    return await run_typed(context, args, is_read_only)
