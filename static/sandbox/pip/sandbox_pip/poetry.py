"""Poetry's tables of dependencies, as standard requirements. A Pipfile's have the same form."""

import re
from pathlib import Path
from typing import Any

from sandbox_pip.requirements import name_of


def dependencies_and_extras(poetry: dict[str, Any], folder: Path) -> tuple[list[str], dict[str, list[str]]]:
    table = poetry.get("dependencies", {})
    optional = {name for name, value in table.items() if isinstance(value, dict) and value.get("optional")}
    always = {name: value for name, value in table.items() if name not in optional}
    extras = {
        extra: [line for line in requirements(table, folder) if name_of(line) in map(name_of, names)]
        for extra, names in poetry.get("extras", {}).items()
    }
    return requirements(always, folder), extras


def requirements(table: dict[str, Any], folder: Path) -> list[str]:
    return [
        _requirement(name, each if isinstance(each, dict) else {"version": each}, folder)
        for name, value in table.items()
        if name != "python"
        for each in (value if isinstance(value, list) else [value])
    ]


def _requirement(name: str, table: dict[str, Any], folder: Path) -> str:
    extras = f"[{','.join(table['extras'])}]" if table.get("extras") else ""
    address = (
        (folder / table["path"]).resolve().as_uri()
        if "path" in table
        else table.get("git") or table.get("url")
    )
    version = f" @ {address} " if address else ",".join(map("".join, _limits(table.get("version", "*"))))
    markers = [f"python_full_version {sign} '{number}'" for sign, number in _limits(table.get("python", "*"))]
    markers += [f"({table['markers']})"] if "markers" in table else []
    markers += [f"sys_platform == '{table['platform']}'"] if "platform" in table else []
    return f"{name}{extras}{version}" + (f"; {' and '.join(markers)}" if markers else "")


def _limits(constraint: str) -> list[tuple[str, str]]:
    """Comparisons for a constraint such as `^1.2` or `>=1 <3`. Of alternatives, the last is taken."""
    limits = []
    for sign, number in re.findall(r"([<>=!~^]*)\s*v?(\d[\w.*+!-]*)", constraint.rpartition("|")[2]):
        if sign in ("^", "~"):
            parts = [int(part) for part in re.findall(r"(?:^|\.)(\d+)", number)]
            first_nonzero = next((at for at, part in enumerate(parts) if part), len(parts) - 1)
            at = first_nonzero if sign == "^" else min(1, len(parts) - 1)
            limits += [
                (">=", number.removesuffix(".*")),
                ("<", ".".join(map(str, [*parts[:at], parts[at] + 1]))),
            ]
        else:
            limits.append(("==" if sign in ("", "=") else sign, number))
    return limits
