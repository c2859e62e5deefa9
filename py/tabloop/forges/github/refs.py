"""Branch heads on GitHub, whose replicas can answer with an older head for a while after a write."""

from collections import defaultdict

from tabloop.errors import Denied, NotFound, Transient
from tabloop.forges.api import Api, check_branch, quote_branch, write_once
from tabloop.forges.base import BranchMoved
from tabloop.forges.refusals import Rejected
from tabloop.hosts.retry import retrying


class Refs:
    def __init__(self, api: Api) -> None:
        self.api = api
        self._written: dict[str, str] = {}
        """Where we last put each branch."""
        self._left: defaultdict[str, set[str | None]] = defaultdict(set)
        """Where each branch is known to have moved on from."""

    async def head(self, branch: str) -> str | None:
        async def fresh() -> str | None:
            sha = await self._reported(branch)
            if sha not in self._left[branch] or (sha and await self._is_back_at(branch, sha)):
                return sha
            if (written := self._written.get(branch)) and written not in self._left[branch]:
                return written
            raise Transient(f"GitHub still shows an old state of {branch}. Try again in a moment.")

        return await retrying(fresh)

    async def create(self, branch: str, sha: str) -> bool:
        async def post() -> bool:
            ref = f"refs/heads/{check_branch(branch)}"
            await self.api.send("POST", f"{self.api.repo}/git/refs", {"ref": ref, "sha": sha})
            return True

        async def landed() -> bool | None:
            ref = await self.api.find(f"{self.api.repo}/git/ref/heads/{quote_branch(branch)}")
            return True if ref and ref["object"]["sha"] == sha else None

        try:
            await write_once(post, landed)
        except Rejected as error:
            if "already exists" in error.reason:
                return False
            raise
        self._left.pop(branch, None)
        self._written[branch] = sha
        return True

    async def advance(self, branch: str, sha: str) -> None:
        """One try, never forced."""
        url = f"{self.api.repo}/git/refs/heads/{quote_branch(branch)}"
        try:
            await self.api.send("PATCH", url, {"sha": sha, "force": False})
        except Rejected as error:
            words = error.reason.lower().replace("-", " ")
            if "does not exist" in words:
                raise self._missing(branch) from None
            # The last two are what the loser of a very close race is told.
            if any(sign in words for sign in ("fast forward", "cannot be updated", "but expected")):
                raise BranchMoved(f"Someone else committed to {branch} meanwhile. Try again.") from None
            raise

    def note_move(self, branch: str, old: str | None, new: str | None = None) -> None:
        """The branch has left `old`: for our commit `new`, or for someone else's."""
        self._left[branch].add(old)
        if new:
            self._left[branch].discard(new)
            self._written[branch] = new

    async def _reported(self, branch: str) -> str | None:
        try:
            ref = (await self.api.send("GET", f"{self.api.repo}/git/ref/heads/{quote_branch(branch)}")).json()
        except NotFound:
            if (written := self._written.get(branch)) and await self._exists(branch, written):
                return written
            raise self._missing(branch) from None
        except Rejected as error:
            if error.status == 409:  # an empty repository
                return None
            raise
        return str(ref["object"]["sha"])

    async def _is_back_at(self, branch: str, sha: str) -> bool:
        """Tell lag from a reset. Writes see the truth, and moving a branch to where it is changes nothing."""
        try:
            await self.advance(branch, sha)
        except (BranchMoved, Denied):
            return False
        self._left.pop(branch, None)
        return True

    async def _exists(self, branch: str, written: str) -> bool:
        """Tell a new branch that does not show yet from one that was deleted, in the same way."""
        try:
            await self._is_back_at(branch, written)
        except NotFound:
            return False
        return True

    def _missing(self, branch: str) -> NotFound:
        self._written.pop(branch, None)
        return self.api.refusals.not_found(f"the branch {branch} in {self.api.name}")
