"""Merging a base into a pull request's branch where the two conflict.

No forge settles a conflict through its API, and Gitea cannot make a merge commit of given files. So the
branch takes back its changes to the files that both sides changed, the forge merges, and the settled files
follow.
"""

from dataclasses import dataclass
from typing import Self

from tabloop.errors import TabloopError
from tabloop.fs import FileSystem, Worktree
from tabloop.fs.branch import Snapshot, all_read
from tabloop.fs.content import Blob, Version, same
from tabloop.fs.staged import StagedFile


@dataclass(frozen=True)
class BaseMerge:
    """A merge that waits for its conflicts to be settled."""

    worktree: Worktree
    """On the base, with the branch's changes to `paths` staged."""
    paths: list[str]
    """The files that both sides changed."""
    fork_point: Snapshot
    heads: tuple[str | None, str | None]
    """Of the branch and of the base, when it began."""

    @classmethod
    async def begin(cls, branch: FileSystem, base: FileSystem) -> Self:
        ours, theirs = branch.as_branch().snapshot, base.as_branch().snapshot
        assert ours.commit and theirs.commit
        if not (start := await base.forge.merge_base(theirs.commit, ours.commit)):
            raise TabloopError(f"{branch.branch} and {base.branch} share no history. Merge them with git.")
        fork_point = Snapshot(start, await base.forge.tree(start))
        paths = [
            path
            for path in sorted(fork_point.tree.keys() | ours.tree.keys())
            for old, mine, other in [[each.tree.get(path) for each in (fork_point, ours, theirs)]]
            if not (same(old, mine) or same(old, other) or same(mine, other))
        ]
        worktree = base.new_worktree()
        worktree.place(await _changes(branch, paths, fork_point, ours), {})
        return cls(worktree, paths, fork_point, (ours.commit, theirs.commit))

    async def settled_files(self) -> dict[str, StagedFile]:
        """The changes to the base's files that are to follow the merge. Raises while a conflict stands."""
        await self.worktree.try_merge()
        await self.worktree.merge_snapshot()
        return dict(self.worktree.staged)

    async def make_way(self, branch: FileSystem) -> None:
        """Commit the files that both sides changed as they were at the fork point."""
        worktree = branch.new_worktree()
        worktree.place(await _changes(branch, self.paths, branch.as_branch().snapshot, self.fork_point), {})
        await worktree.commit(f"Set the conflicting changes aside, to merge {self.worktree.branch.name}")


async def _changes(fs: FileSystem, paths: list[str], old: Snapshot, new: Snapshot) -> dict[str, StagedFile]:
    versions: dict[str, Version] = {path: new.version(path) for path in paths}
    contents = all_read(await fs.as_branch().read_all(versions))
    return {
        path: StagedFile(old.version(path), Blob(contents[path], entry.mode) if entry else None)
        for path, (_, entry) in versions.items()
    }
