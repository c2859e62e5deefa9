"""Locks kept on the forge, so that two machines never work on one issue."""

import re
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from tabloop.errors import Busy, NotFound, TabloopError, Transient
from tabloop.forges.refusals import RateLimited, Rejected
from tabloop.hosts.retry import retrying

DEFAULT_SECONDS = 3600.0

_HOLDER = r"[\w.:@-]{1,100}"
_STATEMENT = re.compile(rf"Claimed by ({_HOLDER}) until (\d{{4}}-\d\d-\d\dT[\d:]{{8}}\+00:00)")


class Claim(NamedTuple):
    """Who is working on an issue, and until when."""

    holder: str
    expires: datetime

    def __str__(self) -> str:
        return f"Claimed by {self.holder} until {self.expires.isoformat(timespec='seconds')}"

    @classmethod
    def lasting(cls, holder: str, seconds: float) -> "Claim":
        if not re.fullmatch(_HOLDER, holder):
            raise TabloopError(f"{holder!r} cannot hold a claim. Use letters, digits and . : @ -")
        return cls(holder, datetime.fromtimestamp(int(time.time() + seconds), UTC))

    @classmethod
    def stated_in(cls, text: str) -> "Claim | None":
        found = _STATEMENT.search(text)
        return cls(found[1], datetime.fromisoformat(found[2])) if found else None

    @property
    def has_expired(self) -> bool:
        return self.expires <= datetime.now(UTC)

    def keep_out(self, holder: str, issue: int) -> None:
        if self.holder != holder and not self.has_expired:
            raise Busy(
                f"Another run is working on issue #{issue}. "
                f"Wait for it, or for its claim to expire at {self.expires:%Y-%m-%d %H:%M} UTC."
            )


class Claims(ABC):
    """Takes and releases claims on issues. `holder` must be unique to one piece of work, as a run's id is."""

    @abstractmethod
    async def take(self, issue: int, holder: str, seconds: float = DEFAULT_SECONDS) -> Claim:
        """Claim a free issue, take over an expired claim or extend one's own. Otherwise raise `Busy`."""

    @abstractmethod
    async def release(self, issue: int, holder: str) -> None:
        """Remove every trace of the claim, unless someone else has taken it over."""


class Tip(NamedTuple):
    """The newest commit of a branch."""

    sha: str
    message: str


class BranchClaims(Claims):
    """Stores a claim as the newest commit of a dedicated branch.

    Creating the branch and advancing it from a given commit are atomic, so only one competing worker wins.
    """

    async def take(self, issue: int, holder: str, seconds: float = DEFAULT_SECONDS) -> Claim:
        branch, claim = _branch_for(issue), Claim.lasting(holder, seconds)

        async def attempt() -> Claim:
            tip = await self._tip(branch)
            current = Claim.stated_in(tip.message) if tip else None
            if current == claim:
                return claim
            if current:
                current.keep_out(holder, issue)
            try:
                await self._advance(branch, tip, f"{claim} [skip ci]")
            except (Rejected, Transient) as error:
                if isinstance(error, RateLimited):
                    raise
                # Retry: reading the tip shows whether another worker won or the reply was lost.
                raise Transient(f"Issue #{issue} could not be claimed yet. {error}") from error
            return claim

        return await retrying(attempt)

    async def release(self, issue: int, holder: str) -> None:
        branch = _branch_for(issue)

        async def attempt() -> None:
            tip = await self._tip(branch)
            if tip and (claim := Claim.stated_in(tip.message)) and claim.holder == holder:
                with suppress(NotFound, Rejected):  # gone already
                    await self._delete(branch)

        await retrying(attempt)

    @abstractmethod
    async def _tip(self, branch: str) -> Tip | None: ...

    @abstractmethod
    async def _advance(self, branch: str, tip: Tip | None, message: str) -> None:
        """Try once to commit on `tip`, failing if the branch has moved. None creates the branch."""

    @abstractmethod
    async def _delete(self, branch: str) -> None:
        """Try once to delete the branch. An unchecked retry could delete the next holder's claim."""


def _branch_for(issue: int) -> str:
    return f"tabloop-claim-{issue:d}"
