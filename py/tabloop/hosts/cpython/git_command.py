"""The `git` that commands find first on PATH. It is run as a script, and so imports nothing of ours.

The copy has no .git, so there it asks tabloop, as the tab's `git` does. Anywhere else it is the real git.
"""

import json
import marshal
import os
import shutil
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

EXECUTABLE, SYMLINK = "100755", "120000"

_NEED_NO_REPOSITORY = {"clone", "config", "help", "ls-remote", "version", "--version"}


def main(scratch: Path, args: list[str]) -> int:
    root = scratch / "repository"
    if not _is_about(root, args):
        others = [each for each in os.get_exec_path() if Path(each) != scratch / "bin"]
        if real := shutil.which("git", path=os.pathsep.join(others)):
            os.execv(real, ["git", *args])
        print("git: command not found", file=sys.stderr)
        return 127
    try:
        result = _ask(scratch / "git.sock", {"args": args, "cwd": str(Path.cwd()), "root": str(root)})
    except (OSError, EOFError) as error:
        print(f"fatal: tabloop did not answer ({error}). Run git in the foreground.", file=sys.stderr)
        return 128
    _apply(root, result)
    with suppress(BrokenPipeError), open(1, "wb") as stdout:
        stdout.write(result["stdout"])
    sys.stderr.write(result["stderr"])
    return int(result["status"])


def _is_about(root: Path, args: list[str]) -> bool:
    """Whether the command is about the copy, and not about a repository that a test has made, or none."""
    folder, words = Path.cwd(), args
    while words[1:] and words[0] in ("-C", "-c"):
        folder, words = (folder / words[1]).resolve() if words[0] == "-C" else folder, words[2:]
    is_plain_diff = "diff" in words and "--no-index" in words
    if is_plain_diff or "GIT_DIR" in os.environ or any(word.startswith("--git-dir") for word in words):
        return False
    if not words or words[0] in _NEED_NO_REPOSITORY or not folder.is_relative_to(root):
        return False
    if words[0] == "init":
        return folder == root and all(word.startswith("-") or word == "." for word in words[1:])
    return not any((each / ".git").exists() for each in (folder, *folder.parents) if root in each.parents)


def _ask(address: Path, params: dict[str, Any]) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(address))
        connection.sendall(json.dumps(params).encode())
        connection.shutdown(socket.SHUT_WR)
        return marshal.loads(connection.makefile("rb").read())


def _apply(root: Path, result: Any) -> None:
    for source, target in result["moved"]:
        (root / target).parent.mkdir(parents=True, exist_ok=True)
        (root / source).replace(root / target)
    for name in result["deleted"]:
        (root / name).unlink()
        with suppress(OSError):
            for folder in Path(name).parents[:-1]:
                if root / folder != Path.cwd():
                    (root / folder).rmdir()
    for name, mode, data in result["written"]:
        path = root / name
        for folder in (root / each for each in reversed(Path(name).parents[:-1])):
            if folder.is_symlink() or folder.is_file():
                folder.unlink()
            folder.mkdir(exist_ok=True)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        if mode == SYMLINK:
            path.symlink_to(os.fsdecode(data))
        else:
            path.write_bytes(data)
            path.chmod(0o755 if mode == EXECUTABLE else 0o644)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
