"""The interface between the file system and whatever stores a repository's files."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from tabloop.errors import Denied, NotFound, TabloopError

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"

PULL_HEAD = re.compile(r"refs/(pull/[0-9]+/head)")
"""The ref of a pull request's last commit. It outlasts the pull request's branch, and can only be read."""

MAX_WALKED = 1000
"""How many commits are looked through for one answer."""


class Entry(NamedTuple):
    """One file of a tree: its git mode, its blob's SHA and its size in bytes."""

    mode: str
    sha: str
    size: int

    @classmethod
    def of(cls, mode: str, data: bytes) -> "Entry":
        return cls(mode, blob_sha(data), len(data))


Tree = dict[str, Entry]
"""Every file, symlink and submodule of one commit, by path. Folders are implied."""

Difference = dict[str, tuple[Entry | None, Entry | None]]
"""Each changed path's entry, before and after."""


def parents(path: str) -> Iterator[str]:
    """The folders above `path`, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def compare_trees(before: Tree, after: Tree) -> Difference:
    sides = {path: (before.get(path), after.get(path)) for path in before.keys() | after.keys()}
    return {path: (old, new) for path, (old, new) in sides.items() if old != new}


def is_sha(word: str) -> bool:
    """Whether `word` could be a commit's SHA, perhaps shortened."""
    return bool(re.fullmatch(r"[0-9a-f]{4,40}", word))


def blob_sha(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


@dataclass(frozen=True)
class Repository:
    """A repository's name, default branch and addresses, and whether the token may push."""

    name: str
    """`owner/name`, or what else to call it on screen."""
    default_branch: str
    can_push: bool
    private: bool = False
    description: str = ""
    web_url: str | None = None
    clone_url: str | None = None


@dataclass(frozen=True)
class Edit:
    """What one commit does to one path."""

    path: str
    data: bytes | None
    """None deletes."""
    mode: str
    replaces: Entry | None
    """What the parent commit has at this path."""
    moved_from: str | None = None
    """Where the file was before a move, so that a folder can keep its permissions and owner."""


@dataclass(frozen=True)
class Commit:
    """A commit's metadata. `parent` is its first parent."""

    sha: str
    message: str
    branch: str = ""
    repository: str = ""
    parent: str | None = None
    author: str = ""
    date: str = ""
    url: str | None = None


Intent = dict[str, Any]
"""JSON that lets `Forge.find_commit`, in any later process, tell whether a commit landed."""

OnIntent = Callable[[Intent], Awaitable[None]]


class BranchMoved(TabloopError):
    """The branch is no longer at the parent commit. Nothing was written."""

    kind = "branch_moved"


class Forge(ABC):
    """Reads and commits a repository's files: on a server, in a folder or in the browser workspace."""

    location: dict[str, str]
    """The config that opens this repository again, without its key."""

    root: str | None = None
    """The absolute path of a folder on this machine. None for every other place."""

    cacheable = True
    """False where reading is already local, so that a cache would only be a second copy."""

    keeps_history = True
    """False where a file's old versions are gone once it changes."""

    batch_size = 1
    """How many files one request brings. Above 1, the file system reads ahead."""

    @abstractmethod
    async def describe(self) -> Repository:
        """Fetch the repository's details. Raises if it cannot be accessed."""

    @abstractmethod
    async def head(self, branch: str) -> str | None:
        """The branch's commit: None in an empty repository, `NotFound` if there is no such branch.

        On a server, `branch` can also be `refs/pull/N/head`.
        """

    async def head_if_any(self, branch: str) -> str | None:
        """The same, but None too if there is no such branch."""
        try:
            return await self.head(branch)
        except NotFound:
            return None

    @abstractmethod
    async def tree(self, commit: str) -> Tree: ...

    @abstractmethod
    def blobs(
        self, commit: str, wanted: Mapping[str, Entry]
    ) -> AsyncIterator[dict[str, bytes | TabloopError]]:
        """Given entries by path, yield batches of checked content by SHA. A file that fails has its error."""

    @abstractmethod
    async def commit(
        self, branch: str, parent: str | None, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit:
        """Put one commit on `branch`, never forcing, or raise `BranchMoved`.

        `on_intent` is awaited before the request that makes the commit visible. A lost reply to that
        request is looked into here, so the caller never sees a commit land twice. Where the result's
        `parent` is not the one given, the branch holds other changes too: read its tree again.
        """

    @abstractmethod
    async def find_commit(self, intent: Intent) -> Commit | None:
        """The commit that `intent` announced, if it landed."""

    @abstractmethod
    async def log(self, commit: str, path: str, limit: int) -> list[Commit]:
        """History from `commit` back, newest first, of `path` or, for "", of everything."""

    async def resolve(self, ref: str) -> str:
        """The commit that a branch, a tag or a short or long SHA names. Raises `NotFound`."""
        with suppress(NotFound):
            if head := await self.head(ref):
                return head
        if is_sha(ref) and (head := await self.head((await self.describe()).default_branch)):
            found = [each.sha for each in await self.log(head, "", MAX_WALKED) if each.sha.startswith(ref)]
            if len(found) == 1:
                return found[0]
        raise NotFound(f"There is no branch, tag or commit {ref} here. Check the spelling.")

    async def merge_base(self, a: str, b: str) -> str | None:
        """The newest commit that the histories of both commits have, or None if they share none."""
        known = {commit.sha for commit in await self.log(a, "", MAX_WALKED)}
        return next((each.sha for each in await self.log(b, "", MAX_WALKED) if each.sha in known), None)

    def sibling(self, name: str) -> "Forge":
        """The repository `owner/name` on the same server, with the same token."""
        raise Denied(f"This place is on no server, so {name} cannot be reached from it.")

    def note_parent(self, commit: str, tree: Tree) -> None:  # noqa: B027 - most forges have no use for it
        """Told the files of the next commit's parent, which may save a request."""

    async def check_connection(self) -> None:  # noqa: B027 - only a server can be out of reach
        """Raise `Offline` if the forge answers no request."""

    def still_has(self, path: str, entry: Entry) -> bool:
        """Whether the head is known, without asking for it, to have `entry` at `path`."""
        return False

    def check_write(self, path: str) -> None:  # noqa: B027 - most forges take any path
        """Raise if `path` could never be committed. Called when a write is staged."""

    async def difference(self, sha: str) -> tuple[Commit, Difference]:
        """A commit, and what it changed against its first parent."""
        [commit] = await self.log(sha, "", 1)
        return commit, await self._changed_by(commit)

    async def _changed_by(self, commit: Commit) -> Difference:
        before = await self.tree(commit.parent) if commit.parent else {}
        return compare_trees(before, await self.tree(commit.sha))

    async def create_branch(self, branch: str, at: str) -> bool:
        """Create it atomically. False if it was there already."""
        raise Denied("This place has no branches. Commit here, or download the changes as a patch.")

    async def fork(self) -> "Forge":
        """The token owner's fork, created if need be and ready for writes."""
        raise Denied("This place cannot be forked. Download the changes as a patch.")
