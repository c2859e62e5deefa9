"""Issues, comments, pull requests and checks: the requests that GitHub, Gitea and Gogs share."""

import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from urllib.parse import quote

from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.forges.api import Api, Json, first, login_of, quote_branch, utc, with_query, write_once
from tabloop.forges.base import Commit, Repository
from tabloop.forges.claims import Claims
from tabloop.forges.records import BranchHead, Check, Comment, Issue, Probes, PullRequest, Review, User
from tabloop.forges.refusals import BadToken, Rejected
from tabloop.hosts.retry import retrying
from tabloop.hosts.secrets import redact

MAX_LOG_CHARS = 200_000
MAX_LINKED_BODY_BYTES = 2000  # escaped, it must fit the 8 KB that servers allow an address

# Each line's time stamp, and colours.
_LOG_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*m", re.M)

MAX_TEXT_CHARS = 65_000  # GitHub takes 65,536, and the marker needs room

_MARKER_NAME = r"[\w.:/#-]{1,200}"
_MARKER = re.compile(rf"(?<!> )<!-- tabloop:({_MARKER_NAME}) -->\s*\Z")


class Collaboration(ABC):
    """A repository's issues, pull requests, reviews and checks. Each forge has a subclass.

    A `head` is `branch`, or `owner:branch` for a branch of that owner's fork.
    """

    claims: Claims

    def __init__(self, api: Api) -> None:
        self.api = api
        self._user: User | None = None
        self._writers: dict[str, bool] = {}

    async def user(self) -> User:
        """The account that the token belongs to."""
        if not self.api.http.has_key:
            raise self.api.refusals.bad_token()
        self._user = self._user or await self._ask_user()
        return self._user

    async def can_write(self, login: str) -> bool:
        """Whether that person has write access. The answer is kept for the life of this object."""
        if login not in self._writers:
            is_owner = login.lower() == self.api.owner.lower()
            self._writers[login] = is_owner or await self._ask_can_write(login)
        return self._writers[login]

    async def is_trusted(self, login: str) -> bool:
        """Whether it is the token's user or someone with write access."""
        return login == (await self.user()).login or await self.can_write(login)

    async def issues(
        self,
        *,
        state: str = "open",
        assignee: str | None = None,
        labels: Sequence[str] = (),
        limit: int = 1000,
    ) -> list[Issue]:
        """Newest first, without pull requests. `state` is open, closed or all; every label must be there."""
        wanted = {label.lower() for label in labels}
        # Filtered here as well, since Gogs has no filters and Gitea minds the case of a label.
        found = (
            issue
            async for data in self._list_issues(state, assignee, labels)
            if not (issue := self._issue_from(data)).is_pull_request
            and wanted <= {label.lower() for label in issue.labels}
            and (not assignee or assignee.lower() in map(str.lower, issue.assignees))
        )
        return await first(limit, found)

    async def issue(self, number: int) -> Issue:
        if data := await self.api.find(f"{self.api.repo}/issues/{number:d}"):
            return self._issue_from(data)
        raise self.api.refusals.not_found(f"issue #{number} in {self.api.name}")

    async def create_issue(
        self, title: str, body: str = "", *, labels: Sequence[str] = (), assignees: Sequence[str] = ()
    ) -> Issue:
        marker = secrets.token_hex(8)
        fields: Json = {"title": redact(title), "body": mark(body, marker)}
        if labels:
            fields["labels"] = await self._label_keys(labels)
        if assignees:
            fields |= self._assign(assignees)

        async def create() -> Json:
            created: Json = (await self.api.send("POST", f"{self.api.repo}/issues", fields)).json()
            return created

        async def created() -> Json | None:
            newest = await first(100, self.api.pages(f"{self.api.repo}/issues"))
            return next((data for data in newest if unmark(data.get("body"))[1] == marker), None)

        return self._issue_from(await write_once(create, created))

    async def update_issue(
        self,
        number: int,
        *,
        title: str | None = None,
        body: str | None = None,
        state: str | None = None,
        labels: Sequence[str] | None = None,
        assignees: Sequence[str] | None = None,
    ) -> Issue:
        """Change what is given. `labels` and `assignees` replace those that are there."""
        url = f"{self.api.repo}/issues/{number:d}"
        if labels:
            await self.api.call("PUT", f"{url}/labels", {"labels": await self._label_keys(labels)})
        elif labels is not None:
            await self.api.call("DELETE", f"{url}/labels")
        texts = {"title": title, "body": body, "state": state}
        fields: Json = {name: fit(text) for name, text in texts.items() if text is not None}
        if assignees is not None:
            fields |= self._assign(assignees)
        return (
            self._issue_from(await self.api.call("PATCH", url, fields))
            if fields
            else await self.issue(number)
        )

    async def comments(self, number: int) -> list[Comment]:
        """The conversation on an issue or a pull request, oldest first."""
        pages = self.api.pages(f"{self.api.repo}/issues/{number:d}/comments")
        try:
            # Gogs lists events, such as closing the issue, as comments with no text.
            return [_comment_from(data) async for data in pages if data.get("body")]
        except NotFound:
            raise self.api.refusals.not_found(f"issue #{number} in {self.api.name}") from None

    async def find_comment(self, number: int, marker: str) -> Comment | None:
        """The newest comment with this marker whose author `is_trusted`."""
        for comment in reversed(await self.comments(number)):
            if comment.marker == marker and await self.is_trusted(comment.author):
                return comment
        return None

    async def post_comment(self, number: int, body: str, *, marker: str | None = None) -> Comment:
        """Post it exactly once. If `find_comment` finds `marker`, that comment is returned as it is."""
        if marker and (existing := await self.find_comment(number, marker)):
            return existing
        name = marker or secrets.token_hex(8)
        url, fields = f"{self.api.repo}/issues/{number:d}/comments", {"body": mark(body, name)}

        async def post() -> Comment:
            return _comment_from((await self.api.send("POST", url, fields)).json())

        return await write_once(post, lambda: self.find_comment(number, name))

    async def update_comment(self, comment_id: int, body: str, *, marker: str | None = None) -> Comment:
        fields = {"body": mark(body, marker or secrets.token_hex(8))}
        url = f"{self.api.repo}/issues/comments/{comment_id:d}"
        return _comment_from(await self.api.call("PATCH", url, fields))

    async def describe(self) -> Repository:
        return await self.api.describe()

    async def repositories(self, limit: int = 1000) -> list[Repository]:
        """The repositories that the token can access. Like `user`, it needs none in the config."""
        found = await first(limit, self.api.pages("/user/repos", sort="pushed"))
        return [self.api.repository_from(data) for data in found]

    async def branches(self, limit: int = 1000) -> list[BranchHead]:
        return [
            _branch_from(data) for data in await first(limit, self.api.pages(f"{self.api.repo}/branches"))
        ]

    async def branch(self, name: str) -> BranchHead | None:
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

    def probes(self, branch: str, head: str | None) -> Probes:
        """The forge's own tests of what the token may do, on a branch that is at `head`."""
        return {}

    async def _ask_user(self) -> User:
        data = await self.api.get("/user")
        return User(login_of(data), data.get("name") or data.get("full_name") or "", data.get("email") or "")

    async def _ask_can_write(self, login: str) -> bool:
        answer = await self.api.find(f"{self.api.repo}/collaborators/{quote(login, safe='')}/permission")
        return answer is not None and answer["permission"] in ("write", "admin", "owner")

    @abstractmethod
    def _list_issues(self, state: str, assignee: str | None, labels: Sequence[str]) -> AsyncIterator[Json]:
        """List issues, with whichever of the filters the server supports."""

    def _assign(self, logins: Sequence[str]) -> Json:
        return {"assignees": list(logins)}

    async def _label_keys(self, names: Sequence[str]) -> Sequence[str | int]:
        """Convert label names to the ids that Gitea and Gogs require."""
        known = {data["name"].lower(): data["id"] async for data in self.api.pages(f"{self.api.repo}/labels")}
        if unknown := [name for name in names if name.lower() not in known]:
            raise NotFound(f"{self.api.name} has no label {unknown[0]!r}. Create it there first.")
        return [known[name.lower()] for name in names]

    def _issue_from(self, data: Json) -> Issue:
        assignees = data.get("assignees") or filter(None, [data.get("assignee")])
        return Issue(
            number=data["number"],
            title=data["title"],
            body=unmark(data.get("body"))[0],
            state=data["state"],
            author=login_of(data.get("user")),
            labels=tuple(
                each if isinstance(each, str) else each["name"] for each in data.get("labels") or []
            ),
            assignees=tuple(map(login_of, assignees)),
            url=data.get("html_url") or f"{self.api.site}/{self.api.name}/issues/{data['number']}",
            created=utc(data.get("created_at")),
            updated=utc(data.get("updated_at")),
            is_pull_request=bool(data.get("pull_request")),
        )

    @abstractmethod
    async def _create_pull(self, wanted: PullRequest, body: str) -> PullRequest:
        """Send the request that creates a pull request, without retrying."""

    async def _submitted_reviews(self, number: int) -> list[Review]:
        """The submitted reviews, without their line comments."""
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


def _branch_from(data: Json) -> BranchHead:
    sha = data["commit"].get("sha") or data["commit"]["id"]
    return BranchHead(data["name"], sha, bool(data.get("protected")))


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


def fit(text: str) -> str:
    """Hide keys in `text`, and cut it to the length that a forge accepts."""
    text = redact(text)
    return (
        text if len(text) <= MAX_TEXT_CHARS else f"{text[:MAX_TEXT_CHARS]}\n\n[The rest is too long to post.]"
    )


def mark(text: str, marker: str) -> str:
    if not re.fullmatch(_MARKER_NAME, marker):
        raise TabloopError(f"{marker!r} cannot be a marker. Use letters, digits and . : / # -")
    return f"{fit(text)}\n\n<!-- tabloop:{marker} -->"


def unmark(text: str | None) -> tuple[str, str | None]:
    """Split a text from its marker. Only a marker at the very end counts, and not one in a quoted reply."""
    found = _MARKER.search(text or "")
    return (found.string[: found.start()].rstrip(), found[1]) if found else (text or "", None)


def _comment_from(data: Json) -> Comment:
    body, marker = unmark(data.get("body"))
    author, created = login_of(data.get("user")), utc(data.get("created_at"))
    return Comment(data["id"], author, body, created, data.get("html_url") or "", marker)
