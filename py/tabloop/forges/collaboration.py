"""What tabloop needs from a forge beside files: issues, comments, pull requests, reviews and checks."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.forges.base import Commit, Repository
from tabloop.forges.claims import Claims
from tabloop.forges.records import (
    BranchHead,
    ChangedFile,
    Check,
    Comment,
    Issue,
    LineComment,
    Probes,
    PullRequest,
    Review,
    User,
    Verdict,
)
from tabloop.forges.refusals import BadToken
from tabloop.hosts.secrets import redact

MAX_TEXT_CHARS = 65_000  # GitHub takes 65,536, and the marker needs room
ASKED_ONE_BY_ONE = 3  # for more people than this, the list of writers is cheaper

_MARKER_NAME = r"[\w.:/#-]{1,200}"
_MARKER = re.compile(rf"(?<!> )<!-- tabloop:({_MARKER_NAME}) -->\s*\Z")


class NotMergeable(TabloopError):
    """The forge cannot merge a pull request's base into its head, since they conflict."""

    kind = "not_mergeable"

    def __init__(self, pull: PullRequest) -> None:
        super().__init__(f"{pull.head} conflicts with {pull.base}. Merge them and resolve the conflicts.")


class Collaboration(ABC):
    """A repository's issues, pull requests, reviews and checks. Each forge has a subclass.

    A `head` is `branch`, or `owner:branch` for a branch of that owner's fork.
    """

    claims: Claims
    reporting_apps: frozenset[str] = frozenset()
    """The logins of apps whose markers count, though they are not collaborators."""

    def __init__(self) -> None:
        self._user: User | None = None
        self._writers: dict[str, bool] = {}

    # The repository

    @property
    @abstractmethod
    def name(self) -> str:
        """The repository, as owner/name."""

    @property
    @abstractmethod
    def api_url(self) -> str: ...

    @property
    @abstractmethod
    def has_token(self) -> bool: ...

    @abstractmethod
    async def describe(self) -> Repository: ...

    @abstractmethod
    async def repositories(self, limit: int = 1000) -> list[Repository]:
        """The repositories that the token can access. Like `user`, it needs none in the config."""

    @abstractmethod
    async def branches(self, limit: int = 1000) -> list[BranchHead]: ...

    @abstractmethod
    async def branch(self, name: str) -> BranchHead | None: ...

    @abstractmethod
    async def commits(self, branch: str | None = None, limit: int = 30) -> list[Commit]: ...

    # People

    async def user(self) -> User:
        """The account that the token belongs to."""
        self._user = self._user or await self._ask_user()
        return self._user

    async def can_write(self, login: str) -> bool:
        """Whether that person has write access. The answer is kept for the life of this object."""
        if login not in self._writers:
            self._writers[login] = self._is_owner(login) or await self._ask_can_write(login)
        return self._writers[login]

    async def is_trusted(self, login: str) -> bool:
        """Whether it is the token's user or someone with write access."""
        return login == (await self.user()).login or await self.can_write(login)

    async def trusted_among(self, logins: Iterable[str]) -> set[str]:
        """Those that are trusted, in a few requests. Whoever the forge will not tell about is not."""
        asked = set(logins)
        trusted = set(filter(self._is_owner, asked))
        if not (asked and self.has_token):
            return trusted
        trusted |= asked & {(await self.user()).login}
        if len(unknown := asked - trusted - self._writers.keys()) > ASKED_ONE_BY_ONE:
            with unless_refused():
                self._writers |= await self._ask_writers(unknown)
        with unless_refused():
            for login in sorted(unknown):
                await self.can_write(login)
        return trusted | set(filter(self._writers.get, asked))

    async def may_report(self, login: str) -> bool:
        """Whether this author's markers count. Only `is_trusted` says who may start or steer work."""
        return bool(await self.reporters_among([login]))

    async def reporters_among(self, logins: Iterable[str]) -> set[str]:
        """Those that `may_report`, in a few requests."""
        asked = set(logins)
        return (asked & self.reporting_apps) | await self.trusted_among(asked - self.reporting_apps)

    def _is_owner(self, login: str) -> bool:
        return login.lower() == self.name.partition("/")[0].lower()

    @abstractmethod
    async def _ask_user(self) -> User: ...

    @abstractmethod
    async def _ask_can_write(self, login: str) -> bool: ...

    @abstractmethod
    async def _ask_writers(self, logins: set[str]) -> dict[str, bool]:
        """Who may write, for those of `logins` about whom one listing tells."""

    # Issues and comments

    @abstractmethod
    async def issues(
        self,
        *,
        state: str = "open",
        assignee: str | None = None,
        labels: Sequence[str] = (),
        limit: int | None = None,
    ) -> list[Issue]:
        """Newest first, without pull requests. `state` is open, closed or all; every label must be there."""

    @abstractmethod
    async def issue(self, number: int) -> Issue: ...

    @abstractmethod
    async def create_issue(
        self, title: str, body: str = "", *, labels: Sequence[str] = (), assignees: Sequence[str] = ()
    ) -> Issue: ...

    @abstractmethod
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

    @abstractmethod
    async def comments(self, number: int) -> list[Comment]:
        """The conversation on an issue or a pull request, oldest first."""

    async def linked_image(self, link: str) -> bytes:
        """What an image's link in an issue or a comment names: an upload, or a file of this repository."""
        raise TabloopError("This forge does not give images.")

    async def find_comment(self, number: int, marker: str) -> Comment | None:
        """The newest comment with this marker whose author `may_report`."""
        marked = [comment for comment in await self.comments(number) if comment.marker == marker]
        reporters = await self.reporters_among(comment.author for comment in marked)
        return next((comment for comment in reversed(marked) if comment.author in reporters), None)

    @abstractmethod
    async def post_comment(self, number: int, body: str, *, marker: str | None = None) -> Comment:
        """Post it exactly once. If `find_comment` finds `marker`, that comment is returned as it is."""

    @abstractmethod
    async def update_comment(self, comment_id: int, body: str, *, marker: str | None = None) -> Comment: ...

    # Pull requests

    @abstractmethod
    async def pull_requests(self, state: str = "open", limit: int | None = 100) -> list[PullRequest]:
        """Newest first. `state` is open, closed (with the merged ones) or all."""

    @abstractmethod
    async def pull_request(self, number: int) -> PullRequest: ...

    @abstractmethod
    async def find_pull_request(
        self, head: str, base: str | None = None, *, state: str = "all"
    ) -> PullRequest | None:
        """The first open pull request from `head`, or else the newest of the others.

        Give `base` if it is known: without it, some forges have to list every pull request.
        """

    @abstractmethod
    async def open_pull_request(
        self, *, head: str, base: str, title: str, body: str = "", draft: bool = False
    ) -> PullRequest:
        """Open it, or return the one that is open. Where that is not allowed, link to the compare page."""

    @abstractmethod
    async def compare_url(self, head: str, base: str, title: str = "", body: str = "") -> str:
        """The page on which a person opens the pull request, filled in."""

    @abstractmethod
    async def mark_ready(self, number: int) -> PullRequest:
        """Take a pull request out of draft, if it is one."""

    @abstractmethod
    async def pull_files(self, number: int) -> list[ChangedFile]:
        """Every file that a pull request changes."""

    @abstractmethod
    async def update_from_base(self, number: int) -> None:
        """Have the forge merge the base into the head, if it is behind, and wait for that.

        Raises `NotMergeable` on a conflict.
        """

    # Reviews and checks

    @abstractmethod
    async def reviews(self, number: int) -> list[Review]:
        """Submitted reviews with their comments on lines, oldest first."""

    @abstractmethod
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
        """Post a review of `commit` exactly once. If one has `marker` already, it is returned as it is."""

    @abstractmethod
    async def checks(self, sha: str) -> list[Check]:
        """The newest result of each check on a commit. `Denied` names the permission that is missing.

        Inside the forge's Actions, the asking workflow is left out, so that it never waits for itself.
        """

    async def check_log(self, check: Check) -> str:
        """The end of the job's log or, where that cannot be read, its annotations or its summary."""
        return check.summary

    def probes(self, branch: str, head: str | None) -> Probes:
        """The forge's own tests of what the token may do, on a branch that is at `head`."""
        return {}


@contextmanager
def unless_refused() -> Iterator[None]:
    """Skip the rest of the block if the token may not ask, or the server has no such request."""
    try:
        yield
    except BadToken:
        raise
    except (Denied, NotFound):
        pass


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
