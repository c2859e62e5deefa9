"""Which files a model means by a folder, a file, a glob, or a list of those."""

import re
from collections.abc import Collection
from contextlib import suppress

from tabloop.errors import TabloopError
from tabloop.forges.base import parents
from tabloop.fs import Worktree
from tabloop.fs.search import REGEX_SECONDS
from tabloop.hosts import load_wheels
from tabloop.hosts.alarm import time_limit
from tabloop.tools.glob_syntax import listed, readings
from tabloop.tools.paths import locate

MAX_CHOICES = 200

_ESCAPED = re.compile(r"\\[][(){} ]")
_BRACKETS = re.compile(r"(\\.|\[\[?[^][/]+\]\]?)")
_NEGATION = re.compile(r"!(?!\()")


async def select(worktree: Worktree, typed: str, ignore_case: bool = False) -> list[str]:
    """The files, in order. A path that exists is never taken for a glob."""
    if (path := _as_path(worktree, typed)) is not None:
        path = await worktree.follow(path)
        if worktree.entry(path) or worktree.is_folder(path):
            return [path] if worktree.entry(path) else list(worktree.files(path))
    await load_wheels("wcmatch")
    try:
        with time_limit(REGEX_SECONDS):
            return sorted(_Globber(worktree, ignore_case).select(typed.strip()))
    except (TimeoutError, RecursionError, re.error):
        raise TabloopError(f"The glob {typed[:200]} is too involved. Give a simpler one.") from None


def _as_path(worktree: Worktree, typed: str) -> str | None:
    """A glob need not be a valid path. If it is no valid glob either, matching it says why."""
    with suppress(TabloopError):
        return None if _ESCAPED.search(typed) else locate(worktree, typed)
    return None


class _Globber:
    def __init__(self, worktree: Worktree, ignore_case: bool) -> None:
        self._worktree, self._ignore_case = worktree, ignore_case
        self._files = list(worktree.files())
        self._folders = {folder for path in self._files for folder in parents(path)}

    def select(self, typed: str) -> set[str]:
        # A name may hold a space or a comma, so it is a list only if it matches nothing as it is.
        is_one = self._matching(typed.removeprefix("!"), to_exclude=True)
        globs = [typed] if is_one else list(filter(None, listed(typed, r",|\s")))
        wanted = [glob for glob in globs if not _NEGATION.match(glob)]
        found = {path for glob in wanted for path in self._matching(glob)} if wanted else set(self._files)
        for glob in filter(_NEGATION.match, globs):
            found -= self._matching(glob[1:], to_exclude=True)
        return found

    def _matching(self, glob: str, to_exclude: bool = False) -> set[str]:
        """A folder stands for all that it holds, if no file matches or the glob is `to_exclude` them."""
        import bracex

        try:
            choices = {
                choice
                for each in readings(glob)
                for choice in bracex.expand(each, keep_escapes=True, limit=MAX_CHOICES)
            }
        except bracex.ExpansionLimitException:
            raise TabloopError(f"The braces give over {MAX_CHOICES} globs. Use * instead.") from None
        found: set[str] = set()
        for choice in choices:
            if to_exclude and not _ESCAPED.search(choice) and _as_path(self._worktree, choice) is None:
                continue  # What is off limits, such as `.git`, is left out already.
            rooted = self._rooted(choice)
            files = (
                []
                if choice.endswith("/") and not choice.endswith("**/")
                else self._among(self._files, rooted)
            )
            found.update(files)
            if to_exclude or not files:
                for folder in self._among(self._folders, rooted):
                    found.update(self._worktree.files(folder))
        return found

    def _rooted(self, glob: str) -> str:
        """As in `.gitignore`, a glob with no slash before its end matches at any depth."""
        path = glob.removeprefix("./").strip("/") if _ESCAPED.search(glob) else locate(self._worktree, glob)
        is_bare = "/" not in path and not glob.startswith(("/", "./"))
        return f"**/{path}" if is_bare else path or "**"

    def _among(self, paths: Collection[str], glob: str) -> list[str]:
        from wcmatch import glob as wcmatch

        flags = wcmatch.GLOBSTAR | wcmatch.DOTGLOB | wcmatch.FORCEUNIX
        flags |= wcmatch.IGNORECASE if self._ignore_case else wcmatch.CASE

        def literal(brackets: re.Match[str]) -> str:
            is_name = brackets[0][0] == "[" and any(brackets[0] in path for path in self._files)
            return wcmatch.escape(brackets[0], unix=True) if is_name else brackets[0]

        # Web frameworks name folders `[id]` and `(group)`, so those are names before they are syntax.
        return wcmatch.globfilter(list(paths), _BRACKETS.sub(literal, glob), flags=flags) or (
            wcmatch.globfilter(list(paths), glob, flags=flags | wcmatch.EXTGLOB)
            if "[" in glob or "(" in glob
            else []
        )
