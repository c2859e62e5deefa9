"""The scripted demo: prepared replies that drive the real tools."""

import asyncio
import json
from typing import Any

from tabloop.models.base import Model, OnDelta, Prompt, Reply, ToolResult, Usage
from tabloop.models.tag_parser import TagParser

CHARS_PER_PIECE = 12
SECONDS_PER_PIECE = 0.025

_PLAN = ("Run the tests", "Find the cause", "Fix it and test again")


def _action(tool: str, **params: Any) -> str:
    return f"<action>{json.dumps({'tool': tool, 'params': params})}</action>"


def _checklist(done: int) -> str:
    statuses = ["done"] * done + ["in_progress"] + ["pending"] * len(_PLAN)
    items = [{"text": text, "status": status} for text, status in zip(_PLAN, statuses, strict=False)]
    return _action("todo_write", items=items)


_MIDDLE = "    middle = len(ordered) // 2\n"
_ODD = "    return ordered[middle]\n"
_EVEN = "    if len(ordered) % 2 == 0:\n        return (ordered[middle - 1] + ordered[middle]) / 2\n"

_SCRIPT = [
    (
        "",
        "<thought>I will run the tests first, to see what fails.</thought>"
        + _checklist(0)
        + _action("run_tests"),
    ),
    (
        "1 failed",
        "<thought>`median([4, 1, 3, 2])` gives 3, and should give 2.5. Let me read it.</thought>"
        + _action("fs_search", query="def median")
        + _action("fs_read", path="tinystats.py"),
    ),
    (
        "return ordered[middle]",
        "<thought>An even count has two middle values, and the code takes only the upper one.</thought>"
        + _checklist(2)
        + _action("fs_edit", path="tinystats.py", old=_MIDDLE + _ODD, new=_MIDDLE + _EVEN + _ODD)
        + _action("run_tests"),
    ),
    ("4 passed", _checklist(3)),
    (
        "",
        "<final_answer>I fixed `median` in `tinystats.py`: for an even count it now gives the mean of "
        "the two middle values. **All 4 tests pass.** The change awaits your review.</final_answer>",
    ),
]
"""Each reply, after what the last tool must have said for that reply to be true."""

_OFF_SCRIPT = (
    "<final_answer>The tools did not give what this script expects, so it ends here. If you have committed "
    "the fix already, undo that commit to play it again.</final_answer>"
)


class DemoModel(Model):
    """Finds its place from the conversation, so it goes on after a reload."""

    name = "scripted"

    @property
    def settings(self) -> dict[str, str]:
        return {"model": self.name, "script": "demo"}

    async def reply(self, prompt: Prompt, on_delta: OnDelta) -> Reply:
        played = sum(isinstance(message, Reply) for message in prompt.messages)
        results = [message.content for message in prompt.messages if isinstance(message, ToolResult)]
        expected, text = next(iter(_SCRIPT[played:]), ("", _OFF_SCRIPT))
        if expected not in "".join(results[-1:]):
            text = _OFF_SCRIPT
        parser = TagParser(on_delta)
        for start in range(0, len(text), CHARS_PER_PIECE):
            parser.feed(text[start : start + CHARS_PER_PIECE])
            await asyncio.sleep(SECONDS_PER_PIECE)
        return parser.finish()

    async def cost(self, usage: Usage) -> float:
        return 0.0
