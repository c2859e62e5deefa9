"""Try what tabloop relies on, with your own keys, and name what is missing.

examples:
  tabloop doctor --repo owner/name
  tabloop doctor --model ollama:qwen3

It changes nothing in the repository, and sends the model two to four short requests.
Your keys and names are taken out of the report, so that you can paste it.
"""

import argparse

from tabloop.cli import options
from tabloop.cli.progress import printable
from tabloop.cli.settings import load_settings
from tabloop.doctor import examine
from tabloop.doctor.examination import HEADING


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repo", metavar="OWNER/NAME", help="a repository, by name or URL")
    parser.add_argument("--branch", metavar="B", help="default: the repository's own")
    options.add_forge_flags(parser)
    options.add_model_choice(parser)


async def main(args: argparse.Namespace) -> int:
    load_settings(args.repo, args.env_file)
    print(HEADING)
    examination = await examine(
        options.repository_config(args),
        lambda: options.chosen_model(args),
        lambda finding: print(printable(str(finding)), flush=True),
    )
    print(examination.summary)
    return int(examination.grade == "failed")
