"""The contestants. All get the same model and file tools, and bring their own loop and prompt."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from bench.peers import import_peer
from tabloop import AgentLoopGitHub, MemoryStore, TabloopError, Tool
from tabloop.fs import FileSystem
from tabloop.models import get_model
from tabloop.models.providers import PROVIDERS, key_from_environment
from tabloop.tools.arguments import checked_arguments
from tabloop.tools.files import FILE_TOOLS
from tests.core.worktrees import Author


@dataclass
class Attempt:
    answer: str = ""
    requests: int = 0
    input: int = 0
    output: int = 0
    transcript: list[str] = field(default_factory=list)


async def tabloop(goal: str, fs: FileSystem, settings: dict[str, str], steps: int) -> Attempt:
    """With every built-in tool, as `tabloop run` offers them. Nobody is there to approve running code."""
    options = dict(settings)
    model = get_model(options.pop("model"), **options)
    agent = AgentLoopGitHub(goal, fs=fs, model=model, max_iterations=steps, store=MemoryStore())
    attempt = Attempt()
    try:
        attempt.answer = await agent.run()
    except TabloopError as error:
        attempt.answer = f"Error: {error}"
    for event in agent.log:
        data = event.data
        attempt.requests += event.type in ("model_reply", "compaction") or data.get("kind") == "retry"
        if event.type == "model_reply":
            calls = (f"{call['name']}({call['params']})" for call in data["calls"])
            attempt.transcript.append(" ".join(filter(None, [data["thought"], data["text"], *calls])))
        elif event.type in ("tool_result", "notice"):
            attempt.transcript.append(f"-> {data.get('content') or data.get('text')}")
    attempt.input, attempt.output = agent.totals["input"], agent.totals["output"]
    return attempt


async def smolagents(
    goal: str, fs: FileSystem, settings: dict[str, str], steps: int, kind: str, **options: str
) -> Attempt:
    library, attempt = import_peer("smolagents"), Attempt()

    class CountedModel(library.OpenAIModel):
        def generate(self, *arguments: Any, **options: Any) -> Any:
            attempt.requests += 1
            message = super().generate(*arguments, **options)
            attempt.input += message.token_usage.input_tokens
            attempt.output += message.token_usage.output_tokens
            return message

    provider, _, model_id = settings["model"].partition(":")
    key = settings.get("api_key") or key_from_environment(PROVIDERS[provider], settings["base_url"])
    # It reaches every provider through that provider's Chat Completions endpoint.
    address = settings["base_url"] + ("/openai" if provider.startswith("gemini") else "")
    author = Author(fs)
    tools = [as_smolagents_tool(library, tool, author) for tool in FILE_TOOLS]
    model = CountedModel(model_id, address, key or "none")
    agent = getattr(library, kind)(tools, model, verbosity_level=-1, **options)
    # Out of steps, it would send one request more than tabloop gets.
    agent.provide_final_answer = lambda *_: library.ChatMessage("assistant", "Error: Out of steps")
    try:
        attempt.answer = str(await asyncio.to_thread(agent.run, goal, max_steps=steps))
    except library.AgentError as error:
        attempt.answer = f"Error: {error}"
    for step in agent.memory.steps:
        if isinstance(step, library.ActionStep):
            attempt.transcript += [
                str(step.model_output or step.tool_calls),
                f"-> {step.error or step.observations}",
            ]
    return attempt


def as_smolagents_tool(library: Any, tool: Tool, author: Author) -> Any:
    loop, properties = asyncio.get_running_loop(), tool.schema["properties"]

    class Wrapped(library.Tool):
        name, description, output_type = tool.name, tool.description, "string"
        skip_forward_signature_validation = True

        def forward(self, *arguments: Any, **named: Any) -> str:
            params = checked_arguments(tool, dict(zip(properties, arguments, strict=False)) | named)
            return asyncio.run_coroutine_threadsafe(author.commit(tool.name, **params), loop).result().content

    Wrapped.inputs = {
        name: {"type": schema.get("type", "any"), "description": schema.get("description", name)}
        | ({} if name in tool.schema.get("required", ()) else {"nullable": True})
        for name, schema in properties.items()
    }
    return Wrapped()


AGENTS: dict[str, Callable[..., Any]] = {
    "tabloop": tabloop,
    "smolagents": partial(smolagents, kind="CodeAgent"),
    "smolagents-markdown": partial(smolagents, kind="CodeAgent", code_block_tags="markdown"),
    "smolagents-json": partial(smolagents, kind="ToolCallingAgent"),
}
