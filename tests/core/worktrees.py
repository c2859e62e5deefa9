"""Using tools and worktrees without a run."""

import json

from tabloop import MemoryStore
from tabloop.errors import Denied
from tabloop.tools.base import Output, RunHandle, ToolContext
from tabloop.tools.builtin import built_in_tools


class Author:
    """Calls tools on a worktree of its own as a run would, with nobody to ask."""

    def __init__(self, fs):
        self.worktree, self.read = fs.new_worktree(), set()
        self.run = RunHandle(str(id(self)), MemoryStore(), at_end=lambda _: None)
        self.tools = {tool.name: tool for tool in built_in_tools()}

    async def call(self, name, /, **params):
        async def refuse(name, params, scope=()):
            raise Denied(f"{name} was denied.")

        await self.worktree.branch.open()
        context = ToolContext(
            self.worktree, None, refuse, self.read.__contains__, None, self.run, show=lambda _: None
        )
        result = await self.tools[name].execute(params, context)
        output = result if isinstance(result, Output) else Output(result)
        if (seen := output.seen) and seen["start"] == 0 and seen["end"] == seen["lines"]:
            self.read.add(seen["sha"])
        return output

    async def commit(self, name, /, **params):
        """Call a tool, and commit what it stages."""
        output = await self.call(name, **params)
        await self.worktree.commit(self.worktree.messages[0] if any(self.worktree.messages) else "Change")
        return output


def stored(worktree):
    """Its records as they come back from JSON, and the content that they name."""
    records, content = worktree.take_records()
    return json.loads(json.dumps(records)), content


async def restored(fs, records, content):
    """A worktree on `fs`, as after a reload."""

    async def load(shas):
        return {sha: content[sha] for sha in shas if sha in content}

    worktree = fs.new_worktree()
    await worktree.restore(records, load)
    return worktree
