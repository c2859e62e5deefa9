"""The one vocabulary that the screen, the terminal, the model's history and exports are read from."""

from typing import Any, Literal

EventType = Literal[
    "run_start",
    "user_message",
    "delta",
    "model_reply",
    "approval",
    "tool_start",
    "tool_result",
    "commit",
    "compaction",
    "notice",
    "run_end",
]

Status = Literal["new", "running", "waiting", "done", "stopped", "limit", "failed"]


class Event(dict[str, Any]):
    """Plain JSON whose fields can also be read as attributes. docs/python.md lists each type's data."""

    v: int
    run: str
    seq: int
    time: float
    type: EventType
    data: dict[str, Any]

    @property
    def parent(self) -> str | None:
        """In a sub-agent, the id of the `task` call that started it."""
        return self.get("parent")

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def encodable(text: str) -> str:
    """Half a surrogate pair, as in an undecodable file name, would get every later request refused."""
    return text.encode(errors="backslashreplace").decode()
