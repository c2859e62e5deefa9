"""A run in the store.

events/RUN/SEQ     its events, which are only ever appended
content/RUN/SHA    the files and images that they name
runs/RUN           a summary for lists, derived from the events
names/RUN          the name that the user gave it. It is outside the log, so that it needs no lock
said/RUN           its messages and replies, derived from the events when runs are searched
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Literal, NamedTuple, cast, overload

from tabloop.errors import Busy, TabloopError
from tabloop.forges.base import Entry, blob_sha
from tabloop.fs.staged import Records, StagedRecord, count_changes
from tabloop.fs.worktree import Worktree
from tabloop.hosts.secrets import redact, redact_piece
from tabloop.hosts.store import FORMAT_VERSION, Store
from tabloop.loop.catalog import (
    MAX_NAME_CHARS,
    damaged_run,
    decode_stored,
    lock_name,
    missing_run,
    run_name,
    stored_name,
)
from tabloop.loop.events import (
    ApprovalData,
    CommitData,
    Compaction,
    Event,
    EventOf,
    ImagePart,
    ModelReply,
    Notice,
    RunEnd,
    RunStart,
    ToolOutcome,
    ToolStart,
    UserText,
)
from tabloop.loop.state import RunState

Listener = Callable[[Event], None]

_as_json = json.JSONEncoder(default=str).encode

IMPORTED = ""
"""The `run` of the `forked` notice that ends an import: the original is not here."""

_CHANGES_SUMMARY = ("run_start", "user_message", "model_reply", "approval", "commit", "notice", "run_end")
_releasing: dict[str, "asyncio.Task[str]"] = {}
"""By run, the task that has been stopped or has ended, and still holds the run's lock while it tidies up."""


class Stream(NamedTuple):
    """Where pieces of text go: the type of their events, and the rest of the data."""

    type: Literal["delta", "tool_output"]
    about: dict[str, str]
    parent: str | None


class Origin(NamedTuple):
    """What tells a copy of a run from its original."""

    how: Literal["fork", "import"]
    run: str
    """The original, if it is in this store."""
    first_message: str = ""
    """The first that the user sent to the copy."""


class RunLog:
    """One run's events, the state that they fold to, and the lock that makes someone their only writer."""

    def __init__(self, store: Store, run_id: str) -> None:
        self.store, self.id = store, run_id
        self.events: list[Event] = []
        self.state = RunState()
        self.worktree: Worktree | None = None
        """Once set, what changes in it is recorded in the next event."""
        self.images: dict[str, bytes] = {}
        """Those that the events name, by SHA."""
        self.name: str | None = None
        """The one that the user had given it when it was loaded."""
        self.listeners: list[Listener] = []
        self.toolbox_warnings: set[str] = set()
        """Those of its last start in this process."""
        self._loaded_files: dict[str, bytes] = {}
        """By SHA, the content that was staged when the run was loaded."""
        self._origin: Origin | None = None
        self._unsaved: list[tuple[Event, bytes]] = []
        self._unsaved_beside: dict[str, bytes | None] = {}
        """Content, and a migration's writes. They are stored in one transaction with the next events."""
        self._withheld: tuple[Stream | None, str] = (None, "")
        """The end of the last piece that was streamed, if a key may begin there."""
        self._saving = asyncio.Lock()
        self._locking = asyncio.Lock()
        self._lock = AsyncExitStack()
        self._holders = 0

    @property
    def start(self) -> RunStart:
        """The latest `run_start`, of a run that has begun."""
        if self.state.start is None:
            raise TabloopError("This run has not started, so it has no changes. Run it first.")
        return self.state.start

    @overload
    def add(self, type: Literal["run_start"], data: RunStart) -> None: ...
    @overload
    def add(self, type: Literal["user_message"], data: UserText, parent: str | None = None) -> None: ...
    @overload
    def add(self, type: Literal["model_reply"], data: ModelReply, parent: str | None) -> None: ...
    @overload
    def add(self, type: Literal["approval"], data: ApprovalData, parent: str | None) -> None: ...
    @overload
    def add(self, type: Literal["tool_start"], data: ToolStart, parent: str | None) -> None: ...
    @overload
    def add(self, type: Literal["tool_result"], data: ToolOutcome, parent: str | None) -> None: ...
    @overload
    def add(self, type: Literal["commit"], data: CommitData) -> None: ...
    @overload
    def add(self, type: Literal["compaction"], data: Compaction, parent: str | None) -> None: ...
    @overload
    def add(
        self,
        type: Literal["notice"],
        data: Notice,
        parent: str | None = None,
        *,
        files: Records | None = None,
    ) -> None: ...
    @overload
    def add(self, type: Literal["run_end"], data: RunEnd) -> None: ...

    def add(
        self, type: str, data: object, parent: str | None = None, *, files: Records | None = None
    ) -> None:
        """Append an event, with keys hidden. Nothing may act on it until `save` has returned.

        `files` is for a log without a worktree, which would otherwise say what has changed.
        """
        self._release_withheld()
        event = self._event(type, data, parent)
        text = _as_json(event)
        if (clean := redact(text)) != text or "NaN" in text or "Infinity" in text:
            event = _event(json.loads(clean, parse_constant=lambda _: None))  # JSON has no such numbers.
            text = json.dumps(event)
        if self.worktree:
            files, content = self.worktree.take_records()
            if files:
                self._keep(content)
        if files:
            event["files"], text = files, f'{text[:-1]}, "files": {json.dumps(files)}}}'
        self.events.append(event)
        self._apply(event)
        self._unsaved.append((event, text.encode()))

    def keep_image(self, name: str, mime: str, data: bytes) -> ImagePart:
        """Store an image with the next event, which is to name it."""
        self.images[sha := blob_sha(data)] = data
        self._keep({sha: data})
        return {"name": name, "mime": mime, "sha": sha}

    def keep_name(self, name: str | None) -> None:
        """Store a copy's name with its events."""
        self.name = name
        self._unsaved_beside[f"names/{self.id}"] = stored_name(name or "")

    async def save(self) -> None:
        """Store what was added, all or nothing. After a failure, the next call tries it again."""
        async with self._saving:
            if not (batch := self._unsaved[:]):
                return
            beside = dict(self._unsaved_beside)
            writes = beside | {self._key(event.seq): text for event, text in batch}
            if any(event.type in _CHANGES_SUMMARY or "files" in event for event, _ in batch):
                writes[f"runs/{self.id}"] = json.dumps(self._summary()).encode()
            await self.store.write(writes)
            del self._unsaved[: len(batch)]
            for key in beside:
                del self._unsaved_beside[key]
        for event, _ in batch:
            self.announce(event)

    async def content(self, shas: Sequence[str]) -> dict[str, bytes]:
        """Those of the files and images that the run has stored, by SHA."""
        held = {sha: self._loaded_files[sha] for sha in shas if sha in self._loaded_files}
        shas = [sha for sha in shas if sha not in held]
        keys = [f"content/{self.id}/{sha}" for sha in shas]
        unsaved, stored = dict(self._unsaved_beside), await self.store.get(keys) if keys else []
        found = (unsaved.get(key, data) for key, data in zip(keys, stored, strict=True))
        return held | {sha: data for sha, data in zip(shas, found, strict=True) if data is not None}

    def staged_content(self) -> dict[str, bytes]:
        """By SHA, what the staged files hold. It may include content that is staged no longer."""
        files = [*self.worktree.staged.values(), *self.worktree.set_aside.values()] if self.worktree else []
        return self._loaded_files | {each.blob.entry.sha: each.blob.data for each in files if each.blob}

    def show(
        self, type: Literal["delta", "tool_output", "notice"], data: dict[str, Any], parent: str | None = None
    ) -> None:
        """Tell the listeners of a passing `text`, without storing it."""
        if self.listeners:
            self.announce(self._event(type, data | {"text": redact(data["text"])}, parent))

    def stream(self, stream: Stream, text: str) -> None:
        """Show a piece of a reply or of a call's output. A key that is split between pieces is hidden too."""
        if not self.listeners:
            return
        if self._withheld[0] != stream:
            self._release_withheld()
        text, rest = redact_piece(self._withheld[1] + text)
        self._withheld = (stream, rest)
        if text:
            self.show(stream.type, stream.about | {"text": text}, stream.parent)

    def announce(self, event: Event) -> None:
        for listener in tuple(self.listeners):
            try:
                listener(event)
            except Exception as error:  # Raised here, it would pass for the model's or a tool's failure.
                report = {"message": f"A listener of run {self.id} failed", "exception": error}
                asyncio.get_running_loop().call_exception_handler(report)

    async def load(self) -> None:
        await self.wait_until_released()
        stored = await self.store.scan(f"events/{self.id}/")
        if not stored:
            raise missing_run(self.id)
        events = [decode_stored(text, self.id) for text in stored.values()]
        migration = await self._migrate(events) if events[0]["v"] == 1 else {}
        self._adopt(list(map(_event, events)))
        self._unsaved_beside = migration
        self.images = await self.content([image["sha"] for image in images_in(self.events)])
        self.name = await run_name(self.store, self.id)
        self._loaded_files = await self.content(list(_staged_shas(self.state.files)))

    async def fork(self, run_id: str, seq: int) -> "RunLog":
        """A new log with the events before `seq` and the content that they name. Nothing is stored yet."""
        if not (isinstance(seq, int) and 0 < seq <= len(self.events)):
            raise TabloopError(
                f"Run {self.id} has no event {seq!r} to go back to. Give 1 to {len(self.events)}."
            )
        if self.start["place"] and (later := [event for event in self.events[seq:] if event.get("migrated")]):
            raise TabloopError(
                f"Run {self.id} began in a release that kept no history of its files. "
                f"Give {later[0].seq + 1} or later."
            )
        events = [_event(event) for event in self.events[:seq]]
        for event in events:
            if event.type == "run_start":  # Going back must not bring back tools that were withheld since.
                event["data"] = event.data | {
                    "offered": self.start["offered"],
                    "own_tools": self.start["own_tools"],
                }
        content = await self.content(sorted(set(_file_shas(events))))
        copy = RunLog.of(self.store, run_id, events, self.images | content)
        if any(map(_ends_an_import, self.events[seq:])):
            if not content.keys() >= set(_staged_shas(copy.state.files)):
                raise TabloopError(
                    "This run was imported without its files as they were then. Go back to another point."
                )
            if any(conversation.open_calls for conversation in copy.state.conversations.values()):
                raise TabloopError(
                    "That point is in the middle of an imported step, whose calls must not run. "
                    "Go back to the step's start."
                )
        copy.keep_name(await run_name(self.store, self.id))
        return copy

    @classmethod
    def of(cls, store: Store, run_id: str, events: Iterable[Event], content: dict[str, bytes]) -> "RunLog":
        """A new log with another's events, and as much of `content` as they name. Nothing is stored yet."""
        log = cls(store, run_id)
        log._adopt([_event({**event, "run": run_id}) for event in events])
        log._unsaved = [(event, _as_json(event).encode()) for event in log.events]
        log.images = {
            sha: content[sha] for image in images_in(log.events) if (sha := image["sha"]) in content
        }
        log._keep(log.images | {sha: content[sha] for sha in _file_shas(log.events) if sha in content})
        return log

    def commits_from(self, seq: int) -> list[CommitData]:
        """Those made from event `seq` on, by this run or by one that it was forked from. Oldest first."""
        commits = []
        for event in self.events[seq:]:
            if event.type == "commit":
                commits.append(event.data)
            elif event.type == "notice" and event.data["kind"] == "forked":
                commits += event.data["rewound"]
        return commits

    async def catch_up(self) -> None:
        """Take up what another tab or process has added since this one looked."""
        await self.wait_until_released()
        async with self._locking:
            if not self._holders:
                await self._catch_up()

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Be the run's only writer. Tasks that share this object share the lock."""
        await self.wait_until_released()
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

    def released_by(self, task: "asyncio.Task[str]") -> None:
        """Say that `task` is about to let go of the run, so that others in this process wait for it."""
        _releasing[self.id] = task
        task.add_done_callback(lambda _: _releasing.pop(self.id, None))

    async def wait_until_released(self) -> None:
        task = _releasing.get(self.id)
        if task and not task.done() and task is not asyncio.current_task():
            await asyncio.wait([task])

    async def _acquire(self) -> None:
        try:
            await self._lock.enter_async_context(self.store.lock(lock_name(self.id)))
        except Busy:
            await asyncio.sleep(0.1)  # `is_held` takes the lock for an instant, to look.
            await self._lock.enter_async_context(self.store.lock(lock_name(self.id)))

    async def _catch_up(self) -> None:
        saved = len(self.events) - len(self._unsaved)
        last, unseen = await self.store.get([self._key(saved - 1), self._key(saved)])
        deleted = saved and last is None
        if unseen is not None or deleted:
            await self.load()

    def _adopt(self, events: list[Event]) -> None:
        self.events, self.state, self.worktree, self._unsaved = events, RunState(), None, []
        self._origin = None
        for event in events:
            self._apply(event)

    def _apply(self, event: Event) -> None:
        self.state.apply(event)
        if event.type == "notice" and event.data["kind"] == "forked":
            self._origin = Origin("import" if _ends_an_import(event) else "fork", event.data["run"])
        elif (
            event.type == "user_message" and self._origin and not (self._origin.first_message or event.parent)
        ):
            text = event.data.get("label") or event.data["text"]
            self._origin = self._origin._replace(first_message=text[:MAX_NAME_CHARS])

    async def _migrate(self, events: list[dict[str, Any]]) -> dict[str, bytes | None]:
        """Bring `events` to the current format. Gives the writes that do the same in the store."""
        from tabloop.loop.migrate import from_format_1

        prefix = f"staged/{self.id}/"
        staged = await self.store.scan(prefix)
        try:
            content = from_format_1(
                events, {key.removeprefix(prefix): value for key, value in staged.items()}
            )
        except (ValueError, KeyError, TypeError):
            raise damaged_run(self.id) from None
        writes: dict[str, bytes | None] = dict.fromkeys(staged)
        writes |= {self._key(event["seq"]): json.dumps(event).encode() for event in events}
        return writes | {f"content/{self.id}/{sha}": data for sha, data in content.items()}

    def _keep(self, content: dict[str, bytes]) -> None:
        self._unsaved_beside |= {f"content/{self.id}/{sha}": data for sha, data in content.items()}

    def _release_withheld(self) -> None:
        (stream, text), self._withheld = self._withheld, (None, "")
        if stream and text:
            self.show(stream.type, stream.about | {"text": text}, stream.parent)

    def _event(self, type: str, data: object, parent: str | None) -> Event:
        event = _event(
            v=FORMAT_VERSION, run=self.id, seq=len(self.events), time=time.time(), type=type, data=data
        )
        if parent:
            event["parent"] = parent
        return event

    def _key(self, seq: int) -> str:
        return f"events/{self.id}/{seq:08}"

    def _summary(self) -> dict[str, Any]:
        state, start = self.state, self.start
        return {
            "v": FORMAT_VERSION,
            "id": self.id,
            "goal": start["goal"],
            "title": start["title"],
            "status": state.status,
            "started": state.began,
            "updated": self.events[-1].time,
            "place": start["place"],
            "staged": count_changes(state.files),
            "committing": state.intent is not None,
            "totals": state.totals.as_json(),
            "question": question["name"] if (question := state.question) else None,
            "has_plan": state.has_plan,
            "origin": self._origin and self._origin._asdict(),
        }


_event = cast(Callable[..., Event], EventOf)


def images_in(events: Sequence[Event]) -> Iterator[ImagePart]:
    for event in events:
        if event.type == "tool_result" or event.type == "user_message":
            yield from event.data.get("images", ())


def staged_records(files: Records) -> Iterator[tuple[str, StagedRecord]]:
    """The changes that are staged or set aside, each with its path."""
    for path, record in (*files.get("staged", {}).items(), *files.get("set_aside", {}).items()):
        if record:
            yield path, record


def file_versions(events: Sequence[Event]) -> Iterator[tuple[str, Entry]]:
    """Every version that was ever staged, and those that they were based on, each with its path."""
    for files in filter(None, (event.files for event in events)):
        for path, record in staged_records(files):
            yield from ((path, Entry(*entry)) for entry in (record["entry"], record["base"][1]) if entry)


def _ends_an_import(event: Event) -> bool:
    return event.type == "notice" and event.data["kind"] == "forked" and event.data["run"] == IMPORTED


def _file_shas(events: Sequence[Event]) -> Iterator[str]:
    return (entry.sha for _, entry in file_versions(events))


def _staged_shas(files: Records) -> Iterator[str]:
    return (record["entry"][1] for _, record in staged_records(files) if record["entry"])
