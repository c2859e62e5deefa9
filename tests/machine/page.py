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


class Tab:
    def __init__(self, play):
        """`play` runs a coroutine."""
        self.play = play

    def perform(self, operation, params):
        async def call():
            return await asyncio.create_task(perform(operation, params, self))

        return self.play(call())

    async def ask(self, name, *args):
        raise AssertionError(f"The page was asked to {name}.")


class Run(Tab):
    def __init__(self, play, model, config=None, id=None):
        """A new run on `config`, or the stored run `id`."""
        super().__init__(play)
        self.id, self.log = id or secrets.token_hex(5), []
        self.options = {"model": model, "allow": ["run_python"], "toolboxes": [], "commit": "review"}
        self.handle = {"key": secrets.token_hex(5), "id": self.id, "options": self.options}
        if config:
            self.handle |= {"kind": "github", "goal": "Work"}
            self.handle["options"] = self.options | {"fs": {"config": config}}

    def __call__(self, method, *args, **options):
        handle = self.handle | {"seen": len(self.log)}
        return self.perform(
            "runs.call", {"handle": handle, "method": method, "args": args, "options": options}
        )

    def send_in_mode(self, text, mode):
        handle = self.handle | {"seen": len(self.log), "options": self.handle["options"] | {"mode": mode}}
        return self.perform("runs.call", {"handle": handle, "method": "send", "args": [text]})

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
