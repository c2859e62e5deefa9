"""Instructions on disk, where a worktree lacks some: those above its folder, and those that git ignores."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tabloop.errors import Denied
from tabloop.forges.disk import Disk
from tabloop.fs import Worktree
from tabloop.fs.paths import normalise
from tabloop.tools.instructions.source import MAX_BYTES, InstructionSource

_MEANT_FOR_AGENTS = re.compile(r"(?i)\.(?:md|mdc|markdown)\Z|(?:^|/)\.(?:\w*rules\Z|\w+/skills?/)")


class CheckoutSource(InstructionSource):
    """The checkout that a folder lies in or, outside any, the folder. Staged files come before the disk's."""

    def __init__(self, worktree: Worktree, root: str) -> None:
        super().__init__(worktree)
        folder = Path(root)
        self._top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
        self.home = "/".join(folder.relative_to(self._top).parts)

    def absolute(self, path: str) -> str:
        return (self._top / path).as_posix()

    def resolve(self, folder: str, typed: str) -> str:
        if (path := Path(typed)).is_absolute() and path.is_relative_to(self._top):
            folder, typed = "", path.relative_to(self._top).as_posix()
        return super().resolve(folder, typed)

    async def follow(self, path: str) -> str:
        real = Path(os.path.realpath(self._top / path))
        if not real.is_relative_to(self._top):
            raise Denied(f"{self.shown(path)} is a link that leads out of the repository.")
        return normalise(real.relative_to(self._top).as_posix())

    def is_file(self, real: str) -> bool:
        if staged := self.worktree.staged.get(self.shown(real)):
            return staged.blob is not None
        with suppress(OSError):  # A name may be too long for the disk.
            return (self._top / real).is_file() or (self._top / real).is_symlink()
        return False

    def names_in(self, real: str) -> list[str]:
        names = set(super().names_in(self.shown(real))) if self.worktree.staged else set()
        with suppress(OSError):
            names.update(child.name for child in (self._top / real).iterdir())
        return sorted(name for name in names if name != ".git" and name.isprintable())

    async def fetch(self, paths: Iterable[str]) -> None:
        """There is nothing to download."""

    def _is_private(self, real: str) -> bool:
        """What git ignores is hidden from the model, and an import or a link must not undo that."""
        if _MEANT_FOR_AGENTS.search(real) or self.worktree.entry(self.shown(real)):
            return False
        return not Disk(self._top).git("--literal-pathspecs", "ls-files", "--", real)

    async def _content(self, real: str) -> bytes | None:
        if self.shown(real) in self.worktree.staged:
            return await super()._content(self.shown(real))
        try:
            return file.read_bytes() if (file := self._top / real).stat().st_size <= MAX_BYTES else None
        except OSError as error:
            raise Denied(f"{self.shown(real)} cannot be read: {error.strerror}.") from None
