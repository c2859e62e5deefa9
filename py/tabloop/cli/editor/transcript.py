"""A run's events as session updates. A live run and a replay take the same path."""

import base64
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from acp import schema

from tabloop.cli.editor import cards
from tabloop.cli.editor.prompts import Block
from tabloop.fs.staged import StagedRecord
from tabloop.loop.events import Event, ImagePart, ModelReply, Notice, ToolOutcome, UserText

LIVE_OUTPUT_CHARS = 8_000
STARTED_AGAIN = "\n\n*The reply broke off. It starts again:*\n\n"

# The editor has its own signs for some of these, and the others concern commits.
_UNSHOWN_NOTICES = ("mode", "intent", "conflict", "correction", "forked")
_PLAN_STATUS: dict[str, schema.PlanEntryStatus] = {
    "pending": "pending",
    "in_progress": "in_progress",
    "done": "completed",
}

Update = Any
"""One of the SDK's many classes of session update."""

Change = tuple[str | None, str | None]
"""A file's SHA before and after."""


@dataclass
class _StreamedText:
    """A reply's text or thought. An editor cannot take back a piece, so a retry sends only what is new."""

    shown: str = ""
    attempt: str = ""

    def add(self, piece: str) -> str:
        self.attempt = (self.attempt + piece).lstrip()
        if self.shown.startswith(self.attempt):
            return ""
        shown, self.shown = self.shown, self.attempt
        return self.attempt[len(shown) :] if self.attempt.startswith(shown) else STARTED_AGAIN + self.attempt

    def finish(self, whole: str) -> str:
        """What the editor lacks of the `whole`. That may be less than was streamed, if it held a call."""
        whole, was_abandoned = whole.strip(), self.attempt.rstrip() != self.shown.rstrip()
        if whole.startswith(self.shown):
            return whole[len(self.shown) :]
        return STARTED_AGAIN + whole if whole and was_abandoned else ""


@dataclass
class _OpenCall:
    name: str
    params: dict[str, Any]
    is_shown: bool = False
    has_started: bool = False
    output: str = ""


@dataclass
class SessionTranscript:
    """Turns events into updates. `content` gives the run's stored files and images, by SHA."""

    cwd: Path
    content: Callable[[Sequence[str]], Awaitable[dict[str, bytes]]]
    _calls: dict[str, _OpenCall] = field(default_factory=dict)
    _streams: dict[str, _StreamedText] = field(default_factory=dict)
    _last_kind: str | None = None
    """`text` or `thought`, if the last update was a piece of one."""
    _staged: dict[str, Change] = field(default_factory=dict)
    _written: dict[str, Change] = field(default_factory=dict)
    """What the call in flight has had written to the folder."""

    async def updates(self, event: Event, *, is_replay: bool = False) -> list[Update]:
        staged = self._take_files(
            event.files.get("staged", {}) if event.files else {}, event.type == "commit"
        )
        match event.type:
            case "user_message" if is_replay and not event.parent:
                return await self._message(str(event.seq), event.data)
            case "delta" if not event.parent:
                return self._piece(event.data["kind"], lambda stream: stream.add(event.data["text"]))
            case "model_reply":
                self._calls |= {c["id"]: _OpenCall(c["name"], c["params"]) for c in event.data["calls"]}
                return [] if event.parent else self._reply(event.data)
            case "approval" if (call := self._calls.get(event.data["call"])) and not call.is_shown:
                return self._show(event.data["call"], "pending")
            case "tool_start" if call := self._calls.get(event.data["id"]):
                call.has_started = True
                return self._show(event.data["id"], "in_progress")
            case "tool_output" if call := self._calls.get(event.data["id"]):
                call.output = (call.output + event.data["text"])[-LIVE_OUTPUT_CHARS:]
                return [
                    schema.ToolCallProgress(tool_call_id=event.data["id"], content=cards.plain(call.output))
                ]
            case "tool_result" if event.data["id"] in self._calls:
                return await self._result(event.data, staged, bool(event.parent))
            case "notice":
                return self._notice(event.data)
            case "compaction" if not event.parent:
                return self.remark("Summarised the earlier steps to make room.")
        return []

    def remark(self, text: str, kind: Literal["text", "thought"] = "text") -> list[Update]:
        """Words of tabloop's own, in a paragraph of their own."""
        return self._chunk(kind, text, begins=True)

    def end_turn(self) -> list[Update]:
        """Fail the calls that are still open, so that none is left spinning."""
        shown = [id for id, call in self._calls.items() if call.is_shown]
        self._calls, self._streams, self._written, self._last_kind = {}, {}, {}, None
        return [schema.ToolCallProgress(tool_call_id=id, status="failed") for id in shown]

    def _chunk(self, kind: str, text: str, *, begins: bool) -> list[Update]:
        if not text:
            return []
        text, self._last_kind = "\n\n" * (begins and self._last_kind == kind) + text, kind
        chunk = schema.AgentMessageChunk if kind == "text" else schema.AgentThoughtChunk
        return [chunk(content=schema.TextContentBlock(text=text))]

    def _piece(self, kind: str, news: Callable[[_StreamedText], str]) -> list[Update]:
        stream = self._streams.setdefault(kind, _StreamedText())
        begins = not stream.shown
        return self._chunk(kind, news(stream), begins=begins)

    def _reply(self, reply: ModelReply) -> list[Update]:
        thought = self._piece("thought", lambda stream: stream.finish(reply["thought"]))
        text = self._piece("text", lambda stream: stream.finish(reply["text"]))
        self._streams = {}
        return thought + text

    def _notice(self, notice: Notice) -> list[Update]:
        if notice["kind"] == "retry":
            for stream in self._streams.values():
                stream.attempt = ""
            return self.remark(f"{notice['text']}\n\n", "thought")  # The answer's own text may go on.
        is_for_the_model = notice["kind"] == "info" and "for_model" in notice
        return [] if notice["kind"] in _UNSHOWN_NOTICES or is_for_the_model else self.remark(notice["text"])

    async def _message(self, id: str, message: UserText) -> list[Update]:
        blocks: list[Block] = [
            schema.TextContentBlock(text=message.get("label") or message["text"]),
            *(
                schema.EmbeddedResourceContentBlock(
                    resource=schema.TextResourceContents(uri=each["name"], text=each["text"])
                )
                for each in message.get("texts", ())
            ),
            *await self._images(message.get("images", ())),
        ]
        self._last_kind = None
        return [schema.UserMessageChunk(content=block, message_id=id) for block in blocks]

    def _show(self, id: str, status: schema.ToolCallStatus) -> list[Update]:
        call, self._last_kind = self._calls[id], None
        if call.is_shown:
            return [schema.ToolCallProgress(tool_call_id=id, status=status)]
        call.is_shown = True
        return [
            schema.ToolCallStart(
                tool_call_id=id,
                title=cards.title_of(call.name, call.params),
                kind=cards.kind_of(call.name),
                status=status,
                locations=cards.named_files(self.cwd, call.name, call.params),
                raw_input=call.params,
            )
        ]

    async def _result(self, result: ToolOutcome, staged: dict[str, Change], is_nested: bool) -> list[Update]:
        id, changes, self._written = result["id"], self._written | staged, {}
        call = self._calls.pop(id)
        files = await self._sides(changes)
        images = [
            schema.ContentToolCallContent(content=image)
            for image in await self._images(result.get("images", ()))
        ]
        updates: list[Update] = [
            schema.ToolCallProgress(
                tool_call_id=id,
                # Again, since a question about the call may have given it another title and kind.
                title=cards.title_of(call.name, call.params),
                kind=cards.kind_of(call.name),
                status="failed" if result["is_error"] else "completed",
                content=[*cards.diffs(self.cwd, files), *cards.plain(result["content"]), *images],
                locations=cards.changed_files(self.cwd, files) or None,
            )
        ]
        if "todos" in result["details"] and not is_nested:
            entries = [
                schema.PlanEntry(content=todo["text"], priority="medium", status=_PLAN_STATUS[todo["status"]])
                for todo in result["details"]["todos"]
            ]
            updates.append(schema.AgentPlanUpdate(entries=entries))
        return updates

    def _take_files(self, records: dict[str, StagedRecord | None], is_written: bool) -> dict[str, Change]:
        """Follow what is staged. Gives how this event changed it, as a terminal's run has it per call."""
        changes = {}
        for path, record in records.items():
            earlier = self._staged.pop(path, None)
            if record:
                base, new = (entry and entry[1] for entry in (record["base"][1], record["entry"]))
                self._staged[path], changes[path] = (base, new), (earlier[1] if earlier else base, new)
            elif earlier and is_written and any(call.has_started for call in self._calls.values()):
                self._written[path] = earlier
        return changes

    async def _sides(self, changes: dict[str, Change]) -> list[cards.FileSides]:
        stored = await self.content([sha for change in changes.values() for sha in change if sha])
        return [
            cards.FileSides(path, *(stored[sha] if sha else None for sha in change))
            for path, change in changes.items()
            if all(sha in stored for sha in change if sha)  # An import brings only the last versions.
        ]

    async def _images(self, parts: Sequence[ImagePart]) -> Iterator[schema.ImageContentBlock]:
        stored = await self.content([part["sha"] for part in parts])
        return (
            schema.ImageContentBlock(
                data=base64.b64encode(stored[part["sha"]]).decode(), mime_type=part["mime"]
            )
            for part in parts
            if part["sha"] in stored
        )
