"""Files and commits on GitHub."""

import asyncio
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING
from urllib.parse import quote

from tabloop.errors import Denied, NotFound, TabloopError, Transient, Unreachable
from tabloop.forges.address import GITHUB_API
from tabloop.forges.api import Api, Json
from tabloop.forges.base import (
    FILE,
    SUBMODULE,
    BranchMoved,
    Commit,
    Edit,
    Entry,
    Intent,
    OnIntent,
    Tree,
    blob_sha,
    parents,
)
from tabloop.forges.batches import batches
from tabloop.forges.blobs import CONCURRENT_REQUESTS, Batch, Wanted
from tabloop.forges.github.graphql import graphql
from tabloop.forges.github.refs import Refs
from tabloop.forges.github.trees import tree_sha
from tabloop.forges.refusals import BadToken, BareNotFound, Protected, Rejected
from tabloop.forges.rest_forge import RestForge, tree_from

if TYPE_CHECKING:
    from tabloop.forges.history import History

RAW_HOST = "https://raw.githubusercontent.com"
# GitHub limits a query's time, not its objects. One that it gives up on is halved.
BLOBS_PER_QUERY = 420

_BLOBS = "query($owner: String!, $name: String!) { repository(owner: $owner, name: $name) { %s } }"
_BLOB = 'b%d: object(oid: "%s") { ... on Blob { text isTruncated } }'
_SIGNED_COMMIT = """mutation($input: CreateCommitOnBranchInput!) {
  createCommitOnBranch(input: $input) { commit { oid url committedDate author { name } } }
}"""

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
# Requests with more content than this have been seen to time out.
INLINE_BYTES = 2_000_000
ENTRIES_PER_REQUEST = 1000
# github.com allows 80 writes a minute, and asks that a long run of them be a second apart.
UNPACED_UPLOADS = 15
UPLOAD_PAUSE_SECONDS = 1.0


class GitHubForge(RestForge):
    """Files and commits on GitHub or GitHub Enterprise."""

    only_one_commit = MappingProxyType({"per_page": 1})

    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self.batch_size = BLOBS_PER_QUERY if api.http.has_key else 1  # GraphQL needs a token
        self._refs = Refs(api)
        self._trees: dict[str, str] = {}
        """The tree of each commit that we made."""
        self._parent: tuple[str, Tree] | None = None
        self._signed_branches: set[str] = set()

    async def head(self, branch: str) -> str | None:
        return await self._refs.head(branch)

    async def tree(self, commit: str) -> Tree:
        return await _read_tree(self.api, commit)

    async def resolve(self, ref: str) -> str:
        return (self._refs.may_lag(ref) and await self.head(ref)) or await super().resolve(ref)

    async def merge_base(self, a: str, b: str) -> str | None:
        return await self.history().merge_base(a, b)

    def history(self) -> "History":
        from tabloop.forges.github.history import GitHubHistory

        return GitHubHistory(self, self.api)

    async def create_branch(self, branch: str, at: str) -> bool:
        return await self._refs.create(branch, at)

    def note_parent(self, commit: str, tree: Tree) -> None:
        self._parent = commit, tree

    async def commit(
        self, branch: str, parent: str | None, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit:
        try:
            return await super().commit(branch, parent, edits, message, on_intent)
        except (BadToken, Protected):
            raise
        except (Denied, BareNotFound, Rejected) as error:
            raise self._with_likely_cause(error, edits) from None

    async def _commit_on(
        self, branch: str, parent: str, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit:
        if branch not in self._signed_branches:
            try:
                return await self._plain_commit(branch, parent, edits, message, on_intent)
            except Protected as error:
                if not error.wants_signature:
                    raise
                self._signed_branches.add(branch)
        return await self._signed_commit(branch, parent, edits, message, on_intent)

    async def _plain_commit(
        self, branch: str, parent: str, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit:
        tree = await self._tree_with(parent, edits)
        fields = {"message": message, "tree": tree, "parents": [parent], **self._author()}
        made = await self.api.call("POST", f"{self.api.repo}/git/commits", fields)
        commit = replace(self.api.commit_from(made, branch), message=message.rstrip("\n"), parent=parent)
        self._trees[commit.sha] = tree

        async def publish() -> Commit:
            await self._refs.advance(branch, commit.sha)
            return commit

        intent = {"repository": self.api.name, "branch": branch, "parent": parent, "sha": commit.sha}
        return await self._land(publish, intent, on_intent)

    async def _tree_with(self, parent: str, edits: Sequence[Edit]) -> str:
        """Create the parent's tree with these edits, and give its SHA."""
        noted, self._parent = self._parent, None
        if parent in self._trees:
            return await _write_tree(self.api, self._trees[parent], edits)
        if noted and noted[0] == parent:
            # Work out the parent's tree, which saves asking. A tree with an empty folder has another SHA.
            base = tree_sha(noted[1])
            try:
                if (made := await _write_tree(self.api, base, edits)) == tree_sha(_edited(noted[1], edits)):
                    return made
            except (NotFound, Rejected):
                if base == await _tree_of(self.api, parent):
                    raise
        return await _write_tree(self.api, await _tree_of(self.api, parent), edits)

    async def _signed_commit(
        self, branch: str, parent: str, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit:
        """Commit through GraphQL, so that GitHub signs it. That request cannot set file modes."""
        for edit in edits:
            if edit.data is not None and {edit.mode, (edit.replaces or edit).mode} != {FILE}:
                raise Protected(f"it takes only signed commits, which cannot keep the mode of {edit.path}")
        headline, _, body = message.partition("\n")
        additions = [
            {"path": e.path, "contents": b64encode(e.data).decode()} for e in edits if e.data is not None
        ]
        fields = {
            "branch": {"repositoryNameWithOwner": self.api.name, "branchName": branch},
            "expectedHeadOid": parent,
            "message": {"headline": headline, "body": body.strip("\n")},
            "fileChanges": {
                "additions": additions,
                "deletions": [{"path": e.path} for e in edits if e.data is None],
            },
        }

        async def publish() -> Commit:
            try:
                data = await graphql(self.api, _SIGNED_COMMIT, input=fields)
            except BareNotFound:
                raise Protected("it takes only signed commits, which need GraphQL") from None
            made = data["createCommitOnBranch"]["commit"]
            author, date = (made.get("author") or {}).get("name") or "", made.get("committedDate", "")
            return Commit(made["oid"], message, branch, self.api.name, parent, author, date, made.get("url"))

        return await self._land(publish, self._intent(branch, parent, edits, message), on_intent)

    async def _start_history(self, branch: str, files: Mapping[str, bytes], message: str) -> Commit:
        [(path, data)] = files.items()
        fields = {"message": message, "content": b64encode(data).decode(), "branch": branch, **self._author()}
        try:
            reply = await self.api.send("PUT", f"{self.api.repo}/contents/{quote(path)}", fields)
        except Rejected as error:
            if error.status == 409 or '"sha"' in error.reason:
                raise BranchMoved("Someone else made the first commit meanwhile. Try again.") from None
            raise
        return self.api.commit_from(reply.json()["commit"], branch)

    async def _land(
        self, publish: Callable[[], Awaitable[Commit]], intent: Intent, on_intent: OnIntent
    ) -> Commit:
        try:
            commit = await super()._land(publish, intent, on_intent)
        except BranchMoved:
            self._refs.note_move(intent["branch"], intent["parent"])
            raise
        self._refs.note_move(intent["branch"], intent["parent"], commit.sha)
        return commit

    def _with_likely_cause(self, error: TabloopError, edits: Sequence[Edit]) -> TabloopError:
        workflow = next((edit.path for edit in edits if edit.path.startswith(".github/workflows/")), None)
        if workflow and (isinstance(error, BareNotFound | Denied) or "workflow" in str(error)):
            return Denied(
                f"GitHub refused the commit, which changes {workflow}. That takes “Workflows: write” "
                "as well as “Contents: write”, or a classic token's workflow scope. "
                "Add it, or discard that change.",
                "forge",
            )
        if isinstance(error, BareNotFound):
            return Denied(
                f"GitHub refused the write to {self.api.name}. Give the token “Contents: write” on it, "
                "or commit to a new branch, which goes to your fork.",
                "forge",
            )
        return error

    async def _read_one(self, commit: str, file: Wanted) -> bytes:
        if not self.api.http.has_key and self.api.http.base_url == GITHUB_API:
            # Try the raw host first: without a token, the API allows only 60 requests an hour.
            await self.api.require_reachable()
            with suppress(Unreachable):
                url = f"{RAW_HOST}/{quote(self.api.name)}/{commit}/{quote(file.path)}"
                reply = await self.api.http.request("GET", url)
                if blob_sha(reply.body) == file.sha:
                    return reply.body
        raw = {"Accept": "application/vnd.github.raw+json"}
        reply = await self.api.send("GET", f"{self.api.repo}/git/blobs/{file.sha}", headers=raw)
        if blob_sha(reply.body) != file.sha:
            # Some servers send JSON whatever is asked for.
            with suppress(TabloopError, LookupError, TypeError, ValueError):
                return b64decode(reply.json()["content"])
        return reply.body

    async def _read_many(self, commit: str, batch: Batch) -> Mapping[str, bytes]:
        if self.batch_size == 1:
            return {}
        query = _BLOBS % " ".join(_BLOB % (n, file.sha) for n, file in enumerate(batch))
        owner, name = self.api.name.split("/")
        try:
            data = await graphql(self.api, query, partial=True, owner=owner, name=name)
        except (BadToken, Transient):
            raise
        except TabloopError:
            self.batch_size = 1
            return {}
        blobs = ((file, (data.get("repository") or {}).get(f"b{n}")) for n, file in enumerate(batch))
        return {
            file.sha: blob["text"].encode(errors="replace")
            for file, blob in blobs
            if blob and blob.get("text") is not None and not blob.get("isTruncated")
        }


async def _read_tree(api: Api, root: str) -> Tree:
    turns = asyncio.Semaphore(CONCURRENT_REQUESTS)

    async def listing(sha: str, recursive: int) -> Json:
        async with turns:
            reply: Json = await api.get(f"{api.repo}/git/trees/{sha}", recursive=recursive)
            return reply

    async def walk(sha: str, prefix: str) -> Tree:
        whole = await listing(sha, recursive=1)
        if not whole.get("truncated"):
            return tree_from(whole["tree"], prefix)
        level = await listing(sha, recursive=0)
        if level.get("truncated"):
            raise TabloopError(
                f"The folder /{prefix} has more entries than GitHub will list. Work in a clone, with --dir."
            )
        tree = tree_from(level["tree"], prefix)
        folders = [item for item in level["tree"] if item["type"] == "tree"]
        for part in await asyncio.gather(
            *(walk(item["sha"], f"{prefix}{item['path']}/") for item in folders)
        ):
            tree |= part
        return tree

    try:
        return await walk(root, "")
    except NotFound:
        # GitHub has no listing for a commit without files, and some servers list only by a tree's own SHA.
        tree = root if root == EMPTY_TREE else await _tree_of(api, root)
        return {} if tree == EMPTY_TREE else await walk(tree, "")


async def _tree_of(api: Api, commit: str) -> str:
    return str((await api.get(f"{api.repo}/git/commits/{commit}"))["tree"]["sha"])


async def _write_tree(api: Api, base: str, edits: Sequence[Edit]) -> str:
    """Create the tree `base` with these edits, and return its SHA. No ref moves, so retries are safe."""
    entries = [_entry(edit) for edit in edits]
    await _upload(api, edits, {entry.get("sha") for entry in entries})
    removals = [entry for entry in entries if _is_removal(entry)]
    additions = [entry for entry in entries if not _is_removal(entry)]
    # One request cannot name a path both as a file and as a folder.
    paths = {edit.path for edit in edits}
    reshapes = any(folder in paths for path in paths for folder in parents(path))
    for group in (removals, additions) if reshapes else (additions + removals,):
        for batch in batches(group, _inline_bytes, INLINE_BYTES, ENTRIES_PER_REQUEST):
            base = await _apply(api, base, batch)
    return base


async def _apply(api: Api, base: str, entries: list[Json]) -> str:
    fields = {"tree": entries} if base == EMPTY_TREE else {"tree": entries, "base_tree": base}
    try:
        return str((await api.call("POST", f"{api.repo}/git/trees", fields))["sha"])
    except (NotFound, Rejected):
        # GitHub refuses to create an empty tree, but accepts its well-known SHA in a commit.
        removed = {entry["path"] for entry in entries if _is_removal(entry)}
        if len(removed) == len(entries) and removed == (await _read_tree(api, base)).keys():
            return EMPTY_TREE
        raise


async def _upload(api: Api, edits: Sequence[Edit], named: set[str | None]) -> None:
    """Create the blobs that entries name by SHA, except those that are only moving."""
    needed = named - {edit.replaces.sha for edit in edits if edit.replaces}
    contents = {edit.data: None for edit in edits if edit.data is not None and blob_sha(edit.data) in needed}
    for count, data in enumerate(contents):
        if count >= UNPACED_UPLOADS and api.http.base_url == GITHUB_API:
            await asyncio.sleep(UPLOAD_PAUSE_SECONDS)
        await api.call(
            "POST", f"{api.repo}/git/blobs", {"content": b64encode(data).decode(), "encoding": "base64"}
        )


def _edited(tree: Tree, edits: Sequence[Edit]) -> Tree:
    changed = {edit.path: None if edit.data is None else Entry.of(edit.mode, edit.data) for edit in edits}
    return {path: entry for path, entry in (tree | changed).items() if entry}


def _is_removal(entry: Json) -> bool:
    return "sha" in entry and entry["sha"] is None


def _entry(edit: Edit) -> Json:
    mode = edit.replaces.mode if edit.data is None and edit.replaces else edit.mode
    entry: Json = {"path": edit.path, "mode": mode, "type": "commit" if mode == SUBMODULE else "blob"}
    if edit.data is None:
        return entry | {"sha": None}
    if len(edit.data) <= INLINE_BYTES // 2 and b"\0" not in edit.data:
        with suppress(UnicodeDecodeError):
            return entry | {"content": edit.data.decode()}
    return entry | {"sha": blob_sha(edit.data)}


def _inline_bytes(entry: Json) -> int:
    return len(entry.get("content", "").encode())
