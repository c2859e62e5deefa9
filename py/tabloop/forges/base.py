"""What the file system needs from the place where a repository lives."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tabloop.errors import Denied, TabloopError

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"


class Entry(NamedTuple):
    mode: str
    sha: str
    size: int


Tree = dict[str, Entry]
"""Every file, symlink and submodule of one commit, by path. Folders are implied."""


def blob_sha(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


@dataclass(frozen=True)
class Repository:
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
    path: str
    data: bytes | None
    """None deletes."""
    mode: str
    replaces: Entry | None
    """What the parent commit has at this path."""


@dataclass(frozen=True)
class Commit:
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
    location: dict[str, str]
    """The config that opens this repository again, without its key."""

    cacheable = True
    """False where reading is already local, so that a cache would only be a second copy."""

    @abstractmethod
    async def describe(self) -> Repository:
        """Check access."""

    @abstractmethod
    async def head(self, branch: str) -> str | None:
        """The branch's commit: None in an empty repository, `NotFound` if there is no such branch."""

    @abstractmethod
    async def tree(self, commit: str) -> Tree: ...

    @abstractmethod
    def blobs(
        self, commit: str, wanted: Mapping[str, Entry]
    ) -> AsyncIterator[dict[str, bytes | TabloopError]]:
        """Yield batches of content by SHA, checked against it. A file that fails alone yields its error."""

    @abstractmethod
    async def commit(
        self, branch: str, parent: str | None, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit:
        """Put one commit on `branch`, never forcing, or raise `BranchMoved`.

        `on_intent` is awaited before the request that makes the commit visible. A lost reply to that
        request is looked into here, so the caller never sees a commit land twice.
        """

    @abstractmethod
    async def find_commit(self, intent: Intent) -> Commit | None:
        """The commit that `intent` announced, if it landed."""

    @abstractmethod
    async def log(self, commit: str, path: str, limit: int) -> list[Commit]:
        """History from `commit` back, newest first, of `path` or, for "", of everything."""

    async def create_branch(self, branch: str, at: str) -> bool:
        """Create it atomically. False if it was there already."""
        raise Denied("This place has no branches. Commit here, or download the changes as a patch.")

    async def fork(self) -> "Forge":
        """The token owner's fork, created if need be and ready for writes."""
        raise Denied("This place cannot be forked. Download the changes as a patch.")
