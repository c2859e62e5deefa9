"""A folder on this machine. To commit is to write the files; git's own history is only ever read."""

import asyncio
import hashlib
import json
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tabloop.errors import Busy, Denied, NotFound, StorageError, TabloopError
from tabloop.forges.base import (
    SUBMODULE,
    BranchMoved,
    Commit,
    Difference,
    Edit,
    Entry,
    Forge,
    Intent,
    OnIntent,
    Repository,
    Tree,
    blob_sha,
    parents,
)
from tabloop.forges.disk import MAX_HASHED_BYTES, TEMPORARY, Disk, Permissions
from tabloop.forges.journal import CommitRecord, Journal
from tabloop.hosts.store import Store
from tabloop.text import decode

if TYPE_CHECKING:
    from tabloop.forges.history import History

UNDOABLE_COMMITS = 50


class FolderForge(Forge):
    """A folder as a `Forge`. Its commits are kept in a journal, to undo them and to finish a killed one."""

    cacheable = False
    keeps_history = False

    def __init__(self, path: str | Path, store: Store) -> None:
        root = Path(path).expanduser().resolve()
        self.root = str(root)
        self.location = {"forge": "folder", "path": str(root)}
        self._disk, self._store = Disk(root), store
        self._prefix = f"folder/{_digest(root)}/"
        self._journal = Journal(store, self._prefix)
        self._tree: Tree = {}

    async def describe(self) -> Repository:
        root = self._disk.root
        if not root.is_dir():
            raise NotFound(f"{root} is not a folder. Check the path, or create it first.")
        return Repository(root.name, "disk", can_push=True, private=True)

    async def head(self, branch: str) -> str:
        """A hash of what the folder holds now."""
        self._tree = await asyncio.to_thread(self._disk.scan)
        return _digest(self._tree)

    async def tree(self, commit: str) -> Tree:
        """The tree that `head` last scanned, whatever `commit` is: a folder has no older versions."""
        return self._tree

    async def blobs(
        self, commit: str, wanted: Mapping[str, Entry]
    ) -> AsyncIterator[dict[str, bytes | TabloopError]]:
        for path, entry in wanted.items():
            yield {entry.sha: await self._blob(path, entry)}

    def still_has(self, path: str, entry: Entry) -> bool:
        return self._disk.entry(path) == entry

    def check_write(self, path: str) -> None:
        if any(name.startswith(TEMPORARY) for name in path.split("/")):
            raise Denied(f"Names that start with {TEMPORARY} are tabloop's own. Choose another.")
        if path in self._tree and self._tree[path].mode == SUBMODULE:
            raise Denied(f"{path} is a repository of its own. Change it with git.")
        unlisted = {other for other in self._disk.in_the_way(path) if other not in self._tree}
        # A file that is only newer than the last scan is not hidden. It will show as a conflict.
        if unlisted and (hidden := self._disk.hidden(unlisted)):
            raise Denied(
                f"{min(hidden)} exists but is hidden, like all that git ignores, so {path} cannot be "
                "written. Choose another path, or change it by hand."
            )

    async def commit(
        self, branch: str, parent: str | None, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit:
        for edit in edits:
            self.check_write(edit.path)
        record = CommitRecord.of(Commit("", message, branch, self._disk.root.name, parent), edits)
        undo = [await self._blob(e.path, e.replaces) for e in edits if e.replaces]
        blobs = [data for data in [*undo, *(edit.data for edit in edits)] if isinstance(data, bytes)]
        await on_intent({"sha": record.commit.sha})
        before = self._disk.permissions(edit.path for edit in edits)
        after = _inherited(before, edits)
        # Store the whole commit before writing files, so that `find_commit` can finish it after a crash.
        unfinished = {self._unfinished(record): json.dumps([before, after]).encode()}
        await self._store.write(self._journal.writes(record, blobs) | unfinished)
        moved = _moved_folders(self._tree, edits)
        await self._write(record, edits, after)
        for old, new in moved.items():
            self._disk.move_ignored(old, new)
        return await self._mark_finished(record)

    async def find_commit(self, intent: Intent) -> Commit | None:
        """Look the commit up in the journal. One that was interrupted is finished, or rolled back."""
        if not (record := await self._journal.record(intent["sha"])):
            return None
        [unfinished] = await self._store.get([self._unfinished(record)])
        if unfinished is None:
            return record.commit
        # Storage format 1 kept no permissions.
        now = self._disk.permissions(record.difference)
        old_permissions, new_permissions = (now, now) if unfinished == b"1" else json.loads(unfinished)
        to_finish: Difference = {}
        to_take_back: Difference = {}
        is_disputed = False
        for path, (before, after) in record.difference.items():
            if (entry := self._disk.entry(path)) == after:
                to_take_back[path] = after, before
            elif entry == before:
                to_finish[path] = before, after
            elif not (after and self._disk.was_written(path, record.commit.sha)):
                is_disputed = True
        with suppress(BranchMoved):
            if not is_disputed:
                await self._write(record, await self._edits(to_finish), new_permissions)
                return await self._mark_finished(record)
            # Someone edited a file that was still to be changed. The caller merges and commits anew.
            await self._write(record, await self._edits(to_take_back), old_permissions)
        await self._forget(record)
        return None

    async def log(self, commit: str, path: str, limit: int) -> list[Commit]:
        """Git's log in a checkout, and otherwise the commits in the journal."""
        options = ["-z", f"-{limit}", "--no-show-signature", "--format=%H%n%an%n%aI%n%B", "--", path or "."]
        if output := await asyncio.to_thread(self._disk.git, "--literal-pathspecs", "log", *options):
            fields = (decode(each).split("\n", 3) for each in output.split(b"\0") if each)
            return [Commit(sha, text.strip(), author=author, date=date) for sha, author, date, text in fields]
        return [record.commit for record in await self._journal.records() if record.touches(path)][:limit]

    def history(self) -> "History":
        from tabloop.forges.folder_history import CheckoutHistory, JournalHistory

        is_in_git = self._disk.git("ls-tree", "--name-only", "HEAD")
        return CheckoutHistory(self, self._disk) if is_in_git else JournalHistory(self, self._journal)

    async def difference(self, sha: str) -> tuple[Commit, Difference]:
        return await self._journal.find(sha)

    async def _blob(self, path: str, entry: Entry) -> bytes | TabloopError:
        """The content with the hash of `entry`, from the disk or else from the journal."""
        try:
            if entry.size <= MAX_HASHED_BYTES and blob_sha(data := self._disk.read(path)) == entry.sha:
                return data
        except OSError as error:
            return Denied(f"Cannot read {path}: {error.strerror}. Check its permissions.")
        with suppress(StorageError):
            if isinstance(kept := (await self._journal.blobs({path: entry}))[entry.sha], bytes):
                return kept
        return BranchMoved(f"{path} keeps changing on disk. Try again when it is quiet.")

    async def _edits(self, difference: Difference) -> list[Edit]:
        edits = []
        for path, (before, after) in difference.items():
            data = await self._blob(path, after) if after else None
            if isinstance(data, TabloopError):
                raise data
            edits.append(Edit(path, data, after.mode if after else "", before))
        return edits

    async def _write(self, record: CommitRecord, edits: Sequence[Edit], permissions: Permissions) -> None:
        try:
            async with self._store.lock(str(self._disk.root)):
                # This is synchronous, so that cancelling cannot interrupt it.
                self._disk.write(edits, permissions, record.commit.sha)
        except TabloopError as error:
            await self._forget(record)
            if isinstance(error, Busy):
                raise BranchMoved(str(error)) from None
            raise

    async def _mark_finished(self, record: CommitRecord) -> Commit:
        with suppress(StorageError):  # the files are written, and `find_commit` would see that
            await self._store.write({self._unfinished(record): None})
            await self._journal.prune(UNDOABLE_COMMITS)
        return record.commit

    async def _forget(self, record: CommitRecord) -> None:
        await self._store.write(dict.fromkeys([self._journal.key(record), self._unfinished(record)]))

    def _unfinished(self, record: CommitRecord) -> str:
        return f"{self._prefix}unfinished/{record.commit.sha}"


def _inherited(before: Permissions, edits: Sequence[Edit]) -> Permissions:
    """`before`, with the permissions of each moved file and its folders given to their new paths."""
    after = dict(before)
    for source, path in _moves(edits):
        if source in before:
            after[path] = before[source]
            for new, old in zip(parents(path), parents(source), strict=False):
                if old in before:
                    after[new] = before[old]
    return after


def _moves(edits: Sequence[Edit]) -> Iterator[tuple[str, str]]:
    """Yield the old and the new path of each moved file."""
    # A new file with the content of a deleted one counts as moved too, as when a move is undone.
    deleted = {edit.replaces: edit.path for edit in edits if edit.data is None}
    for edit in edits:
        source = edit.moved_from
        if not (source or edit.replaces) and edit.data and deleted:
            source = deleted.get(Entry.of(edit.mode, edit.data))
        if source:
            yield source, edit.path


def _moved_folders(tree: Tree, edits: Sequence[Edit]) -> dict[str, str]:
    """The new path of each folder that `edits` empty by moving its files to one new folder."""
    targets = defaultdict[str, set[str]](set)
    for source, path in _moves(edits):
        for old in parents(source):
            inside = source[len(old) :]
            targets[old].add(path.removesuffix(inside) if path.endswith(inside) else "")
    if not targets:
        return {}
    remaining = {*tree, *(e.path for e in edits)} - {e.path for e in edits if e.data is None}
    before, after = ({folder for path in paths for folder in parents(path)} for paths in (tree, remaining))
    only = {old: min(news) for old, news in sorted(targets.items()) if len(news) == 1}
    return {old: new for old, new in only.items() if new and old not in after and new not in before}


def _digest(value: object) -> str:
    return hashlib.sha1(ascii(value).encode(), usedforsecurity=False).hexdigest()
