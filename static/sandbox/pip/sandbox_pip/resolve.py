"""Choosing versions that fit together and can run here. resolvelib does the search."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from zipfile import BadZipFile

import resolvelib
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from sandbox_pip import InstallError, index
from sandbox_pip.index import IndexFile
from sandbox_pip.requirements import applicable
from sandbox_pip.wheels import Package

# Each try is a download. After the first few, only the newest of each minor series is tried.
_EVERY_VERSION, _MAX_TRIES = 3, 14
_MAX_ROUNDS = 600


class _Choice(NamedTuple):
    package: Package
    extras: frozenset[str]


@dataclass
class PackageChooser(resolvelib.AbstractProvider):  # type: ignore[misc]
    """Finds the packages for requirements. It remembers what it has downloaded, and what failed."""

    build: Callable[[IndexFile], bytes]
    installed: dict[str, Package] = field(default_factory=dict)
    """These are kept where they fit."""
    local: dict[str, Package] = field(default_factory=dict)
    """These are taken whatever version is asked for: a package of the same name is someone else's."""
    pins: dict[str, set[Version]] = field(default_factory=dict)
    """The versions to try first."""
    constraints: list[Requirement] = field(default_factory=list)
    with_dependencies: bool = True
    with_prereleases: bool = False

    _loaded: dict[IndexFile, Package | None] = field(default_factory=dict)
    _problems: dict[str, str] = field(default_factory=dict)
    _failed: dict[str, IndexFile] = field(default_factory=dict)
    _given_up: set[str] = field(default_factory=set)

    def choose(self, requirements: list[Requirement]) -> list[Package]:
        """The packages that satisfy the requirements, with all that those need."""
        try:
            result = resolvelib.Resolver(self, resolvelib.BaseReporter()).resolve(requirements, _MAX_ROUNDS)
        except resolvelib.ResolutionImpossible as failure:
            raise self._explain([cause.requirement for cause in failure.causes]) from None
        except resolvelib.ResolutionTooDeep:
            raise InstallError("No versions were found that fit together.") from None
        return [choice.package for choice in result.mapping.values() if not choice.extras]

    def give_up_on(self, name: str, why: str) -> None:
        """From now on, take no version of this package that is not there already."""
        self._problems[name] = why
        self._given_up.add(name)

    def download_ahead(self, requirements: list[Requirement]) -> None:
        """Start the requests that these will probably need, so that they run side by side."""
        specifiers = {each.name: self._specifier(each.name, [each]) for each in requirements if not each.url}
        names = [name for name, specifier in specifiers.items() if not self._kept(name, specifier)]
        for name in names:
            index.request_page(name)
        for name in names:
            with suppress(IndexError):
                self._files(name, specifiers[name])[0].request()

    def identify(self, requirement_or_candidate: Requirement | _Choice) -> str:
        item = requirement_or_candidate
        name = item.package.name if isinstance(item, _Choice) else item.name
        return " ".join([name, *sorted(item.extras)])

    def get_preference(self, identifier: str, *_: Any, **state: Any) -> tuple[bool, str]:
        causes = {cause.requirement.name for cause in state["backtrack_causes"]}
        return identifier not in causes, identifier

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterator[Requirement]],
        incompatibilities: Mapping[str, Iterator[_Choice]],
    ) -> Callable[[], Iterator[_Choice]]:
        name, *extras = identifier.split()
        wanted = [*requirements[identifier], *(requirements.get(name, ()) if extras else ())]
        excluded = {choice.package.version for choice in incompatibilities[identifier]}
        return lambda: (
            _Choice(package, frozenset(extras))
            for package in self._packages(name, wanted)
            if package.version not in excluded
        )

    def is_satisfied_by(self, requirement: Requirement, candidate: _Choice) -> bool:
        package = candidate.package
        return package.name in self.local or requirement.specifier.contains(package.version, prereleases=True)

    def get_dependencies(self, candidate: _Choice) -> list[Requirement]:
        package, extras = candidate
        needed = applicable(package.requires, extras) if self.with_dependencies else []
        self.download_ahead(needed)
        return [Requirement(f"{package.name}=={package.version}"), *needed] if extras else needed

    def _packages(self, name: str, wanted: Sequence[Requirement]) -> Iterator[Package]:
        """The versions that fit, best first. Each is downloaded, or built, only when its turn comes."""
        specifier = self._specifier(name, wanted)
        if kept := self._kept(name, specifier):
            yield kept
        if name in self.local or name in self._given_up:
            return
        if address := next((each.url for each in wanted if each.url), None):
            self._problems[name] = f"{address} cannot be reached in the sandbox: only the package index can."
            return
        tried: list[Version] = []
        for file in self._files(name, specifier):
            series = [each.release[:2] for each in tried]
            if file.version in tried or (len(tried) >= _EVERY_VERSION and file.version.release[:2] in series):
                continue
            if len(tried) < _MAX_TRIES and (package := self._load(file)):
                tried.append(file.version)
                yield package

    def _specifier(self, name: str, wanted: Iterable[Requirement]) -> SpecifierSet:
        limits = [*wanted, *(each for each in self.constraints if each.name == name)]
        return SpecifierSet(",".join(str(each.specifier) for each in limits))

    def _kept(self, name: str, specifier: SpecifierSet) -> Package | None:
        if name in self.local:
            return self.local[name]
        package = self.installed.get(name)
        if package and specifier.contains(package.version, prereleases=True):
            pins = list(specifier.filter(self.pins.get(name, ()), prereleases=True))
            return package if not pins or package.version in pins else None
        return None

    def _files(self, name: str, specifier: SpecifierSet) -> list[IndexFile]:
        """The files that fit, best first."""
        try:
            known = index.files_of(name)
        except InstallError as error:
            self._problems[name] = str(error)
            return []
        if not known:
            self._problems[name] = f"{name} has no wheel that runs in the sandbox, and no source package."
            return []
        pins = self.pins.get(name, set())
        is_exact = any(each.operator in ("==", "===") for each in specifier)
        files = [
            file
            for file in known
            if specifier.contains(file.version, prereleases=True)
            and (not file.is_yanked or is_exact or file.version in pins)
        ]
        # A package that is built for WebAssembly needs that, even if only its pre-releases have it so far.
        is_compiled = any(file.is_compiled for file in files)
        any_release = self.with_prereleases or bool(specifier.prereleases)
        return sorted(
            files,
            reverse=True,
            key=lambda file: (
                file.is_wheel or not is_compiled,
                file.version in pins,
                any_release or not file.version.is_prerelease,
                file.version,
                file.is_wheel,
                # What mypyc has compiled takes `sys.platform` to be Emscripten's, and it is Linux's here.
                not file.is_compiled,
            ),
        )

    def _load(self, file: IndexFile) -> Package | None:
        """None if the file does not give a package, or is not worth a try."""
        if file not in self._loaded and self._is_worth_a_try(file):
            self._loaded[file] = None
            try:
                wheel = file.request().result() if file.is_wheel else self.build(file)
                self._loaded[file] = Package.of_wheel(wheel)
            except InstallError as error:
                self._problems[file.name] = str(error)
            except (BadZipFile, EOFError, LookupError, OSError, ValueError) as error:
                self._problems[file.name] = f"{file.file} is broken: {error}"
            # Pyodide's builds come from another server, and a pinned version may only be too old to build.
            is_excused = file.is_compiled or (
                not file.is_wheel and file.version in self.pins.get(file.name, ())
            )
            if not (self._loaded[file] or is_excused):
                self._failed[file.name] = file
        return self._loaded.get(file)

    def _is_worth_a_try(self, file: IndexFile) -> bool:
        """None is after a failed download. After a failed build a recent wheel is: old ones may be empty."""
        failed = self._failed.get(file.name)
        return not failed or (
            file.is_wheel and not failed.is_wheel and file.version.major >= failed.version.major
        )

    def _explain(self, causes: list[Requirement]) -> InstallError:
        for requirement in causes:
            if requirement.name in self._problems:
                return InstallError(self._problems[requirement.name])
        wanted = " and ".join(dict.fromkeys(map(str, [*causes, *self._constraints_on(causes)])))
        return InstallError(f"No version that runs in the sandbox satisfies {wanted}.")

    def _constraints_on(self, requirements: list[Requirement]) -> list[Requirement]:
        return [each for each in self.constraints if any(each.name == other.name for other in requirements)]
