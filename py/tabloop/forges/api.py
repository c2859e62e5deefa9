"""The REST dialect that GitHub, Gitea and Gogs share: addresses, pages, retries and writes that land once."""

import asyncio
import itertools
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from tabloop.errors import NotFound, TabloopError, Transient, Unreachable
from tabloop.forges.address import api_url_of
from tabloop.forges.base import Commit, Repository
from tabloop.forges.outage import require_reachable
from tabloop.forges.refusals import RateLimited, Refusals, Rejected
from tabloop.forges.table import FORGES
from tabloop.hosts.http import Http, WholeResponse
from tabloop.hosts.retry import retrying

T = TypeVar("T")
Json = dict[str, Any]

BACKGROUND_SECONDS = 60.0

_NEXT_PAGE = re.compile(r'<([^>]*)>;\s*rel="next"')
# https://git-scm.com/docs/git-check-ref-format
_BAD_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[/-]|[/.]$|^@?$")


class Api:
    """A REST client for one repository on one server, with one token."""

    def __init__(self, config: Mapping[str, str]) -> None:
        self.config = config
        api_url = api_url_of(config)
        self._kind_name = config.get("forge") or "github"
        self.kind = FORGES[self._kind_name]
        self.service, on_github = self.kind.label, self.kind.dialect == "github"
        self.http = Http(
            api_url,
            config.get("auth"),
            key_prefix="Bearer " if on_github else "token ",
            headers={"Accept": "application/vnd.github+json" if on_github else "application/json"},
        )
        self.site = self.http.base_url.removesuffix("/api/v1")
        """Where Gitea's and Gogs' pages are."""
        self.brief = {} if on_github else dict.fromkeys(("stat", "files", "verification"), "false")
        """Asks Gitea to skip the diff that it would otherwise work out for every commit of a list."""
        self._point_at(config.get("owner", ""), config.get("repo", ""))

    def _point_at(self, owner: str, repo: str) -> None:
        self.owner, self.name = owner, f"{owner}/{repo}" if repo else ""
        self.repo = f"/repos/{quote(owner, safe='')}/{quote(repo, safe='')}"
        self.refusals = Refusals(self.service, self.name, self.http.has_key)

    @property
    def location(self) -> dict[str, str]:
        """The config that opens this repository again, without its key."""
        kept = {key: self.config[key] for key in ("owner", "repo", "email") if self.config.get(key)}
        return {"forge": self._kind_name, "api_url": self.http.base_url, **kept}

    @property
    def author(self) -> dict[str, str] | None:
        """The `name` and `email` to put on commits, if the config has an email."""
        if not (email := self.config.get("email")):
            return None
        name = email.partition("@")[0].rpartition("+")[2]  # GitHub's private addresses are NUMBER+LOGIN@…
        return {"name": name, "email": email}

    async def send(
        self, method: str, url: str, json: Any = None, headers: Mapping[str, str] | None = None
    ) -> WholeResponse:
        """Send a request once, and raise unless it succeeds."""
        if method != "GET" and not self.http.has_key:
            raise self.refusals.bad_token()
        await self.require_reachable()
        try:
            reply = await self.http.request(method, url, json=json, headers=headers)
        except Unreachable:
            await self.require_reachable(is_in_doubt=True)
            raise
        if not reply.ok:
            raise self.refusals.explain(method, url, reply)
        return reply

    async def require_reachable(self, *, is_in_doubt: bool = False) -> None:
        probe = partial(self.http.request, "GET", self.repo if self.name else "/user")
        await require_reachable(self.http.origin, probe, is_in_doubt=is_in_doubt)

    async def call(self, method: str, url: str, json: Any = None) -> Any:
        """Send a request that is safe to repeat, with retries, and return its JSON."""
        reply = await retrying(lambda: self.send(method, url, json))
        return reply.json() if reply.body else None

    async def get(self, url: str, **query: str | int | None) -> Any:
        return await self.call("GET", with_query(url, **query))

    async def find(self, url: str) -> Any:
        """Like `get`, but None if there is no such thing."""
        try:
            return await self.get(url)
        except NotFound:
            return None

    async def send_invalid(self, url: str, json: Json) -> None:
        """Test a permission with a write that cannot succeed: servers authorise before they validate."""
        try:
            await self.call("POST", url, json)
        except Rejected as error:
            if error.status in (409, 422):  # 409: an empty repository
                return
            raise
        raise TabloopError(f"{self.service} accepted an invalid write to {url}. Delete what it made there.")

    async def pages(self, url: str, within: str = "", **query: str | int | None) -> AsyncIterator[Json]:
        """Every item of a list, which is the reply itself or its field `within`."""
        size = {"per_page": 100} if self.kind.dialect == "github" else {"limit": 50}
        query, count = {**query, **size}, 0
        for next_page in itertools.count(2):
            reply = await retrying(partial(self.send, "GET", with_query(url, **query)))
            items = (reply.json()[within] if within else reply.json()) or []
            for item in items:
                yield item
            count += len(items)
            if items and (link := _NEXT_PAGE.search(reply.headers.get("link", ""))):
                # Take only the link's query. It may name any host, and behind a proxy often the wrong one.
                query |= dict(parse_qsl(urlsplit(link[1]).query))
            elif items and count < int(reply.headers.get("x-total-count", 0)):
                query["page"] = next_page
            else:
                return

    async def describe(self) -> Repository:
        repository = self.repository_from(await self.get(self.repo))
        if repository.name.lower() != self.name.lower():
            # Switch to the renamed repository: a tab follows the redirect of a read, but not of a write.
            self._point_at(*repository.name.split("/"))
        return repository

    def repository_from(self, data: Json) -> Repository:
        if not isinstance(data, dict) or not data.keys() & {"full_name", "default_branch"}:
            raise TabloopError(f"{self.http.base_url} does not answer like {self.service}. Check api_url.")
        # Treat `pull: false` as able to push: GitHub reports all rights as false for an app's token.
        rights = data.get("permissions") or {}
        return Repository(
            name=data.get("full_name") or self.name,
            default_branch=data.get("default_branch") or "main",
            can_push=self.http.has_key and bool(rights.get("push", True) or rights.get("pull") is False),
            private=bool(data.get("private")),
            description=data.get("description") or "",
            web_url=data.get("html_url"),
            clone_url=data.get("clone_url"),
        )

    async def history(self, start: str, path: str = "") -> AsyncIterator[Commit]:
        """Commits from a branch or commit back, newest first."""
        try:
            async for item in self.pages(f"{self.repo}/commits", sha=start, path=path, **self.brief):
                yield self.commit_from(item)
        except Rejected as error:
            if error.status != 409:  # an empty repository
                raise

    def commit_from(self, data: Json, branch: str = "") -> Commit:
        written = data.get("commit", data)  # Lists wrap what git holds, and add the author's account.
        author = written.get("author") or {}
        return Commit(
            sha=data["sha"],
            message=written.get("message", "").rstrip("\n"),
            branch=branch,
            repository=self.name,
            parent=data["parents"][0]["sha"] if data.get("parents") else None,
            author=author.get("name") or "",
            date=utc(author.get("date")),
            url=data.get("html_url"),
        )


async def write_once(write: Callable[[], Awaitable[T]], landed: Callable[[], Awaitable[T | None]]) -> T:
    """Retry `write` without ever applying it twice.

    After a lost reply, `landed` is called first. It returns the write's result, or None if it had no effect.
    """
    in_doubt = False

    async def attempt() -> T:
        nonlocal in_doubt
        if in_doubt and (found := await landed()) is not None:
            return found
        try:
            return await write()
        except RateLimited:
            raise
        except Transient:
            in_doubt = True
            raise

    try:
        return await retrying(attempt)
    except TabloopError:
        # The last try may have landed too, or been refused because a slow earlier one did.
        if in_doubt and (found := await landed()) is not None:
            return found
        raise


async def eventually(holds: Callable[[], Awaitable[bool]]) -> bool:
    """Wait for work that a forge does in the background. False if it takes too long."""
    deadline, pause = time.monotonic() + BACKGROUND_SECONDS, 0.1
    while not await holds():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 3)
    return True


async def first(limit: int | None, items: AsyncIterator[T]) -> list[T]:
    taken: list[T] = []
    async for item in items:
        taken.append(item)
        if limit is not None and len(taken) >= limit:
            break
    return taken[:limit]


def with_query(url: str, **query: str | int | None) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"{url}?{urlencode(given, quote_via=quote)}" if given else url


def utc(moment: str | None) -> str:
    """Convert a time to UTC, since Gitea and Gogs use the server's zone. A missing time gives ""."""
    return datetime.fromisoformat(moment).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if moment else ""


def login_of(user: Json | None) -> str:
    """A user's login, or "ghost" for a deleted account. Older Gogs servers call it `username`."""
    return str(user.get("login") or user["username"]) if user else "ghost"


def check_branch(branch: str) -> str:
    if _BAD_BRANCH.search(branch):
        raise TabloopError(f"Git allows no branch called {branch!r}. Use letters, digits, - and /.")
    return branch


def quote_branch(branch: str) -> str:
    return quote(check_branch(branch))
