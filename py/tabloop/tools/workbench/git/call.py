"""One run of a git command: its options and paths, the files that it sees, and what it prints and changes."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import dirname, normpath, relpath

from tabloop.errors import TabloopError
from tabloop.forges.base import Entry
from tabloop.fs import Worktree
from tabloop.fs.branch import Branch, all_read
from tabloop.fs.content import Blob
from tabloop.fs.paths import is_secret, normalise
from tabloop.tools.workbench.git.revisions import Revision, Revisions

FATAL, BAD_USAGE = 128, 129

_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', 'abtnvfr"\\', strict=True))
_EXCLUDING = {"!", "^", "exclude"}
_MAGIC = re.compile(r":(?:\(([a-z,]*)\)|([!^/]*):?)")


class GitFailure(TabloopError):
    """Ends a git command, with this text on its standard error."""

    def __init__(self, message: str, status: int = FATAL) -> None:
        super().__init__(message)
        self.exit_status = status


class GitUnavailable(GitFailure):
    """The real git could do this, and tabloop's cannot."""


@dataclass
class GitResult:
    """What a git command printed, and what its caller is to move, then delete, then write."""

    stdout: bytearray = field(default_factory=bytearray)
    stderr: str = ""
    status: int = 0
    is_unavailable: bool = False
    moved: list[tuple[str, str]] = field(default_factory=list)
    """From and to, of files or folders."""
    deleted: list[str] = field(default_factory=list)
    written: dict[str, Blob] = field(default_factory=dict)


class GitOptions(dict[str, list[str]]):
    """The values of each option that was given, under its first spelling.

    `known` is like "-s|--short -U|--unified= --color?": `=` marks an option that takes a value, and `?` one
    that takes a value only in the same word.
    """

    def __init__(self, args: Sequence[str], known: str) -> None:
        self.words: list[str] = []
        """What is no option, before any `--`."""
        self.paths: list[str] = []
        """What follows `--`."""
        self._known = {
            spelling: (names[0], option[-1])
            for option in known.split()
            for names in [option.rstrip("=?").split("|")]
            for spelling in names
        }
        self.has_separator = "--" in args
        waiting = list(reversed(args))
        while waiting:
            word = waiting.pop()
            if word == "--":
                self.paths, waiting = waiting[::-1], []
            elif word.startswith("-") and word != "-":
                self._take(word, waiting)
            else:
                self.words.append(word)

    def number(self, name: str, default: int) -> int:
        text = self.get(name, [str(default)])[-1]
        if not re.fullmatch(r"[0-9]{1,9}", text):
            raise GitFailure(f"error: option `{name}' expects a numerical value", BAD_USAGE)
        return int(text)

    def _take(self, word: str, waiting: list[str]) -> None:
        if self._known.get("--max-count") == ("-n", "=") and word[1:].isdecimal():
            word = f"-n{word[1:]}"
        is_long = word.startswith("--")
        spelling, _, value = word.partition("=") if is_long else (word[:2], "", word[2:])
        if spelling not in self._known:
            offered = " ".join(dict.fromkeys(name for name, _ in self._known.values())) or "none"
            raise GitUnavailable(f"error: {spelling} is not available. Options: {offered}", BAD_USAGE)
        name, kind = self._known[spelling]
        if kind == "=" and word == spelling:
            if not waiting:
                raise GitFailure(f"error: option `{spelling}' requires a value", BAD_USAGE)
            value = waiting.pop()
        elif value and kind not in "=?" and not is_long:  # Several short options in one word.
            waiting.append(f"-{value}")
            value = ""
        self.setdefault(name, []).append(value)


@dataclass
class GitCall:
    """What a command works with. It only reads `worktree`, and leaves its changes in `result`."""

    worktree: Worktree
    has_read: Callable[[str], bool]
    root: str
    """The repository's absolute path, as the caller knows it."""
    folder: str = ""
    """The current folder, from the root."""
    home: Branch | None = None
    """The base of the run's pull request, whose repository has the branches that names stand for."""
    is_read_only: bool = False
    result: GitResult = field(default_factory=GitResult)

    @cached_property
    def revisions(self) -> Revisions:
        return Revisions(self.worktree.branch, self.home)

    def print(self, *lines: str, end: str = "\n") -> None:
        self.result.stdout += "".join(line + end for line in lines).encode()

    def print_paths(self, paths: Iterable[str], options: GitOptions) -> None:
        if "-z" in options:
            self.print(*paths, end="\0")
        else:
            self.print(*map(quote, paths))

    def warn(self, line: str) -> None:
        if line not in self.result.stderr.splitlines():
            self.result.stderr += line + "\n"

    def is_withheld(self, path: str, entry: Entry | None) -> bool:
        """Whether this version may hold secrets. Having read one version of a file opens no other."""
        return entry is not None and is_secret(path) and not self.has_read(entry.sha)

    def refuse_withheld(self, path: str, entry: Entry | None) -> None:
        if self.is_withheld(path, entry):
            raise GitUnavailable(
                f"fatal: {path} may hold secrets, so git does not touch it. Use the file tools."
            )

    async def revision(self, word: str) -> Revision:
        if found := await self.revisions.find(word):
            return found
        raise unknown_revision(word)

    async def revisions_and_paths(self, options: GitOptions) -> tuple[list[str], list[str]]:
        """The words that name commits or ranges, and the pathspecs. What is a file here takes no request."""
        if options.has_separator:
            return options.words, options.paths
        for number, word in enumerate(options.words):
            if not self.revisions.is_head(word) and self._is_path(word):
                if stray := next((each for each in options.words[number:] if not self._is_path(each)), None):
                    raise unknown_revision(stray)
                return options.words[:number], options.words[number:]
        return options.words, []

    def committed_paths(self) -> list[str]:
        paths = {*self.worktree.branch.snapshot.tree, *self.worktree.staged}
        return sorted(path for path in paths if self.worktree.base(path).entry)

    async def committed(self, paths: Iterable[str]) -> dict[str, Blob]:
        """Those of the files that HEAD has, as they are there."""
        bases = {path: self.worktree.base(path) for path in paths}
        contents = all_read(await self.worktree.branch.read_all(bases))
        return {path: Blob(contents[path], entry.mode) for path, (_, entry) in bases.items() if entry}

    def locate(self, word: str, folder: str | None = None) -> str:
        """The path from the root that a word names."""
        path = normpath(
            word
            if word.startswith("/")
            else f"{self.root}/{self.folder if folder is None else folder}/{word}"
        )
        if not f"{path}/".startswith(f"{self.root}/"):
            raise GitFailure(f"fatal: {word}: '{word}' is outside repository at '{self.root}'")
        return normalise(path.removeprefix(self.root))

    def relative(self, path: str) -> str:
        """A path as seen from the current folder."""
        return relpath(f"/{path}", f"/{self.folder}") + "/" * path.endswith("/") if self.folder else path

    def select(self, paths: Iterable[str], pathspecs: Sequence[str]) -> list[str]:
        """The paths that the pathspecs match. With none, all."""
        parsed = [self._pathspec(each) for each in pathspecs]
        wanted = [pattern for pattern, excludes in parsed if not excludes]
        unwanted = [pattern for pattern, excludes in parsed if excludes]
        return [
            path
            for path in paths
            if (not wanted or any(pattern.match(path) for pattern in wanted))
            and not any(pattern.match(path) for pattern in unwanted)
        ]

    def unmatched(self, paths: Sequence[str], pathspecs: Sequence[str]) -> str | None:
        """The first pathspec that matches none of the paths."""
        return next((each for each in pathspecs if not self.select(paths, [each])), None)

    def within(self, pathspecs: Sequence[str]) -> list[str]:
        """The files and folders outside which the pathspecs match nothing. None at all means anywhere."""
        paths = []
        for path, magic in map(self._parsed, pathspecs):
            if not magic & _EXCLUDING:
                fixed = path if self._exists(path) else re.split(r"[*?[]", path)[0]
                paths.append("" if "icase" in magic else path if fixed == path else dirname(fixed))
        return list(dict.fromkeys(paths)) if all(paths) else []

    def are_plain(self, pathspecs: Sequence[str]) -> bool:
        """Whether each names one file or folder, and so `within` says all."""
        return not any(
            magic - {"", "/", "top", "literal"} or (re.search(r"[*?[]", path) and not self._exists(path))
            for path, magic in map(self._parsed, pathspecs)
        )

    def _exists(self, path: str) -> bool:
        return bool(
            path in self.worktree.staged or self.worktree.entry(path) or self.worktree.is_folder(path)
        )

    def _is_path(self, word: str) -> bool:
        return bool(re.search(r"^:|[*?[]", word)) or self._exists(self.locate(word))

    def _parsed(self, word: str) -> tuple[str, set[str]]:
        """A pathspec's path from the root, and its magic words."""
        if not word:
            raise GitFailure("fatal: empty string is not a valid pathspec. Use . to match all paths")
        found = _MAGIC.match(word)
        magic = {*(found[1] or "").split(","), *(found[2] or "")} if found else set()
        return self.locate(
            word[found.end() :] if found else word, "" if {"/", "top"} & magic else None
        ), magic

    def _pathspec(self, word: str) -> tuple[re.Pattern[str], bool]:
        """Its pattern, and whether it excludes."""
        path, magic = self._parsed(word)
        glob = fnmatch.translate(path.replace("**/", "*") if "glob" in magic else path)
        pattern = rf"{re.escape(path)}(?:/|\Z)|{glob}" if path else ""
        return re.compile(pattern, re.I if "icase" in magic else 0), bool(magic & _EXCLUDING)


def unknown_revision(word: str) -> GitFailure:
    cure = (
        "Name a branch, tag or SHA, perhaps with ~N or ^N, or a range A..B. Put paths after --."
        if re.search(r"[:!{]", word)
        else "git branch -a lists the branches. Put -- before a path that no longer exists."
    )
    return GitFailure(
        f"fatal: ambiguous argument '{word}': unknown revision or path not in the working tree.\n{cure}"
    )


def quote(path: str, spaces: bool = False) -> str:
    """As git prints a path: in quotes and with escapes, if it has unusual characters."""
    escaped = "".join(
        f"\\{_ESCAPES[byte]}" if byte in _ESCAPES else chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"
        for byte in path.encode()
    )
    return f'"{escaped}"' if escaped != path or (spaces and " " in path) else path
