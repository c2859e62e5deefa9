"""A run on a workspace, and a colleague who commits to the same one."""

import pytest

from tabloop import AgentLoop, AgentLoopGitHub, Conflict, MemoryStore
from tabloop.models import ScriptedModel
from tests.core.scripts import action, answer, logged
from tests.core.workspace import contents, workspace

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def lines(**changed):
    """`LINES`, with `_2="x"` replacing line 2."""
    return "".join(f"{changed.get(f'_{number}', f'line {number}')}\n" for number in range(1, 21))


class Session:
    def __init__(self, files, **options):
        self.store = MemoryStore()
        self.colleague = workspace(files, self.store)
        options = {"commit": "review", "model": ScriptedModel([])} | options
        self.agent = AgentLoopGitHub("Tidy up", fs=workspace(files, self.store), store=self.store, **options)

    async def play(self, *replies):
        """Have the model give these replies, then an answer. Gives the results of its calls."""
        before = len(logged(self.agent, "tool_result"))
        self.agent.model = ScriptedModel([*replies, answer()])
        await (self.agent.send("Go on") if self.agent.log else self.agent.run())
        return [result["content"] for result in logged(self.agent, "tool_result")[before:]]

    async def push(self, path, content):
        await self.colleague.refresh()
        if await self.colleague.exists(path):
            await self.colleague.read_file(path)
        await (
            self.colleague.delete_file(path) if content is None else self.colleague.write_file(path, content)
        )

    async def reload(self, **options):
        self.agent = await AgentLoop.resume(self.agent.id, store=self.store, **options)

    async def changes(self):
        return {change.path: change.status for change in await self.agent.changes()}

    async def committed(self):
        await self.colleague.refresh()
        return {path: data.decode("latin-1") for path, data in (await contents(self.colleague)).items()}


def edit(number, text, path="a", old=None):
    return action("fs_edit", path=path, old=f"{old or f'line {number}'}\n", new=f"{text}\n")


async def in_conflict(*calls):
    run = Session({"a": LINES})
    await run.play(*calls)
    await run.push("a", lines(_2="theirs", _19="theirs too"))
    with pytest.raises(Conflict):
        await run.agent.commit()
    return run
