"""Flags that several commands share, and what is built from them."""

import argparse
from contextlib import suppress

from tabloop.cli.settings import add_env_file
from tabloop.errors import TabloopError
from tabloop.forges.address import parse_repository
from tabloop.forges.table import FORGES
from tabloop.hosts import current_host
from tabloop.models import get_model
from tabloop.models.base import Model
from tabloop.models.prices import parse_price


def add_forge_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that accompany `--repo`."""
    parser.add_argument("--forge", choices=FORGES, help="the kind of server (default: github)")
    parser.add_argument("--api-url", metavar="URL", help="its API, such as https://HOST/api/v3 or /api/v1")
    add_env_file(parser)


def add_model_choice(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    """Add the flags that `chosen_model` reads."""
    group = parser.add_argument_group("model")
    group.add_argument("--model", metavar="PROVIDER:NAME", help="default: gemini:gemini-flash-latest")
    group.add_argument(
        "--base-url", metavar="URL", help="the model's server, with its version: http://HOST/v1"
    )
    group.add_argument(
        "--protocol", choices=("native", "tags"), help="tags, for a model that cannot call functions"
    )
    group.add_argument(
        "--price", type=_price, metavar="IN,OUT", help="the model's price, in US dollars per million tokens"
    )
    return group


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    group = add_model_choice(parser)
    group.add_argument(
        "--max-steps",
        type=positive_int,
        metavar="N",
        help="pause after N steps (default: 25; for an issue, 50)",
    )
    group.add_argument("--max-cost", type=positive_float, metavar="USD", help="pause once this much is spent")


def add_approval_flags(parser: argparse.ArgumentParser, yes: str = "commit without asking") -> None:
    group = parser.add_argument_group("approval")
    group.add_argument("--yes", action="store_true", help=yes)
    add_allow_flag(group)


def add_allow_flag(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="TOOL",
        help="let this tool, or those that match this glob, run unasked; may be repeated",
    )


def repository_config(args: argparse.Namespace) -> dict[str, str]:
    """The repository's config from the environment, overridden by the flags."""
    flags = {name: getattr(args, name, None) for name in ("repo", "branch", "forge", "api_url")}
    return current_host().saved_repository() | {name: value for name, value in flags.items() if value}


def chosen_model(args: argparse.Namespace) -> Model:
    return get_model(args.model, base_url=args.base_url, protocol=args.protocol, price=args.price)


def limits(args: argparse.Namespace) -> dict[str, float]:
    given = {"max_iterations": args.max_steps, "max_cost": args.max_cost}
    return {name: value for name, value in given.items() if value is not None}


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 1 or more")
    return int(text)


def number_or_address(text: str) -> int | str:
    """An issue or a pull request, for `repository_and_number`."""
    with suppress(TabloopError):
        if (address := parse_repository(text)).number or address.pull:
            return text
    with suppress(argparse.ArgumentTypeError):
        return positive_int(text.strip().removeprefix("#"))
    raise argparse.ArgumentTypeError(
        f"{text!r} is neither a number, such as 12, nor the address of an issue or a pull request"
    )


def repository_and_number(args: argparse.Namespace, given: int | str | None) -> tuple[str | None, int | None]:
    """What a `number_or_address` and `--repo` name together. Either may hold the number."""
    if not (repo := given if isinstance(given, str) else repository_config(args).get("repo")):
        return None, None
    address = parse_repository(repo)
    if isinstance(given, str) and args.repo:
        named = parse_repository(args.repo)
        if (named.owner.lower(), named.repo.lower()) != (address.owner.lower(), address.repo.lower()):
            raise argparse.ArgumentTypeError("The address and --repo name two repositories. Give only one.")
        repo = args.repo if named.branch else repo
    return repo, given if isinstance(given, int) else address.number or address.pull


def positive_float(text: str) -> float:
    try:
        number = float(text.removeprefix("$"))
    except ValueError:
        number = 0
    if not number > 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above zero")
    return number


def _price(text: str) -> str:
    try:
        return str(parse_price(text))
    except TabloopError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
