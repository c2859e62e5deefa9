"""Go on with a run that stopped, failed or reached a limit; review its changes; or send it a follow-up.

It keeps its repository, model, limits and --commit unless you give others. `tabloop runs` lists the ids.

With --from, it goes on from an earlier point, as a new run. `tabloop runs --export ID --json` shows each
event's seq.
"""

import argparse

from tabloop.cli import options, terminal_run
from tabloop.cli.progress import say
from tabloop.cli.settings import add_env_file
from tabloop.errors import TabloopError
from tabloop.forges.address import with_saved_token
from tabloop.loop.agent import AgentLoop, AgentLoopGitHub
from tabloop.loop.config import stored_model
from tabloop.loop.events import RunStart
from tabloop.loop.messages import read_attachments
from tabloop.models.base import Model


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the run")
    parser.add_argument("message", nargs="?", metavar="MESSAGE", help="a follow-up, an answer or a /command")
    parser.add_argument("--accept", action="store_true", help="leave plan mode, and carry out the plan")
    parser.add_argument(
        "--from",
        dest="seq",
        type=options.positive_int,
        metavar="SEQ",
        help="fork the run, with the conversation and the files as they were before this event",
    )
    add_env_file(parser)
    terminal_run.add_flags(parser)


async def main(args: argparse.Namespace) -> int:
    if args.attach and not args.message:
        raise argparse.ArgumentTypeError("--attach needs a message; say what the files are for")
    message, attachments = args.message, read_attachments(args.attach)
    start, id = await terminal_run.load_run(args), args.id.strip()
    agent: AgentLoop = await AgentLoop.resume(
        id, model=_changed_model(args, start), **terminal_run.agent_options(args)
    )
    agent.commit_mode = args.commit or agent.commit_mode
    if args.seq:
        agent = await agent.fork(args.seq)
        say(f"Forked as run {agent.id}. Run {id} and its commits stay as they are.", "dim")
    if args.accept:
        if not (agent.state.has_plan or (message and agent.mode == "plan")):
            raise TabloopError(f"No plan waits in run {agent.id}. Resume it without --accept.")
        go_ahead = terminal_run.accept_plan(agent)
        message = message or go_ahead
    if not (agent.issue and isinstance(agent, AgentLoopGitHub)):
        return await terminal_run.run_and_review(agent, args, message, attachments)
    from tabloop.agents.workflow import Workflow

    config = with_saved_token(agent.home.location, also_for=start["keys_sent"].get("GITHUB_TOKEN", ()))
    async with Workflow(config).attending(agent):
        return await terminal_run.run_and_review(agent, args, message, attachments)


def _changed_model(args: argparse.Namespace, start: RunStart) -> Model | None:
    if not (args.model or args.base_url or args.protocol or args.price):
        return None
    if not (before := start["model_settings"]):
        return options.chosen_model(args)
    if args.model in (None, before["model"]):
        args.model, args.protocol = before["model"], args.protocol or before.get("protocol")
    # Another model of the same provider is on the same server, not at that provider's public address.
    same_provider = args.model.partition(":")[0].strip().lower() == before["model"].partition(":")[0]
    if same_provider and not args.base_url:
        return stored_model(start, args.model, args.protocol, args.price)
    return options.chosen_model(args)
