"""Where a run's commands run. It holds a copy of the worktree, and says what they changed there."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from tabloop.text import well_formed

Files = dict[str, tuple[str, bytes]]
"""Git's mode and the content, by path."""

Handler = Callable[[dict[str, Any]], Awaitable[Any]]

CACHES = frozenset(
    {
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"),
        *(".git", ".venv", ".tox", "node_modules", ".eslintcache", ".nyc_output"),
    }
)

# Together they fit in one tool result. pytest puts its first failures at the start, its summary at the end.
HEAD_CHARS, TAIL_CHARS = 12_000, 14_000
KEPT_CHARS = 2_000_000


def without_colours(text: str) -> str:
    """Less a terminal's codes, which some projects' settings ask for wherever the output goes."""
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)


def is_cache(name: str) -> bool:
    """Whether tools keep files of their own under this name."""
    return name in CACHES or name.endswith((".pyc", ".egg-info"))


@dataclass(frozen=True)
class Command:
    """A program to run in the copy's root. `run_python` is one, which takes its code as the input."""

    argv: Sequence[str]
    seconds: float | None
    input: str = ""
    on_output: Callable[[str], None] = lambda _: None
    """Given pieces of the output as they come. A flood is thinned."""
    allow_package: Callable[[str], Awaitable[None]] | None = None
    """Called before a registry is asked for a package. It raises to refuse."""
    requests: Mapping[str, Handler] = field(default_factory=dict)
    """What else programs may ask for. The parameters are not to be trusted."""


class Transcript:
    """The start and the end of what a command prints. `str` gives as much as a model can take."""

    def __init__(self) -> None:
        self._head = self._tail = ""
        self._length = 0

    def add(self, text: str, already_left_out: int = 0) -> None:
        text = without_colours(text)
        self._length += len(text) + already_left_out
        room = 0 if already_left_out or self._tail else KEPT_CHARS - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-KEPT_CHARS:]

    def text(self, head: int = KEPT_CHARS, tail: int = KEPT_CHARS) -> str:
        kept = self._head + self._tail
        start = self._head[:head]
        end = kept[max(len(start), len(kept) - tail) :]
        left_out = self._length - len(start) - len(end)
        gap = f"\n[{left_out:,} characters left out. Print less, or run fewer tests.]\n" if left_out else ""
        # JavaScript may have cut a surrogate pair in two, and providers refuse a half.
        return well_formed(start + gap + end)

    def __str__(self) -> str:
        return self.text(HEAD_CHARS, TAIL_CHARS)


class Outcome(NamedTuple):
    """How a command ended."""

    output: Transcript
    status: int | None
    """The exit status, or None if time ran out."""


class Changed(NamedTuple):
    """A file that a command made or changed. It comes from where that ran, so it is not trusted."""

    mode: str
    """Git's, or empty for a pipe, a device or a file that cannot be read."""
    size: int
    origin: str | None
    """The path that this very file had before."""
    intact: bool
    """Whether it has the content and the mode that it had there."""


class Sandbox(Protocol):
    """Runs commands apart from tabloop's own interpreter. Its files last until it is closed."""

    is_lost: bool
    """True once it has broken down, and is of no more use."""

    async def update(self, written: Files, deleted: Sequence[str]) -> None:
        """Change the copy. That does not count among its `changes`."""

    async def run(self, command: Command) -> Outcome:
        """Its end, its time limit and a cancellation each end all that it started."""

    async def changes(self, *, settle: bool = True) -> dict[str, Changed | None]:
        """By path, what differs since the last call that settled. None stands for a deleted file."""

    async def read(self, paths: Sequence[str]) -> list[bytes]: ...

    def close(self) -> None: ...
