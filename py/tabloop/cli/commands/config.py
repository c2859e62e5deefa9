"""Show or change the settings of the agents and of the issue workflow.

  tabloop config                              list every setting
  tabloop config agent.default                show one
  tabloop config agent.default claude-code    change it
  tabloop config agent.default --unset        go back to the default

Keys and tokens do not go here: set them in the environment, or in .env in the same folder.
"""

import argparse

from tabloop.agents import config, get_registry
from tabloop.errors import TabloopError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("key", nargs="?", metavar="KEY")
    parser.add_argument("value", nargs="?", metavar="VALUE")
    parser.add_argument("--unset", action="store_true", help="remove KEY's value")


def main(args: argparse.Namespace) -> int:
    if args.unset and (args.key is None or args.value is not None):
        raise argparse.ArgumentTypeError("--unset takes a KEY and no VALUE.")
    settings = config.known_settings(get_registry().list_agents())
    values = {key: setting.default for key, setting in settings.items()} | config.load()
    if args.key is None:
        print(f"# {config.file()}")
        for key, setting in settings.items():
            print(f"{f'{key} = {_shown(values[key])}':<44} # {setting.meaning}")
        for key in values.keys() - settings.keys():
            print(f"# The file also has {key}, which is not a setting and has no effect.")
        return 0
    key, new = _checked(args, settings)
    if new is None and not args.unset:
        print(_shown(values[key]))
    else:
        config.save(key, new)
        print(f"{key} = {_shown(settings[key].default if new is None else new)}")
    return 0


def _checked(
    args: argparse.Namespace, settings: dict[str, config.Setting]
) -> tuple[str, config.Value | None]:
    try:
        key = config.find_key(args.key, settings)
        new = None if args.value is None else config.parse(key, args.value, settings[key])
        if key == "agent.default" and new is not None:
            get_registry().require(str(new))
    except TabloopError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return key, new


def _shown(value: config.Value) -> str:
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")
