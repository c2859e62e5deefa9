"""A reply that is still arriving. Every wire format adds its stream's pieces to a `ReplyBuilder`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tabloop.errors import TabloopError
from tabloop.models.base import OnDelta, Reply, ToolCall, Usage
from tabloop.models.calls import CUT_OFF, TEXT_CUT_OFF, check_count, make_call, new_call_id
from tabloop.text import well_formed

MAX_REPLY_CHARS = 4_000_000


@dataclass
class PartialCall:
    """A tool call that is still arriving."""

    id: str = ""
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    """Its arguments, as pieces of JSON."""


class ReplyBuilder:
    """Collects a reply's pieces, passes text on as it comes, and makes the `Reply` at the end."""

    def __init__(self, on_delta: OnDelta) -> None:
        self.calls: list[PartialCall] = []
        self.usage = Usage()
        self.raw: dict[str, Any] = {}
        self.ended = False
        """The server said that this is all. Without that, a dropped connection could pass for the end."""
        self.cut_off = False
        """It ended at the output limit."""
        self._on_delta: OnDelta = lambda kind, text: on_delta(kind, well_formed(text))
        self._text: list[str] = []
        self._thought: list[str] = []
        self._size = 0

    @property
    def has_text(self) -> bool:
        return bool(self._text)

    @property
    def size(self) -> int:
        """Characters so far, of text, thought and arguments."""
        return self._size

    def add_text(self, text: str | None) -> None:
        if text:
            self._text.append(self._counted(text))
            self._on_delta("text", text)

    def add_thought(self, text: str | None) -> None:
        if text:
            self._thought.append(self._counted(text))
            self._on_delta("thought", text)

    def open_call(self, call_id: str | None = None, name: str | None = None) -> PartialCall:
        check_count(len(self.calls) + 1)
        self.calls.append(PartialCall(str(call_id or ""), str(name or "")))
        return self.calls[-1]

    def add_arguments(self, call: PartialCall, fragment: str | None) -> None:
        if fragment:
            call.fragments.append(self._counted(fragment))

    def finish(self, tool_names: Mapping[str, str], used_ids: set[str]) -> Reply:
        """`tool_names` maps the names that the model was given to the real ones. Adds to `used_ids`."""
        text, thought = well_formed("".join(self._text)), well_formed("".join(self._thought).strip())
        calls = [self._finished(call, tool_names, used_ids) for call in self.calls]
        correction = TEXT_CUT_OFF if self.cut_off and text.strip() and not calls else None
        raw = json.loads(well_formed(json.dumps(self.raw, ensure_ascii=False)))
        return Reply(text, thought, calls, self.usage, correction, raw)

    def _finished(self, call: PartialCall, tool_names: Mapping[str, str], used_ids: set[str]) -> ToolCall:
        call_id = call.id if call.id and call.id not in used_ids else new_call_id()
        used_ids.add(call_id)
        given = call.name.partition("<|")[0]  # Some servers leave gpt-oss's next token on the name.
        name = tool_names.get(given, well_formed(given))
        if self.cut_off and call is self.calls[-1]:
            return ToolCall(call_id, name or "unnamed", {}, CUT_OFF)
        if not name:
            return ToolCall(call_id, "unnamed", {}, "The call names no tool. Send it again, with the name.")
        return make_call(call_id, name, _join_surrogate_pairs("".join(call.fragments)))

    def _counted(self, text: str) -> str:
        if not isinstance(text, str):
            raise TypeError("expected text")
        self._size += len(text)
        if self._size > MAX_REPLY_CHARS:
            raise TabloopError(f"The reply is over {MAX_REPLY_CHARS:,} characters. Ask for less at a time.")
        return text


def _join_surrogate_pairs(text: str) -> str:
    """Rejoin characters that a UTF-16 server split between two events.

    Unlike `well_formed`, this keeps a lone half, so that `make_call` refuses the call instead of altering it.
    """
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
