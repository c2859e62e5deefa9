"""The `tabloop` command."""

import argparse
import asyncio
import inspect
import io
import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from importlib.metadata import version
from typing import NoReturn

from tabloop.errors import TabloopError
from tabloop.hosts.secrets import redact

COMMANDS = {
    "serve": "serve the app on this machine and open it (the default)",
    "site": "write the app as a self-contained static site",
    "run": "work toward a goal in a repository or a folder",
    "runs": "list, export or delete past runs",
    "resume": "go on with a run, or send it a follow-up",
    "undo": "revert a run's last commit",
    "acp": "be an agent for an editor, over the Agent Client Protocol",
    "doctor": "try the repository and the model with your keys, and name what is missing",
    "mcp": "sign in to remote MCP servers, or out",
    "plan": "post a plan on an issue",
    "implement": "turn an issue into a pull request",
    "review": "draft a review of a pull request, and post it",
    "monitor": "follow an agent's session",
    "agents": "list the agents, and whether each is ready",
    "config": "show or change a setting",
    "webhook": "take issue events from a forge and work them off",
    "tracker": "serve an issue queue over MCP",
    "work": "take issues from a tracker and implement them",
}
"""Each is a module in `commands/` with `configure(parser)` and `main(args)`, giving the exit status."""


class _BriefParser(argparse.ArgumentParser):
    """Reports wrong usage without the list of flags, which would bury the cause."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {redact(message)}\nSee `{self.prog} --help`.\n")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version")):
        arguments.insert(0, "serve")
    if not (arguments[0] in COMMANDS or arguments[0].startswith("-")):
        _overview().error(_no_such_command(arguments[0]))
    # Only the chosen command is imported: some of them take a second to load.
    name = _overview().parse_args(arguments[:1]).command
    command = import_module(f"tabloop.cli.commands.{name}")
    parser = _BriefParser(
        f"tabloop {name}", description=command.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    command.configure(parser)
    # Intermixed parsing lets a flag come before an optional positional, but can lose a `--`.
    args = (parser.parse_args if "--" in arguments else parser.parse_intermixed_args)(arguments[1:])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # An emoji must not fail a run on an old console.
    try:
        outcome = command.main(args)
        status = int(asyncio.run(outcome) if inspect.iscoroutine(outcome) else outcome)
        sys.stdout.flush()
        return status
    except argparse.ArgumentTypeError as error:
        parser.error(str(error))
    except BrokenPipeError:  # The reader has had enough, as `head` does. Keep the last flush quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (TabloopError, OSError) as error:
        print(f"tabloop: {redact(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 1


def _no_such_command(word: str) -> str:
    if " " in word:
        return 'A goal goes after `run`: tabloop run "GOAL" --dir .'
    if "/" in word:
        return "An address goes after a command: `implement` for an issue, or `review` for a pull request."
    close = get_close_matches(word, COMMANDS, 1)
    return f"There is no command {word!r}." + (f" Did you mean `{close[0]}`?" if close else "")


def _overview() -> argparse.ArgumentParser:
    parser = _BriefParser(
        "tabloop",
        description="A coding agent for a browser tab, a terminal or CI.",
        epilog="`tabloop COMMAND --help` explains a command. Exit status: 0 done, 1 failed, 2 wrong usage.",
    )
    parser.add_argument("--version", action="version", version=f"tabloop {version('tabloop')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
