"""What a folder holds, as git would see it."""

import hashlib
import os
import stat
import subprocess
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from tabloop.forges.base import EXECUTABLE, FILE, SUBMODULE, SYMLINK, Entry, Tree

MAX_HASHED_BYTES = 100_000_000
TEMPORARY = ".tabloop-writing-"

# File systems round their clocks, so a file this young could change again without its times showing it.
_SETTLED_NANOSECONDS = 3 * 10**9


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._hashed: dict[str, tuple[tuple[int, ...], Entry]] = {}

    def scan(self) -> Tree:
        @cache
        def is_real(folder: str) -> bool:
            return not folder or (
                is_real(folder.rpartition("/")[0]) and not (self.root / folder).is_symlink()
            )

        # Git goes on listing a tracked file after its folder has been replaced by a link.
        paths = {path for path in self._listed() if _showable(path) and is_real(path.rpartition("/")[0])}
        return {path: entry for path in sorted(paths) if (entry := self.entry(path))}

    def entry(self, path: str) -> Entry | None:
        """What is on disk now. None for a plain folder, a pipe or a device."""
        try:
            status = os.lstat(f"{self.root}/{path}")
        except OSError:
            return None
        stamp = (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        if path in self._hashed and self._hashed[path][0] == stamp:
            return self._hashed[path][1]
        if stat.S_ISDIR(status.st_mode):
            return Entry(SUBMODULE, "0" * 40, 0) if os.path.lexists(self.root / path / ".git") else None
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return None
        mode = SYMLINK if stat.S_ISLNK(status.st_mode) else EXECUTABLE if status.st_mode & 0o100 else FILE
        try:
            data = self.read(path) if status.st_size <= MAX_HASHED_BYTES else None
        except OSError:
            data = None
        # A file that cannot be read is still listed, and its times stand in for its content.
        unread = hashlib.sha1(repr(stamp).encode(), usedforsecurity=False).hexdigest()
        entry = Entry(mode, unread, status.st_size) if data is None else Entry.of(mode, data)
        if time.time_ns() - status.st_ctime_ns > _SETTLED_NANOSECONDS:
            self._hashed[path] = (stamp, entry)
        return entry

    def read(self, path: str) -> bytes:
        """A link gives its target, and is never followed."""
        file = self.root / path
        if file.is_symlink():
            return os.readlink(os.fsencode(file))  # noqa: PTH115 - Path would tidy the target
        return file.read_bytes() if file.is_file() else b""

    def git(self, *arguments: str) -> bytes | None:
        """Git's output, or None where it fails or is not installed."""
        # A hook that runs us would otherwise point git at its own repository.
        elsewhere = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
        environment = {name: value for name, value in os.environ.items() if name not in elsewhere}
        command = ["git", "-c", "core.fsmonitor=false", *arguments]
        try:
            done = subprocess.run(
                command, cwd=self.root, env=environment, stdin=subprocess.DEVNULL, capture_output=True
            )
        except OSError:
            return None
        return None if done.returncode else done.stdout

    def _listed(self) -> list[str]:
        listing = self.git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        # A folder that a checkout around it ignores is a project of its own.
        if listing or (listing is not None and self.git("check-ignore", "-q", ".") is None):
            return [os.fsdecode(path).rstrip("/") for path in listing.split(b"\0") if path]
        return list(self._walk("", self._rules("", ".git/info/exclude")))

    def _walk(self, prefix: str, rules: list[tuple[str, GitIgnoreSpec]]) -> Iterator[str]:
        rules = self._rules(prefix, ".gitignore") + rules
        try:
            children = list(os.scandir(self.root / prefix))
        except OSError:
            return
        for child in children:
            path, is_folder = prefix + child.name, child.is_dir(follow_symlinks=False)
            verdicts = (spec.check_file(path[len(at) :] + "/" * is_folder).include for at, spec in rules)
            if child.name == ".git" or next((each for each in verdicts if each is not None), False):
                continue
            if is_folder and not os.path.lexists(f"{child.path}/.git"):
                yield from self._walk(path + "/", rules)
            else:
                yield path

    def _rules(self, prefix: str, name: str) -> list[tuple[str, GitIgnoreSpec]]:
        file = self.root / prefix / name
        if file.is_symlink() or not file.is_file():
            return []
        lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        return [(prefix, GitIgnoreSpec.from_lines(filter(_is_pattern, lines)))]


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed line, where pathspec raises."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True


def _showable(path: str) -> bool:
    """A name that is not UTF-8 could be neither shown nor stored."""
    return not path.startswith(TEMPORARY) and path.encode(errors="replace").decode() == path
