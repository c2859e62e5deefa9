"""The named lists of requirements that a project keeps for its developers, and its pinned versions."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from packaging.utils import canonicalize_name

from sandbox_pip import poetry
from sandbox_pip.project import PythonProject
from sandbox_pip.requirements import RequirementsFile, from_word
from sandbox_pip.settings import dig, lines, read_ini, read_text, read_toml

_Groups = Iterator[tuple[str, list[str]]]

_REQUIREMENTS_FILES = ("*requirements*", "requirements*/*", "test*/*requirements*")
_LOCK_FILES = ("poetry.lock", "uv.lock", "pdm.lock", "pylock.toml")
_FOR_PEOPLE = re.compile(r"doc|lint|release|bench")


def read_groups(project: PythonProject) -> dict[str, list[str]]:
    """By name. Extras are among them, and a plain requirements.txt is the group with the empty name."""
    groups = {name: list(found) for name, found in project.extras.items()}
    for read in (_pyproject_groups, _hatch_groups, _tox_group, _file_groups, _pipfile_groups):
        with suppress(AttributeError, KeyError, TypeError):
            for name, found in read(project):
                groups.setdefault(canonicalize_name(name), []).extend(found)
    return groups


def dependency_group(
    project: PythonProject, name: str, *, whole: bool, above: tuple[str, ...] = ()
) -> list[str]:
    """One of `[dependency-groups]`. Unless `whole`, it is without included groups for docs and the like."""
    table = {
        canonicalize_name(key): value for key, value in dig(project.pyproject, "dependency-groups").items()
    }
    found = []
    for entry in table.get(canonicalize_name(name), ()):
        if isinstance(entry, str):
            found.append(entry)
        elif (other := entry["include-group"]) not in above and (whole or not _FOR_PEOPLE.search(other)):
            found += dependency_group(project, other, whole=whole, above=(*above, name))
    return found


def read_pins(project: PythonProject) -> list[str]:
    """`name==version` for each package in the project's lock files and compiled requirements files."""
    pins: list[str] = []
    for name in _LOCK_FILES:
        # Parsing a lock file as TOML takes seconds.
        text = read_text(project.folder / name)
        pins += map("==".join, re.findall(r'(?m)^name = "(.+)"\r?\nversion = "(.+)"', text))
    with suppress(ValueError, AttributeError):
        lock = json.loads(read_text(project.folder / "Pipfile.lock"))
        pins += [name + each.get("version", "") for name, each in (lock["default"] | lock["develop"]).items()]
    for _, file in _requirements_files(project):
        pins += file.constraints + file.indirect
    return pins


def _pyproject_groups(project: PythonProject) -> _Groups:
    for name in dig(project.pyproject, "dependency-groups"):
        yield name, dependency_group(project, name, whole=False)
    for name, table in project.tool("poetry", "group").items():
        yield name, poetry.requirements(dig(table, "dependencies"), project.folder)
    yield "dev", poetry.requirements(project.tool("poetry", "dev-dependencies"), project.folder)
    yield (
        "dev",
        lines(project.tool("uv", "dev-dependencies")) + lines(project.tool("rye", "dev-dependencies")),
    )
    for name, found in project.tool("pdm", "dev-dependencies").items():
        yield name, [from_word(line, project.folder) for line in lines(found)]


def _hatch_groups(project: PythonProject) -> _Groups:
    environments = project.tool("hatch", "envs") | dig(read_toml(project.folder / "hatch.toml"), "envs")
    for name, table in environments.items():
        found = lines(table.get("dependencies")) + lines(table.get("extra-dependencies"))
        found += _named(project, table.get("features"), table.get("dependency-groups"))
        yield {"default": "dev", "hatch-test": "test"}.get(name, name), found


def _tox_group(project: PythonProject) -> _Groups:
    """What tox gives every environment. A line such as `py39: mock` is no requirement, so it drops out."""
    for table in (
        dig(read_ini(project.folder / "tox.ini"), "testenv"),
        dig(read_toml(project.folder / "tox.toml"), "env_run_base"),
        project.tool("tox", "env_run_base"),
    ):
        file = RequirementsFile()
        for line in lines(table.get("deps")):
            with suppress(OSError):
                file.add(re.sub(r"\{tox_?(inidir|root)\}", ".", line), project.folder, project.folder)
        yield "test", _direct(file) + _named(project, table.get("extras"), table.get("dependency_groups"))


def _named(project: PythonProject, extras: Any, groups: Any) -> list[str]:
    """The requirements of the extras and dependency groups that a tool's settings name."""

    def names(value: Any) -> list[str]:
        return [canonicalize_name(name.strip()) for line in lines(value) for name in line.split(",")]

    found = [line for name in names(extras) for line in project.extras.get(name, ())]
    return found + [line for name in names(groups) for line in dependency_group(project, name, whole=False)]


def _file_groups(project: PythonProject) -> _Groups:
    for name, file in _requirements_files(project):
        yield name, _direct(file)


def _pipfile_groups(project: PythonProject) -> _Groups:
    pipfile = read_toml(project.folder / "Pipfile")
    yield "", poetry.requirements(dig(pipfile, "packages"), project.folder)
    yield "dev", poetry.requirements(dig(pipfile, "dev-packages"), project.folder)


def _requirements_files(project: PythonProject) -> Iterator[tuple[str, RequirementsFile]]:
    """Each with the other words in its path: "dev" for requirements-dev.txt and requirements/dev.in."""
    for path in sorted({path for pattern in _REQUIREMENTS_FILES for path in project.folder.glob(pattern)}):
        if path.suffix in (".txt", ".in"):
            words = re.findall(r"[a-z0-9]+", str(path.relative_to(project.folder).with_suffix("")).lower())
            name = "-".join(word for word in words if word not in ("requirements", "base", "main", "common"))
            file = RequirementsFile()
            with suppress(OSError):
                file.read(path, project.folder)
            yield name, file


def _direct(file: RequirementsFile) -> list[str]:
    return [line for line in file.wanted if line not in file.indirect]
