"""A scripted run with MCP servers. It stands alone, to be sent into a tab or run as a script."""

import asyncio
import json
import sys

from tabloop import AgentLoop, MemoryStore
from tabloop.models import ScriptedModel
from tabloop.tools.mcp import toolboxes_from


async def play(servers, calls=(), *, refuse=(), toolboxes=None, **options):
    """`calls` are `[tool, params]`. Every question gets a yes, unless its name is in `refuse`."""
    questions = []

    def approve(call):
        questions.append(call.name)
        return call.name not in refuse

    replies = [f"<action>{json.dumps({'tool': name, 'params': params})}</action>" for name, params in calls]
    model = ScriptedModel([*replies, "<final_answer>done</final_answer>"])
    toolboxes = toolboxes_from(json.dumps({"mcpServers": servers})) if toolboxes is None else toolboxes
    agent = AgentLoop(
        "goal", [], model=model, store=MemoryStore(), approve=approve, toolboxes=toolboxes, **options
    )
    assert await agent.run() == "done"
    results = [event.data for event in agent.log if event.type == "tool_result"]
    return {
        "offered": [tool.name for tool in model.prompts[0].tools],
        "results": [result["content"] for result in results],
        "failed": [result["is_error"] for result in results],
        "images": [
            [image["name"], image["mime"], agent.image(image["sha"]).hex()]
            for result in results
            for image in result.get("images", ())
        ],
        "notices": [event.data["text"] for event in agent.log if event.type == "notice"],
        "questions": questions,
        "export": agent.export("json"),
    }


if __name__ == "__main__" and sys.platform != "emscripten":
    calls, url = sys.argv[1:]
    print(json.dumps(asyncio.run(play({"s": {"url": url}}, json.loads(calls)))))
