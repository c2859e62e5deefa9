"""`git blame`. Where the forge has no answer, the file's versions are compared, as git does it."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from tabloop.alignment import differences
from tabloop.forges.api import first
from tabloop.forges.history import AT_ONCE, PastCommit, Signature
from tabloop.fs.content import is_mergeable
from tabloop.fs.lines import split_lines
from tabloop.fs.search import REGEX_SECONDS
from tabloop.hosts.alarm import time_limit
from tabloop.text import decode
from tabloop.tools.patterns import from_posix
from tabloop.tools.workbench.git.call import BAD_USAGE, GitCall, GitFailure, GitOptions, GitUnavailable
from tabloop.tools.workbench.git.pretty import date_text
from tabloop.tools.workbench.git.revisions import Revision
from tabloop.tools.workbench.git.walk import renamed_from

MAX_VERSIONS = 200
MAX_BLAMED_BYTES = 1_000_000

_RANGE = re.compile(r"([0-9]{0,9}|/.+?/)(?:,([+-]?[0-9]{1,9}|/.+/|))?")

Lines = dict[int, int]
"""For each asked line that has no commit yet, its index in the version at hand."""


async def blame(call: GitCall, args: Sequence[str]) -> None:
    options = GitOptions(args, "-L= -w -s -e|--show-email -l --date=")
    *words, name = [*options.words, *options.paths] or [""]
    if not name or words[1:]:
        raise GitFailure("usage: git blame [<options>] [<rev>] [--] <file>", BAD_USAGE)
    if words and not options.has_separator and call.worktree.entry(call.locate(words[0])):
        words, name = [name], words[0]
    path, revision = call.locate(name), await call.revision(words[0] if words else "HEAD")
    entry = (await call.revisions.tree(revision, [path])).get(path)
    if not (shown := entry if words else call.worktree.entry(path)):
        raise GitFailure(f"fatal: no such path '{path}' in {words[0] if words else 'HEAD'}")
    call.refuse_withheld(path, shown)
    if max(each.size for each in (entry, shown) if each) > MAX_BLAMED_BYTES:
        raise GitUnavailable(f"fatal: {path} is over {MAX_BLAMED_BYTES:,} bytes. Use git log -- PATH.")
    committed = (await call.revisions.contents([(revision, path, entry)]))[entry.sha] if entry else b""
    if not is_mergeable(data := committed if words else await call.worktree.content(path)):
        raise GitUnavailable(f"fatal: {path} is binary. Use git log -- PATH.")
    lines = split_lines(data)
    asked = sorted({n for spec in options.get("-L", [","]) for n in _asked(spec, lines, path)})
    tracer = _LineTracer(call, ignores_spaces="-w" in options)
    pending = tracer.kept({number: number for number in asked}, committed, data)
    known = None if "-w" in options or not pending else await revision.history.blame(revision.sha, path)
    if known and len(known) == len(split_lines(committed)):
        tracer.found = {number: known[index] for number, index in pending.items()}
    else:
        await tracer.trace(revision, path, committed, pending)
    _print(call, {number: lines[number] for number in asked}, tracer, options)


def _asked(spec: str, lines: list[bytes], path: str) -> range:
    """The indexes of the lines that one `-L` names."""

    def find(pattern: str, start: int) -> int:
        try:
            with time_limit(REGEX_SECONDS):
                search = re.compile(from_posix(pattern[1:-1], is_basic=True)).search
                return next(n + 1 for n in range(start, len(lines)) if search(decode(lines[n])))
        except (re.error, StopIteration):
            raise GitFailure(f"fatal: -L parameter '{pattern[1:-1]}': no match") from None

    if not (parts := _RANGE.fullmatch(spec)) or parts[1] == "0":
        raise GitUnavailable("usage: -L START,END or -L START,+COUNT, where a line may be /REGEX/", BAD_USAGE)
    start, last = find(parts[1], 0) if parts[1].startswith("/") else int(parts[1] or 1), parts[2] or ""
    if parts[1] and start > len(lines):
        raise GitFailure(f"fatal: file {path} has only {len(lines)} line{'s' * (len(lines) != 1)}")
    if last[:1] in ("+", "-"):
        end = start + int(last) + (1 if last[0] == "-" else -1)
    else:
        end = find(last, start) if last.startswith("/") else int(last or len(lines))
    return range(max(min(start, end), 1) - 1, min(max(start, end), len(lines)))


class _LineTracer:
    """Follows lines back through a file's versions, until each has the commit that brought it in."""

    def __init__(self, call: GitCall, ignores_spaces: bool) -> None:
        self._call, self._ignores_spaces = call, ignores_spaces
        self._versions: dict[tuple[str, str], bytes | None] = {}
        self._cost = 0
        self.found: dict[int, PastCommit] = {}
        self.unfinished: set[int] = set()
        """The lines that may be older than their commit, which is where the limit was reached."""

    def kept(self, lines: Lines, old: bytes, new: bytes) -> Lines:
        """Those of the lines of `new` that `old` has too, with their indexes there."""
        before, after = (
            [b"".join(line.split()) if self._ignores_spaces else line for line in split_lines(each)]
            for each in (old, new)
        )
        indexes: dict[int, int] = {}
        old_done = new_done = 0
        for _, old_end, start, end in (*differences(before, after), (0, 0, len(after), 0)):
            indexes |= {index: index - new_done + old_done for index in range(new_done, start)}
            old_done, new_done = old_end, end
        return {number: indexes[index] for number, index in lines.items() if index in indexes}

    async def trace(self, start: Revision, path: str, data: bytes, lines: Lines) -> None:
        waiting = [(start, path, data, lines)]
        while waiting:
            waiting += await self._follow(*waiting.pop())

    async def _follow(
        self, start: Revision, path: str, data: bytes, lines: Lines
    ) -> list[tuple[Revision, str, bytes, Lines]]:
        """Follow the path's commits, which form a line until a merge. Gives where to go on from there."""
        if not lines:
            return []
        self._cost += 1
        commits = self._call.revisions.commits(start, path)
        ahead = await first(1, commits)
        while lines and ahead:
            commit, revision = ahead[0], Revision(ahead[0].sha, start.history)
            if self._cost >= MAX_VERSIONS:
                self.unfinished |= lines.keys()
                self.found |= dict.fromkeys(lines, commit)
                break
            if not (ahead := ahead[1:]) and not commit.parents[1:]:
                ahead = await first(AT_ONCE, commits)
                await self._read(start, path, [each.sha for each in ahead])
            older = None if commit.parents[1:] or not ahead else self._versions[ahead[0].sha, path]
            if older is None:
                return await self._hand_to_parents(commit, revision, path, data, lines)
            kept = self.kept(lines, older, data)
            self.found |= dict.fromkeys(lines.keys() - kept.keys(), commit)
            lines, data = kept, older
        return []

    async def _hand_to_parents(
        self, commit: PastCommit, revision: Revision, path: str, data: bytes, lines: Lines
    ) -> list[tuple[Revision, str, bytes, Lines]]:
        """At a merge, or where the file starts, perhaps by a rename."""
        if not commit.parents[1:]:
            path = await renamed_from(self._call, commit, revision, path) or ""
        parents, onward = commit.parents if path else (), []
        await self._read(revision, path, parents)
        for parent in parents:
            older = self._versions[parent, path] or b""
            kept = self.kept(lines, older, data)
            onward.append((Revision(parent, revision.history), path, older, kept))
            lines = {number: index for number, index in lines.items() if number not in kept}
        self.found |= dict.fromkeys(lines, commit)
        return onward

    async def _read(self, revision: Revision, path: str, commits: Sequence[str]) -> None:
        if missing := [sha for sha in commits if (sha, path) not in self._versions]:
            self._cost += len(missing)
            versions = await revision.history.versions(path, missing)
            self._versions |= {(sha, path): each for sha, each in zip(missing, versions, strict=True)}


def _print(call: GitCall, lines: dict[int, bytes], tracer: _LineTracer, options: GitOptions) -> None:
    nobody = Signature("Not Committed Yet", "not.committed.yet", datetime.now(UTC))
    uncommitted = PastCommit("0" * 40, ("",), "", nobody, nobody)
    commits = {number: tracer.found.get(number, uncommitted) for number in lines}
    names = {
        n: f"<{each.author.email}>" if "-e" in options else each.author.name for n, each in commits.items()
    }
    width, digits = max(map(len, names.values()), default=0), len(str(max(lines, default=0) + 1))
    for number, commit in commits.items():
        sha = ("^" * (not commit.parents or number in tracer.unfinished) + commit.sha)[
            : 40 if "-l" in options else 8
        ]
        date = date_text(commit.author.time, options.get("--date", ["iso"])[-1])
        who = "" if "-s" in options else f"({names[number]:{width}} {date} "
        call.print(f"{sha} {who}{number + 1:{digits}}) ", end="")
        call.result.stdout += lines[number].removesuffix(b"\n") + b"\n"
    if tracer.unfinished:
        call.warn(
            f"warning: Stopped after {MAX_VERSIONS} versions. Lines with ^ may be older than their commit: "
            "blame them at that commit."
        )
