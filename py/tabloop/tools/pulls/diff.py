"""A pull request's diff as of one commit, with each line's number in the new file."""

import re
from collections.abc import Iterator
from typing import NamedTuple, Self

from tabloop.errors import NotFound, TabloopError, did_you_mean
from tabloop.forges.base import SUBMODULE, Tree
from tabloop.forges.collaboration import Collaboration
from tabloop.forges.records import ChangedFile, PullRequest
from tabloop.fs.branch import Branch
from tabloop.fs.diff import unified
from tabloop.text import decode, is_binary

EXCERPT_LINES = 4

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")


class DiffLine(NamedTuple):
    """One line of a patch, with its mark. `number` is None unless the new file has the line."""

    text: str
    number: int | None
    old_position: int
    """The number of the old file's line that is here, or that comes next."""


class PullDiff:
    """The forge's own patches where it gives them. The others are worked out from the two commits."""

    def __init__(self, pull: PullRequest, files: list[ChangedFile], home: Branch | None, commit: str) -> None:
        self.pull, self.commit = pull, commit
        self.files = {file.path: file for file in files}
        """Those of the pull request's head, which may be newer than `commit`."""
        self._home = home
        self._sides: list[tuple[str, Tree]] = []

    @classmethod
    async def read(
        cls, collaboration: Collaboration, home: Branch | None, number: int, commit: str | None = None
    ) -> Self:
        """As of `commit`, or else of the head."""
        pull = await collaboration.pull_request(number)
        while True:  # A push between two requests would pair one commit with the files of another.
            files, before = await collaboration.pull_files(number), pull
            if (pull := await collaboration.pull_request(number)).head_sha == before.head_sha:
                return cls(pull, files, home, commit or pull.head_sha)

    @property
    def is_outdated(self) -> bool:
        return self.commit != self.pull.head_sha

    async def lines(self, path: str) -> list[DiffLine]:
        """Empty for a binary file, and where only the name or the mode changed."""
        file = self.files.get(path)
        if file and file.patch is not None and not self.is_outdated:
            return list(_numbered(file.patch))
        if file is None and not self.is_outdated:
            hint = did_you_mean(path, self.files)
            raise NotFound(f"Pull request #{self.pull.number} does not change {path}.{hint}")
        before, after = await self._contents(path, file.moved_from if file else None)
        if is_binary(before) or is_binary(after):
            return []
        return list(_numbered(b"".join(unified(decode(before).encode(), decode(after).encode())).decode()))

    async def _contents(self, path: str, moved_from: str | None) -> tuple[bytes, bytes]:
        if self._home is None:
            raise TabloopError(f"The forge gives no diff of {path}. To see it, start the run with fs.")
        forge = self._home.forge
        if not self._sides:
            start = await forge.merge_base(await forge.resolve(self.pull.base), self.commit)
            # Once the base holds the pull request's own commits, their merge base is its head.
            if start in (None, self.commit):
                raise TabloopError(f"The forge gives no diff of {path}. Read the file itself.")
            self._sides = [(commit, await forge.tree(commit)) for commit in (str(start), self.commit)]
        contents = []
        for (commit, tree), name in zip(self._sides, (moved_from or path, path), strict=True):
            content: bytes | TabloopError = b""
            if (entry := tree.get(name)) and entry.mode != SUBMODULE:
                async for batch in self._home.blobs(commit, {name: entry}):
                    content = batch.get(entry.sha, content)
            if isinstance(content, TabloopError):
                raise content
            contents.append(content)
        return contents[0], contents[1]


def with_numbers(lines: list[DiffLine]) -> str:
    """For a model, which names a line by the number in front of it."""
    width = len(str(max((line.number or 0 for line in lines), default=0)))
    return "\n".join(
        line.text if line.text.startswith("@@") else f"{line.number or '':<{width}} {line.text}"
        for line in lines
    )


def ranges(lines: list[DiffLine]) -> str:
    """The lines that can take a comment, as in "1-7, 20"."""
    runs: list[list[int]] = []
    for number in (line.number for line in lines if line.number):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def excerpt(lines: list[DiffLine], number: int) -> str:
    """A hunk that ends at that line of the new file, as forges show above a comment."""
    end = next(index for index, line in enumerate(lines) if line.number == number)
    start = end
    while end - start + 1 < EXCERPT_LINES and not lines[start - 1].text.startswith("@@"):
        start -= 1
    shown = lines[start : end + 1]
    numbers = [line.number for line in shown if line.number]
    old_count = sum(line.text[0] in " -" for line in shown)
    heading = f"@@ -{shown[0].old_position},{old_count} +{numbers[0]},{len(numbers)} @@"
    return "\n".join([heading, *(line.text for line in shown)])


def _numbered(patch: str) -> Iterator[DiffLine]:
    old = new = None
    for text in patch.split("\n"):
        if hunk := _HUNK.match(text):
            old, new = int(hunk[1]), int(hunk[2])
        if text and old is not None and new is not None:
            in_new = text[0] in " +"
            yield DiffLine(text.removesuffix("\r"), new if in_new else None, old)
            old, new = old + (text[0] in " -"), new + in_new
