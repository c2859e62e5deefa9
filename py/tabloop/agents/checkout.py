"""Real files for an agent that is another program: a worktree goes out, and the changes come back.

A checkout is a git worktree of the repository's bare clone. Nothing is pushed from it. CPython only.
"""

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tabloop.agents.instruction_files import InstructionFiles
from tabloop.errors import NotFound, TabloopError
from tabloop.forges.api import check_branch
from tabloop.forges.base import SUBMODULE, SYMLINK, Entry, Tree
from tabloop.forges.clone import BRANCHES, BareClone
from tabloop.fs import FileSystem, Worktree
from tabloop.fs.content import MAX_FILE_BYTES, Blob, Version, refuse_lfs, same
from tabloop.fs.merge import merge_blobs
from tabloop.fs.paths import normalise
from tabloop.hosts.cpython.git import NOBODY, Git
from tabloop.text import well_formed

_NESTED = "is a git repository of its own"


class Checkout:
    """A folder that an agent works in, and what it held when the agent got it."""

    def __init__(self, clone: BareClone, name: str) -> None:
        self.path = str(clone.home / name)
        self._clone, self._git_dir = clone, clone.git.folder / "worktrees" / name
        self._git = Git(clone.home / name, self._git_dir)
        # These refs exist while the checkout is in use, so a killed process leaves them for `recover`.
        self._start_ref, self._given_ref = f"refs/tabloop/{name}", f"refs/tabloop-given/{name}"
        self._start = ""
        """The commit that is checked out."""
        self._given = ""
        """The tree that changes are measured from: the files as they were handed over, or last taken."""
        self._instructions = InstructionFiles()

    async def fill(self, worktree: Worktree, base: FileSystem, branch: str) -> None:
        """Make the folder hold the worktree's files, with the base's instruction files, on `branch`."""
        clone, git, home = self._clone, self._git, base.as_branch()
        await worktree.branch.open()
        await home.open()
        snapshot, theirs, staged = worktree.branch.snapshot, home.snapshot, dict(worktree.staged)
        if not (snapshot.commit and theirs.commit):
            raise NotFound(f"{base.repository.name} has no branch {home.name}. Push one first.")
        await clone.fetch()
        await clone.fetch_commit(theirs.commit, home.name)
        await clone.fetch_commit(snapshot.commit, worktree.branch.name, BareClone.of(worktree.branch.forge))

        changes = {path: each.entry for path, each in staged.items()}
        # Swap the instruction files for the base's, so that a branch cannot instruct the agent.
        instructions = await clone.tree(theirs.commit)
        self._instructions = await InstructionFiles.of(clone, instructions)
        paths = {*instructions, *await clone.tree(snapshot.commit), *staged}
        changes |= {path: instructions.get(path) for path in paths if path in self._instructions}
        contents = (each.blob.data for each in staged.values() if each.blob)
        tree = await clone.write_tree(snapshot.commit, changes, contents)

        self._start = snapshot.commit
        await self._make_folder()
        await self.release()
        await git("checkout", "--quiet", "--force", "--detach", self._start)
        await self.return_to(branch)
        await git("read-tree", "--reset", "-u", tree)
        await git("clean", "--quiet", "-ffd")  # Ignored files stay, so installed packages are reused.
        # Measure from the files as git reads them back, or its conversion of line ends would be a change.
        await self._mark_given((await self._scan(tree))[0])
        await git("update-ref", self._start_ref, self._start)

    async def return_to(self, branch: str) -> None:
        """Put `branch` at whatever the agent has checked out, and go back to it. No file changes."""
        await self._git("update-ref", f"refs/heads/{check_branch(branch)}", "HEAD")
        await self._git("symbolic-ref", "HEAD", f"refs/heads/{branch}")

    async def own_message(self) -> str | None:
        """The message of the last commit that the agent made here, if it made one."""
        own = ("HEAD", "--not", self._start, "--remotes", "--")
        return well_formed(await self._git.find("log", "-1", "--format=%B", *own) or "") or None

    async def take_into(self, worktree: Worktree) -> list[str]:
        """Stage every difference from what the agent was given, or from what was last taken.

        Gives the new files that the agent added to git although `.gitignore` lists them, which are left out.
        If a change cannot be committed, the others are staged and then the error names it.
        """
        ignored, refused = await self._take(worktree, None)
        self._report(refused)
        return ignored

    async def recover(self, worktree: Worktree, base: FileSystem) -> bool:
        """Stage what an agent had changed here when its process ended. False if there is nothing."""
        git = self._git
        if not (self._exists() and (start := await git.resolve(self._start_ref))):
            return False
        self._start, self._given = start, await git.resolve(self._given_ref) or start
        await base.as_branch().open()
        # Earlier releases noted only the commit, and not that they had swapped the instruction files.
        head = await git.resolve(BRANCHES + base.branch)
        theirs = await self._clone.tree(head) if head else {}
        self._instructions = await InstructionFiles.of(self._clone, theirs)
        before = dict(worktree.staged)
        _, refused = await self._take(worktree, theirs if self._given == start else None)
        found = worktree.staged != before
        await worktree.merge_snapshot()
        await self.release()
        self._report(refused)
        return found

    async def release(self) -> None:
        """Mark the files as no longer anyone's unfinished work."""
        for ref in (self._start_ref, self._given_ref):
            await self._clone.git.find("update-ref", "-d", ref)

    def _exists(self) -> bool:
        return self._git.folder.is_dir() and (self._git_dir / "HEAD").exists()

    async def _make_folder(self) -> None:
        """Add the git worktree, or clear the one that is there of what a stopped git left."""
        shared = self._clone.git
        async with self._clone.locked():
            if not (self._exists() and (self._git.folder / ".git").is_file()):
                for folder in (self._git.folder, self._git_dir):
                    shutil.rmtree(folder, ignore_errors=True)
                await shared("worktree", "prune")
                await shared("worktree", "add", "--detach", "--no-checkout", self.path, self._start)
            if not await shared.has_author():  # The agent's own `git commit` needs one.
                for key, value in NOBODY.items():
                    await shared("config", key, value)
        for name in ("index.lock", "HEAD.lock"):
            (self._git_dir / name).unlink(missing_ok=True)
        for name in ("rebase-merge", "rebase-apply", "sequencer"):
            shutil.rmtree(self._git_dir / name, ignore_errors=True)

    async def _mark_given(self, tree: str) -> None:
        self._given = tree
        await self._git("update-ref", self._given_ref, tree)

    async def _scan(self, known: str) -> tuple[str, list[str]]:
        """Store the folder's files as `git add --all` would, given the tree of those that are `known`.

        Gives their tree, and the nested repositories, which are not in it.
        """
        forced = await self._git.names("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        async with self._git.with_index_of(known) as git:
            await git("add", "--update")
            new = await git.names("ls-files", "-z", "--others", "--exclude-standard")
            files = [path for path in new if not path.endswith("/")]
            files += [path for path in forced if (git.folder / path).is_file()]
            listed = os.fsencode("".join(f"{path}\0" for path in files))
            await git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", input=listed)
            return await git("write-tree"), [path[:-1] for path in new if path.endswith("/")]

    async def _take(self, worktree: Worktree, swapped: Tree | None) -> tuple[list[str], dict[str, str]]:
        """Stage the changes. Gives the ignored paths, and the refused ones with the reason.

        With `swapped`, an instruction file that is as that tree has it is no change.
        """
        await worktree.branch.open()
        tree, nested = await self._scan(self._given)
        start, old, new = [await self._clone.tree(each) for each in (self._start, self._given, tree)]
        changed = {
            path: new.get(path)
            for path in sorted(old.keys() | new.keys())
            if old.get(path) != new.get(path)
            and not (swapped and path in self._instructions and swapped.get(path) == new.get(path))
        }
        refused = dict.fromkeys(nested, _NESTED)
        refused |= {path: why for path, entry in changed.items() if (why := _objection(path, entry))}
        written = await self._blobs({path: e for path, e in changed.items() if e and path not in refused})
        uploaded = {entry.sha for entry in start.values()}
        for path, blob in list(written.items()):
            if blob.entry.sha not in uploaded and _is_lfs_pointer(blob):
                refused[path] = "belongs in Git LFS, to which tabloop cannot upload"
                del written[path]

        seen = {}
        for path in changed.keys() - refused.keys():
            given, first = old.get(path), start.get(path)
            if same(given, worktree.entry(path)) or (path in worktree.staged and given != first):
                seen[path] = worktree.version(path)
            else:  # Someone has changed it meanwhile, so the worktree merges.
                seen[path] = Version(self._start, first)
        await self._merge_instructions(worktree, written, old)
        # A link or a submodule cannot be written over, so it is deleted first.
        deleted = sorted(
            path
            for path, (_, entry) in seen.items()
            if entry and (path not in written or entry.mode in (SYMLINK, SUBMODULE))
        )
        ignored = await worktree.take(written, deleted, given=seen)
        await self._mark_given(tree)
        return ignored, refused

    def _report(self, refused: dict[str, str]) -> None:
        if refused:
            reasons = "; ".join(f"{well_formed(path)} {why}" for path, why in list(refused.items())[:10])
            raise TabloopError(
                f"Some of the agent's changes cannot be committed: {reasons}. The others were kept. "
                f"Commit these with git from {self.path}, or tell the agent to do without them."
            )

    async def _merge_instructions(self, worktree: Worktree, written: dict[str, Blob], old: Tree) -> None:
        """Keep the branch's changes to an instruction file, which the agent did not see, where they merge."""
        for path in (each for each in written if each in self._instructions):
            given, ours = old.get(path), worktree.entry(path)
            if given and ours and SUBMODULE not in (given.mode, ours.mode) and not same(given, ours):
                before = (await self._blobs({path: given}))[path]
                hidden = Blob(await worktree.content(path), ours.mode)
                written[path] = merge_blobs(before, written[path], hidden) or written[path]

    async def _blobs(self, entries: Tree) -> dict[str, Blob]:
        shas = {entry.sha for entry in entries.values()}
        contents = await self._clone.read_blobs(shas)
        return {path: Blob(contents[entry.sha], entry.mode) for path, entry in entries.items()}


@asynccontextmanager
async def checked_out(
    worktree: Worktree, base: FileSystem, *, name: str, branch: str
) -> AsyncIterator[Checkout]:
    """The worktree's commit on `branch`, with its staged changes uncommitted, in the folder called `name`.

    The caller sees to it that one `name` is in use only once at a time.
    """
    checkout = Checkout(BareClone.of(base.forge), name)
    await checkout.fill(worktree, base, branch)
    try:
        yield checkout
    finally:
        await checkout.release()


async def take_abandoned(worktree: Worktree, base: FileSystem, name: str) -> bool:
    """Stage what an earlier release, or a killed process, left in a checkout. False if there is nothing."""
    return await Checkout(BareClone.of(base.forge), name).recover(worktree, base)


def _objection(path: str, entry: Entry | None) -> str | None:
    """Why a worktree cannot hold this change."""
    try:
        normalise(path)
    except TabloopError:
        return "has a name that is not UTF-8, or that git forbids"
    if entry and entry.mode == SUBMODULE:
        return _NESTED
    if entry and entry.size > MAX_FILE_BYTES:
        return f"has over {MAX_FILE_BYTES:,} bytes"
    return None


def _is_lfs_pointer(blob: Blob) -> bool:
    try:
        refuse_lfs("", blob.data)
    except TabloopError:
        return True
    return False
