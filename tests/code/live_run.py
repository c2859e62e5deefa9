"""A run that makes one call at a time, as it is told. The browser tests send this file into the tab."""

import asyncio
import json
import time

from tabloop import AgentLoopGitHub, MemoryStore
from tabloop.forges.workspace import WorkspaceForge
from tabloop.fs import FileSystem
from tabloop.models import ScriptedModel


class ToldModel(ScriptedModel):
    def __init__(self):
        super().__init__([])
        self.context_window = 100_000_000
        self.next_reply = asyncio.Queue()

    async def reply(self, prompt, on_delta):
        return await ScriptedModel([await self.next_reply.get()]).reply(prompt, on_delta)


class LiveRun:
    async def start(self, files, executable=(), refuse=(), store=None):
        self.store, self.questions, self.streamed = store or MemoryStore(), [], []
        self.fs = FileSystem(WorkspaceForge(MemoryStore(), files), store=self.store)
        for path in executable:
            await self.fs.write_file(path, files[path], executable=True)

        def approve(call):
            self.questions.append([call.name, call.params])
            return call.name not in refuse

        self.model, self.results = ToldModel(), asyncio.Queue()
        options = {"store": self.store, "approve": approve, "commit": "review", "max_iterations": 100_000}
        self.agent = AgentLoopGitHub("goal", fs=self.fs, model=self.model, **options)
        self.agent.watch(self.hear)
        self.running = asyncio.ensure_future(self.agent.run())
        return self

    def hear(self, event):
        if event.type == "tool_result":
            self.results.put_nowait(event.data)
        elif event.type == "tool_output":
            self.streamed.append(event.data["text"])

    def begin(self, tool, params):
        self.model.next_reply.put_nowait(f"<action>{json.dumps({'tool': tool, 'params': params})}</action>")

    async def call(self, tool, params):
        began = time.monotonic()
        self.begin(tool, params)
        result = asyncio.ensure_future(self.results.get())
        await asyncio.wait([result, self.running], return_when=asyncio.FIRST_COMPLETED)
        if not result.done():
            raise RuntimeError(f"The run ended: {self.running.result()}")
        return [result.result()["content"], result.result()["is_error"], time.monotonic() - began]

    async def until_streamed(self, text):
        while text not in "".join(self.streamed):
            await asyncio.sleep(0.02)

    def follow_up(self):
        """Send a message to a run that has stopped."""
        self.results = asyncio.Queue()
        self.running = asyncio.ensure_future(self.agent.send("Go on."))

    async def changes(self):
        return {change.path: change.status for change in await self.agent.changes()}

    async def text(self, path):
        return (await (await self.agent.worktree()).content(path)).decode(errors="replace")

    async def stop(self):
        self.agent.stop()
        await self.running
