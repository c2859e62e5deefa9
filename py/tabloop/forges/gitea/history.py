"""History on Gitea, which lists ranges of commits, but has no request for blame or a merge base."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from itertools import count
from urllib.parse import quote

from tabloop.errors import NotFound, TabloopError
from tabloop.forges.api import Json, first
from tabloop.forges.base import MAX_WALKED
from tabloop.forges.history import PastCommit, together
from tabloop.forges.rest_history import RestHistory, past_commit
from tabloop.hosts.retry import retrying

COMMITS_PER_PAGE = 50


class GiteaHistory(RestHistory):
    """The past of a repository on Gitea or Forgejo."""

    async def refs(self, kind: str) -> dict[str, str]:
        refs = await self.api.find(f"{self.api.repo}/git/refs/{kind}") or []
        return {ref["ref"].removeprefix(f"refs/{kind}/"): ref["object"]["sha"] for ref in refs}

    async def commits(self, start: str, path: str = "", without: str = "") -> AsyncIterator[PastCommit]:
        query = self.api.brief | {"not": without}
        try:
            async for item in self.api.pages(f"{self.api.repo}/commits", "", sha=start, path=path, **query):
                yield past_commit(item)
        except NotFound:
            if not path:  # That is also the answer for a path with no history.
                raise

    async def merge_base(self, a: str, b: str) -> str | None:
        """It is among the parents of the commits that only one side has. The shorter side is listed."""
        for tip, other, most in ((b, a, COMMITS_PER_PAGE), (a, b, MAX_WALKED), (b, a, MAX_WALKED)):
            if len(own := await first(most, self.commits(tip, without=other))) < most:
                break
        else:
            raise TabloopError(f"{a[:7]} and {b[:7]} are over {MAX_WALKED:,} commits apart. Use a clone.")
        shas, best = {commit.sha for commit in own}, None if own else tip
        for shared in dict.fromkeys(sha for commit in own for sha in commit.parents if sha not in shas):
            if not best or not await first(1, self.commits(best, without=shared)):
                best = shared
        return best

    async def versions(self, path: str, commits: Sequence[str]) -> list[bytes | None]:
        async def read(commit: str) -> bytes | None:
            url = f"{self.api.repo}/raw/{quote(path)}?ref={commit}"
            with suppress(NotFound):
                return (await retrying(lambda: self.api.send("GET", url))).body
            return None

        return await together(map(read, commits))

    async def _all_below(self, sha: str) -> list[Json] | None:
        reply = await self.api.get(f"{self.api.repo}/git/trees/{sha}", recursive="true")
        items: list[Json] = reply["tree"] or []
        return items if len(items) >= reply["total_count"] else None

    async def _directly_in(self, sha: str) -> list[Json]:
        items: list[Json] = []
        for page in count(1):
            reply = await self.api.get(f"{self.api.repo}/git/trees/{sha}", page=page)
            items += reply["tree"] or []
            if not reply["tree"] or len(items) >= reply["total_count"]:
                break
        return items
