"""Each contestant's loop with a scripted model and an empty tool. It runs on CPython and in the tab."""

import gc
import json
import time
from collections.abc import Awaitable, Callable
from statistics import median
from typing import Any

Run = Callable[[], Awaitable[Any]]

calls: list[int] = []


def tabloop(steps: int) -> Run:
    from tabloop import AgentLoop, MemoryStore, tool
    from tabloop.models import ScriptedModel

    @tool
    def note(number: int) -> str:
        """Note a number."""
        calls.append(number)
        return "ok"

    actions = (json.dumps({"tool": "note", "params": {"number": number}}) for number in range(1, steps))
    model = ScriptedModel([*(f"<action>{action}</action>" for action in actions), "done"])
    return AgentLoop("Count", [note], model=model, max_iterations=steps, store=MemoryStore()).run


def smolagents(steps: int) -> Run:
    import smolagents
    from smolagents.models import ChatMessage, ChatMessageToolCall, ChatMessageToolCallFunction

    class Note(smolagents.Tool):
        name, description, output_type = "note", "Note a number.", "string"
        inputs = {"number": {"type": "integer", "description": "Any."}}  # noqa: RUF012

        def forward(self, number: int) -> str:
            calls.append(number)
            return "ok"

    script = [ChatMessageToolCallFunction({"number": number}, "note") for number in range(1, steps)]
    replies = enumerate([*script, ChatMessageToolCallFunction({"answer": "done"}, "final_answer")])

    class Scripted(smolagents.Model):
        def generate(self, *_: Any, **__: Any) -> Any:
            index, function = next(replies)
            return ChatMessage("assistant", "", [ChatMessageToolCall(function, str(index), "function")])

    agent = smolagents.ToolCallingAgent([Note()], Scripted(), max_steps=steps, verbosity_level=-1)

    async def run() -> Any:
        return agent.run("Count")

    return run


def pydantic_ai(steps: int) -> Run:
    from pydantic_ai import Agent, ModelResponse, RequestUsage, TextPart, ToolCallPart, UsageLimits
    from pydantic_ai.models.function import FunctionModel

    async def note(number: int) -> str:
        """Note a number."""
        calls.append(number)
        return "ok"

    parts = iter(
        [*(ToolCallPart("note", {"number": number}) for number in range(1, steps)), TextPart("done")]
    )

    async def reply(*_: Any) -> Any:
        # Given no usage, it would estimate one from the whole history, which a real model never costs it.
        return ModelResponse([next(parts)], usage=RequestUsage(input_tokens=1, output_tokens=1))

    agent = Agent(FunctionModel(reply), tools=[note])
    return lambda: agent.run("Count", usage_limits=UsageLimits(request_limit=None))


async def per_step(contestant: Callable[[int], Run], steps: int, rounds: int) -> float:
    """Median microseconds, after a short run that loads whatever is loaded on use."""
    await contestant(5)()
    times = []
    for _ in range(rounds):
        run = contestant(steps)
        calls.clear()
        gc.collect()
        began = time.perf_counter()
        await run()
        times.append((time.perf_counter() - began) / steps * 1e6)
        assert calls == list(range(1, steps)), "The loop did not take every step"
    return median(times)
