"""Where commands get their variables: the environment, then --env-file, then the user's config folder.

A `.env` in a repository or in the current folder is never read unasked: it could send the token elsewhere.
"""

import argparse
import os
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from io import StringIO
from pathlib import Path

from dotenv import dotenv_values

from tabloop.errors import NotFound
from tabloop.forges.address import parse_repository
from tabloop.hosts import current_host
from tabloop.hosts.cpython import config_folder
from tabloop.hosts.secrets import register_variables
from tabloop.text import decode

_variables: ContextVar[Mapping[str, str]] = ContextVar("variables", default=os.environ)


def add_env_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--env-file", type=Path, metavar="FILE", help="read variables that the environment lacks from FILE"
    )


def load_settings(repo: str | None, env_file: Path | None) -> None:
    """Layer the files under the environment, for this task and those it starts."""
    _variables.set(_layered(repo, env_file))
    current_host().environment = _TaskEnvironment()


class _TaskEnvironment(Mapping[str, str]):
    """Variables for the current task only, since the webhook serves several repositories at once."""

    def __getitem__(self, name: str) -> str:
        return _variables.get()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_variables.get())

    def __len__(self) -> int:
        return len(_variables.get())


def _layered(repo: str | None, env_file: Path | None) -> dict[str, str]:
    if env_file and not env_file.exists():
        raise NotFound(f"There is no file {env_file}. Check the path after --env-file.")
    files = [config_folder() / ".env", _repository_file(repo) if repo else None, env_file]
    layers = [*(_read(file) for file in files if file and file.exists()), os.environ]
    for layer in layers:
        register_variables(layer)
    # CI systems set a missing secret to "", which must not hide a value further down.
    return dict(os.environ) | {name: value for layer in layers for name, value in layer.items() if value}


def _repository_file(repo: str) -> Path | None:
    """The repository's own .env file in the config folder, ignoring letter case as forges do."""
    name = "/".join(parse_repository(repo)[:2]).lower()
    files = sorted((config_folder() / "repos").glob("*/*.env"))
    return next((file for file in files if f"{file.parent.name}/{file.stem}".lower() == name), None)


def _read(file: Path) -> dict[str, str]:
    values = dotenv_values(stream=StringIO(decode(file.read_bytes()), newline=None))
    return {name: (value or "").strip() for name, value in values.items()}
