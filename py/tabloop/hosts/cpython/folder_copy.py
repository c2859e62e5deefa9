"""The worktree's copy in a folder, and what commands have changed there."""

import hashlib
import os
import shutil
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tabloop.hosts.sandbox import Changed, Files, is_cache

FILE, EXECUTABLE, SYMLINK = "100644", "100755", "120000"

# As git knows, a file can change again within the tick of its time stamp.
_TICK_NANOSECONDS = 2_000_000_000
_MAX_HASHED_BYTES = 200_000_000


class _Known(NamedTuple):
    info: os.stat_result
    mode: str
    digest: bytes | None
    seen_at: int


class FolderCopy:
    """Files are compared by their time stamps, and where those cannot tell by their content."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._known: dict[str, _Known] = {}
        root.mkdir()

    def update(self, written: Files, deleted: Sequence[str]) -> None:
        self.root.mkdir(exist_ok=True)
        for path in deleted:
            if self._has_folders_of(path):
                self._remove(path)
                with suppress(OSError):
                    for folder in PurePosixPath(path).parents[:-1]:
                        (self.root / folder).rmdir()
        for path, (mode, data) in written.items():
            # No file is written through a link.
            for folder in reversed(PurePosixPath(path).parents[:-1]):
                if (self.root / folder).is_symlink() or not (self.root / folder).is_dir():
                    self._remove(str(folder))
                    (self.root / folder).mkdir()
            self._remove(path)
            target = self.root / path
            if mode == SYMLINK and os.name != "nt":  # On Windows it is a plain file, as git leaves it.
                target.symlink_to(os.fsdecode(data))
            else:
                target.write_bytes(data)
                target.chmod(0o755 if mode == EXECUTABLE else 0o644)
            self._known[path] = _Known(target.lstat(), mode, hashlib.sha1(data).digest(), time.time_ns())

    def changes(self, settle: bool) -> dict[str, Changed | None]:
        known, caches = self._known, list[str]()
        folders = {str(folder) for path in known for folder in PurePosixPath(path).parents}
        found = dict(self._walk("", folders | known.keys(), caches))
        gone = known.keys() - found.keys()
        origins = {each.info.st_ino: path for path, each in known.items()}
        if gone:  # A file may have been moved into a cache.
            cached = (file for cache in caches for file in self._walk(cache))
            found |= {path: info for path, info in cached if _is_move(origins.get(info.st_ino), path, gone)}
        now = {path: self._look(path, info) for path, info in found.items()}
        changes: dict[str, Changed | None] = dict.fromkeys(sorted(gone))
        for path, each in now.items():
            if not _is_same(known.get(path), each):
                origin = origins.get(each.info.st_ino)
                intact = _is_same(known.get(origin or ""), each)
                # The system reuses a deleted file's number.
                origin = origin if intact or _is_move(origin, path, gone) else None
                changes[path] = Changed(each.mode, each.info.st_size, origin, intact)
        if settle:
            self._known = now
        return changes

    def read(self, path: str) -> bytes:
        target = self.root / path
        return os.fsencode(os.readlink(target)) if target.is_symlink() else target.read_bytes()  # noqa: PTH115

    def _look(self, path: str, info: os.stat_result) -> _Known:
        old, seen_at = self._known.get(path), time.time_ns()
        is_untouched = old and _stamp(old.info) == _stamp(info)
        if old and is_untouched and (old.seen_at - info.st_ctime_ns > _TICK_NANOSECONDS or not old.digest):
            return old
        if stat.S_ISLNK(info.st_mode):
            mode = SYMLINK
        elif stat.S_ISREG(info.st_mode):
            mode = (
                old.mode if old and os.name == "nt" else EXECUTABLE if info.st_mode & stat.S_IXUSR else FILE
            )
        else:
            return _Known(info, "", None, seen_at)
        try:
            digest = hashlib.sha1(self.read(path)).digest() if info.st_size <= _MAX_HASHED_BYTES else None
        except OSError:
            return _Known(info, "", None, seen_at)
        return _Known(info, mode, digest, seen_at)

    def _walk(
        self, start: str, known: set[str] | None = None, caches: list[str] | None = None
    ) -> Iterator[tuple[str, os.stat_result]]:
        """Everything but folders, from `start` down. Caches that are not `known` go into `caches` instead."""
        waiting = [start]
        while waiting:
            path = waiting.pop()
            with suppress(FileNotFoundError):  # A background command may be at work.
                if known is not None and caches is not None and is_cache(_name(path)) and path not in known:
                    caches.append(path)
                elif stat.S_ISDIR((info := (self.root / path).lstat()).st_mode):
                    prefix = path and path + "/"
                    waiting += sorted(
                        (prefix + each.name for each in (self.root / path).iterdir()), reverse=True
                    )
                elif path:
                    yield path, info

    def _has_folders_of(self, path: str) -> bool:
        folders = (self.root / folder for folder in PurePosixPath(path).parents[:-1])
        return all(folder.is_dir() and not folder.is_symlink() for folder in folders)

    def _remove(self, path: str) -> None:
        target = self.root / path
        if target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
            self._known = {each: old for each, old in self._known.items() if not each.startswith(f"{path}/")}
        else:
            target.unlink(missing_ok=True)
            self._known.pop(path, None)


def _is_move(origin: str | None, path: str, gone: set[str]) -> bool:
    return origin in gone and _name(origin or "") == _name(path)


def _is_same(old: _Known | None, new: _Known) -> bool:
    return old is new or bool(old and old.digest and (old.mode, old.digest) == (new.mode, new.digest))


def _stamp(info: os.stat_result) -> tuple[int, ...]:
    return info.st_ino, info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def _name(path: str) -> str:
    return path.rpartition("/")[2]
