"""What the loop itself costs: time per step, and the tokens of its built-in prompt."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

from bench import loops
from bench.boot import local_app, profile, run_bare
from bench.peers import PYDANTIC_AI, SMOLAGENTS, import_peer
from bench.real_model import MODELS
from bench.report import Row, at_most, growth
from tabloop import AgentLoopGitHub, MemoryStore, Tool
from tests.chromium import python, start_console
from tests.core.workspace import workspace
from tests.core.worktrees import Author
from tests.standins.model import KEY, MODEL, model_server

SOURCE = Path(loops.__file__).read_text()


def loop_on_cpython() -> list[Row]:
    import_peer("smolagents")
    import_peer("pydantic_ai")
    return _rows("CPython", lambda name, *size: asyncio.run(loops.per_step(getattr(loops, name), *size)))


def loop_in_the_tab() -> list[Row]:
    peers = {"smolagents": SMOLAGENTS, "pydantic_ai": PYDANTIC_AI}
    with local_app(*peers.values()) as server, profile() as browser:
        page = browser.new_page()
        page.goto(server.url + "blank.html")
        start_console(page)

        def measure(name: str, steps: int, rounds: int) -> float:
            source = f"{SOURCE}\nawait per_step({name}, {steps}, {rounds})"
            return (
                run_bare(browser, server, peers[name], source)["value"]
                if name in peers
                else python(page, source)
            )

        return _rows("tab", measure)


def _rows(host: str, measure: Callable[[str, int, int], float]) -> list[Row]:
    # They take turns, since a shared machine's speed drifts by more than the margins.
    runs = [("tabloop", 25, 7), ("tabloop", 250, 3), ("smolagents", 250, 3), ("tabloop", 2500, 1)]
    turns = [[measure(*run) for run in runs] for _ in range(9)]
    short, ours, smolagents, long = map(median, zip(*turns, strict=True))
    what = f"Loop overhead per step at 250 steps, {host}"
    return [
        at_most(f"{what} (smolagents)", ours, smolagents, "µs", 0.25),
        at_most(f"{what} (pydantic-ai)", ours, measure("pydantic_ai", 250, 1), "µs", 1),
        at_most(f"{what} (ours at 25)", ours, short, "µs", 1.3),
        growth(f"A run of 2,500 steps, {host}", long * 2.5, ours / 4, "ms"),
    ]


def prompt_tokens() -> list[Row]:
    """Each one's first request as a server receives it, with all our built-in tools, in one tokenizer."""
    tokenizer = import_peer("tokenizers").Tokenizer.from_pretrained(MODELS["smollm2"].repository).compile()
    smolagents = import_peer("smolagents")

    async def first_requests() -> None:
        for protocol in ("native", "tags"):
            model = server.model(protocol=protocol)
            agent = AgentLoopGitHub("Go", fs=workspace({"README.md": ""}), model=model, store=MemoryStore())
            await agent.run()
        tools = [_described_to(smolagents, tool) for tool in Author(agent.fs).tools.values()]
        theirs = smolagents.OpenAIModel(MODEL, f"{server.url}/v1", KEY)
        with suppress(smolagents.AgentError):  # Only its request matters, and the stand-in can only stream.
            smolagents.ToolCallingAgent(tools, theirs, verbosity_level=-1).run("Go")

    with model_server() as server:
        server.respond = lambda request: "Done."
        asyncio.run(first_requests())
    native, tags, theirs = (
        len(tokenizer.encode(_prompt_text(sent.body)).ids) for sent in server.requests[:3]
    )
    return [
        at_most("Built-in prompt with tool schemas (smolagents)", native, theirs, "tokens", 1),
        at_most("The same in the tag protocol (smolagents)", tags, theirs, "tokens", 1),
    ]


def _described_to(smolagents: Any, tool: Tool) -> Any:
    """A tool of smolagents' with the same name, description and parameters. It is never called."""

    class Described(smolagents.Tool):
        name, description, output_type = tool.name, tool.description, "string"
        skip_forward_signature_validation = True

    Described.inputs = {
        name: {"type": schema.get("type", "any"), "description": schema.get("description", name)}
        | ({} if name in tool.schema.get("required", ()) else {"nullable": True})
        for name, schema in tool.schema["properties"].items()
    }
    return Described()


def _prompt_text(body: dict) -> str:
    contents = (message["content"] for message in body["messages"])
    texts = [each if isinstance(each, str) else "".join(part["text"] for part in each) for each in contents]
    return "\n".join([*texts, *(json.dumps(tool) for tool in body.get("tools", ()))])
