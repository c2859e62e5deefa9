"""Failures that reach people and programs. Each message names the cause and the cure."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

Service = Literal["model", "forge"]


def did_you_mean(name: str, known: Iterable[str], *, cutoff: float = 0.6, suffix: str = "") -> str:
    """A sentence for an error message that suggests the closest known name, or "" if none is close."""
    from difflib import get_close_matches

    close = get_close_matches(name, known, n=1, cutoff=cutoff)
    return f" Did you mean {close[0]}{suffix}?" if close else ""


class TabloopError(Exception):
    """Base of every failure that tabloop raises on purpose."""

    kind = "error"
    """A stable name for the failure, for readers that get it as JSON."""

    def details(self) -> dict[str, Any]:
        """What a screen needs beyond the message."""
        return {}


class NotFound(TabloopError):
    """No such file, repository, branch or run."""

    kind = "not_found"


class Denied(TabloopError):
    """A key, a permission or a person refused."""

    kind = "denied"

    def __init__(self, message: str, service: Service | None = None) -> None:
        super().__init__(message)
        self.service = service
        """Whose key is missing or was refused. None if another key would not help."""

    def details(self) -> dict[str, Any]:
        return {"service": self.service}


class Busy(TabloopError):
    """Another tab or process holds the lock."""

    kind = "busy"


class StorageError(TabloopError):
    """The store is full, unavailable or written by a newer release."""

    kind = "storage"


class Transient(TabloopError):
    """Trying again may work: after `retry_after` seconds, where the server said so."""

    kind = "transient"

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.given_up = False
        """Set once it has outlasted its retries, so that an outer attempt does not multiply them."""

    def details(self) -> dict[str, Any]:
        return {"retry_after": self.retry_after}


class Unreachable(Transient):
    """No whole reply arrived. A write may or may not have been applied."""

    kind = "unreachable"


class MaybeBlocked(Unreachable):
    """A tab's request failed. The browser does not say whether the server is down or CORS blocked it."""


class Offline(Unreachable):
    """The server at `origin` answers no request at all, so none is tried again."""

    def __init__(self, message: str, origin: str) -> None:
        super().__init__(message)
        self.origin, self.given_up = origin, True

    def details(self) -> dict[str, Any]:
        return super().details() | {"offline": self.origin}


class WouldReplace(TabloopError):
    """New files would take the place of uncommitted changes. Nothing was staged."""

    kind = "would_replace"

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = list(paths)
        super().__init__(
            f"That would replace the uncommitted changes to {', '.join(paths)}. Discard them first."
        )

    def details(self) -> dict[str, Any]:
        return {"paths": self.paths}


class NeedsReview(TabloopError):
    """The changes are committed only once a person has seen them. They stay staged."""

    kind = "needs_review"


@dataclass(frozen=True)
class ConflictedFile:
    """The versions of one file. None stands for a side on which it does not exist."""

    path: str
    base: bytes | None
    ours: bytes | None
    theirs: bytes | None


class Conflict(TabloopError):
    """Someone else changed the same lines. Nothing was written and nothing is lost."""

    kind = "conflict"

    def __init__(self, files: Sequence[ConflictedFile]) -> None:
        self.files = list(files)
        self.paths = [file.path for file in files]
        self.branch: str | None = None
        """The branch that has the other side, where a run's commit met it."""
        super().__init__(
            f"Someone else changed the same part of {', '.join(self.paths)}. "
            "Nothing was committed. Choose a side or combine the two, then commit again."
        )

    def details(self) -> dict[str, Any]:
        def readable(value: str | bytes | None) -> str | None:
            return value.decode(errors="replace") if isinstance(value, bytes) else value

        return {"files": [{name: readable(side) for name, side in asdict(f).items()} for f in self.files]}
