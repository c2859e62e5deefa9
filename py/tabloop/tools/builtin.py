"""The list of built-in tools, and those that are too small for a file of their own."""

from typing import Literal, TypedDict

from tabloop.tools.base import Output, Tool, ToolContext, tool
from tabloop.tools.code import code_tools
from tabloop.tools.files import FILE_TOOLS
from tabloop.tools.skills import skill
from tabloop.tools.web import web_fetch


class Item(TypedDict):
    text: str
    status: Literal["pending", "in_progress", "done"]


# The checklist lives in the run's log, as the details of the latest result.
@tool(read_only=True)
async def todo_write(items: list[Item | str]) -> Output:
    """Show the user your whole checklist for a long job."""
    todos = [Item(text=item, status="pending") if isinstance(item, str) else item for item in items]
    done = sum(item["status"] == "done" for item in todos)
    return Output(f"{done} of {len(todos)} done.", {"todos": todos})


# A replay finds the sub-agent's conversation in the log and goes on from where it was.
@tool(replayable=True)
async def task(context: ToolContext, goal: str) -> str:
    """Give a self-contained job to a sub-agent with a fresh context. Returns its answer."""
    return await context.delegate(goal)


def built_in_tools(*, files_only: bool = False) -> list[Tool]:
    return [*FILE_TOOLS] if files_only else [*FILE_TOOLS, *code_tools(), todo_write, task, web_fetch, skill]
