"""List the agents, and whether each is ready to run here."""

import argparse

from tabloop.agents import get_registry
from tabloop.cli.progress import printable
from tabloop.cli.settings import add_env_file, load_settings
from tabloop.errors import TabloopError


def configure(parser: argparse.ArgumentParser) -> None:
    add_env_file(parser)


async def main(args: argparse.Namespace) -> int:
    load_settings(None, args.env_file)
    registry = get_registry()
    default = registry.default()
    for name in registry.list_agents():
        try:
            ready, problem = await registry.get(name).validate_environment()
        except TabloopError as error:
            ready, problem = False, str(error)
        label = f"{name} (default)" if name == default else name
        print(printable(f"{label:<24}{'ready' if ready else f'not ready: {problem}'}"))
    return 0
