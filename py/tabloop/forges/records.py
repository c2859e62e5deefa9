"""What `Collaboration` returns, the same for every forge. Times are ISO 8601 in UTC, so they sort."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Literal

Ability = Literal["graphql", "push", "pull_requests", "issues", "checks"]

Probes = Mapping[Ability, Callable[[], Awaitable[None]]]
"""Each changes nothing, and raises what real use would."""


@dataclass(frozen=True)
class User:
    """An account on a forge."""

    login: str
    name: str = ""
    email: str = ""


@dataclass(frozen=True)
class BranchHead:
    """A branch, and the commit that it is at."""

    name: str
    sha: str
    protected: bool = False


@dataclass(frozen=True)
class Issue:
    """An issue. Forges also list a pull request as one."""

    number: int
    title: str
    body: str
    state: Literal["open", "closed"]
    author: str
    labels: tuple[str, ...]
    assignees: tuple[str, ...]
    url: str
    created: str
    updated: str
    is_pull_request: bool = False


@dataclass(frozen=True)
class Comment:
    """A comment on an issue or a pull request."""

    id: int
    author: str
    body: str
    """Without the marker."""
    created: str
    url: str = ""
    marker: str | None = None
    """Every comment that tabloop posts has one. Anyone can imitate it, so check `author` too."""


@dataclass(frozen=True)
class PullRequest:
    """A request to merge the branch `head` into `base`."""

    number: int | None
    """None if it could not be opened. Then `url` is the compare page, filled in, and `note` says why."""
    url: str
    title: str
    head: str
    base: str
    state: Literal["open", "closed", "merged"] = "open"
    draft: bool = False
    head_sha: str = ""
    note: str = ""


@dataclass(frozen=True)
class LineComment:
    """A review's comment on one line of a file."""

    path: str
    line: int | None
    body: str
    diff: str


@dataclass(frozen=True)
class Review:
    """A review of a pull request."""

    id: int
    author: str
    verdict: Literal["approved", "changes_requested", "commented"]
    body: str
    created: str
    comments: tuple[LineComment, ...] = ()


@dataclass(frozen=True)
class Check:
    """One CI job or commit status."""

    name: str
    state: Literal["pending", "passed", "failed"]
    summary: str = ""
    url: str = ""
    id: int | None = None
    """Set where the forge may have a log or annotations for it."""
