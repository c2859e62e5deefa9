"""One author's uncommitted work: what they changed, and which versions they started from."""

import json
from bisect import bisect_left, insort
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from tabloop.errors import StorageError
from tabloop.forges.base import Entry
from tabloop.fs.branch import Version


@dataclass(frozen=True)
class Blob:
    data: bytes
    mode: str

    @cached_property
    def entry(self) -> Entry:
        return Entry.of(self.mode, self.data)


class Staged(NamedTuple):
    base: Version
    """What the change was made to. A commit merges it with whatever has become of that."""
    blob: Blob | None
    """None deletes."""
    message: str = ""

    @property
    def entry(self) -> Entry | None:
        return self.blob.entry if self.blob else None


def same(one: Entry | None, other: Entry | None) -> bool:
    """Forges disagree on the size of a submodule, and of a file in LFS, so size is left out."""
    return (one and one[:2]) == (other and other[:2])


class Draft:
    """Kept as records, one per path and kind, so that a run stores only what a step touched."""

    def __init__(self, records: Mapping[str, bytes]) -> None:
        self.files: dict[str, Staged] = {}
        self.paths: list[str] = []
        """The keys of `files`, sorted."""
        self.seen: dict[str, Version] = {}
        """The version that the author last read or wrote."""
        self.earlier: Mapping[str, Version] = {}
        """What the same author saw before this draft began."""
        self.shown: dict[str, Version] = {}
        """The other side of each conflict that was reported."""
        self._unsaved: set[str] = set()
        for key, record in records.items():
            self._restore(key, record)
        self._unsaved.clear()

    def stage(self, path: str, staged: Staged | None) -> None:
        if staged is None or same(staged.entry, staged.base.entry):
            if self.files.pop(path, None) is None:
                return
            del self.paths[bisect_left(self.paths, path)]
            self.show(path, None)
        else:
            if path not in self.files:
                insort(self.paths, path)
            self.files[path] = staged
        self._unsaved.add("file/" + path)

    def last_seen(self, path: str) -> Version | None:
        return self.seen.get(path) or self.earlier.get(path)

    def see(self, path: str, version: Version | None) -> None:
        self._note("seen/", self.seen, path, version)

    def show(self, path: str, version: Version | None) -> None:
        self._note("shown/", self.shown, path, version)

    def unsaved(self) -> dict[str, bytes | None]:
        return {key: self._record(key) for key in self._unsaved}

    def mark_saved(self, records: Mapping[str, bytes | None]) -> None:
        # One that changed again while it was being stored stays unsaved.
        self._unsaved -= {key for key, record in records.items() if record == self._record(key)}

    def _note(self, prefix: str, versions: dict[str, Version], path: str, version: Version | None) -> None:
        if versions.get(path) != version:
            self._unsaved.add(prefix + path)
            if version:
                versions[path] = version
            else:
                del versions[path]

    def _record(self, key: str) -> bytes | None:
        kind, _, path = key.partition("/")
        if kind != "file":
            version = (self.seen if kind == "seen" else self.shown).get(path)
            return json.dumps(version).encode() if version else None
        if not (staged := self.files.get(path)):
            return None
        header = json.dumps([staged.base, staged.entry, staged.message]).encode()
        return header + b"\n" + (staged.blob.data if staged.blob else b"")

    def _restore(self, key: str, record: bytes) -> None:
        kind, _, path = key.partition("/")
        header, _, data = record.partition(b"\n")
        try:
            if kind != "file":
                (self.see if kind == "seen" else self.show)(path, _version(json.loads(header)))
                return
            base, entry, message = json.loads(header)
            staged = Staged(_version(base), Blob(data, entry[0]) if entry else None, message)
            if entry and staged.entry != Entry(*entry):
                raise ValueError("its content does not match its hash")
        except (ValueError, TypeError) as error:
            raise StorageError(
                f"The stored change to {path} is damaged ({error}). Start a new run."
            ) from None
        self.stage(path, staged)


def _version(stored: Any) -> Version:
    commit, entry = stored
    return Version(commit, Entry(*entry) if entry else None)
