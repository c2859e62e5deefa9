"""A repository's bare clone under the data folder. Agents' checkouts and Gogs use it. CPython only."""

import asyncio
import base64
import os
import re
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from tabloop.errors import Denied, TabloopError, Transient
from tabloop.forges.address import token_may_go
from tabloop.forges.api import Api, check_branch
from tabloop.forges.base import SUBMODULE, Entry, Forge, Tree
from tabloop.hosts.cpython import data_folder
from tabloop.hosts.cpython.git import Git, GitFailed
from tabloop.hosts.retry import retrying
from tabloop.hosts.secrets import register_secret

BRANCHES = "refs/remotes/origin/"
"""Where the clone keeps the forge's branches."""

# What git says, in the C locale, when asking again would get the same answer.
_REFUSED = re.compile(
    r"could not read Username|Authentication failed|repository '.*' not found|error: (30\d|40[134])"
)


class BareClone:
    """Fetches a repository, and reads and writes its objects. Several processes may share it."""

    def __init__(self, api: Api) -> None:
        self._api, self._url = api, ""
        server = urlsplit(api.http.origin).netloc.replace(":", "-")
        self.home = data_folder() / "clones" / server / f"{api.config['owner']}/{api.config['repo']}".lower()
        """The folder that holds the clone, and beside it the checkouts."""
        self.git = Git(self.home / "repository.git")

    @classmethod
    def of(cls, forge: Forge) -> "BareClone":
        if not isinstance(api := getattr(forge, "api", None), Api):
            raise TabloopError("Only a repository on a server can be cloned. Name one with --repo.")
        return cls(api)

    async def fetch(self) -> None:
        """Make the clone if there is none, and bring its branches up to date."""
        await retrying(self._fetch_branches, attempts=3)

    async def _fetch_branches(self) -> None:
        git, url = await self.remote()
        async with self.locked():
            self.git.folder.mkdir(exist_ok=True)
            await git("init", "--quiet", "--bare")
            await git("config", "remote.origin.url", url)
            await git("config", "remote.origin.fetch", f"+refs/heads/*:{BRANCHES}*")
            try:
                await git("fetch", "--quiet", "--prune", "origin")
            except GitFailed as error:
                raise explain(error, url) from None

    async def fetch_commit(self, sha: str, ref: str = "", source: "BareClone | None" = None) -> None:
        """Make sure of a commit that was at `ref`, a branch or a full ref, of this repository or a fork."""
        git, url = await (source or self).remote()
        git, failure = replace(git, folder=self.git.folder), None
        # Ask by name first, since not every server gives a commit by its SHA.
        for wanted in (ref if not ref or ref.startswith("refs/") else f"refs/heads/{ref}", sha):
            if wanted and not await self._has(sha):
                try:
                    async with self.locked():
                        await git("fetch", "--quiet", "--no-tags", url, check_branch(wanted))
                except GitFailed as error:
                    failure = failure or error
        if failure and not await self._has(sha):
            raise explain(failure, url)

    async def remote(self) -> tuple[Git, str]:
        """A git that sends the token, if it may go to the repository's address; and that address."""
        api = self._api
        url = self._url = self._url or (await api.describe()).clone_url or ""
        if not url or url.startswith("-"):
            raise TabloopError(f"The forge gives no address to clone {api.name} from.")
        token = api.config.get("auth")
        if not (token and token_may_go(api.http.base_url, url)):
            return self.git, url
        pair = api.kind.git_login.format(token=token)
        register_secret(basic := base64.b64encode(pair.encode()).decode())
        # Turn redirects off, because git would send the header to the new address too.
        settings = {
            f"http.{url}.extraHeader": f"Authorization: Basic {basic}",
            "http.followRedirects": "false",
        }
        return replace(self.git, settings=settings), url

    async def tree(self, revision: str) -> Tree:
        """The files of a commit or a tree. A name that is not UTF-8 has surrogates for its other bytes."""
        tree = {}
        for line in await self.git.names("ls-tree", "-r", "-l", "-z", revision):
            fields, _, path = line.partition("\t")
            mode, _, sha, size = fields.split()
            tree[path] = Entry(mode, sha, 0 if mode == SUBMODULE else int(size))
        return tree

    async def read_blobs(self, shas: Collection[str]) -> dict[str, bytes]:
        """The content of those blobs that the clone has, by SHA."""
        output = await self.git.output("cat-file", "--batch", input="".join(f"{s}\n" for s in shas).encode())
        found, position = {}, 0
        for sha in shas:
            start = output.index(b"\n", position) + 1
            size = output[position:start].split()[-1]
            position = start
            if size.isdigit():  # Otherwise it is the word "missing".
                found[sha] = output[start : start + int(size)]
                position += int(size) + 1
        return found

    async def write_tree(
        self, start: str | None, changes: Mapping[str, Entry | None], contents: Iterable[bytes]
    ) -> str:
        """Store `contents`, and the tree of `start` with `changes`, in which None deletes. Gives its SHA."""
        blobs = b"".join(b"blob\ndata %d\n%s\n" % (len(data), data) for data in contents)
        await self.git("fast-import", "--quiet", input=blobs)
        # Deletions come first, so that a file can take a folder's place.
        lines = [f"0 {'0' * 40}\t{path}\0" for path, entry in changes.items() if not entry]
        lines += [f"{entry.mode} {entry.sha}\t{path}\0" for path, entry in changes.items() if entry]
        async with self.git.with_index_of(start) as git:
            await git("update-index", "-z", "--index-info", input=os.fsencode("".join(lines)))
            return await git("write-tree")

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Keep other tasks and processes from fetching, or from adding a checkout."""
        data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(self.home / "lock", blocking=False)
        while not lock.is_locked:
            with suppress(Timeout):
                lock.acquire()
            if not lock.is_locked:
                await asyncio.sleep(0.05)
        try:
            yield
        finally:
            lock.release()

    async def _has(self, sha: str) -> bool:
        return bool(await self.git.resolve(f"{sha}^{{commit}}"))


def explain(error: GitFailed, url: str, right: str = "read") -> TabloopError:
    """The error to raise when git could not get through to `url`."""
    message = (
        f"{error}\nCheck that the token may {right} the contents, and that {url} is reachable and on "
        "the same server as the API: the token is sent to no other."
    )
    return Denied(message, "forge") if _REFUSED.search(str(error)) else Transient(message)
