"""Go on with a run that stopped, failed or reached a limit; review its changes; or send it a follow-up.

It keeps its repository, model, limits and --commit unless you give others. `tabloop runs` lists the ids.
"""

import argparse

from tabloop.cli import options, session
from tabloop.cli.settings import add_env_file, load_settings
from tabloop.errors import TabloopError
from tabloop.hosts import current_host
from tabloop.loop.agent import AgentLoop
from tabloop.loop.log import RunLog
from tabloop.loop.reopen import stored_model
from tabloop.loop.state import Data
from tabloop.models.base import Model


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the run")
    parser.add_argument("message", nargs="?", metavar="MESSAGE", help="a follow-up")
    add_env_file(parser)
    session.add_flags(parser)


async def main(args: argparse.Namespace) -> int:
    log = RunLog(current_host().store, args.id.strip())
    await log.load()
    if log.state.setup.get("for_issue"):
        raise TabloopError(
            f"Run {log.id} works on an issue. Go on with `tabloop implement` or `tabloop plan`."
        )
    place = log.state.setup["place"] or {}
    load_settings(f"{place['owner']}/{place['repo']}" if "owner" in place else None, args.env_file)
    model = _changed_model(args, log.state.setup)
    agent = await AgentLoop.resume(log.id, model=model, **session.agent_options(args))
    agent.commit_mode = args.commit or agent.commit_mode
    return await session.see_through(agent, args, args.message)


def _changed_model(args: argparse.Namespace, setup: Data) -> Model | None:
    if not (args.model or args.base_url or args.protocol or args.price):
        return None
    before = setup["model_settings"]
    if args.model in (None, before["model"]):
        args.model, args.protocol = before["model"], args.protocol or before.get("protocol")
    # Another model of the same provider is on the same server, not at that provider's public address.
    same_provider = args.model.partition(":")[0].strip().lower() == before["model"].partition(":")[0]
    if same_provider and not args.base_url:
        return stored_model(setup, args.model, args.protocol, args.price)
    return options.chosen_model(args)
