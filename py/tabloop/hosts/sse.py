"""Server-sent events: https://html.spec.whatwg.org/multipage/server-sent-events.html#event-stream-interpretation"""

import codecs
import io
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass

from tabloop.errors import TabloopError

MAX_EVENT_CHARS = 32_000_000
MAX_STRAY_LINES, MAX_STRAY_CHARS = 200, 20_000


@dataclass(frozen=True)
class ServerEvent:
    """One server-sent event: its type, and its data lines joined."""

    type: str
    data: str


class EventParser:
    """Parses an event stream from chunks of any size. An unfinished last event is never returned."""

    def __init__(self) -> None:
        self.strays: list[str] = []
        """The first lines that are no field of an event."""
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
        self._after_return = False
        self._line = io.StringIO()
        self._type = ""
        self._data: list[str] = []
        self._size = 0
        self.last_id: str | None = None
        """Where a dropped stream can be taken up again."""
        self.retry_seconds: float | None = None
        """How long the server wants a client to wait before it does that."""

    def feed(self, chunk: bytes) -> list[ServerEvent]:
        text = self._decoder.decode(chunk)
        if not text:
            return []
        start = 1 if self._after_return and text[0] == "\n" else 0
        self._after_return = text[-1] == "\r"
        *line_ends, unfinished = text[start:].replace("\r\n", "\n").replace("\r", "\n").split("\n")
        events = []
        for line_end in line_ends:
            self._extend_line(line_end)
            line, self._line = self._line.getvalue(), io.StringIO()
            if line:
                self._read_field(line)
                continue
            if self._data:
                events.append(ServerEvent(self._type or "message", "\n".join(self._data)))
            self._type, self._data, self._size = "", [], 0
        self._extend_line(unfinished)
        return events

    def _extend_line(self, text: str) -> None:
        self._size += self._line.write(text)
        if self._size > MAX_EVENT_CHARS:
            raise TabloopError(
                f"The server sent an event of over {MAX_EVENT_CHARS:,} characters. Ask for something smaller."
            )

    def _read_field(self, line: str) -> None:
        name, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if name == "data":
            self._data.append(value)
        elif name == "event":
            self._type = value
        elif name == "id":
            self.last_id = value
        elif name == "retry" and value.isdecimal():
            self.retry_seconds = float(value) / 1000
        elif name == "error" and value.startswith("{"):  # Not in the standard. Older llama.cpp writes it.
            self._type, self._data = "error", [f'{{"error": {value}}}']
        elif name and len(self.strays) < MAX_STRAY_LINES:
            self.strays.append(line[:MAX_STRAY_CHARS])


async def server_events(chunks: AsyncIterable[bytes]) -> AsyncIterator[ServerEvent]:
    """A model's events. An error that follows them as bare JSON, as Gemini's does, is the last event."""
    parser = EventParser()
    async for chunk in chunks:
        for event in parser.feed(chunk):
            yield event
    parser.feed(b"\n")  # The last line may lack its end.
    stray = "\n".join(parser.strays).strip()
    if stray.startswith(("{", "[")) and '"error"' in stray:
        yield ServerEvent("error", stray)
