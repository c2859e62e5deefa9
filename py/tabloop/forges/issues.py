"""Issues and their comments, and who may act on them."""

import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from urllib.parse import quote

from tabloop.errors import NotFound, TabloopError
from tabloop.forges.api import Api, Json, first, utc, write_once
from tabloop.forges.records import Comment, Issue, User
from tabloop.hosts.secrets import redact

MAX_TEXT_CHARS = 65_000  # GitHub takes 65,536, and the marker needs room

_MARKER_NAME = r"[\w.:/#-]{1,200}"
_MARKER = re.compile(rf"(?<!> )<!-- tabloop:({_MARKER_NAME}) -->\s*\Z")


class Issues(ABC):
    """The requests for issues and comments that GitHub, Gitea and Gogs share."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self._user: User | None = None
        self._writers: dict[str, bool] = {}

    async def user(self) -> User:
        """Whose token this is."""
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

    async def _ask_user(self) -> User:
        data = await self.api.get("/user")
        return User(login_of(data), data.get("name") or data.get("full_name") or "", data.get("email") or "")

    async def _ask_can_write(self, login: str) -> bool:
        answer = await self.api.find(f"{self.api.repo}/collaborators/{quote(login, safe='')}/permission")
        return answer is not None and answer["permission"] in ("write", "admin", "owner")

    @abstractmethod
    def _list_issues(self, state: str, assignee: str | None, labels: Sequence[str]) -> AsyncIterator[Json]:
        """Narrowed down as far as the server can do it."""

    def _assign(self, logins: Sequence[str]) -> Json:
        return {"assignees": list(logins)}

    async def _label_keys(self, names: Sequence[str]) -> Sequence[str | int]:
        """Gitea and Gogs take labels by id."""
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


def login_of(user: Json | None) -> str:
    """A deleted account is null, and older Gogs servers say `username`."""
    return str(user.get("login") or user["username"]) if user else "ghost"


def fit(text: str) -> str:
    """Text that is safe to publish, and short enough."""
    text = redact(text)
    return (
        text if len(text) <= MAX_TEXT_CHARS else f"{text[:MAX_TEXT_CHARS]}\n\n[The rest is too long to post.]"
    )


def mark(text: str, marker: str) -> str:
    if not re.fullmatch(_MARKER_NAME, marker):
        raise TabloopError(f"{marker!r} cannot be a marker. Use letters, digits and . : / # -")
    return f"{fit(text)}\n\n<!-- tabloop:{marker} -->"


def unmark(text: str | None) -> tuple[str, str | None]:
    """Only a marker at the very end counts, and not one in a quoted reply."""
    found = _MARKER.search(text or "")
    return (found.string[: found.start()].rstrip(), found[1]) if found else (text or "", None)


def _comment_from(data: Json) -> Comment:
    body, marker = unmark(data.get("body"))
    author, created = login_of(data.get("user")), utc(data.get("created_at"))
    return Comment(data["id"], author, body, created, data.get("html_url") or "", marker)
