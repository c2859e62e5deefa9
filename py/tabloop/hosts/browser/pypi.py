"""The Python package index, for the sandbox. It names a project or one of its files, never an address."""

import json
import re
from typing import Any
from urllib.parse import urljoin

from tabloop.errors import TabloopError
from tabloop.hosts.browser import page
from tabloop.hosts.browser.libraries import download, index_page
from tabloop.hosts.browser.packages import load_packages

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,200}", re.ASCII)


async def pypi_index(params: dict[str, Any]) -> Any:
    """The project's files, as in PEP 691."""
    return (await _page(params.get("name")))[1]


async def pypi_file(params: dict[str, Any]) -> Any:
    """A file that the project's page lists, which must have the hash that is given there."""
    url, listing = await _page(params.get("name"))
    for file in json.loads(await listing.text())["files"]:
        if file["filename"] == params.get("file") and (digest := file["hashes"].get("sha256")):
            return await download(file["filename"], urljoin(url, file["url"]), "SHA-256", digest)
    raise TabloopError(f"The index lists no {str(params.get('file'))[:200]} with a hash.")


async def _page(name: object) -> tuple[str, Any]:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise TabloopError(f"{str(name)[:100]!r} is not the name of a Python package.")
    url = f"{await _index()}/{re.sub(r'[-_.]+', '-', name).lower()}/"
    return url, await index_page(name, url, "application/vnd.pypi.simple.v1+json")


async def _index() -> str:
    if mirror := page.setting("tabloop-registries").get("pypi"):
        return mirror.rstrip("/")
    await load_packages("micropip")
    import micropip

    return str(micropip._package_manager_singleton.index_urls[0]).rstrip("/")
