"""One round of installing: as much as can be had, with a note on the rest."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from sandbox_pip import InstallError, build, editable, needs
from sandbox_pip.project import PythonProject
from sandbox_pip.requirements import applicable, name_of
from sandbox_pip.resolve import PackageChooser
from sandbox_pip.settings import dig, lines
from sandbox_pip.wheels import BUNDLED, SITE, Package, SiteFolder

# The sandbox has commands of its own in place of these, which are compiled.
_BUILT_IN = ("ruff", "uv")
# Older ones use parts of `ast` that this Python no longer has.
_WORKING_PYTEST = Requirement("pytest>=7.4")


class Installation:
    """Installs into `site`. `notes` says what could not be done, and `added` what was."""

    def __init__(self, site: SiteFolder = SITE) -> None:
        self.site = site
        self.notes: list[str] = []
        self.added: list[Package] = []
        installed = (BUNDLED.packages() if site is SITE else {}) | site.packages()
        local = {name: package for name, package in installed.items() if package.is_marked("direct_url.json")}
        local |= {name: Package(name, Version("0"), []) for name in _BUILT_IN}
        self.chooser = PackageChooser(build.build_download, installed, local, constraints=[_WORKING_PYTEST])
        self.linked: dict[Path, PythonProject] = {}

    def link(self, folder: Path, *, may_download: bool) -> PythonProject:
        """Make the project in `folder` importable, and those in the repository that it refers to."""
        if folder in self.linked:
            return self.linked[folder]
        project = self.linked[folder] = PythonProject.read(folder)
        if may_download and not project.is_complete:
            try:
                editable.ask_backend(project)
            except InstallError as error:
                self.notes.append(f"The dependencies that the project computes are unknown. {error}")
        if project.name:
            editable.write_version_file(project)
            [package] = SITE.install([editable.editable_package(project)])
            self.chooser.local[package.name] = Package(package.name, package.version, package.requires)
        for member in _members(project):
            self.link(member, may_download=may_download)
        return project

    def pin(self, pins: Iterable[str]) -> None:
        """Prefer these exact versions, except to one that was installed by hand."""
        for requirement in applicable(pins):
            installed = self.chooser.installed.get(requirement.name)
            if (version := _exact(requirement)) and not (installed and installed.is_marked("REQUESTED")):
                self.chooser.pins.setdefault(requirement.name, set()).add(version)

    def install_declared(self, declared: list[str]) -> None:
        """As `install`, but where an exact version cannot be had, another will do."""
        self.pin(declared)
        requirements = self.requirements(declared)
        # An address is of no use, but often stands in for a package that is also declared by name.
        by_name = {each.name for each in requirements if not each.url}
        requirements = [each for each in requirements if not (each.url and each.name in by_name)]
        for requirement in filter(_exact, requirements):
            requirement.specifier = SpecifierSet()
        before = len(self.added)
        self.install(requirements)
        for package in self.added[before:]:
            if package.version not in (pins := self.chooser.pins.get(package.name, {package.version})):
                self.notes.append(f"{package.name} is {package.version} in the sandbox, not {max(pins)}.")

    def install(self, requirements: list[Requirement], requested: Collection[str] = ()) -> None:
        self.chooser.download_ahead(requirements)
        # Each alone first: when one fails, the search would go through the others' versions in vain.
        requirements = self._those_that_work(requirements, together=False)
        try:
            packages = self.chooser.choose(requirements)
        except InstallError:
            packages = self.chooser.choose(self._those_that_work(requirements, together=True))
        self.added += self.site.install(packages, requested)
        self.chooser.installed |= self.site.packages()

    def requirements(self, wanted: Iterable[str]) -> list[Requirement]:
        """Those that apply here. A path gives way to the package that is there, or to its project's needs."""
        found = []
        for requirement in applicable(dict.fromkeys(wanted)):
            if not (requirement.url or "").startswith("file:"):
                found.append(requirement)
                continue
            try:
                found += self._at_path(_path(requirement), requirement.extras)
            except InstallError as error:
                self.notes.append(f"Not installed: {_path(requirement)}. {error}")
        return found

    def _at_path(self, path: Path, extras: set[str]) -> list[Requirement]:
        suffix = f"[{','.join(extras)}]"
        if path.is_file():
            data = path.read_bytes()
            package = Package.of_wheel(
                data if path.suffix == ".whl" else build.build_archive(data, path.name)
            )
            self.chooser.local[package.name] = package
            return applicable([package.name + suffix])
        is_new = path not in self.linked
        project = self.link(path, may_download=True)
        if not project.name:
            raise InstallError("No pyproject.toml, setup.cfg or setup.py names a project there.")
        self.added += [self.chooser.local[name_of(project.name)]] if is_new else []
        own = project.dependencies if is_new else []
        return self.requirements([*own, *needs.spread([project.name + suffix], project)])

    def _those_that_work(self, requirements: list[Requirement], *, together: bool) -> list[Requirement]:
        """Try each, alone or with those before it. One that fails is noted, and tried without its extras."""
        accepted: list[Requirement] = []
        failures: dict[str, list[str]] = defaultdict(list)
        waiting = list(dict.fromkeys(requirements))
        while waiting:
            requirement = waiting.pop(0)
            try:
                self.chooser.choose([*accepted, requirement] if together else [requirement])
                accepted.append(requirement)
            except InstallError as error:
                failures[str(error)].append(str(requirement))
                if requirement.extras:
                    waiting.append(Requirement(f"{requirement.name}{requirement.specifier}"))
                elif requirement.name not in {each.name for each in accepted}:
                    # Or another package would bring in a version that the project has ruled out.
                    self.chooser.give_up_on(requirement.name, str(error))
        self.notes += [f"Not installed: {', '.join(names)}. {why}" for why, names in failures.items()]
        return accepted


def _exact(requirement: Requirement) -> Version | None:
    match list(requirement.specifier):
        case [only] if only.operator == "==" and "*" not in only.version:
            return Version(only.version)
    return None


def _path(requirement: Requirement) -> Path:
    return Path(unquote((requirement.url or "").removeprefix("file:").removeprefix("//"))).resolve()


def _members(project: PythonProject) -> list[Path]:
    """The folders of the other projects in its workspace. A compiled one has to come from the index."""
    patterns = lines(project.tool("uv", "workspace", "members"))
    folders = [folder for pattern in patterns if pattern != "." for folder in project.folder.glob(pattern)]
    sources = (dig(source, "path") for source in dig(project.tool("uv"), "sources").values())
    folders += [project.folder / path for path in sources if path]
    folders += [
        _path(each) for each in applicable(project.dependencies) if (each.url or "").startswith("file:")
    ]
    return [folder.resolve() for folder in folders if folder.is_dir() and not build.is_compiled(folder)]
