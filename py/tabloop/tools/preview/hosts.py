"""The hosts that a repository's pages may load from. Only the Preview tab changes the list; no tool does."""

import re

from tabloop.errors import TabloopError
from tabloop.hosts.store import Store, decode_record, encode_record

_KEYS = "consents/hosts/"
_ORIGIN = re.compile(r"https?://[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?(:\d{1,5})?")


def is_origin(text: object) -> bool:
    """Whether it names one host, and so can go into a Content Security Policy as it is."""
    return isinstance(text, str) and bool(_ORIGIN.fullmatch(text))


async def allowed_hosts(store: Store, repository: str) -> list[str]:
    [record] = await store.get([_KEYS + repository])
    return (
        list(filter(is_origin, decode_record(record, "The list of allowed hosts")["hosts"])) if record else []
    )


async def set_allowed_hosts(store: Store, repository: str, hosts: set[str]) -> None:
    if wrong := [host for host in hosts if not is_origin(host)]:
        raise TabloopError(f"{wrong[0][:100]} is not one host. Name it as in https://fonts.example.com.")
    await store.write({_KEYS + repository: encode_record({"hosts": sorted(hosts)})})
