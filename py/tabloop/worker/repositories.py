"""What the repository form asks. `form` holds its fields: site, server, auth, repo, branch and email."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode, urlsplit

from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.forges import open_collaboration
from tabloop.forges.address import (
    GITHUB_API,
    api_url_of,
    github_site,
    normalise_config,
    parse_repository,
    tokens_for,
    with_saved_token,
)
from tabloop.forges.records import Probes
from tabloop.hosts import current_host
from tabloop.hosts.http import origin_of
from tabloop.hosts.retry import give_up, on_retry
from tabloop.hosts.secrets import GITHUB_PREFIXES, restore_secret

Form = Mapping[str, str]

# The last two let the agent read why CI failed.
_PERMISSIONS = {
    "contents": "write",
    "pull_requests": "write",
    "issues": "write",
    "actions": "read",
    "statuses": "read",
}
_GITHUB_STEPS = [
    "On GitHub, open Settings → Developer settings → Fine-grained tokens → Generate new token.",
    "Under Resource owner, choose who owns the repository. An organisation may have to approve the token.",
    "Under Repository access, choose “Only select repositories” and pick all that you will use here.",
    "Give Contents, Issues and Pull requests “Read and write”; Actions and Commit statuses “Read-only”.",
    "Generate the token and paste it here.",
    "As a collaborator or an outsider, make one under Tokens (classic) instead, with the repo scope.",
]
_GITEA_STEPS = [
    "On the server, open Settings → Applications → Generate new token.",
    "Give repository and issue “Read and Write”, and user “Read”.",
    "Generate the token and paste it here. The server needs ENABLED = true under [cors] in its app.ini.",
]


def token_help(form: Form) -> dict[str, Any]:
    """Links to the pages that make a token, the same steps by hand, and whose token a blank field means."""
    owner = ""
    with suppress(TabloopError):  # The repository may not be typed yet.
        owner = parse_repository(form["repo"]).owner
    try:
        server = _server(form)
    except TabloopError:
        return _token_pages(form["site"], "", owner)
    saved = next(iter(tokens_for(server | {"repo": form["repo"]})), None)
    without_token = saved and {name: value for name, value in saved.items() if name != "auth"}
    return _token_pages(form["site"], server["api_url"], owner) | {"owner": owner, "saved": without_token}


def _token_pages(kind: str, api_url: str, owner: str) -> dict[str, Any]:
    if kind == "gitea":
        site = api_url.removesuffix("/api/v1")
        return {"url": site and f"{site}/user/settings/applications", "steps": _GITEA_STEPS}
    site = github_site(api_url)
    fields = {"name": "tabloop", "expires_in": 90, **_PERMISSIONS} | ({"target_name": owner} if owner else {})
    return {
        "url": site and f"{site}/settings/personal-access-tokens/new?{urlencode(fields)}",
        "classic_url": site and f"{site}/settings/tokens/new?scopes=repo&description=tabloop",
        "steps": _GITHUB_STEPS,
    }


async def names(form: Form) -> list[str]:
    on_retry.set(give_up)
    server = _server(form)
    if "://" in form["repo"]:
        _config(form)  # Refuses if that is on another server, for which the token may be meant.
    return [each.name for each in await open_collaboration(server).repositories()] if "auth" in server else []


async def branches(form: Form) -> list[str]:
    on_retry.set(give_up)
    return [branch.name for branch in await open_collaboration(_config(form)).branches()]


async def check(form: Form) -> dict[str, Any]:
    """Test the connection without changing anything, and work out what to save."""
    on_retry.set(give_up)
    return await connect(_config(form))


async def lost_with(config: dict[str, str], others: list[dict[str, str]]) -> list[str]:
    """Of the owner's `others`, those to which the saved token can push and that of `config` cannot."""
    on_retry.set(give_up)

    async def can_push(place: dict[str, str]) -> bool:
        try:
            found = await connect(normalise_config(place | {"api_url": api_url_of(place)}))
        except (Denied, NotFound):
            return False
        return bool(found["repository"].can_push and not found["problem"])

    return [
        f"{saved['owner']}/{saved['repo']}"
        for saved in map(with_saved_token, others)
        if saved.get("auth") not in (None, config["auth"])
        and not await can_push(saved | {"auth": config["auth"]})
        and await can_push(saved)
    ]


async def commit_obstacle() -> str:
    """Why a trial commit to the saved branch cannot be made, and what to do instead, or ""."""
    on_retry.set(give_up)
    saved = current_host().saved_repository()
    if "repo" not in saved:
        return "No repository is saved, so the agent works in this browser. Pick one in the first step."
    config = with_saved_token(normalise_config(saved))
    if "auth" not in config:
        return "Without a token the repository is read only. Add one in the first step."
    collaboration = open_collaboration(config)
    repository = await collaboration.describe()
    if not repository.can_push:
        return (
            f"You may not push to {repository.name}, so the agent's changes go to your fork, as a pull "
            "request. To try a commit, pick a repository of your own in the first step."
        )
    branch = await collaboration.branch(config.get("branch", repository.default_branch))
    if branch and branch.protected:
        return (
            f"{branch.name} is protected, so the agent's changes go to a new branch, as a pull request. "
            "To try a commit, pick another branch in the first step."
        )
    return ""


async def connect(config: dict[str, str]) -> dict[str, Any]:
    """Open the repository, and give its config as it is saved, its details, and any `problem` in pushing."""
    collaboration = open_collaboration(config)
    repository = await collaboration.describe()
    branch = config.setdefault("branch", repository.default_branch)
    # An empty repository has no branches, not even its default one.
    if branch != repository.default_branch and not await collaboration.branch(branch):
        raise NotFound(
            f"{repository.name} has no branch {branch}. Pick one from the list, or leave it blank."
        )
    config["owner"], config["repo"] = repository.name.split("/")  # it may have been renamed
    if config["api_url"] == GITHUB_API:
        del config["api_url"]
    problem = await _push_problem(collaboration.probes(branch, None)) if repository.can_push else ""
    return {"config": config, "repository": repository, "problem": problem}


async def _push_problem(probes: Probes) -> str:
    """Why the token may not push, or "". A repository's details give only its user's rights."""
    try:
        await probes["push"]()
    except TabloopError as error:
        return str(error)
    return ""


def _config(form: Form) -> dict[str, str]:
    if not form["repo"]:
        raise TabloopError("Pick a repository, type owner/name, or paste its address.")
    server = _server(form)
    origin = parse_repository(form["repo"]).origin
    try:
        return normalise_config({**server, **{name: form[name] for name in ("repo", "branch", "email")}})
    except TabloopError:
        raise TabloopError(
            f"That repository is on {origin}. Choose GitHub Enterprise or Gitea above, and give that address."
        ) from None


def _server(form: Form) -> dict[str, str]:
    """A blank token means the saved one for the repository's owner, and only ever one of this server."""
    if form["site"] != "github" and not form["server"]:
        raise TabloopError("Give the server's address.")
    url = form["server"] if "://" in form["server"] else f"https://{form['server']}"
    if form["site"] == "gitea":
        if form["auth"].startswith(GITHUB_PREFIXES):
            raise TabloopError("That is a GitHub token, so it was not sent. Choose GitHub above.")
        server = {"forge": "gitea", "api_url": url}
    else:
        server = {"api_url": GITHUB_API if form["site"] == "github" else _enterprise_api(url)}
    server["api_url"] = api_url_of(server)
    origin_of(server["api_url"])  # Refuses a malformed address.
    restore_secret(form["auth"])
    auth = form["auth"] or with_saved_token(server | {"repo": form["repo"]}).get("auth")
    return server | ({"auth": auth} if auth else {})


def _enterprise_api(url: str) -> str:
    """People know the site's address, not its API's. One with a path or a port is taken as it is."""
    origin, parts = origin_of(url), urlsplit(url)
    if parts.path.strip("/") or parts.port or "://api." in origin:
        return url
    return (
        origin.replace("://", "://api.")
        if origin.endswith((".ghe.com", "//github.com"))
        else f"{origin}/api/v3"
    )
