"""Finds the commits that a `git log` asks for, with their changed files, reading no more than it needs."""

import re
from collections.abc import AsyncIterator, Callable, Sequence
from typing import NamedTuple

from tabloop.forges.api import first
from tabloop.forges.base import MAX_WALKED
from tabloop.forges.history import PastCommit
from tabloop.fs.diff import unified
from tabloop.fs.search import REGEX_SECONDS
from tabloop.hosts.alarm import time_limit
from tabloop.text import decode
from tabloop.tools.patterns import from_posix
from tabloop.tools.workbench.git.call import GitCall, GitFailure, GitOptions, GitUnavailable
from tabloop.tools.workbench.git.compare import Comparison, FileDiff, Flags, file_diffs
from tabloop.tools.workbench.git.patches import chosen
from tabloop.tools.workbench.git.pretty import parse_date
from tabloop.tools.workbench.git.revisions import Revision

MAX_COMPARED = 100
"""Of how many commits one command works out the changes."""
MAX_LISTS = 12
"""Each pair of a starting commit and a path is a list of its own to read."""
COMPARED_AT_ONCE = 20

WALK_OPTIONS = (
    "-n|--max-count= --skip= --reverse --all|--branches|--remotes --no-merges --merges --first-parent "
    "--author= --committer= --grep= --invert-grep --all-match -i|--regexp-ignore-case -E|--extended-regexp "
    "-F|--fixed-strings --since|--after= --until|--before= --follow -S= -G= --date-order|--topo-order"
)
_BY_CHANGE = frozenset(("-S", "-G", "--diff-filter"))


class Walked(NamedTuple):
    """A commit, and the pathspecs that its changes are narrowed to."""

    commit: PastCommit
    revision: Revision
    pathspecs: Sequence[str]


Shown = tuple[PastCommit, list[FileDiff]]


class CommitWalk:
    """The commits of one command, newest first."""

    def __init__(self, call: GitCall, options: GitOptions, pathspecs: Sequence[str]) -> None:
        self._call, self._options, self._pathspecs = call, options, pathspecs
        self._compared = 0
        self._filters_by_files = bool(options.keys() & _BY_CHANGE) or not call.are_plain(pathspecs)

    async def take(self, words: Sequence[str], count: int, with_files: bool) -> tuple[list[Shown], bool]:
        """`count` commits after those to skip, and whether there are more. A limit that cuts in is told."""
        skip, walk = self._options.number("--skip", 0), self._matching(await self._listed(words))
        if not self._filters_by_files:
            found = (await first(skip + count + 1, walk))[skip:]
            page = found[:count]
            if with_files and len(page) > MAX_COMPARED:
                raise GitUnavailable(
                    f"fatal: Changes are shown for {MAX_COMPARED} commits at most. Use -n and --skip."
                )
            files = await changes_of(self._call, page, self._options) if with_files else [[] for _ in page]
            return [(each.commit, diffs) for each, diffs in zip(page, files, strict=True)], len(found) > count
        shown: list[Shown] = []
        flags = self._options if with_files else {**self._options, "--name-only": ""}
        while len(shown) < skip + count and (batch := await first(COMPARED_AT_ONCE, walk)):
            if self._compared >= MAX_COMPARED:
                self._stop(f"the changes of {MAX_COMPARED} commits", batch[0].commit)
                return shown[skip:], False
            self._compared += len(batch)
            merges = await self._joining_merges(batch)
            for each, diffs in zip(batch, await changes_of(self._call, batch, flags), strict=True):
                if (diffs := self._picked(diffs)) or each.commit.sha in merges:
                    shown.append((each.commit, diffs if with_files else []))
        return shown[skip : skip + count], len(shown) >= skip + count

    async def _joining_merges(self, commits: Sequence[Walked]) -> set[str]:
        """The merges that git lists for the pathspecs: there, they differ from each of their parents."""
        call, merges = self._call, [each for each in commits if each.commit.parents[1:]]
        if self._options.keys() & _BY_CHANGE:
            return set()
        found = {each.commit.sha for each in merges}
        for history in {each.revision.history for each in merges}:
            pairs = [(old, c.sha) for c, at, _ in merges if at.history is history for old in c.parents]
            differences = await history.differences(pairs, call.within(self._pathspecs))
            for (_, sha), difference in zip(pairs, differences, strict=True):
                if not call.select(difference, self._pathspecs):
                    found.discard(sha)
        return found

    async def _listed(self, words: Sequence[str]) -> AsyncIterator[Walked]:
        ranges, paths = await self._ranges(words), self._call.within(self._pathspecs) or [""]
        if "--follow" in self._options:
            if len(self._pathspecs) != 1 or ranges[1:] or not self._call.are_plain(self._pathspecs):
                raise GitFailure("fatal: --follow requires exactly one pathspec")
            return self._followed(*ranges[0], paths[0])
        if len(ranges) * len(paths) > MAX_LISTS:
            raise GitUnavailable(f"fatal: Name {MAX_LISTS} branches or paths at most, or a folder.")
        return _by_date([self._list(*each, path, self._pathspecs) for each in ranges for path in paths])

    async def _ranges(self, words: Sequence[str]) -> list[tuple[Revision, Revision | None]]:
        """Each commit to start from, with the one whose history is left out."""
        call, starts, ends = self._call, [], []
        if len(words) == 1 and "..." in words[0]:
            a, b = [await call.revision(each or "HEAD") for each in words[0].split("...", 1)]
            return [(a, b), (b, a)]
        for word in words:
            old, dots, new = word.partition("..")
            if dots or word.startswith("^"):
                ends.append(await call.revision(old.removeprefix("^") or "HEAD"))
            if not word.startswith("^"):
                starts.append(await call.revision((new if dots else word) or "HEAD"))
        if ends[1:]:
            raise GitUnavailable("fatal: Only one range can be listed at a time.")
        if "--all" in self._options:
            origin = call.revisions.origin
            tips = list(dict.fromkeys((await origin.refs("heads")).values()))
            if len(tips) * (len(self._pathspecs) or 1) < MAX_LISTS:
                starts += [Revision(sha, origin) for sha in tips]
            else:
                call.warn("warning: There are too many branches for --all, so only HEAD's history is listed.")
        if "--all" in self._options or not starts:
            starts.append(await call.revisions.head())
        return [(start, ends[0] if ends else None) for start in dict.fromkeys(starts)]

    async def _list(
        self, start: Revision, end: Revision | None, path: str, pathspecs: Sequence[str]
    ) -> AsyncIterator[Walked]:
        if "--first-parent" in self._options and path:
            raise GitUnavailable("fatal: --first-parent is not available with a path. Leave out one of them.")
        wanted = start.sha
        async for commit in self._call.revisions.commits(start, path, end):
            if commit.sha == wanted or "--first-parent" not in self._options:
                yield Walked(commit, Revision(commit.sha, start.history), pathspecs)
                wanted = commit.pair[0] or ""

    async def _followed(self, start: Revision, end: Revision | None, path: str) -> AsyncIterator[Walked]:
        """Where the file's history ends with a rename, that of its old path follows."""
        while True:
            held = None
            async for each in self._list(start, end, path, [f":/{path}"]):
                if held:
                    yield held
                held = each
            if not held:
                return
            old_path = await renamed_from(self._call, held.commit, held.revision, path)
            yield held._replace(pathspecs=[f":/{each}" for each in (path, old_path) if each])
            if not old_path:
                return
            start, path = Revision(held.commit.parents[0], start.history), old_path

    async def _matching(self, walk: AsyncIterator[Walked]) -> AsyncIterator[Walked]:
        options, walked = self._options, 0
        since, until = (parse_date(options[n][-1]) if n in options else None for n in ("--since", "--until"))
        authors, committers, words = map(self._patterns, ("--author", "--committer", "--grep"))
        combined: Callable[..., bool] = all if "--all-match" in options else any
        async for each in walk:
            commit, is_merge = each.commit, bool(each.commit.parents[1:])
            if since and commit.committer.time < since:
                return
            if (walked := walked + 1) > MAX_WALKED:
                self._stop(f"{MAX_WALKED:,} commits", commit)
                return
            if (until and commit.committer.time > until) or (
                "--no-merges" if is_merge else "--merges"
            ) in options:
                continue
            with time_limit(REGEX_SECONDS):
                is_wanted = all(
                    not patterns or any(pattern.search(f"{who.name} <{who.email}>") for pattern in patterns)
                    for patterns, who in ((authors, commit.author), (committers, commit.committer))
                )
                says = combined(pattern.search(commit.message) for pattern in words)
            if is_wanted and (not words or says != ("--invert-grep" in options)):
                yield each

    def _patterns(self, name: str) -> list[re.Pattern[str]]:
        options = self._options
        is_basic = "-E" not in options and name != "-G"
        texts = [
            re.escape(each) if name == "-S" or "-F" in options else from_posix(each, is_basic)
            for each in options.get(name, ())
        ]
        try:
            return [re.compile(each, re.MULTILINE | (re.I if "-i" in options else 0)) for each in texts]
        except (re.error, RecursionError, OverflowError) as error:
            raise GitFailure(f"fatal: The regular expression of {name} is invalid ({error}).") from None

    def _picked(self, files: list[FileDiff]) -> list[FileDiff]:
        """Those that pass `--diff-filter`, `-S` and `-G`."""
        files = chosen(files, self._options)
        with time_limit(REGEX_SECONDS):
            for pattern in self._patterns("-S")[-1:]:
                files = [
                    f for f in files if len({len(pattern.findall(decode(side))) for side in f.sides}) > 1
                ]
            for pattern in self._patterns("-G")[-1:]:
                files = [f for f in files if not f.is_binary and any(map(pattern.search, _changed_lines(f)))]
        return files

    def _stop(self, what: str, next_commit: PastCommit) -> None:
        self._call.warn(
            f"warning: Stopped after looking through {what}, so this is not all. "
            f"Name a path, or go on from the commit {next_commit.sha[:12]}."
        )
        self._call.result.status = 1


async def changes_of(call: GitCall, commits: Sequence[Walked], flags: Flags) -> list[list[FileDiff]]:
    """What each commit changed. As in git, a merge has changes only where the flags ask for them."""
    groups: dict[object, list[Walked]] = {}
    for each in commits:
        if not each.commit.parents[1:] or flags.keys() & {"-m", "--first-parent"}:
            groups.setdefault((each.revision.history, *each.pathspecs), []).append(each)
    found: dict[str, list[FileDiff]] = {}
    for group in groups.values():
        history, pathspecs = group[0].revision.history, group[0].pathspecs
        pairs = [each.commit.pair for each in group]
        comparisons = [
            Comparison(Revision(old or new, history), Revision(new, history), difference)
            for (old, new), difference in zip(
                pairs, await history.differences(pairs, call.within(pathspecs)), strict=True
            )
        ]
        found |= zip(
            (new for _, new in pairs), await file_diffs(call, comparisons, pathspecs, flags), strict=True
        )
    return [found.get(each.commit.sha, []) for each in commits]


async def renamed_from(call: GitCall, commit: PastCommit, revision: Revision, path: str) -> str | None:
    """The path from which the commit moved the file to `path`."""
    if not commit.parents:
        return None
    [difference] = await revision.history.differences([commit.pair])
    candidates = {each: sides for each, sides in difference.items() if each == path or not sides[1]}
    comparison = Comparison(Revision(commit.parents[0], revision.history), revision, candidates)
    [files] = await file_diffs(call, [comparison], [], {"--name-only": ""})
    return next((file.old_path for file in files if file.letter == "R"), None)


def _changed_lines(file: FileDiff) -> list[str]:
    return [decode(line[1:]).rstrip("\n") for line in unified(*file.sides, 0) if line[:1] in b"+-"]


async def _by_date(lists: Sequence[AsyncIterator[Walked]]) -> AsyncIterator[Walked]:
    """Several lists as one, with each commit once. Of those of one second, children come first."""
    heads = {each: head for each in lists if (head := await anext(each, None))}
    seen = set()
    while heads:
        parents = {sha for head in heads.values() for sha in head.commit.parents}
        order = {
            each: (commit.committer.time, commit.sha not in parents, commit.author.time)
            for each, (commit, _, _) in heads.items()
        }
        newest = max(order, key=order.__getitem__)
        if (head := heads[newest]).commit.sha not in seen:
            seen.add(head.commit.sha)
            yield head
        if following := await anext(newest, None):
            heads[newest] = following
        else:
            del heads[newest]
