"""The variables that git and agents' programs get: providers' keys, but not the forge's or tabloop's own."""

import os
import re

from tabloop.hosts import current_host

_FORGE_SECRET = re.compile(r"(GITHUB|GH|GITEA|FORGEJO|GOGS|ACTIONS|TABLOOP|INPUT)_.*(TOKEN|SECRET)")
_SHORTEST_TOKEN = 12  # Shorter tokens, such as "t", would match unrelated values.


def child_environment() -> dict[str, str]:
    """The environment without the forge's and tabloop's secrets, or any variable that holds one."""
    variables = {"PATH": os.defpath, **current_host().environment}
    secrets = {name: value.strip() for name, value in variables.items() if _FORGE_SECRET.fullmatch(name)}
    tokens = [value for value in secrets.values() if len(value) >= _SHORTEST_TOKEN]
    return {
        name: value
        for name, value in variables.items()
        if name not in (*secrets, "TABLOOP_API_KEY") and not any(token in value for token in tokens)
    }
