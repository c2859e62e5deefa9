"""`AgentLoop` and `AgentLoopGitHub`: what a program does with a run."""

import asyncio
import copy
import secrets
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

from tabloop.errors import Busy, ConflictedFile, NotFound, TabloopError, WouldReplace
from tabloop.forges.base import EXECUTABLE, FILE, Commit
from tabloop.fs import FileSystem, GitHubFileSystem, Worktree, open_file_system
from tabloop.fs.content import Blob, same, to_bytes
from tabloop.fs.paths import normalise
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.hosts.store import MemoryStore, Store
from tabloop.loop.commits import Committer
from tabloop.loop.config import Approval, Approve, AskUser, RunConfig, stored_model, stored_place
from tabloop.loop.events import (
    CommitData,
    CommitMode,
    Event,
    Forked,
    Mode,
    Proposal,
    Status,
    TotalsData,
    UserText,
    Wording,
)
from tabloop.loop.log import Listener, RunLog
from tabloop.loop.messages import Attachment, TypedMessage, checked_text, read_attachments
from tabloop.loop.planning import mode_notice
from tabloop.loop.runner import STOPPED_ANSWER, Ending, EventStream, Runner, answered, log_end, log_start
from tabloop.loop.state import RunState
from tabloop.loop.steps import run_steps
from tabloop.loop.wording import pull_request_wording, split_trailer
from tabloop.models.base import Model
from tabloop.tools.base import Target, Tool, Toolbox

if TYPE_CHECKING:
    from tabloop.forges.records import PullRequest
    from tabloop.fs.diff import Change
    from tabloop.fs.merge import Side
    from tabloop.loop.ci import CiLimits
    from tabloop.loop.pull_request import PullRequestWork, PullStatus


class AgentLoop:
    """A model that works toward a goal with tools. Every step is stored, so the run can always go on.

    With `fs` and no `tools` it gets the file tools; in a tab, `fs` then defaults to the browser workspace.
    """

    def __init__(
        self,
        goal: str,
        tools: Iterable[Tool] | None = None,
        *,
        model: Model | str | None = None,
        fs: FileSystem | None = None,
        max_iterations: int = 25,
        max_cost: float | None = None,
        approve: Approve | None = None,
        allow: Sequence[str] = (),
        instructions: str = "",
        toolboxes: Sequence[Toolbox] | None = None,
        store: Store | None = None,
        id: str | None = None,
        attachments: Iterable[Attachment] = (),
        mode: Mode | None = None,
        ask: AskUser | None = None,
    ) -> None:
        self.config = RunConfig(
            checked_text(goal, "goal"),
            max_iterations=max_iterations,
            max_cost=max_cost,
            allow=[allow] if isinstance(allow, str) else list(allow),
            instructions=instructions,
            model=model,
            tools=None if tools is None else list(tools),
            toolboxes=toolboxes,
            approve=approve,
            ask=ask,
            mode=mode,
        )
        self._attachments = read_attachments(attachments)
        if not isinstance(fs, FileSystem | None):
            raise TabloopError("fs must be a file system. Make one with GitHubFileSystem(config).")
        if id and "/" in id:
            raise TabloopError(f"The run id {id!r} holds a slash. Choose one without.")
        if fs is None and tools is None and IN_BROWSER:
            fs = open_file_system({"forge": "workspace"}, store=store)
        self._attach(RunLog(current_host().store if store is None else store, id or _new_id()), fs)

    @classmethod
    async def resume(
        cls,
        id: str,
        tools: Iterable[Tool] | None = None,
        *,
        model: Model | str | None = None,
        fs: FileSystem | None = None,
        store: Store | None = None,
        **options: Any,
    ) -> Any:
        """Open a stored run. What is left out is as it was, where it can be stored.

        It gives the subclass that it is called on, or else whichever of our two classes began the run.
        """
        if options.get("attachments"):
            raise TabloopError("A stored run has its goal already. Give the attachments to send().")
        log = RunLog(current_host().store if store is None else store, id)
        await log.load()
        start = log.start
        began_as = AgentLoopGitHub if start["kind"] == "github" else AgentLoop
        kind = began_as if cls in (AgentLoop, AgentLoopGitHub) else cls
        if issubclass(kind, AgentLoopGitHub) != (began_as is AgentLoopGitHub):
            raise TabloopError(f"Run {id} began as an {began_as.__name__}. Resume it as one.")
        if fs is None and start["place"]:
            fs = stored_place(start, start["place"], store)
        if model is None and start["model"]:
            with suppress(TabloopError):
                model = stored_model(start)
        stored: dict[str, Any] = {
            "max_iterations": start["max_iterations"],
            "max_cost": start["max_cost"],
            "allow": start["allow"],
            "instructions": start["instructions"],
            "toolboxes": None if start["saved_toolboxes"] else [],
        }
        if began_as is AgentLoopGitHub:
            stored["commit"], stored["target"] = start["commit"], start.get("target")
            stored["memory"] = stored_place(start, start["memory"], store) if start["memory"] else None
        agent: AgentLoop = kind(
            start["goal"], tools, model=model, fs=fs, store=log.store, id=id, **stored | options
        )
        agent._attach(log, agent.fs)
        return agent

    @staticmethod
    async def import_run(
        source: str | bytes, *, fs: FileSystem | None = None, store: Store | None = None
    ) -> str:
        """Store a JSON export as a new run, and give its id for `resume`. With `fs`, it works there."""
        from tabloop.loop.importing import import_run

        id = _new_id()
        await import_run(
            source, current_host().store if store is None else store, id, fs.location if fs else None
        )
        return id

    @property
    def id(self) -> str:
        return self._log.id

    @property
    def goal(self) -> str:
        return self.config.goal

    @property
    def issue(self) -> int | None:
        """The issue that the run works on."""
        return self.config.target["issue"] if self.config.target else None

    @property
    def model(self) -> Model:
        return self.config.open_model()

    @model.setter
    def model(self, model: Model | str) -> None:
        """It counts from the next step, or at once if the old model has not begun to reply."""
        if model is not self.config.model:
            self.config.model = model
            self.retry()

    @property
    def max_iterations(self) -> int:
        return self.config.max_iterations

    @max_iterations.setter
    def max_iterations(self, steps: int) -> None:
        self.config.max_iterations = steps

    @property
    def max_cost(self) -> float | None:
        return self.config.max_cost

    @max_cost.setter
    def max_cost(self, dollars: float | None) -> None:
        self.config.max_cost = dollars

    @property
    def commit_mode(self) -> CommitMode:
        return self.config.commit

    @commit_mode.setter
    def commit_mode(self, mode: CommitMode) -> None:
        self.config.commit = replace(self.config, commit=mode).commit  # The copy checks the value.

    @property
    def mode(self) -> Mode:
        """In `plan` mode the agent can change neither the files nor the forge, and answers with a plan."""
        return self.config.mode_of(self._log.state)

    @mode.setter
    def mode(self, mode: Mode) -> None:
        self.config.choose_mode(mode)

    @property
    def status(self) -> Status:
        if runner := self._active_runner():
            return runner.status
        return "stopped" if self._log.state.status == "running" else self._log.state.status

    @property
    def fs(self) -> FileSystem | None:
        return self._committer.fs if self._committer else None

    @property
    def log(self) -> Sequence[Event]:
        """The stored events so far."""
        return self._log.events

    @property
    def state(self) -> RunState:
        """What the events fold to."""
        return self._log.state

    @property
    def totals(self) -> TotalsData:
        """Steps, input and output tokens, cost in US dollars (None if unknown) and seconds."""
        return self._log.state.totals.as_json()

    async def run(self) -> str:
        """Go on until the run ends, and return the final answer. A limit or a stop gives `Error: …`."""
        await self._log.wait_until_released()
        return await (self._active_runner() or await self._start(None)).answer()

    async def send(self, text: str, attachments: Iterable[Attachment] = ()) -> str:
        """Add a message and return the next answer. A run in progress takes it up at its next step."""
        message = await self._typed(checked_text(text, "message"), read_attachments(attachments))
        while True:
            await self._log.wait_until_released()
            runner = self._active_runner()
            if runner is None or await runner.send(message):
                return await (runner or await self._start(message)).answer()

    def events(self, message: str | None = None, attachments: Iterable[Attachment] = ()) -> EventStream:
        """Run, yielding each event. Leaving early stops the run; a failure is raised after its `run_end`."""
        files = read_attachments(attachments)
        text = checked_text(message or "", "message") if files or message is not None else None

        async def start() -> Runner:
            return await self._start(await self._typed(text, files) if text else None)

        return EventStream(self._log, start)

    def stop(self) -> None:
        """End the request or tool in flight. The run can go on later."""
        if self._runner:
            self._runner.stop()

    def retry(self) -> None:
        """Send the request to the model anew, if it is silent or waits to be tried again."""
        if self._runner:
            self._runner.ask_again()

    async def answer(self, approval_id: str, answer: Approval | bool | str) -> None:
        """Answer the open question in place of `approve` or `ask`. A run at rest stores the answer."""
        async with self._log.held():
            question = self._log.state.question
            if question is None or question["id"] != approval_id:
                raise NotFound("That question is not open any more. Look at the run again.")
            if isinstance(answer, str) and question["name"] == "ask_user":
                answer = Approval(True, reason=answer)
            answer = Approval.of(answer)
            if not (self._runner and self._runner.give_answer(answer)):
                asked = next(e for e in reversed(self.log) if e.type == "approval" and e.data is question)
                self._log.add("approval", answered(question, answer), asked.parent)
                await self._log.save()

    async def fork(self, seq: int) -> Self:
        """A new run, with the conversation and the files as they were before event `seq`. Commits stay."""
        fork: Self = copy.copy(self)
        log = await self._forked_log(seq)
        fork.config = replace(self.config, goal=log.start["goal"], mode=None)
        fork._attach(log, self._committer.home if self._committer else None)
        later = self._log.commits_from(seq)
        undone = await fork._committer.rewind(later, self.state.pull_numbers) if fork._committer else []
        text = f"Forked from run {self.id}, before its event {seq}."
        notice: Forked = {"kind": "forked", "text": text, "run": self.id, "rewound": later}
        if undone:
            notice["reverts"] = [commit["sha"] for commit in undone]
            notice["for_model"] = (
                "The branch has later commits that the user went back on. The files are as you knew them, so "
                "the staged changes include the opposite of those commits."
            )
        log.add("notice", notice)
        if self.mode == "plan" != fork.mode:  # Going back must not allow what is forbidden now.
            log.add("notice", mode_notice("plan"))
        await log.save()
        return fork

    async def fork_changes(self, seq: int) -> dict[str, str]:
        """How the files of `fork(seq)` would differ from these: `added`, `modified` or `deleted`, by path."""
        log = await self._forked_log(seq)
        if not self._committer:
            return {}
        log.store = MemoryStore()  # Whatever opening its branch notes must not make it a stored run.
        earlier = Committer(log, self.config, self._committer.home)
        await earlier.rewind(self._log.commits_from(seq), self.state.pull_numbers)
        now, then = [(await each.worktree()).files() for each in (self._committer, earlier)]
        return {
            path: "deleted" if path not in then else "modified" if path in now else "added"
            for path in sorted(now.keys() | then.keys())
            if not same(now.get(path), then.get(path))
        }

    async def catch_up(self) -> None:
        """Take up the events that another tab or process has added."""
        await self._log.catch_up()

    def watch(self, listener: Listener) -> Callable[[], None]:
        """Call `listener` with every event from now on, until the returned function is called."""
        self._log.listeners.append(listener)
        return partial(self._log.listeners.remove, listener)

    def image(self, sha: str) -> bytes:
        """The bytes of an image that one of the events names."""
        if sha not in self._log.images:
            raise NotFound(f"Run {self.id} has no image {sha}.")
        return self._log.images[sha]

    def export(self, format: Literal["json", "markdown"] = "json") -> str:
        from tabloop.loop import export

        if format not in ("json", "markdown"):
            raise TabloopError(f"There is no export format {format!r}. Choose json or markdown.")
        return export.as_json(self._log) if format == "json" else export.as_markdown(self._log)

    def _attach(self, log: RunLog, fs: FileSystem | None) -> None:
        self._log, self._committer = log, Committer(log, self.config, fs) if fs else None
        self._runner: Runner | None = None

    def _active_runner(self) -> Runner | None:
        return self._runner if self._runner and not self._runner.task.done() else None

    async def _forked_log(self, seq: int) -> RunLog:
        await self._log.catch_up()
        if (target := self.config.target) and target["purpose"] == "plan":
            raise TabloopError(f"Run {self.id} plans an issue. Edit its plan, or send it a follow-up.")
        log = await self._log.fork(_new_id(), seq)
        if self.issue and not log.state.conversations[None].requests:
            raise TabloopError(f"Event {seq} comes before the run has read its issue. Give a later one.")
        return log

    async def _typed(self, text: str, files: Iterable[tuple[str, bytes]]) -> TypedMessage:
        message = await TypedMessage.of(text, files)
        if message.command == "plan":
            replace(self.config).choose_mode("plan")  # Raises for a run that has no such mode.
        return message

    async def _typed_goal(self) -> TypedMessage:
        if self.state.conversations[None].requests:  # It is in the log already.
            return TypedMessage(self.goal)
        goal = await self._typed(self.goal, self._attachments)
        if not goal.for_model:
            raise TabloopError(f"/{goal.command} needs a conversation. Begin with what the agent should do.")
        return goal

    async def _start(self, message: TypedMessage | None) -> Runner:
        goal = await self._typed_goal()
        await self._log.wait_until_released()
        if self._active_runner():
            raise Busy(f"Run {self.id} is already going. Use watch() to follow it, or stop() it first.")
        self._runner = Runner(self._log, self.config, self._committer, self.take_steps, goal, message)
        return self._runner

    async def take_steps(self, runner: Runner) -> Ending:
        """The work between `run_start` and `run_end`. A run of another agent's has its own."""
        return await run_steps(runner)


class AgentLoopGitHub(AgentLoop):
    """An agent on a repository. `tools` are added to the built-in ones, and replace those of the same name.

    `commit` is `end` (one commit with the answer), `each` (one per write) or `review` (wait for `commit()`).
    """

    _committer: Committer
    _fixing: "asyncio.Task[str] | None" = None

    def __init__(
        self,
        goal: str,
        tools: Iterable[Tool] | None = None,
        *,
        fs: FileSystem | None = None,
        commit: CommitMode = "end",
        offer: Callable[[Tool], bool] | None = None,
        memory: FileSystem | None = None,
        target: Target | None = None,
        **options: Any,
    ) -> None:
        fs = GitHubFileSystem(store=options.get("store")) if fs is None else fs
        super().__init__(goal, tools or (), fs=fs, **options)
        self.config = replace(
            self.config, kind="github", commit=commit, offer=offer, memory=memory, target=target
        )
        self._attach(self._log, fs)

    @property
    def fs(self) -> FileSystem:
        """Where the run works: once it has committed to another branch, there."""
        return self._committer.fs

    @property
    def home(self) -> FileSystem:
        """Where the run began."""
        return self._committer.home

    @property
    def commits(self) -> Sequence[CommitData]:
        """The data of the run's `commit` events."""
        return self._log.state.commits

    @property
    def target_branch(self) -> str | None:
        """The only branch that the run may commit to, if it has one."""
        return self._committer.target_branch

    @property
    def lacks_pull_request(self) -> bool:
        """Whether the run is on another branch, for which it knows of no pull request."""
        return self._committer.lacks_pull_request

    async def commit_branch(self) -> str:
        """Where a reviewed `commit()` goes. For a target, the forge says which of its branches is live."""
        if self.target_branch and (self.lacks_pull_request or not self.state.proposal):
            return await self._committer.new_branch("")
        return self.fs.branch

    async def pull_head(self) -> str | None:
        """That other branch, as a pull request names it: `owner:branch` on a fork."""
        return await self._committer.branch.head() if self.state.proposal else None

    async def note(self, text: str, kind: Literal["info", "warning"] = "info") -> None:
        """Tell the run's reader of something that was done for it."""
        async with self._held():
            self._log.add("notice", {"kind": kind, "text": text})
            await self._log.save()

    async def begin(self, message: UserText | None = None) -> None:
        """Store the run with its goal, or with a later `message`, for the next `run()` to act on."""
        async with self._log.held():
            if self._log.state.start is None:
                goal = await self._typed_goal()
                await self._committer.open()
                log_start(self._log, self.config, self._committer, [])
                await self._committer.follow()
                if not message:
                    goal.add_to(self._log)
                    if goal.command == "plan":
                        self._log.add("notice", mode_notice("plan"))
            if message and "read_to" in message and (collaboration := self.home.collaboration):
                from tabloop.loop.feedback import add_with_images

                await add_with_images(self._log, message, collaboration)
            elif message:
                self._log.add("user_message", message)
            await self._log.save()

    async def worktree(self) -> Worktree:
        """The run's files, to look at. If a crash left a commit in doubt, that is cleared up first."""
        await self._log.catch_up()
        if self._committer.has_pending_writes and not self._active_runner():
            with suppress(Busy):
                async with self._held():
                    await self._committer.recover_pending_writes()
        return await self._committer.worktree()

    async def changes(self) -> "list[Change]":
        """What is staged: each file's `path`, `status`, `added` and `removed` counts, and `diff`."""
        return await (await self.worktree()).changes()

    async def patch(self) -> bytes:
        """The staged changes in the form that `git apply` takes."""
        return await (await self.worktree()).patch()

    def commit_message(self) -> str:
        """The message that `commit()` uses if it is given none."""
        return self._committer.suggested_message()

    async def review_id(self) -> str:
        """Stands for the changes and their branch as they are now. See `reviewed` in `commit`."""
        return await self._committer.review_id(await self.worktree())

    async def commit(
        self, message: str | None = None, branch: str | None = None, *, reviewed: str | None = None
    ) -> Commit | None:
        """Commit what is staged, merging with what others pushed. None if nothing changes.

        A `branch` is created if need be, on the user's fork if they may not push. The run goes on there.
        With `reviewed`, it refuses unless that is still the `review_id`. A run with a target, or one whose
        pull request has ended, opens a pull request.
        """
        async with self._held():
            return await self._committer.commit(
                message, None if branch is None else self._proposal(branch, None), reviewed
            )

    async def open_pull_request(
        self,
        message: str | None = None,
        branch: str | None = None,
        title: str | None = None,
        body: str = "",
        draft: bool = False,
        *,
        reviewed: str | None = None,
    ) -> "PullRequest":
        """Commit to a new `branch` and propose it. If the token may not, `url` is a compare page.

        Without `branch`, it is one that the run has pushed and not proposed, or one named by the title.
        """
        committer = self._committer
        if committer.home.collaboration is None:
            raise TabloopError("This place has no pull requests. Commit here, or download a patch.")
        async with self._held():
            state, staged = self._log.state, (await self.worktree()).staged
            is_away = self.fs is not self.home  # It is back already if its branch was found deleted.
            pushed = state.proposal if is_away and committer.lacks_pull_request else None
            worded = pushed["wording"] if pushed and not (message or staged) else None
            if pushed and state.commits and not (message or staged):
                message = split_trailer(state.commits[-1]["message"])[0]
            message = (message or "").lstrip() or self.commit_message()
            worded = worded or pull_request_wording(message, state, self.config.target)
            wording: Wording = {
                "title": title or worded["title"],
                "body": body or worded["body"],
                "draft": draft or worded["draft"],
            }
            if branch is None:
                is_retry = pushed or (is_away and not staged)
                branch = self.fs.branch if is_retry else await committer.new_branch(wording["title"])
            had_changes = bool(staged)
            await committer.commit(message, proposal := self._proposal(branch, wording), reviewed)
            if (done := self._log.state.proposal) is None or done["branch"] != proposal["branch"]:
                why = f"{self.fs.branch} has these changes already" if had_changes else "no change is staged"
                raise TabloopError(f"There is nothing to propose: {why}. Make a change first.")
            return await committer.open_pull_request(wording)

    async def pull_request(self) -> "PullStatus | None":
        """The run's pull request with its checks and reviews, as the forge shows them now."""
        await self._log.catch_up()
        if not (self.state.proposal or self.state.pull_request):
            return None
        status = await self._pull_request_work().status()
        noted = self.state.pull_request and self.state.pull_request["number"]
        is_news = status and (
            not status["number"]  # Only its branch can tell whether it was deleted.
            or status["number"] != noted
            or (status["state"] == "open") != bool(self.state.proposal)
        )
        if is_news and not (self._active_runner() or self.state.status == "waiting"):
            before = len(self.log)
            with suppress(Busy):
                async with self._held():
                    await self._committer.follow()
            if len(self.log) > before:
                return await self._pull_request_work().status()
        return status

    async def fix_until_green(self, limits: "CiLimits | None" = None) -> str:
        """Wait for the pull request's checks, and have the agent fix those that fail.

        Fixes are committed unasked, but for one that may weaken a test or the CI: that raises `NeedsReview`.
        """
        from tabloop.loop.ci import CiLimits

        self._require_idle()
        if self.mode == "plan":
            raise TabloopError("Nothing can be fixed in plan mode. Accept the plan, or leave that mode.")
        if self._fixing:
            raise Busy("The checks are being waited for already. Stop that first.")
        return await self._until_stopped(self._pull_request_work().fix_until_green(limits or CiLimits()))

    async def take_up_comments(self) -> str:
        """Give the agent the comments and reviews that it has not had, and return its answer."""
        self._require_idle()
        return await self._pull_request_work().take_up_comments()

    async def update_from_base(self) -> str:
        """Merge the base into the pull request's branch. After a `Conflict`, settle it and call again."""
        self._require_idle()
        async with self._held():
            return await self._pull_request_work().update_from_base()

    @property
    def fixing(self) -> bool:
        """Whether `fix_until_green` is under way. While it waits for checks, the status is "done"."""
        return self._fixing is not None

    @property
    def updating(self) -> bool:
        """Whether an update from the base waits: for its conflicts to be settled, or to be finished."""
        return self._committer.merge is not None or self.state.is_merging

    def cancel_update(self) -> None:
        self._committer.require_no_merge()
        self._committer.merge = None

    def stop(self) -> None:
        super().stop()
        if self._fixing:
            self._fixing.get_loop().call_soon_threadsafe(self._fixing.cancel)

    async def enforce_policy(self) -> None:
        """Discard the changes that the target does not allow. A run does so by itself when it ends."""
        async with self._held():
            await self._committer.enforce_policy()

    async def revert(self, sha: str) -> Commit:
        """Undo a commit with a new one, on its own branch. After a `Conflict`, settle it and call again."""
        async with self._held():
            commit = await self._committer.revert(sha)
            text = f"Commit {sha[:7]} was undone."
            self._log.add("notice", {"kind": "info", "text": text, "for_model": text})
            await self._log.save()
            return commit

    async def discard(self, path: str | None = None) -> None:
        """Drop the staged change to `path`, or all of them. A move is one change."""
        async with self._changing("discarded the changes to") as files:
            self._committer.require_no_merge()
            files.discard(None if path is None else normalise(path))

    async def discard_hunk(self, path: str, line: int, id: str) -> None:
        """Take back the hunk whose first change is at `line`, unless the file's change has another `id`."""
        async with self._changing(f"discarded the change at line {line} of") as files:
            self._committer.require_no_merge()
            await files.discard_hunk(normalise(path), line, id)

    @property
    def undoing(self) -> str | None:
        """The commit whose undo waits for its conflicts to be settled."""
        return self.state.undoing

    async def cancel_undo(self) -> None:
        async with self._held():
            await self._committer.cancel_undo()

    async def conflicts(self) -> list[ConflictedFile]:
        """What the last commit, undo or update could not merge and is still unsettled."""
        return await (await self._committer.disputed() or await self.worktree()).conflicts()

    async def settle(self, path: str, side: "Side") -> None:
        """Settle a conflict by letting `ours` or `theirs` win the lines in dispute."""
        async with self._settling() as files:
            await files.settle(normalise(path), side)

    async def resolve(self, path: str, content: str | bytes | None, id: str | None = None) -> None:
        """Settle a conflict with the content that `path` should have. None deletes it."""
        async with self._settling() as files:
            await files.resolve(normalise(path), content, id)

    @asynccontextmanager
    async def editing(self) -> AsyncIterator[FileSystem]:
        """Read and write the run's staged files by hand."""
        async with self._changing("edited") as files:
            with self.fs.using(files):
                yield self.fs

    async def open_file(self, path: str) -> dict[str, Any]:
        """For an editor: the file's `data`, and the id of its `version` to give to `save_file`."""
        return await (await self.worktree()).open(normalise(path))

    async def save_file(self, path: str, content: str | bytes, version: str) -> None:
        """Stage an editor's content, merged with what has happened to the file since it was opened."""
        async with self._changing("edited") as files:
            await files.save(normalise(path), to_bytes(path, content), version)

    async def add_files(self, files: Mapping[str, str | bytes], replace: bool = False) -> list[str]:
        """Stage files exactly as given. Gives the new ones that `.gitignore` kept out.

        Unless `replace`, it raises `WouldReplace` if that would lose staged changes.
        """
        async with self._log.held():
            if self._log.state.start is None:
                await self.begin()
                log_end(self._log, Ending("done"))
            async with self._changing("added") as worktree:
                await worktree.branch.refresh()
                blobs = {}
                for name, content in files.items():
                    entry = worktree.entry(path := worktree.stored_spelling(normalise(name)))
                    blobs[path] = Blob(
                        to_bytes(path, content), EXECUTABLE if entry and entry.mode == EXECUTABLE else FILE
                    )
                lost = [
                    p
                    for p, blob in blobs.items()
                    if p in worktree.staged and worktree.staged[p].blob not in (None, blob)
                ]
                if lost and not replace:
                    raise WouldReplace(lost)
                return await worktree.take(blobs)

    async def _start(self, message: TypedMessage | None) -> Runner:
        if self.config.target and self._log.state.start is None:
            await self.begin()  # It moves to the target's branch, which only a stored run can note.
        return await super()._start(message)

    def _require_idle(self) -> None:
        if self._active_runner():
            raise Busy("The agent is still working. Stop it, or let it finish, then try again.")

    def _pull_request_work(self) -> "PullRequestWork":
        from tabloop.loop.pull_request import PullRequestWork

        async def go_on(message: UserText | None) -> str:
            await self.begin(message)
            return await self.run()

        return PullRequestWork(self._committer, go_on)

    async def _until_stopped(self, work: Coroutine[Any, Any, str]) -> str:
        self._fixing = asyncio.ensure_future(work)
        try:
            return await self._fixing
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return STOPPED_ANSWER
        finally:
            self._fixing = None

    def _proposal(self, branch: str, wording: Wording | None) -> Proposal:
        if not (isinstance(branch, str) and (name := branch.strip())):
            raise TabloopError("The branch's name is empty. Give one, such as fix-typo.")
        if self._active_runner() and self.status in ("running", "waiting"):
            raise Busy(
                "The agent is still working. Stop it, or let it finish, before you move to another branch."
            )
        if wording and name == self._committer.home.location.get("branch"):
            raise TabloopError(f"A pull request needs a branch other than {name}. Choose a new name.")
        return {"branch": name, "wording": wording}

    @asynccontextmanager
    async def _held(self) -> AsyncIterator[None]:
        async with self._log.held():
            _ = self._log.start  # Raises for a run that has not started.
            yield

    @asynccontextmanager
    async def _settling(self) -> AsyncIterator[Worktree]:
        if disputed := await self._committer.disputed():
            yield disputed
        else:
            async with self._changing("settled a conflict in") as files:
                yield files

    @asynccontextmanager
    async def _changing(self, verb: str) -> AsyncIterator[Worktree]:
        """The run's files, with the user as their author. The model is told what the block changed."""
        async with self._held():
            if not self._active_runner():
                await self._committer.recover_pending_writes()
            files = (await self._committer.worktree()).for_another_author()
            rules = files.ignore_rules()
            try:
                yield files
            finally:
                if touched := sorted(files.replaced):
                    action = f"{verb} {', '.join(touched) if len(touched) <= 20 else f'{len(touched)} files'}"
                    text = f"The user {action}."
                    self._log.add(
                        "notice", {"kind": "info", "text": text, "for_model": text, "action": action}
                    )
                    await self._log.save()
            if text := await files.follow_ignore_rules(rules):
                self._log.add("notice", {"kind": "info", "text": text, "for_model": text})
                await self._log.save()


def _new_id() -> str:
    return secrets.token_hex(5)
