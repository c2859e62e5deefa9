"""The Python package index, for the sandbox. It names a project or one of its files, never an address."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from js import Blob
from pyodide.ffi import to_js
from pyodide_js import lockfile, lockfileBaseUrl

from tabloop.errors import NotFound, TabloopError, Unreachable
from tabloop.hosts.browser import page
from tabloop.hosts.browser.libraries import download, index_page
from tabloop.hosts.browser.packages import load_packages

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,200}", re.ASCII)
_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
# Most files are wheels for other machines.
_USABLE_ENDINGS = ("-any.whl", "wasm32.whl", ".tar.gz", ".tar.bz2", ".zip")
_MAX_KEPT_PAGES = 100


class _ListedFile(NamedTuple):
    base: str
    link: str
    sha256: str
    requires_python: str | None = None
    is_yanked: bool = False


_Listing = dict[str, _ListedFile]

_kept: dict[str, _Listing] = {}
"""By the page's address, so that a download need not read the page again."""


async def pypi_index(params: dict[str, Any]) -> Any:
    """A Blob that lists the project's files, as in PEP 691 but without addresses."""
    files = [
        {"filename": name, "requires-python": file.requires_python, "yanked": file.is_yanked}
        for name, file in (await _listing(params.get("name"), fresh=True)).items()
    ]
    return Blob.new(to_js([json.dumps({"files": files})]))


async def pypi_file(params: dict[str, Any]) -> Any:
    """A Blob of a listed file, which must have the hash that its page gives."""
    name = str(params.get("file"))
    file = (await _listing(params.get("name"), fresh=False)).get(name)
    if not (file and file.sha256):
        raise TabloopError(f"The index lists no {name[:200]} with a hash.")
    return await download(name, urljoin(file.base, file.link), "SHA-256", file.sha256)


async def _listing(name: object, *, fresh: bool) -> _Listing:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise TabloopError(f"{str(name)[:100]!r} is not the name of a Python package.")
    name = re.sub(r"[-_.]+", "-", name).lower()
    url = f"{await _index()}/{name}/"
    if fresh or url not in _kept:
        listing = dict(_built_by_pyodide(name))
        try:
            listing |= _parse(await (await index_page(name, url, _ACCEPT)).text(), url)
        except (NotFound, Unreachable):
            if not listing:
                raise
        if len(_kept) >= _MAX_KEPT_PAGES:
            del _kept[next(iter(_kept))]
        _kept[url] = listing
    return _kept[url]


def _parse(text: str, url: str) -> _Listing:
    """A project's page, in either of its forms: some mirrors have only HTML."""
    try:
        files = _from_json(text, url) if text.lstrip().startswith("{") else _from_html(text, url)
        return {name: file for name, file in files if name.endswith(_USABLE_ENDINGS)}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Unreachable(f"{url} is not a package's page. Check the mirror's address.") from None


def _from_json(text: str, url: str) -> Iterator[tuple[str, _ListedFile]]:
    for file in json.loads(text)["files"]:
        facts = file["hashes"].get("sha256", ""), file.get("requires-python"), bool(file.get("yanked"))
        yield file["filename"], _ListedFile(url, file["url"], *facts)


def _from_html(text: str, url: str) -> Iterator[tuple[str, _ListedFile]]:
    for tag in re.findall(r"""(?i)<a\s((?:[^>"']|"[^"]*"|'[^']*')*)>""", text):
        pairs = re.findall(r"""([\w-]+)(?:=(?:"([^"]*)"|'([^']*)'))?""", tag)
        attributes = {key.lower(): html.unescape(double or single) for key, double, single in pairs}
        link, _, sha256 = attributes.get("href", "").partition("#sha256=")
        facts = sha256, attributes.get("data-requires-python"), "data-yanked" in attributes
        yield unquote(re.split(r"[?#]", link)[0].rpartition("/")[2]), _ListedFile(url, link, *facts)


def _built_by_pyodide(name: str) -> Iterator[tuple[str, _ListedFile]]:
    """Pyodide compiles many packages that have no WebAssembly wheel of their own."""
    build = getattr(lockfile.packages, name, None)
    if (file := getattr(build, "file_name", "")).endswith("wasm32.whl"):
        yield file, _ListedFile(lockfileBaseUrl, file, getattr(build, "sha256", ""))


async def _index() -> str:
    if mirror := page.setting("tabloop-registries").get("pypi"):
        return str(mirror).rstrip("/")
    await load_packages("micropip")
    import micropip

    return str(micropip._package_manager_singleton.index_urls[0]).rstrip("/")
