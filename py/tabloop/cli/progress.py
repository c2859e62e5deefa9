"""A run's events, drawn in a terminal. Progress goes to stderr, so that stdout holds the answer alone."""

import json
import re
from typing import Any

from rich.console import Console
from rich.text import Text

from tabloop.hosts.secrets import redact
from tabloop.loop.events import Event
from tabloop.loop.export import describe_spending, describe_totals
from tabloop.text import well_formed

console = Console(stderr=True, highlight=False, soft_wrap=True)

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKS = {"pending": "[ ]", "in_progress": "[>]", "done": "[x]"}


def printable(text: str) -> str:
    """Hide held keys, and spell out control characters, which could hide what is being approved."""
    visible = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], redact(text).replace("\r\n", "\n"))
    return well_formed(visible)


def say(text: str, style: str = "", end: str = "\n") -> None:
    console.print(Text(printable(text), style), end=end)


class Progress:
    """Draws a run in the terminal. Call it with each event."""

    def __init__(self) -> None:
        self.streamed_answer: str | None = None
        self._streaming: str | None = None

    def __call__(self, event: Event) -> None:
        if event.type == "delta":
            self._stream(event.data["kind"], event.data["text"])
            return
        if event.type == "tool_output":
            return
        streamed, indent = self._end_stream(), "    " if event.parent else ""
        if event.type == "model_reply" and streamed:
            self.streamed_answer = event.data["text"]
        elif event.type == "model_reply" and event.data["thought"]:
            say(indent + event.data["thought"], "dim")
        for text, style in _lines(event):
            say(indent + text, style)

    def _stream(self, kind: str, text: str) -> None:
        if not console.is_terminal:  # A log gets whole lines, and the answer once.
            return
        if self._streaming != kind:
            self._end_stream()
        self._streaming = kind
        say(text, "dim" if kind == "thought" else "", end="")

    def _end_stream(self) -> bool:
        streamed, self._streaming = self._streaming is not None, None
        if streamed:
            console.print()
        return streamed


def _lines(event: Event) -> list[tuple[str, str]]:
    match event.type:
        case "run_start":
            return [(f"Run {event.run}, with {event.data['model']}. Ctrl-C stops it.", "dim")]
        case "user_message" if files := [*event.data.get("images", ()), *event.data.get("texts", ())]:
            return [(f"Attached {', '.join(file['name'] for file in files)}.", "dim")]
        case "tool_start" if event.data["name"] != "ask_user":  # Its question is shown in full.
            return [(f"→ {event.data['name']} {_brief(_arguments(event.data['params']))}", "cyan")]
        case "tool_result" if todos := event.data["details"].get("todos"):
            return [(f"  {_MARKS[todo['status']]} {todo['text']}", "") for todo in todos]
        case "tool_result" if charge := event.data.get("charge"):
            sources = event.data["details"].get("sources", ())
            found = [f"{each['title']} {each['url']}".strip() for each in sources]
            spent = describe_spending(charge["usage"]["input"], charge["usage"]["output"], charge["cost"])
            lines = [*(found or [_brief(event.data["content"], 200)]), spent]
            return [(f"  {line}", "red" if event.data["is_error"] else "dim") for line in lines]
        case "tool_result":
            return [(f"  {_brief(event.data['content'], 200)}", "red" if event.data["is_error"] else "dim")]
        case "commit":
            where = f" to {event.data['branch']}" if event.data["branch"] else ""
            return [(f"Committed {event.data['sha'][:7]}{where}. {event.data['url'] or ''}".strip(), "green")]
        case "compaction":
            return [("Summarised the earlier steps to make room.", "dim")]
        case "notice" if event.data["kind"] == "memory":
            return [(event.data["text"], "dim")]
        case "notice" if event.data["kind"] not in ("intent", "branch", "conflict"):
            return [(f"{event.data['text']} {event.data.get('url', '')}".strip(), "yellow")]
        case "run_end":
            return [(f"{event.data['status'].capitalize()}: {describe_totals(event.data['totals'])}.", "dim")]
    return []


def _arguments(params: dict[str, Any]) -> str:
    return " ".join(
        f"{name}={_brief(json.dumps(value, ensure_ascii=False), 50)}" for name, value in params.items()
    )


def _brief(text: str, limit: int = 120) -> str:
    # Keys are hidden before the cut, since half of one would not be recognised.
    first, *rest = redact(text).strip().splitlines() or [""]
    return first[:limit] + ("…" if len(first) > limit else "") + (f" (+{len(rest)} lines)" if rest else "")
