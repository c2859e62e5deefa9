"""`task`: the same loop, one level down, with a conversation of its own in the same log."""

from dataclasses import replace

from tabloop.errors import TabloopError
from tabloop.loop.actions import RunFailure, current_call
from tabloop.loop.steps import pursue
from tabloop.models.base import ContextOverflow
from tabloop.tools.decorator import tool

_PARENTS_ONLY = ("task", "todo_write")


# A replay finds the sub-agent's conversation in the log and goes on from where it was.
@tool(replayable=True)
async def task(goal: str) -> str:
    """Give a self-contained job to a sub-agent with a fresh context. Returns its answer."""
    parent, call = current_call.get()
    tools = {name: tool for name, tool in parent.tools.items() if name not in _PARENTS_ONLY}
    run = replace(parent, parent=call.id, tools=tools)
    try:
        if not run.conversation.messages:
            await run.record("user_message", text=goal)
        return (await pursue(run)).answer or ""
    except ContextOverflow:
        raise TabloopError("The job outgrew the sub-agent's context. Give it a smaller one.") from None
    except Exception as error:
        # The parent would meet the same spent quota or bad key. Left open, this call can be resumed.
        raise RunFailure(error) from None
