"""Files and commits on GitHub."""

from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from tabloop.errors import Denied, TabloopError, Transient, Unreachable
from tabloop.forges.address import GITHUB_API
from tabloop.forges.api import Api
from tabloop.forges.base import FILE, BranchMoved, Commit, Edit, Intent, OnIntent, Tree, blob_sha
from tabloop.forges.blobs import Batch, Wanted
from tabloop.forges.github.graphql import graphql
from tabloop.forges.github.refs import Refs
from tabloop.forges.github.trees import read_tree, tree_of, write_tree
from tabloop.forges.refusals import BadToken, BareNotFound, Protected, Rejected
from tabloop.forges.remote import RemoteForge

RAW_HOST = "https://raw.githubusercontent.com"
BLOBS_PER_QUERY = 250

_BLOBS = "query($owner: String!, $name: String!) { repository(owner: $owner, name: $name) { %s } }"
_BLOB = 'b%d: object(oid: "%s") { ... on Blob { text isTruncated } }'
_SIGNED_COMMIT = """mutation($input: CreateCommitOnBranchInput!) {
  createCommitOnBranch(input: $input) { commit { oid url committedDate author { name } } }
}"""


class GitHubForge(RemoteForge):
    """Files and commits on GitHub or GitHub Enterprise."""

    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self.batch_size = BLOBS_PER_QUERY if api.http.has_key else 1  # GraphQL needs a token
        self._refs = Refs(api)
        self._trees: dict[str, str] = {}
        """The tree of each commit that we made."""
        self._signed_branches: set[str] = set()

    async def head(self, branch: str) -> str | None:
        return await self._refs.head(branch)

    async def tree(self, commit: str) -> Tree:
        return await read_tree(self.api, commit)

    async def create_branch(self, branch: str, at: str) -> bool:
        return await self._refs.create(branch, at)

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
        tree = await write_tree(self.api, self._trees.get(parent) or await tree_of(self.api, parent), edits)
        fields = {"message": message, "tree": tree, "parents": [parent], **self._author()}
        made = await self.api.call("POST", f"{self.api.repo}/git/commits", fields)
        commit = replace(self.api.commit_from(made, branch), message=message.rstrip("\n"), parent=parent)
        self._trees[commit.sha] = tree

        async def publish() -> Commit:
            await self._refs.advance(branch, commit.sha)
            return commit

        intent = {"repository": self.api.name, "branch": branch, "parent": parent, "sha": commit.sha}
        return await self._land(publish, intent, on_intent)

    async def _signed_commit(
        self, branch: str, parent: str, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit:
        """GitHub signs only the commits that it makes itself, and that request has no field for modes."""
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
            # The API allows strangers 60 requests an hour; the raw host does not count toward those.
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
