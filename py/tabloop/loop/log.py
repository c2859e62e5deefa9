"""A run in the store: its append-only events, its staged changes and a summary for lists."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from tabloop.errors import Busy, NotFound, StorageError
from tabloop.fs import Stage
from tabloop.hosts.secrets import redact, redact_piece
from tabloop.hosts.store import FORMAT_VERSION, Store, is_locked, newer_format
from tabloop.loop.events import Event, EventType
from tabloop.loop.state import RunState, Totals

Listener = Callable[[Event], None]

_as_json = json.JSONEncoder(default=str).encode

_CHANGES_SUMMARY = ("run_start", "model_reply", "approval", "commit", "run_end")
_UNREADABLE: dict[str, Any] = {
    "status": "failed",
    "started": 0,
    "updated": 0,
    "place": None,
    "staged": 0,
    "totals": Totals().as_json(),
}


class RunLog:
    def __init__(self, store: Store, run_id: str) -> None:
        self.store, self.id = store, run_id
        self.events: list[Event] = []
        self.state = RunState()
        self.stage: Stage | None = None
        """Once set, what changes in it is stored in the same transaction as the next event."""
        self.listeners: list[Listener] = []
        self._unsaved: list[tuple[Event, bytes]] = []
        self._withheld: tuple[str | None, str, str] = (None, "", "")
        """The parent, kind and text of the end of the last delta, if a key may begin there."""
        self._saving = asyncio.Lock()
        self._locking = asyncio.Lock()
        self._lock = AsyncExitStack()
        self._holders = 0

    def add(self, type: EventType, data: dict[str, Any], parent: str | None = None) -> None:
        """Append an event. Nothing may act on it until `save` has returned."""
        self._release_withheld()
        event = self._event(type, data, parent)
        text = _as_json(event)
        if (clean := redact(text)) != text or "NaN" in text or "Infinity" in text:
            event = Event(json.loads(clean, parse_constant=lambda _: None))  # JSON has no such numbers.
            text = json.dumps(event)
        self.events.append(event)
        self.state.apply(event)
        self._unsaved.append((event, text.encode()))

    def notice(self, kind: str, text: str, **more: Any) -> None:
        self.add("notice", {"kind": kind, "text": text, **more})

    async def save(self) -> None:
        """Store what was added, with the staged changes. After a failure, the next call tries it again."""
        async with self._saving:
            batch, records = self._unsaved[:], self.stage.unsaved() if self.stage else {}
            writes: dict[str, bytes | None] = {self._key(event["seq"]): text for event, text in batch}
            writes |= {f"staged/{self.id}/{name}": record for name, record in records.items()}
            if records or any(event["type"] in _CHANGES_SUMMARY for event, _ in batch):
                writes[f"runs/{self.id}"] = json.dumps(await self._summary()).encode()
            if writes:
                await self.store.write(writes)
            del self._unsaved[: len(batch)]
            if self.stage and records:
                self.stage.mark_saved(records)
        for event, _ in batch:
            self.announce(event)

    def show(self, type: EventType, data: dict[str, Any], parent: str | None = None) -> None:
        """Tell the listeners of a passing `text`, without storing it."""
        if self.listeners:
            self.announce(self._event(type, data | {"text": redact(data["text"])}, parent))

    def stream(self, parent: str | None, kind: str, text: str) -> None:
        """Show a piece of a reply. A key that is split between pieces is hidden all the same."""
        if not self.listeners:
            return
        if self._withheld[:2] != (parent, kind):
            self._release_withheld()
        text, rest = redact_piece(self._withheld[2] + text)
        self._withheld = (parent, kind, rest)
        if text:
            self.show("delta", {"kind": kind, "text": text}, parent)

    def announce(self, event: Event) -> None:
        for listener in tuple(self.listeners):
            try:
                listener(event)
            except Exception as error:  # Raised here, it would pass for the model's or a tool's failure.
                report = {"message": f"A listener of run {self.id} failed", "exception": error}
                asyncio.get_running_loop().call_exception_handler(report)

    async def load(self) -> None:
        stored = await self.store.scan(f"events/{self.id}/")
        if not stored:
            raise NotFound(f"There is no run {self.id} here. Take an id from the list of past runs.")
        self.adopt([Event(_decode(text, self.id)) for text in stored.values()])

    def adopt(self, events: list[Event]) -> None:
        self.events, self.state, self.stage, self._unsaved = events, RunState(), None, []
        for event in events:
            self.state.apply(event)

    async def staged_records(self) -> dict[str, bytes]:
        prefix = f"staged/{self.id}/"
        return {key.removeprefix(prefix): value for key, value in (await self.store.scan(prefix)).items()}

    async def catch_up(self) -> None:
        """Take up what another tab or process has added since this one looked."""
        async with self._locking:
            if not self._holders:
                await self._catch_up()

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Be the run's only writer. Tasks that share this object share the lock."""
        try:
            async with self._locking:
                if not self._holders:
                    await self._acquire()
                    await self._catch_up()
                self._holders += 1
            try:
                yield
            finally:
                self._holders -= 1
        finally:
            async with self._locking:
                if not self._holders:
                    await self._lock.aclose()

    async def _acquire(self) -> None:
        try:
            await self._lock.enter_async_context(self.store.lock(_lock_name(self.id)))
        except Busy:
            await asyncio.sleep(0.1)  # `is_held` takes the lock for an instant, to look.
            await self._lock.enter_async_context(self.store.lock(_lock_name(self.id)))

    async def _catch_up(self) -> None:
        saved = len(self.events) - len(self._unsaved)
        last, unseen = await self.store.get([self._key(saved - 1), self._key(saved)])
        deleted = saved and last is None
        if unseen is not None or deleted:
            await self.load()

    def _release_withheld(self) -> None:
        (parent, kind, text), self._withheld = self._withheld, (None, "", "")
        if text:
            self.show("delta", {"kind": kind, "text": text}, parent)

    def _event(self, type: EventType, data: dict[str, Any], parent: str | None) -> Event:
        event = Event(
            v=FORMAT_VERSION, run=self.id, seq=len(self.events), time=time.time(), type=type, data=data
        )
        if parent:
            event["parent"] = parent
        return event

    def _key(self, seq: int) -> str:
        return f"events/{self.id}/{seq:08}"

    async def _summary(self) -> dict[str, Any]:
        staged = len(self.stage.paths) if self.stage else 0
        if self.stage is None and self.state.setup["place"]:  # Not opened, and so as it was.
            [before] = await self.store.get([f"runs/{self.id}"])
            staged = _listed(self.id, before)["staged"] if before else 0
        return {
            "v": FORMAT_VERSION,
            "id": self.id,
            "goal": self.state.setup["goal"],
            "status": self.state.status,
            "started": self.events[0].time,
            "updated": self.events[-1].time,
            "place": self.state.setup["place"],
            "staged": staged,
            "totals": self.state.totals.as_json(),
        }


async def list_runs(store: Store) -> list[dict[str, Any]]:
    """Newest first."""
    runs = []
    for key, text in (await store.scan("runs/")).items():
        run_id = key.removeprefix("runs/")
        run = _listed(run_id, text)
        if run["status"] == "running" and not await is_held(store, run_id):
            run["status"] = "stopped"
        runs.append(run)
    return sorted(runs, key=lambda run: -run["started"])


async def is_held(store: Store, run_id: str) -> bool:
    """Whether any tab or process is working on the run now."""
    return await is_locked(store, _lock_name(run_id))


async def delete_run(store: Store, run_id: str) -> None:
    async with store.lock(_lock_name(run_id)):
        # The summary goes last, so that a deletion cut short stays in the list and can be repeated.
        await store.drop(f"staged/{run_id}/")
        await store.drop(f"events/{run_id}/")
        await store.write({f"runs/{run_id}": None})


def _lock_name(run_id: str) -> str:
    return f"run {run_id}"


def _listed(run_id: str, summary: bytes) -> dict[str, Any]:
    try:
        return _decode(summary, run_id)
    except StorageError as error:  # One unreadable run must not hide the others.
        return _UNREADABLE | {"id": run_id, "goal": str(error)}


def _decode(text: bytes, run_id: str) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(text)
        version = record["v"]
    except (ValueError, KeyError, TypeError):
        raise StorageError(f"Run {run_id} is damaged and cannot be opened. Delete it to go on.") from None
    if version > FORMAT_VERSION:
        raise newer_format(f"Run {run_id}", version)
    return record
