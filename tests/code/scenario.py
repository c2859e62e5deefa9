"""A scripted run over a workspace. The browser tests send this file into the tab, with tests/clock.py."""

import json

from tabloop import AgentLoopGitHub, MemoryStore
from tabloop.forges.workspace import WorkspaceForge
from tabloop.fs import FileSystem
from tabloop.models import ScriptedModel
from tabloop.tools import code
from tests.clock import held_limit


async def play(files, calls, *, executable=(), refuse=(), seconds=None, time_up_at=None):
    """`calls` are `[tool, params]`. Every question gets a yes, unless its name is in `refuse`.

    A number in place of a file's content is its size.

    With `seconds=HELD_SECONDS`, the time limit ends when the code has printed `time_up_at`.
    """
    store, questions = MemoryStore(), []
    files = {path: bytes(each) if isinstance(each, int) else each for path, each in files.items()}
    fs = FileSystem(WorkspaceForge(store, files), store=store)
    for path in executable:
        await fs.write_file(path, files[path], executable=True)

    def approve(call):
        questions.append([call.name, call.params])
        return call.name not in refuse

    replies = [f"<action>{json.dumps({'tool': name, 'params': params})}</action>" for name, params in calls]
    model = ScriptedModel([*replies, "<final_answer>done</final_answer>"])
    agent = AgentLoopGitHub("goal", fs=fs, model=model, store=store, approve=approve, commit="review")
    limit, printed = code.PYTHON_SECONDS, []

    def look(event):
        nonlocal time_up_at
        printed.append(event.data["text"] if event.type == "tool_output" else "")
        if time_up_at and time_up_at in "".join(printed):
            time_up_at = None
            expire()

    agent.watch(look)
    code.PYTHON_SECONDS = seconds or 240
    try:
        with held_limit() as expire:
            assert await agent.run() == "done"
    finally:
        code.PYTHON_SECONDS = limit
    results = [event.data for event in agent.log if event.type == "tool_result"]
    return {
        "results": [result["content"] for result in results],
        "failed": [result["is_error"] for result in results],
        "images": [
            [image["name"], image["mime"], agent.image(image["sha"]).hex()]
            for result in results
            for image in result.get("images", ())
        ],
        "questions": questions,
        "changes": {change.path: change.status for change in await agent.changes()},
        "patch": (await agent.patch()).decode(errors="replace"),
    }
