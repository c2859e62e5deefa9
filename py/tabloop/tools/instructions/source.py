"""The files that instructions are read from. What is read here goes to the model unasked."""

import re
from collections.abc import Iterable
from contextlib import suppress
from posixpath import join, relpath
from typing import Any

from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.forges.base import SUBMODULE, parents
from tabloop.fs import Worktree
from tabloop.fs.content import refuse_lfs
from tabloop.fs.paths import is_secret, normalise
from tabloop.hosts.untrusted import load_json
from tabloop.text import decode, is_binary

MAX_BYTES = 2_000_000
MAX_DEPTH = 6
MAX_WALKED = 5000
"""How many paths `walk` visits, since links can make a few folders look like millions."""


class InstructionSource:
    """A worktree's files, with links followed. Paths start at the repository's root."""

    home = ""
    """The folder that the run works in."""

    def __init__(self, worktree: Worktree) -> None:
        self.worktree = worktree

    @property
    def levels(self) -> list[str]:
        """The folders whose instructions hold for all of the run, from the root down to `home`."""
        return folders_to(self.home)

    def shown(self, path: str) -> str:
        """`path` as the model and the user know it: from `home`."""
        return relpath(f"/{path}", f"/{self.home}") if self.home else path or "."

    def absolute(self, path: str) -> str:
        return f"/{path}"

    def resolve(self, folder: str, typed: str) -> str:
        """The path that a file in `folder` means by `typed`."""
        if typed.startswith(("/", "~/")):
            raise Denied(f"{typed} is outside the repository.")
        try:
            return normalise(join(folder, typed))
        except Denied:
            raise Denied(f"{typed} is outside the repository's files.") from None

    async def follow(self, path: str) -> str:
        return await self.worktree.follow(path)

    def is_file(self, real: str) -> bool:
        entry = self.worktree.entry(real)
        return entry is not None and entry.mode != SUBMODULE

    def names_in(self, real: str) -> list[str]:
        """What a folder holds. Nothing, if it is none."""
        is_folder = self.worktree.is_folder(real)
        return [child.name for child in self.worktree.children(real)] if is_folder else []

    async def has(self, path: str) -> bool:
        """Whether it is a file, or a link that should have led to one."""
        try:
            real = await self.follow(path)
        except TabloopError:
            return self.is_file(path)
        return self.is_file(real) or (self.is_file(path) and not self.names_in(real))

    async def is_broken(self, path: str) -> bool:
        """Whether something that `walk` gave is a link to nothing, or out of the repository."""
        try:
            real = await self.follow(path)
        except TabloopError:
            return True
        return real != path and not (self.is_file(real) or self.names_in(real))

    async def walk(self, folder: str) -> list[str]:
        """The files below `folder`, by the paths that lead to them from it. A broken link counts as one."""
        found: list[str] = []
        waiting: list[tuple[str, tuple[str, ...]]] = [(folder, ())]
        for path, above in waiting:
            try:
                real = await self.follow(path)
            except TabloopError:
                found += [path] if above or self.is_file(path) else []
                continue
            if not (names := self.names_in(real)):
                found += [path] if above else []
            elif real not in above and len(above) < MAX_DEPTH and len(waiting) < MAX_WALKED:
                waiting += [(f"{path}/{name}", (*above, real)) for name in names if name != "node_modules"]
        return sorted(found)

    async def fetch(self, paths: Iterable[str]) -> None:
        """Bring the files into the cache, in as few requests as the forge needs."""
        wanted = []
        for path in paths:
            with suppress(TabloopError):
                real = await self.follow(path)
                if (entry := self.worktree.entry(real)) and entry.size <= MAX_BYTES and not is_secret(real):
                    wanted.append(real)
        with suppress(TabloopError):  # Reading each file tells what went wrong.
            await self.worktree.read_many(wanted)

    async def text(self, path: str) -> str:
        """With `\\n` for line ends. A file of secrets is refused, and so is a link to one."""
        real, name = await self.follow(path), self.shown(path)
        if real != path:
            name += f" is a link to {self.shown(real)}, which"
        if is_secret(real):
            raise Denied(f"{name} may hold secrets.")
        if not self.is_file(real):
            raise NotFound(f"{name} does not exist.")
        if self._is_private(real):
            raise Denied(f"{name} is neither Markdown nor tracked by git, so it may be private.")
        if (data := await self._content(real)) is None:
            raise TabloopError(f"{name} is over {MAX_BYTES // 10**6} MB. Split it.")
        refuse_lfs(real, data)
        if is_binary(data):
            raise TabloopError(f"{name} is not text.")
        return re.sub(r"\r\n?", "\n", decode(data))

    async def settings(self, name: str) -> list[Any]:
        """The values that Claude Code's settings files give to `name`. The last one outranks the others."""
        values = []
        for folder in self.levels:
            for file in ("settings.json", "settings.local.json"):
                with suppress(TabloopError, ValueError, LookupError, TypeError):
                    if self.is_file(real := await self.follow(join(folder, ".claude", file))):
                        values.append(load_json(decode(await self._content(real) or b""))[name])
        return values

    def _is_private(self, real: str) -> bool:
        return False

    async def _content(self, real: str) -> bytes | None:
        """None if it is too large."""
        fits = self.worktree.require_file(real).size <= MAX_BYTES
        return await self.worktree.content(real) if fits else None


def folders_to(folder: str) -> list[str]:
    """The root, and each folder on the way down to `folder`."""
    return ["", *reversed([*parents(folder)]), folder] if folder else [""]


def spellings(name: str) -> list[str]:
    """The usual ways to write a file's name. On macOS and Windows, other agents find them all."""
    return list(dict.fromkeys([name, name.lower(), name.capitalize(), name.upper()]))
