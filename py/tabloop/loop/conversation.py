"""What one agent has heard and said, rebuilt from events."""

import json
from collections import deque
from collections.abc import Sequence
from typing import Any

from tabloop.loop.events import Event
from tabloop.models.base import Message, Reply, ToolCall, ToolResult, Usage, UserMessage

CHARS_PER_TOKEN = 3  # Code runs denser than prose, and guessing high only compacts a little early.


class Conversation:
    """Only grows at its end, so that providers' caches hit; compaction is the one exception."""

    def __init__(self) -> None:
        self.history: list[Message] = []
        """Whole turns only: a reply enters together with the results of all its calls."""
        self.answer: str | None = None
        self.open_calls: dict[str, ToolCall] = {}
        self.started: set[str] = set()
        self.tokens = 0
        """The size of the next prompt: the provider's last count, plus a guess at what came since."""
        self.recent_turns: deque[int] = deque(maxlen=24)
        """A hash of the actions and results of each turn since the user last spoke."""
        self.warnings: set[str] = set()
        """Those given since the user last spoke."""
        self._reply = Reply()
        self._results: dict[str, ToolResult] = {}
        self._unheard: list[tuple[int, UserMessage]] = []
        self._user_spoke_at = -1

    @property
    def messages(self) -> Sequence[Message]:
        unheard = [message for _, message in self._unheard]
        return self.history + unheard if unheard else self.history  # Most steps copy nothing.

    def apply(self, event: Event) -> None:
        data = event["data"]
        match event["type"]:
            case "user_message":
                self._tell(event.seq, data["text"])
                self._user_spoke_at, self.answer = event.seq, None
                self.recent_turns.clear()
                self.warnings.clear()
            case "notice":
                if data["kind"] == "warning":
                    self.warnings.add(data["text"])
                if data.get("for_model"):
                    self._tell(event.seq, data["for_model"])
            case "model_reply":
                self._take_reply(event["seq"], data)
            case "tool_start":
                self.started.add(data["id"])
            case "tool_result":
                self._take_result(ToolResult(data["id"], data["name"], data["content"], data["is_error"]))
            case "compaction":
                self.history = [UserMessage(data["summary"]), *self.history[data["replaces"] :]]
                self.tokens = sum(map(tokens_in, self.messages))
            case "run_end" if data["reason"] == "repetition":
                self.recent_turns.clear()

    def _tell(self, seq: int, text: str) -> None:
        self._unheard.append((seq, UserMessage(text)))
        self.tokens += len(text) // CHARS_PER_TOKEN

    def _take_reply(self, seq: int, data: dict[str, Any]) -> None:
        # What was typed while the model wrote this reply belongs after it.
        while self._unheard and self._unheard[0][0] < data["heard"]:
            self.history.append(self._unheard.pop(0)[1])
        calls, usage = [ToolCall(**call) for call in data["calls"]], Usage(**data["usage"])
        self._reply = reply = Reply(
            data["text"], data["thought"], calls, usage, data["correction"], data["raw"]
        )
        self.tokens = usage.input + usage.output if usage.input else self.tokens + tokens_in(reply)
        self.open_calls = {call.id: call for call in calls}
        if reply.correction:
            self._tell(seq, reply.correction)
        if not calls:
            self.history.append(reply)
            if not reply.correction and self._user_spoke_at < data["heard"]:
                self.answer = reply.text

    def _take_result(self, result: ToolResult) -> None:
        self.open_calls.pop(result.call_id, None)
        self.started.discard(result.call_id)
        self._results[result.call_id] = result
        self.tokens += tokens_in(result)
        if not self.open_calls:
            turn = [(call, self._results[call.id]) for call in self._reply.calls]
            self.history += [self._reply, *(result for _, result in turn)]
            self.recent_turns.append(hash(tuple((c.name, repr(c.params), r.content) for c, r in turn)))
            self._results.clear()


def as_text(message: Message) -> str:
    match message:
        case UserMessage():
            return f"User: {message.text}"
        case ToolResult():
            return f"Result of {message.name}: {message.content}"
        case Reply():
            calls = [f"{call.name}({json.dumps(call.params, ensure_ascii=False)})" for call in message.calls]
            return "Agent: " + "\n".join(filter(None, [message.text, *calls]))


def tokens_in(message: Message) -> int:
    return len(as_text(message)) // CHARS_PER_TOKEN
