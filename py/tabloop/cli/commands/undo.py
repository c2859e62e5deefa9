"""Undo a run's last commit with a new one, on the branch that it was made on.

Given again, it undoes the commit before. Under --dir, it puts the files back.
"""

import argparse

from tabloop.cli import questions, terminal_run
from tabloop.cli.progress import Progress
from tabloop.cli.settings import add_env_file
from tabloop.errors import Conflict, NotFound, TabloopError
from tabloop.loop.agent import AgentLoop, AgentLoopGitHub


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the run")
    add_env_file(parser)


async def main(args: argparse.Namespace) -> int:
    await terminal_run.load_run(args)
    agent = await AgentLoop.resume(args.id.strip())
    if not isinstance(agent, AgentLoopGitHub):
        raise TabloopError(f"Run {agent.id} is a plain AgentLoop. Undo its commits with fs.revert().")
    await agent.worktree()  # A commit that a crash left in doubt may be the last one.
    undone = tuple(commit["reverts"] for commit in agent.commits if "reverts" in commit)
    undone += tuple(
        each.data["sha"]
        for each in agent.log
        if each.type == "notice" and each.data["kind"] == "nothing_to_undo"
    )
    left = [
        each["sha"] for each in agent.commits if "reverts" not in each and not each["sha"].startswith(undone)
    ]
    if not left:
        raise NotFound(f"Run {agent.id} has no commit left to undo.")
    agent.watch(Progress())
    while True:
        try:
            await agent.revert(left[-1])
            return 0
        except Conflict as conflict:
            await questions.settle(agent, conflict)
