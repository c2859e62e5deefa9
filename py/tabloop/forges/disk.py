"""A folder's files: reading them as git would see them, and writing them so that a crash loses nothing."""

import hashlib
import os
import stat
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from tabloop.errors import Denied, TabloopError
from tabloop.forges.base import (
    EXECUTABLE,
    FILE,
    SUBMODULE,
    SYMLINK,
    BranchMoved,
    Edit,
    Entry,
    Tree,
    blob_sha,
    parents,
)
from tabloop.forges.ignore import IgnoreRules

MAX_HASHED_BYTES = 100_000_000
TEMPORARY = ".tabloop-writing-"

# Cache a hash only for a file older than this. Timestamps are coarse, and could hide a newer change.
_SETTLED_NANOSECONDS = 3 * 10**9

Permissions = Mapping[str, Sequence[int]]
"""The permission bits, user and group, by path."""


class Disk:
    """The files under `root`. No link is followed, and what git ignores is hidden."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._hashed: dict[str, tuple[tuple[int, ...], Entry]] = {}
        self._listing: tuple[int, set[str]] | None = None
        """When `hidden` listed the folder, and what it found. Each scan forgets it."""

    def scan(self) -> Tree:
        """Every file that is not hidden."""
        self._listing = None

        @cache
        def is_real(folder: str) -> bool:
            return not folder or (
                is_real(folder.rpartition("/")[0]) and not (self.root / folder).is_symlink()
            )

        # Git goes on listing a tracked file after its folder has been replaced by a link.
        paths = {path for path in self._listed() if _showable(path) and is_real(path.rpartition("/")[0])}
        return {path: entry for path in sorted(paths) if (entry := self.entry(path))}

    def hidden(self, paths: set[str]) -> set[str]:
        """Those of these existing paths that a scan leaves out.

        The last listing is reused unless one of the paths has changed since.
        """
        if self._listing is None or any(self._changed_since(path, self._listing[0]) for path in paths):
            self._listing = time.time_ns(), set(filter(_showable, self._listed()))
        return {path for path in paths if path not in self._listing[1] or not self.entry(path)}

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
        """A file's content. For a symlink, the target's path: it is never followed."""
        file = self.root / path
        if file.is_symlink():
            return os.readlink(os.fsencode(file))  # noqa: PTH115 - Path would tidy the target
        return file.read_bytes() if file.is_file() else b""

    def git(self, *arguments: str) -> bytes | None:
        """Git's output, or None where it fails or is not installed."""
        # Drop these variables: inside a git hook, they point at the hook's repository.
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

    def in_the_way(self, path: str) -> Iterator[str]:
        """Yield the existing paths that block a new file at `path`: itself, a parent or a folder's files."""
        for step in reversed([path, *parents(path)]):
            if not os.path.lexists(self.root / step):
                break
            if not _is_folder(self.root / step):
                yield step
                return
        else:
            for inside in (self.root / path).rglob("*"):
                if not (_is_folder(inside) or _is_temporary(inside.name)):
                    yield inside.relative_to(self.root).as_posix()
        # Catches what is special to one system, such as a drive letter or a junction on Windows.
        if not (self.root / path).resolve().is_relative_to(self.root):
            raise Denied(f"{path} leads out of the folder. Choose another path.")

    def permissions(self, paths: Iterable[str]) -> Permissions:
        """The permissions of the regular files at `paths`, and of the folders above them."""
        found = {}
        for path in paths:
            for step in (path, *parents(path)):
                with suppress(OSError):
                    status = (self.root / step).lstat()
                    if (stat.S_ISREG if step == path else stat.S_ISDIR)(status.st_mode):
                        found[step] = (status.st_mode, status.st_uid, status.st_gid)
        return found

    def write(self, edits: Sequence[Edit], permissions: Permissions, name: str) -> None:
        """Apply `edits`, giving the new files and folders `permissions`. `name` is for `was_written`.

        All content goes to temporary files first, so a full disk changes nothing. Deletions come last,
        so a moved file is never missing from both places.
        """
        deletions = {edit.path for edit in edits if edit.data is None}
        folders = ["", *{each for edit in edits for each in parents(edit.path)}]
        try:
            self._remove_temporary(folders)
            ready = {e.path: self._prepare(e, e.data, permissions) for e in edits if e.data is not None}
            self._check_unchanged(edits)
            with suppress(PermissionError):  # The marker is optional; `was_written` reads it.
                (self.root / (TEMPORARY + name)).touch()
            # Where a file becomes a folder, or the reverse, the deletion has to come first.
            blockers = {path: deletions.intersection(self.in_the_way(path)) for path in ready}
            for path in sorted(ready, key=lambda path: bool(blockers[path])):
                for blocker in blockers[path] & deletions:
                    self._delete(blocker)
                    deletions.remove(blocker)
                self._place(ready[path], path, permissions)
            for path in sorted(deletions):
                self._delete(path)
        except OSError as error:
            raise TabloopError(
                f"Cannot write in {self.root}: {error.strerror}. The changes are still staged. "
                "Check the permissions and the free space, then commit again."
            ) from error
        finally:
            with suppress(OSError):
                self._remove_temporary(folders)

    def move_ignored(self, old: str, new: str) -> None:
        """Move what git ignores from one folder to another, as `git mv` does.

        A file stays if its new path is taken, or would not be ignored: it may hold a secret.
        """
        rules = IgnoreRules()
        rules.add("", _rules_in(self.root / ".git/info/exclude"))
        for folder in ("", *parents(new)):
            rules.add(folder, _rules_in(self.root / folder / ".gitignore"))
        # Git knows more rules: the user's own, and those above the root. As in `_listed`, it is not
        # asked where an enclosing repository ignores this whole folder.
        ask_git = self.git("check-ignore", "-q", ".") is None

        def move(old: str, new: str) -> None:
            if not self._is_real(old) or (os.path.lexists(self.root / new) and not self._is_real(new)):
                return
            rules.add(new, _rules_in(self.root / new / ".gitignore"))
            for child in sorted((self.root / old).iterdir()):
                target = f"{new}/{child.name}"
                named = target + "/" * _is_folder(child)
                if not os.path.lexists(self.root / target) and (
                    rules.ignores(named) or (ask_git and self.git("check-ignore", "--", named))
                ):
                    with suppress(OSError):
                        self._place(child, target, {})
                elif _is_folder(child):
                    move(f"{old}/{child.name}", target)
            with suppress(OSError):
                (self.root / old).rmdir()

        with suppress(OSError, Denied):
            move(old, new)
            for parent in parents(old):
                (self.root / parent).rmdir()

    def was_written(self, path: str, name: str) -> bool:
        """Whether the `write` of this name, which was killed, had put its file at `path` by then."""
        waiting = (self.root / folder / _temporary_name(path) for folder in ("", *parents(path)))
        return (self.root / (TEMPORARY + name)).exists() and not any(map(os.path.lexists, waiting))

    def _listed(self) -> list[str]:
        listing = self.git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        # Use git's listing, unless an enclosing repository ignores this whole folder.
        if listing or (listing is not None and self.git("check-ignore", "-q", ".") is None):
            return [os.fsdecode(path).rstrip("/") for path in listing.split(b"\0") if path]
        rules = IgnoreRules()
        rules.add("", _rules_in(self.root / ".git/info/exclude"))
        return list(self._walk("", rules))

    def _walk(self, prefix: str, rules: IgnoreRules) -> Iterator[str]:
        try:
            children = list(os.scandir(self.root / prefix))
        except OSError:
            return
        rules.add(prefix.removesuffix("/"), _rules_in(self.root / prefix / ".gitignore"))
        for child in children:
            path, is_folder = prefix + child.name, child.is_dir(follow_symlinks=False)
            if child.name == ".git" or rules.ignores(path + "/" * is_folder):
                continue
            if is_folder and not os.path.lexists(f"{child.path}/.git"):
                yield from self._walk(path + "/", rules)
            else:
                yield path

    def _changed_since(self, path: str, nanoseconds: int) -> bool:
        try:
            return (self.root / path).lstat().st_ctime_ns >= nanoseconds
        except OSError:
            return True

    def _is_real(self, folder: str) -> bool:
        """Whether `folder` exists, and is reached through no link."""
        return all(_is_folder(self.root / each) for each in (folder, *parents(folder)))

    def _nearest_folder(self, path: str) -> Path:
        return self.root / next(filter(self._is_real, parents(path)), "")

    def _prepare(self, edit: Edit, data: bytes, permissions: Permissions) -> Path:
        """Write a temporary file near the target, since a rename cannot cross into a mounted folder."""
        folder = self._nearest_folder(edit.path)
        _check_writable(folder)
        temporary = folder / _temporary_name(edit.path)
        if edit.mode == SYMLINK:
            temporary.symlink_to(os.fsdecode(data))
            return temporary
        executable, kept = edit.mode == EXECUTABLE, permissions.get(edit.path)
        kept = kept if kept and stat.S_ISREG(kept[0]) else None
        temporary.touch(0o600 if kept else 0o777 if executable else 0o666, exist_ok=False)
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            if kept:
                bits, user, group = kept
                if executable != bool(bits & 0o100):
                    bits = bits | (bits & 0o444) >> 2 if executable else bits & ~0o111
                _set_permissions(temporary, bits, user, group)
            os.fsync(file.fileno())
        return temporary

    def _check_unchanged(self, edits: Sequence[Edit]) -> None:
        replaced = {edit.path for edit in edits if edit.replaces}
        for edit in edits:
            unexpected = any(other not in replaced for other in self.in_the_way(edit.path))
            if unexpected or (edit.replaces and self.entry(edit.path) != edit.replaces):
                raise BranchMoved(f"{edit.path} has just changed on disk. Try again.")
            _check_writable(self._nearest_folder(edit.path))

    def _place(self, temporary: Path, path: str, permissions: Permissions) -> None:
        # Where case is ignored, a link placed a moment ago as "A" would carry "a/b" out of the folder.
        if any((self.root / parent).is_symlink() for parent in parents(path)):
            raise Denied(f"{path} would be written through a symbolic link. Choose another path.")
        target = self.root / path
        if _is_folder(target):
            for empty in [*sorted(target.rglob("*"), reverse=True), target]:
                empty.rmdir()
        for parent in reversed(list(parents(path))):
            if not (self.root / parent).is_dir():
                (self.root / parent).mkdir()
                if (kept := permissions.get(parent)) and stat.S_ISDIR(kept[0]):
                    _set_permissions(self.root / parent, *kept)
        temporary.replace(target)

    def _remove_temporary(self, folders: list[str]) -> None:
        for folder in filter(self._is_real, folders):
            for file in (self.root / folder).glob(TEMPORARY + "*"):
                file.unlink()

    def _delete(self, path: str) -> None:
        (self.root / path).unlink()
        with suppress(OSError):  # stops at the first folder that still holds something
            for parent in parents(path):
                (self.root / parent).rmdir()


def _set_permissions(path: Path, bits: int, user: int, group: int) -> None:
    # Set the user and the group separately: only root may change the user, but the group may still work.
    for owner in ((user, -1), (-1, group)):
        with suppress(OSError, AttributeError):  # Windows has no chown.
            os.chown(path, *owner)
    path.chmod(stat.S_IMODE(bits))


def _check_writable(folder: Path) -> None:
    if not os.access(folder, os.W_OK):
        raise Denied(f"{folder} is read-only, so nothing was written. Fix that, then commit again.")


def _temporary_name(path: str) -> str:
    return TEMPORARY + blob_sha(os.fsencode(path))


def _is_temporary(path: str) -> bool:
    return path.rpartition("/")[2].startswith(TEMPORARY)


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def _rules_in(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() and not file.is_symlink() else b""


def _showable(path: str) -> bool:
    """False for our temporary files, and for names that are not UTF-8, which cannot be shown or stored."""
    return not _is_temporary(path) and path.encode(errors="replace").decode() == path
