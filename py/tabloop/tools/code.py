"""run_python and run_tests: code runs on a copy of the repository, and what it writes there is staged."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from tabloop.errors import Conflict, StorageError, TabloopError
from tabloop.forges.base import SUBMODULE
from tabloop.fs.content import Blob, Version
from tabloop.fs.paths import normalise
from tabloop.hosts import current_host
from tabloop.hosts.guest import MAX_WRITTEN_BYTES, MAX_WRITTEN_FILES, Files
from tabloop.hosts.sandbox import Execution, Outcome
from tabloop.text import well_formed
from tabloop.tools.base import Output, Tool, ToolContext, tool
from tabloop.tools.files import is_withheld

PYTHON_SECONDS, TEST_SECONDS = 60.0, 300.0
MAX_COPIED_BYTES = 200_000_000
MAX_SHOWN_IMAGES, MAX_SHOWN_IMAGE_BYTES = 8, 2_000_000
MAX_FETCH_ROUNDS = 5

_IMAGE_TYPES = {"png": "png", "jpg": "jpeg", "jpeg": "jpeg", "gif": "gif", "webp": "webp", "svg": "svg+xml"}


def code_tools() -> list[Tool]:
    """The two tools, for one run. They share a sandbox, and remember the user's answers about packages."""
    sandbox, answers = current_host().sandbox(), dict[str, str]()
    code_tool = tool(needs_approval=not sandbox.isolated, replayable=sandbox.isolated)

    @code_tool
    async def run_python(context: ToolContext, code: str) -> Output:
        """Run Python in the repository's root. Files it writes are kept."""
        return await run(context, code, PYTHON_SECONDS)

    @code_tool
    async def run_tests(context: ToolContext, args: str | list[str] = "") -> Output:
        """Run pytest."""
        try:
            words = shlex.split(args) if isinstance(args, str) else args
        except ValueError as error:
            raise TabloopError(f"Cannot split args into words: {error}.") from None
        return await run(context, words[1:] if words[:1] == ["pytest"] else words, TEST_SECONDS)

    async def run(context: ToolContext, program: str | list[str], seconds: float) -> Output:
        files, given, notes = await _copy(context)
        execution = Execution(files, program, seconds)
        outcome = await sandbox.run(execution)
        # An execution has no effects, so one that failed for want of a package can run again.
        for _ in range(MAX_FETCH_ROUNDS):
            if not (outcome.status and (packages := sandbox.packages)):
                break
            from tabloop.tools.dependencies import fetch_missing

            if not await fetch_missing(context.ask, packages, outcome.output, files, answers, notes):
                break
            outcome = await sandbox.run(execution)
        if outcome.status is None:
            raise TabloopError(
                f"Stopped at the time limit of {seconds:g} seconds, and no file was kept. "
                f"Look for an endless loop, or do less at a time. The output until then:\n{outcome.output}"
            )
        failed = outcome.status != 0
        notes += [f"Exit status {outcome.status}."] if failed else []
        try:
            notes += await _stage(context, files, given, outcome)
        except StorageError:
            raise
        except TabloopError as error:
            cause = (
                f"{', '.join(error.paths)} changed while it ran." if isinstance(error, Conflict) else error
            )
            failed, notes = True, [*notes, f"None of the code's changes to files were kept. {cause}"]
        text = "\n".join([outcome.output.rstrip(), *notes]).lstrip("\n")
        return Output(text or "(no output)", is_error=failed, images=_images(outcome.written))

    return [run_python, run_tests]


async def _copy(context: ToolContext) -> tuple[Files, dict[str, Version], list[str]]:
    """The files for the code, the version of every file, and notes on those left out."""
    worktree = context.worktree

    async def copy() -> tuple[Files, dict[str, Version], list[str]]:
        entries = {path: entry for path, entry in worktree.files().items() if entry.mode != SUBMODULE}
        given = {path: worktree.version(path) for path in entries}
        secret = [path for path in entries if is_withheld(context, path)]
        wanted, room = [], MAX_COPIED_BYTES
        for path in sorted(entries.keys() - secret, key=lambda path: (entries[path].size, path)):
            if (room := room - entries[path].size) >= 0:  # The biggest give way first.
                wanted.append(path)
        read = await worktree.contents(wanted)
        files = {path: (entries[path].mode, data) for path, data in read.items() if isinstance(data, bytes)}
        notes = _listed(
            "Too big or unreadable, so the code did not see", sorted(entries.keys() - files - set(secret))
        )
        return (
            files,
            given,
            notes + _listed("Left out until you read them, since they may hold secrets", secret),
        )

    return await worktree.up_to_date(copy)


async def _stage(
    context: ToolContext, files: Files, given: Mapping[str, Version], outcome: Outcome
) -> list[str]:
    """Stage all that the code changed, and say what that was; or raise, and stage none of it."""
    worktree = context.worktree
    written = {normalise(path): Blob(data, mode) for path, (mode, data) in outcome.written.items()}
    moved = {normalise(new): old for new, old in outcome.moved.items() if old in files}
    deleted = [path for path in dict.fromkeys(outcome.deleted) if path in files]
    refused = [well_formed(path) for path in outcome.refused]
    ignored = await worktree.ignored(refused, written)
    if lost := [path for path in refused if path not in ignored]:
        raise TabloopError(
            f"{_names(lost)} cannot be brought back. A call may write {MAX_WRITTEN_FILES:,} plain files, "
            f"of {MAX_WRITTEN_BYTES:,} bytes in all. Do less at a time, and make no links."
        )
    if unseen := [path for path in (*written, *moved) if path in given and path not in files]:
        raise TabloopError(f"It would replace {_names(unseen)}, which it was not given. Write elsewhere.")
    ignored.update(await worktree.take(written, deleted, moved, given))
    return [
        *_listed("Wrote", [path for path in written if path not in ignored]),
        *_listed("Moved", [f"{old} to {new}" for new, old in moved.items()]),
        *_listed("Deleted", deleted),
        *_listed("Not kept, since .gitignore lists them", sorted(ignored)),
    ]


def _listed(label: str, items: Sequence[str]) -> list[str]:
    return [f"{label}: {_names(items)}"] if items else []


def _names(items: Sequence[str]) -> str:
    return ", ".join(items[:10])[:800] + (f", and {len(items) - 10:,} more" if len(items) > 10 else "")


def _images(written: Files) -> list[tuple[str, str, bytes]]:
    shown = [
        (well_formed(path), f"image/{kind}", data)
        for path, (_, data) in written.items()
        if (kind := _IMAGE_TYPES.get(PurePosixPath(path).suffix[1:].lower()))
        and len(data) <= MAX_SHOWN_IMAGE_BYTES
    ]
    return shown[:MAX_SHOWN_IMAGES]
