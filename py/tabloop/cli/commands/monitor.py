"""Follow an agent's session, or a run, from its start to its end. It may be going on in another terminal."""

import argparse

from tabloop.agents import AgentEventType, get_registry
from tabloop.cli.issues import show
from tabloop.cli.progress import printable
from tabloop.errors import TabloopError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="as `plan`, `implement` or `runs` printed it")
    parser.add_argument("--agent", metavar="NAME", help="only for an agent that keeps its own sessions")


async def main(args: argparse.Namespace) -> int:
    async for event in get_registry().get(args.agent).monitor(args.id.strip()):
        if event.type is AgentEventType.FAILURE:
            raise TabloopError(printable(event.content))
        if event.type is AgentEventType.RESULT:
            print(printable(event.content))
        show(event)
    return 0
