"""The npm registry, for the sandbox. It names a package, and every address is made here."""

import base64
import re
from contextlib import suppress
from typing import Any

from js import Blob

from tabloop.errors import MaybeBlocked, NotFound, TabloopError
from tabloop.hosts.browser import page
from tabloop.hosts.browser.libraries import download, import_library, index_page

_NAME = re.compile(r"(@\w[\w.-]{0,100}/)?[\w-][\w.-]{0,213}", re.ASCII)
_VERSION = re.compile(r"\d[\w.+-]{0,127}", re.ASCII)
_INTEGRITY = re.compile(r"sha(512|384|256|1)-([A-Za-z0-9+/]+={0,2})")
_KNOWN_PACKAGE = "has-flag"
"""One with a short page, to see whether the registry answers."""


async def npm_index(params: dict[str, Any]) -> Any:
    """The package's versions, in npm's abbreviated form. It is empty for a name that the registry lacks."""
    name = _checked(_NAME, params.get("name"), "name")
    registry = await _registry()

    async def page_of(package: str) -> Any:
        url = f"{registry}/{package.replace('/', '%2f')}"
        return await index_page(name, url, "application/vnd.npm.install-v1+json, application/json;q=0.8")

    with suppress(NotFound):
        with suppress(MaybeBlocked):
            return await page_of(name)
        # npm's 404 has no CORS headers, so it looks like a failed connection.
        # Take it for a 404 if another page comes and this one fails again.
        with suppress(NotFound):
            await page_of(_KNOWN_PACKAGE)
        with suppress(MaybeBlocked):
            return await page_of(name)
    return Blob.new()


async def npm_file(params: dict[str, Any]) -> Any:
    """One version's archive, which must have the strongest hash in `integrity`."""
    name = _checked(_NAME, params.get("name"), "name")
    version = _checked(_VERSION, params.get("version"), "version")
    if not (hashes := _INTEGRITY.findall(str(params.get("integrity")))):
        raise TabloopError(f"There is no hash to check {name}@{version} against.")
    bits, digest = max(hashes, key=lambda each: int(each[0]))
    url = f"{await _registry()}/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
    return await download(f"{name}@{version}", url, f"SHA-{bits}", base64.b64decode(digest).hex())


async def _registry() -> str:
    mirror = page.setting("tabloop-registries").get("npm")
    return str(mirror or (await import_library("query-registry")).npmRegistryUrl).rstrip("/")


def _checked(form: re.Pattern[str], value: object, what: str) -> str:
    if not (isinstance(value, str) and form.fullmatch(value)):
        raise TabloopError(f"{str(value)[:100]!r} is not the {what} of an npm package.")
    return value
