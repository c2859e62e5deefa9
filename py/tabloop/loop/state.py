"""Everything that is known about a run, as a fold over its events."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, cast

from tabloop.fs.staged import Records
from tabloop.loop.conversation import Conversation
from tabloop.loop.events import (
    ApprovalData,
    Charge,
    CommitData,
    CommitIntent,
    Event,
    MergeStep,
    Mode,
    Notice,
    Proposal,
    PullRequestOpened,
    RunEnd,
    RunStart,
    Status,
    TotalsData,
    UndoStep,
    UserText,
)

_OWN_COMMAND = re.compile(r"\s*/(plan|compact)(?:\s+(.*?))?\s*", re.DOTALL)


@dataclass
class Totals:
    """What a run has used."""

    steps: int = 0
    input: int = 0
    output: int = 0
    spent: float = 0.0
    """On the requests whose price is known."""
    unpriced: bool = False
    seconds: float = 0.0

    def charge(self, request: Charge) -> None:
        self.input += request["usage"]["input"]
        self.output += request["usage"]["output"]
        self.spent += request["cost"] or 0
        self.unpriced |= request["cost"] is None

    def as_json(self) -> TotalsData:
        return {
            "steps": self.steps,
            "input": self.input,
            "output": self.output,
            "cost": None if self.unpriced else self.spent,
            "seconds": round(self.seconds, 3),
        }


@dataclass
class UserRequest:
    """What the user has asked for since they last committed, or discarded every change."""

    text: str = ""
    """Their first message, or its label."""
    answers: list[str] = field(default_factory=list)
    """Those that came with changes to the files."""
    wording: dict[str, str] | None = None
    """The `title` and `body` that the agent proposed."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The changes that the policy refused, by path, with the reason."""
    is_fix: bool = False
    """It is to mend failing checks."""
    has_additions: bool = False
    """Since the fix was asked for, the user has sent a message or changed a file."""
    read_from: str | None = None
    """What the run's `read_to` goes back to if the changes are discarded."""
    outcome: Literal["committed", "discarded"] | None = None


class RunState:
    """The run as of the last event applied."""

    def __init__(self) -> None:
        self.status: Status = "new"
        self.start: RunStart | None = None
        """The latest `run_start`."""
        self.end: RunEnd | None = None
        """The latest `run_end`."""
        self.began = 0.0
        """When it first started, or was forked."""
        self.system: str | None = None
        self.mode: Mode = "edit"
        self.is_reviewing = False
        """The last message was `/review`, whose answer neither describes the changes nor commits them."""
        self.totals = Totals()
        self.conversations: defaultdict[str | None, Conversation] = defaultdict(Conversation)
        """The run's own under None, and each sub-agent's under the id of its `task` call."""
        self.files: Records = {}
        """The worktree."""
        self.call_ids: set[str] = set()
        self.always_allowed: set[tuple[str, str]] = set()
        """Names, each with one item of a scope, or with "" for every use."""
        self.disallowed: list[str] = []
        """The `disallowed-tools` of the skills that were loaded since the user last spoke."""
        self.approvals: dict[str, ApprovalData] = {}
        """By id, the questions of calls that are still open, each with its answer if it has one."""
        self.intent: CommitIntent | None = None
        """A commit that was announced and is not known to have landed."""
        self.intent_time = 0.0
        self.commits: list[CommitData] = []
        self.own_branches: set[str] = set()
        """Those that it has committed to."""
        self.announced_branches: set[tuple[str, str]] = set()
        """The name and the start of each that it set out to create."""
        self.proposal: Proposal | None = None
        """Set once the run has committed to another branch."""
        self.proposed_in = ""
        """The repository of that branch, which may be a fork."""
        self.has_left_branch = False
        """It is back from another branch, and has committed nothing since."""
        self.pull_request: PullRequestOpened | None = None
        self.pull_numbers: dict[str, int | None] = {}
        """By branch, for that pull request and the earlier ones."""
        self.merge_step: MergeStep | None = None
        """The last of an update from the base, until its settled files are committed."""
        self.merge_commits: set[str] = set()
        """Those that brought such files back."""
        self.undoing: str | None = None
        """The commit whose undo waits for its conflicts to be settled."""
        self.read_to: str | None = None
        """The `Position` up to which it was given people's comments and reviews."""
        self.pulls_read: dict[int, str] = {}
        """The head of each pull request that the model has read, as it was then."""
        self.review_url: str | None = None
        """Of the last review that it posted."""
        self.reverted: list[CommitData] = []
        """The commits whose opposite a fork has staged, until the changes are committed or discarded."""
        self.request = UserRequest()
        self._has_unanswered_changes = False
        self._has_planned = False
        self._last_time = 0.0

    @classmethod
    def after(cls, events: Iterable[Event]) -> Self:
        state = cls()
        for event in events:
            state.apply(event)
        return state

    @property
    def answer(self) -> str | None:
        """The main agent's answer to the last message, once it has given one."""
        return self.conversations[None].answer

    @property
    def has_plan(self) -> bool:
        """Whether that answer is a plan, which waits to be accepted."""
        return self._has_planned and self.answer is not None

    @property
    def question(self) -> ApprovalData | None:
        """The approval that waits for an answer."""
        return next((each for each in self.approvals.values() if each["decision"] is None), None)

    @property
    def is_merging(self) -> bool:
        """Whether an update from the base has begun to change the branch, and can now only be finished."""
        return self.merge_step is not None and self.merge_step["kind"] == "merging"

    def apply(self, event: Event) -> None:
        parent = event.get("parent")
        self.conversations[parent].apply(event)
        goes_on = event.type == "run_start" or (event.type == "notice" and event.data["kind"] == "forked")
        if self.status == "running" and not goes_on:
            self.totals.seconds += event.time - self._last_time
        self._last_time = event.time
        if files := event.get("files"):
            self._take_files(files)
            if event.type == "notice" and "action" in event.data:
                self.request.has_additions = True
                if not self.files.get("staged"):
                    self._take_discard()
                elif self.request.outcome:  # Edits by hand are not what the last request's words describe.
                    self.request = UserRequest(outcome=self.request.outcome)
            elif "staged" in files and event.type in ("tool_result", "model_reply"):
                self._has_unanswered_changes = True
                if self.request.outcome:  # The agent goes on after a commit.
                    self.request = UserRequest(
                        self.request.text,
                        is_fix=self.request.is_fix,
                        has_additions=self.request.has_additions,
                        read_from=self.read_to,
                    )
        match event.type:
            case "model_reply":
                self.call_ids.update(call["id"] for call in event.data["calls"])
                self.totals.steps += not event.data.get("stopped")
                self.totals.charge(event.data)
                self._has_planned = self.mode == "plan"
                describes_work = not (self._has_planned or self.is_reviewing)
                if self._has_unanswered_changes and (answer := self.answer) and describes_work:
                    self.request.answers.append(answer)
                    self._has_unanswered_changes = False
            case "tool_result":
                self._take_details(event.data["name"], event.data["details"])
                if "charge" in event.data:
                    self.totals.charge(event.data["charge"])
                if self.approvals:
                    call = event.data["id"]
                    self.approvals = {id: each for id, each in self.approvals.items() if each["call"] != call}
                    if self.status == "waiting" and not self.question:  # Its command ended without waiting.
                        self.status = "running"
            case "approval":
                self._take_approval(event.data)
            case "compaction":
                self.totals.charge(event.data)
            case "user_message":
                if parent is None and event.data.get("for_model") != "":
                    self._take_message(event.data)
            case "notice":
                self._take_notice(event.data)
            case "commit":
                self._take_commit(event.data)
            case "run_start":
                self.start, self.status, self.began = event.data, "running", self.began or event.time
                self.system = event.data["system"] or self.system
            case "run_end":
                self.end, self.status = event.data, event.data["status"]

    def _take_files(self, changed: dict[str, dict[str, Any]]) -> None:
        for kind, records in changed.items():
            known = cast(dict[str, dict[str, Any]], self.files).setdefault(kind, {})
            for path, record in records.items():
                if record is None:
                    known.pop(path, None)
                else:
                    known[path] = record

    def _take_details(self, tool: str, details: dict[str, Any]) -> None:
        if tool == "propose":
            self.request.wording = details.get("wording", self.request.wording)
        elif tool == "forge_read_pull" and "pull" in details:
            self.pulls_read[details["pull"]] = details["commit"]
        elif tool == "skill":
            self.disallowed = [*self.disallowed, *details.get("disallows", ())]
        elif tool == "forge_review":
            self.review_url = details.get("url", self.review_url)

    def _take_discard(self) -> None:
        if not self.request.outcome:
            self.read_to = self.request.read_from  # The comments that it took up are open again.
        self.request.outcome, self.merge_step, self.reverted = "discarded", None, []

    def _take_message(self, message: UserText) -> None:
        if self.request.outcome or not self.request.text:
            text = message.get("label") or split_command(message["text"])[1]
            self.request = UserRequest(text, read_from=self.read_to)
            self._has_unanswered_changes = False
        self.is_reviewing = message["text"].split(maxsplit=1)[:1] == ["/review"]
        self.disallowed = message.get("disallows", [])
        self.request.is_fix |= "fixes" in message
        self.request.has_additions = "fixes" not in message
        if "read_to" in message and len(self.conversations[None].requests) == 1:
            self.request.read_from = message["read_to"]  # The goal's own comments stay read.
        self.read_to = message.get("read_to", self.read_to)

    def _take_approval(self, approval: ApprovalData) -> None:
        self.approvals[approval["id"]] = approval
        if self.status in ("running", "waiting"):
            self.status = "running" if approval["decision"] else "waiting"
        if approval["decision"] == "always":
            self.always_allowed |= grants(approval["name"], approval["scope"])

    def _take_notice(self, notice: Notice) -> None:
        if "undoing" in notice:
            self.undoing = cast(UndoStep, notice)["undoing"]
        elif notice["kind"] == "nothing_to_undo":
            self.undoing = None
        elif notice["kind"] == "intent":
            self.intent, self.intent_time = notice, self._last_time
        elif notice["kind"] == "branch":
            self.announced_branches.add((notice["branch"], notice["at"]))
        elif notice["kind"] == "on_branch":
            self.proposal, self.proposed_in = (
                {"branch": notice["branch"], "wording": None},
                notice["repository"],
            )
            self.own_branches.add(notice["branch"])
            self.has_left_branch = False
        elif notice["kind"] == "branch_gone":
            self.proposal, self.has_left_branch, self.merge_step = None, True, None
            if self.pull_request and not self.pull_request["number"]:  # That refusal is past.
                self.pull_request = None
        elif notice["kind"] == "merging" or notice["kind"] == "merged":
            # If the base's side won everywhere, there is nothing to bring back.
            self.merge_step = notice if notice["kind"] == "merging" or self.files.get("staged") else None
        elif notice["kind"] == "agent":
            self.totals.spent += notice.get("cost", 0)
            self.request.wording = notice.get("wording", self.request.wording)
        elif notice["kind"] == "mode":
            self.mode, self._has_planned = notice["mode"], False
        elif notice["kind"] == "left_out":
            self.request.left_out |= notice["reasons"]
        elif notice["kind"] == "pull_request":
            self.pull_request, self.pull_numbers[notice["branch"]] = notice, notice["number"]
        elif notice["kind"] == "forked":  # Whether an announced commit landed is the other run's to find out.
            self.intent, self.undoing, self.began = None, None, self._last_time
            if notice["run"] and self.files.get("staged"):
                self.reverted = [
                    each for each in notice["rewound"] if each["sha"] in notice.get("reverts", ())
                ]
            # An approval was for one call, which the other run has made.
            self.approvals = {id: each for id, each in self.approvals.items() if each["decision"] is None}
            self.status = "stopped" if self.status == "running" else self.status

    def _take_commit(self, commit: CommitData) -> None:
        if self.intent and (proposal := self.intent["proposal"]):
            self.proposal, self.proposed_in = proposal, commit["repository"]
            self.own_branches.add(proposal["branch"])
        if self.merge_step and "reverts" not in commit:
            self.merge_commits.add(commit["sha"])
            self.merge_step = None
        self.commits.append(commit)
        self.intent = self.undoing = None
        if "reverts" not in commit:
            self.request.outcome, self.has_left_branch, self.reverted = "committed", False, []


def split_command(text: str) -> tuple[str | None, str]:
    """The `plan` or `compact` that a message begins with, if any, and the rest of it."""
    found = _OWN_COMMAND.fullmatch(text)
    return (found[1], found[2] or "") if found else (None, text)


def grants(name: str, scope: Sequence[str]) -> set[tuple[str, str]]:
    """What `always_allowed` must hold for a call to go ahead unasked."""
    return {(name, item) for item in scope or [""]}
