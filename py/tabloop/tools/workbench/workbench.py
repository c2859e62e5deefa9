"""A run's sandbox, and one call in it: bring the copy up to date, run the command, stage what it changed."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from tabloop.errors import Conflict, StorageError, TabloopError
from tabloop.fs import Worktree
from tabloop.fs.content import Blob
from tabloop.fs.paths import is_secret
from tabloop.hosts import current_host
from tabloop.hosts.sandbox import Command, Handler, Outcome, Transcript, without_colours
from tabloop.images import SVG, NamedImage, media_type
from tabloop.text import well_formed
from tabloop.tools.base import Output, ToolContext
from tabloop.tools.secret_files import is_withheld
from tabloop.tools.workbench.consent import PackageConsent
from tabloop.tools.workbench.copy import SandboxCopy, names
from tabloop.tools.workbench.git.request import answer_git

MAX_SECONDS = 3600.0
MAX_SHOWN_SVG_BYTES = 2_000_000
SHOWN_CHARS_A_SECOND = 100_000
SILENT_WAIT_SECONDS = 5.0

_working: dict[object, "Workbench"] = {}
_resting: dict[object, "Workbench"] = {}
"""The workbench of the run that ended last, kept for a follow-up."""


class Workbench:
    """What lasts between a run's commands."""

    def __init__(self) -> None:
        self.copy = SandboxCopy(current_host().sandbox())
        self._consent = PackageConsent()
        self._is_unsettled = False
        """Whether a command's changes have been neither staged nor set aside."""
        self._noted: list[str] = []
        self._background: dict[str, _Background] = {}
        self._may_have_background_changes = False
        self._background_notes: list[str] = []
        self._own_secrets: set[str] = set()
        """The SHAs of files with a secret's name that commands wrote, which were given no secret."""

    @classmethod
    def of(cls, context: ToolContext) -> "Workbench":
        key = (context.run.store, context.run.id)
        if key not in _working:
            _working[key] = workbench = _resting.pop(key, None) or cls()
            context.run.at_end(partial(workbench.rest, key))
        return _working[key]

    async def call(
        self, context: ToolContext, argv: Sequence[str], seconds: float, input: str = ""
    ) -> Output:
        """Run a command on the run's worktree, stage what it changed, and tell the model."""
        outcome = await self.run(context, argv, seconds, input)
        return await self.report(context, str(outcome.output), outcome.status, seconds)

    async def run(
        self, context: ToolContext, argv: Sequence[str], seconds: float, input: str = ""
    ) -> Outcome:
        """Run a command. Unless `report` or `keep` follows, its changes are undone."""
        if not 0 < seconds <= MAX_SECONDS:
            raise TabloopError(f"timeout is in seconds, and can be {MAX_SECONDS:g} at most.")
        await self._sync(context)
        self._is_unsettled = True
        allow = partial(self._consent.require, context)
        command = Command(argv, seconds, input, _thinned(context.show), allow, self._requests(context))
        return await self.copy.sandbox.run(command)

    async def try_out(
        self, context: ToolContext, argv: Sequence[str], seconds: float, files: Worktree
    ) -> Outcome:
        """Run a command on other files than the run's, showing nothing and keeping nothing that it writes."""
        if any(background.is_running for background in self._background.values()):
            raise TabloopError("A background command is using the files.")
        async with self.copy.lent_to(files):
            return await self.run(replace(context, run_worktree=files, show=lambda _: None), argv, seconds)

    async def report(self, context: ToolContext, text: str, status: int | None, seconds: float) -> Output:
        """Stage what the last command changed, and add that to its output."""
        if status is None:
            raise TabloopError(
                f"Stopped at the time limit of {seconds:g} seconds, and no file was kept. Look for an "
                "endless loop, do less at a time, or give a longer timeout. "
                + (f"The output so far:\n{text}" if text else "It printed nothing.")
            )
        kept = await self.keep(context, status)
        return replace(
            kept, content="\n".join(filter(None, (text.rstrip().lstrip("\n"), kept.content))) or "(no output)"
        )

    async def keep(self, context: ToolContext, status: int) -> Output:
        """Stage what the last command changed. Gives the notes that follow its output."""
        failed, images = status != 0, []
        notes = [*self._left_out(repeat=failed), *([f"Exit status {status}."] if failed else [])]
        notes, self._background_notes = notes + self._background_notes, []
        self._may_have_background_changes = any(each.is_running for each in self._background.values())
        changes = await self.copy.changes(context.worktree)
        self._is_unsettled = False
        try:
            await self.copy.stage(context.worktree, changes)
        except StorageError:
            raise
        except TabloopError as error:
            cause = (
                f"{', '.join(error.paths)} changed while it ran." if isinstance(error, Conflict) else error
            )
            failed, notes = True, [*notes, f"None of the code's changes to files were kept. {cause}"]
        else:
            images = _images(changes.written | changes.ignored_images)
            self._own_secrets |= {blob.entry.sha for p, blob in changes.written.items() if is_secret(p)}
            notes += [
                *_listed("Wrote", sorted(changes.written)),
                *_listed("Moved", [f"{old} to {new}" for new, old in changes.moved.items()]),
                *_listed("Deleted", changes.deleted),
                *_listed("Not staged, since .gitignore lists them", changes.ignored),
            ]
        return Output("\n".join(notes), {"status": status}, is_error=failed, images=images)

    async def start(self, context: ToolContext, argv: Sequence[str]) -> str:
        """Start a command in the background, and give its id. It ends with the run at the latest."""
        await self._sync(context)
        self._background[id := str(len(self._background) + 1)] = _Background(self.copy, argv)
        self._may_have_background_changes = True
        return id

    async def follow(self, context: ToolContext, id: str, stop: bool) -> Output:
        """What a background command has printed since it was last asked. Its changes so far are staged."""
        if not (background := self._background.get(id)):
            raise TabloopError(f"There is no background command {id}. They end when the run does.")
        await self._sync(context)
        state, status = await background.state(stop)
        return await self.report(context, f"{background.take_output().rstrip()}\n{state}", status, 0)

    def _requests(self, context: ToolContext) -> Mapping[str, Handler]:
        """What programs in the sandbox may ask for, by name."""
        files_now = partial(self.copy.preview, context.worktree)
        return {"git": partial(answer_git, files_now, self._knowing(context).has_read, context.run.home)}

    async def _sync(self, context: ToolContext) -> None:
        if self.copy.sandbox.is_lost:
            self.copy = SandboxCopy(current_host().sandbox())
        elif self._is_unsettled:
            await self.copy.changes(context.worktree)
        elif self._may_have_background_changes:  # Before the worktree's files are written over them.
            self._background_notes = (await self.keep(context, 0)).content.splitlines()
        self._is_unsettled = False
        await context.worktree.merge_snapshot()
        await self.copy.sync(context.worktree, partial(is_withheld, self._knowing(context)))

    def _knowing(self, context: ToolContext) -> ToolContext:
        return replace(context, has_read=lambda sha: sha in self._own_secrets or context.has_read(sha))

    def _left_out(self, repeat: bool) -> list[str]:
        """Notes on the files that the copy lacks: when they are news, or may explain a failure."""
        notes = [
            *_listed("Too big or unreadable, so the code did not see", sorted(self.copy.too_big)),
            *_listed("Left out until you read them, since they may hold secrets", sorted(self.copy.withheld)),
        ]
        is_news, self._noted = notes != self._noted, notes
        return notes if is_news or repeat else []

    async def rest(self, key: object) -> None:
        """The run has ended or stopped."""
        del _working[key]
        while _resting:
            _resting.popitem()[1].copy.sandbox.close()
        _resting[key], self._consent = self, PackageConsent()
        running, self._background, self._may_have_background_changes = self._background, {}, False
        for background in running.values():
            self._is_unsettled = True
            await background.state(stop=True)


class _Background:
    def __init__(self, copy: SandboxCopy, argv: Sequence[str]) -> None:
        self._output, self._began = Transcript(), time.monotonic()
        command = Command(argv, None, on_output=lambda text: self._output.add(text))
        self._task = asyncio.ensure_future(copy.sandbox.run(command))

    @property
    def is_running(self) -> bool:
        return not self._task.done()

    def take_output(self) -> str:
        output, self._output = self._output, Transcript()
        return str(output)

    async def state(self, stop: bool) -> tuple[str, int]:
        """In words, and as an exit status."""
        if stop and self._task.cancel():
            await asyncio.wait([self._task])
        if not str(self._output):  # So that waiting for it takes few steps.
            await asyncio.wait([self._task], timeout=SILENT_WAIT_SECONDS)
        if not self._task.done():
            # With the time, so that asking again does not pass for an agent that is stuck.
            return f"It is still running, after {time.monotonic() - self._began:.0f} s.", 0
        if self._task.cancelled():
            return "It was stopped.", 0
        if error := self._task.exception():
            return f"It could not run: {error}", 1
        return "It has ended.", self._task.result().status or 0


def _thinned(show: Callable[[str], None]) -> Callable[[str], None]:
    """Leaves out pieces of a flood, which no screen could follow."""
    full_until, has_skipped = 0.0, False

    def thinned(text: str) -> None:
        nonlocal full_until, has_skipped
        if full_until > (now := time.monotonic()) + 1:
            has_skipped = True
            return
        full_until = max(full_until, now) + len(text) / SHOWN_CHARS_A_SECOND
        # From a line's start, so that no part of a key gets past the check for whole ones.
        show(without_colours("\n" + text.partition("\n")[2] if has_skipped else text))
        has_skipped = False

    return thinned


def _listed(label: str, items: Sequence[str]) -> list[str]:
    return [f"{label}: {names(items)}"] if items else []


def _images(written: Mapping[str, Blob]) -> list[NamedImage]:
    def kind(path: str, data: bytes) -> str | None:
        return SVG if path.lower().endswith(".svg") and len(data) <= MAX_SHOWN_SVG_BYTES else media_type(data)

    files = ((well_formed(path), written[path].data) for path in sorted(written))
    return [(path, mime, data) for path, data in files if (mime := kind(path, data))]
