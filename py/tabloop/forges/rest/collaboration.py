"""Issues, comments, pull requests and checks: the requests that GitHub, Gitea and Gogs share."""

import re
import secrets
from abc import abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from typing import get_args
from urllib.parse import quote

from tabloop.errors import Denied, NotFound, TabloopError, Transient
from tabloop.forges.api import (
    Api,
    Json,
    eventually,
    first,
    login_of,
    quote_branch,
    utc,
    with_query,
    write_once,
)
from tabloop.forges.base import Commit, Repository
from tabloop.forges.collaboration import Collaboration, fit, mark, unmark
from tabloop.forges.records import (
    BranchHead,
    ChangedFile,
    Check,
    Comment,
    FileStatus,
    Issue,
    LineComment,
    PullRequest,
    Review,
    User,
    Verdict,
)
from tabloop.forges.refusals import BadToken, Rejected
from tabloop.hosts import current_host
from tabloop.hosts.retry import retrying
from tabloop.hosts.secrets import redact

MAX_LOG_CHARS = 200_000
MAX_LINKED_BODY_BYTES = 2000  # escaped, it must fit the 8 KB that servers allow an address

# Each line's time stamp, and colours.
_LOG_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*m", re.M)
# How GitHub's runner begins to clean up, after a job's own steps.
_CLEANUP = re.compile(r"^\S+Z (?:Post job cleanup\.|Print service container logs: )", re.M)

_IMAGE_NAME = re.compile(r"\.(?:png|jpe?g|gif|webp|avif|bmp)\Z", re.IGNORECASE)

_FILE_STATUSES: dict[str, FileStatus] = {
    "added": "added",
    "copied": "added",
    "removed": "removed",
    "deleted": "removed",
    "renamed": "renamed",
}


class RestCollaboration(Collaboration):
    """A `Collaboration` on a server whose API follows GitHub's."""

    def __init__(self, api: Api) -> None:
        super().__init__()
        self.api = api

    @property
    def name(self) -> str:
        return self.api.name

    @property
    def api_url(self) -> str:
        return self.api.http.base_url

    @property
    def has_token(self) -> bool:
        return self.api.http.has_key

    async def issues(
        self,
        *,
        state: str = "open",
        assignee: str | None = None,
        labels: Sequence[str] = (),
        limit: int | None = None,
    ) -> list[Issue]:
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

    async def linked_image(self, link: str) -> bytes:
        from tabloop.forges.rest.images import linked_image

        return await linked_image(self.api, link)

    async def comments(self, number: int) -> list[Comment]:
        pages = self.api.pages(f"{self.api.repo}/issues/{number:d}/comments")
        try:
            # Gogs lists events, such as closing the issue, as comments with no text.
            return [_comment_from(data) async for data in pages if data.get("body") or _attached(data)]
        except NotFound:
            raise self.api.refusals.not_found(f"issue #{number} in {self.api.name}") from None

    async def post_comment(self, number: int, body: str, *, marker: str | None = None) -> Comment:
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

    async def pull_requests(self, state: str = "open", limit: int | None = 100) -> list[PullRequest]:
        found = await first(limit, self.api.pages(f"{self.api.repo}/pulls", state=state))
        return [self._pull_from(data) for data in found]

    async def pull_request(self, number: int) -> PullRequest:
        if data := await self.api.find(f"{self.api.repo}/pulls/{number:d}"):
            return self._pull_from(data)
        raise self.api.refusals.not_found(f"pull request #{number} in {self.api.name}")

    async def find_pull_request(
        self, head: str, base: str | None = None, *, state: str = "all"
    ) -> PullRequest | None:
        found = [pull async for pull in self._pulls_from(head, base, state)]
        found.sort(key=lambda pull: pull.number or 0)
        return next((pull for pull in found if pull.state == "open"), found[-1] if found else None)

    async def open_pull_request(
        self, *, head: str, base: str, title: str, body: str = "", draft: bool = False
    ) -> PullRequest:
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
        page = f"{(await self.describe()).web_url}/compare/{quote(base)}...{quote(head, safe='/:')}"
        start = fit(body).encode()[:MAX_LINKED_BODY_BYTES].decode(errors="ignore")
        return with_query(page, expand=1, title=fit(title)[:250], body=start)

    async def update_from_base(self, number: int) -> None:
        async def ask() -> str | None:
            pull = await self.pull_request(number)
            if pull.state != "open":
                raise TabloopError(
                    f"Pull request #{number} is {pull.state}. Only an open one can be updated."
                )
            if not await self._is_behind(pull):
                return None
            await self._merge_base_in(pull)
            return pull.head_sha

        async def has_moved() -> bool:
            return (await self.pull_request(number)).head_sha != before

        if (before := await retrying(ask)) and not await eventually(has_moved):
            raise Transient(f"{self.api.service} is still updating #{number}. Look again in a moment.")

    async def reviews(self, number: int) -> list[Review]:
        submitted = [
            _review_from(data)
            for data in await self._all_reviews(number)
            if data["state"] not in ("PENDING", "DISMISSED", "REQUEST_REVIEW") and not data.get("dismissed")
        ]
        return await self._with_comments(number, submitted) if submitted else []

    async def submit_review(
        self,
        number: int,
        verdict: Verdict,
        body: str,
        comments: Sequence[LineComment] = (),
        *,
        commit: str,
        marker: str,
    ) -> Review:
        if verdict not in get_args(Verdict):
            raise TabloopError(
                f"There is no verdict {verdict!r}. Use one of: {', '.join(get_args(Verdict))}."
            )
        if lost := next((comment for comment in comments if (comment.line or 0) < 1), None):
            raise TabloopError(
                f"The comment on {lost.path} has no line. Give one, or move it to the summary."
            )
        fields = {"commit_id": commit, "body": mark(body, marker), **self._review_fields(verdict, comments)}
        pull, me = await self.pull_request(number), (await self.user()).login

        async def posted() -> Review | None:
            # A dismissed review counts too: it was posted.
            marked = [r for r in map(_review_from, await self._all_reviews(number)) if r.marker == marker]
            reporters = await self.reporters_among(review.author for review in marked)
            return next((review for review in marked if review.author in reporters), None)

        if not (review := await posted()):
            if verdict != "commented" and pull.author == me:
                raise Denied(
                    f"{me} opened #{number}, and so cannot approve it or request changes. "
                    "Post the review as a comment."
                )
            if await self._unsent_review(number):  # GitHub would refuse ours, and Gitea publish both.
                raise TabloopError(
                    f"{me} has an unsent review of #{number}. Submit or discard it at {pull.url}/files."
                )

            async def post() -> Review:
                return _review_from(await self._post_review(number, fields))

            review = await write_once(post, posted)
        return (await self._with_comments(number, [review]))[0]

    async def _ask_user(self) -> User:
        if not self.has_token:
            raise self.api.refusals.bad_token()
        data = await self.api.get("/user")
        return User(login_of(data), data.get("name") or data.get("full_name") or "", data.get("email") or "")

    async def _ask_can_write(self, login: str) -> bool:
        answer = await self.api.find(f"{self.api.repo}/collaborators/{quote(login, safe='')}/permission")
        return answer is not None and answer["permission"] in ("write", "admin", "owner")

    async def _ask_writers(self, logins: set[str]) -> dict[str, bool]:
        users = self.api.pages(f"{self.api.repo}/collaborators")
        writers = {login_of(user).lower() async for user in users if user.get("permissions", {}).get("push")}
        return {login: login.lower() in writers for login in logins}

    @abstractmethod
    def _list_issues(self, state: str, assignee: str | None, labels: Sequence[str]) -> AsyncIterator[Json]:
        """List issues, with whichever of the filters the server supports."""

    def _assign(self, logins: Sequence[str]) -> Json:
        return {"assignees": list(logins)}

    async def _label_keys(self, names: Sequence[str]) -> Sequence[str | int]:
        """Convert label names to the ids that Gitea and Gogs require."""
        known, cure = await self._label_ids(self.api.repo), "Create it there first."
        if any(name.lower() not in known for name in names):
            try:
                known = await self._label_ids(f"/orgs/{quote(self.api.owner, safe='')}") | known
            except NotFound:
                pass  # The owner is a person.
            except Denied:
                cure += " If it is an organisation's, give the token the scope read:organization."
        if unknown := [name for name in names if name.lower() not in known]:
            raise NotFound(f"{self.api.name} has no label {unknown[0]!r}. {cure}")
        return [known[name.lower()] for name in names]

    async def _label_ids(self, holder: str) -> dict[str, int]:
        return {data["name"].lower(): data["id"] async for data in self.api.pages(f"{holder}/labels")}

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
            attached=_attached(data),
        )

    @abstractmethod
    async def _create_pull(self, wanted: PullRequest, body: str) -> PullRequest:
        """Send the request that creates a pull request, without retrying."""

    async def _pulls_from(self, head: str, base: str | None, state: str) -> AsyncIterator[PullRequest]:
        """The pull requests from `head`, newest first."""
        owner, _, branch = head.rpartition(":")
        owner = owner or self.api.owner
        # Forgejo filters by the branch alone, and Gitea not at all.
        wanted = f"{owner}:{branch}" if self.api.kind.dialect == "github" else branch
        async for data in self.api.pages(f"{self.api.repo}/pulls", state=state, head=wanted):
            is_from_head = (self._head_owner(data).lower(), _head_branch(data)) == (owner.lower(), branch)
            if is_from_head and base in (None, data["base"]["ref"]):
                yield self._pull_from(data)

    async def _listed_files(self, number: int) -> list[ChangedFile]:
        try:
            return [
                _file_from(data) async for data in self.api.pages(f"{self.api.repo}/pulls/{number:d}/files")
            ]
        except NotFound:
            raise self.api.refusals.not_found(f"pull request #{number} in {self.api.name}") from None

    async def _is_behind(self, pull: PullRequest) -> bool:
        """Whether the base has a commit that the head lacks."""
        url = f"{self.api.repo}/compare/{pull.head_sha}...{quote_branch(pull.base)}"
        return bool((await self.api.get(url, **self.api.brief))["total_commits"])

    @abstractmethod
    async def _merge_base_in(self, pull: PullRequest) -> None:
        """Ask for the merge once, without waiting for it."""

    async def _all_reviews(self, number: int) -> list[Json]:
        return [data async for data in self.api.pages(f"{self.api.repo}/pulls/{number:d}/reviews")]

    async def _unsent_review(self, number: int) -> int | None:
        """The id of the review that the token's user has begun."""
        mine = ("PENDING", (await self.user()).login)
        reviews = await self._all_reviews(number)
        return next((r["id"] for r in reviews if (r["state"], login_of(r.get("user"))) == mine), None)

    @abstractmethod
    async def _with_comments(self, number: int, reviews: list[Review]) -> list[Review]:
        """These reviews, each with its comments on lines."""

    @abstractmethod
    def _review_fields(self, verdict: Verdict, comments: Sequence[LineComment]) -> Json: ...

    async def _post_review(self, number: int, fields: Json) -> Json:
        """Send the request that posts a review, without retrying."""
        reply = await self.api.send("POST", f"{self.api.repo}/pulls/{number:d}/reviews", fields)
        posted: Json = reply.json()
        return posted

    def _own_job(self) -> Mapping[str, str]:
        """The variables of the Actions job that this is, if it runs in this repository."""
        variables = current_host().environment
        is_here = variables.get("GITHUB_REPOSITORY", "").lower() == self.name.lower()
        return variables if is_here and variables.get("GITHUB_ACTIONS") else {}

    async def _read_log(self, url: str) -> str:
        # Two tries only: the log may be on another host, which a tab is not allowed to read.
        reply = await retrying(lambda: self.api.send("GET", url), 2)
        if "html" in reply.headers.get("content-type", ""):
            raise Denied("A sign-in page is in the way.")
        return _LOG_NOISE.sub("", _without_cleanup(reply.text)[-MAX_LOG_CHARS:])

    async def _statuses(self, sha: str) -> list[Check]:
        """Commit statuses, by which Gitea's actions and most outside services report."""
        url = f"{self.api.repo}/commits/{quote(sha, safe='')}/status"
        return [_status_from(data) async for data in self.api.pages(url, within="statuses")]

    def _pull_from(self, data: Json) -> PullRequest:
        owner, branch = self._head_owner(data), _head_branch(data)
        is_own = self._is_owner(owner)
        return PullRequest(
            number=data["number"],
            url=data.get("html_url") or f"{self.api.site}/{self.api.name}/pull/{data['number']}",
            title=data["title"],
            head=branch if is_own else f"{owner}:{branch}",
            base=data["base"]["ref"],
            state="merged" if data.get("merged_at") else data["state"],
            draft=bool(data.get("draft")),
            head_sha=data["head"].get("sha", ""),
            body=data.get("body") or "",
            author=login_of(data.get("user")),
            head_repository=(data["head"].get("repo") or {}).get("full_name")
            or (self.name if is_own else ""),
            mergeable=data.get("mergeable") if data["state"] == "open" else None,
        )

    def _head_owner(self, pull: Json) -> str:
        head = pull["head"]
        user = (head.get("repo") or {}).get("owner") or head.get("user")
        # A fork that was deleted is null. A server that says nothing of it has no forks.
        return login_of(user) if user or head.get("repo", {}) is None else self.api.owner


def _without_cleanup(log: str) -> str:
    """Only a log's end is shown, and the cleanup after the last error can be long enough to fill it."""
    error = log.rfind("##[error]")
    cleanup = _CLEANUP.search(log, error) if error >= 0 else None
    return log[: cleanup.start()] if cleanup else log


def _head_branch(pull: Json) -> str:
    # Gitea's `ref` turns into refs/pull/N/head once the branch is deleted; the label stays.
    return str(pull["head"].get("label") or pull["head"]["ref"]).rpartition(":")[2]


def _branch_from(data: Json) -> BranchHead:
    sha = data["commit"].get("sha") or data["commit"]["id"]
    return BranchHead(data["name"], sha, bool(data.get("protected")))


def _file_from(data: Json) -> ChangedFile:
    status = _FILE_STATUSES.get(data["status"], "modified")
    moved_from = data.get("previous_filename") if status == "renamed" else None
    return ChangedFile(
        data["filename"], status, data["additions"], data["deletions"], moved_from, data.get("patch")
    )


def _review_from(data: Json) -> Review:
    author, created = login_of(data.get("user")), utc(data.get("submitted_at"))
    body, marker = unmark(data.get("body"))
    review = Review(data["id"], author, "commented", body, created, (), data.get("html_url") or "", marker)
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


def _comment_from(data: Json) -> Comment:
    body, marker = unmark(data.get("body"))
    author, created = login_of(data.get("user")), utc(data.get("created_at"))
    return Comment(data["id"], author, body, created, data.get("html_url") or "", marker, _attached(data))


def _attached(data: Json) -> str:
    """Gitea lists uploads below a text, whether or not it links to them."""
    assets = (each for each in data.get("assets") or () if each["uuid"] not in (data.get("body") or ""))
    return "\n".join(
        f"![](/attachments/{each['uuid']})" for each in assets if _IMAGE_NAME.search(each["name"])
    )
