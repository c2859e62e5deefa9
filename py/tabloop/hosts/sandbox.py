"""Where code that a model wrote runs: an execution goes in, an outcome comes out, and nothing lasts."""

from dataclasses import dataclass, field
from typing import Protocol

from tabloop.hosts.guest import Files
from tabloop.text import well_formed

# Together they fit in one tool result. pytest puts its first failures at the start, its summary at the end.
HEAD_CHARS, TAIL_CHARS = 12_000, 14_000


@dataclass(frozen=True)
class Execution:
    """Code to run once, with the files that it starts with."""

    files: Files
    program: str | list[str]
    """Python source, or pytest's arguments."""
    seconds: float


@dataclass(frozen=True)
class Outcome:
    """What an execution printed and changed. It comes from the code that ran, so none of it is trusted.

    To apply it, make all the moves at once, then delete, then write. New files in caches are left out,
    and so are those in a plainly ignored folder that do not fit.
    """

    output: str
    status: int | None
    """The exit status, or None if time ran out."""
    written: Files = field(default_factory=dict)
    deleted: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    """Changed paths that cannot be brought back: too big, too many, unreadable, or not regular files."""
    moved: dict[str, str] = field(default_factory=dict)
    """New path to old path, for given files that kept their content and mode. No size or count limits it.

    The new path may have held a file. The old one is not in `deleted`, and may be written or moved to.
    """


class Packages(Protocol):
    """What a sandbox's later executions can import, beyond the standard library and pytest."""

    def provider_of(self, module: str) -> str | None:
        """The package that holds this module, where that is known."""

    async def fetch(self, requirement: str) -> bool:
        """Add it and what it needs, and say whether any of that was new. An error names what failed."""


class Sandbox(Protocol):
    """Runs code apart from tabloop's own interpreter."""

    isolated: bool
    """True where the code can reach no network, storage or key."""

    @property
    def packages(self) -> Packages | None:
        """None where the user installs packages."""

    async def run(self, execution: Execution) -> Outcome:
        """Run it in a new interpreter, on a copy of its files. Cancelling ends the interpreter."""


class Transcript:
    """The start and the end of what an execution prints, however much that is."""

    def __init__(self) -> None:
        self._head = self._tail = ""
        self._length = 0

    def add(self, text: str, already_left_out: int = 0) -> None:
        self._length += len(text) + already_left_out
        room = HEAD_CHARS - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:][-TAIL_CHARS:])[-TAIL_CHARS:]

    def __str__(self) -> str:
        left_out = self._length - len(self._head) - len(self._tail)
        gap = f"\n[{left_out:,} characters left out. Print less, or run fewer tests.]\n" if left_out else ""
        # JavaScript may have cut a surrogate pair in two, and providers refuse a half.
        return well_formed(self._head + gap + self._tail)
