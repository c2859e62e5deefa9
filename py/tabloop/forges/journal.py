"""Commit history for folders and the browser workspace, kept in the store."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import NamedTuple

from tabloop.errors import NotFound, StorageError, TabloopError
from tabloop.forges.base import Commit, Difference, Edit, Entry, blob_sha
from tabloop.hosts.store import Store


class CommitRecord(NamedTuple):
    """A commit, with each changed path's entry before and after."""

    commit: Commit
    difference: Difference

    @classmethod
    def of(cls, commit: Commit, edits: Sequence[Edit]) -> "CommitRecord":
        """Make the record of `edits`, filling in the commit's date and a SHA computed from the rest."""
        difference: Difference = {
            edit.path: (edit.replaces, None if edit.data is None else Entry.of(edit.mode, edit.data))
            for edit in edits
        }
        date = datetime.now(UTC).isoformat(timespec="microseconds")
        sha = hashlib.sha1(repr((commit, date, difference)).encode(), usedforsecurity=False).hexdigest()
        return cls(replace(commit, sha=sha, date=date), difference)

    def touches(self, path: str) -> bool:
        return not path or any(each == path or each.startswith(path + "/") for each in self.difference)


class Journal:
    """Stores commits with their changed files, for forges that have no history of their own."""

    def __init__(self, store: Store, prefix: str) -> None:
        self._store = store
        self._commits, self._blobs = f"{prefix}commit/", f"{prefix}blob/"

    def key(self, record: CommitRecord) -> str:
        return self._commits + record.commit.sha

    def writes(self, record: CommitRecord, blobs: Sequence[bytes]) -> dict[str, bytes]:
        """The store entries for `record`. The caller writes them, in one transaction with its own."""
        encoded = json.dumps([asdict(record.commit), record.difference]).encode()
        return {self.key(record): encoded} | {self._blobs + blob_sha(b): b for b in blobs}

    async def record(self, sha: str) -> CommitRecord | None:
        [stored] = await self._store.get([self._commits + sha])
        return _decode(stored) if stored else None

    async def find(self, sha: str) -> CommitRecord:
        """The record with this SHA or SHA prefix. Raises `NotFound` unless exactly one matches."""
        found = await self._store.scan(self._commits + sha) if len(sha) >= 7 else {}
        if len(found) != 1:
            raise NotFound(f"tabloop has no record of making a commit {sha[:40]} here. Check the SHA.")
        return _decode(*found.values())

    async def blobs(self, wanted: Mapping[str, Entry]) -> dict[str, bytes | TabloopError]:
        stored = await self._store.get([self._blobs + entry.sha for entry in wanted.values()])
        return {
            entry.sha: data
            if data is not None and blob_sha(data) == entry.sha
            else StorageError(f"The stored copy of {path} is lost or damaged. Delete it and write it again.")
            for (path, entry), data in zip(wanted.items(), stored, strict=True)
        }

    async def records(self) -> list[CommitRecord]:
        """Newest first."""
        stored = await self._store.scan(self._commits)
        return sorted(map(_decode, stored.values()), key=lambda record: record.commit.date, reverse=True)

    async def prune(self, keep: int) -> None:
        """Forget all but the newest `keep` commits."""
        records = await self.records()
        if old := records[keep:]:
            unused = [self._blobs + sha for sha in _shas(old) - _shas(records[:keep])]
            await self._store.write(dict.fromkeys([*map(self.key, old), *unused]))


def _shas(records: Sequence[CommitRecord]) -> set[str]:
    return {
        entry.sha for record in records for sides in record.difference.values() for entry in sides if entry
    }


def _decode(stored: bytes) -> CommitRecord:
    commit, difference = json.loads(stored)
    return CommitRecord(
        Commit(**commit),
        {path: (old and Entry(*old), new and Entry(*new)) for path, (old, new) in difference.items()},
    )
