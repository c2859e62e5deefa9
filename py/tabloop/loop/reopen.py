"""A stored run's repository and model, opened again. A run stores no key, so each is looked up anew."""

from tabloop.forges.address import with_saved_token
from tabloop.fs import FileSystem, open_file_system
from tabloop.hosts.store import Store
from tabloop.loop.state import Data
from tabloop.models import get_model
from tabloop.models.base import Model


def stored_place(setup: Data, store: Store | None) -> FileSystem:
    """The saved token is added for the saved server, or for one that it went to when the run began."""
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
    return get_model(name, base_url=settings.get("base_url"), protocol=protocol, price=price)
