"""What `Collaboration` returns, the same for every forge. Times are ISO 8601 in UTC, so they sort."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["approved", "changes_requested", "commented"]
CheckState = Literal["pending", "passed", "failed", "cancelled", "needs_approval"]
FileStatus = Literal["added", "modified", "removed", "renamed"]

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
    attached: str = ""
    """Markdown for the images that are attached to it, and that `body` does not show."""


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
    attached: str = ""
    """As an `Issue`'s."""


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
    body: str = ""
    author: str = ""
    head_repository: str = ""
    """Where `head` is, as owner/name. Empty if that fork was deleted."""
    mergeable: bool | None = None
    """False if it conflicts with `base`. None if the forge does not say, as in a list."""


@dataclass(frozen=True)
class ChangedFile:
    """What a pull request does to one file."""

    path: str
    status: FileStatus
    added: int
    removed: int
    moved_from: str | None = None
    patch: str | None = None
    """Its hunks, from the first @@ on. None where the forge gives none, as for a binary or a huge file."""


@dataclass(frozen=True)
class LineComment:
    """A review's comment on one line of a file."""

    path: str
    line: int | None
    body: str
    diff: str = ""
    side: Literal["new", "old"] = "new"
    """Whether `line` counts in the file as changed, or as it was."""


@dataclass(frozen=True)
class Review:
    """A review of a pull request."""

    id: int
    author: str
    verdict: Verdict
    body: str
    """Without the marker."""
    created: str
    comments: tuple[LineComment, ...] = ()
    url: str = ""
    marker: str | None = None


@dataclass(frozen=True)
class Check:
    """One CI job or commit status."""

    name: str
    state: CheckState
    summary: str = ""
    url: str = ""
    id: int | None = None
    """Set where the forge may have a log or annotations for it."""
    from_workflow: bool = False
    """Whether the forge's own Actions made it, and not an outside service."""
