"""The `skill` tool. What it does is in `instructions/`, which is imported on use."""

from tabloop.tools.base import Output, ToolContext, tool
from tabloop.tools.instructions import open_source


@tool(read_only=True)
async def skill(
    context: ToolContext, name: str, arguments: str = "", file: str = "", offset: int = 0
) -> Output:
    """Load a listed skill or rule, to follow it. file reads one of its other files."""
    from tabloop.tools.instructions.loading import load

    source = await open_source(context.memory or context.worktree)
    return await load(source, name, arguments, file, offset, context.max_chars)
