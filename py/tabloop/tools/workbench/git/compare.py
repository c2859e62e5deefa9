"""Which files differ between two commits, or between a commit and the worktree, and how."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tabloop.forges.base import Difference, Entry, compare_trees
from tabloop.fs.branch import all_read
from tabloop.fs.content import Version, is_mergeable, same
from tabloop.fs.diff import unified
from tabloop.fs.lines import split_lines
from tabloop.fs.moves import MAX_COMPARED_PAIRS, detect_moves
from tabloop.tools.workbench.git.call import GitCall
from tabloop.tools.workbench.git.revisions import Revision

Flags = Mapping[str, object]
"""A command's options. They say whether lines are needed, and whether to look for renames."""


@dataclass
class FileDiff:
    """One file, before and after."""

    old_path: str
    path: str
    old: Entry | None
    new: Entry | None
    is_withheld: bool
    sides: tuple[bytes, bytes]
    """Both are empty if it is withheld, and may be if only names were asked for."""

    @property
    def letter(self) -> str:
        if not (self.old and self.new):
            return "A" if self.new else "D"
        return "R" if self.old_path != self.path else "M" if self.old.mode[:3] == self.new.mode[:3] else "T"

    @property
    def is_binary(self) -> bool:
        return not all(map(is_mergeable, self.sides))

    @property
    def similarity(self) -> int:
        if self.sides[0] == self.sides[1]:
            return 100
        before, after = (Counter(split_lines(side)) for side in self.sides)
        shared = sum(len(line) * count for line, count in (before & after).items())
        return 100 * shared // max(map(len, self.sides))

    @cached_property
    def counts(self) -> tuple[int, int]:
        """The lines added and removed."""
        marks = Counter(line[:1] for line in (() if self.is_binary else unified(*self.sides, 0)))
        return marks[b"+"], marks[b"-"]


class Comparison(NamedTuple):
    """What differs, and where each side's files are. None is the worktree: as committed, and as it is."""

    old: Revision | None
    new: Revision | None
    difference: Difference


async def since_head(call: GitCall, pathspecs: Sequence[str], flags: Flags) -> list[FileDiff]:
    worktree = call.worktree
    difference = {path: (worktree.base(path).entry, worktree.entry(path)) for path in worktree.paths}
    if await call.revisions.own.uncommitted(worktree.branch.snapshot.tree):
        return await since(call, await call.revisions.head(), pathspecs, flags)
    return (await file_diffs(call, [Comparison(None, None, difference)], pathspecs, flags))[0]


async def since(call: GitCall, old: Revision, pathspecs: Sequence[str], flags: Flags) -> list[FileDiff]:
    worktree, revisions, within = call.worktree, call.revisions, call.within(pathspecs)
    uncommitted = await revisions.own.uncommitted(worktree.branch.snapshot.tree)
    now: dict[str, Entry | None] = {**await revisions.tree(head := await revisions.head(), within)}
    changed = {path: worktree.entry(path) for path in (*uncommitted, *worktree.paths)}
    tree = {path: entry for path, entry in (now | changed).items() if entry}
    difference = compare_trees(await revisions.tree(old, within), tree)
    return (await file_diffs(call, [Comparison(old, head, difference)], pathspecs, flags))[0]


async def between(
    call: GitCall, old: Revision, new: Revision, pathspecs: Sequence[str], flags: Flags
) -> list[FileDiff]:
    difference = await call.revisions.difference(old, new, call.within(pathspecs))
    return (await file_diffs(call, [Comparison(old, new, difference)], pathspecs, flags))[0]


async def file_diffs(
    call: GitCall, comparisons: Sequence[Comparison], pathspecs: Sequence[str], flags: Flags
) -> list[list[FileDiff]]:
    """The files of each comparison that the pathspecs match. All that they need is read at once."""
    only_names = flags.keys() & {"--name-only", "--name-status"} and not flags.keys() & {"-S", "-G"}
    narrowed, wanted = [], []
    for old, new, difference in comparisons:
        paths = [path for path in call.select(sorted(difference), pathspecs) if not same(*difference[path])]
        withheld = {path for path in paths if any(call.is_withheld(path, each) for each in difference[path])}
        shown = {path: difference[path] for path in paths if path not in withheld}
        moves, unpaired = ({}, []) if "--no-renames" in flags else _exact_moves(shown)
        for path in unpaired if only_names else shown:
            wanted += [(at, path, entry) for at, entry in zip((old, new), shown[path], strict=True) if entry]
        narrowed.append(({path: difference[path] for path in paths}, withheld, moves, unpaired))
    contents = await _contents(call, wanted)
    return [list(_paired(*each, contents)) for each in narrowed]


def _exact_moves(difference: Difference) -> tuple[dict[str, str], list[str]]:
    """Old paths by new, of files that moved unchanged; and the paths whose content may show more moves."""
    gone = {path: old for path, (old, new) in difference.items() if old and old.size and not new}
    added = {path: new for path, (old, new) in difference.items() if new and new.size and not old}
    by_sha = {entry.sha: path for path, entry in gone.items()}
    moves = {path: by_sha.pop(entry.sha) for path, entry in added.items() if entry.sha in by_sha}
    sources, targets = gone.keys() - moves.values(), added.keys() - moves.keys()
    return moves, [*sources, *targets] if 0 < len(sources) * len(targets) <= MAX_COMPARED_PAIRS else []


def _paired(
    difference: Difference,
    withheld: set[str],
    moves: dict[str, str],
    unpaired: list[str],
    contents: Mapping[str, bytes],
) -> Iterable[FileDiff]:
    gone, added = (
        {path: contents[entry.sha] for path in sorted(unpaired) if (entry := difference[path][side])}
        for side in (0, 1)
    )
    moves = moves | detect_moves(gone, added)
    for path in sorted(difference.keys() - moves.values()):
        old, new = difference[origin := moves.get(path, path)][0], difference[path][1]
        before, after = (contents.get(e.sha, b"") if e and path not in withheld else b"" for e in (old, new))
        yield FileDiff(origin, path, old, new, path in withheld, (before, after))


async def _contents(call: GitCall, wanted: Sequence[tuple[Revision | None, str, Entry]]) -> dict[str, bytes]:
    """By SHA. What the worktree holds, or was changed from, is read through it."""
    worktree, found, committed, past = call.worktree, {}, {}, []
    for at, path, entry in wanted:
        staged = worktree.staged.get(path)
        if staged and staged.blob and same(entry, staged.entry):
            found[entry.sha] = staged.blob.data
        elif same(entry, worktree.base(path).entry) and not (at and at.history.forge.keeps_history):
            committed[path] = Version(worktree.base(path).commit, entry)
        elif at:
            past.append((at, path, entry))
    read = all_read(await worktree.branch.read_all(committed))
    found |= {entry.sha: read[path] for path, (_, entry) in committed.items() if entry}
    return found | await call.revisions.contents(each for each in past if each[2].sha not in found)
