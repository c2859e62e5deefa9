"""`todo_write`: the agent's checklist. It lives in the run's log, as the details of the latest result."""

from typing import Literal, TypedDict

from tabloop.tools.base import Output
from tabloop.tools.decorator import tool


class Item(TypedDict):
    text: str
    status: Literal["pending", "in_progress", "done"]


@tool(read_only=True)
def todo_write(items: list[Item | str]) -> Output:
    """Show the user your whole checklist for a long job."""
    todos = [Item(text=item, status="pending") if isinstance(item, str) else item for item in items]
    done = sum(item["status"] == "done" for item in todos)
    return Output(f"{done} of {len(todos)} done.", {"todos": todos})
