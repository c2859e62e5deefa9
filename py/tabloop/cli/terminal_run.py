"""Running an agent in a terminal: what `run`, `resume` and `undo` have in common."""

import argparse
import json
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from tabloop.cli import options, questions
from tabloop.cli.progress import Progress, printable, say
from tabloop.cli.review_draft import is_review, review_in_terminal
from tabloop.cli.settings import load_settings
from tabloop.cli.sign_in import SignInOffers
from tabloop.errors import Conflict, TabloopError
from tabloop.hosts import current_host
from tabloop.hosts.secrets import redact
from tabloop.loop.agent import AgentLoop, AgentLoopGitHub
from tabloop.loop.events import Event, RunStart
from tabloop.loop.log import RunLog
from tabloop.loop.messages import Attachment, TypedMessage
from tabloop.tools.mcp.oauth.account import offer_sign_in
from tabloop.tools.mcp.variables import TypedInputs, typed_inputs


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--attach",
        action="append",
        default=[],
        metavar="FILE",
        help="show the model this picture or text file, without staging it; may be repeated",
    )
    parser.add_argument(
        "--commit",
        choices=("review", "end", "each"),
        help="show the diff and ask (the default), commit once at the end, or commit each write",
    )
    parser.add_argument("--json", action="store_true", help="print one event a line")
    options.add_model_flags(parser)
    options.add_approval_flags(parser)


def agent_options(args: argparse.Namespace) -> dict[str, Any]:
    ask = questions.answer if questions.interactive() else None
    return {"approve": questions.approve, "ask": ask, "allow": args.allow, **options.limits(args)}


async def load_run(args: argparse.Namespace) -> RunStart:
    """Load the settings for the repository of the run that `args.id` names, and give its latest start."""
    log = RunLog(current_host().store, args.id.strip())
    await log.load()
    place = log.start["place"] or {}
    load_settings(f"{place['owner']}/{place['repo']}" if "owner" in place else None, args.env_file)
    return log.start


async def run_and_review(
    agent: AgentLoop,
    args: argparse.Namespace,
    message: str | None = None,
    attachments: Sequence[Attachment] = (),
) -> int:
    """Run the agent, print its answer, then ask about its plan or its changes. Returns the exit status."""
    if questions.interactive():
        offer_sign_in.set(SignInOffers())
        typed_inputs.set(TypedInputs(questions.mcp_input))
    is_only_a_command = message and not TypedMessage(message).for_model  # `/compact`, or `/plan` alone
    if isinstance(agent, AgentLoopGitHub) and is_review(agent) and not is_only_a_command:
        return await review_in_terminal(agent, args.yes, message, attachments)
    progress = Progress()
    agent.watch(partial(_print_json, agent) if args.json else progress)
    if message and is_only_a_command:
        await agent.send(message, attachments)
        return 0
    while True:
        try:
            answer = await _answer(agent, message, attachments)
            was_streamed = progress.streamed_answer == answer
            if not (args.json or (sys.stdout.isatty() and was_streamed)):
                print(printable(answer), flush=True)
        finally:
            if agent.log and agent.status != "done":
                _say_how_to_go_on(agent)
        if agent.status != "done":
            return 1
        if agent.mode != "plan":
            break
        is_on_screen = was_streamed or (sys.stdout.isatty() and not args.json)
        message, attachments = await _reply_to_plan(agent, "" if is_on_screen else answer), ()
        if message is None:
            return 0
    if isinstance(agent, AgentLoopGitHub):
        try:
            changed = await _commit_or_ask(agent, args.yes)
        except TabloopError:
            _say_how_to_go_on(agent)
            raise
        if not (changed or any(event.type == "commit" for event in agent.log)):
            say("No file was changed.", "dim")  # The answer may claim otherwise.
    return 0


def accept_plan(agent: AgentLoop) -> str:
    """End plan mode, and give the message that has the plan carried out."""
    agent.mode = "edit"
    return "Go ahead with the plan."


async def _reply_to_plan(agent: AgentLoop, unseen_plan: str) -> str | None:
    """The next message: a go-ahead, or what to change. None if the plan is left waiting."""
    if not agent.state.has_plan:
        say(f'The run is in plan mode. Say what to plan: tabloop resume {agent.id} "GOAL"', "yellow")
        return None
    if questions.interactive():
        if unseen_plan:
            say(unseen_plan)
        typed = await questions.ask("\nCarry out this plan? [y]es, [N]ot now, or type what to change:")
        if typed.lower() in ("y", "yes"):
            return accept_plan(agent)
        if typed.lower() not in ("", "n", "no"):
            return typed
    say(
        f"Nothing was changed. To carry out the plan: tabloop resume {agent.id} --accept\n"
        f'To change it: tabloop resume {agent.id} "WHAT TO CHANGE"',
        "yellow",
    )
    return None


async def _answer(agent: AgentLoop, message: str | None, attachments: Sequence[Attachment]) -> str:
    while True:
        try:
            return await (agent.send(message, attachments) if message else agent.run())
        except Conflict as conflict:
            if not isinstance(agent, AgentLoopGitHub):
                raise
            await questions.settle(agent, conflict)
            message = None


async def _commit_or_ask(agent: AgentLoopGitHub, unasked: bool) -> bool:
    """Commit the changes, or ask what to do with them. False if there are none."""
    if not unasked:
        return await questions.review(agent, f"`tabloop resume {agent.id} --yes` commits them")
    while True:
        try:
            return await agent.commit() is not None
        except Conflict as conflict:
            await questions.settle(agent, conflict)


def _say_how_to_go_on(agent: AgentLoop) -> None:
    say(f"The run and its changes are kept. Go on with: tabloop resume {agent.id}", "yellow")


def _print_json(agent: AgentLoop, event: Event) -> None:
    try:
        print(redact(json.dumps(event, default=str)), flush=True)
    except BrokenPipeError:
        agent.stop()  # As when a program leaves `events()` early.
