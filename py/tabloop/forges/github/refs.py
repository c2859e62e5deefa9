"""Branch heads on GitHub, whose replicas can answer with an older head for a while after a write."""

import time
from dataclasses import dataclass, field

from tabloop.errors import Denied, NotFound, Transient
from tabloop.forges.api import Api, check_branch, quote_branch, write_once
from tabloop.forges.base import PULL_HEAD, BranchMoved
from tabloop.forges.refusals import Rejected
from tabloop.hosts.retry import retrying

# For this long after our write, an older head from the server is taken for lag.
LAG_SECONDS = 120.0
# Words in a refusal that mean the branch moved. The last two come from near-simultaneous writes.
_LOST_RACE = ("fast forward", "cannot be updated", "but expected")


@dataclass
class Recent:
    """What our recent writes tell about a branch's head, used to recognise stale answers."""

    written: str | None = None
    """The commit that we moved it to, or None if someone has moved it since."""
    left: set[str | None] = field(default_factory=set)
    """Earlier heads, which a stale replica may still report."""
    until: float = field(default_factory=lambda: time.monotonic() + LAG_SECONDS)


class Refs:
    """Reads and moves branch heads, allowing for answers that lag behind our own writes."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self._recent: dict[str, Recent] = {}

    async def head(self, branch: str) -> str | None:
        async def fresh() -> str | None:
            recent = self._known(branch)
            try:
                sha = await self._reported(branch)
            except NotFound:
                # A new branch may not show yet. If it is really gone, this raises again.
                if not recent.written:
                    raise
                await self._is_at(branch, recent.written)
                return recent.written
            if sha not in recent.left:
                return sha
            if sha and await self._is_at(branch, sha):  # Someone reset it.
                self._recent.pop(branch, None)
                return sha
            if recent.written:
                return recent.written
            raise Transient(f"GitHub still shows an old state of {branch}. Try again in a moment.")

        return await retrying(fresh)

    async def create(self, branch: str, sha: str) -> bool:
        async def post() -> bool:
            ref = f"refs/heads/{check_branch(branch)}"
            await self.api.send("POST", f"{self.api.repo}/git/refs", {"ref": ref, "sha": sha})
            return True

        async def landed() -> bool | None:
            ref = await self.api.find(self._url(branch, "ref"))
            return True if ref and ref["object"]["sha"] == sha else None

        try:
            await write_once(post, landed)
        except Rejected as error:
            if "already exists" in error.reason:
                return False
            raise
        self._recent[branch] = Recent(sha)
        return True

    async def advance(self, branch: str, sha: str) -> None:
        """Fast-forward the branch to `sha`, without retrying."""
        try:
            await self.api.send("PATCH", self._url(branch, "refs"), {"sha": sha, "force": False})
        except Rejected as error:
            words = error.reason.lower().replace("-", " ")
            if "does not exist" in words:
                raise self._missing(branch) from None
            if error.status == 409 or any(sign in words for sign in _LOST_RACE):
                raise BranchMoved(f"Someone else committed to {branch} meanwhile. Try again.") from None
            raise

    def note_move(self, branch: str, old: str | None, new: str | None = None) -> None:
        """Record that the branch moved from `old` to our commit `new`, or (None) to someone else's."""
        self._recent[branch] = Recent(new, self._known(branch).left | {old})

    def may_lag(self, branch: str) -> bool:
        """Whether the branch moved so recently that only `head` can be trusted to know where it is."""
        recent = self._known(branch)
        return bool(recent.written or recent.left)

    def _known(self, branch: str) -> Recent:
        recent = self._recent.get(branch)
        return recent if recent and time.monotonic() < recent.until else Recent()

    async def _reported(self, branch: str) -> str | None:
        try:
            reply = await self.api.send("GET", self._url(branch, "ref"))
        except NotFound:
            raise self._missing(branch) from None
        except Rejected as error:
            if error.status == 409:  # an empty repository
                return None
            raise
        return str(reply.json()["object"]["sha"])

    async def _is_at(self, branch: str, sha: str) -> bool:
        """Test the head by moving the branch to `sha`. Writes are never stale, and this one is a no-op."""
        try:
            await self.advance(branch, sha)
        except (BranchMoved, Denied):
            return False
        return True

    def _url(self, branch: str, section: str) -> str:
        """GitHub reads at `ref` and writes at `refs`."""
        pull = PULL_HEAD.fullmatch(branch)
        return f"{self.api.repo}/git/{section}/{pull[1] if pull else f'heads/{quote_branch(branch)}'}"

    def _missing(self, branch: str) -> NotFound:
        return self.api.refusals.not_found(f"the branch {branch} in {self.api.name}")
