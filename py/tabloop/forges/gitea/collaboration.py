"""Issues, pull requests, checks and claims on Gitea."""

import re
from base64 import b64encode
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import replace

from tabloop.errors import Denied, TabloopError
from tabloop.forges.api import Api, Json, first, login_of
from tabloop.forges.base import blob_sha
from tabloop.forges.claims import BranchClaims, Tip
from tabloop.forges.collaboration import Collaboration
from tabloop.forges.records import Check, LineComment, Probes, PullRequest, Review
from tabloop.forges.refusals import BadToken

JOBS_SEARCHED = 200

# A draft is a pull request whose title starts like this.
_DRAFT = re.compile(r"^(WIP:|\[WIP\])\s*", re.I)
_JOB_PAGE = re.compile(r"/actions/runs/\d+/jobs/\d+$")


class GiteaCollaboration(Collaboration):
    """Issues, pull requests and checks on Gitea or Forgejo."""

    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self.claims = GiteaClaims(api)

    async def reviews(self, number: int) -> list[Review]:
        reviews = []
        for review in await self._submitted_reviews(number):
            comments = await self.api.get(f"{self.api.repo}/pulls/{number:d}/reviews/{review.id}/comments")
            lines = (
                LineComment(c["path"], c["position"] or None, c["body"], c["diff_hunk"]) for c in comments
            )
            reviews.append(replace(review, comments=tuple(lines)))
        return reviews

    async def mark_ready(self, number: int) -> PullRequest:
        pull = await self.pull_request(number)
        if not _DRAFT.match(pull.title):
            return pull
        fields = {"title": _DRAFT.sub("", pull.title)}
        return self._pull_from(await self.api.call("PATCH", f"{self.api.repo}/pulls/{number:d}", fields))

    async def checks(self, sha: str) -> list[Check]:
        return await self._statuses(sha)

    async def check_log(self, check: Check) -> str:
        if not (page := _JOB_PAGE.search(check.url)):
            return check.summary
        with suppress(TabloopError):
            # The page's address does not hold the job's id, and only the repository's owner may list jobs.
            jobs = self.api.pages(f"{self.api.repo}/actions/jobs", "jobs", status="failure")
            for job in await first(JOBS_SEARCHED, jobs):
                if job["html_url"].endswith(page[0]):
                    return await self._read_log(f"{self.api.repo}/actions/jobs/{job['id']}/logs")
        with suppress(TabloopError):
            return await self._read_log(f"{self.api.site}/{self.api.name}{page[0]}/logs")
        return f"The log could not be read. Gitea shows it only to the owner's token.\n{check.summary}"

    def probes(self, branch: str, head: str | None) -> Probes:
        from tabloop.forges.gitea.probes import probes

        return probes(self.api)

    async def _create_pull(self, wanted: PullRequest, body: str) -> PullRequest:
        title = f"WIP: {wanted.title}" if wanted.draft else wanted.title
        fields = {"head": wanted.head, "base": wanted.base, "title": title, "body": body}
        mine = self._pull_from((await self.api.send("POST", f"{self.api.repo}/pulls", fields)).json())
        # Close ours if an older one exists: Gitea accepts duplicates that arrive at the same moment.
        oldest = await self.find_pull_request(mine.head, mine.base, state="open")
        if oldest and oldest.number != mine.number:
            await self.api.call("PATCH", f"{self.api.repo}/pulls/{mine.number}", {"state": "closed"})
        return oldest or mine

    async def _ask_can_write(self, login: str) -> bool:
        try:
            return await super()._ask_can_write(login)
        except BadToken:
            raise
        except Denied:
            # Only an admin may ask about others. In a person's repository, those who can be assigned are
            # the writers; an organisation's list also has readers in it, and never the organisation itself.
            assignable = {login_of(user).lower() for user in await self.api.get(f"{self.api.repo}/assignees")}
            if login.lower() not in assignable or self.api.owner.lower() in assignable:
                return login.lower() in assignable
            raise Denied(
                f"Gitea tells only an admin of {self.api.name} who may write. Make the token's user one.",
                "forge",
            ) from None

    def _list_issues(self, state: str, assignee: str | None, labels: Sequence[str]) -> AsyncIterator[Json]:
        return self.api.pages(f"{self.api.repo}/issues", state=state, assigned_by=assignee, type="issues")


class GiteaClaims(BranchClaims):
    """Claims on Gitea. Each is also written to a file, since only a file's SHA can guard a write."""

    def __init__(self, api: Api) -> None:
        self.api = api

    async def _tip(self, branch: str) -> Tip | None:
        # Read the ref from git, since /branches reads a table that lags.
        data = await self.api.find(f"{self.api.repo}/git/commits/{branch}")
        return Tip(data["sha"], data["commit"]["message"].strip()) if data else None

    async def _advance(self, branch: str, tip: Tip | None, message: str) -> None:
        file = {"path": f".{branch}", "content": b64encode(message.encode()).decode()}
        if tip:
            file |= {"operation": "update", "sha": blob_sha(tip.message.encode())}
        place = {"branch": branch} if tip else {"new_branch": branch}
        fields = {"files": [{"operation": "create", **file}], "message": message, **place}
        await self.api.send("POST", f"{self.api.repo}/contents", fields)

    async def _delete(self, branch: str) -> None:
        await self.api.send("DELETE", f"{self.api.repo}/branches/{branch}")
