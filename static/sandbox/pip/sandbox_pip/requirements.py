"""Requirements as people write them: single lines, and pip's requirements files."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[ =]*(\S+)")
_EDITABLE = re.compile(r"^(-e|--editable)[ =]*")


def name_of(line: str) -> str:
    """The canonical name that a requirement starts with."""
    return canonicalize_name(re.split(r"[^\w.-]", line.strip(), maxsplit=1)[0])


def applicable(lines: Iterable[str], extras: Iterable[str] = ()) -> list[Requirement]:
    """The requirements whose markers hold here. What is no requirement is left out."""
    found = []
    for line in lines:
        with suppress(KeyError, ValueError):
            requirement = Requirement(line)
            marker, requirement.marker = requirement.marker, None
            if not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
                requirement.name = canonicalize_name(requirement.name)
                found.append(requirement)
    return found


def from_word(word: str, folder: Path) -> str:
    """A requirement for what `pip install` takes. A path or an address becomes `name[extras] @ address`."""
    word = _EDITABLE.sub("", word.strip())
    if re.match(r"(?!file:)[\w+]+://", word):
        egg = re.search(r"#egg=([\w.-]+)", word)
        return f"{egg[1] if egg else 'unnamed'} @ {word}"
    path, bracket, extras = re.sub(r"^file:(//)?", "", word).partition("[")
    if re.fullmatch(r"\.[^@]*|[^@;]*(/[^@;]*|\.whl|\.tar\.gz)", path):
        return f"unnamed{bracket}{extras} @ {(folder / path).resolve().as_uri()}"
    return word


@dataclass
class RequirementsFile:
    """What a requirements file says, with the files that it includes."""

    wanted: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    indirect: list[str] = field(default_factory=list)
    """Those of `wanted` that a compiled file lists only because another package needs them."""

    def read(self, path: Path, folder: Path, above: tuple[Path, ...] = ()) -> "RequirementsFile":
        """Add the file at `path`. Paths to projects start from `folder`."""
        text = re.sub(r"\\\r?\n", " ", path.read_text("utf-8-sig", "replace"))
        for entry, comments in re.findall(r"^[ \t]*([^#\s].*)((?:\n[ \t]+#.*)*)", text, re.MULTILINE):
            line = re.split(r"\s#|\s--(?:hash|config-settings)", entry)[0].strip()
            self.add(line, path.parent, folder, (*above, path.resolve()))
            if re.search(r"# via\b", entry + comments) and not re.search(r"-r |\(", entry + comments):
                self.indirect.append(line)
        return self

    def add(self, line: str, base: Path, folder: Path, above: tuple[Path, ...] = ()) -> None:
        """Add one line. Paths to other files start from `base`."""
        if include := _INCLUDE.fullmatch(line):
            path = (base / include[2]).resolve()
            if path in above:
                return
            if include[1] in ("-r", "--requirement"):
                self.read(path, folder, above)
            else:
                self.constraints += RequirementsFile().read(path, folder, above).wanted
        elif _EDITABLE.match(line) or not line.startswith("-"):
            self.wanted.append(from_word(line, folder))
