"""A project in the repository as an installed package: its metadata, its commands, and a path to its code."""

import io
import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from packaging.version import InvalidVersion, Version

from sandbox_pip.project import PythonProject
from sandbox_pip.settings import dig, lines, read_text
from sandbox_pip.wheels import Package, parse_entry_points

# For a version that only git's tags know. It is high so that it passes checks for a minimum.
_UNKNOWN_VERSION = "999.0.0"
_PLAIN_FIELDS = {"description": "Summary", "requires-python": "Requires-Python", "license": "License"}
_VERSION_FILES = ("__init__.py", "_version.py", "version.py", "__about__.py", "__version__.py")


def editable_package(project: PythonProject) -> Package:
    """Made without the project's build backend, so it needs no download."""
    name, version = project.name, _version(project)
    stem = re.sub(r"[^a-z0-9]+", "_", name.lower())
    requires = list(project.dependencies)
    for extra, found in project.extras.items():
        for requirement, _, marker in (line.partition(";") for line in found):
            requires.append(f"{requirement} ; {f'({marker}) and ' if marker else ''}extra == '{extra}'")
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += _described(project)
    metadata += [f"Provides-Extra: {extra}" for extra in project.extras]
    metadata += [f"Requires-Dist: {' '.join(line.split())}" for line in requires]
    entry_points = [
        f"[{group}]\n" + "".join(f"{key} = {target}\n" for key, target in points.items())
        for group, points in project.entry_points.items()
    ]
    origin = {"url": project.folder.as_uri(), "dir_info": {"editable": True}}
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{stem}.pth", "".join(f"{folder}\n" for folder in project.source_folders))
        archive.writestr(f"{stem}-{version}.dist-info/METADATA", "\n".join(metadata) + "\n")
        archive.writestr(f"{stem}-{version}.dist-info/entry_points.txt", "".join(entry_points))
        archive.writestr(f"{stem}-{version}.dist-info/direct_url.json", json.dumps(origin))
    return Package.of_wheel(wheel.getvalue())


def write_version_file(project: PythonProject) -> None:
    """Write the module that the project's build would generate, unless it is there."""
    paths = [folder / project.version_file for folder in (project.folder, *project.source_folders)]
    path = next((each for each in paths if each.parent.is_dir()), None)
    if project.version_file.endswith(".py") and path and not path.exists():
        version = _version(project)
        path.write_text(
            f'__version__ = version = "{version}"\n'
            f"__version_tuple__ = version_tuple = {version.release}\n"
            "__commit_id__ = commit_id = None\n"
        )


def ask_backend(project: PythonProject) -> None:
    """Complete what is known of the project, by building a copy of it."""
    from sandbox_pip.build import build_folder

    version = str(_version(project))
    with tempfile.TemporaryDirectory() as temporary:
        copy = Path(temporary, f"{project.name}-{version}")
        shutil.copytree(project.folder, copy, symlinks=True, ignore=shutil.ignore_patterns("node_modules"))
        wheel = build_folder(copy, SETUPTOOLS_SCM_PRETEND_VERSION=version, PDM_BUILD_SCM_VERSION=version)
    package = Package.of_wheel(wheel)
    project.name, project.version, project.dependencies = package.name, str(package.version), []
    for line in package.requires:
        if extra := re.search(r"""(;|\band)\s*extra == ['"](.+?)['"]\s*$""", line):
            project.extras.setdefault(extra[2], []).append(line[: extra.start()])
        else:
            project.dependencies.append(line)
    archive = zipfile.ZipFile(io.BytesIO(wheel))
    for name in archive.namelist():
        if re.fullmatch(r"[^/]+\.dist-info/entry_points\.txt", name):
            project.entry_points = parse_entry_points(archive.read(name).decode())
    project.is_complete = True


def _described(project: PythonProject) -> Iterator[str]:
    """The lines of metadata that programs show about themselves."""
    table = dig(project.pyproject, "project") or project.tool("poetry")
    for key, field in _PLAIN_FIELDS.items():
        if isinstance(value := dig(table, key), str):
            yield f"{field}: {' '.join(value.split())}"
    if isinstance(urls := dig(table, "urls"), dict):
        yield from (f"Project-URL: {label}, {url}" for label, url in urls.items())
    yield from (f"Classifier: {each}" for each in lines(dig(table, "classifiers")))


def _version(project: PythonProject) -> Version:
    for text in _version_texts(project):
        with suppress(InvalidVersion):
            return Version(text)
    return Version(_UNKNOWN_VERSION)


def _version_texts(project: PythonProject) -> Iterator[str]:
    """The places that may hold the version, best first."""
    yield project.version
    module = re.sub(r"\W", "_", project.name.lower())
    files = [project.folder / str(project.tool(tool, "version", "path")) for tool in ("hatch", "pdm")]
    for pattern in (f"{module}.py", *(f"{each}/{file}" for each in (module, "*") for file in _VERSION_FILES)):
        files += [file for folder in project.source_folders for file in sorted(folder.glob(pattern))]
    yield from re.findall(r"(?m)^Version: (\S+)", read_text(project.folder / "PKG-INFO"))[:1]
    for file in files:
        yield from re.findall(r"""(?im)^_*version_*\b[^\n'"(]*= *['"](.+?)['"]""", read_text(file))
