"""One session of an editor: a run on its folder, the mode that it is in, and its turns."""

import argparse
import asyncio
import secrets
from collections.abc import Coroutine, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

import acp
from acp import schema

from tabloop.cli import options
from tabloop.cli.editor import cards
from tabloop.cli.editor.folder import EditorFolder
from tabloop.cli.editor.mcp_servers import McpServer, session_toolbox
from tabloop.cli.editor.prompts import Block, EditorMessage, read_prompt
from tabloop.cli.editor.questions import Choices, EditorQuestions
from tabloop.cli.editor.transcript import SessionTranscript, Update
from tabloop.cli.editor.writes import WRITE_FILES, FolderWriter, Sides
from tabloop.cli.settings import load_settings
from tabloop.cli.sign_in import SignInOffers
from tabloop.cli.terminal_run import accept_plan
from tabloop.errors import Conflict, Denied, TabloopError
from tabloop.fs import FileSystem
from tabloop.hosts import current_host
from tabloop.hosts.secrets import redact
from tabloop.loop.agent import AgentLoopGitHub
from tabloop.loop.commands import BUILT_IN, repository_commands
from tabloop.loop.config import Approval, Question
from tabloop.loop.events import Event
from tabloop.loop.log import RunLog
from tabloop.loop.steps import LIMIT_ANSWERS
from tabloop.models.base import ContextOverflow, Model
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.oauth.account import offer_sign_in
from tabloop.tools.mcp.oauth.attempt import SignInAttempt
from tabloop.tools.mcp.oauth.challenge import Challenge
from tabloop.tools.mcp.oauth.loopback import open_browser, sign_in_by_loopback

MODES = [
    schema.SessionMode(id="ask", name="Ask", description="Ask before each change to a file"),
    schema.SessionMode(
        id="accept_edits",
        name="Accept edits",
        description="Change files unasked, and still ask to run commands",
    ),
    schema.SessionMode(id="plan", name="Plan", description="Change nothing until you accept a plan"),
]

_FOR_CHANGES: Choices = {
    "allow_once": "Allow",
    "allow_always": "Allow, and accept edits from now on",
    "reject_once": "Reject",
}
_FOR_A_PLAN: Choices = {
    "allow_once": "Yes, and ask before each change",
    "allow_always": "Yes, and accept edits",
    "reject_once": "No, keep planning",
}
_FOR_EARLIER_CHANGES: Choices = {"allow_once": "Write them", "reject_once": "Discard them"}


def ready_model(args: argparse.Namespace) -> Model:
    """The model of the flags. The settings are read anew, so that a key which was just saved counts."""
    load_settings(None, args.env_file)
    model = options.chosen_model(args)
    model.require_key()
    return model


class EditorSession:
    """Its run is stored from the first prompt on, under the session's id."""

    def __init__(
        self,
        id: str,
        cwd: Path,
        servers: Sequence[McpServer],
        client: acp.Client,
        can: schema.ClientCapabilities,
        args: argparse.Namespace,
    ) -> None:
        self.id, self.cwd, self._client, self._args = id, cwd, client, args
        self.mode = "ask"
        self.run: AgentLoopGitHub | None = None
        self._store = store = current_host().store
        self._folder = EditorFolder(cwd, store, client, id, can.fs or schema.FileSystemCapabilities())
        self._fs = FileSystem(self._folder, store=store)
        self._model: Model | None = None
        self._writer: FolderWriter | None = None
        self._transcript = SessionTranscript(cwd, RunLog(store, id).content)
        self._questions = EditorQuestions(client, id, self._flush, self.cancel)
        self._sign_ins = SignInOffers(self._confirm, self._sign_in, self._remark)
        self._resources = AsyncExitStack()
        self._run_options: dict[str, Any] = {
            "fs": self._fs,
            "commit": "review",  # So that a terminal which resumes the run asks too.
            "approve": self._approve,
            "ask": self._questions.answer if can.elicitation and can.elicitation.form else None,
            "allow": args.allow,
            "toolboxes": [session_toolbox(servers, cwd, self._resources)],
            **options.limits(args),
        }
        self._events: list[Event] = []
        """Those that the editor has yet to hear of."""
        self._sending = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._turns: set[asyncio.Task[schema.StopReason]] = set()
        self._one_turn = asyncio.Lock()
        self._commands: list[schema.AvailableCommand] = []

    async def stored_run(self) -> AgentLoopGitHub:
        log = RunLog(self._store, self.id)
        await log.load()
        if (log.start["place"] or {}).get("path") != self._folder.root:
            raise TabloopError(f"Run {self.id} does not work in {self.cwd}. Open it from its own project.")
        run: AgentLoopGitHub = await AgentLoopGitHub.resume(self.id, **self._run_options)
        return run

    async def resume(self, *, replay: bool) -> None:
        """Take up the stored run, and perhaps tell the editor all that has happened in it."""
        self._adopt(run := await self.stored_run())
        self.mode = "plan" if run.mode == "plan" else "ask"
        if replay:
            for event in run.log:
                await self._send(await self._transcript.updates(event, is_replay=True))
            with suppress(TabloopError):  # A past run can be read without a key.
                self._model = ready_model(self._args)
            await self._send([*self._transcript.end_turn(), *self._usage()])

    def modes(self) -> dict[str, Any]:
        """The mode for a response, in both of the protocol's forms."""
        choices = [
            schema.SessionConfigSelectOption(value=mode.id, name=mode.name, description=mode.description)
            for mode in MODES
        ]
        option = schema.SessionConfigOptionSelect(
            id="mode", name="Mode", category="mode", current_value=self.mode, options=choices
        )
        state = schema.SessionModeState(current_mode_id=self.mode, available_modes=MODES)
        return {"modes": state, "config_options": [option]}

    async def set_mode(self, mode: str) -> None:
        if self.run:
            self.run.mode = "plan" if mode == "plan" else "edit"
        await self._show_mode(mode)

    async def prompt(self, blocks: Sequence[Block]) -> schema.StopReason:
        turn = asyncio.ensure_future(self._turn(read_prompt(blocks, self.cwd)))
        self._turns.add(turn)
        turn.add_done_callback(self._turns.discard)
        try:
            await asyncio.wait([turn])
        except asyncio.CancelledError:
            self.cancel()
            raise
        if turn.cancelled() or turn.cancelling():
            turn.cancelled() or turn.exception()  # What fails while it is being stopped is no news.
            return "cancelled"
        return turn.result()

    def cancel(self) -> None:
        for turn in self._turns:
            if not turn.cancelling():  # Only once, so that its cleaning up is not cut short.
                turn.cancel()

    async def close(self) -> None:
        self.cancel()
        await asyncio.gather(*self._turns, return_exceptions=True)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._resources.aclose()

    def offer_commands(self) -> None:
        """Tell the editor of the folder's commands and skills, if they are not as it knows them."""
        self._in_background(self._offer_commands())

    # A turn.

    async def _turn(self, message: EditorMessage) -> schema.StopReason:
        async with self._one_turn:
            try:
                return await self._work(message)
            except ContextOverflow as error:
                await self._remark(str(error))
                return "max_tokens"
            except Denied as error:
                if error.service == "model":  # The next turn looks for a key again.
                    self._model = None
                raise
            finally:
                if self.run and not self.run.log:  # It never began, so the next prompt is the goal.
                    self.run = None
                await self._flush()
                await self._send(self._transcript.end_turn())
                self.offer_commands()

    async def _work(self, message: EditorMessage) -> schema.StopReason:
        if message.text.strip() == "/plan" and not message.attachments:
            await self.set_mode("plan")
            return "end_turn"
        self._model = self._model or ready_model(self._args)
        offer_sign_in.set(self._sign_ins)
        await self._folder.look_at(message.linked)
        if run := self.run:
            run.model, steps = self._model, run.state.totals.steps
            await self._settle_earlier_changes(run)
            await run.send(message.text, message.attachments)
        else:
            run, steps = self._begin(message), 0
            await self._send([schema.SessionInfoUpdate(title=cards.one_line(message.text))])
            await run.run()
        while run.state.has_plan and run.state.totals.steps > steps and await self._accepts_plan():
            await run.send(accept_plan(run))
        if not (limit := run.state.end and run.state.end["reason"]):
            return "end_turn"
        why = LIMIT_ANSWERS[limit].removeprefix("Error: ")
        if limit == "price":
            raise TabloopError(why)
        cure = "Raise --max-cost, or start a new session" if limit == "cost" else "Send a message to go on"
        await self._remark(f"{why}. {cure}.")
        return "max_turn_requests"

    def _begin(self, goal: EditorMessage) -> AgentLoopGitHub:
        run = AgentLoopGitHub(
            goal.text,
            id=self.id,
            model=self._model,
            attachments=goal.attachments,
            mode="plan" if self.mode == "plan" else None,
            **self._run_options,
        )
        self._adopt(run)
        return run

    def _adopt(self, run: AgentLoopGitHub) -> None:
        self.run = run
        run.config.around_call = self._writer = FolderWriter(run, self._folder, lambda: self.mode == "ask")
        run.config.writes_each_call = True
        run.watch(self._hear)

    # Questions.

    async def _approve(self, question: Question) -> Approval:
        if not (question.name == WRITE_FILES and self._writer and self._writer.proposed):
            return await self._questions.approve(question)
        card = self._changes_card(question.id, self._writer.proposed)
        chosen = await self._questions.choose(card, _FOR_CHANGES)
        if chosen == "allow_always" and self.mode == "ask":  # As a mode, which the user can leave again.
            await self.set_mode("accept_edits")
        return Approval(chosen in ("allow_once", "allow_always"))

    async def _confirm(self, question: str) -> bool:
        card = schema.ToolCallUpdate(tool_call_id=_card_id(), title=cards.one_line(question), kind="other")
        return await self._ask_alone(card, {"allow_once": "Yes", "reject_once": "Not now"}) == "allow_once"

    async def _sign_in(self, server: Server, challenge: Challenge) -> None:
        async def visit(attempt: SignInAttempt) -> None:
            await self._remark(f"If no browser opens, sign in at <{attempt.url}>")
            open_browser(attempt.url)

        await sign_in_by_loopback(server, challenge, visit)

    async def _accepts_plan(self) -> bool:
        card = schema.ToolCallUpdate(
            tool_call_id=_card_id(), title="Carry out this plan?", kind="switch_mode"
        )
        chosen = await self._ask_alone(card, _FOR_A_PLAN)
        if is_accepted := chosen in ("allow_once", "allow_always"):
            await self.set_mode("ask" if chosen == "allow_once" else "accept_edits")
        return is_accepted

    async def _settle_earlier_changes(self, run: AgentLoopGitHub) -> None:
        """Ask about what a terminal, or a fork, has left staged in the run."""
        if not (worktree := await run.worktree()).staged or self.mode == "plan":
            return
        await self._folder.look_at(list(worktree.paths))
        await worktree.refresh()
        card = self._changes_card(_card_id(), await worktree.sides())
        card.title = "This run has changes that are not written yet"
        match await self._ask_alone(card, _FOR_EARLIER_CHANGES):
            case "allow_once":
                try:
                    await run.commit()
                except Conflict as conflict:
                    raise TabloopError(
                        f"You have changed the same part of {', '.join(conflict.paths)}, so none is written. "
                        f"Discard the run's changes, or choose between the two with: tabloop resume {self.id}"
                    ) from None
            case "reject_once":
                await run.discard()
            case _:
                raise TabloopError(f"This run has changes that wait. Review them: tabloop resume {self.id}")

    def _changes_card(self, id: str, sides: Sides) -> schema.ToolCallUpdate:
        files = [
            cards.FileSides(p, *(blob.data if blob else None for blob in both)) for p, both in sides.items()
        ]
        verb = "Change" if any(file.new is not None for file in files) else "Delete"
        return schema.ToolCallUpdate(
            tool_call_id=id,
            title=cards.one_line(f"{verb} {', '.join(sides)}"),
            kind="edit" if verb == "Change" else "delete",
            content=cards.diffs(self.cwd, files),
            locations=cards.changed_files(self.cwd, files),
        )

    async def _ask_alone(self, card: schema.ToolCallUpdate, choices: Choices) -> str | None:
        """Ask what no call of the model's has asked. The protocol needs a call to hang it on."""
        id, chosen = card.tool_call_id, None
        await self._flush()
        await self._send(
            [schema.ToolCallStart(tool_call_id=id, title=card.title or "", kind=card.kind, status="pending")]
        )
        try:
            chosen = await self._questions.choose(card, choices)
        finally:
            is_allowed = chosen in ("allow_once", "allow_always")
            await self._send(
                [schema.ToolCallProgress(tool_call_id=id, status="completed" if is_allowed else "failed")]
            )
        return chosen

    # Updates.

    def _hear(self, event: Event) -> None:
        if not self._events:
            self._in_background(self._send_events())
        self._events.append(event)

    async def _flush(self) -> None:
        await asyncio.shield(self._in_background(self._send_events()))

    async def _send_events(self) -> None:
        async with self._sending:
            events, self._events = self._events, []
            for event in events:
                await self._send(await self._transcript.updates(event))
                if event.type in ("model_reply", "compaction"):
                    await self._send(self._usage())
                elif event.type == "notice" and self.run and self.run.mode == "plan":  # After `/plan GOAL`.
                    await self._show_mode("plan")

    async def _remark(self, text: str) -> None:
        await self._flush()
        await self._send(self._transcript.remark(redact(text)))

    async def _show_mode(self, mode: str) -> None:
        if mode != self.mode:
            self.mode = mode
            config = schema.ConfigOptionUpdate(config_options=self.modes()["config_options"])
            await self._send([schema.CurrentModeUpdate(current_mode_id=mode), config])

    def _usage(self) -> list[Update]:
        if not (self.run and self._model):
            return []
        used, dollars = self.run.state.conversations[None].tokens, self.run.totals["cost"]
        cost = None if dollars is None else schema.Cost(amount=dollars, currency="USD")
        return [schema.UsageUpdate(used=used, size=self._model.context_window, cost=cost)]

    async def _offer_commands(self) -> None:
        memory, found = self._fs.new_worktree(), {command.name: command for command in BUILT_IN}
        with suppress(TabloopError):  # The next prompt says what is wrong with the folder.
            await memory.branch.refresh()
            found |= {command.name: command for command in await repository_commands(memory)}
        commands = [
            schema.AvailableCommand(
                name=name,
                description=cards.one_line(command.description),
                input=schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=command.hint))
                if command.hint
                else None,
            )
            for name, command in found.items()
        ]
        if commands != self._commands:
            self._commands = commands
            await self._send([schema.AvailableCommandsUpdate(available_commands=commands)])

    async def _send(self, updates: Iterable[Update]) -> None:
        with suppress(ConnectionError):  # The editor has gone, and the session is being closed.
            for update in updates:
                await self._client.session_update(self.id, update)

    def _in_background(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._tasks.discard)
        return task


def _card_id() -> str:
    return f"question-{secrets.token_hex(4)}"
