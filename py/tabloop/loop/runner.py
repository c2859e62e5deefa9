"""A run from `run_start` to `run_end`: what happens around its steps, and how it is stopped and followed."""

import asyncio
import gc
import inspect
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from tabloop.errors import StorageError, TabloopError, Transient
from tabloop.fs import Worktree
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.hosts.retry import on_retry
from tabloop.hosts.secrets import destinations, redact
from tabloop.loop.commits import Committer
from tabloop.loop.config import Approval, AskUser, Question, RunConfig
from tabloop.loop.events import ApprovalData, Event, Failure, Limit, Notice, RunStart, Status, ToolOutcome
from tabloop.loop.log import RunLog
from tabloop.loop.messages import TypedMessage
from tabloop.loop.planning import mode_notice
from tabloop.loop.prompt import opening_room, system_prompt, what_happens_to_changes
from tabloop.models.base import ToolCall
from tabloop.tools.base import Tool, Toolbox
from tabloop.tools.builtin import ask_user, built_in_tools, forge_toolboxes, propose
from tabloop.tools.code import shell, shell_output
from tabloop.tools.git import git, reading_git

if TYPE_CHECKING:
    from tabloop.hosts.cpython.call_thread import CallThread
    from tabloop.loop.memory import ProjectMemory

STOPPED_ANSWER = "Error: Stopped before a final answer"
OUTCOME_UNKNOWN = (
    "This call was interrupted after it had started: outcome unknown. "
    "Check whether it took effect before you repeat it."
)
INTERRUPTED = "This call was interrupted before it finished."
NOT_STARTED = "This call was interrupted before it started, and did not run."
ANSWERED_BY_MESSAGE = "The user's answer is their next message."

BUSY_SECONDS = 0.01
"""How long steps that never wait for anything may keep the event loop to themselves."""

_FORGE_READERS = ("forge_read_issue", "forge_read_pull")


@dataclass(frozen=True)
class Ending:
    """How a run, or a sub-agent, ended."""

    status: Status
    answer: str | None = None
    reason: Limit | None = None


class Runner:
    """Takes a run from its start to its end, in a task of its own so that it can be stopped."""

    def __init__(
        self,
        log: RunLog,
        config: RunConfig,
        committer: Committer | None,
        steps: Callable[["Runner"], Awaitable[Ending]],
        goal: TypedMessage,
        message: TypedMessage | None,
    ) -> None:
        config.open_model()
        self.log, self.config, self.committer = log, config, committer
        self.state: Literal["working", "stop asked", "stopping", "ending"] = "working"
        """A stop is asked for, then takes hold as one cancellation. Nothing interrupts the ending."""
        self.inbox: list[TypedMessage] | None = [] if message is None else [message]
        """What the user sent before `run_start` was logged. None once it is."""
        self.has_only_commands = False
        """It was started for `/plan` or `/compact` alone, and takes no step."""
        self.to_compact: str | None = None
        """After `/compact`, until that is done: what the summary should keep."""
        self.tools: dict[str, Tool] = {}
        self.worktree: Worktree | None = None
        self.memory: Worktree | None = None
        """Where skills and commands are loaded from."""
        self.reader_is_waiting: asyncio.Event | None = None
        self.request: asyncio.Timeout | None = None
        """Around the request to the model, while there is one. Expiring it sends the request anew."""
        self.streamed: list[tuple[str, str]] = []
        """The kind and text of each piece that the request's current try has given."""
        self.failure: Exception | None = None
        """What ended a sub-agent and must end the run too, and not only the `task` call."""
        self.asking = asyncio.Lock()
        """Held while a question is open, so that there is one at a time."""
        self.resources = AsyncExitStack()
        """What is closed when the run ends."""
        self._goal = goal
        self._project_memory: ProjectMemory | None = None
        self._answer: asyncio.Future[Approval] | None = None
        self._refusal: tuple[int, Approval] | None = None
        """A step at which the user answered with a message, which answers its other questions too."""
        self._thread: CallThread | None = None
        self._busy_until = 0.0
        self.task = asyncio.ensure_future(self._run(steps))
        # Mark a failure as seen. It is in `run_end`, even if whoever waited for the run has left.
        self.task.add_done_callback(lambda task: task.cancelled() or task.exception())

    # What the user can do to a run in progress.

    @property
    def status(self) -> Status:
        logged = self.log.state.status
        if self.state == "working":
            return "waiting" if logged == "waiting" else "running"
        return logged if self.state == "ending" else "stopped"

    @property
    def is_planning(self) -> bool:
        return self.config.mode_of(self.log.state) == "plan"

    def stop(self) -> None:
        """May be called from anywhere: another thread, or a listener or tool of this very run."""
        if self.state == "working" and not self.task.done():
            self.state = "stop asked"
            self.log.released_by(self.task)
            if not (
                self._thread and self._thread.is_current()
            ):  # A tool that stops its run keeps its result.
                self.task.get_loop().call_soon_threadsafe(self._interrupt)

    async def send(self, message: TypedMessage) -> bool:
        """Add a message for the next step. If a question is open, the message is a no, and its reason.

        False if the run ended before it could take the message.
        """
        if self.inbox is not None:
            self.inbox.append(message)
            return True
        await self._expand(message)
        if self.state == "ending":
            return False
        self._log_message(message)
        self.has_only_commands &= not message.for_model
        if message.for_model and self.give_answer(refusal := Approval(False, reason=message.argument)):
            self._refusal = self.log.state.totals.steps, refusal
        await self.log.save()
        return True

    def give_answer(self, answer: Approval) -> bool:
        """False if no question is waiting here."""
        if self._answer is None or self._answer.done():
            return False
        self._answer.set_result(answer)
        return True

    def ask_again(self) -> None:
        """Give up a request to the model that is silent or waits for a retry, and send it anew."""

        def expire() -> None:
            if self.request and not (self.streamed or self.request.expired()):
                self.request.reschedule(0)

        if self.request:
            self.task.get_loop().call_soon_threadsafe(expire)

    async def answer(self) -> str:
        """Wait for the end. Cancelling the wait stops the run."""
        # The caller may be the reader of the events, who now cannot ask for the next one.
        if waiting := self.reader_is_waiting:
            self.reader_is_waiting = None
            waiting.set()
        try:
            await asyncio.wait([self.task])
        except asyncio.CancelledError:
            self.stop()
            await asyncio.wait([self.task])
            raise
        return STOPPED_ANSWER if self.task.cancelled() else self.task.result()

    # What steps use.

    async def checkpoint(self) -> None:
        """Store what was logged, and let the reader of the events catch up."""
        await self.log.save()
        await self.wait_for_reader()

    def log_mode(self) -> None:
        """Tell the log, and so the model, of a mode that was chosen."""
        mode, self.config.mode = self.config.mode, None
        if mode and mode != self.log.state.mode:
            self.log.add("notice", mode_notice(mode))

    async def log_due_memory(self, parent: str | None) -> None:
        """Give an agent the rules and skills that have changed, and those for the files it has touched."""
        conversation, model = self.log.state.conversations[parent], self.config.open_model()
        if self.worktree and (memory := await self._open_memory()):
            for notice in await memory.revision(conversation, self.log.events, model.context_window):
                self.log.add("notice", notice, parent)
            for notice in await memory.arrivals(conversation, self.worktree, model.context_window):
                is_warning = notice["kind"] == "warning"  # Each start finds the same problems again.
                if not (is_warning and any(event.data == notice for event in self.log.events)):
                    self.log.add("notice", notice, parent)

    async def wait_for_reader(self) -> None:
        """This is also where a stop takes hold, if no await was there for it to cancel."""
        if self.reader_is_waiting and self.state == "working":
            await self.reader_is_waiting.wait()
        if self.state in ("stop asked", "stopping"):
            self.state = "stopping"
            raise asyncio.CancelledError

    async def yield_to_loop(self) -> None:
        """Let other tasks run, if one is due. In a tab, a turn of the event loop costs as much as a step."""
        if self.state != "working" or self.reader_is_waiting or time.monotonic() > self._busy_until:
            await asyncio.sleep(0)
            self._busy_until = time.monotonic() + BUSY_SECONDS

    async def ask(self, question: ApprovalData, parent: str | None) -> Approval:
        """Log a question, and wait until `approve`, `ask` or `give_answer` answers it."""
        is_open_question, ask = question["name"] == ask_user.name, self.config.ask
        approve = partial(_answer_by, ask) if is_open_question and ask else self.config.approve
        if approve is None:
            return Approval(False, reason="It needs approval, and there is nobody to ask.")
        if self._refusal and self._refusal[0] == self.log.state.totals.steps:
            return self._refusal[1]
        self._answer = given = asyncio.Future[Approval]()
        try:
            self.log.add("approval", question, parent)
            await self.checkpoint()
            if given.done():
                return given.result()
            answer = approve(
                Question(question["call"], question["name"], question["params"], None, question["scope"])
            )
            if inspect.isawaitable(answer):
                asked = asyncio.ensure_future(answer)
                try:
                    await asyncio.wait([given, asked], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    asked.cancel()
                answer = given.result() if given.done() else asked.result()
        finally:
            self._answer = None
        return Approval.of(answer)

    async def call_blocking(self, function: Callable[[], Any]) -> Any:
        """Call a sync tool: on CPython on another thread, so that a stop need not wait for it."""
        if IN_BROWSER:
            return function()
        if self._thread is None:
            from tabloop.hosts.cpython.call_thread import CallThread

            self._thread = thread = CallThread()
            self.task.add_done_callback(lambda _: thread.close())
        return await self._thread.call(function)

    async def after_write(self) -> None:
        if self.committer and self.config.commit == "each":
            await self.committer.commit_unasked()

    # From start to end.

    async def _run(self, steps: Callable[["Runner"], Awaitable[Ending]]) -> str:
        async with self.log.held(), self.resources as stack:
            self._require_own_id()
            answer = self.log.state.answer
            if self.log.state.status == "done" and answer is not None and not self.inbox:
                if self.committer:
                    await self.committer.recover_pending_writes()
                if not self.inbox:  # A message may have come meanwhile.
                    self._begin_ending()
                    return answer
            try:
                await self._start(stack)
                ending = await self._work(steps)
            except asyncio.CancelledError:
                ending = Ending("stopped", STOPPED_ANSWER)
                if self.inbox is None:
                    self._close_calls(unstarted_too=False)
            except Exception as error:
                await self._end(Ending("failed"), error)
                raise
            await self._end(ending)
            return ending.answer or ""

    def _require_own_id(self) -> None:
        goals = (event.data["goal"] for event in reversed(self.log.events) if event.type == "run_start")
        if self.log.state.start and redact(self.config.goal) not in map(redact, goals):
            raise TabloopError(
                f"There is a run {self.log.id} already, with another goal. Resume it, or choose another id."
            )

    async def _start(self, stack: AsyncExitStack) -> None:
        config, committer, before = self.config, self.committer, self.log.state.start
        on_retry.set(self._announce_retry)
        by_name = {tool.name: tool for tool in [*([ask_user] if config.ask else []), *self._first_tools()]}
        self.tools = {name: tool for name, tool in by_name.items() if await config.offers(tool, before)}
        if self.tools.get("shell") is not shell and self.tools.get("shell_output") is shell_output:
            del self.tools["shell_output"]
        # A run that may not change files gets the git that only reads. That is decided by fs_write, because a
        # resumed run knows only the names of its tools, and both gits have one name.
        if by_name.get("git") is git and not self.tools.keys() >= {"git", "fs_write"}:
            self.tools.pop("git", None)
            self.tools |= {"git": reading_git} if await config.offers(reading_git, before) else {}
        if committer:
            if IN_BROWSER:
                # Free earlier runs' caches while the forge is asked for its head: the heap never shrinks.
                asyncio.get_running_loop().call_later(BUSY_SECONDS, gc.collect)
            self.worktree = self.memory = stack.enter_context((await committer.open()).lent())
            for fs in {committer.home, committer.fs}:  # The user's own tools write through these.
                stack.enter_context(fs.using(self.worktree))
            if config.memory and config.memory is not committer.home:
                self.memory = config.memory.new_worktree()
            elif config.target:  # Whoever can push to that branch must not instruct the agent.
                self.memory = committer.home.new_worktree()
            if self.tools.get("propose") is propose and not committer.fs.forge.keeps_history:
                del self.tools["propose"]
        await config.open_model().ask_for_window()  # The prompt and mentioned files are cut to fit it.
        system, memory, notices = None, "", list[Notice]()
        if self.log.state.system is None:
            has_pulls = bool(committer and committer.home.collaboration)
            room = opening_room(config.open_model().context_window, self.tools.values(), has_pulls)
            if project := await self._open_memory():
                memory, notices = await project.opening(room)
            system = await system_prompt(
                config, self.worktree, self.memory, self.tools, has_pulls, memory, room
            )
        if self._is_first():
            await self._expand(self._goal)
        for message in self.inbox or ():  # Those that come meanwhile too.
            await self._expand(message)
        self._log_start(system)
        if committer:
            committer.note_if_offline()
        for notice in notices:
            self.log.add("notice", notice)
        await self.checkpoint()
        warn = partial(self._warn, self.log.toolbox_warnings)
        self.log.toolbox_warnings = set()
        for toolbox in self._toolboxes():
            tools = await stack.enter_async_context(toolbox(warn))
            self.tools |= {tool.name: tool for tool in tools if await config.offers(tool, before)}

    async def _open_memory(self) -> "ProjectMemory | None":
        if self.committer and not self._project_memory:
            from tabloop.loop.memory import ProjectMemory

            # Only what is committed where the run began: a staged file may have come from anyone's branch.
            trusted = (self.config.memory or self.committer.home).new_worktree()
            self._project_memory = await ProjectMemory.open(trusted, self.tools)
        return self._project_memory

    def _first_tools(self) -> list[Tool]:
        config, before = self.config, self.log.state.start
        if config.kind == "github":
            return [*built_in_tools(files_only=False), *(config.tools or ())]
        if config.tools is None and self.committer and not (before and before["own_tools"] is not None):
            return built_in_tools(files_only=True)
        return config.tools or []

    def _toolboxes(self) -> Iterable[Toolbox]:
        if self.config.toolboxes is not None or self.config.kind == "plain" or not self.committer:
            return self.config.toolboxes or ()
        home = self.committer.home
        if IN_BROWSER:
            from tabloop.hosts.browser.page import setting

            if not setting("tabloop-mcp"):  # Spares the tab the download of the MCP client.
                return forge_toolboxes(home.collaboration)
        from tabloop.tools.mcp import saved_toolboxes

        name = home.repository.name if home.collaboration else None
        folder = self.committer.fs.forge.location.get("path")
        return saved_toolboxes(name, home.collaboration, Path(folder) if folder else None)

    def _log_start(self, system: str | None) -> None:
        log, before, model = self.log, self.log.state.start, self.config.open_model()
        sent, goal = self.inbox or [], [self._goal] if self._is_first() else []
        self.inbox = None
        if sent and sent[0].for_model and not (goal or log.state.conversations[None].requests):
            self.config.goal = sent[0].text  # It takes the place of the one that was rewound.
        log_start(log, self.config, self.committer, list(self.tools), system, model.name, model.settings)
        if before and before["date"] != (today := log.start["date"]):
            log.add(
                "notice", {"kind": "info", "text": f"Resumed on {today}.", "for_model": f"Today is {today}."}
            )
        was = before and (before["commit"], before.get("writes_each_call", False))
        if was and self.worktree and was != (self.config.commit, self.config.writes_each_call) and not system:
            text = what_happens_to_changes(self.config, self.worktree)
            log.add("notice", {"kind": "info", "text": "The commit mode has changed.", "for_model": text})
        if said := [message.argument for message in sent if message.for_model]:
            self._close_calls(unstarted_too=True, reason=said[0])  # The user has moved on from them.
        self.log_mode()
        for message in (messages := goal + sent):
            self._log_message(message)
        self.has_only_commands = bool(messages) and not any(message.for_model for message in messages)

    def _is_first(self) -> bool:
        """Whether the goal is still to be logged. After a rewind to the start, a message takes its place."""
        return not self.log.state.start or not (self.inbox or self.log.state.conversations[None].requests)

    async def _expand(self, message: TypedMessage) -> None:
        if not (self.worktree and self.memory and self.committer):
            return
        # At the start, the toolboxes are not open yet.
        has_forge_tools = self.config.toolboxes is None and self.config.kind == "github"
        readers = _FORGE_READERS if has_forge_tools and self.committer.home.collaboration else ()
        window = self.config.open_model().context_window
        await message.expand(self.worktree, self.memory, [*self.tools, *readers], window)

    def _log_message(self, message: TypedMessage) -> None:
        message.add_to(self.log)
        if message.command == "plan":
            self.config.mode = "plan"
        elif message.command == "compact":
            self.to_compact = message.argument
        self.log_mode()

    async def _work(self, steps: Callable[["Runner"], Awaitable[Ending]]) -> Ending:
        await self.after_write()  # A crash may have come between a write and its commit.
        while True:
            ending = await steps(self)
            if self.committer:
                await self.committer.enforce_policy()
            if ending.status != "done" or self.has_only_commands:
                return ending
            if self.committer and self.config.commit != "review":
                await self.committer.commit_unasked()
            if self.log.state.answer is not None:  # Or a message came during the commit.
                return ending

    def _close_calls(self, *, unstarted_too: bool, reason: str = "") -> None:
        """Give a result to the calls in flight, and perhaps those still waiting, of all the run's agents.

        A sub-agent ends with its `task` call, so all its calls are closed. A closed call's open question is
        answered no, for that `reason`.
        """
        log, question = self.log, self.log.state.question
        for parent, conversation in reversed(log.state.conversations.items()):
            closes_all = unstarted_too or parent is not None
            for call in list(conversation.open_calls.values()):
                started = call.id in conversation.started
                asked = question if question and question["call"] == call.id else None
                # A question from `ask_user` outlasts a stop, as one for approval does.
                asks_user = asked is not None and asked["name"] == ask_user.name
                if not (closes_all or (started and not asks_user)):
                    continue
                why = (
                    NOT_STARTED if not started else INTERRUPTED if self.can_repeat(call) else OUTCOME_UNKNOWN
                )
                if closes_all and asked:
                    log.add("approval", answered(asked, Approval(False, reason=reason)), parent)
                    why = denial(asked["name"], reason) if not started else why
                if not started:
                    log.add("tool_start", {"id": call.id, "name": call.name, "params": call.params}, parent)
                result = failed(call, why)
                if asks_user:
                    result["content"], result["is_error"] = ANSWERED_BY_MESSAGE, False
                log.add("tool_result", result, parent)

    def can_repeat(self, call: ToolCall) -> bool:
        tool = self.tools.get(call.name)
        return tool is not None and (tool.read_only or tool.replayable)

    async def _end(self, ending: Ending, error: Exception | None = None) -> None:
        self._begin_ending()
        if self.inbox is not None:  # What the user typed is kept even if the repository never opened.
            self._log_start(None)
        log_end(self.log, ending, error)
        try:
            await self.log.save()
        except StorageError:
            self.log.announce(self.log.events[-1])  # The screen must hear of an end that cannot be stored.
            raise

    def _begin_ending(self) -> None:
        self.state = "ending"
        self.log.released_by(self.task)

    def _interrupt(self) -> None:
        # Only once, so that a tool's own cleaning up is not cut short.
        if self.state == "stop asked":
            self.state = "stopping"
            self.task.cancel()

    async def _announce_retry(self, error: Transient, seconds: float) -> None:
        text = f"{error} Trying again in {seconds:.0f} s."
        if self.inbox is None:
            self.streamed.clear()
            self.log.add("notice", {"kind": "retry", "text": text, "seconds": seconds})
            await self.log.save()
        else:
            self.log.show("notice", {"kind": "retry", "text": text, "seconds": seconds})

    async def _warn(self, known: set[str], text: str) -> None:
        """Log a toolbox's warning, unless it is `known` from the start before."""
        self.log.toolbox_warnings.add(text)
        if text not in known:
            self.log.add("notice", {"kind": "warning", "text": text})
            await self.log.save()


async def _answer_by(ask: AskUser, question: Question) -> Approval:
    answer = ask(question.params["question"], question.params["options"])
    text = await answer if inspect.isawaitable(answer) else answer
    return Approval(True, reason=text) if isinstance(text, str) else Approval(False)


def log_start(
    log: RunLog,
    config: RunConfig,
    committer: Committer | None,
    tools: list[str],
    system: str | None = None,
    model: str = "",
    model_settings: dict[str, Any] | None = None,
) -> None:
    before, place = log.state.start, committer.home.location if committer else None
    start: RunStart = {
        **config.stored(tools, before),
        "resumed": before is not None,
        "date": date.today().isoformat(),
        "model": model,
        "model_settings": model_settings or {},
        "keys_sent": destinations(current_host().environment),
        # Until the repository has once been opened, its default branch has no name.
        "place": before["place"] if before and (before["base"] or log.state.system) else place,
        "base": committer.fs.head if committer else None,
        "system": system,
    }
    log.add("run_start", start)


def log_answer(log: RunLog, author: str, text: str, cost: float | None) -> None:
    """Log an answer that no model of this run gave."""
    log.add(
        "model_reply",
        {
            "step": log.state.totals.steps + 1,
            "model": author,
            "text": text,
            "thought": "",
            "calls": [],
            "correction": None,
            "usage": {"input": 0, "output": 0},
            "seconds": 0,
            "cost": cost,
            "heard": len(log.events),
            "raw": None,
        },
        None,
    )


def log_end(log: RunLog, ending: Ending, error: Exception | None = None) -> None:
    failure: Failure | None = None
    if isinstance(error, TabloopError):
        failure = {"kind": error.kind, "message": str(error), "details": error.details()}
    elif error:
        failure = {"kind": "bug", "message": f"{type(error).__name__}: {error}", "details": {}}
    log.add(
        "run_end",
        {
            "status": ending.status,
            "answer": ending.answer,
            "reason": ending.reason,
            "error": failure,
            "totals": log.state.totals.as_json(),
        },
    )


def answered(question: ApprovalData, answer: Approval) -> ApprovalData:
    if answer.allowed is not True:
        return {**question, "decision": "deny", "reason": answer.reason}
    yes: ApprovalData = {
        **question,
        "decision": "always" if answer.always else "once",
        "reason": answer.reason,
    }
    return yes if answer.params in (None, question["params"]) else {**yes, "edited": answer.params or {}}


def denial(name: str, reason: str) -> str:
    return f"{name} was denied and did not run. {reason or 'Go on without it.'}"


def failed(call: ToolCall, reason: str) -> ToolOutcome:
    """The result of a call that did not run, or did not finish."""
    content = f"Error: {reason}"
    return {
        "id": call.id,
        "name": call.name,
        "content": content,
        "is_error": True,
        "details": {},
        "seconds": 0,
    }


class EventStream:
    """Drives a run as its events are read. It never gets ahead of the reader, and stops if they leave."""

    def __init__(self, log: RunLog, start: Callable[[], Coroutine[Any, Any, Runner]]) -> None:
        self._log, self._start = log, start
        self._runner: Runner | None = None
        self._events: deque[Event] = deque()
        self._news, self._waiting = asyncio.Event(), asyncio.Event()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        runner = self._runner or await self._begin()
        while not self._events:
            if runner.task.done():
                await runner.answer()
                raise StopAsyncIteration
            self._news.clear()
            self._waiting.set()
            try:
                await self._news.wait()
            except asyncio.CancelledError:
                await self.aclose()
                raise
        return self._events.popleft()

    async def aclose(self) -> None:
        if self._runner:
            self._runner.stop()
            await self._log.wait_until_released()

    def __del__(self) -> None:
        # An async generator would hear of a `break` only some turns of the event loop later.
        if self._runner and not self._runner.task.get_loop().is_closed():
            self._runner.stop()

    async def _begin(self) -> Runner:
        self._runner = runner = await self._start()
        runner.reader_is_waiting = self._waiting
        # These must not refer to `self`, or leaving the loop would not let go of it.
        events, news, waiting, listeners = self._events, self._news, self._waiting, self._log.listeners

        def listen(event: Event) -> None:
            events.append(event)
            waiting.clear()
            news.set()

        def finish(_: "asyncio.Task[str]") -> None:
            listeners.remove(listen)
            news.set()

        listeners.append(listen)
        runner.task.add_done_callback(finish)
        return runner
