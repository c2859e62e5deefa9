"""`python -m venv`, for those who make one out of habit. Its commands are the sandbox's own."""

import sys
from pathlib import Path

_NOTE = "Python has one environment in the sandbox, and pip installs into that."


def __getattr__(name: str) -> object:
    raise AttributeError(f"venv has no {name}. {_NOTE}")


if __name__ == "__main__":
    for folder in (Path(word) for word in sys.argv[1:] if not word.startswith("-")):
        (folder / "bin").mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
        (folder / "bin/activate").write_text("deactivate() { :; }\n")
        for command in ("python", "python3", "pip", "pip3", "pytest"):
            (folder / "bin" / command).write_text(f'#!/bin/sh\n/usr/bin/{command} "$@"\n')
            (folder / "bin" / command).chmod(0o755)
    print(_NOTE, file=sys.stderr)
