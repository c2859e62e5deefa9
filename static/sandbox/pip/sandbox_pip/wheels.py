"""Wheels, and the folders that they are installed in."""

import configparser
import csv
import io
import os
import re
import shutil
import sys
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

_SCRIPT = """#!/usr/bin/env python
import sys
from {module} import {first}
if __name__ == "__main__":
    sys.exit({function}())
"""


@dataclass(frozen=True, eq=False)
class Package:
    """One version of a package, ready to be installed or there already."""

    name: str
    version: Version
    requires: list[str]
    wheel: bytes | None = None
    info: Path | None = None
    """Its .dist-info folder, if it is installed."""

    @classmethod
    def described(cls, metadata: str, wheel: bytes | None = None, info: Path | None = None) -> "Package":
        def values(key: str) -> list[str]:
            return re.findall(rf"(?im)^{key}: *(.*?)\r?$", re.split(r"\r?\n\r?\n", metadata, maxsplit=1)[0])

        name, version = values("Name")[0], values("Version")[0]
        return cls(canonicalize_name(name), Version(version), values("Requires-Dist"), wheel, info)

    @classmethod
    def of_wheel(cls, wheel: bytes) -> "Package":
        archive = zipfile.ZipFile(io.BytesIO(wheel))
        return cls.described(
            archive.read(f"{_info_folder(archive)}/METADATA").decode(errors="replace"), wheel
        )

    @classmethod
    def of_info(cls, info: Path) -> "Package":
        return cls.described((info / "METADATA").read_text(errors="replace"), info=info)

    def is_marked(self, file: str) -> bool:
        """Whether it is installed with this file among its metadata."""
        return self.info is not None and (self.info / file).exists()


@dataclass(frozen=True)
class SiteFolder:
    """A folder of installed packages, with the one for their commands."""

    path: Path
    commands: Path

    @classmethod
    def apart(cls, path: Path) -> "SiteFolder":
        return cls(path, path / "bin")

    def packages(self) -> dict[str, Package]:
        found = map(Package.of_info, sorted(self.path.glob("*.dist-info")))
        return {package.name: package for package in found}

    def install(self, packages: list[Package], requested: Collection[str] = ()) -> list[Package]:
        """Put in those that are not installed yet, in place of other versions, and return them.

        The `requested` names are marked as asked for by hand.
        """
        present = self.packages()
        for package in packages:
            if package.wheel:
                if package.name in present:
                    self.remove(present[package.name])
                self._unpack(package.wheel, requested=package.name in requested)
        return [package for package in packages if package.wheel]

    def _unpack(self, wheel: bytes, *, requested: bool) -> None:
        archive = zipfile.ZipFile(io.BytesIO(wheel))
        info = self.path / _info_folder(archive)
        files = {self._place(name): archive.read(name) for name in archive.namelist() if name[-1] != "/"}
        files |= self._scripts(files.get(info / "entry_points.txt", b"").decode())
        files[info / "INSTALLER"] = b"pip\n"
        if requested:
            files[info / "REQUESTED"] = b""
        record = io.StringIO()
        paths = {*files, info / "RECORD"}
        csv.writer(record).writerows((os.path.relpath(path, self.path), "", "") for path in sorted(paths))
        files[info / "RECORD"] = record.getvalue().encode()
        for folder in {path.parent for path in files}:
            folder.mkdir(parents=True, exist_ok=True)
        for path, data in files.items():
            path.write_bytes(data)
        for path in self.commands.glob("*"):
            if path in files:
                path.write_bytes(re.sub(rb"\A#!pythonw?", b"#!/usr/bin/env python", files[path]))
                path.chmod(0o755)

    def remove(self, package: Package) -> None:
        """Delete a package's files, and the folders that this leaves empty, which would still import."""
        assert package.info
        rows = csv.reader((package.info / "RECORD").read_text().splitlines())
        files = [Path(os.path.normpath(self.path / row[0])) for row in rows if row]
        for file in files:
            file.unlink(missing_ok=True)
        folders = {folder for file in files for folder in file.parents if self.path in folder.parents}
        for folder in sorted(folders, reverse=True):
            if folder.is_dir() and {each.name for each in folder.iterdir()} <= {"__pycache__"}:
                shutil.rmtree(folder)

    def _place(self, name: str) -> Path:
        if data := re.fullmatch(r"[^/]+\.data/(\w+)/(.*)", name):
            folders = {"purelib": self.path, "platlib": self.path, "scripts": self.commands}
            return folders.get(data[1], self.commands.parent) / data[2]
        return self.path / name

    def _scripts(self, entry_points: str) -> dict[Path, bytes]:
        scripts = {}
        for name, target in parse_entry_points(entry_points).get("console_scripts", {}).items():
            module, _, function = target.partition("[")[0].replace(" ", "").partition(":")
            script = _SCRIPT.format(module=module, first=function.partition(".")[0], function=function)
            scripts[self.commands / name] = script.encode()
        return scripts


SITE = SiteFolder(
    Path(f"/usr/local/lib/python3.{sys.version_info.minor}/site-packages"), Path("/usr/local/bin")
)
BUNDLED = SiteFolder(Path(f"/usr/lib/python3.{sys.version_info.minor}/site-packages"), Path("/usr/bin"))
"""Holds pytest and what it needs. `SITE` comes before it."""


def parse_entry_points(text: str) -> dict[str, dict[str, str]]:
    """The targets in an entry_points.txt, by group and name."""
    parser = configparser.RawConfigParser(delimiters="=", strict=False)
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read_string(re.sub(r"(?m)^[ \t]+", "", text))
    return {group: dict(parser[group]) for group in parser.sections()}


def _info_folder(archive: zipfile.ZipFile) -> str:
    for name in archive.namelist():
        if re.fullmatch(r"[^/]+\.dist-info/METADATA", name):
            return name.partition("/")[0]
    raise zipfile.BadZipFile("It has no metadata.")
