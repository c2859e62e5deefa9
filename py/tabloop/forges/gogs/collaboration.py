"""Gogs, whose API has issues and comments, and no way to make a pull request, a branch or a check."""

import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from tabloop.errors import Busy, Denied, NotFound
from tabloop.forges.api import Api, Json
from tabloop.forges.base import Commit
from tabloop.forges.claims import DEFAULT_SECONDS, Claim, Claims
from tabloop.forges.records import ChangedFile, Check, Comment, LineComment, PullRequest, Review, Verdict
from tabloop.forges.refusals import BadToken
from tabloop.forges.rest.collaboration import RestCollaboration

NO_PULL_REQUESTS = "Gogs has no API for pull requests. Open it from the compare page."


class GogsCollaboration(RestCollaboration):
    """Issues on Gogs, whose API has no pull requests."""

    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self.claims = CommentClaims(self)

    async def commits(self, branch: str | None = None, limit: int = 30) -> list[Commit]:
        """First parents, one request each: Gogs lists only the default branch's history."""
        name = branch or (await self.describe()).default_branch
        if not (tip := await self.branch(name)):
            raise self.api.refusals.not_found(f"the branch {name} in {self.api.name}")
        commits: list[Commit] = []
        sha: str | None = tip.sha
        while sha and len(commits) < limit:
            commits.append(self.api.commit_from(await self.api.get(f"{self.api.repo}/commits/{sha}")))
            sha = commits[-1].parent
        return commits

    async def find_pull_request(self, head: str, base: str | None = None, *, state: str = "all") -> None:
        return None

    async def pull_requests(self, state: str = "open", limit: int | None = 100) -> list[PullRequest]:
        return []

    async def pull_files(self, number: int) -> list[ChangedFile]:
        raise Denied(NO_PULL_REQUESTS)

    async def pull_request(self, number: int) -> PullRequest:
        raise Denied(NO_PULL_REQUESTS)

    async def mark_ready(self, number: int) -> PullRequest:
        raise Denied(NO_PULL_REQUESTS)

    async def reviews(self, number: int) -> list[Review]:
        return []

    async def checks(self, sha: str) -> list[Check]:
        return []

    async def _create_pull(self, wanted: PullRequest, body: str) -> PullRequest:
        raise Denied(NO_PULL_REQUESTS)

    async def _merge_base_in(self, pull: PullRequest) -> None:
        raise Denied(NO_PULL_REQUESTS)

    async def _with_comments(self, number: int, reviews: list[Review]) -> list[Review]:
        raise Denied(NO_PULL_REQUESTS)

    def _review_fields(self, verdict: Verdict, comments: Sequence[LineComment]) -> Json:
        raise Denied(NO_PULL_REQUESTS)

    async def _list_issues(
        self, state: str, assignee: str | None, labels: Sequence[str]
    ) -> AsyncIterator[Json]:
        for one_state in ("open", "closed") if state == "all" else (state,):
            async for data in self.api.pages(f"{self.api.repo}/issues", state=one_state):
                yield data

    async def _ask_can_write(self, login: str) -> bool:
        try:
            return (await self._ask_writers({login}))[login]
        except BadToken:
            raise
        except Denied:
            raise Denied(
                f"Gogs tells only an admin of {self.api.name} who may write. Make the token's user one.",
                "forge",
            ) from None

    def _assign(self, logins: Sequence[str]) -> Json:
        if len(logins) > 1:
            raise Denied("An issue on Gogs has one assignee at most. Name only one.")
        return {"assignee": logins[0] if logins else ""}


class CommentClaims(Claims):
    """Stores a claim as an issue comment. Among competing claims, the lowest comment id wins."""

    def __init__(self, collaboration: RestCollaboration) -> None:
        self.collaboration = collaboration

    async def take(self, issue: int, holder: str, seconds: float = DEFAULT_SECONDS) -> Claim:
        claim, marker = Claim.lasting(holder, seconds), f"claim:{secrets.token_hex(8)}"
        if winner := await self._winner(issue):
            comment, current = winner
            current.keep_out(holder, issue)
            if current.holder == holder:
                await self.collaboration.update_comment(comment.id, str(claim), marker=marker)
                return claim
        mine = await self.collaboration.post_comment(issue, str(claim), marker=marker)
        try:
            for comment, earlier in await self._claims(issue):
                if comment.id < mine.id:
                    earlier.keep_out(holder, issue)
                    await self._delete(issue, comment)
        except Busy:
            await self._delete(issue, mine)
            raise
        return claim

    async def release(self, issue: int, holder: str) -> None:
        for comment, claim in await self._claims(issue):
            if claim.holder == holder:
                await self._delete(issue, comment)

    async def _winner(self, issue: int) -> tuple[Comment, Claim] | None:
        return next((pair for pair in await self._claims(issue) if not pair[1].has_expired), None)

    async def _claims(self, issue: int) -> list[tuple[Comment, Claim]]:
        return [
            (comment, claim)
            for comment in await self.collaboration.comments(issue)
            if (comment.marker or "").startswith("claim:")
            and (claim := Claim.stated_in(comment.body))
            and await self.collaboration.is_trusted(comment.author)
        ]

    async def _delete(self, issue: int, comment: Comment) -> None:
        api = self.collaboration.api
        with suppress(Denied, NotFound):  # another user's, or gone already
            await api.call("DELETE", f"{api.repo}/issues/{issue:d}/comments/{comment.id}")
