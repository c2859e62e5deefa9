"""Files on Gogs, whose API has no commits: they are read from a clone, and pushed with git. CPython only."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.forges.api import Api, check_branch, login_of, utc, write_once
from tabloop.forges.base import (
    PULL_HEAD,
    BranchMoved,
    Commit,
    Edit,
    Entry,
    Forge,
    Intent,
    OnIntent,
    Repository,
    Tree,
    is_sha,
)
from tabloop.forges.batches import batches
from tabloop.forges.clone import BRANCHES, BareClone, explain
from tabloop.forges.refusals import Protected
from tabloop.hosts.cpython.git import NOBODY, GitFailed

BATCH_BYTES = 20_000_000


class GogsForge(Forge):
    """A repository on Gogs, through its bare clone on this machine."""

    cacheable = False

    def __init__(self, api: Api) -> None:
        self.api, self._clone = api, BareClone(api)
        self.location = api.location

    async def describe(self) -> Repository:
        return await self.api.describe()

    async def head(self, branch: str) -> str | None:
        git = self._clone.git
        if PULL_HEAD.fullmatch(branch):
            return await self._pull_head(branch)
        ref = BRANCHES + check_branch(branch)
        await self._clone.fetch()
        sha = await git.find("show-ref", "--verify", "--hash", ref)
        if not sha and await git("for-each-ref", "--count=1", BRANCHES):
            raise self.api.refusals.not_found(f"the branch {branch} in {self.api.name}")
        return sha

    async def resolve(self, ref: str) -> str:
        if PULL_HEAD.fullmatch(ref):
            return await self._pull_head(ref)
        names = [BRANCHES + check_branch(ref), f"refs/tags/{ref}", *([ref] if is_sha(ref) else [])]
        await self._clone.fetch()
        if is_sha(ref) and len(ref) == 40:
            with suppress(TabloopError):  # It may be on no branch, as a closed pull request's is.
                await self._clone.fetch_commit(ref)
        for name in names:
            if sha := await self._clone.git.resolve(f"{name}^{{commit}}"):
                return sha
        raise self.api.refusals.not_found(f"a branch, tag or commit {ref} in {self.api.name}")

    async def tree(self, commit: str) -> Tree:
        tree = await self._clone.tree(await self._fetched(commit))
        # A name that is not UTF-8 is shown as the other forges show it.
        return {path.encode(errors="surrogateescape").decode(errors="replace"): e for path, e in tree.items()}

    async def blobs(
        self, commit: str, wanted: Mapping[str, Entry]
    ) -> AsyncIterator[dict[str, bytes | TabloopError]]:
        await self._fetched(commit)
        for paths in batches(wanted, lambda path: wanted[path].size, BATCH_BYTES):
            shas = {wanted[path].sha: path for path in paths}
            found = await self._clone.read_blobs(shas)
            yield {sha: found.get(sha, NotFound(f"{path} is not a file here.")) for sha, path in shas.items()}

    async def log(self, commit: str, path: str, limit: int) -> list[Commit]:
        fields = await self._clone.git.output(
            *("log", "-z", f"--max-count={limit:d}", "--encoding=UTF-8", "--no-follow"),
            *("--format=%H%x00%P%x00%an%x00%aI%x00%B", await self._fetched(commit)),
            *("--", *filter(None, [path])),
        )
        values = iter(fields.decode(errors="replace").split("\0")[:-1])
        return [
            Commit(
                sha=sha,
                message=message.rstrip("\n"),
                repository=self.api.name,
                parent=parents.partition(" ")[0] or None,
                author=author,
                date=utc(date),
                url=f"{self.api.site}/{self.api.name}/commit/{sha}",
            )
            for sha, parents, author, date, message in zip(*[values] * 5, strict=True)
        ]

    async def merge_base(self, a: str, b: str) -> str | None:
        return await self._clone.git.find("merge-base", await self._fetched(a), await self._fetched(b))

    def sibling(self, name: str) -> "GogsForge":
        owner, _, repo = name.partition("/")
        return GogsForge(Api({**self.api.config, "owner": owner, "repo": repo}))

    async def commit(
        self, branch: str, parent: str | None, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit:
        if PULL_HEAD.fullmatch(branch):
            raise Denied(f"{branch} can only be read. Commit to the pull request's branch, or to a new one.")
        git = replace(self._clone.git, identity=await self._author())
        await (self._fetched(parent) if parent else self._clone.fetch())
        changes = {edit.path: None if edit.data is None else Entry.of(edit.mode, edit.data) for edit in edits}
        tree = await self._clone.write_tree(parent, changes, (e.data for e in edits if e.data is not None))
        parents = ("-p", parent) if parent else ()
        sha = await git.as_author("commit-tree", *parents, tree, input=f"{message.rstrip()}\n".encode())
        intent = {"repository": self.api.name, "branch": check_branch(branch), "parent": parent, "sha": sha}
        await on_intent(intent)

        async def push() -> Commit:
            await self._push(branch, parent, sha)
            return await self._commit_on(branch, sha)

        return await write_once(push, lambda: self.find_commit(intent))

    async def find_commit(self, intent: Intent) -> Commit | None:
        if intent["repository"] != self.api.name:
            return await self.sibling(intent["repository"]).find_commit(intent)
        sha, head = intent["sha"], await self.head_if_any(intent["branch"])
        if head and await self._clone.git.find("merge-base", "--is-ancestor", sha, head) is not None:
            return await self._commit_on(intent["branch"], sha)
        return None

    async def create_branch(self, branch: str, at: str) -> bool:
        async def create() -> bool:
            return await self._push(branch, None, sha)

        async def landed() -> bool | None:
            return True if await self.head_if_any(branch) == sha else None

        sha = await self._fetched(at)
        try:
            return await write_once(create, landed)
        except BranchMoved:
            return False

    async def fork(self) -> Forge:
        raise Denied(
            f"The token may not push to {self.api.name}, and Gogs has no API for forks. "
            "Give its user write access, or fork the repository on Gogs and work on the fork.",
            "forge",
        )

    async def _push(self, branch: str, old: str | None, new: str) -> bool:
        """Move the branch from `old`, which is None if it is not there yet. False if it is at `new` already.

        The lease forces nothing, since `new` descends from `old`. It makes the push fail if the branch
        was deleted or moved back, which a plain push would undo.
        """
        if not self.api.http.has_key:
            raise self.api.refusals.bad_token()
        (git, url), ref = await self._clone.remote(), f"refs/heads/{check_branch(branch)}"
        options = ("--porcelain", "--no-follow-tags", "--no-signed", f"--force-with-lease={ref}:{old or ''}")
        try:
            report = await git("push", *options, url, f"{new}:{ref}")
        except GitFailed as error:
            if "[rejected]" not in error.output and "[remote rejected]" not in error.output:
                raise explain(error, url, "write") from None
            if "[rejected]" in error.output or await self.head_if_any(branch) != old:
                raise BranchMoved(f"{branch} has moved. Try again.") from None
            if rule := next((line for line in str(error).splitlines() if "protected" in line), None):
                raise Protected(rule.rpartition("remote:")[2].strip()) from None
            raise Denied(
                f"Gogs refused the push to {branch}. Check that the token may write, and the hooks.\n{error}"
            ) from None
        return "[up to date]" not in report

    async def _pull_head(self, ref: str) -> str:
        await self._clone.fetch()
        git, url = await self._clone.remote()
        try:
            sha = (await git("ls-remote", url, ref)).partition("\t")[0]
        except GitFailed as error:
            raise explain(error, url) from None
        if not sha:
            raise self.api.refusals.not_found(f"{ref} in {self.api.name}")
        await self._clone.fetch_commit(sha, ref)
        return sha

    async def _commit_on(self, branch: str, sha: str) -> Commit:
        [commit] = await self.log(sha, "", 1)
        return replace(commit, branch=branch)

    async def _fetched(self, commit: str) -> str:
        """The commit's whole SHA, once the clone has it."""
        may_have = is_sha(commit) and (self._clone.git.folder / "HEAD").exists()
        sha = await self._clone.git.resolve(f"{commit}^{{commit}}") if may_have else None
        return sha or await self.resolve(commit)

    async def _author(self) -> dict[str, str]:
        """Git's settings for the config's email, or else for the token's user."""
        if not self.api.http.has_key:
            raise self.api.refusals.bad_token()
        if author := self.api.author:
            return {"user.name": author["name"], "user.email": author["email"]}
        user = await self.api.get("/user")
        name = user.get("full_name") or login_of(user)
        return {"user.name": name, "user.email": user.get("email") or NOBODY["user.email"]}
