"""A git worktree for each issue, for agents that need real files. CPython only."""

import asyncio
import base64
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from tabloop.agents.workflow.project import Project
from tabloop.agents.workflow.working_copy import SetAside, WorkingCopy
from tabloop.errors import Denied, NotFound, TabloopError, Transient
from tabloop.forges.address import token_may_go
from tabloop.forges.base import SUBMODULE, Commit
from tabloop.fs.content import Blob
from tabloop.hosts.cpython import data_folder
from tabloop.hosts.cpython.git import Git, GitFailed
from tabloop.hosts.retry import retrying
from tabloop.hosts.secrets import register_secret
from tabloop.text import decode

# What agents' programs read as instructions or settings, in any folder.
_MEMORY = re.compile(
    r"""(.*/)?(
      (AGENTS|CLAUDE|GEMINI)(\.local|\.override)?\.md
    | \.(agents|claude|codex|cursor|gemini|opencode)(/.*)?
    | \.cursorrules | \.mcp\.json | opencode\.jsonc?
    )""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


class Clone(WorkingCopy):
    """An issue's branch, checked out in a git worktree of a clone that its repository's issues share."""

    def __init__(self, project: Project, head: str, name: str) -> None:
        super().__init__(project, head)
        server = urlsplit(project.collaboration.api.http.origin).netloc.replace(":", "-")
        self._home = data_folder() / "clones" / server / project.name.lower()
        self._shared, self.path = Git(self._home / "repository.git"), str(self._home / name)
        git_dir = self._shared.folder / "worktrees" / name
        self.git, self._index_lock = Git(Path(self.path), git_dir), git_dir / "index.lock"
        self._start = f"refs/tabloop/{name}"

    async def open(self, session_id: str | None = None) -> None:
        base = await self.project.base()
        self._base = f"refs/remotes/origin/{base}"
        self._index_lock.unlink(missing_ok=True)  # left by a git that was killed
        async with self._turn():
            await self._fetch()
            start = self.tip.sha if self.tip else await self._shared.resolve(self._base)
            if start is None:
                raise NotFound(f"{self.project.name} has no branch {base}. Push one first.")
            if not (self.git.folder.exists() and await self.git.resolve(self._start)):
                session_id = None
                shutil.rmtree(self.path, ignore_errors=True)
                await self._shared("worktree", "prune")
                await self._shared("worktree", "add", "--force", "--detach", self.path, start)
        self.session_id = session_id
        if session_id is None:
            await self._start_from(start)

    async def changed_paths(self) -> list[str]:
        # Reset any commits that the agent made, so that refused changes stay out of the history.
        await self.git("symbolic-ref", "HEAD", f"refs/heads/{self.branch}")
        await self.git("reset", "--quiet", self._start, "--")
        await self.git("add", "--all")
        return await self._differences("--cached")

    async def versions(self, path: str) -> tuple[Blob | None, Blob | None]:
        line = await self.git("diff", "--cached", "--raw", "--no-abbrev", "--no-renames", "--", path)
        old_mode, new_mode, old, new = line.removeprefix(":").split()[:4]
        return await self._blob(old_mode, old), await self._blob(new_mode, new)

    async def branch_diff(self) -> str:
        diff = await self.git.output("diff", "--no-color", "--no-ext-diff", f"{self._base}...{self._start}")
        # Decode each line by itself, since the files may differ in encoding.
        return "\n".join(map(decode, diff.rstrip(b"\n").split(b"\n")))

    async def undo(self, path: str) -> None:
        await self._restore(self._start, path)

    async def own_message(self) -> str | None:
        return await self.git("log", "-1", "--format=%B", f"{self._start}..HEAD") or None

    async def publish(self, message: str) -> None:
        if not (await self.project.repository()).can_push:
            raise Denied(
                f"The token may not push to {self.project.name}. Only the tabloop agent can use a fork.",
                "forge",
            )
        user = await self.project.collaboration.user()
        author = {"user.name": user.name or user.login, "user.email": user.email} if user.email else {}
        git = replace(self.git, identity=author)
        if await git.commit_all(message):
            await retrying(partial(self._push, await self._with_token(git)), attempts=3)
            await self._start_from("HEAD")

    @asynccontextmanager
    async def hosting(self) -> AsyncIterator[dict[str, Any]]:
        # Use the base's instruction files while the agent runs, so that a branch cannot instruct it.
        changed = await self._differences(f"{self._base}...{self._start}")
        paths = list(filter(_MEMORY.fullmatch, changed))
        for path in paths:
            await self._restore(self._base, path)
        try:
            yield {}
        finally:
            for path in paths:
                await self.git.find("add", "--all", "--", path)
                if not await self._differences("--cached", self._base, "--", path):
                    await self._restore(self._start, path)

    async def _push(self, git: Git) -> None:
        """Try once to push. If the branch has moved, rebase onto it and raise `Transient` for a retry."""
        try:
            await git("push", "--quiet", "origin", f"HEAD:refs/heads/{self.branch}")
        except GitFailed as error:
            async with self._turn():
                await self._fetch()
            theirs = self.tip.sha if self.tip else None
            if theirs != await git.resolve("HEAD"):  # If equal, the push landed and its reply was lost.
                if theirs and await git("rev-list", "--count", f"HEAD..{theirs}") != "0":
                    await self._put_on_top(git, theirs)
                raise Transient(str(error)) from None
        self.tip = await self._commit_at("HEAD", git)

    async def _put_on_top(self, git: Git, theirs: str) -> None:
        try:
            await git.as_author("rebase", "--onto", theirs, self._start)
        except GitFailed:
            await git.find("rebase", "--abort")
            side_branch = f"{self.branch}-{await git('rev-parse', '--short', 'HEAD')}"
            await git("push", "--quiet", "origin", f"HEAD:refs/heads/{side_branch}")
            await self._start_from(theirs)
            raise SetAside(self.branch, side_branch) from None
        await git("update-ref", self._start, theirs)

    async def _fetch(self) -> None:
        url = (await self.project.repository()).clone_url or ""
        if not url or url.startswith("-"):
            raise TabloopError(f"The forge gives no address to clone {self.project.name} from.")
        self._shared.folder.mkdir(exist_ok=True)
        await self._shared("init", "--quiet", "--bare")
        await self._shared("config", "remote.origin.url", url)
        await self._shared("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
        git = await self._with_token(self._shared)
        try:
            await git("fetch", "--quiet", "--prune", "origin")
        except GitFailed as error:
            raise Transient(
                f"{error}\nCheck that the token may read the contents, and that {url} is reachable and on "
                "the same server as the API: the token is sent to no other."
            ) from None
        self.tip = await self._commit_at(f"refs/remotes/origin/{self.branch}", self._shared)

    async def _with_token(self, git: Git) -> Git:
        url, api = (await self.project.repository()).clone_url or "", self.project.collaboration.api
        token = self.project.config.get("auth")
        if not (token and token_may_go(api.http.base_url, url)):
            return git
        pair = f"{token}:x-oauth-basic" if api.kind == "gogs" else f"x-access-token:{token}"
        register_secret(basic := base64.b64encode(pair.encode()).decode())
        # Turn redirects off, because git would send the header to the new address too.
        settings = {
            f"http.{url}.extraHeader": f"Authorization: Basic {basic}",
            "http.followRedirects": "false",
        }
        return replace(git, settings=settings)

    async def _start_from(self, commit: str) -> None:
        await self.git("checkout", "--quiet", "--force", "-B", self.branch, commit)
        await self.git("clean", "--quiet", "-ffd")
        await self.git("update-ref", self._start, "HEAD")

    async def _restore(self, source: str, path: str) -> None:
        await self.git("restore", "--source", source, "--staged", "--worktree", "--", path)

    async def _differences(self, *between: str) -> list[str]:
        return (await self.git("diff", "--name-only", "-z", "--no-renames", *between)).split("\0")[:-1]

    async def _blob(self, mode: str, sha: str) -> Blob | None:
        if not int(mode):
            return None
        return Blob(
            mode=mode, data=b"" if mode == SUBMODULE else await self.git.output("cat-file", "blob", sha)
        )

    async def _commit_at(self, ref: str, git: Git) -> Commit | None:
        sha = await git.resolve(ref)
        return Commit(sha, await git("log", "-1", "--format=%B", sha)) if sha else None

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Lock the shared repository, because only one worktree may fetch at a time."""
        data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(self._home / "lock", blocking=False)
        while not lock.is_locked:
            with suppress(Timeout):
                lock.acquire()
            await asyncio.sleep(0 if lock.is_locked else 0.05)
        try:
            yield
        finally:
            lock.release()
