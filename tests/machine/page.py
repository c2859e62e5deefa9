"""The page's end of a run, on CPython: the same operations, through the same table."""

import asyncio
import secrets

from tabloop import MemoryStore
from tabloop.worker import handles
from tabloop.worker.dispatch import perform


class Died(BaseException):
    """The process is gone. No handler in the product may outlive this."""


class MortalStore(MemoryStore):
    """Takes `writes_left` more durable writes, and then none until that is set to None."""

    writes_left = None

    async def write(self, writes, *, durable=True):
        if self.writes_left == 0:
            raise Died
        if self.writes_left and durable:
            self.writes_left -= 1
        await super().write(writes, durable=durable)


class Run:
    def __init__(self, play, model, config=None, id=None):
        """A new run on `config`, or the stored run `id`. `play` runs a coroutine."""
        self.play, self.id, self.log = play, id or secrets.token_hex(5), []
        self.options = {"model": model, "allow": ["run_python"], "toolboxes": []}
        self.handle = {"key": secrets.token_hex(5), "id": self.id, "options": self.options}
        if config:
            self.handle |= {"kind": "github", "goal": "Work"}
            self.handle["options"] = self.options | {"commit": "review", "fs": {"config": config}}

    def __call__(self, method, *args):
        async def call():
            params = {"handle": self.handle | {"seen": len(self.log)}, "method": method, "args": args}
            return await asyncio.create_task(perform("runs.call", params, self))

        return self.play(call())

    def reload(self):
        """Python starts afresh, and the page knows only the run's id."""
        handles.opened_by_key.clear()
        self.log, self.handle = [], {"key": secrets.token_hex(5), "id": self.id, "options": self.options}
        self("refresh")

    def logged(self, type):
        return [event.data for event in self.log if event.type == type]

    def emit(self, news):
        if news.get("stored"):
            self.log[news["event"].seq :] = [news["event"]]

    async def ask(self, name, *args):
        raise AssertionError(f"The page was asked to {name}.")
