"""Go on with a run that stopped, failed or reached a limit; review its changes; or send it a follow-up.

It keeps its repository, model and limits unless you give others. `tabloop runs` lists the ids.
"""

import argparse

from tabloop.cli import options, session
from tabloop.cli.settings import add_env_file, load_settings
from tabloop.errors import TabloopError
from tabloop.fs import GitHubFileSystem
from tabloop.hosts import current_host
from tabloop.loop.agent import AgentLoop
from tabloop.loop.log import RunLog
from tabloop.models.base import Model


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the run")
    parser.add_argument("message", nargs="?", metavar="MESSAGE", help="a follow-up")
    add_env_file(parser)
    session.add_flags(parser)


async def main(args: argparse.Namespace) -> int:
    log = RunLog(current_host().store, args.id.strip())
    await log.load()
    if log.id.startswith("issue-"):
        # Committing here would land on the base branch, past the limits that the labels set.
        raise TabloopError(
            f"Run {log.id} works on an issue. Go on with `tabloop implement` or `tabloop plan`."
        )
    place, settings = log.state.setup["place"] or {}, log.state.setup["model_settings"]
    on_forge = "owner" in place
    load_settings(f"{place['owner']}/{place['repo']}" if on_forge else None, args.env_file)
    chosen = session.agent_options(args)
    if on_forge:
        # The user sent the token to this address when they began the run, with --api-url if need be.
        chosen["fs"] = GitHubFileSystem(current_host().saved_repository() | place)
    agent = await AgentLoop.resume(log.id, model=_changed_model(args, settings), **chosen)
    agent.commit_mode = args.commit or agent.commit_mode
    return await session.see_through(agent, args, args.message)


def _changed_model(args: argparse.Namespace, before: dict[str, str]) -> Model | None:
    if not (args.model or args.base_url or args.protocol):
        return None
    args.model = args.model or before["model"]
    # Another model of the same provider is on the same server, not at that provider's public address.
    if args.model.partition(":")[0].strip().lower() == before["model"].partition(":")[0]:
        args.base_url = args.base_url or before.get("base_url")
    if args.model == before["model"]:
        args.protocol = args.protocol or before.get("protocol")
    return options.chosen_model(args)
