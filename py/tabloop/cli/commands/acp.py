"""Be an agent for Zed, a JetBrains IDE or another editor that speaks the Agent Client Protocol.

The editor starts this command, and talks to it over stdin and stdout. Each of its sessions is a run on the
project's folder, which `tabloop runs` lists. Approved changes are written to the files, and never committed.

In Zed's settings.json:
  "agent_servers": {"tabloop": {"type": "custom", "command": "tabloop", "args": ["acp"]}}
"""

import argparse

from tabloop.cli import options
from tabloop.cli.editor.server import serve
from tabloop.cli.settings import add_env_file, load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    add_env_file(parser)
    options.add_model_flags(parser)
    options.add_allow_flag(parser)


async def main(args: argparse.Namespace) -> int:
    load_settings(None, args.env_file)
    await serve(args)
    return 0
