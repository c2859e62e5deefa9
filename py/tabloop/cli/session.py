"""Seeing a run through at a terminal: what `run` and `resume` have in common."""

import argparse
import json
import sys
from typing import Any

from tabloop.cli import options, questions
from tabloop.cli.progress import Progress, console, printable, say
from tabloop.errors import Conflict
from tabloop.loop.agent import AgentLoop
from tabloop.loop.events import Event
from tabloop.loop.github import AgentLoopGitHub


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


async def see_through(agent: AgentLoop, args: argparse.Namespace, message: str | None = None) -> int:
    agent.watch(_print_json if args.json else Progress())
    try:
        await _drive(agent, message, args)
    finally:
        if agent.log and agent.status != "done":
            say(f"The run and its changes are kept. Go on with: tabloop resume {agent.id}", "yellow")
    return 0 if agent.status == "done" else 1


async def _drive(agent: AgentLoop, message: str | None, args: argparse.Namespace) -> None:
    try:
        answer = await (agent.send(message) if message else agent.run())
        # A terminal has already seen a fresh answer stream in.
        if not args.json and not (console.is_terminal and sys.stdout.isatty() and agent.status == "done"):
            print(printable(answer), flush=True)
        if agent.status == "done" and isinstance(agent, AgentLoopGitHub):
            await (agent.commit() if args.yes else questions.review(agent))
    except Conflict as conflict:
        if not isinstance(agent, AgentLoopGitHub):
            raise
        await questions.settle(agent, conflict)
        await _drive(agent, None, args)


def _print_json(event: Event) -> None:
    print(json.dumps(event, default=str), flush=True)
