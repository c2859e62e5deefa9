"""Which files a rule or a skill is for."""

import re
from collections.abc import Sequence
from contextlib import suppress
from posixpath import join
from typing import NamedTuple

from tabloop.errors import Unreachable
from tabloop.fs.search import REGEX_SECONDS
from tabloop.hosts import load_wheels
from tabloop.hosts.alarm import time_limit
from tabloop.tools.glob_syntax import readings
from tabloop.tools.instructions.source import InstructionSource


class FileScope(NamedTuple):
    """The files under `folder` or, with `globs`, those of them that match. A `!` before one excludes."""

    folder: str
    globs: tuple[str, ...] = ()

    @classmethod
    def of(cls, folder: str, globs: Sequence[str], *, any_depth: bool = False) -> "FileScope":
        """With `any_depth`, a glob with no slash matches in every subfolder, as in `.gitignore`."""
        tidy = []
        for glob in globs:
            sign, glob = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
            is_bare = any_depth and "/" not in glob and glob != "**"
            glob = re.sub(r"(^|/)\*\*(?=\.\w|\.\{)", r"\1**/*", glob)  # People write `**.ts` for `**/*.ts`.
            tidy.append(sign + "**/" * (is_bare and "/" not in glob) + glob.removeprefix("./").strip("/"))
        is_all = {"**", "**/*"} & set(tidy) and not any(glob.startswith("!") for glob in tidy)
        return cls(folder, () if is_all else tuple(tidy))

    def is_whole(self, source: InstructionSource) -> bool:
        """Whether it covers every file of the run."""
        return not self.globs and self.folder in source.levels

    def label(self, source: InstructionSource) -> str:
        """As in ` (for *.ts in web/)`. Empty if it covers every file."""
        folder = f"{source.shown(self.folder)}/" if self.folder != source.home else ""
        globs = ", ".join(self.globs) + (f" in {folder}" if folder else "")
        return "" if self.is_whole(source) else f" (for {globs if self.globs else folder})"

    async def includes_any(self, paths: Sequence[str]) -> bool:
        inside = [path for path in paths if path.startswith(join(self.folder, ""))]
        if not (inside and self.globs):
            return bool(inside)
        # A subfolder's globs are written from there, or from the root.
        names = [{path, path.removeprefix(join(self.folder, ""))} for path in inside]
        every = [name for each in names for name in each]
        try:
            wanted = await matching(every, [glob for glob in self.globs if glob[:1] != "!"] or ["**"])
        except Unreachable:  # A tab downloads the matcher now. Without it, the model reads the globs itself.
            return True
        unwanted = await matching(every, [glob[1:] for glob in self.globs if glob[:1] == "!"])
        return any(each & wanted and not each & unwanted for each in names)


async def matching(paths: Sequence[str], globs: Sequence[str]) -> set[str]:
    """The paths that a glob matches, or whose folder it names. A faulty glob matches nothing."""
    await load_wheels("wcmatch")
    from wcmatch import glob as wcmatch

    flags = wcmatch.GLOBSTAR | wcmatch.DOTGLOB | wcmatch.BRACE | wcmatch.EXTGLOB | wcmatch.FORCEUNIX
    found: set[str] = set()
    for glob in globs:
        # Web frameworks name folders `[id]`, so brackets may be a name too.
        meant = readings(glob) | readings(re.sub(r"(?<!\\)([][])", r"\\\1", glob))
        meant |= set() if glob.endswith("*") else {f"{each}/**" for each in meant}
        with suppress(Exception), time_limit(REGEX_SECONDS):  # The class for too many braces is private.
            found.update(wcmatch.globfilter(paths, list(meant), flags=flags))
    return found
