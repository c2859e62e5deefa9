"""A repository that lives in the store alone, so that the app works with no account anywhere."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from importlib.resources import files as package_files

from tabloop.errors import Busy, NotFound, TabloopError, Transient
from tabloop.forges.base import (
    FILE,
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
)
from tabloop.forges.journal import CommitRecord, Journal
from tabloop.hosts.retry import retrying
from tabloop.hosts.store import Store

_PREFIX = "workspace/"
_HEAD, _TREE = f"{_PREFIX}head", f"{_PREFIX}tree"
_NAME, _BRANCH = "Browser workspace", "main"


class WorkspaceForge(Forge):
    """The browser workspace: files and history that exist only in the store."""

    cacheable = False

    def __init__(self, store: Store, files: Mapping[str, str | bytes] | None = None) -> None:
        """A new workspace starts with `files`, or with the sample project."""
        self.location = {"forge": "workspace"}
        self._store, self._first_files = store, files
        self._journal = Journal(store, _PREFIX)

    async def describe(self) -> Repository:
        await retrying(self._seed)
        return Repository(
            _NAME, _BRANCH, can_push=True, private=True, description="Kept in this browser only"
        )

    async def head(self, branch: str) -> str | None:
        if branch != _BRANCH:
            raise NotFound(f"The workspace has no branch {branch}. It has only {_BRANCH}.")
        [head] = await self._store.get([_HEAD])
        return head.decode() if head else None

    async def tree(self, commit: str) -> Tree:
        head, stored = await self._store.get([_HEAD, _TREE])
        tree = {path: Entry(*entry) for path, entry in json.loads(stored or b"{}").items()}
        async for record in self._history((head or b"").decode()):
            if record.commit.sha == commit:
                return tree
            _update(tree, {path: before for path, (before, _) in record.difference.items()})
        raise NotFound(f"The workspace has no commit {commit}. Refresh, then retry.")

    async def blobs(
        self, commit: str, wanted: Mapping[str, Entry]
    ) -> AsyncIterator[dict[str, bytes | TabloopError]]:
        yield await self._journal.blobs(wanted)

    async def commit(
        self, branch: str, parent: str | None, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit:
        record = CommitRecord.of(Commit("", message, branch, _NAME, parent), edits)
        await on_intent({"sha": record.commit.sha})
        await self._append(record, edits)
        return record.commit

    async def find_commit(self, intent: Intent) -> Commit | None:
        record = await self._journal.record(intent["sha"])
        return record.commit if record else None

    async def log(self, commit: str, path: str, limit: int) -> list[Commit]:
        commits = []
        async for record in self._history(commit):
            if record.touches(path):
                commits.append(record.commit)
                if len(commits) == limit:
                    break
        return commits

    async def difference(self, sha: str) -> tuple[Commit, Difference]:
        return await self._journal.find(sha)

    async def _history(self, sha: str | None) -> AsyncIterator[CommitRecord]:
        while sha and (record := await self._journal.record(sha)):
            yield record
            sha = record.commit.parent

    async def _append(self, record: CommitRecord, edits: Sequence[Edit]) -> None:
        parent = record.commit.parent
        moved = BranchMoved("Another tab changed the workspace. Try again.")
        try:
            async with self._store.lock("the workspace"):
                if await self.head(_BRANCH) != parent:
                    raise moved
                tree = await self.tree(parent) if parent else {}
                _update(tree, {path: after for path, (_, after) in record.difference.items()})
                writes = self._journal.writes(record, [edit.data for edit in edits if edit.data is not None])
                head = {_HEAD: record.commit.sha.encode(), _TREE: json.dumps(tree).encode()}
                await self._store.write(writes | head)
        except Busy:
            raise moved from None

    async def _seed(self) -> None:
        if await self.head(_BRANCH):
            return
        files = _sample_project() if self._first_files is None else self._first_files
        edits = [
            Edit(path, content.encode() if isinstance(content, str) else content, FILE, None)
            for path, content in files.items()
        ]
        with suppress(BranchMoved):
            await self._append(
                CommitRecord.of(Commit("", "Start the workspace", _BRANCH, _NAME), edits), edits
            )
        if not await self.head(_BRANCH):
            raise Transient("Another tab is setting up the workspace. Try again.", retry_after=0.2)


def _update(tree: Tree, entries: Mapping[str, Entry | None]) -> None:
    for path, entry in entries.items():
        if entry:
            tree[path] = entry
        else:
            del tree[path]


def _sample_project() -> dict[str, str]:
    import tomllib

    return tomllib.loads(package_files("tabloop.forges").joinpath("sample.toml").read_text(encoding="utf-8"))
