"""A run's events: the one vocabulary that the screen, the terminal, the model's history and exports read.

static/api/events.js has the same types for JavaScript.
"""

from operator import itemgetter
from typing import TYPE_CHECKING, Any, Generic, Literal, NotRequired, TypedDict, TypeVar

from tabloop.forges.base import Intent
from tabloop.fs.staged import Records
from tabloop.tools.base import Seen, Target

Status = Literal["new", "running", "waiting", "done", "stopped", "limit", "failed"]
CommitMode = Literal["end", "each", "review"]
Mode = Literal["edit", "plan"]
Limit = Literal["steps", "cost", "price", "repetition"]
Decision = Literal["once", "always", "deny"]
Place = dict[str, str]
"""A file system's `location`."""


class StoredConfig(TypedDict):
    """The part of a run's configuration that is plain data. See `RunConfig`."""

    goal: str
    title: str | None
    kind: Literal["plain", "github"]
    commit: CommitMode
    max_iterations: int
    max_cost: float | None
    allow: list[str]
    instructions: str
    target: NotRequired[Target]
    writes_each_call: NotRequired[bool]
    own_tools: list[str] | None
    offered: list[str] | None
    saved_toolboxes: bool
    memory: Place | None


class RunStart(StoredConfig):
    """The data of `run_start`, logged each time that a run starts or resumes."""

    resumed: bool
    date: str
    model: str
    model_settings: dict[str, Any]
    keys_sent: dict[str, list[str]]
    place: Place | None
    base: str | None
    """The commit that the run started, or went on, from."""
    system: str | None
    """Only in the first start that got as far as writing the prompt."""


class ImagePart(TypedDict):
    """An image in a message. Its bytes are in the run's content, under `sha`."""

    name: str
    mime: str
    sha: str


class TextPart(TypedDict):
    """A text file that is attached to a message."""

    name: str
    text: str


class UserText(TypedDict):
    """The data of `user_message`."""

    text: str
    for_model: NotRequired[str]
    """What its command and mentions stand for. Empty if the message is not for the model."""
    images: NotRequired[list[ImagePart]]
    texts: NotRequired[list[TextPart]]
    disallows: NotRequired[list[str]]
    """The `disallowed-tools` of its command."""
    label: NotRequired[str]
    """What to show in place of a text that tabloop wrote."""
    read_to: NotRequired[str]
    """The text quotes the comments and reviews up to this `Position`."""
    fixes: NotRequired[str]
    """The text asks to mend this commit's failing checks."""


class Delta(TypedDict):
    """The data of `delta`: one piece of a streaming reply."""

    kind: Literal["text", "thought"]
    text: str


class ToolOutput(TypedDict):
    """The data of `tool_output`: one piece of what a running call prints."""

    id: str
    text: str


class Charge(TypedDict):
    """The tokens and the cost, in US dollars, of one model request."""

    usage: dict[str, int]
    cost: float | None


class ModelReply(Charge):
    """The data of `model_reply`: one whole reply, with its tool calls."""

    step: int
    model: str
    text: str
    thought: str
    calls: list[dict[str, Any]]
    correction: str | None
    seconds: float
    heard: int
    """How many events the log had when the request left."""
    raw: dict[str, Any] | None
    stopped: NotRequired[bool]
    """A stop cut it short. It is shown and paid for, and is no part of the model's history."""


class ApprovalData(TypedDict):
    """The data of `approval`: a request for permission, and its decision once there is one."""

    id: str
    call: str
    name: str
    params: dict[str, Any]
    scope: list[str]
    """What `always` covers: hosts, packages, commands or paths. Empty for every use of `name`."""
    decision: Decision | None
    reason: str
    """Why not; or the answer to `ask_user`."""
    edited: NotRequired[dict[str, Any]]
    """The arguments that were allowed, if the user changed them."""


class ToolStart(TypedDict):
    """The data of `tool_start`."""

    id: str
    name: str
    params: dict[str, Any]


class ToolOutcome(TypedDict):
    """The data of `tool_result`."""

    id: str
    name: str
    content: str
    is_error: bool
    details: dict[str, Any]
    seconds: float
    images: NotRequired[list[ImagePart]]
    seen: NotRequired[Seen]
    charge: NotRequired[Charge]
    """For a request that the tool made of the model, as `web_search` does."""


class CommitData(TypedDict):
    """The data of `commit`: a commit that has landed."""

    sha: str
    message: str
    branch: str
    repository: str
    url: str | None
    paths: list[str]
    reverts: NotRequired[str]
    for_model: NotRequired[str]


class Compaction(Charge):
    """The data of `compaction`: a summary that replaces earlier messages."""

    summary: str
    replaces: int
    """How many messages the summary stands for."""


class Remark(TypedDict):
    """A notice that is only text."""

    kind: Literal["info", "warning", "correction", "conflict", "checks", "offline"]
    text: str
    for_model: NotRequired[str | None]
    """What the model is told of it."""


class ImagesLeftOut(TypedDict):
    """A model goes on without some images, or all. The run keeps to that whenever it uses this model."""

    kind: Literal["images"]
    text: str
    model: str
    max_images: int | None
    refused_images: list[str]


class UserAction(TypedDict):
    """Something that a person did to the run's files. The model is told `text`."""

    kind: Literal["info"]
    text: str
    for_model: str
    action: str
    """The same without its subject, as in "edited a.txt"."""


class AgentRemark(TypedDict):
    """What another agent, such as a program, reports while it takes the run's steps."""

    kind: Literal["agent"]
    text: str
    activity: str
    """An `AgentEventType`."""
    cost: NotRequired[float]
    wording: NotRequired[dict[str, str]]
    """The `title` and `body` of a commit that it made."""


class ModeChange(TypedDict):
    """The run is in this mode from here on."""

    kind: Literal["mode"]
    text: str
    for_model: str
    mode: Mode


class MemoryLoaded(TypedDict):
    """The model is given project memory, or told of skills: in the system prompt, or else as `for_model`."""

    kind: Literal["memory"]
    text: str
    paths: list[str]
    """Of the files of project memory."""
    for_model: NotRequired[str]
    keys: NotRequired[list[str]]
    """The rules and skills that are not given again while the conversation shows `for_model`."""


class Retry(TypedDict):
    """A notice that a request failed, and is tried again after `seconds`."""

    kind: Literal["retry"]
    text: str
    seconds: float


class Wording(TypedDict):
    """A pull request's title and body, and whether it is a draft."""

    title: str
    body: str
    draft: bool


class Proposal(TypedDict):
    """A commit that goes to another branch, with the text of its pull request if it is to have one."""

    branch: str
    wording: Wording | None


class CommitIntent(TypedDict):
    """A notice logged before a commit is sent, so that a resumed run can tell whether it landed."""

    kind: Literal["intent"]
    text: str
    intent: Intent
    paths: list[str]
    proposal: Proposal | None
    reverts: NotRequired[str]


class BranchIntent(TypedDict):
    """The run is about to create this branch, so it is the run's own if it is later found at that commit."""

    kind: Literal["branch"]
    text: str
    branch: str
    at: str
    """The commit that it is to start at."""


class OnBranch(TypedDict):
    """The run has moved to a branch that was there already."""

    kind: Literal["on_branch"]
    text: str
    for_model: str
    branch: str
    repository: str


class BranchGone(TypedDict):
    """The run is back where it began, since its branch was deleted or its pull request has ended."""

    kind: Literal["branch_gone"]
    text: str
    for_model: NotRequired[str]


class LeftOut(TypedDict):
    """Changes that the target's policy refuses were discarded."""

    kind: Literal["left_out"]
    text: str
    for_model: str
    reasons: dict[str, str]
    """By path."""


class MergeStep(TypedDict):
    """An update from the base whose conflicts are settled: it has begun, or the forge has merged.

    In between, the branch lacks its side of the settled files, which are staged.
    """

    kind: Literal["merging", "merged"]
    text: str
    paths: list[str]
    review_id: str
    """Of those files, as they were settled."""


class UndoStep(TypedDict):
    """An undo has met conflicts and waits, or was cancelled."""

    kind: Literal["conflict", "info"]
    text: str
    undoing: str | None
    """The SHA of its commit, or None once it is cancelled."""


class NothingToUndo(TypedDict):
    """An undo found that the branch has nothing of this commit left."""

    kind: Literal["nothing_to_undo"]
    text: str
    sha: str


class PullRequestOpened(TypedDict):
    """A notice with the link to a pull request or, if `number` is None, to its compare page."""

    kind: Literal["pull_request"]
    text: str
    url: str
    number: int | None
    branch: str
    found: NotRequired[bool]
    """It was there already."""
    for_model: NotRequired[str]


class Forked(TypedDict):
    """The events before this one were copied from another run."""

    kind: Literal["forked"]
    text: str
    run: str
    rewound: list[CommitData]
    """That run's later commits."""
    reverts: NotRequired[list[str]]
    """The SHAs of those whose opposite was staged."""
    for_model: NotRequired[str]


Notice = (
    Remark
    | ImagesLeftOut
    | UserAction
    | AgentRemark
    | ModeChange
    | MemoryLoaded
    | Retry
    | CommitIntent
    | BranchIntent
    | OnBranch
    | BranchGone
    | LeftOut
    | MergeStep
    | UndoStep
    | NothingToUndo
    | PullRequestOpened
    | Forked
)


class Failure(TypedDict):
    """An error as JSON."""

    kind: str
    message: str
    details: dict[str, Any]


class TotalsData(TypedDict):
    """The steps, tokens, cost and time that a run has used."""

    steps: int
    input: int
    output: int
    cost: float | None
    seconds: float


class RunEnd(TypedDict):
    """The data of `run_end`."""

    status: Status
    answer: str | None
    reason: Limit | None
    error: Failure | None
    totals: TotalsData


Type = TypeVar("Type", covariant=True)
Data = TypeVar("Data", covariant=True)


class EventOf(dict[str, Any], Generic[Type, Data]):
    """Plain JSON whose fields can also be read as attributes."""

    if TYPE_CHECKING:
        v: int
        run: str
        seq: int
        time: float
        type: Type
        data: Data
    else:
        v, run, seq, time, type, data = (
            property(itemgetter(name)) for name in ("v", "run", "seq", "time", "type", "data")
        )

    @property
    def parent(self) -> str | None:
        """In a sub-agent, the id of the `task` call that started it."""
        return self.get("parent")

    @property
    def files(self) -> Records | None:
        """What changed in the worktree since the event before."""
        return self.get("files")


Event = (
    EventOf[Literal["run_start"], RunStart]
    | EventOf[Literal["user_message"], UserText]
    | EventOf[Literal["delta"], Delta]
    | EventOf[Literal["model_reply"], ModelReply]
    | EventOf[Literal["approval"], ApprovalData]
    | EventOf[Literal["tool_start"], ToolStart]
    | EventOf[Literal["tool_output"], ToolOutput]
    | EventOf[Literal["tool_result"], ToolOutcome]
    | EventOf[Literal["commit"], CommitData]
    | EventOf[Literal["compaction"], Compaction]
    | EventOf[Literal["notice"], Notice]
    | EventOf[Literal["run_end"], RunEnd]
)
"""Checking `type` tells a type checker what `data` is."""
