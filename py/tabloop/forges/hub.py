"""Everything on a forge that is not files. Issues and comments come from `Issues`."""

import re
from abc import abstractmethod
from dataclasses import replace
from urllib.parse import quote

from tabloop.errors import Denied, NotFound
from tabloop.forges.api import Json, first, quote_branch, utc, with_query, write_once
from tabloop.forges.base import Commit, Repository
from tabloop.forges.claims import Claims
from tabloop.forges.issues import Issues, fit, login_of
from tabloop.forges.records import Branch, Check, PullRequest, Review
from tabloop.forges.refusals import BadToken, Rejected
from tabloop.hosts.retry import retrying

MAX_LOG_CHARS = 200_000
MAX_LINKED_BODY_BYTES = 2000  # escaped, it must fit the 8 KB that servers allow an address

# Each line's time stamp, and colours.
_LOG_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*m", re.M)


class Hub(Issues):
    """A `head` is `branch`, or `owner:branch` for a branch of that owner's fork."""

    claims: Claims

    async def describe(self) -> Repository:
        return await self.api.describe()

    async def repositories(self, limit: int = 1000) -> list[Repository]:
        """Those that the token's user can reach. This and `user` work with no repository in the config."""
        found = await first(limit, self.api.pages("/user/repos", sort="pushed"))
        return [self.api.repository_from(data) for data in found]

    async def branches(self, limit: int = 1000) -> list[Branch]:
        return [
            _branch_from(data) for data in await first(limit, self.api.pages(f"{self.api.repo}/branches"))
        ]

    async def branch(self, name: str) -> Branch | None:
        data = await self.api.find(f"{self.api.repo}/branches/{quote_branch(name)}")
        return _branch_from(data) if data else None

    async def commits(self, branch: str | None = None, limit: int = 30) -> list[Commit]:
        return await first(limit, self.api.history(branch or ""))

    async def pull_request(self, number: int) -> PullRequest:
        if data := await self.api.find(f"{self.api.repo}/pulls/{number:d}"):
            return self._pull_from(data)
        raise self.api.refusals.not_found(f"pull request #{number} in {self.api.name}")

    async def find_pull_request(
        self, head: str, base: str | None = None, *, state: str = "all"
    ) -> PullRequest | None:
        """The first open pull request from `head`, or else the newest of the others."""
        owner, _, branch = head.rpartition(":")
        owner = owner or self.api.owner
        pages = self.api.pages(f"{self.api.repo}/pulls", state=state, head=f"{owner}:{branch}")
        # Only GitHub applies the filter.
        found = [
            self._pull_from(data)
            async for data in pages
            if (self._head_owner(data).lower(), _head_branch(data)) == (owner.lower(), branch)
            and base in (None, data["base"]["ref"])
        ]
        found.sort(key=lambda pull: pull.number or 0)
        return next((pull for pull in found if pull.state == "open"), found[-1] if found else None)

    async def open_pull_request(
        self, *, head: str, base: str, title: str, body: str = "", draft: bool = False
    ) -> PullRequest:
        """Open it, or return the one that is open. Where that is not allowed, link to the compare page."""
        wanted = PullRequest(None, "", fit(title)[:250], head, base, draft=draft)

        async def existing() -> PullRequest | None:
            return await self.find_pull_request(head, base, state="open")

        try:
            return await existing() or await write_once(
                lambda: self._create_pull(wanted, fit(body)), existing
            )
        except Rejected:
            if rival := await existing():
                return rival
            raise
        except BadToken:
            raise
        except (Denied, NotFound) as error:
            return replace(wanted, url=await self.compare_url(head, base, title, body), note=str(error))

    async def compare_url(self, head: str, base: str, title: str = "", body: str = "") -> str:
        """The page on which a person opens the pull request, filled in."""
        page = f"{(await self.describe()).web_url}/compare/{quote(base)}...{quote(head, safe='/:')}"
        start = fit(body).encode()[:MAX_LINKED_BODY_BYTES].decode(errors="ignore")
        return with_query(page, expand=1, title=fit(title)[:250], body=start)

    @abstractmethod
    async def reviews(self, number: int) -> list[Review]:
        """Submitted reviews with their comments on lines, oldest first."""

    @abstractmethod
    async def mark_ready(self, number: int) -> PullRequest:
        """Take a pull request out of draft, if it is one."""

    @abstractmethod
    async def checks(self, sha: str) -> list[Check]:
        """The newest result of each check on a commit. `Denied` names the permission that is missing."""

    async def check_log(self, check: Check) -> str:
        """The end of the job's log or, where that cannot be read, its annotations or its summary."""
        return check.summary

    @abstractmethod
    async def _create_pull(self, wanted: PullRequest, body: str) -> PullRequest:
        """One try."""

    async def _submitted_reviews(self, number: int) -> list[Review]:
        """Without their comments on lines."""
        return [
            _review_from(data)
            async for data in self.api.pages(f"{self.api.repo}/pulls/{number:d}/reviews")
            if data["state"] not in ("PENDING", "DISMISSED", "REQUEST_REVIEW") and not data.get("dismissed")
        ]

    async def _read_log(self, url: str) -> str:
        # Two tries only: the log may be on another host, which a tab is not allowed to read.
        reply = await retrying(lambda: self.api.send("GET", url), 2)
        if "html" in reply.headers.get("content-type", ""):
            raise Denied("A sign-in page is in the way.")
        return _LOG_NOISE.sub("", reply.text[-MAX_LOG_CHARS:])

    async def _statuses(self, sha: str) -> list[Check]:
        """Commit statuses, by which Gitea's actions and most outside services report."""
        url = f"{self.api.repo}/commits/{quote(sha, safe='')}/status"
        return [_status_from(data) async for data in self.api.pages(url, within="statuses")]

    def _pull_from(self, data: Json) -> PullRequest:
        owner, branch = self._head_owner(data), _head_branch(data)
        return PullRequest(
            number=data["number"],
            url=data.get("html_url") or f"{self.api.site}/{self.api.name}/pull/{data['number']}",
            title=data["title"],
            head=branch if owner.lower() == self.api.owner.lower() else f"{owner}:{branch}",
            base=data["base"]["ref"],
            state="merged" if data.get("merged_at") else data["state"],
            draft=bool(data.get("draft")),
            head_sha=data["head"].get("sha", ""),
        )

    def _head_owner(self, pull: Json) -> str:
        head = pull["head"]
        user = (head.get("repo") or {}).get("owner") or head.get("user")
        # A fork that was deleted is null. A server that says nothing of it has no forks.
        return login_of(user) if user or head.get("repo", {}) is None else self.api.owner


def _head_branch(pull: Json) -> str:
    # Gitea's `ref` turns into refs/pull/N/head once the branch is deleted; the label stays.
    return str(pull["head"].get("label") or pull["head"]["ref"]).rpartition(":")[2]


def _branch_from(data: Json) -> Branch:
    return Branch(data["name"], data["commit"].get("sha") or data["commit"]["id"])


def _review_from(data: Json) -> Review:
    author, created = login_of(data.get("user")), utc(data.get("submitted_at"))
    review = Review(data["id"], author, "commented", data.get("body") or "", created)
    if data["state"] == "APPROVED":
        return replace(review, verdict="approved")
    return replace(review, verdict="changes_requested") if "CHANGES" in data["state"] else review


def _status_from(data: Json) -> Check:
    state = data.get("state") or data["status"]
    return Check(
        name=data["context"],
        state="pending" if state == "pending" else "failed" if state in ("failure", "error") else "passed",
        summary=data.get("description") or "",
        url=data.get("target_url") or "",
    )
