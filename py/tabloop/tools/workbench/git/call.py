"""One run of a git command: its options and paths, the files that it sees, and what it prints and changes."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from posixpath import normpath, relpath

from tabloop.errors import TabloopError
from tabloop.forges.base import Entry
from tabloop.fs import Worktree
from tabloop.fs.branch import all_read
from tabloop.fs.content import Blob
from tabloop.fs.paths import is_secret, normalise

FATAL, BAD_USAGE = 128, 129

_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', 'abtnvfr"\\', strict=True))
_MAGIC = re.compile(r":(?:\(([a-z,]*)\)|([!^/]*):?)")


class GitFailure(TabloopError):
    """Ends a git command, with this text on its standard error."""

    def __init__(self, message: str, status: int = FATAL) -> None:
        super().__init__(message)
        self.exit_status = status


@dataclass
class GitResult:
    """What a git command printed, and what its caller is to move, then delete, then write."""

    stdout: bytearray = field(default_factory=bytearray)
    stderr: str = ""
    status: int = 0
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
        is_long = word.startswith("--")
        spelling, _, value = word.partition("=") if is_long else (word[:2], "", word[2:])
        if spelling not in self._known:
            offered = " ".join(dict.fromkeys(name for name, _ in self._known.values())) or "none"
            raise GitFailure(
                f"error: {spelling} is not available in the sandbox. Options: {offered}", BAD_USAGE
            )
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
    result: GitResult = field(default_factory=GitResult)

    def print(self, *lines: str, end: str = "\n") -> None:
        self.result.stdout += "".join(line + end for line in lines).encode()

    def print_paths(self, paths: Iterable[str], options: GitOptions) -> None:
        if "-z" in options:
            self.print(*paths, end="\0")
        else:
            self.print(*map(quote, paths))

    def warn(self, line: str) -> None:
        self.result.stderr += line + "\n"

    def is_withheld(self, path: str, entry: Entry | None) -> bool:
        """Whether this version may hold secrets. Having read one version of a file opens no other."""
        return entry is not None and is_secret(path) and not self.has_read(entry.sha)

    def refuse_withheld(self, path: str, entry: Entry | None) -> None:
        if self.is_withheld(path, entry):
            raise GitFailure(
                f"fatal: {path} may hold secrets, so it is not available in the sandbox. Use the file tools."
            )

    def is_head(self, word: str) -> bool:
        """Whether `word` names the commit that the changes are made to."""
        branch = self.worktree.branch
        is_sha = len(word) >= 7 and (branch.snapshot.commit or "").startswith(word)
        return is_sha or word in ("HEAD", "@", branch.name, f"origin/{branch.name}")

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

    def pathspecs(self, options: GitOptions) -> list[str]:
        """The pathspecs of a command that takes revisions first. Only HEAD's names pass for those."""
        words = [word for word in options.words if not self.is_head(word)]
        for word in words:
            path = "" if re.search(r"^:|[*?[]", word) else self.locate(word)
            if not (
                path in self.worktree.staged
                or self.worktree.entry(path)
                or self.worktree.is_folder(path)
                or self.select(self.worktree.paths, [word])
            ):
                raise unknown_revision(word)
        return [*words, *options.paths]

    def _pathspec(self, word: str) -> tuple[re.Pattern[str], bool]:
        """Its pattern, and whether it excludes."""
        if not word:
            raise GitFailure("fatal: empty string is not a valid pathspec. Use . to match all paths")
        found = _MAGIC.match(word)
        magic = (found[1] or "").split(",") + list(found[2] or "") if found else []
        path = self.locate(word[found.end() :] if found else word, "" if {"/", "top"} & {*magic} else None)
        glob = fnmatch.translate(path.replace("**/", "*") if "glob" in magic else path)
        pattern = rf"{re.escape(path)}(?:/|\Z)|{glob}" if path else ""
        return re.compile(pattern, re.I if "icase" in magic else 0), bool({"!", "^", "exclude"} & {*magic})


def unknown_revision(word: str) -> GitFailure:
    return GitFailure(
        f"fatal: ambiguous argument '{word}': unknown revision or path not in the working tree.\n"
        "The only revision in the sandbox is HEAD. The git_log tool lists earlier commits."
    )


def quote(path: str, spaces: bool = False) -> str:
    """As git prints a path: in quotes and with escapes, if it has unusual characters."""
    escaped = "".join(
        f"\\{_ESCAPES[byte]}" if byte in _ESCAPES else chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"
        for byte in path.encode()
    )
    return f'"{escaped}"' if escaped != path or (spaces and " " in path) else path
