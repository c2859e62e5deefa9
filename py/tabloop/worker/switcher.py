"""What the switcher asks. A place is a repository's config without its token."""

import asyncio
from typing import Any

from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.forges import open_collaboration
from tabloop.forges.address import (
    GITHUB_API,
    api_url_of,
    normalise_config,
    parse_repository,
    saved_tokens,
    server_of,
    server_of_site,
    tokens_for,
    with_saved_token,
)
from tabloop.hosts.retry import give_up, on_retry
from tabloop.loop.events import Place
from tabloop.worker.dispatch import emit
from tabloop.worker.repositories import connect


async def repositories() -> None:
    """Emit the repositories of each saved token as they arrive, or why there are none."""
    on_retry.set(give_up)

    async def list_for(token: dict[str, str]) -> None:
        server = _as_saved(server_of(token))
        try:
            found = await open_collaboration(server | {"auth": token["auth"]}).repositories()
        except TabloopError as error:
            emit({"problem": f"The token for {token.get('owner') or token.get('repo')}: {error}"})
            return
        places = [server | dict(zip(("owner", "repo"), each.name.split("/"), strict=True)) for each in found]
        # Where the owner has a token of their own, another one would not be used.
        used = {
            owner: token["auth"] in (each["auth"] for each in tokens_for(server | {"owner": owner}))
            for owner in {place["owner"] for place in places}
        }
        emit({"places": [place for place in places if used[place["owner"]]]})

    await asyncio.gather(*map(list_for, {token["auth"]: token for token in saved_tokens()}.values()))


async def branches(place: Place) -> list[str]:
    on_retry.set(give_up)
    return [branch.name for branch in await open_collaboration(with_saved_token(_named(place))).branches()]


async def find(text: str, near: Place) -> dict[str, Any]:
    """The `config` to save for a name or an address, or a `refusal` and the `place` that needs a token.

    With both, the token only reads. A bare name is on the server of `near`.
    """
    on_retry.set(give_up)
    site = parse_repository(text).origin
    # A server that is not set up is asked nothing. Its kind is a guess, which the form lets the user correct.
    server = (
        {"api_url": site, "forge": "github" if "github" in site else "gitea"} if site else server_of(near)
    )
    try:
        if site:
            server = server_of_site(site, "repository")
        found = await _opened(_named(server | {"repo": text}))
        refusal = found["problem"] and f"It opens, but the test of writing failed. {found['problem']}"
        return {"config": found["config"], "refusal": refusal, "place": server | {"repo": text}}
    except (Denied, NotFound) as error:
        return {"refusal": str(error), "place": server | {"repo": text}}


async def _opened(place: Place) -> dict[str, Any]:
    """`connect` with the first saved token that can push there, or else with the first that can read."""
    readable: list[dict[str, Any]] = []
    refusals: list[TabloopError] = []
    for token in tokens_for(place) or [{}]:
        try:
            found = await connect(place | {name: token[name] for name in ("auth", "email") if name in token})
        except (Denied, NotFound) as error:
            refusals.append(error)
            continue
        if found["repository"].can_push and not found["problem"]:
            return found
        readable.append(found)
    if not readable:
        raise refusals[0]
    return readable[0]


def _named(place: Place) -> Place:
    return normalise_config(place | {"api_url": api_url_of(place)})


def _as_saved(server: Place) -> Place:
    """As the settings name a server, so that the page can tell one that it has."""
    api_url = api_url_of(server)
    return {} if api_url == GITHUB_API else server | {"api_url": api_url}
