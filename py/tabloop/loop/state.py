"""Everything that is known about a run, as a fold over its events."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from tabloop.loop.conversation import Conversation
from tabloop.loop.events import Event, Status

Data = dict[str, Any]


@dataclass
class Totals:
    steps: int = 0
    input: int = 0
    output: int = 0
    spent: float = 0.0
    """On the requests whose price is known."""
    unpriced: bool = False
    seconds: float = 0.0

    def charge(self, request: Data) -> None:
        self.input += request["usage"]["input"]
        self.output += request["usage"]["output"]
        self.spent += request["cost"] or 0
        self.unpriced |= request["cost"] is None

    def as_json(self) -> Data:
        return {
            "steps": self.steps,
            "input": self.input,
            "output": self.output,
            "cost": None if self.unpriced else self.spent,
            "seconds": round(self.seconds, 3),
        }


class RunState:
    def __init__(self) -> None:
        self.status: Status = "new"
        self.setup: Data = {}
        """The data of every `run_start`, later over earlier."""
        self.totals = Totals()
        self.conversations: defaultdict[str | None, Conversation] = defaultdict(Conversation)
        """The run's own under None, and each sub-agent's under the id of its `task` call."""
        self.call_ids: set[str] = set()
        self.always_allowed: set[str] = set()
        self.approvals: list[Data] = []
        """The questions and answers of calls that are still open."""
        self.intent: Data | None = None
        """A commit that was announced and is not known to have landed."""
        self.proposal: Data | None = None
        """The other `branch` and `repository` that the run committed to, and a pull request's `wording`."""
        self.pull_request: Data | None = None
        self.request = ""
        """The user's first message since the last commit."""
        self._committed = True
        self._last_time = 0.0

    def apply(self, event: Event) -> None:
        data, parent = event["data"], event.get("parent")
        self.conversations[parent].apply(event)
        if self.status == "running" and event["type"] != "run_start":
            self.totals.seconds += event["time"] - self._last_time
        self._last_time = event["time"]
        match event["type"]:
            case "model_reply":
                self.call_ids.update(call["id"] for call in data["calls"])
                self.totals.steps += 1
                self.totals.charge(data)
            case "tool_result" if self.approvals:
                self.approvals = [asked for asked in self.approvals if asked["call"] != data["id"]]
            case "approval":
                self._take_approval(data)
            case "compaction":
                self.totals.charge(data)
            case "user_message" if parent is None and self._committed:
                self.request, self._committed = data["text"], False
            case "notice" if data["kind"] == "intent":
                self.intent = data
            case "notice" if data["kind"] == "pull_request":
                self.pull_request = data
            case "commit":
                self._take_commit(data)
            case "run_start":
                self.setup |= data
                self.status = "running"
            case "run_end":
                self.status = data["status"]

    def _take_approval(self, data: Data) -> None:
        self.approvals.append(data)
        self.status = "running" if data["decision"] else "waiting"
        if data["decision"] == "always":
            self.always_allowed.add(data["name"])

    def _take_commit(self, data: Data) -> None:
        if self.intent and self.intent["proposal"]:
            self.proposal = self.intent["proposal"] | {"repository": data["repository"]}
        self.intent, self._committed = None, True
