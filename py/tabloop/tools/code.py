"""run_python and run_tests: code runs on a copy of the repository, and what it writes there is staged."""

import base64
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

from tabloop.errors import TabloopError
from tabloop.forges.base import EXECUTABLE, SUBMODULE, SYMLINK
from tabloop.fs import FileSystem
from tabloop.hosts import current_host
from tabloop.hosts.guest import Files
from tabloop.hosts.sandbox import Execution, Outcome
from tabloop.tools.base import Output, Tool
from tabloop.tools.decorator import tool

PYTHON_SECONDS, TEST_SECONDS = 60.0, 300.0
MAX_COPIED_BYTES = 200_000_000
MAX_SHOWN_IMAGES, MAX_SHOWN_IMAGE_BYTES = 8, 2_000_000
MAX_FETCH_ROUNDS = 5

_IMAGE_TYPES = {"png": "png", "jpg": "jpeg", "jpeg": "jpeg", "gif": "gif", "webp": "webp", "svg": "svg+xml"}


def code_tools(fs: FileSystem) -> list[Tool]:
    runner = _Runner(fs)
    isolated = runner.sandbox.isolated
    code_tool = tool(needs_approval=not isolated, replayable=isolated)

    @code_tool
    async def run_python(code: str) -> Output:
        """Run Python in the repository's root. Files it writes are kept."""
        return await runner.run(code, PYTHON_SECONDS)

    @code_tool
    async def run_tests(args: str | list[str] = "") -> Output:
        """Run pytest."""
        try:
            words = shlex.split(args) if isinstance(args, str) else args
        except ValueError as error:
            raise TabloopError(f"Cannot split args into words: {error}.") from None
        return await runner.run(words[1:] if words[:1] == ["pytest"] else words, TEST_SECONDS)

    return [run_python, run_tests]


class _Runner:
    def __init__(self, fs: FileSystem) -> None:
        self._fs = fs
        self.sandbox = current_host().sandbox()
        self._answers: dict[str, str] = {}

    async def run(self, program: str | list[str], seconds: float) -> Output:
        files, left_out = await _copy(self._fs)
        notes = _listed("Too big or unreadable, so the code did not see", left_out)
        outcome = await self._run_with_packages(Execution(files, program, seconds), notes)
        if outcome.status is None:
            raise TabloopError(
                f"Stopped at the time limit of {seconds:g} seconds, and no file was kept. "
                f"Look for an endless loop, or do less at a time. The output until then:\n{outcome.output}"
            )
        if outcome.status:
            notes.append(f"Exit status {outcome.status}.")
        images = _images(await _stage(self._fs, files, outcome, notes))
        text = "\n".join([outcome.output.rstrip(), *notes]).lstrip("\n")
        return Output(text or "(no output)", {"images": images} if images else {})

    async def _run_with_packages(self, execution: Execution, notes: list[str]) -> Outcome:
        """An execution has no effects, so one that failed for want of a package can run again."""
        outcome = await self.sandbox.run(execution)
        for _ in range(MAX_FETCH_ROUNDS):
            if not (outcome.status and (packages := self.sandbox.packages)):
                break
            from tabloop.tools.dependencies import fetch_missing

            if not await fetch_missing(packages, outcome.output, execution.files, self._answers, notes):
                break
            outcome = await self.sandbox.run(execution)
        return outcome


async def _copy(fs: FileSystem) -> tuple[Files, list[str]]:
    """The repository with its staged changes, and the paths left out. The biggest files give way first."""
    entries = {path: entry for path, entry in (await fs.entries()).items() if entry.mode != SUBMODULE}
    wanted, room = [], MAX_COPIED_BYTES
    for path in sorted(entries, key=lambda path: entries[path].size):
        if (room := room - entries[path].size) >= 0:
            wanted.append(path)
    read = await fs.read_many(wanted)
    files = {path: (entries[path].mode, data) for path, data in read.items() if isinstance(data, bytes)}
    return files, [path for path in entries if path not in files]


async def _stage(fs: FileSystem, before: Files, outcome: Outcome, notes: list[str]) -> Files:
    """Returns the files that were kept. The file system judges each path, as if a model had typed it."""
    links = {new: old for new, old in outcome.moved.items() if before[old][0] == SYMLINK}
    moved = {new: old for new, old in outcome.moved.items() if new not in links}
    written = {new: before[old] for new, old in moved.items()} | outcome.written
    deleted = [path for path in dict.fromkeys([*outcome.deleted, *moved.values()]) if path in before]
    kept: Files = {}
    refused = [f"{path} (too big, too many, or not a plain file)" for path in outcome.refused]
    if deleted or written or links:
        async with fs.transaction("Keep the files that the code wrote"):
            for path in deleted:
                await fs.delete_file(path)
            for new, old in links.items():
                await fs.move(old, new)
            for path, (mode, data) in written.items():
                try:
                    await fs.write_file(path, data, executable=mode == EXECUTABLE)
                    kept[path] = mode, data
                except TabloopError as error:
                    refused.append(f"{path} ({error})")
    notes += _listed("Wrote", list(kept)) + _listed("Deleted", deleted) + _listed("Not kept", refused)
    return kept


def _listed(label: str, items: Sequence[str]) -> list[str]:
    more = f", and {len(items) - 10:,} more" if len(items) > 10 else ""
    shown = ", ".join(items[:10])[:800].encode(errors="replace").decode()
    return [f"{label}: {shown}{more}"] if items else []


def _images(written: Files) -> list[dict[str, str]]:
    shown = [
        (path, kind, data)
        for path, (_, data) in written.items()
        if (kind := _IMAGE_TYPES.get(PurePosixPath(path).suffix[1:].lower()))
        and len(data) <= MAX_SHOWN_IMAGE_BYTES
    ]
    return [
        {"path": path, "mime": f"image/{kind}", "base64": base64.b64encode(data).decode()}
        for path, kind, data in shown[:MAX_SHOWN_IMAGES]
    ]
