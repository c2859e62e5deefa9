"""A scripted run over a workspace. The browser tests send this file into the tab, so it stands alone."""

import json

from tabloop import AgentLoopGitHub, MemoryStore
from tabloop.forges.workspace import WorkspaceForge
from tabloop.fs import FileSystem
from tabloop.models import ScriptedModel
from tabloop.tools import code


async def play(files, calls, *, executable=(), refuse=(), seconds=None):
    """`calls` are `[tool, params]`. Every question gets a yes, unless its name is in `refuse`."""
    store, questions = MemoryStore(), []
    fs = FileSystem(WorkspaceForge(store, files), store=store)
    for path in executable:
        await fs.write_file(path, files[path], executable=True)

    def approve(call):
        questions.append([call.name, call.params])
        return call.name not in refuse

    replies = [f"<action>{json.dumps({'tool': name, 'params': params})}</action>" for name, params in calls]
    model = ScriptedModel([*replies, "<final_answer>done</final_answer>"])
    agent = AgentLoopGitHub("goal", fs=fs, model=model, store=store, approve=approve, commit="review")
    limit = code.PYTHON_SECONDS
    code.PYTHON_SECONDS = seconds or limit
    try:
        assert await agent.run() == "done"
    finally:
        code.PYTHON_SECONDS = limit
    results = [event.data for event in agent.log if event.type == "tool_result"]
    return {
        "results": [result["content"] for result in results],
        "details": [result["details"] for result in results],
        "questions": questions,
        "changes": {change.path: change.status for change in await agent.changes()},
        "patch": (await agent.patch()).decode(errors="replace"),
    }
