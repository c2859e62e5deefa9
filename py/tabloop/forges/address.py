"""Naming a repository, as people type or paste it, and the one rule for where a forge's token may go."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from tabloop.errors import Denied, TabloopError
from tabloop.forges.table import FORGES
from tabloop.hosts import current_host
from tabloop.hosts.http import origin_of
from tabloop.hosts.secrets import redact

GITHUB_API = "https://api.github.com"

_KEYS = ("owner", "repo", "branch", "auth", "email", "api_url", "forge")
_NAME = re.compile(r"(?!\.\.?\Z)[\w.-]+", re.ASCII)
_SCP_STYLE = re.compile(r"(?:[\w.-]+@)?([\w.-]+):(?!//|\d+/)/?(.*)")
_NUMBER = re.compile("[0-9]{1,12}")
_PULL_ADDRESS = re.compile(
    r"(?<![\w./:@-])(?:https?://[^\s/]+|[\w-]+(?:[.:][\w-]+)+)(?:/[\w.~%-]+){2,}?/pulls?/[0-9]{1,12}\b"
    r"(?:[/?#](?:[\w./?#=&%+~:-]*[\w/])?(?<![?]))?",
    re.ASCII | re.IGNORECASE,
)


@dataclass(frozen=True)
class RepoRef:
    """A repository on a server, and perhaps a branch. It never holds a key, so it may be stored and shown."""

    forge: str
    api_url: str
    owner: str
    repo: str
    branch: str | None = None

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        """From a config as users write it, or from a stored location."""
        clean = normalise_config(config)
        forge = clean.get("forge", "github")
        return cls(forge, api_url_of(clean), clean["owner"], clean["repo"], clean.get("branch"))

    @property
    def name(self) -> str:
        return f"{self.owner}/{self.repo}"

    @property
    def location(self) -> dict[str, str]:
        """As a config, which has no token."""
        return {name: value for name, value in asdict(self).items() if value}

    def same_repository(self, other: "RepoRef") -> bool:
        """On any branch. Forges ignore letter case in names."""
        return (self.api_url.lower(), self.name.lower()) == (other.api_url.lower(), other.name.lower())


class Address(NamedTuple):
    """The parts of a typed repository name or a pasted link. It does not include the API's address."""

    owner: str
    repo: str
    origin: str | None = None
    """The site that a URL named."""
    branch: str | None = None
    number: int | None = None
    """Of the issue that a URL named."""
    pull: int | None = None
    """The number of the pull request that a URL named."""


def parse_repository(text: str) -> Address:
    """Takes `owner/name`, and web, clone, SSH, branch, issue and pull request URLs."""
    origin, path = _split(text.strip().strip("<>"))
    names = [unquote(name) for name in path.strip("/").split("/")]
    if origin and not {"tree", "src", "blob"}.intersection(names[2:3]):
        for at in range(2, len(names) - 1):
            if names[at] in ("issues", "pull", "pulls") and _NUMBER.fullmatch(names[at + 1]):
                names = names[at - 2 :]  # The site may be served under a path.
                break
    owner, repo, *rest = [*names, ""]
    repo = repo.removesuffix(".git")
    if not (_NAME.fullmatch(owner) and _NAME.fullmatch(repo)) or (any(rest) and not origin):
        shown = re.sub(r"//[^/]*@", "//", redact(text.strip()))[:200]
        raise TabloopError(f"{shown!r} does not name a repository. Write owner/name, or paste its address.")
    match rest[:-1]:
        case ["tree", *branch] | ["src", "branch", *branch]:
            return Address(owner, repo, origin, branch="/".join(branch) or None)
        case ["issues", number, *_] if _NUMBER.fullmatch(number):
            return Address(owner, repo, origin, number=int(number))
        case ["pull" | "pulls", number, *_] if _NUMBER.fullmatch(number):
            return Address(owner, repo, origin, pull=int(number))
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
    api_url = clean.get("api_url", GITHUB_API)
    # A link to github.com with another api_url is how a proxy or a mirror is used.
    if (site := address.origin) and not (_is_site_of(api_url, site) or _is_site_of(GITHUB_API, site)):
        raise TabloopError(
            f"That repository is on {urlsplit(site).netloc}, but the API is at {api_url}. Set api_url "
            f"(--api-url) to {site}/api/v3 for GitHub Enterprise, or to {site}/api/v1 with forge gitea."
        )
    return clean


def api_url_of(config: Mapping[str, str]) -> str:
    """The whole address of the API that a config names, or implies."""
    forge, url = config.get("forge") or "github", (config.get("api_url") or "").strip().rstrip("/")
    if forge not in FORGES:
        raise TabloopError(f"There is no forge called {forge!r}. Use one of: {', '.join(FORGES)}.")
    if forge == "github":
        return GITHUB_API if not url or origin_of(url) == "https://github.com" else url
    if not url:
        raise TabloopError(f"{FORGES[forge].label} needs the server's address. Give api_url, or --api-url.")
    return url if url.endswith("/api/v1") else f"{url}/api/v1"


def github_site(api_url: str) -> str:
    """Where the pages of a GitHub server are."""
    return api_url.removesuffix("/api/v3").replace("://api.", "://", 1)


def token_may_go(api_url: str, url: str) -> bool:
    """Whether a token that was given for the API at `api_url` may be sent to `url`.

    It may go to the API's own origin, to the same host over plain https, and from api.HOST to HOST, which
    is where GitHub serves git. If the forge is served under a path, the token stays under that path.
    """
    try:
        home, there = origin_of(api_url), origin_of(url)
    except TabloopError:
        return False
    origins = {home, re.sub(r"^\w+://(.*?)(?::\d+)?$", r"https://\1", home)}
    origins |= {origin.replace("://api.", "://", 1) for origin in origins}
    root = re.sub(r"/api/v\d$", "", urlsplit(api_url).path.rstrip("/"))
    return there in origins and f"{urlsplit(url).path}/".startswith(f"{root}/")


def saved_tokens() -> list[dict[str, str]]:
    """The current repository's config and a tab's other tokens. Each has `auth`, and names a server."""
    host = current_host()
    return [
        saved
        for saved in (host.saved_repository(), *host.saved_keys("forge"))
        if "auth" in saved and _api(saved)
    ]


def tokens_for(config: Mapping[str, str]) -> list[dict[str, str]]:
    """The saved tokens that may serve `config`: its owner's own, or else those of its server, best first."""
    owner, api_url = _owner(config), api_url_of(config)
    tokens = [saved for saved in saved_tokens() if token_may_go(_api(saved), api_url)]
    if own := [saved for saved in tokens if owner and _owner(saved) == owner]:
        return own[:1]
    if not (lent := [saved for saved in tokens if _serves(saved, owner)]) and _has_lost_token(config):
        return []
    # A fine-grained one writes only to its own owner's.
    return sorted(tokens, key=lambda saved: (saved not in lent, saved["auth"].startswith("github_pat_")))


def with_saved_token(config: Mapping[str, str], also_for: Iterable[str] = ()) -> dict[str, str]:
    """`config`, with a saved token and email if it lacks them and the token may go to its server.

    `also_for` names more servers that the user has given the current token to.
    """
    current = current_host().saved_repository()
    may_go = any(token_may_go(home, api_url_of(config)) for home in (_api(current), *also_for))
    saved = next(iter(tokens_for(config)), current if may_go and not _has_lost_token(config) else {})
    return {key: saved[key] for key in ("auth", "email") if key in saved} | dict(config)


def server_of(config: Mapping[str, str]) -> dict[str, str]:
    """The part of a config that names the server. For the browser workspace, that is GitHub."""
    if config.get("forge") == "workspace":
        return {}
    return {key: config[key] for key in ("forge", "api_url") if config.get(key)}


def server_of_site(origin: str, what: str) -> dict[str, str]:
    """The saved server, or GitHub, whose pages are at `origin`. `what` is the thing that was linked to."""
    servers = [_saved_server(), *map(server_of, saved_tokens())]
    for server in (*servers, {}):
        if _is_site_of(api_url_of(server), origin):
            return server
    saved = ", ".join(dict.fromkeys(urlsplit(api_url_of(server)).netloc for server in servers))
    site = urlsplit(origin).netloc
    raise Denied(f"That {what} is on {site}, and the saved token is for {saved}. Set it up first.", "forge")


def on_saved_server(repo: str) -> dict[str, str]:
    """The config for a repository on the saved forge, with the saved token."""
    return with_saved_token(_saved_server() | {"repo": repo})


def linked_issue(text: str) -> tuple[RepoRef, int] | None:
    """The repository and the number, if `text` is an issue's address and nothing more."""
    try:
        address = parse_repository(text)
    except TabloopError:
        return None
    if not (address.origin and address.number) or len(text.split()) > 1:
        return None
    return _linked_repository(address, "issue"), address.number


def pull_address_in(text: str) -> tuple[str, str] | None:
    """The first pull request's address in `text`, and the words around it, if any, with `#N` in its place."""
    for found in _PULL_ADDRESS.finditer(text):
        with suppress(TabloopError):
            if number := parse_repository(found[0]).pull:
                before, after = text[: found.start()], text[found.end() :]
                has_words = any(character.isalnum() for character in before + after)
                return found[0], f"{before}#{number}{after}".strip() if has_words else ""
    return None


def linked_pull(text: str) -> tuple[RepoRef, int, str] | None:
    """The repository, the number and the other words, if `text` holds a pull request's address.

    Among other words, an address on a site that is not set up is only a part of the text.
    """
    if not (found := pull_address_in(text)):
        return None
    address, words = parse_repository(found[0]), found[1]
    try:
        return _linked_repository(address, "pull request"), address.pull or 0, words
    except TabloopError:
        if words:
            return None
        raise


def _linked_repository(address: Address, what: str) -> RepoRef:
    server = server_of_site(address.origin or "", what)
    return RepoRef.of(server | {"owner": address.owner, "repo": address.repo})


def _saved_server() -> dict[str, str]:
    return server_of(current_host().saved_repository())


def _api(saved: Mapping[str, str]) -> str:
    """Empty if the setting names no server."""
    try:
        return api_url_of(saved)
    except TabloopError:
        return ""


def _serves(saved: Mapping[str, str], owner: str) -> bool:
    return bool(owner) and owner in (_owner(saved), *saved.get("also", "").split())


def _has_lost_token(config: Mapping[str, str]) -> bool:
    """Whether its owner's token was removed, or is another tab's. Any other may be another account's."""
    return any(
        "auth" not in saved and _api(saved) == api_url_of(config) and _serves(saved, _owner(config))
        for saved in current_host().saved_keys("forge")
    )


def _owner(config: Mapping[str, str]) -> str:
    """In lower case, or empty if the config names none."""
    with suppress(TabloopError):
        return (config.get("owner") or parse_repository(config.get("repo", "")).owner).lower()
    return ""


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


def _is_site_of(api_url: str, link_origin: str) -> bool:
    """Whether a link is to that API's forge. Nothing is sent to the link, so its scheme does not matter."""
    host = link_origin.partition("://")[2]
    hosts = (host, re.sub(r"^(?:www|ssh)\.", "", host))
    home = origin_of(api_url)
    return any(token_may_go(home, f"{scheme}://{each}") for scheme in ("http", "https") for each in hosts)
