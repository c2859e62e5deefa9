"""A repository's name, as people type or paste it."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from tabloop.errors import TabloopError
from tabloop.forges.api import GITHUB_API
from tabloop.hosts.secrets import redact

_KEYS = ("owner", "repo", "branch", "auth", "email", "api_url", "forge")
_NAME = re.compile(r"(?!\.\.?\Z)[\w.-]+", re.ASCII)
_SCP_STYLE = re.compile(r"(?:[\w.-]+@)?([\w.-]+):(?!//|\d+/)/?(.*)")


class Address(NamedTuple):
    owner: str
    repo: str
    origin: str | None = None
    """The site that a URL named."""
    branch: str | None = None
    number: int | None = None
    """Of the issue that a URL named."""


def parse_repository(text: str) -> Address:
    """Takes `owner/name`, and web, clone, SSH, branch and issue URLs."""
    origin, path = _split(text.strip().strip("<>"))
    owner, repo, *rest = [unquote(name) for name in path.strip("/").split("/")] + [""]
    repo = repo.removesuffix(".git")
    if not (_NAME.fullmatch(owner) and _NAME.fullmatch(repo)) or (any(rest) and not origin):
        shown = re.sub(r"//[^/]*@", "//", redact(text.strip()))[:200]
        raise TabloopError(f"{shown!r} does not name a repository. Write owner/name, or paste its address.")
    match rest[:-1]:
        case ["tree", *branch] | ["src", "branch", *branch]:
            return Address(owner, repo, origin, branch="/".join(branch) or None)
        case ["issues", number, *_] if number.isdecimal():
            return Address(owner, repo, origin, number=int(number))
    return Address(owner, repo, origin)


def normalise_config(config: Mapping[str, Any]) -> dict[str, str]:
    """Trimmed, without empty values, and with `repo` taken apart if it is more than a name."""
    if not isinstance(config, Mapping):
        raise TabloopError('The config must be a mapping, such as {"owner": "…", "repo": "…", "auth": "…"}.')
    clean = {}
    for key in _KEYS:
        value = config.get(key) or ""
        if not isinstance(value, str):
            raise TabloopError(f"The config's {key} must be text, not {type(value).__name__}.")
        if value.strip():
            clean[key] = value.strip()
    if "repo" not in clean:
        raise TabloopError(
            'No repository. Give {"repo": "owner/name"}, finish the set-up, or set GITHUB_REPOSITORY.'
        )
    bare = "/" not in clean["repo"].rstrip("/") and "owner" in clean
    address = parse_repository(f"{clean['owner']}/{clean['repo']}" if bare else clean["repo"])
    if clean.get("owner", address.owner).lower() != address.owner.lower():
        raise TabloopError(f"The owner is {clean['owner']}, but repo names {address.owner}. Give only one.")
    clean |= {"owner": address.owner, "repo": address.repo}
    if address.branch:
        clean.setdefault("branch", address.branch)
    if "api_url" in clean:
        clean["api_url"] = clean["api_url"].rstrip("/")
    if "forge" in clean:
        clean["forge"] = clean["forge"].lower()
    if address.origin:
        _check_site(address.origin, clean.get("api_url", GITHUB_API))
    return clean


def _split(text: str) -> tuple[str | None, str]:
    if scp := _SCP_STYLE.fullmatch(text):
        text = f"ssh://{scp[1]}/{scp[2]}"
    elif "://" not in text and text.strip("/").count("/") > 1 and re.match(r"[^/]*[.:]", text):
        text = "https://" + text
    if "://" not in text:
        return None, text
    try:
        url = urlsplit(text)
    except ValueError:
        return None, ""
    if url.scheme in ("http", "https"):
        return f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}", url.path
    return f"https://{url.hostname}", url.path


def _check_site(origin: str, api_url: str) -> None:
    """A pasted link never chooses where the token goes, and never quietly opens a namesake elsewhere."""

    def site(url: str) -> str:
        return re.sub(r"^\w+://(?:(?:www|api|ssh)\.)?|(?::\d+)?(?:/.*)?$", "", url.lower())

    # A link to github.com with another api_url is how a proxy or a mirror is used.
    if site(origin) not in (site(api_url), "github.com"):
        raise TabloopError(
            f"That repository is on {site(origin)}, but the API is at {api_url}. Set api_url (--api-url) "
            f"to {origin}/api/v3 for GitHub Enterprise, or to {origin}/api/v1 with forge gitea."
        )
