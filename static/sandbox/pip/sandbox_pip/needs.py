"""Which of a project's declared requirements a job needs."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sandbox_pip.project import PythonProject
from sandbox_pip.requirements import name_of
from sandbox_pip.settings import read_text

_TEST_GROUP = re.compile(r"((unit|py)-?)?test(s|ing)?(-(core|base|unit))?")
_DEV_GROUP = re.compile(r"dev|devel|develop|development|local")

# Tools for people: docs, linters, type checkers, releases, notebooks. Tests seldom use them.
_FOR_PEOPLE = re.compile(
    r"""(.*-)?(sphinx|mkdocs|flake8|pylint|mypy|ruff|tox|nox|jupyter|pre-commit|stubs)(-.*)?
    | (sphinx|mkdocs|jupyter|types-|pdoc|myst-|bump|pyright|docutils|hatch|poetry|pdm|ipy).*
    | furo|towncrier|black|isort|yapf|autopep8|autoflake|pyflakes|pycodestyle|pydocstyle|pyupgrade|bandit
    | safety|codespell|basedpyright|ty|pyrefly|prek|twine|build|wheel|flit|uv|pip|pip-tools|pip-audit
    | check-manifest|cibuildwheel|maturin|commitizen|python-semantic-release|notebook|ipdb|debugpy
    | coveralls|codecov|asv""",
    re.VERBOSE,
)
_IMPORT = re.compile(r"""^[ \t]*(?:import|from) +(\w+)|importorskip\(\s*['"](\w+)""", re.MULTILINE)
_ADDOPTS = re.compile(r"^addopts\b.*(?:\n[ \t-].*)*", re.MULTILINE)
_PYTEST_SETTINGS = ("pyproject.toml", "pytest.ini", "pytest.toml", "setup.cfg", "tox.ini")


def to_run(project: PythonProject, groups: dict[str, list[str]]) -> list[str]:
    """What the project's own code needs."""
    return project.dependencies + [line for line in groups.get("", ()) if not _is_for_people(line)]


def to_test(project: PythonProject, groups: dict[str, list[str]]) -> list[str]:
    """The groups for tests, or else for development, and from any group what the tests show that they use."""
    tests = [line for name, found in groups.items() if _TEST_GROUP.fullmatch(name) for line in found]
    development = [line for name, found in groups.items() if _DEV_GROUP.fullmatch(name) for line in found]
    has_test_group = any(name_of(line).startswith("pytest") for line in tests)
    chosen = tests + [
        line for line in development if not has_test_group or name_of(line).startswith("pytest")
    ]
    chosen = [line for line in spread(chosen, project) if not _is_for_people(line)]

    others = [line for found in groups.values() for line in found if line not in chosen]
    modules = _imported_by_tests(project.folder) if others else set()
    settings = "\n".join(read_text(project.folder / file) for file in _PYTEST_SETTINGS)
    options = "".join(_ADDOPTS.findall(settings))
    needed = to_run(project, groups) + chosen
    names = {name_of(project.name), *map(name_of, needed)}
    for line in others:
        name = name_of(line)
        is_plugin_in_use = name.startswith("pytest-") and f"--{name.removeprefix('pytest-')}" in options
        if name not in names and (is_plugin_in_use or not modules.isdisjoint(module_names(name))):
            needed.append(line)
            names.add(name)
    return needed


def to_check_types(project: PythonProject, groups: dict[str, list[str]]) -> list[str]:
    lines = (line for found in groups.values() for line in found)
    return to_test(project, groups) + [line for line in lines if re.search(r"^types-|-stubs$", name_of(line))]


def module_names(package: str) -> set[str]:
    """What a package's module may be called, in lower case, by the usual ways in which the names differ."""
    bare = re.sub(r"^(python-|py-?)|-(python|py)$", "", package)
    return {name.replace("-", joint) for name in (package, bare) for joint in ("_", "")}


def python_files(folder: Path) -> Iterator[Path]:
    for above, folders, files in os.walk(folder):
        folders[:] = [
            name for name in folders if name not in ("node_modules", "__pycache__") and name[0] != "."
        ]
        yield from (Path(above, name) for name in files if name.endswith(".py"))


def spread(lines: list[str], project: PythonProject, seen: frozenset[str] = frozenset()) -> Iterator[str]:
    """Put the content of the project's own extras in place of `project[extra]`, so that each stands alone."""
    for line in lines:
        if name_of(line) != name_of(project.name) and not line.endswith(f"@ {project.folder.as_uri()}"):
            yield line
            continue
        extras = {name_of(name) for name in "".join(re.findall(r"\[(.*?)\]", line)[:1]).split(",")} - seen
        for extra in sorted(extras):
            yield from spread(project.extras.get(extra, []), project, seen | extras)


def _is_for_people(line: str) -> bool:
    return bool(_FOR_PEOPLE.fullmatch(name_of(line)))


def _imported_by_tests(folder: Path) -> set[str]:
    tests = (each for each in python_files(folder) if re.match(r"(conf)?test|.*_test\.py", each.name))
    return {"".join(match).lower() for file in tests for match in _IMPORT.findall(read_text(file))}
