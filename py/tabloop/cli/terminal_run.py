"""Running an agent in a terminal: what `run`, `resume` and `undo` have in common."""

import argparse
import json
import sys
from functools import partial
from typing import Any

from tabloop.cli import options, questions
from tabloop.cli.progress import Progress, printable, say
from tabloop.cli.review_draft import is_review, review_in_terminal
from tabloop.cli.settings import load_settings
from tabloop.errors import Conflict, TabloopError
from tabloop.hosts import current_host
from tabloop.hosts.secrets import redact
from tabloop.loop.agent import AgentLoop, AgentLoopGitHub
from tabloop.loop.events import Event, RunStart
from tabloop.loop.log import RunLog


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--commit",
        choices=("review", "end", "each"),
        help="show the diff and ask (the default), commit once at the end, or commit each write",
    )
    parser.add_argument("--json", action="store_true", help="print one event a line")
    options.add_model_flags(parser)
    options.add_approval_flags(parser)


def agent_options(args: argparse.Namespace) -> dict[str, Any]:
    return {"approve": questions.approve, "allow": args.allow, **options.limits(args)}


async def load_run(args: argparse.Namespace) -> RunStart:
    """Load the settings for the repository of the run that `args.id` names, and give its latest start."""
    log = RunLog(current_host().store, args.id.strip())
    await log.load()
    place = log.start["place"] or {}
    load_settings(f"{place['owner']}/{place['repo']}" if "owner" in place else None, args.env_file)
    return log.start


async def run_and_review(agent: AgentLoop, args: argparse.Namespace, message: str | None = None) -> int:
    """Run the agent, print its answer, then commit or ask about its changes. Returns the exit status."""
    if isinstance(agent, AgentLoopGitHub) and is_review(agent):
        return await review_in_terminal(agent, args.yes, message)
    progress = Progress()
    agent.watch(partial(_print_json, agent) if args.json else progress)
    try:
        answer = await _answer(agent, message)
        # Print the answer, unless it was just streamed to the same terminal.
        if not (args.json or (sys.stdout.isatty() and progress.streamed_answer == answer)):
            print(printable(answer), flush=True)
    finally:
        if agent.log and agent.status != "done":
            _say_how_to_go_on(agent)
    if agent.status != "done":
        return 1
    if isinstance(agent, AgentLoopGitHub):
        try:
            changed = await _commit_or_ask(agent, args.yes)
        except TabloopError:
            _say_how_to_go_on(agent)
            raise
        if not (changed or any(event.type == "commit" for event in agent.log)):
            say("No file was changed.", "dim")  # The answer may claim otherwise.
    return 0


async def _answer(agent: AgentLoop, message: str | None) -> str:
    while True:
        try:
            return await (agent.send(message) if message else agent.run())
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
