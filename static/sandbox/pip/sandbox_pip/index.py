"""The package index, through the host: which files of a package can serve here, and their bytes."""

import json
import platform
import re
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import parse_tag, sys_tags
from packaging.version import Version

from sandbox_pip import host

_WHEEL = re.compile(r"[^-]+-([^-]+)(?:-\d[^-]*)?-([^-]+-[^-]+-[^-]*(?:any|wasm32))\.whl")
_SOURCE = re.compile(r".+?-(\d[^-]*)\.(?:tar\.gz|tar\.bz2|zip)")


@dataclass(frozen=True)
class IndexFile:
    """A wheel that runs here, or a source package."""

    name: str
    version: Version
    file: str
    is_yanked: bool

    @property
    def is_wheel(self) -> bool:
        return self.file.endswith(".whl")

    @property
    def is_compiled(self) -> bool:
        return self.file.endswith("wasm32.whl")

    def request(self) -> Future[bytes]:
        return host.request("pypi_file", name=self.name, file=self.file)


def request_page(name: str) -> Future[bytes]:
    return host.request("pypi_index", name=name)


@cache
def files_of(name: str) -> list[IndexFile]:
    entries = json.loads(request_page(name).result())["files"]
    return [file for entry in entries if (file := _usable(name, entry))]


def _usable(name: str, entry: dict[str, Any]) -> IndexFile | None:
    file = entry["filename"]
    wheel = _WHEEL.fullmatch(file)
    # Old files have malformed versions and tags.
    with suppress(ValueError):
        match = wheel if wheel and _runs_here(wheel[2]) else _SOURCE.fullmatch(file)
        if match and _admits_this_python(entry.get("requires-python") or ""):
            return IndexFile(name, Version(match[1]), file, bool(entry.get("yanked")))
    return None


@cache
def _runs_here(tags: str) -> bool:
    return not parse_tag(tags).isdisjoint(sys_tags())


@cache
def _admits_this_python(specifier: str) -> bool:
    """Upper limits are ignored, as uv does: most are guesses, and they would select ancient versions."""
    try:
        limits = [each for each in SpecifierSet(specifier) if each.operator in (">", ">=")]
    except InvalidSpecifier:
        return True
    return all(each.contains(platform.python_version()) for each in limits)
