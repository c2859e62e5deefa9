"""Turning a failed import in the sandbox into packages to fetch, with the user's consent."""

import configparser
import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tabloop.errors import Denied, TabloopError
from tabloop.hosts.guest import Files
from tabloop.hosts.sandbox import Packages
from tabloop.text import decode
from tabloop.tools.base import Ask

_MISSING_MODULE = re.compile(r"ModuleNotFoundError: No module named '([A-Za-z]\w*)'", re.ASCII)
_REQUIREMENTS_FILE = re.compile(r"[\w.-]*requirements[\w./-]*\.txt")
# From an index only: an address would have the tab send a request to wherever a file says.
_REQUIREMENT = re.compile(r"[A-Za-z0-9][\w.-]*(\[[\w, .-]*\])?[ \w.*+!<>=~,()]*(;[^/@]*)?", re.ASCII)
_PLUGIN_SIGNS = {"pytest-mock": r"fixture '\w*mocker' not found", "pytest-cov": r"arguments:.* --cov"}
_INSTALLERS = {"pip", "micropip"}


async def fetch_missing(
    ask: Ask, packages: Packages, output: str, files: Files, answers: dict[str, str], notes: list[str]
) -> bool:
    """Whether anything new arrived for the imports that failed in `output`. What did not joins `notes`.

    `answers` remembers what the user was asked about: "" for a yes, or else the refusal.
    """
    modules = set(_MISSING_MODULE.findall(output)) - sys.stdlib_module_names - _own_modules(files)
    needed = _needed(packages, modules - _INSTALLERS, files) + _plugins(output, files)
    if new := [requirement for requirement in needed if requirement not in answers]:
        try:
            await ask("install_packages", {"packages": new}, new)
            answers |= dict.fromkeys(new, "")
        except Denied as refusal:
            answers |= dict.fromkeys(new, f"Not installed: {', '.join(new)}. {refusal}")
    arrived = False
    problems = ["Install nothing yourself: import it, and it is fetched."] if modules & _INSTALLERS else []
    for requirement in needed:
        if answers[requirement]:
            problems.append(answers[requirement])
            continue
        try:
            arrived |= await packages.fetch(requirement)
        except TabloopError as error:
            problems.append(str(error))
    notes += [problem for problem in dict.fromkeys(problems) if problem not in notes]
    return arrived


def _needed(packages: Packages, modules: set[str], files: Files) -> list[str]:
    main, optional = _declared(files)
    needed = []
    for module in sorted(modules):
        provider = packages.provider_of(module)
        declared = [line for line in main + optional if _names(line, provider or module)]
        needed.append(declared[0] if declared else provider or module)
        if declared or not provider:
            # Imports fail one at a time, and a module may come from a package with quite another name.
            needed += main
    return list(dict.fromkeys(needed))


def _plugins(output: str, files: Files) -> list[str]:
    """Of the project's pytest plugins, those whose absence shows. Many others cannot work in Pyodide."""
    missed = {plugin for plugin, sign in _PLUGIN_SIGNS.items() if re.search(sign, output)}
    main, optional = _declared(files)
    return list(dict.fromkeys(line for line in main + optional if any(_names(line, name) for name in missed)))


def _own_modules(files: Files) -> set[str]:
    """Names that the repository has at its top or in src/. A package of the same name is someone else's."""
    return {
        path.removeprefix("src/").partition("/")[0].removesuffix(".py")
        for path in files
        if path.endswith(".py")
    }


def _names(requirement: str, package: str) -> bool:
    """Allowing for the usual ways in which a package's name differs from its module's."""
    name = re.sub(r"[_.]", "-", re.split(r"[^\w.-]", requirement)[0].lower())
    bare = package.lower().replace("_", "-")
    return name in (bare, f"py{bare}", f"python-{bare}", f"{bare}-py", f"{bare}-python")


def _declared(files: Files) -> tuple[list[str], list[str]]:
    """The project's own requirements: those it always needs, and those of its extras and its tests."""

    def text(path: str) -> str:
        return decode(files[path][1]) if path in files else ""

    main: list[Any] = [text("requirements.txt")]
    optional: list[Any] = [text(path) for path in files if _REQUIREMENTS_FILE.fullmatch(path)]
    # A broken file is the model's to find and mend; it need not stop the others from being read.
    with suppress(tomllib.TOMLDecodeError, AttributeError):
        pyproject = tomllib.loads(text("pyproject.toml"))
        project = pyproject.get("project", {})
        main.append(project.get("dependencies"))
        optional += project.get("optional-dependencies", {}).values()
        optional += pyproject.get("dependency-groups", {}).values()
    with suppress(configparser.Error):
        setup = configparser.ConfigParser(interpolation=None)
        setup.read_string(text("setup.cfg"))
        main.append(setup.get("options", "install_requires"))
    return list(_requirements(main)), list(_requirements(optional))


def _requirements(source: Any) -> Iterator[str]:
    if isinstance(source, list):
        for item in source:
            yield from _requirements(item)
    elif isinstance(source, str):
        lines = (re.split(r"#|\\| --", line)[0].strip() for line in source.splitlines())
        yield from (line for line in lines if _REQUIREMENT.fullmatch(line) and ".whl" not in line)
