"""What a project says about itself, read without running any of it."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from sandbox_pip import poetry
from sandbox_pip.requirements import RequirementsFile
from sandbox_pip.settings import dig, lines, read_ini, read_text, read_toml
from sandbox_pip.wheels import parse_entry_points

_SOURCE_FOLDERS = ("src", "lib", "py", "python")


@dataclass
class PythonProject:
    """A folder with a pyproject.toml, a setup.cfg or a setup.py. Without those, it has no name."""

    folder: Path
    pyproject: dict[str, Any]
    name: str = ""
    version: str = ""
    dependencies: list[str] = field(default_factory=list)
    extras: dict[str, list[str]] = field(default_factory=dict)
    entry_points: dict[str, dict[str, str]] = field(default_factory=dict)
    source_folders: list[Path] = field(default_factory=list)
    version_file: str = ""
    """Where its build would write the version."""
    is_complete: bool = True
    """False if only its build backend can tell its dependencies."""

    @classmethod
    def read(cls, folder: Path) -> "PythonProject":
        project = cls(folder, read_toml(folder / "pyproject.toml"))
        project._add_sources(
            *(name for name in _SOURCE_FOLDERS if not (folder / name / "__init__.py").exists())
        )
        for read in (
            project._setup_cfg,
            project._setup_py,
            project._poetry,
            project._pep_621,
            project._layout,
        ):
            # A table of the wrong shape need not stop the others from being read.
            with suppress(AttributeError, KeyError, TypeError, ValueError, SyntaxError, OSError):
                read()
        project._add_sources(".")
        return project

    def tool(self, *keys: str) -> Any:
        return dig(self.pyproject, "tool", *keys)

    def _pep_621(self) -> None:
        table = dig(self.pyproject, "project")
        self._describe(table.get("name"), table.get("version"))
        self._require(table.get("dependencies"), table.get("optional-dependencies", {}))
        self._offer({"console_scripts": table.get("scripts", {}), **table.get("entry-points", {})})
        if {"dependencies", "optional-dependencies"}.isdisjoint(table.get("dynamic", ())):
            self.is_complete |= bool(table)
            return
        for source in (self.tool("setuptools", "dynamic"), *self.tool("hatch", "metadata", "hooks").values()):
            extras = {name: self._listed(each) for name, each in dig(source, "optional-dependencies").items()}
            self._require(self._listed(source.get("dependencies", source)), extras)
        self.is_complete &= bool(self.dependencies or self.extras)

    def _listed(self, value: Any) -> list[str]:
        """Requirements that are given in place, or by the names of their files."""
        if isinstance(value, dict):
            value = value.get("file") or value.get("files") or value.get("filename")
        found = []
        for line in lines(value):
            if line.endswith((".txt", ".in")):
                found += (
                    RequirementsFile()
                    .read(self.folder / line.removeprefix("file:").strip(), self.folder)
                    .wanted
                )
            else:
                found.append(re.sub(r"==\s*\{\{.*?\}\}", "", line))
        return found

    def _poetry(self) -> None:
        table = self.tool("poetry")
        self._describe(table.get("name"), table.get("version"))
        self._require(*poetry.dependencies_and_extras(table, self.folder))
        self._offer({"console_scripts": table.get("scripts", {}), **table.get("plugins", {})})
        self._add_sources(*(package.get("from", ".") for package in table.get("packages", ())))

    def _setup_cfg(self) -> None:
        ini = read_ini(self.folder / "setup.cfg")
        options = ini.get("options", {})
        self._describe(dig(ini, "metadata").get("name"), dig(ini, "metadata").get("version"))
        extras = {name: self._listed(each) for name, each in ini.get("options.extras_require", {}).items()}
        self._require(self._listed(options.get("install_requires")), extras)
        self._require([], {"tests": options.get("tests_require")})
        self._offer(ini.get("options.entry_points", {}))
        self._add_sources(*re.findall(r"(?m)^\s*=\s*(\S+)", options.get("package_dir", "")))

    def _setup_py(self) -> None:
        given, computed = _setup_arguments(read_text(self.folder / "setup.py"))
        self.is_complete = computed.isdisjoint({"install_requires", "extras_require", "entry_points", None})
        if given or computed:
            self._describe(given.get("name", self.name or self.folder.name), given.get("version"))
        self._require(given.get("install_requires"), given.get("extras_require", {}))
        self._require([], {"tests": given.get("tests_require")})
        points = given.get("entry_points", {})
        self._offer(parse_entry_points(points) if isinstance(points, str) else points)
        self._add_sources(dig(given, "package_dir", ""))
        self.version_file = dig(given, "use_scm_version", "write_to") or ""

    def _layout(self) -> None:
        """Where the common build backends are told that the code is, and that the version goes."""
        hatch = [self.tool("hatch", "build"), *self.tool("hatch", "build", "targets").values()]
        self._add_sources(
            self.tool("setuptools", "package-dir", ""),
            *self.tool("setuptools", "packages", "find", "where"),
            *(str(Path(package).parent) for table in hatch for package in table.get("packages", ())),
            self.tool("pdm", "build", "package-dir"),
            self.tool("uv", "build-backend", "module-root"),
            self.tool("maturin", "python-source"),
        )
        files = (
            self.tool("setuptools_scm", "version_file"),
            self.tool("setuptools_scm", "write_to"),
            *(dig(table, "hooks", "vcs", "version-file") for table in hatch),
            *(dig(table, "hooks", "version", "path") for table in hatch),
            self.tool("pdm", "version", "write_to"),
            self.tool("versioningit", "write", "file"),
        )
        self.version_file = next(filter(None, files), self.version_file)

    def _describe(self, name: str | None, version: str | None) -> None:
        self.name = name or self.name
        if isinstance(version, str) and version[:1].isdigit():
            self.version = version

    def _require(self, dependencies: Any, extras: dict[str, Any]) -> None:
        self.dependencies += lines(dependencies)
        for key, value in extras.items():
            # Old setup.py files put a marker in the key.
            name, _, marker = key.partition(":")
            found = [f"{line}; {marker}" if marker else line for line in lines(value)]
            if name and found:
                self.extras.setdefault(canonicalize_name(name), []).extend(found)
            else:
                self.dependencies += found

    def _offer(self, groups: dict[str, Any]) -> None:
        for group, points in groups.items():
            pairs = (
                points.items() if isinstance(points, dict) else (each.split("=", 1) for each in lines(points))
            )
            for name, target in pairs:
                if isinstance(target, str):
                    self.entry_points.setdefault(group, {})[name.strip()] = target.strip()

    def _add_sources(self, *names: Any) -> None:
        for folder in (self.folder / name for name in names if isinstance(name, str)):
            if folder.is_dir() and folder not in self.source_folders:
                self.source_folders.append(folder)


def _setup_arguments(source: str) -> tuple[dict[str, Any], set[str | None]]:
    """The arguments of `setup(…)` that are plain values, and the names of the others. `**more` is None."""
    tree = ast.parse(source)
    uses = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
    # A variable that is named a third time may be changed on the way.
    variables = {
        node.targets[0].id: node.value
        for node in tree.body
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        if uses.count(node.targets[0].id) == 2 or isinstance(node.value, ast.Constant)
    }
    given: dict[str, Any] = {}
    computed: set[str | None] = set()
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == "setup":
            for keyword in call.keywords:
                value = variables.get(ast.unparse(keyword.value), keyword.value)
                try:
                    given |= (
                        {keyword.arg: ast.literal_eval(value)} if keyword.arg else ast.literal_eval(value)
                    )
                except (ValueError, TypeError):
                    computed.add(keyword.arg)
    return given, computed
