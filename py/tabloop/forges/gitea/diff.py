"""Splits git's diff by file, since Gitea lists a pull request's files without their patches."""

import re

_ESCAPE = re.compile(rb"\\([0-7]{3}|.)")
_LETTERS = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))


def hunks_by_path(diff: str) -> dict[str, str]:
    """Each file's hunks, from the first @@ on. A file without any is left out."""
    found: dict[str, str] = {}
    for section in re.split(r"^diff --git ", diff, flags=re.M)[1:]:
        if names := re.search(r"^--- (.*)\n\+\+\+ (.*)\n(?=@@)", section, re.M):
            path = _path_in(names[1] if names[2] == "/dev/null" else names[2])
            hunks = section[names.end() :].removesuffix("\n")
            # A file that becomes a link has two sections.
            found[path] = f"{found[path]}\n{hunks}" if path in found else hunks
    return found


def _path_in(name: str) -> str:
    """Undo git's quoting, and drop the a/ or b/."""
    name = name.removesuffix("\t")
    if name.startswith('"'):
        name = _ESCAPE.sub(lambda found: _unescaped(found[1]), name[1:-1].encode()).decode(errors="replace")
    return name[2:]


def _unescaped(code: bytes) -> bytes:
    return bytes([int(code, 8) if len(code) == 3 else _LETTERS.get(code[0], code[0])])
