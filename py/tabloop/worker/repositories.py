"""What the repository form asks. `form` holds its fields: site, server, auth, repo, branch and email."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode, urlsplit

from tabloop.errors import NotFound, TabloopError
from tabloop.forges import open_collaboration
from tabloop.forges.address import (
    GITHUB_API,
    api_url_of,
    normalise_config,
    parse_repository,
    with_saved_token,
)
from tabloop.forges.records import Probes
from tabloop.hosts.http import origin_of
from tabloop.hosts.retry import give_up, on_retry
from tabloop.hosts.secrets import restore_secret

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
    "Under Repository access, choose “Only select repositories” and pick yours.",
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
    """Links to the pages that make a token, once the server is known, and the same steps by hand."""
    try:
        api_url = _server(form)["api_url"]
    except TabloopError:
        api_url = ""
    if form["site"] == "gitea":
        site = api_url.removesuffix("/api/v1")
        return {"url": site and f"{site}/user/settings/applications", "steps": _GITEA_STEPS}
    site = api_url.removesuffix("/api/v3").replace("://api.", "://")
    fields = {"name": "tabloop", "expires_in": 90, **_PERMISSIONS}
    with suppress(TabloopError):  # The repository may not be typed yet.
        fields["target_name"] = parse_repository(form["repo"]).owner
    return {
        "url": site and f"{site}/settings/personal-access-tokens/new?{urlencode(fields)}",
        "classic_url": site and f"{site}/settings/tokens/new?scopes=repo&description=tabloop",
        "steps": _GITHUB_STEPS,
    }


async def names(form: Form) -> list[str]:
    on_retry.set(give_up)
    server = _server(form)
    return [each.name for each in await open_collaboration(server).repositories()] if "auth" in server else []


async def branches(form: Form) -> list[str]:
    on_retry.set(give_up)
    return [branch.name for branch in await open_collaboration(_config(form)).branches()]


async def check(form: Form) -> dict[str, Any]:
    """Test the connection without changing anything, and work out what to save."""
    on_retry.set(give_up)
    config = _config(form)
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
    """A blank token means the saved one, but only for the server that it was saved with."""
    if form["site"] != "github" and not form["server"]:
        raise TabloopError("Give the server's address.")
    url = form["server"] if "://" in form["server"] else f"https://{form['server']}"
    if form["site"] == "gitea":
        server = {"forge": "gitea", "api_url": url}
    else:
        server = {"api_url": GITHUB_API if form["site"] == "github" else _enterprise_api(url)}
    server["api_url"] = api_url_of(server)
    origin_of(server["api_url"])  # Refuses a malformed address.
    restore_secret(form["auth"])
    auth = form["auth"] or with_saved_token(server).get("auth")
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
