"""Keeps the sandbox's copy equal to the worktree, and stages what commands change in it."""

import re
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from tabloop.errors import TabloopError
from tabloop.forges.base import EXECUTABLE, FILE, SUBMODULE, SYMLINK, Entry
from tabloop.fs import Worktree
from tabloop.fs.content import Blob, Version, same
from tabloop.fs.paths import is_secret, normalise
from tabloop.hosts.sandbox import Changed, Sandbox, is_cache
from tabloop.images import IMAGE_NAME, MAX_TOGETHER
from tabloop.text import well_formed

MAX_COPIED_BYTES = 200_000_000
MAX_WRITTEN_FILES, MAX_WRITTEN_BYTES = 2_000, 50_000_000

_BUILT_CODE = re.compile(r"\.(?:[cm]?js|wasm|node|pyd)\Z|\.cpython-[^/]*\.so\Z")


@dataclass
class CallChanges:
    """What commands did to the copy. To apply it, make all the moves at once, then delete, then write."""

    written: dict[str, Blob] = field(default_factory=dict)
    deleted: list[str] = field(default_factory=list)
    moved: dict[str, str] = field(default_factory=dict)
    """New path to old path, for given files that kept their content and mode. No size or count limits it."""
    ignored: list[str] = field(default_factory=list)
    """New files that `.gitignore` keeps out. They stay in the sandbox."""
    ignored_images: dict[str, Blob] = field(default_factory=dict)
    """Ignored images that were just made or changed, such as plots. No other tool could show them."""
    perhaps_moved: dict[str, Blob] = field(default_factory=dict)
    """The ignored files that may be a deleted file under a new name, and are staged if they are like it."""
    refused: list[str] = field(default_factory=list)
    """Changed paths that cannot be brought back: too big, too many, unreadable, or not regular files."""


class SandboxCopy:
    """The worktree's files in a sandbox. Only differences are sent."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.too_big: set[str] = set()
        self.withheld: set[str] = set()
        self._given: dict[str, Version] = {}
        """Every file of the worktree at the last `sync`, in the copy or left out."""
        self._held: dict[str, Entry] = {}
        """Those that are in the copy."""
        self._dirty: set[str] = set()
        """Paths that a command changed, and that the next `sync` makes as the worktree has them."""
        self._leftovers: dict[str, Changed] = {}
        """Ignored files that commands made."""
        self._have_rules_changed = False
        self._staged: set[str] = set()
        """The paths that were staged at the last `sync`."""
        self._snapshot: object = None
        self._to_compare: set[str] = set()
        """While the snapshot is the same, all else that can differ: secrets and unreadable files."""

    async def sync(self, worktree: Worktree, is_withheld: Callable[[str], bool]) -> None:
        """Make the copy as the worktree is."""
        await worktree.up_to_date(lambda: self._sync(worktree, is_withheld))

    async def changes(self, worktree: Worktree, *, settle: bool = True) -> CallChanges:
        """What commands have done since `sync`. With `settle`, the next `sync` undoes what is not staged."""
        found = await self.sandbox.changes(settle=settle)
        gone = {path for path, file in found.items() if file is None and path in self._held}
        files = self._outside_caches({path: file for path, file in found.items() if file}, gone)
        if self._have_rules_changed or any(map(_is_rules, found)):
            # A file that is ignored no longer would make tests pass here, and be missing from the commit.
            files = {
                p: file._replace(origin=None) for p, file in self._leftovers.items() if p not in found
            } | files
        if settle:
            self._have_rules_changed = False
            self._dirty |= gone | files.keys()
            self._forget(found.keys() - files.keys())

        moved: dict[str, str] = {}
        sources = gone | (files.keys() & self._held.keys())
        for path, file in files.items():
            if file.intact and file.origin in sources and file.origin != path:
                sources.remove(moved.setdefault(path, file.origin))
        files = {path: file for path, file in files.items() if path not in moved}

        rules = await self._read({p: file for p, file in files.items() if _is_rules(p) and _fits([file])})
        ignored = await worktree.ignored(map(well_formed, files), rules)
        kept = {path: file for path, file in files.items() if well_formed(path) not in ignored}
        result = CallChanges(
            {}, sorted(gone - set(moved.values())), moved, sorted(ignored - self._leftovers.keys())
        )
        if settle:
            self._dirty -= ignored
            self._forget(kept)
            self._leftovers |= {path: file for path, file in files.items() if path not in kept}
            made = {p: files[p] for p in found if p in files and p not in kept and IMAGE_NAME.search(p)}
            # More than a few are a build's assets or a data set, and not meant to be looked at.
            if len(made) <= MAX_TOGETHER and _fits(list(made.values())):
                result.ignored_images = await self._read(made)
        if result.deleted:
            others = {path: file for path, file in files.items() if path not in kept}
            renamed = {path: file for path, file in others.items() if file.origin in gone}
            fitting = (each for each in (others, renamed) if _fits(list(each.values())))
            result.perhaps_moved = await self._read(next(fitting, {}))
        if links := await self._known_links(worktree, kept):
            kept = {path: file for path, file in kept.items() if path not in links}
        if _fits(list(kept.values())):
            result.written = await self._read(kept) | links
        else:
            result.refused = sorted(path for path, file in kept.items() if not _fits([file])) or sorted(kept)
        return result

    async def stage(self, worktree: Worktree, changes: CallChanges) -> None:
        """Stage all of the changes; or raise, and stage none."""
        if changes.refused:
            raise TabloopError(
                f"{names(changes.refused)} cannot be brought back. A call may write {MAX_WRITTEN_FILES:,} "
                f"plain files, of {MAX_WRITTEN_BYTES:,} bytes in all. Do less at a time, and make no links."
            )
        written = {normalise(path): blob for path, blob in changes.written.items()}
        moved = {normalise(new): old for new, old in changes.moved.items()}
        if unseen := [path for path in (*written, *moved) if path in self._given and path not in self._held]:
            raise TabloopError(f"It would replace {names(unseen)}, which it was not given. Write elsewhere.")
        touched = self._staged.intersection([*written, *moved, *moved.values(), *changes.deleted])
        was = {path: self._given[path].entry if path in self._given else None for path in touched}
        if discarded := [p for p in was if p not in worktree.staged and not same(was[p], worktree.entry(p))]:
            raise TabloopError(f"The user discarded {names(sorted(discarded))} while it ran.")
        if written or moved or changes.deleted:
            ignored = await worktree.take(
                written | changes.perhaps_moved, changes.deleted, moved, self._given
            )
            changes.written |= {p: blob for p, blob in changes.perhaps_moved.items() if p not in ignored}
            changes.ignored = [path for path in changes.ignored if path not in changes.written]

    async def preview(self, worktree: Worktree) -> Worktree:
        """A throwaway worktree that also has what the running command has changed so far."""
        preview = Worktree(worktree.branch)
        preview.place(worktree.staged, {})
        await self.stage(preview, await self.changes(worktree, settle=False))
        return preview

    @asynccontextmanager
    async def lent_to(self, other: Worktree) -> AsyncIterator[None]:
        """Around a command on other files than the run's. No ignored file that it writes stays.

        Code that was built from the run's files is taken away meanwhile, or the command might run that.
        """
        leftovers = self._leftovers
        built = {path: file for path, file in leftovers.items() if _BUILT_CODE.search(path)}
        if sum(file.size for file in built.values()) > MAX_COPIED_BYTES:
            raise TabloopError("The sandbox holds too much built code to set it aside.")
        aside = {path: (blob.mode, blob.data) for path, blob in (await self._read(built)).items()}
        self._leftovers = {}
        try:
            await self.sandbox.update({}, list(aside))
            yield
        finally:
            if not self.sandbox.is_lost:
                await self.changes(other)
                written, self._leftovers = self._leftovers.keys() - aside.keys(), leftovers
                await self.sandbox.update(aside, sorted(written))
                self._forget(written)

    async def _known_links(self, worktree: Worktree, files: Mapping[str, Changed]) -> dict[str, Blob]:
        """The links that are as the branch has them, as after `git restore`. No other link is taken."""
        tree = worktree.branch.snapshot.tree
        links = {
            p: file
            for p, file in files.items()
            if file.mode == SYMLINK and p in tree and file.size == tree[p].size
        }
        return {
            path: blob for path, blob in (await self._read(links)).items() if same(blob.entry, tree[path])
        }

    def _forget(self, leftovers: Iterable[str]) -> None:
        for path in leftovers:
            self._leftovers.pop(path, None)

    async def _sync(self, worktree: Worktree, is_withheld: Callable[[str], bool]) -> None:
        snapshot, staged = worktree.branch.snapshot, set(worktree.staged)
        if is_whole := snapshot is not self._snapshot:
            paths = {*snapshot.tree, *staged, *self._given, *self._dirty}
        else:
            paths = staged | self._staged | self._to_compare | self._dirty
        versions = {path: worktree.version(path) for path in paths}
        entries = {
            p: each.entry for p, each in versions.items() if each.entry and each.entry.mode != SUBMODULE
        }
        secrets = set(filter(is_secret, entries))
        withheld = set(filter(is_withheld, secrets))
        too_big = _too_big(entries, withheld) if is_whole else self.too_big - staged
        wanted = {path: entry for path, entry in entries.items() if not (path in withheld or path in too_big)}
        read = await worktree.contents(
            p for p, e in wanted.items() if p in self._dirty or self._held.get(p) != e
        )
        unreadable = {path for path, data in read.items() if not isinstance(data, bytes)}
        written = {path: (wanted[path].mode, data) for path, data in read.items() if isinstance(data, bytes)}
        deleted = ((self._held.keys() & paths) | self._dirty) - (wanted.keys() - unreadable)
        self._forget(entries)
        self._have_rules_changed |= any(map(_is_rules, [*written, *deleted]))

        # If this is cut short, the next one sends the same again.
        self._dirty |= deleted | written.keys()
        await self.sandbox.update(written, sorted(deleted))
        for path in deleted:
            self._held.pop(path, None)
        for path in paths - entries.keys():
            self._given.pop(path, None)
        self._held |= {path: wanted[path] for path in written}
        self._given |= {path: versions[path] for path in entries}
        self._dirty = set()
        self._forget(deleted)
        self._snapshot, self._staged, self._to_compare = snapshot, staged, secrets | unreadable
        self.too_big, self.withheld = (too_big - wanted.keys()) | unreadable, withheld

    def _outside_caches(self, files: dict[str, Changed], gone: set[str]) -> dict[str, Changed]:
        """Leaves out new files in caches, unless they were moved there or the cache is in the repository."""
        cached = {path: _innermost_cache(path) for path in files.keys() - self._given.keys()}
        if not any(cached.values()):
            return files
        tracked = {folder for path in self._given if (folder := _innermost_cache(path))}
        return {
            path: file
            for path, file in files.items()
            if not cached.get(path) or cached[path] in tracked or file.origin in gone
        }

    async def _read(self, files: Mapping[str, Changed]) -> dict[str, Blob]:
        contents = await self.sandbox.read(list(files)) if files else []
        return {path: Blob(data, files[path].mode) for path, data in zip(files, contents, strict=True)}


def names(items: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    shown = well_formed(", ".join(items[:10])[:800])
    return shown + (f", and {len(items) - 10:,} more" if len(items) > 10 else "")


def _too_big(entries: Mapping[str, Entry], withheld: set[str]) -> set[str]:
    """The biggest files give way first."""
    left_out, room = set(), MAX_COPIED_BYTES
    for path in sorted(entries.keys() - withheld, key=lambda path: (entries[path].size, path)):
        if (room := room - entries[path].size) < 0:
            left_out.add(path)
    return left_out


def _fits(files: Sequence[Changed]) -> bool:
    is_plain = all(file.mode in (FILE, EXECUTABLE) for file in files)
    return is_plain and len(files) <= MAX_WRITTEN_FILES and sum(f.size for f in files) <= MAX_WRITTEN_BYTES


def _is_rules(path: str) -> bool:
    return path.rpartition("/")[2] == ".gitignore"


def _innermost_cache(path: str) -> str | None:
    parts = path.split("/")
    return next(("/".join(parts[:end]) for end in range(len(parts), 0, -1) if is_cache(parts[end - 1])), None)
