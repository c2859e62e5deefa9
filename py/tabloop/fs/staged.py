"""Uncommitted changes, and the JSON in which a run's log records them."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict

from tabloop.forges.base import Entry
from tabloop.fs.content import Blob, Version


class StagedFile(NamedTuple):
    """An uncommitted change to one path."""

    base: Version
    """What the change was made to. A commit merges it with whatever has become of that."""
    blob: Blob | None
    """None deletes."""
    messages: tuple[str, ...] = ("",)
    """The commit message that came with each write to it, or "" for one that came without."""
    moved_from: str | None = None

    @property
    def entry(self) -> Entry | None:
        return self.blob.entry if self.blob else None

    @property
    def fingerprint(self) -> str:
        """What a commit's intent knows this change by."""
        return f"{self.entry.mode} {self.entry.sha}" if self.entry else "deleted"


class StagedRecord(TypedDict):
    """A `StagedFile` as JSON. Its content is named by the SHA in `entry`."""

    base: Any
    entry: Any
    messages: list[str]
    moved_from: str | None


class Records(TypedDict, total=False):
    """A worktree's state as JSON, by path; or the part of it that changed, where None removes a path."""

    staged: dict[str, StagedRecord | None]
    set_aside: dict[str, StagedRecord | None]
    merge_bases: dict[str, Any]
    conflict_sides: dict[str, Any]


def origins(files: Mapping[str, StagedFile]) -> dict[str, str]:
    """Old paths by new, of the moved files whose old path is empty or holds another moved file."""
    targets = {
        source: path
        for path, staged in files.items()
        if staged.blob
        and (source := staged.moved_from)
        and source in files
        and files[source].base.entry
        and (files[source].moved_from or not files[source].blob)
    }
    return {path: source for source, path in targets.items()}


def find_moves(files: Mapping[str, StagedFile]) -> dict[str, str]:
    """The `origins` that are shown and merged as moves. One onto a deleted file would hide that deletion."""
    moves = origins(files)
    while True:
        sources = set(moves.values())
        whole = {
            path: source
            for path, source in moves.items()
            if (path in sources or not files[path].base.entry) and (source in moves or not files[source].blob)
        }
        if whole == moves:
            return moves
        moves = whole


def count_changes(records: Records) -> int:
    """How many changes `Worktree.changes` would list, without opening the repository."""
    files = {path: from_record(record, b"") for path, record in records.get("staged", {}).items() if record}
    return len(files) - sum(not files[source].blob for source in find_moves(files).values())


def from_record(record: StagedRecord, data: bytes) -> StagedFile:
    blob = Blob(data, record["entry"][0]) if record["entry"] else None
    return StagedFile(Version.parse(record["base"]), blob, tuple(record["messages"]), record["moved_from"])


def as_record(staged: StagedFile) -> StagedRecord:
    return {
        "base": version_as_json(staged.base),
        "entry": list(staged.entry) if staged.entry else None,
        "messages": list(staged.messages),
        "moved_from": staged.moved_from,
    }


def version_as_json(version: Version | None) -> Any:
    return version and [version.commit, list(version.entry) if version.entry else None]
