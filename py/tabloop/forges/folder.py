"""A folder on this machine. To commit is to write the files; git's own history is only ever read."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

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
)
from tabloop.forges.folder_reading import MAX_HASHED_BYTES, TEMPORARY, Folder
from tabloop.forges.folder_writing import in_the_way, write_edits
from tabloop.forges.journal import Journal, Record
from tabloop.hosts.store import Store

UNDOABLE_COMMITS = 50


class FolderForge(Forge):
    cacheable = False
    keeps_history = False

    def __init__(self, path: str | Path, store: Store) -> None:
        root = Path(path).expanduser().resolve()
        self.location = {"forge": "folder", "path": str(root)}
        self._folder, self._store = Folder(root), store
        self._prefix = f"folder/{_digest(root)}/"
        self._journal = Journal(store, self._prefix)
        self._tree: Tree = {}

    async def describe(self) -> Repository:
        root = self._folder.root
        if not root.is_dir():
            raise NotFound(f"{root} is not a folder. Check the path, or create it first.")
        return Repository(root.name, "disk", can_push=True, private=True)

    async def head(self, branch: str) -> str:
        """A hash of what the folder holds now."""
        self._tree = await asyncio.to_thread(self._folder.scan)
        return _digest(self._tree)

    async def tree(self, commit: str) -> Tree:
        """The folder keeps no past, so this is what `head` last found."""
        return self._tree

    async def blobs(
        self, commit: str, wanted: Mapping[str, Entry]
    ) -> AsyncIterator[dict[str, bytes | TabloopError]]:
        for path, entry in wanted.items():
            yield {entry.sha: await self._blob(path, entry)}

    def check_write(self, path: str) -> None:
        if path.startswith(TEMPORARY):
            raise Denied(f"Names that start with {TEMPORARY} are tabloop's own. Choose another.")
        if path in self._tree and self._tree[path].mode == SUBMODULE:
            raise Denied(f"{path} is a repository of its own. Change it with git.")
        unlisted = {other for other in in_the_way(self._folder, path) if other not in self._tree}
        # One that is merely new is listed by now, and will show as a conflict.
        if unlisted and (hidden := unlisted - self._folder.scan().keys()):
            raise Denied(
                f"{min(hidden)} exists but is hidden, like all that git ignores, so {path} cannot be "
                "written. Choose another path, or change it by hand."
            )

    async def commit(
        self, branch: str, parent: str | None, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit:
        for edit in edits:
            self.check_write(edit.path)
        record = Record.of(Commit("", message, branch, self._folder.root.name, parent), edits)
        undo = [await self._blob(e.path, e.replaces) for e in edits if e.replaces]
        blobs = [data for data in [*undo, *(edit.data for edit in edits)] if isinstance(data, bytes)]
        await on_intent({"sha": record.commit.sha})
        # With all of it in the store, `find_commit` can finish what a crash cuts short.
        await self._store.write(self._journal.writes(record, blobs) | {self._unfinished(record): b"1"})
        await self._write(record, edits)
        return record.commit

    async def find_commit(self, intent: Intent) -> Commit | None:
        if not (record := await self._journal.record(intent["sha"])):
            return None
        if await self._store.get([self._unfinished(record)]) != [None]:
            remaining = []
            for path, (before, after) in record.difference.items():
                if self._folder.entry(path) != after:
                    data = await self._blob(path, after) if after else None
                    if isinstance(data, TabloopError):
                        raise data
                    remaining.append(Edit(path, data, after.mode if after else "", before))
            try:
                await self._write(record, remaining)
            except BranchMoved:
                return None  # someone has edited since, so the changes must be merged and committed anew
        return record.commit

    async def log(self, commit: str, path: str, limit: int) -> list[Commit]:
        """From git in a checkout, and otherwise what tabloop itself wrote."""
        options = ["-z", f"-{limit}", "--no-show-signature", "--format=%H%n%an%n%aI%n%B", "--", path or "."]
        if output := await asyncio.to_thread(self._folder.git, "--literal-pathspecs", "log", *options):
            fields = (each.split("\n", 3) for each in output.decode(errors="replace").split("\0") if each)
            return [Commit(sha, text.strip(), author=author, date=date) for sha, author, date, text in fields]
        return [record.commit for record in await self._journal.records() if record.touches(path)][:limit]

    async def difference(self, sha: str) -> tuple[Commit, Difference]:
        return await self._journal.find(sha)

    async def _blob(self, path: str, entry: Entry) -> bytes | TabloopError:
        """Whatever the path has come to lead to, only content with the listed hash is ever returned."""
        try:
            if entry.size <= MAX_HASHED_BYTES and blob_sha(data := self._folder.read(path)) == entry.sha:
                return data
        except OSError as error:
            return Denied(f"Cannot read {path}: {error.strerror}. Check its permissions.")
        with suppress(StorageError):
            if isinstance(kept := (await self._journal.blobs({path: entry}))[entry.sha], bytes):
                return kept
        return BranchMoved(f"{path} keeps changing on disk. Try again when it is quiet.")

    async def _write(self, record: Record, edits: Sequence[Edit]) -> None:
        try:
            async with self._store.lock(str(self._folder.root)):
                write_edits(self._folder, edits)  # with no await inside, a stop cannot cut it in two
        except TabloopError as error:
            await self._store.write(dict.fromkeys([self._journal.key(record), self._unfinished(record)]))
            if isinstance(error, Busy):
                raise BranchMoved(str(error)) from None
            raise
        with suppress(StorageError):  # the files are written, and `find_commit` would see that
            await self._store.write({self._unfinished(record): None})
            await self._journal.prune(UNDOABLE_COMMITS)

    def _unfinished(self, record: Record) -> str:
        return f"{self._prefix}unfinished/{record.commit.sha}"


def _digest(value: object) -> str:
    return hashlib.sha1(ascii(value).encode(), usedforsecurity=False).hexdigest()
