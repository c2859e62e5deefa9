"""What is installed unasked, on the project's behalf. jobs.js starts these, and remembers their notes."""

import json
import os
import re
import sys
from collections import defaultdict
from importlib.machinery import PathFinder
from pathlib import Path

from sandbox_pip import host, needs
from sandbox_pip.groups import read_groups, read_pins
from sandbox_pip.installation import Installation
from sandbox_pip.project import PythonProject
from sandbox_pip.requirements import name_of
from sandbox_pip.settings import dig, read_text, read_toml
from sandbox_pip.wheels import SITE, SiteFolder

_REPOSITORY = Path("/repository")
_PYODIDE_LOCK = Path("/usr/lib/node_modules/pyodide/pyodide-lock.json")
_NEEDS = {"tests": needs.to_test, "types": needs.to_check_types}


def main(job: str, folder: str, *words: str) -> int:
    """Prints notes for the model, and returns an exit status."""
    installation = Installation(SiteFolder.apart(Path(words[1])) if job == "tool" else SITE)
    succeeded = True
    if job == "link":
        for each in (Path(folder), *_workspaces_above(Path(folder))):
            installation.link(each, may_download=False)
    elif job == "tool":
        succeeded = _install_tool(installation, Path(folder), words[0])
    elif job == "missing":
        succeeded = _install_module(installation, Path(folder), words[0])
    else:
        project, groups = _open(installation, Path(folder))
        named = project.extras if "*" in words else map(name_of, words)
        chosen = [line for name in named for line in groups.get(name, ())]
        installation.install_declared(_NEEDS[job](project, groups) + chosen)
    for note in dict.fromkeys(installation.notes):
        print(note)
    if installation.notes and host.is_out_of_reach():
        return os.EX_TEMPFAIL
    return 0 if succeeded else 1


def _open(installation: Installation, folder: Path) -> tuple[PythonProject, dict[str, list[str]]]:
    """The project and its groups. A workspace shares its groups and its lock file with its members."""
    projects = [installation.link(each, may_download=True) for each in (folder, *_workspaces_above(folder))]
    groups: dict[str, list[str]] = defaultdict(list)
    for project in projects:
        installation.pin(read_pins(project))
        for name, found in read_groups(project).items():
            groups[name] += found
    groups["workspace"] += [line for each in installation.linked.values() for line in each.dependencies]
    return projects[0], groups


def _workspaces_above(folder: Path) -> list[Path]:
    return [
        each for each in folder.parents if dig(read_toml(each / "pyproject.toml"), "tool", "uv", "workspace")
    ]


def _install_tool(installation: Installation, folder: Path, tool: str) -> bool:
    """Install a linter or formatter, with the plugins that the project declares, at the project's version."""
    project = PythonProject.read(folder)
    declared = [line for found in read_groups(project).values() for line in found]
    wanted = [line for line in declared if re.fullmatch(rf"{tool}(-.*)?", name_of(line))]
    hooks = read_text(folder / ".pre-commit-config.yaml")
    revisions = re.findall(
        rf"""(?i)repo:.*[/-]{tool}\b.*\s+rev: *['"]?(?:\w{{40}}.*frozen: )?v?(\d[\w.]*)""", hooks
    )
    sources = (
        [f"{tool}=={each.version}" for each in SITE.packages().values() if each.name == tool],
        [line for line in read_pins(project) + wanted if name_of(line) == tool and "==" in line],
        [f"{tool}=={revision}" for revision in revisions],
    )
    plugins = [line for line in wanted if name_of(line) != tool]
    own = next(filter(None, sources), [line for line in wanted if name_of(line) == tool])
    installation.install_declared([tool, *own, *plugins])
    return tool in installation.site.packages()


def _install_module(installation: Installation, folder: Path, module: str) -> bool:
    """Whether a module that was missing has arrived. What the project declares is tried before a guess."""
    if (
        module in sys.stdlib_module_names
        or module.startswith("_")
        or _is_installed(module)
        or _is_own(module)
    ):
        return False
    project, groups = _open(installation, folder)
    known = _package_known_for(module)
    declared = [
        line
        for found in (project.dependencies, *groups.values())
        for line in found
        if name_of(line) == known or module.lower() in needs.module_names(name_of(line))
    ]
    # Imports fail one at a time, and a module may come from a package with quite another name.
    installation.install_declared(needs.to_run(project, groups) + declared[:1])
    if not (declared or _is_installed(module)):
        installation.install_declared(needs.to_test(project, groups))
    if not (declared or _is_installed(module)):
        installation.install_declared([known or module])
    return _is_installed(module)


def _is_installed(module: str) -> bool:
    PathFinder.invalidate_caches()
    return PathFinder.find_spec(module, [str(SITE.path)]) is not None


def _is_own(module: str) -> bool:
    """Whether the repository has code of this name near its top, or beside its tests."""
    for file in needs.python_files(_REPOSITORY):
        parts = file.relative_to(_REPOSITORY).with_suffix("").parts
        for at, part in enumerate(parts):
            # Inside a package, a name such as `backends/redis.py` says that someone else's is meant.
            above = _REPOSITORY.joinpath(*parts[:at])
            if part == module and (at == 0 or "test" in above.name or not (above / "__init__.py").exists()):
                return True
    return False


def _package_known_for(module: str) -> str | None:
    """Pyodide lists the modules of the packages that it builds: `PIL` is in `pillow`."""
    packages = json.loads(read_text(_PYODIDE_LOCK))["packages"]
    return next((name for name, package in packages.items() if module in package["imports"]), None)
