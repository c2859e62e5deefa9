"""The real services that `LIVE_*` variables name. Without them, the live cases are not collected.

No other variable counts, so a developer's own GITHUB_TOKEN or provider's key is never used.
"""

import os

import pytest

from tabloop.models.providers import PROVIDERS

# Read on import, since each test's environment is cleared of keys. Actions sets a missing secret to "".
LIVE = {
    name.removeprefix("LIVE_"): value.strip()
    for name, value in os.environ.items()
    if name.startswith("LIVE_") and value.strip()
}

_HOSTED = ("gemini", "anthropic", "openai", "openrouter")


def forge_config():
    return {
        "repo": LIVE.get("REPOSITORY"),
        "auth": LIVE.get("TOKEN"),
        "api_url": LIVE.get("API_URL"),
        "forge": LIVE.get("FORGE"),
    }


def models():
    """The arguments of `get_model`, by the model's name."""
    keys = {provider: LIVE.get(PROVIDERS[provider].key_variable) for provider in _HOSTED}
    found = {provider: {"api_key": key} for provider, key in keys.items() if key}
    for name in LIVE.get("MODELS", "").split():
        own_key = None if "BASE_URL" in LIVE else keys.get(name.partition(":")[0])
        found[name] = {
            "base_url": LIVE.get("BASE_URL"),
            "api_key": own_key or LIVE.get("API_KEY", ""),
            "protocol": LIVE.get("PROTOCOL"),
        }
    return found


def live_case(value):
    return pytest.param(value, marks=pytest.mark.live)


also_live = pytest.mark.parametrize(
    "server",
    ["github", "gitea", *([live_case("live_forge")] if LIVE.keys() & {"REPOSITORY", "TOKEN"} else [])],
    indirect=True,
)
"""For a forge test that needs one account, and only branches whose names begin with `repo.default_branch`."""
