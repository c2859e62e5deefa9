"""The commits that words such as `main~2` name, in the run's repository or in the one that it forked."""

import re
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from tabloop.errors import NotFound, TabloopError
from tabloop.forges.base import MAX_WALKED, SUBMODULE, Difference, Entry, Tree, compare_trees
from tabloop.forges.history import History, PastCommit, history_of
from tabloop.fs.branch import Branch

MAX_READ_FILES, MAX_READ_BYTES = 3000, 50_000_000

_REVISION = re.compile(r"([^\x00-\x20\x7f~^:?*\[\\-][^\x00-\x20\x7f~^:?*\[\\]*)((?:[~^][0-9]{0,6})*)")
_REMOTE = re.compile(r"(?:refs/)?(?:remotes/)?(?:origin|upstream)(?:/|\Z)|(?:refs/)?(?:heads|tags)/")


class Revision(NamedTuple):
    """A commit, and a repository that has it."""

    sha: str
    history: History


class Revisions:
    """What one git command knows of the past. `home` is the base of the run's pull request."""

    def __init__(self, branch: Branch, home: Branch | None) -> None:
        self._branch, self._home = branch, home or branch
        self._commits: dict[str, PastCommit] = {}
        self._named: dict[str, Revision | None] = {}
        self._files_read = self._bytes_read = 0

    @cached_property
    def own(self) -> History:
        return history_of(self._branch.forge)

    @cached_property
    def origin(self) -> History:
        return history_of(self._home.forge) if self.is_on_fork else self.own

    @property
    def is_on_fork(self) -> bool:
        return self._home.forge.location != self._branch.forge.location

    async def head(self) -> Revision:
        if not (snapshot := self._branch.snapshot.commit):
            raise TabloopError(f"your current branch '{self._branch.name}' does not have any commits yet")
        return Revision(await self.own.head(snapshot), self.own)

    async def branch_name(self) -> str:
        return await self.own.branch_name(self._branch.name)

    def is_head(self, word: str) -> bool:
        """Whether `word` names the commit that the changes are made to. It takes no request."""
        name, names = self._branch.name, ["HEAD", "@"]
        if not self._branch.forge.root:  # In a checkout, git knows what the other names stand for.
            is_shadowed = self.is_on_fork and name == self._home.name
            names += ["@{u}", "@{upstream}", *(() if is_shadowed else (name, f"origin/{name}"))]
        return word in names or (len(word) >= 7 and (self._branch.snapshot.commit or "").startswith(word))

    async def find(self, word: str) -> Revision | None:
        if not (parts := _REVISION.fullmatch(re.sub(r"\^\{(commit)?\}", "", word))) or ".." in word:
            return None
        if parts[1] not in self._named:
            self._named[parts[1]] = await self._by_name(parts[1])
        found = self._named[parts[1]]
        for mark, digits in re.findall(r"([~^])([0-9]*)", parts[2]):
            steps, parent = (int(digits or 1), 1) if mark == "~" else (digits != "0", int(digits or 1))
            found = found and await self._ancestor(found, steps, parent)
        return found

    async def commit(self, revision: Revision) -> PastCommit:
        if revision.sha not in self._commits:
            await anext(self.commits(revision))
        return self._commits[revision.sha]

    async def commits(
        self, start: Revision, path: str = "", without: Revision | None = None
    ) -> AsyncIterator[PastCommit]:
        if without and without.history is not start.history:
            without = await self.merge_base(without, start)
        async for commit in start.history.commits(start.sha, path, without.sha if without else ""):
            self._commits[commit.sha] = commit
            yield commit

    async def merge_base(self, a: Revision, b: Revision) -> Revision | None:
        if a.history is b.history:
            sha = await a.history.merge_base(a.sha, b.sha)
            return Revision(sha, a.history) if sha else None
        # A fork may have none of the other's newer commits, so both histories are read until they meet.
        walks, seen = [self.commits(a), self.commits(b)], set[str]()
        while walks and len(seen) < 2 * MAX_WALKED:
            walk = walks.pop(0)
            if commit := await anext(walk, None):
                if commit.sha in seen:
                    return Revision(commit.sha, b.history)
                seen.add(commit.sha)
                walks.append(walk)
        if walks:
            raise TabloopError(f"{a.sha[:7]} and {b.sha[:7]} are over {MAX_WALKED:,} commits apart.")
        return None

    async def tree(self, revision: Revision, within: Sequence[str]) -> Tree:
        snapshot = self._branch.snapshot
        return (
            snapshot.tree
            if revision.sha == snapshot.commit
            else await revision.history.tree(revision.sha, within)
        )

    async def difference(self, old: Revision, new: Revision, within: Sequence[str]) -> Difference:
        if old.history is new.history:
            return (await new.history.differences([(old.sha, new.sha)], within))[0]
        return compare_trees(await self.tree(old, within), await self.tree(new, within))

    async def contents(self, files: Iterable[tuple[Revision, str, Entry]]) -> dict[str, bytes]:
        """By SHA, through the cache. What would be too much to download is refused before any request."""
        cache, wanted = self._branch.cache, {entry.sha: (at, path, entry) for at, path, entry in files}
        found = {sha: cache.memory[sha] for sha in wanted if sha in cache.memory}
        for sha, (_, _, entry) in wanted.items():
            if entry.mode == SUBMODULE:
                found[sha] = f"Subproject commit {sha}\n".encode()
        found |= await cache.load_blobs([sha for sha in wanted if sha not in found])
        missing = [each for sha, each in wanted.items() if sha not in found]
        self._files_read += len(missing)
        self._bytes_read += sum(entry.size for _, _, entry in missing)
        if self._files_read > MAX_READ_FILES or self._bytes_read > MAX_READ_BYTES:
            raise TabloopError(
                f"That would download over {MAX_READ_FILES:,} files or {MAX_READ_BYTES // 10**6} MB. "
                "Name fewer commits or paths, or use --name-only."
            )
        for history in {at.history for at, _, _ in missing}:
            read = await history.contents(
                {(at.sha, path): e for at, path, e in missing if at.history is history}
            )
            found |= read
            if history.forge.cacheable:
                await cache.save_blobs(read)
        return found

    async def _by_name(self, word: str) -> Revision | None:
        is_local = bool(self._branch.forge.root)  # In a checkout, origin/main is a ref like any other.
        name = word if is_local or not (remote := _REMOTE.match(word)) else word[remote.end() :] or "HEAD"
        if name == "HEAD" != word and self._home.repository:
            name = self._home.repository.default_branch
        if self.is_head(name):
            return await self.head()
        if "@{" in name and not is_local:  # A forge keeps no reflog.
            return None
        for history in dict.fromkeys((self.origin, self.own)):
            with suppress(NotFound):
                return Revision(await history.resolve(re.sub(r"^(?=pull/\d+/head$)", "refs/", name)), history)
        return None

    async def _ancestor(self, start: Revision, steps: int, parent: int) -> Revision | None:
        if steps > MAX_WALKED:
            raise TabloopError(
                f"Only {MAX_WALKED:,} commits can be counted back. Name the commit by its SHA."
            )
        sha, walk = start.sha, self.commits(start)
        for _ in range(steps):
            while sha not in self._commits:
                if not await anext(walk, None):
                    return None
            if len(parents := self._commits[sha].parents) < parent:
                return None
            sha = parents[parent - 1]
        return Revision(sha, start.history)
