"""A repository's past: its commits, what each changed, and its files at any of them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, Protocol, TypeVar, runtime_checkable

from tabloop.errors import TabloopError
from tabloop.forges.base import MAX_WALKED, Difference, Entry, Forge, Tree, compare_trees, parents

T = TypeVar("T")

AT_ONCE = 8

Pair = tuple[str | None, str]
"""An older commit, or None for no files at all, and a newer one."""

Wanted = Mapping[tuple[str, str], Entry]
"""Versions of files, by commit and path."""


class Signature(NamedTuple):
    """Who wrote or made a commit, and when."""

    name: str
    email: str
    time: datetime

    @classmethod
    def of(cls, name: str | None, email: str | None, time: str | None) -> "Signature":
        when = datetime.fromisoformat(time) if time else datetime.fromtimestamp(0, UTC)
        return cls(name or "unknown", email or "", when.replace(microsecond=0))


@dataclass(frozen=True)
class PastCommit:
    """A commit, with all that git's log shows of it."""

    sha: str
    parents: tuple[str, ...]
    message: str
    author: Signature
    committer: Signature

    @property
    def pair(self) -> Pair:
        """What to compare to see its changes."""
        return self.parents[0] if self.parents else None, self.sha


class History:
    """Works on any forge, through its `log` and `tree`. A forge that can do better has a subclass.

    It keeps what it has read, so make one for each question. `within` lists the files and folders that
    matter; with none, all do. An answer may hold more.
    """

    def __init__(self, forge: Forge) -> None:
        self.forge = forge
        self._trees: dict[str, Tree] = {}

    async def head(self, snapshot: str) -> str:
        """The commit behind a branch's snapshot."""
        return snapshot

    async def branch_name(self, name: str) -> str:
        """What git calls the branch that tabloop calls `name`."""
        return name

    async def uncommitted(self, snapshot: Tree) -> Difference:
        """How a branch's snapshot differs from that commit, as it can in a checkout."""
        return {}

    async def resolve(self, ref: str) -> str:
        return await self.forge.resolve(ref)

    async def merge_base(self, a: str, b: str) -> str | None:
        return await self.forge.merge_base(a, b)

    async def refs(self, kind: str) -> dict[str, str]:
        """The SHAs of the "heads" or the "tags", by name."""
        branch = (await self.forge.describe()).default_branch
        return {branch: head} if kind == "heads" and (head := await self.forge.head(branch)) else {}

    async def commits(self, start: str, path: str = "", without: str = "") -> AsyncIterator[PastCommit]:
        """From `start` back, those that changed `path`, less the history of the commit `without`."""
        left_out = {each.sha for each in await self.forge.log(without, "", MAX_WALKED)} if without else ()
        done, limit = 0, 50
        while commits := (await self.forge.log(start, path, limit))[done:]:
            for each in commits:
                if each.sha not in left_out:
                    author = Signature.of(each.author or "tabloop", "", each.date)
                    earlier = (each.parent,) if each.parent else ()
                    yield PastCommit(each.sha, earlier, each.message, author, author)
            if done + len(commits) < limit:
                return
            done, limit = limit, limit * 4

    async def tree(self, commit: str, within: Sequence[str] = ()) -> Tree:
        if commit not in self._trees:
            self._trees = dict(list(self._trees.items())[-1:])  # Neighbours are compared, and trees are big.
            self._trees[commit] = await self.forge.tree(commit)
        return self._trees[commit]

    async def differences(self, pairs: Sequence[Pair], within: Sequence[str] = ()) -> list[Difference]:
        differences = []
        for old, new in pairs:
            after = await self.tree(new, within)
            differences.append(compare_trees(await self.tree(old, within) if old else {}, after))
        return differences

    async def contents(self, wanted: Wanted) -> dict[str, bytes]:
        """By SHA."""
        by_commit: dict[str, Tree] = {}
        for (commit, path), entry in wanted.items():
            by_commit.setdefault(commit, {})[path] = entry
        parts = await together(self._read(commit, files) for commit, files in by_commit.items())
        return {sha: data for part in parts for sha, data in part.items()}

    async def versions(self, path: str, commits: Sequence[str]) -> list[bytes | None]:
        """What a file holds at each of the commits. None where it is missing."""
        found = await self.differences([(None, commit) for commit in commits], [path])
        entries = [each.get(path, (None, None))[1] for each in found]
        data = await self.contents({(c, path): e for c, e in zip(commits, entries, strict=True) if e})
        return [data[entry.sha] if entry else None for entry in entries]

    async def blame(self, commit: str, path: str) -> list[PastCommit] | None:
        """The commit that last changed each line, or None if the forge cannot tell."""
        return None

    async def _read(self, commit: str, files: Mapping[str, Entry]) -> dict[str, bytes]:
        found = {}
        async for batch in self.forge.blobs(commit, files):
            for sha, data in batch.items():
                if isinstance(data, TabloopError):
                    raise data
                found[sha] = data
        return found


@runtime_checkable
class HasHistory(Protocol):
    """A forge with a `History` of its own."""

    def history(self) -> History: ...


def history_of(forge: Forge) -> History:
    return forge.history() if isinstance(forge, HasHistory) else History(forge)


def leads_to(folder: str, within: Sequence[str]) -> bool:
    """Whether the folder can hold any of the files that matter."""
    around = {folder, *parents(folder)}
    return not within or any(each in around or each.startswith(f"{folder}/") for each in within)


async def together(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """The jobs' results in order, with a few running at once. `jobs` should make each only when asked."""
    results: dict[int, T] = {}
    waiting = enumerate(jobs)

    async def work() -> None:
        for number, job in waiting:
            results[number] = await job

    workers = [asyncio.create_task(work()) for _ in range(AT_ONCE)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
    return [results[number] for number in sorted(results)]
