"""Files and commits on Gitea."""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from types import MappingProxyType
from typing import TYPE_CHECKING
from urllib.parse import quote

from tabloop.errors import Denied, NotFound, TabloopError, Transient
from tabloop.forges.api import Json, check_branch, write_once
from tabloop.forges.base import (
    PULL_HEAD,
    SUBMODULE,
    BranchMoved,
    Commit,
    Edit,
    Entry,
    OnIntent,
    Tree,
    blob_sha,
)
from tabloop.forges.blobs import Batch, Wanted
from tabloop.forges.patch import literal, quoted
from tabloop.forges.refusals import Rejected
from tabloop.forges.rest_forge import RestForge, tree_from

if TYPE_CHECKING:
    from tabloop.forges.history import History

NO_SHA = "0" * 40


class GiteaForge(RestForge):
    """Files and commits on Gitea or Forgejo."""

    batch_size = 30  # Gitea silently leaves out the rest.
    first_commit_files = None
    only_one_commit = MappingProxyType(
        {"limit": 1, "stat": "false", "files": "false", "verification": "false"}
    )

    async def head(self, branch: str) -> str | None:
        # Read the ref from git, since /branches reads a table that lags. This matches by prefix.
        name = branch if PULL_HEAD.fullmatch(branch) else f"refs/heads/{check_branch(branch)}"
        refs = await self.api.find(f"{self.api.repo}/git/{quote(name)}") or []
        for ref in refs if isinstance(refs, list) else [refs]:
            if ref["ref"] == name:
                if len(ref["object"]["sha"]) != len(NO_SHA):
                    raise TabloopError(
                        f"{self.api.name} uses SHA-256, and only SHA-1 repositories can be opened."
                    )
                return str(ref["object"]["sha"])
        if (await self.api.get(self.api.repo))["empty"]:
            return None
        raise self.api.refusals.not_found(f"the branch {branch} in {self.api.name}")

    async def tree(self, commit: str) -> Tree:
        items: list[Json] = []
        for page in count(1):
            reply = await self.api.get(f"{self.api.repo}/git/trees/{commit}", recursive="true", page=page)
            items += reply["tree"] or []
            if not reply["tree"] or len(items) >= reply["total_count"]:
                break
        return tree_from(items)

    async def merge_base(self, a: str, b: str) -> str | None:
        return await self.history().merge_base(a, b)

    def history(self) -> "History":
        from tabloop.forges.gitea.history import GiteaHistory

        return GiteaHistory(self, self.api)

    async def create_branch(self, branch: str, at: str) -> bool:
        fields = {"new_branch_name": check_branch(branch), "old_ref_name": at}

        async def post() -> bool:
            await self.api.send("POST", f"{self.api.repo}/branches", fields)
            return True

        async def landed() -> bool | None:
            return True if await self.head_if_any(branch) == at else None

        try:
            return await write_once(post, landed)
        except Rejected:
            if await self.head_if_any(branch):
                return False
            raise

    async def fork(self) -> "GiteaForge":
        fork = await super().fork()
        # Update the fork: Gitea's forks share no objects, so it may lack the commit to branch from.
        with suppress(Denied, NotFound, Rejected):
            branch = (await self.describe()).default_branch
            try:
                await fork.api.call(
                    "POST", f"{fork.api.repo}/merge-upstream", {"branch": branch, "ff_only": True}
                )
            except NotFound:  # Forgejo
                await fork.api.call("POST", f"{fork.api.repo}/sync_fork")
        return fork

    async def _commit_on(
        self, branch: str, parent: str, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit:
        # Forgejo and older versions of Gitea require `sha`, and do not use it.
        fields = {"content": _patch_for(edits), "message": message, "sha": parent}
        intent = self._intent(branch, parent, edits, message)
        return await self._land(lambda: self._publish("diffpatch", branch, parent, fields), intent, on_intent)

    async def _start_history(self, branch: str, files: Mapping[str, bytes], message: str) -> Commit:
        creations = [
            {"operation": "create", "path": path, "content": b64encode(data).decode()}
            for path, data in files.items()
        ]
        return await self._publish("contents", branch, None, {"files": creations, "message": message})

    async def _publish(self, endpoint: str, branch: str, parent: str | None, fields: Json) -> Commit:
        """Send a commit request if the branch is still at `parent`.

        Gitea's requests take no parent commit, but they fail if a file that they change has changed.
        """
        if await self.head(branch) == parent:
            try:
                url = f"{self.api.repo}/{endpoint}"
                reply = await self.api.send("POST", url, {**fields, "branch": branch, **self._author()})
                return self.api.commit_from(reply.json()["commit"], branch)
            except Rejected:
                if await self.head(branch) == parent:
                    raise
        raise BranchMoved(f"Someone else committed to {branch} meanwhile. Try again.")

    async def _read_one(self, commit: str, file: Wanted) -> bytes:
        # The blob request would leave out the content of anything over 10 MB.
        return (await self.api.send("GET", f"{self.api.repo}/raw/{quote(file.path)}?ref={commit}")).body

    async def _read_many(self, commit: str, batch: Batch) -> Mapping[str, bytes]:
        if self.batch_size == 1:
            return {}
        try:
            url = f"{self.api.repo}/file-contents?ref={commit}"
            files = (await self.api.send("POST", url, {"files": [file.path for file in batch]})).json()
        except Transient:
            raise
        except TabloopError:  # Forgejo, an older Gitea, or no token
            self.batch_size = 1
            return {}
        return {
            file["sha"]: b64decode(file["content"]) for file in files if file and file["content"] is not None
        }


def _patch_for(edits: Sequence[Edit]) -> str:
    """The edits as a git patch, which is the only commit request of Gitea's that keeps modes.

    It is binary even for text, because Gitea lets git fix the whitespace of a text patch.
    """
    removals: list[bytes] = []
    writes: list[bytes] = []
    for edit in edits:
        old = edit.replaces
        # A change between a file and a link is a removal and a new file.
        if old and (edit.data is None or old.mode[:2] != edit.mode[:2]):
            removals += _removal(edit.path, old)
            old = None
        if edit.data is not None:
            writes += _write(edit.path, old, edit.mode, edit.data)
    return b"".join(removals + writes).decode()


def _removal(path: str, old: Entry) -> Iterator[bytes]:
    yield _heading(path) + f"deleted file mode {old.mode}\nindex {old.sha}..{NO_SHA}\n".encode()
    if old.mode == SUBMODULE:
        yield b"--- %s\n+++ /dev/null\n" % quoted(f"a/{path}")
        yield f"@@ -1 +0,0 @@\n-Subproject commit {old.sha}\n".encode()
    else:
        yield from (b"GIT binary patch\n", *literal(b""))


def _write(path: str, old: Entry | None, mode: str, data: bytes) -> Iterator[bytes]:
    modes = f"old mode {old.mode}\nnew mode {mode}" if old else f"new file mode {mode}"
    yield _heading(path) + f"{modes}\nindex {old.sha if old else NO_SHA}..{blob_sha(data)}\n".encode()
    yield from (b"GIT binary patch\n", *literal(data))


def _heading(path: str) -> bytes:
    return b"diff --git %s %s\n" % (quoted(f"a/{path}"), quoted(f"b/{path}"))
