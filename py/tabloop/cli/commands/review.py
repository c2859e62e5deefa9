"""Review a pull request: the agent reads it, runs its tests and drafts a review, which you edit and post.

examples:
  tabloop review --repo owner/name --pull 12
  tabloop review "Is the locking right in https://github.com/owner/name/pull/12?" --allow run_tests

The pull request's code runs on this machine, and only with your approval or --allow. With no terminal and
no --yes, the draft is printed and nothing is posted.
"""

import argparse
from typing import Any

from tabloop.agents.review import review_run, review_unattended
from tabloop.cli import options
from tabloop.cli.progress import Progress, printable
from tabloop.cli.review_draft import review_in_terminal
from tabloop.cli.settings import load_settings
from tabloop.forges.address import parse_repository, pull_address_in


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text",
        nargs="?",
        default="",
        metavar="TEXT",
        help="the pull request's address or number, or what to look at",
    )
    parser.add_argument("--repo", metavar="OWNER/NAME", help="or its address (default: GITHUB_REPOSITORY)")
    parser.add_argument(
        "--pull", type=options.number_or_address, metavar="N", help="the pull request's number or address"
    )
    parser.add_argument(
        "--unattended",
        action="store_true",
        help="ask nothing, heed only people with write access, and post one review that only comments",
    )
    parser.add_argument(
        "--comment",
        type=options.positive_int,
        metavar="ID",
        help='with --unattended, the comment that says "@NAME review"',
    )
    options.add_forge_flags(parser)
    options.add_model_flags(parser)
    options.add_approval_flags(parser, yes="post the review without asking")


async def main(args: argparse.Namespace) -> int:
    load_settings(None, args.env_file)
    args.repo, number, words = _subject(args)
    if args.comment and not args.unattended:
        raise argparse.ArgumentTypeError("--comment needs --unattended.")
    if words and args.unattended:
        raise argparse.ArgumentTypeError("With --unattended, what to look at comes from --comment.")
    load_settings(args.repo, args.env_file)
    config = options.repository_config(args)
    choices: dict[str, Any] = {
        "model": options.chosen_model(args),
        "allow": args.allow,
        **options.limits(args),
    }
    if not args.unattended:
        return await review_in_terminal(await review_run(config, number, words, **choices), args.yes)
    review = await review_unattended(config, number, args.comment, listener=Progress(), **choices)
    print(printable(review.url))
    return 0


def _subject(args: argparse.Namespace) -> tuple[str, int, str]:
    """The repository, the number and the other words, from an address in the text or else from the flags."""
    pull, words = args.pull, args.text
    if not (pull or (args.repo and parse_repository(args.repo).pull)):
        if found := pull_address_in(words):
            pull, words = found
        elif words.strip().removeprefix("#").isdecimal():
            pull, words = options.number_or_address(words), ""
    repo, number = options.repository_and_number(args, pull)
    if not (repo and number):
        raise argparse.ArgumentTypeError("Give a pull request's address, or --repo OWNER/NAME and --pull N.")
    return repo, number, words
