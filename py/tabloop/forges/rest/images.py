"""Downloading an image that an issue or a comment shows.

Anyone may have written the link, so it is never requested. It only names an upload, or a file of this
repository, whose address on the forge is then built here.
"""

import html
import re
from contextlib import suppress
from urllib.parse import quote, unquote, urlsplit

from tabloop.errors import MaybeBlocked, NotFound, TabloopError
from tabloop.forges.address import github_site, token_may_go
from tabloop.forges.api import Api, with_query
from tabloop.hosts.http import Http

MAX_BYTES = 25_000_000
MAX_BRANCH_PARTS = 3

_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_GITHUB_UPLOAD = re.compile(
    rf"https?://[^/]+/(?:user-attachments/assets|[\w.-]+/[\w.-]+/assets/\d+)/({_UUID})(?:\?.*)?"
    rf"|https://private-user-images\.githubusercontent\.com/\d+/\d+-({_UUID})\..*"
)
_OLD_GITHUB_UPLOAD = re.compile(r"https://user-images\.githubusercontent\.com/\d+/[\w-]+\.\w+", re.ASCII)
_GITEA_UPLOAD = re.compile(rf"(?:.*/)?attachments/({_UUID})(?:\?.*)?")
_GITHUB_STORAGE = re.compile(
    r"https://(?:[\w-]+\.githubusercontent\.com|github-production-user-asset-\w+\.s3\.amazonaws\.com)/",
    re.ASCII,
)
_FILE_PAGE = re.compile(r"(?:blob|raw|src|media)/(?:(?:refs/heads|refs/tags|branch|commit|tag)/)?(.+/.+)")


async def linked_image(api: Api, link: str) -> bytes:
    on_github = api.kind.dialect == "github"
    if upload := (_GITHUB_UPLOAD if on_github else _GITEA_UPLOAD).fullmatch(link):
        return await (_github_upload if on_github else _gitea_upload)(api, upload[1] or upload[2])
    if _OLD_GITHUB_UPLOAD.fullmatch(link):
        return await _download(api, link)
    if not (files := _files_meant(api, link)):
        raise TabloopError("It is neither an upload nor a file of this repository, so it was not fetched.")
    for ref, path in files:
        if on_github:
            url = with_query(f"{api.repo}/contents/{quote(path)}", ref=ref)
        else:
            url = f"{api.repo}/raw/{quote(f'{ref}/{path}'.lstrip('/'))}"
        with suppress(NotFound):
            return await _download(api, api.http.base_url + url, "application/vnd.github.raw")
    raise NotFound("The repository has no such file.")


def _site(api: Api) -> str:
    return github_site(api.site) if api.kind.dialect == "github" else api.site


async def _github_upload(api: Api, uuid: str) -> bytes:
    """Rendering a link signs it. A private upload's own address refuses fine-grained and apps' tokens."""
    url = f"{_site(api)}/user-attachments/assets/{uuid}"
    with suppress(TabloopError):
        fields = {"text": f"![]({url})", "mode": "gfm", "context": api.name}
        rendered = await api.http.request("POST", "/markdown", json=fields)
        signed = re.search(r'<img (?:[^>]*? )?src="([^"]+)"', rendered.body.decode(errors="replace"))
        if signed and _GITHUB_STORAGE.match(signed[1]):
            url = html.unescape(signed[1])
    return await _download(api, url)


async def _gitea_upload(api: Api, uuid: str) -> bytes:
    url = f"{api.site}/attachments/{uuid}"
    with suppress(MaybeBlocked):
        return await _download(api, url)
    # Outside its API, Gitea lets no page send a token unless it is set up to. A public upload needs none.
    try:
        return await _download(api, url, with_token=False)
    except NotFound:
        raise TabloopError(
            "It is gone, or private. A page can read a private one only if the server's app.ini lists "
            "Authorization in HEADERS under [cors]."
        ) from None


def _files_meant(api: Api, link: str) -> list[tuple[str, str]]:
    """Each (ref, path) that a link into this repository may mean, since a branch's name may hold slashes."""
    try:
        parts = urlsplit(link)
    except ValueError:
        return []
    site, path = urlsplit(_site(api)), unquote(parts.path)
    if parts.netloc == "raw.githubusercontent.com" and site.netloc == "github.com":
        path = re.sub("^/[^/]+/[^/]+", r"\g<0>/raw", path)
    elif parts.scheme not in ("", "http", "https") or parts.netloc.lower() not in ("", site.netloc.lower()):
        return []
    root = f"{site.path}/{api.name}/"
    if path.lower().startswith(root.lower()):
        path = path[len(root) :]
    elif parts.netloc:
        return []
    path = re.sub(r"^(?:\.{0,2}/)+", "", path)
    if {"", ".", ".."}.intersection(re.split(r"[/\\]", path)):
        return []
    if not (page := _FILE_PAGE.fullmatch(path)):
        return [("", path)]
    names = page[1].split("/", MAX_BRANCH_PARTS)
    splits = [("/".join(names[:n]), "/".join(names[n:])) for n in range(1, len(names))]
    return [*splits, ("", path)]  # It may as well be a plain path, such as src/ui/a.png.


async def _download(api: Api, url: str, accept: str = "*/*", *, with_token: bool = True) -> bytes:
    """With the token, where that may go. A redirect is followed only to GitHub's storage."""
    token = api.config.get("auth") if with_token and token_may_go(api.http.base_url, url) else None
    # With a header beyond the usual few, a tab's fetch follows no redirect by itself.
    headers = {"Accept": accept, "Accept-Language": "*"}
    http = Http(url, token, key_prefix="token ", headers=headers, may_follow=_GITHUB_STORAGE.match)
    try:
        async with http.stream("GET", url) as response:
            if response.status == 200:
                return (await response.read(MAX_BYTES)).body
    except MaybeBlocked:
        raise MaybeBlocked(f"{http.origin} does not let a page read it (CORS), or is out of reach.") from None
    if response.status == 404:
        raise NotFound("It is gone, or the token may not read it.")
    raise TabloopError(f"{http.origin} did not give it ({response.status}).")
