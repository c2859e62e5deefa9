"""The file and commit logic that GitHub and Gitea share."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Self

from tabloop.errors import Denied, NotFound, Transient
from tabloop.forges.api import Api, Json, check_branch, first, login_of, write_once
from tabloop.forges.base import (
    FILE,
    PULL_HEAD,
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
from tabloop.forges.blobs import Batch, BlobReader, Found, Wanted
from tabloop.forges.refusals import BadToken, Rejected
from tabloop.hosts.retry import retrying

# How far back to look for a commit whose reply was lost. Repeating an older one merges to no change.
COMMITS_SEARCHED = 100

FIRST_PART = "Tabloop-Part: 1/2"
"""The trailer of a repository's first commit, where the rest of the same change is in the second."""


class RestForge(Forge):
    """What the forges behind a REST API share: history, forks, and commits that land once."""

    first_commit_files: int | None = 1
    """How many files the first commit of an empty repository can hold. None is any number."""

    only_one_commit: Mapping[str, str | int]
    """The query that cuts a list of commits down to the first."""

    def __init__(self, api: Api) -> None:
        self.api, self.location = api, api.location

    async def describe(self) -> Repository:
        return await self.api.describe()

    async def check_connection(self) -> None:
        await self.api.require_reachable(is_in_doubt=True)

    def blobs(self, commit: str, wanted: Mapping[str, Entry]) -> AsyncIterator[Found]:
        read_one, read_many = partial(self._read_one, commit), partial(self._read_many, commit)
        return BlobReader(read_one, read_many, self.batch_size).read(wanted)

    async def log(self, commit: str, path: str, limit: int) -> list[Commit]:
        try:
            return await first(limit, self.api.history(commit, path))
        except NotFound:
            if path:  # Gitea's answer for a path with no history
                return []
            raise self.api.refusals.not_found(f"commit {commit} in {self.api.name}") from None

    async def resolve(self, ref: str) -> str:
        if PULL_HEAD.fullmatch(ref):
            if head := await self.head(ref):
                return head
        elif newest := await self._newest(check_branch(ref)):
            return newest
        raise self.api.refusals.not_found(f"a branch, tag or commit {ref} in {self.api.name}")

    def sibling(self, name: str) -> Self:
        owner, _, repo = name.partition("/")
        return type(self)(Api({**self.api.config, "owner": owner, "repo": repo}))

    async def commit(
        self, branch: str, parent: str | None, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit:
        if PULL_HEAD.fullmatch(branch):
            raise Denied(f"{branch} can only be read. Commit to the pull request's branch, or to a new one.")
        if parent:
            return await self._commit_on(branch, parent, edits, message, on_intent)
        # An empty repository takes only the contents API, which knows no modes. The rest is a second commit.
        plainest_first = sorted(edits, key=lambda edit: (edit.mode != FILE, len(edit.data or b"")))
        chosen = plainest_first[: self.first_commit_files]
        files = {edit.path: edit.data or b"" for edit in chosen}
        entries = {path: Entry.of(FILE, data) for path, data in files.items()}
        rest = [
            replace(e, replaces=entries.get(e.path)) for e in edits if e.path not in files or e.mode != FILE
        ]
        opening = f"{message}\n\n{FIRST_PART}" if rest else message
        start = await self._land(
            partial(self._start_history, branch, files, opening),
            self._intent(branch, None, [replace(edit, mode=FILE) for edit in chosen], opening),
            # Report an intent for all the edits, so that recovery does not accept the first part alone.
            lambda _: on_intent(self._intent(branch, None, edits, message)),
        )
        if rest and start.parent:
            raise BranchMoved("Someone else made the first commit meanwhile. Try again.")
        return await self._commit_on(branch, start.sha, rest, message, on_intent) if rest else start

    async def difference(self, sha: str) -> tuple[Commit, Difference]:
        """A commit and its changes. A first commit that was made in two parts counts as one."""
        commit, *earlier = await self.log(sha, "", 2)
        if earlier and earlier[0].message.split() == [*commit.message.split(), *FIRST_PART.split()]:
            commit = replace(commit, parent=earlier[0].parent)
        return commit, await self._changed_by(commit)

    async def find_commit(self, intent: Intent) -> Commit | None:
        if intent["repository"] != self.api.name:
            return await self.sibling(intent["repository"]).find_commit(intent)
        try:
            history = await first(COMMITS_SEARCHED, self.api.history(intent["branch"]))
        except NotFound:  # The branch was never made, or is gone.
            return None
        for commit in history:
            # Without a SHA, stop at the parent: an older, identical commit could be mistaken for ours.
            if commit.sha == intent["parent"] and "sha" not in intent:
                break
            if await self._fulfils(commit, intent):
                return replace(commit, branch=intent["branch"])
        return None

    async def fork(self) -> Self:
        try:
            if not (name := await self._existing_fork()):
                name = (await self.api.call("POST", f"{self.api.repo}/forks", {}))["full_name"]
        except BadToken:
            raise
        except (Denied, NotFound, Rejected) as error:
            # Gitea refuses a second fork, which is what a repeat after a lost reply asks for.
            if not (name := await self._existing_fork()):
                page = f"{(await self.describe()).web_url}/fork"
                raise Denied(
                    f"You may not push to {self.api.name}, and the token could not fork it. "
                    f"Fork it at {page}, give the token access to the fork, and commit again.",
                    "forge",
                ) from error
        fork: Self = self.sibling(name)
        await retrying(fork._check_copied)
        return fork

    async def _land(
        self, publish: Callable[[], Awaitable[Commit]], intent: Intent, on_intent: OnIntent
    ) -> Commit:
        """Report `intent`, then call `publish`, retrying so that the commit lands exactly once."""
        await on_intent(intent)
        return await write_once(publish, lambda: self.find_commit(intent))

    async def _newest(self, ref: str) -> str | None:
        """The first commit of the ref's history, which either server finds by any kind of name."""
        try:
            commits = await self.api.get(f"{self.api.repo}/commits", sha=ref, **self.only_one_commit)
        except NotFound:
            return None
        except Rejected as error:
            if error.status in (409, 422):  # an empty repository, or an ambiguous SHA
                return None
            raise
        return str(commits[0]["sha"]) if commits else None

    async def _existing_fork(self) -> str | None:
        login = login_of(await self.api.get("/user"))
        data = await self.api.find(f"/repos/{login}/{self.api.repo.rpartition('/')[2]}")
        parent = (data or {}).get("parent") or {}
        return data["full_name"] if parent.get("full_name", "").lower() == self.api.name.lower() else None

    async def _check_copied(self) -> None:
        with suppress(NotFound):
            if await self.head((await self.describe()).default_branch):
                return
        raise Transient(f"{self.api.service} is still making the fork {self.api.name}. Try again shortly.")

    def _intent(self, branch: str, parent: str | None, edits: Sequence[Edit], message: str) -> Intent:
        """Describe a commit by its message and files, for when its SHA is not known in advance."""
        files = {edit.path: None if edit.data is None else [edit.mode, blob_sha(edit.data)] for edit in edits}
        return {
            "repository": self.api.name,
            "branch": branch,
            "parent": parent,
            "message": message,
            "files": files,
        }

    async def _fulfils(self, commit: Commit, intent: Intent) -> bool:
        if "sha" in intent:
            return bool(commit.sha == intent["sha"])
        if commit.message.split() != intent["message"].split():
            return False
        # Another tab can use the same message, so the content decides.
        files = {path: [entry.mode, entry.sha] for path, entry in (await self.tree(commit.sha)).items()}
        return all(files.get(path) == entry for path, entry in intent["files"].items())

    def _author(self) -> Json:
        """The request's author field. Without an email it is empty, and the token's user is credited."""
        return {"author": author} if (author := self.api.author) else {}

    @abstractmethod
    async def _commit_on(
        self, branch: str, parent: str, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit: ...

    @abstractmethod
    async def _start_history(self, branch: str, files: Mapping[str, bytes], message: str) -> Commit:
        """One try at the first commit of an empty repository."""

    @abstractmethod
    async def _read_one(self, commit: str, file: Wanted) -> bytes:
        """Fetch one file, without retrying."""

    @abstractmethod
    async def _read_many(self, commit: str, batch: Batch) -> Mapping[str, bytes]:
        """Fetch a batch, without retrying. Sets `batch_size` to 1 if the server cannot do that."""


def tree_from(items: Iterable[Json], prefix: str = "") -> Tree:
    return {
        prefix + item["path"]: Entry(item["mode"], item["sha"], item.get("size") or 0)
        for item in items
        if item["type"] != "tree"
    }
