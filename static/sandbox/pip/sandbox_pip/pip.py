"""The `pip` command."""

import argparse
import json
import sys
from email import message_from_string
from pathlib import Path

from sandbox_pip import InstallError
from sandbox_pip.groups import dependency_group
from sandbox_pip.installation import Installation
from sandbox_pip.project import PythonProject
from sandbox_pip.requirements import RequirementsFile, applicable, name_of
from sandbox_pip.wheels import BUNDLED, SITE, Package

# Options that change nothing here.
_IGNORED = (
    *("-v", "--verbose", "-y", "--yes", "--user", "--system", "--no-cache-dir", "--no-build-isolation"),
    *("--break-system-packages", "--disable-pip-version-check", "--require-hashes", "--prefer-binary"),
)


def main(*words: str) -> int:
    parser = _parser()
    if words[:1] in (("-V",), ("--version",)):
        print(f"pip for the sandbox (python 3.{sys.version_info.minor})")
        return 0
    args, unknown = parser.parse_known_args(words)
    try:
        if options := [word for word in unknown if word.startswith("-")]:
            raise InstallError(f"{options[0]} is not available in the sandbox. See `pip {words[0]} --help`.")
        args.names += unknown
        return int(args.run(args))
    except (InstallError, OSError) as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("pip", description="Only these commands are available in the sandbox.")
    commands = parser.add_subparsers(required=True, title="commands in the sandbox")
    for run in (_install, _uninstall, _list, _freeze, _show):
        command = commands.add_parser(run.__name__[1:], help=run.__doc__, allow_abbrev=False)
        command.set_defaults(run=run)
        command.add_argument("names", nargs="*")
        command.add_argument("-q", "--quiet", action="count")
        command.add_argument(*_IGNORED, action="count", help=argparse.SUPPRESS)
    install = commands.choices["install"]
    for flags in (("-r", "--requirement"), ("-c", "--constraint"), ("-e", "--editable"), ("--group",)):
        install.add_argument(*flags, action="append", default=[])
    install.add_argument("-U", "--upgrade", "--force-reinstall", action="store_true")
    install.add_argument("--no-deps", action="store_true")
    install.add_argument("--pre", action="store_true")
    commands.choices["list"].add_argument("--format", choices=("columns", "freeze", "json"))
    return parser


def _install(args: argparse.Namespace) -> bool:
    """Install packages. One that cannot be had does not stop the others."""
    here, file = Path.cwd(), RequirementsFile()
    for word in (*args.names, *args.editable):
        file.add(word, here, here)
    for path in args.requirement:
        file.read(here / path, here)
    for path in args.constraint:
        file.constraints += RequirementsFile().read(here / path, here).wanted
    for name in args.group:
        if not (group := dependency_group(PythonProject.read(here), name, whole=True)):
            raise InstallError(f"pyproject.toml has no dependency group {name}.")
        file.wanted += group
    if invalid := [line for line in file.wanted if ";" not in line and not applicable([line])]:
        raise InstallError(f"Invalid requirement: {invalid[0]!r}")
    if not (file.wanted or args.requirement):
        raise InstallError("Give at least one requirement to install.")

    installation = Installation()
    chooser = installation.chooser
    chooser.constraints += applicable(file.constraints)
    chooser.with_dependencies, chooser.with_prereleases = not args.no_deps, args.pre
    names = set(map(name_of, file.wanted))
    if args.upgrade:
        chooser.installed = {name: each for name, each in chooser.installed.items() if name not in names}
    requirements = installation.requirements(file.wanted)
    installation.install([each for each in requirements if each.name in names or not args.no_deps], names)

    added = sorted(f"{package.name}-{package.version}" for package in installation.added)
    if not args.quiet and (added or not installation.notes):
        print(f"Successfully installed {' '.join(added)}" if added else "Requirement already satisfied.")
    for note in installation.notes:
        print(f"ERROR: {note}", file=sys.stderr)
    return bool(installation.notes)


def _uninstall(args: argparse.Namespace) -> bool:
    """Remove packages."""
    for name in args.names:
        if package := SITE.packages().get(name_of(name)):
            SITE.remove(package)
            print(f"Successfully uninstalled {package.name}-{package.version}")
        else:
            print(f"WARNING: Skipping {name}, as pip did not install it.", file=sys.stderr)
    return False


def _list(args: argparse.Namespace) -> bool:
    """List the installed packages."""
    rows = [(package.name, str(package.version)) for package in _installed().values()]
    if args.format == "freeze":
        return _freeze(args)
    if args.format == "json":
        print(json.dumps([{"name": name, "version": version} for name, version in rows]))
    else:
        width = max(len(name) for name, _ in [("Package", ""), *rows])
        for name, version in (("Package", "Version"), ("-" * width, "-------"), *rows):
            print(name.ljust(width), version)
    return False


def _freeze(_: argparse.Namespace) -> bool:
    """List the installed packages as requirements."""
    for package in _installed().values():
        print(f"{package.name}=={package.version}")
    return False


def _show(args: argparse.Namespace) -> bool:
    """Describe installed packages."""
    installed = _installed()
    needs = {
        name: {each.name for each in applicable(package.requires)} for name, package in installed.items()
    }
    descriptions = []
    for name in map(name_of, args.names):
        if name in installed and (info := installed[name].info):
            metadata = message_from_string((info / "METADATA").read_text(errors="replace"))
            fields = {key: metadata.get(key, "") for key in ("Name", "Version", "Summary")} | {
                "Location": str(info.parent),
                "Requires": ", ".join(sorted(needs[name])),
                "Required-by": ", ".join(other for other in needs if name in needs[other]),
            }
            descriptions.append("".join(f"{key}: {value}\n" for key, value in fields.items()))
        else:
            print(f"WARNING: Package(s) not found: {name}", file=sys.stderr)
    print("---\n".join(descriptions), end="")
    return not descriptions


def _installed() -> dict[str, Package]:
    return dict(sorted((BUNDLED.packages() | SITE.packages()).items()))
