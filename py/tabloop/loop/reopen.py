"""A stored run's repository and model, opened again.

A run stores no key. The environment's keys go to its servers only if they went there before: it may have
begun in a program that gave those servers keys of their own.
"""

from tabloop.forges.address import with_saved_token
from tabloop.fs import FileSystem, open_file_system
from tabloop.hosts import current_host
from tabloop.hosts.http import origin_of
from tabloop.hosts.store import Store
from tabloop.loop.state import Data
from tabloop.models import get_model
from tabloop.models.base import Model
from tabloop.models.providers import PROVIDERS


def stored_place(setup: Data, store: Store | None) -> FileSystem:
    place = setup["place"]
    if "api_url" in place:
        place = with_saved_token(place, also_for=setup.get("keys_sent", {}).get("GITHUB_TOKEN", ()))
    return open_file_system(place, store=store)


def stored_model(
    setup: Data, name: str | None = None, protocol: str | None = None, price: str | None = None
) -> Model:
    """The run's own model or, by `name`, another on the same server."""
    settings = setup["model_settings"]
    if name in (None, settings["model"]):
        name, protocol = settings["model"], protocol or settings.get("protocol")
        price = price or settings.get("price")
    provider, url = PROVIDERS.get(settings["model"].partition(":")[0]), settings.get("base_url")
    trusted = (
        provider is None
        or url in (provider.base_url, current_host().saved_model().get("base_url"))
        or _was_sent(setup, provider.key_variable, url)
    )
    return get_model(name, base_url=url, protocol=protocol, price=price, api_key=None if trusted else "")


def _was_sent(setup: Data, variable: str | None, url: str) -> bool:
    return origin_of(url) in setup.get("keys_sent", {}).get(variable, ())
