"""Where a repository lives. A config has `owner`, `repo` and perhaps `auth`, `email`, `api_url`, `forge`."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tabloop.errors import TabloopError
from tabloop.forges.base import Forge
from tabloop.hosts import IN_BROWSER

if TYPE_CHECKING:
    from tabloop.forges.collaboration import Collaboration


def open_forge(config: Mapping[str, str]) -> Forge:
    from tabloop.forges.api import Api

    api = Api(config)
    if IN_BROWSER and not api.kind.works_in_a_tab:
        raise TabloopError(
            f"{api.service} has no API for commits, so a tab cannot work on it. Use the command line."
        )
    forge: Forge = _class_named(api.kind.forge)(api)
    return forge


def open_collaboration(config: Mapping[str, str]) -> "Collaboration":
    from tabloop.forges.api import Api

    api = Api(config)
    collaboration: Collaboration = _class_named(api.kind.collaboration)(api)
    return collaboration


def _class_named(path: str) -> Any:
    module, _, name = path.partition(":")
    return getattr(import_module(f"{__name__}.{module}"), name)
