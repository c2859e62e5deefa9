"""A snapshot of a branch, plus uncommitted changes. Every change to a file goes through here.

A worktree keeps these by path: the staged change, the version that its author last read or wrote
(which the next write is based on), and the other side of a reported conflict.
"""

import copy
from bisect import bisect_left, insort
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from tabloop.errors import Conflict, ConflictedFile, Denied, NotFound, Offline, StorageError, TabloopError
from tabloop.forges.base import (
    EXECUTABLE,
    FILE,
    SUBMODULE,
    SYMLINK,
    BranchMoved,
    Commit,
    Entry,
    Intent,
    OnIntent,
    Tree,
    blob_sha,
    parents,
)
from tabloop.fs.branch import Branch, LoopSafeLock, Snapshot, all_read
from tabloop.fs.content import (
    LFS_POINTER_SIZES,
    MAX_FILE_BYTES,
    Blob,
    Version,
    refuse_lfs,
    same,
    to_bytes,
)
from tabloop.fs.paths import normalise, suggestions, under
from tabloop.fs.search import Matches, search
from tabloop.fs.staged import (
    Records,
    StagedFile,
    as_record,
    find_moves,
    from_record,
    origins,
    version_as_json,
)
from tabloop.hosts.secrets import HIDDEN
from tabloop.text import decode, is_binary

# Diffs and merges are imported on use, which keeps them out of the tab's start.
if TYPE_CHECKING:
    from tabloop.fs.comparison import FileComparison
    from tabloop.fs.diff import Change
    from tabloop.fs.edit import Edited
    from tabloop.fs.merge import Side

T = TypeVar("T")

MAX_LINKS = 40  # as Linux

LoadContent = Callable[[Sequence[str]], Awaitable[dict[str, bytes]]]
"""Gives, by SHA, those of the blobs that were stored with a worktree's records."""


@dataclass(frozen=True)
class File:
    """A file that was read."""

    path: str
    data: bytes
    sha: str
    size: int

    @cached_property
    def content(self) -> str:
        """`data` as UTF-8. Other bytes show as U+FFFD, so change such a file through `data`."""
        return self.data.decode(errors="replace")


@dataclass(frozen=True)
class DirectoryEntry:
    """One name in a folder."""

    name: str
    path: str
    type: str
    """file, dir, symlink or submodule."""
    size: int = 0


class _Tracked(dict[str, T]):
    """A map that knows which of its keys have changed since `take_changed`."""

    def __init__(self) -> None:
        self._changed: set[str] = set()

    def put(self, path: str, value: T | None) -> None:
        if self.get(path) != value:
            self._changed.add(path)
            if value is None:
                del self[path]
            else:
                self[path] = value

    def take_changed(self) -> dict[str, T | None]:
        changed, self._changed = self._changed, set()
        return {path: self.get(path) for path in sorted(changed)}


class Worktree:
    """The files as one author sees them. A run, a transaction and an open editor each have one.

    Paths that it is given must be normalised.
    """

    def __init__(self, branch: Branch, earlier_reads: Mapping[str, Version] | None = None) -> None:
        self._branch = branch
        self.staged = _Tracked[StagedFile]()
        self.paths: list[str] = []
        """The keys of `staged`, sorted."""
        self.set_aside = _Tracked[StagedFile]()
        """New files that `.gitignore` came to list after they were staged. They are back if the rule goes."""
        self.merge_bases = _Tracked[Version]()
        self.conflict_sides = _Tracked[Version]()
        """By their path, what others had made of the staged files when a commit last met a conflict."""
        self.read_paths: set[str] = set()
        """Those of `merge_bases` that were read, and not only written."""
        self.outer: Worktree | None = None
        """For a handle, the worktree whose files it shares."""
        self.state: Literal["open", "ended", "closed"] = "open"
        """A write through an ended handle goes to `outer`. One through a closed handle is refused."""
        self.replaced: dict[str, tuple[StagedFile | None, Version | None]] = {}
        """For a handle: what each path that was written through it had before."""
        self.refuses_hidden_keys = False
        self._earlier_reads = {} if earlier_reads is None else earlier_reads
        self._load_content: LoadContent | None = None
        self._unstored: dict[str, bytes] = {}
        self._writing = LoopSafeLock()

    @property
    def branch(self) -> Branch:
        return self.outer.branch if self.outer else self._branch

    @branch.setter
    def branch(self, branch: Branch) -> None:
        self._branch = branch

    # What is here, as of the snapshot.

    def entry(self, path: str) -> Entry | None:
        staged = self.staged.get(path)
        return staged.entry if staged else self.branch.snapshot.tree.get(path)

    def version(self, path: str) -> Version:
        """What `path` holds now, staged or committed."""
        return Version(self.base(path).commit, self.entry(path))

    def base(self, path: str) -> Version:
        """The committed version behind what `path` holds."""
        staged = self.staged.get(path)
        return staged.base if staged else self.branch.snapshot.version(path)

    def merge_base(self, path: str) -> Version | None:
        """The version that the author last read or wrote."""
        return self.merge_bases.get(path) or self._earlier_reads.get(path)

    def files(self, folder: str = "") -> Tree:
        """Everything below `folder`, in order."""
        snapshot = self.branch.snapshot
        if not self.staged:
            return {path: snapshot.tree[path] for path in under(snapshot.paths, folder)}
        return dict(sorted(self._below(folder)))

    def is_folder(self, path: str) -> bool:
        return not path or any(self._below(path))

    def children(self, folder: str) -> list[DirectoryEntry]:
        if entry := self.entry(folder):
            raise NotFound(f"{folder} is a {type_of(entry)}, not a folder. {_what_to_do(entry)}")
        if not self.is_folder(folder):
            raise self.missing(folder)
        prefix = folder and folder + "/"
        children = {}
        for path, entry in self.files(folder).items():
            name, deeper, _ = path[len(prefix) :].partition("/")
            if name not in children:
                kind, size = ("dir", 0) if deeper else (type_of(entry), entry.size)
                children[name] = DirectoryEntry(name, prefix + name, kind, size)
        return [children[name] for name in sorted(children)]

    def require_file(self, path: str) -> Entry:
        """The entry of a file or link that must exist."""
        entry = self.entry(path)
        if entry is None and self.is_folder(path):
            names = [child.name for child in self.children(path)]
            listed = ", ".join(names[:20]) + (f" and {len(names) - 20} more" if names[20:] else "")
            raise NotFound(f"{path or 'The root'} is a folder, not a file. It holds: {listed or 'nothing'}.")
        if entry is None:
            raise self.missing(path)
        if entry.mode == SUBMODULE:
            raise TabloopError(f"{path} is a submodule. {_what_to_do(entry)}")
        return entry

    def missing(self, path: str) -> NotFound:
        """The error for a path that does not exist, with the closest ones that do."""
        files = self.files()
        for folder in parents(path):
            if (entry := files.get(folder)) and entry.mode == SUBMODULE:
                return NotFound(f"{path} is inside the submodule {folder}. {_what_to_do(entry)}")
        folders = {folder for each in files for folder in parents(each)}
        close = suggestions(path, [*files, *sorted(folders)])
        cure = f"Did you mean {' or '.join(close)}?" if close else "List the files or search to find it."
        return NotFound(f"{path} does not exist. {cure}")

    def stored_spelling(self, path: str) -> str:
        """`path`, with each name composed or decomposed as the existing name that looks the same is."""
        if path.isascii() or self.entry(path):
            return path
        from unicodedata import normalize

        found = ""
        for name in path.split("/"):
            forms = [f"{found}{form}" for form in (name, normalize("NFC", name), normalize("NFD", name))]
            found = next((each for each in forms if self.entry(each) or self.is_folder(each)), forms[0]) + "/"
        return found[:-1]

    def moves(self) -> dict[str, str]:
        """The old path of each file that was moved to a new one."""
        return find_moves(self.staged)

    # Reading.

    async def read(self, path: str) -> File:
        """Follows links. The next write of that file is based on what this gives."""

        async def read() -> File:
            if (found := self.entry(path)) and found.mode in (SYMLINK, SUBMODULE):
                self._note_read(path, self.version(path))  # Or a conflict over the link could never be cured.
            real = await self.follow(path)
            if (version := self.version(real)).entry is None:
                self._note_read(real, version)
            entry, data = self.require_file(real), await self.content(real)
            refuse_lfs(real, data)
            self._note_read(real, version)
            return File(path, data, entry.sha, len(data))

        return await self.up_to_date(read)

    async def open(self, path: str) -> dict[str, Any]:
        """For an editor: the file's `path` and `data`, and the id of its `version` to give to `save`."""
        editor = self.for_another_author()
        file = await editor.read(path)
        return {"path": path, "data": file.data, "version": editor.merge_bases[await self.follow(path)].id}

    async def content(self, path: str) -> bytes:
        """The bytes stored at `path` itself: for a link, its target. This does not count as a read."""
        staged = self.staged.get(path)
        if staged and staged.blob:
            return staged.blob.data
        return await self.branch.read(path, self.branch.snapshot)

    async def contents(self, paths: Iterable[str]) -> dict[str, bytes | TabloopError]:
        """As `content`, in as few requests as can be."""
        found: dict[str, bytes | TabloopError] = {}
        committed = {}
        for path in paths:
            staged, entry = self.staged.get(path), self.entry(path)
            if staged and staged.blob:
                found[path] = staged.blob.data
            elif entry and entry.mode != SUBMODULE:
                committed[path] = self.base(path)
            else:
                found[path] = NotFound(f"{path} is not a file.")
        return found | await self.branch.read_all(committed)

    async def find(self, path: str, version: Version) -> Blob | None:
        """Any version of a file, also one that was only ever staged. None if it cannot be had."""
        try:
            return (await self._blobs({path: version})).get(path)
        except (NotFound, BranchMoved):
            return None

    async def read_many(self, paths: Iterable[str]) -> dict[str, bytes | TabloopError]:
        """As `contents`, trying again if a folder's file has changed on disk."""
        wanted = list(paths)
        return await self.up_to_date(lambda: self.contents(wanted))

    async def exists(self, path: str) -> bool:
        async def exists() -> bool:
            folder, _, name = path.rpartition("/")
            real = normalise(f"{await self.follow(folder)}/{name}")
            found, seen = self.entry(real) is not None or self.is_folder(real), self.merge_base(real)
            # Being told that a file is missing counts as a read, so that a write then only ever creates it.
            if not found or (seen and not seen.entry):
                self._note_read(real, self.version(real))
            return found

        return await self.up_to_date(exists)

    async def list_directory(self, path: str) -> list[DirectoryEntry]:
        async def children() -> list[DirectoryEntry]:
            return self.children(await self.follow(path))

        return await self.up_to_date(children)

    async def search(self, query: str, extension: str | None = None, regex: bool = False) -> Matches:
        return await self.up_to_date(lambda: search(self.branch, self.staged, query, extension, regex))

    async def follow(self, path: str) -> str:
        """`path` with every symbolic link in it followed."""
        for _ in range(MAX_LINKS):
            if (link := self._first_link(path)) is None:
                return path
            target = (await self.content(link)).decode(errors="replace")
            if target.startswith("/"):
                raise _leads_out(link, target)
            try:
                path = normalise(f"{link}/../{target}{path[len(link) :]}")
            except Denied:
                raise _leads_out(link, target) from None
        raise TabloopError(f"{path} is one of a circle of symbolic links. Delete one of them.")

    async def ignored(self, paths: Iterable[str], incoming: Mapping[str, Blob] | None = None) -> set[str]:
        """Those of the paths that are new and that `.gitignore` keeps out, once `incoming` is written."""
        new = [path for path in paths if not (self.entry(path) or self.base(path).entry)]
        return await self._matching_ignore_rules(new, incoming or {})

    async def up_to_date(self, look: Callable[[], Awaitable[T]]) -> T:
        """Call `look`. If it finds that a folder's file has changed on disk, refresh and call it again."""
        await self.branch.open()
        with suppress(BranchMoved):
            result = await look()
            if not self.branch.is_outdated:
                return result
        await self.branch.refresh()
        return await look()

    # Writing.

    async def check_room(self, path: str) -> None:
        """Refuse a path at which no file can be written."""
        if link := self._first_link(path):
            target = await self.follow(path)
            raise TabloopError(f"{link} is a symbolic link. Write to {target} instead, or delete the link.")
        if self.is_folder(path):
            raise TabloopError(f"{path or 'The root'} is a folder. Give the path of a file inside it.")
        for folder in parents(path):
            if entry := self.entry(folder):
                raise TabloopError(
                    f"{folder} is a {type_of(entry)}, so {path} cannot be inside it. "
                    "Move or delete it first, or choose another path."
                )
        if self.entry(path):
            self.require_file(path)
        self.branch.forge.check_write(path)

    async def write(
        self,
        path: str,
        data: bytes,
        message: str = "",
        *,
        executable: bool | None = None,
        based_on: Version | None = None,
    ) -> None:
        """Replace a file's content with one that was made from `based_on`, or else from `merge_base`.

        What has happened to the file since is merged in: staged changes at once, which may raise `Conflict`,
        and other people's commits when this is committed.
        """

        def blob(kept: Entry | None) -> Blob:
            is_executable = bool(kept and kept.mode == EXECUTABLE) if executable is None else executable
            return Blob(data, EXECUTABLE if is_executable else FILE)

        async with self._writing:
            await self.branch.open()
            await self._refuse_hidden_key(path, data)
            # Fixed before any refresh, so that a second try does not overwrite an edit on disk.
            seen = based_on or self.merge_base(path) or self.version(path)
            # The mode that was seen counts as unchanged, so a merge keeps any newer one.
            written = blob(seen.entry or self.entry(path) or self.base(path).entry)
            staged = await self.up_to_date(lambda: self._replacement(path, written, seen))
            self.stage({path: staged}, message, {path: Version(seen.commit, written.entry)})

    async def save(self, path: str, data: bytes, version: str) -> None:
        """Write what a person made in an editor of the version with that id. Conflict markers are refused."""
        from tabloop.fs.merge import refuse_markers

        await self.branch.open()
        try:
            seen = Version.parse(version)
        except (ValueError, TypeError):
            raise TabloopError(
                f"{version!r} is no version of {path}. Open the file, which gives one."
            ) from None
        if seen.entry and not self.entry(path):  # It may have been moved while the editor was open.
            path = next((new for new, old in origins(self.staged).items() if old == path), path)
        refuse_markers(path, data, await self.content(path) if self.entry(path) else None)
        await self.write(path, data, based_on=seen)

    async def edit(self, path: str, change: Callable[[bytes], "Edited"]) -> tuple[Blob, "Edited"]:
        """Apply `change` to what the file holds now. Gives the file as it was, and the result."""

        async def plan() -> tuple[Version, Blob]:
            await self.check_room(path)
            base, entry, data = self.base(path), self.require_file(path), await self.content(path)
            refuse_lfs(path, data)
            return base, Blob(data, entry.mode)

        async with self._writing:
            base, before = await self.up_to_date(plan)
            edited = change(before.data)
            await self._refuse_hidden_key(path, edited.data)
            after, seen = Blob(edited.data, before.mode), self.merge_base(path)
            # The merge base moves on only if it was current, since an edit shows its author just a part.
            is_current = seen is None or same(seen.entry, before.entry)
            written = {path: Version(base.commit, after.entry)} if is_current else {}
            self.stage({path: StagedFile(base, after)}, "", written)
        return before, edited

    async def delete(self, paths: Iterable[str], message: str = "") -> None:
        async with self._writing:
            await self.branch.open()
            changes = {}
            for path in paths:
                if self.entry(path) is None:
                    self.require_file(path)
                self.branch.forge.check_write(path)
                await self._require_downloaded(path)
                seen = None if path in self.staged else self.merge_base(path)
                changes[path] = StagedFile(seen if seen and seen.entry else self.base(path), None)
            gone = {path: Version(None, None) for path in changes}
            for target, source in origins(self.staged).items():
                if target in gone and not self.entry(source):  # "Move …" no longer says all that was done.
                    changes[source] = self.staged[source]
            self.stage(changes, message, gone)

    async def copy(self, path: str, to: str, message: str = "") -> None:
        """Copy a file or a folder, with its modes, to a path that is free."""
        async with self._writing:
            copies = await self.up_to_date(lambda: self._copies(path, to))
            self.stage({target: staged for target, (_, _, staged) in copies.items()}, message, {})

    async def move(self, path: str, to: str, message: str = "") -> None:
        """Move a file or a folder, with its modes, to a path that is free."""
        async with self._writing:
            changes, seen = {}, {}
            for target, (source, base, staged) in (
                await self.up_to_date(lambda: self._copies(path, to))
            ).items():
                changes[source] = StagedFile(base, None)
                changes[target] = self._as_move(source, staged)
                seen[source] = Version(None, None)
                seen[target] = self.merge_base(source) or Version(base.commit, staged.entry)
            self.stage(changes, message, seen)

    async def take(
        self,
        written: Mapping[str, Blob],
        deleted: Sequence[str] = (),
        moved: Mapping[str, str] | None = None,
        given: Mapping[str, Version] | None = None,
    ) -> list[str]:
        """Stage a set of changes that were made elsewhere: all of them, or with an error none.

        `given` has the versions that they were made to, or else they replace what is here. `moved` has old
        paths by new. New files that `.gitignore` keeps out are left out, and returned.
        """
        await self.branch.open()
        moved = moved or {}
        written = {self.stored_spelling(path): blob for path, blob in written.items()}

        def seen(path: str) -> Version:
            return self.version(path) if given is None else given.get(path, Version(None, None))

        async with self._writing:
            gone = {path: seen(path) for path in (*deleted, *moved.values())}
            new = {
                path: blob.data for path, blob in written.items() if not (seen(path).entry or path in moved)
            }
            blobs = await self._blobs(gone if new else {path: gone[path] for path in moved.values()})
            written = {path: blobs[source] for path, source in moved.items()} | written
            if new and deleted:
                from tabloop.fs.moves import detect_moves

                moved = {**moved, **detect_moves({path: blobs[path].data for path in deleted}, new)}
            ignored = await self.ignored(written.keys() - moved.keys(), written)
            carried = {path: self._as_move(old, StagedFile(gone[old], None)) for path, old in moved.items()}
            with self.savepoint() as batch:
                for path, version in gone.items():
                    batch.stage({path: await self._removal(path, version)}, "", {path: None})
                for path, blob in written.items():
                    if path not in ignored:
                        await self._refuse_hidden_key(
                            path, blob.data, blobs[moved[path]].data if path in moved else None
                        )
                        staged = await self._replacement(path, blob, seen(path))
                        if given is None and same(staged.entry, staged.base.entry):
                            # Unstaging it would show the head's version, which may be another by now.
                            staged = staged._replace(base=self.branch.snapshot.version(path))
                        staged = carried.get(path, staged)._replace(base=staged.base, blob=staged.blob)
                        batch.stage({path: staged}, "", {path: None})
        return sorted(ignored)

    def ignore_rules(self) -> dict[str, Entry | None]:
        """The staged changes to `.gitignore` files."""
        return {path: each.entry for path, each in self.staged.items() if f"/{path}".endswith("/.gitignore")}

    async def follow_ignore_rules(self, rules_before: Mapping[str, Entry | None]) -> str:
        """If `.gitignore` has changed, set aside the new files that it lists, and stage the others again.

        Gives what it did, in words.
        """
        if self.ignore_rules() == rules_before or not self.branch.forge.keeps_history:
            return ""
        new = {path for path, each in self.staged.items() if not (each.base.entry or each.moved_from)}
        new -= self.ignore_rules().keys()
        ignored = await self._matching_ignore_rules(sorted(new | self.set_aside.keys()), {})
        leaving, returning = sorted(new & ignored & self.staged.keys()), []
        for path in leaving:
            self.set_aside.put(path, self.staged[path])
        self._unstage(dict.fromkeys(leaving))
        for path in sorted(self.set_aside.keys() - ignored):
            if not (self.is_folder(path) or any(map(self.entry, (path, *parents(path))))):
                self.place({path: self.set_aside[path]._replace(base=self.base(path))}, {})
                self.set_aside.put(path, None)
                returning.append(path)
        done = {"Left out for as long as .gitignore lists them": leaving, "No longer ignored": returning}
        return " ".join(f"{what}: {', '.join(paths)}." for what, paths in done.items() if paths)

    def discard(self, path: str | None = None) -> None:
        """Drop the change to `path`, or all changes. Either path of a move stands for the move."""
        from tabloop.fs.moves import without

        self._unstage(dict.fromkeys(self.paths[::-1]) if path is None else without(self.staged, path))
        for each in list(self.set_aside) if path is None else ():
            self.set_aside.put(each, None)

    async def discard_hunk(self, path: str, line: int, id: str) -> None:
        """Take back the hunk that `line` names, if the file's `FileComparison` still has that `id`."""
        async with self._writing:
            file, staged = (await self.comparisons()).get(path), self.staged.get(path)
            if not (file and staged and file.id == id and file.new == staged.blob):
                raise TabloopError(
                    f"Nothing was discarded: {path} is no longer as you saw it. Look it over, then try again."
                )
            data = file.without_hunk(line)
            assert staged.blob
            staged = staged._replace(blob=Blob(data, staged.blob.mode))
            if same(staged.entry, staged.base.entry):
                self._unstage({path: None})
            else:
                self.stage({path: staged}, "", {})

    def stage(
        self, changes: Mapping[str, StagedFile], message: str, seen: Mapping[str, Version | None]
    ) -> None:
        """Stage new writes. Each keeps the messages and the origin of the change that it replaces."""
        files = {}
        for path, staged in changes.items():
            earlier = self.staged.get(path)
            carried = staged.messages if staged.moved_from else ()
            messages = tuple(dict.fromkeys([*(earlier.messages if earlier else ()), *carried, message]))
            origin = staged.moved_from or (earlier.moved_from if earlier and staged.blob else None)
            files[path] = staged._replace(messages=messages, moved_from=None if origin == path else origin)
        self.place(files, seen)

    def place(self, files: Mapping[str, StagedFile | None], seen: Mapping[str, Version | None]) -> None:
        """Set staged files and merge bases. None removes one, as does a change that changes nothing."""
        handle: Worktree | None = self
        while handle:
            if handle.state == "closed" or (handle.state == "ended" and not handle.outer):
                raise TabloopError(
                    "This write came after its transaction or run was over, so it was not made. "
                    "Await every write inside it."
                )
            for path in files if handle.outer else ():
                handle.replaced.setdefault(path, (self.staged.get(path), handle.merge_bases.get(path)))
            handle = handle.outer
        for path, staged in files.items():
            if staged and not same(staged.entry, staged.base.entry):
                if path not in self.staged:
                    insort(self.paths, path)
                self.staged.put(path, staged)
                if staged.blob:  # Held so that a later merge finds it, whatever replaces it here.
                    self.branch.cache.memory.hold({staged.blob.entry.sha: staged.blob.data})
            elif path in self.staged:
                del self.paths[bisect_left(self.paths, path)]
                self.staged.put(path, None)
                self.conflict_sides.put(path, None)
        for path, version in seen.items():
            self.merge_bases.put(path, version)
        self._forget_obstacles()

    @contextmanager
    def savepoint(self) -> Iterator["Worktree"]:
        """A handle on the same files. If the block raises, what was written through it is undone."""
        inner = self._handle()
        try:
            yield inner
        except BaseException:
            inner.place(
                {path: staged for path, (staged, _) in inner.replaced.items()},
                {path: seen for path, (_, seen) in inner.replaced.items()},
            )
            inner.state = "closed"
            raise
        inner.state = "ended"

    @contextmanager
    def lent(self) -> Iterator["Worktree"]:
        """A handle for a model's tools. It refuses hidden keys' markers, and any write after the block."""
        handle = self._handle()
        handle.refuses_hidden_keys = True
        try:
            yield handle
        finally:
            handle.state = "closed"

    def for_another_author(self) -> "Worktree":
        """A handle on the same files with merge bases of its own, as for a person beside the model."""
        other = self._handle()
        other.merge_bases, other.read_paths = _Tracked(), set()
        return other

    # Reviewing.

    @property
    def messages(self) -> list[str]:
        """The commit messages that came with the writes, each once. "" stands for writes that had none."""
        return list(dict.fromkeys(text for staged in self.staged.values() for text in staged.messages))

    def summary(self) -> str:
        """A commit message for changes that came without one."""
        if len(self.staged) == 2 and (moves := self.moves()):
            [(path, source)] = moves.items()
            return f"Move {source} to {path}"
        if len(self.staged) != 1:
            return f"Update {len(self.staged)} files"
        [(path, staged)] = self.staged.items()
        return f"{'Delete' if not staged.blob else 'Update' if staged.base.entry else 'Create'} {path}"

    async def sides(self) -> dict[str, tuple[Blob | None, Blob | None]]:
        """Each staged file before and after, in order."""
        files = {path: self.staged[path] for path in self.paths}
        await self.branch.open()
        bases = {path: staged.base for path, staged in files.items()}
        contents = await self._read_versions(bases)
        if lost := [path for path, data in contents.items() if isinstance(data, TabloopError)]:
            await self.branch.refresh()  # The next best thing to compare with is what is there now.
            bases |= {path: self.branch.snapshot.version(path) for path in lost}
            contents = await self._read_versions(bases)
        before = {
            p: Blob(data, entry.mode) for p, data in all_read(contents).items() if (entry := bases[p].entry)
        }
        return {path: (before.get(path), staged.blob) for path, staged in files.items()}

    async def changes(self) -> "list[Change]":
        from tabloop.fs.diff import change

        moves, sides = self.moves(), await self.sides()
        sources = set(moves.values())
        return [
            change(path, sides[moves.get(path, path)][0], after, moves.get(path))
            for path, (_, after) in sides.items()
            if after or path not in sources
        ]

    async def comparisons(self) -> "dict[str, FileComparison]":
        """The changes by path, for a screen that works out only as much of each as it shows."""
        from tabloop.fs.comparison import compare

        moves = self.moves()
        return compare(await self.sides(), moves)

    async def patch(self) -> bytes:
        from tabloop.fs.diff import patch

        return b"".join(patch(path, *sides) for path, sides in (await self.sides()).items())

    async def conflicts(self) -> list[ConflictedFile]:
        """The reported conflicts that still stand, between their side as reported and ours as it is now."""
        if not self.conflict_sides:
            return []
        from tabloop.fs.merge import contested, merge_files

        others = contested(self.staged, self.conflict_sides)
        return (await merge_files(dict(self.staged), others, self._read_versions))[1]

    async def find_conflicts(self) -> None:
        """Report the conflicts that a commit would meet now, without committing."""
        from tabloop.fs.commit import edits_for

        await self.branch.refresh()
        try:
            await edits_for(self.branch.snapshot, files := dict(self.staged), self._read_versions)
        except Conflict as conflict:
            self._note_conflict(conflict, self.branch, files)

    def forget_ended_conflicts(self) -> None:
        """Drop the conflicts over changes that they have taken back, as of the snapshot."""
        if self.conflict_sides:
            from tabloop.fs.merge import their_sides

            for path in self.conflict_sides.keys() - their_sides(self.branch.snapshot, self.staged).keys():
                self.conflict_sides.put(path, None)

    async def settle(self, path: str, side: "Side") -> None:
        """Let one side win the lines in dispute."""
        from tabloop.fs.merge import settled

        if side not in ("ours", "theirs"):
            raise TabloopError(f'There is no side {side!r}. Choose "ours" or "theirs".')
        async with self._writing:
            self._resolve(path, settled(await self._conflict(path), side))

    async def resolve(self, path: str, content: str | bytes | None, id: str | None = None) -> None:
        """Settle a conflict with the content that the file should have. None deletes it.

        `id` is the conflict's as it was shown, so that content made from sides that have changed is refused.
        """
        from tabloop.fs.merge import conflict_id, refuse_markers

        async with self._writing:
            file = await self._conflict(path)
            if id not in (None, conflict_id(file)):
                raise TabloopError(f"{path} has changed meanwhile. Copy your text, and combine it again.")
            data = None if content is None else to_bytes(path, content)
            refuse_markers(path, data or b"", file.ours, file.theirs)
            self._resolve(path, data)

    # Committing.

    async def commit(
        self, message: str, *, to: Branch | None = None, on_intent: OnIntent | None = None
    ) -> Commit | None:
        """Merge with the head and commit, never forcing. None if the head has these changes already.

        With `to`, commit to that branch instead. The worktree is on it from then on.
        """
        from tabloop.fs.commit import publish

        if not self.staged:
            return None
        check_message(message)
        await self.branch.open()
        target = to or self.branch
        async with target.lock:
            files = dict(self.staged)

            async def announce(intent: Intent) -> None:
                if on_intent:
                    await on_intent(intent | {"staged": {p: each.fingerprint for p, each in files.items()}})

            try:
                commit = await publish(target, files, message, announce, self._read_versions)
            except Conflict as conflict:
                self._note_conflict(conflict, target, files)
                raise
            if commit:
                self.branch = target
            await self._clear(files, target.snapshot)
            return commit

    async def try_merge(self) -> bool:
        """Whether a commit would change the snapshot. It raises the `Conflict` that the commit would."""
        from tabloop.fs.commit import edits_for

        files = dict(self.staged)
        try:
            return bool(await edits_for(self.branch.snapshot, files, self._read_versions))
        except Conflict as conflict:
            self._note_conflict(conflict, self.branch, files)
            raise

    async def recover(self, intent: Intent) -> Commit | None:
        """After a crash: the commit that `intent` announced, if it landed. Its changes are then unstaged."""
        await self.branch.open()
        if commit := await self.branch.forge.find_commit(intent):
            await self.branch.refresh()
            announced = intent["staged"]
            landed = {p: each for p, each in self.staged.items() if each.fingerprint == announced.get(p)}
            await self._clear(landed, Snapshot(commit.sha, {}))
        return commit

    async def refresh(self) -> None:
        """Take up the branch's head, and merge it into the staged files."""
        await self.branch.refresh()
        await self.merge_snapshot()

    async def merge_snapshot(self) -> None:
        """Merge what others have committed into each staged file, where that is no conflict."""
        from tabloop.fs.merge import contested, merge_files, their_sides

        async with self._writing:
            files = dict(self.staged)
            if others := contested(files, their_sides(self.branch.snapshot, files)):
                with suppress(BranchMoved):  # It changed again, which the next refresh takes up.
                    for path, blob in (await merge_files(files, others, self._read_versions))[0].items():
                        if (now := self.staged.get(path)) and now.blob is files[path].blob:
                            self._rebase(path, blob, *others[path])

    async def move_to(self, branch: Branch) -> None:
        """Switch to another branch. Staged changes that it lacks come along. What was read is forgotten."""
        self.branch = branch
        there = [p for p, each in self.staged.items() if same(each.entry, branch.snapshot.tree.get(p))]
        # Half of a move stays, since the other half is merged by it.
        self.place(dict.fromkeys({*there} - {*self.moves(), *self.moves().values()}), {})
        self.place({}, dict.fromkeys(self.merge_bases))
        for path in list(self.conflict_sides):
            self.conflict_sides.put(path, None)
        await self.merge_snapshot()

    async def stage_revert(self, sha: str) -> str:
        """Stage a commit's opposite, from what it made back to what it found. Gives the message for that."""
        from tabloop.fs.commit import opposite

        undone, changes = await opposite(self.branch, sha)
        self.place(changes, {})
        subject = undone.message.partition("\n")[0]
        return f'Revert "{subject}"\n\nThis reverts commit {undone.sha}.'

    async def rewind(self, shas: Sequence[str]) -> None:
        """Make the files what they would be without these commits, newest first. The commits stay."""
        from tabloop.fs.commit import opposite
        from tabloop.fs.merge import merge_blobs

        result: dict[str, StagedFile] = {}
        for step in [*[(await opposite(self.branch, sha))[1] for sha in shas], dict(self.staged)]:
            bases = await self._blobs({path: step[path].base for path in step if path in result})
            for path, staged in step.items():
                # What cannot be merged here keeps its own base, so that a commit reports the conflict.
                if (later := result.get(path)) and (
                    (blob := merge_blobs(bases.get(path), staged.blob, later.blob))
                    or same(staged.base.entry, later.entry)
                ):
                    origin = staged.moved_from or later.moved_from
                    staged = StagedFile(later.base, blob or staged.blob, staged.messages, origin)
                result[path] = staged
        self.place(result, {})
        for path in list(self.conflict_sides):
            self.conflict_sides.put(path, None)

    # Storing.

    def take_records(self) -> tuple[Records, dict[str, bytes]]:
        """What has changed since the last call, and the content that it names, by SHA."""
        records, content = Records(), dict(self._unstored)
        self._unstored.clear()
        for kind, files in self._files_by_kind():
            if not (staged := files.take_changed()):
                continue
            records[kind] = {path: each and as_record(each) for path, each in staged.items()}
            for each in filter(None, staged.values()):
                if each.blob:
                    content[each.blob.entry.sha] = each.blob.data
                # A folder has no history to find a base in later.
                if not self.branch.forge.keeps_history and (base := each.base.entry):
                    content |= {base.sha: data} if (data := self.branch.cache.memory.get(base.sha)) else {}
        if bases := self.merge_bases.take_changed():
            records["merge_bases"] = {path: version_as_json(version) for path, version in bases.items()}
        if sides := self.conflict_sides.take_changed():
            records["conflict_sides"] = {path: version_as_json(version) for path, version in sides.items()}
        return records, content

    async def restore(self, records: Records, load_content: LoadContent) -> None:
        """Take up a stored state. `load_content` is asked again when a merge needs an earlier version."""
        self._load_content = load_content
        for kind, files in self._files_by_kind():
            kept = {path: record for path, record in records.get(kind, {}).items() if record}
            content = await load_content([record["entry"][1] for record in kept.values() if record["entry"]])
            for path, record in kept.items():
                sha = record["entry"] and record["entry"][1]
                if sha and (sha not in content or blob_sha(content[sha]) != sha):
                    raise StorageError(f"The stored change to {path} is damaged. Start a new run.")
                files[path] = from_record(record, content.get(sha, b""))
            self.branch.cache.memory.hold(content)
        self.paths[:] = sorted(self.staged)
        for versions, stored in (
            (self.merge_bases, records.get("merge_bases", {})),
            (self.conflict_sides, records.get("conflict_sides", {})),
        ):
            versions.update({path: Version.parse(version) for path, version in stored.items() if version})

    # The steps that those share.

    def _files_by_kind(self) -> list[tuple[Literal["staged", "set_aside"], _Tracked[StagedFile]]]:
        return [("staged", self.staged), ("set_aside", self.set_aside)]

    def _handle(self) -> "Worktree":
        handle = copy.copy(self)
        handle.outer, handle.replaced, handle.state = self, {}, "open"
        return handle

    def _note_read(self, path: str, version: Version) -> None:
        self.merge_bases.put(path, version)
        self.read_paths.add(path)

    def _unstage(self, files: Mapping[str, StagedFile | None]) -> None:
        self.place(files, dict.fromkeys(files))
        if self.outer:  # What the other author wrote there is gone, and no base for their next write.
            self.outer.place({}, dict.fromkeys(files))

    async def _refuse_hidden_key(self, path: str, data: bytes, before: bytes | None = None) -> None:
        """Refuse a write that puts our marker for a hidden key where the key was, or anywhere else."""
        if self.refuses_hidden_keys and (count := _hidden_keys(data)):
            if before is None and self.entry(path):
                before = await self.content(path)
            if count > _hidden_keys(before or b""):
                raise TabloopError(
                    f"The text for {path} holds {HIDDEN}, which only stands for a key that you are not "
                    "shown. Leave the lines with keys as they are: change others with fs_edit, and copy "
                    "with fs_copy."
                )

    async def _require_downloaded(self, path: str) -> None:
        """Offline, refuse to replace a file that is not in the cache, since no diff could show the change."""
        if self.branch.is_last_known and isinstance(data := (await self.contents([path]))[path], Offline):
            raise data

    async def _matching_ignore_rules(self, new: Sequence[str], incoming: Mapping[str, Blob]) -> set[str]:
        names = {f"{folder}/.gitignore" for path in new for folder in parents(path)} | {".gitignore"}
        stored = await self.read_many(name for name in names if new and self.entry(name))
        rules = all_read(stored) | {name: incoming[name].data for name in names if name in incoming}
        if not rules:
            return set()
        from tabloop.forges.ignore import ignored

        return await ignored(new, rules)

    def _first_link(self, path: str) -> str | None:
        for step in reversed([path, *parents(path)]):
            if (entry := self.entry(step)) and entry.mode == SYMLINK:
                return step
        return None

    def _below(self, folder: str) -> Iterator[tuple[str, Entry]]:
        snapshot = self.branch.snapshot
        for path in under(self.paths, folder):
            if entry := self.staged[path].entry:
                yield path, entry
        for path in under(snapshot.paths, folder):
            if path not in self.staged:
                yield path, snapshot.tree[path]

    async def _read_versions(self, versions: Mapping[str, Version]) -> dict[str, bytes | TabloopError]:
        """The content of any versions, also of those that were only ever staged."""
        memory = self.branch.cache.memory
        shas = {path: version.entry.sha for path, version in versions.items() if version.entry}
        wanted = [sha for sha in shas.values() if sha not in memory]
        stored = await self._load_content(wanted) if wanted and self._load_content else {}
        found = {path: stored[sha] for path, sha in shas.items() if sha in stored}
        return await self.branch.read_all({p: v for p, v in versions.items() if p not in found}) | found

    async def _blobs(self, versions: Mapping[str, Version]) -> dict[str, Blob]:
        contents = all_read(await self._read_versions(versions))
        return {path: Blob(contents[path], entry.mode) for path, (_, entry) in versions.items() if entry}

    async def _replacement(self, path: str, blob: Blob, seen: Version) -> StagedFile:
        """The change that puts `blob`, which was made from `seen`, at `path`."""
        await self.check_room(path)
        await self._require_downloaded(path)
        entry = self.entry(path)
        # Reading also puts a folder's file in the cache, to merge against should it change on disk.
        fleeting = not self.branch.forge.keeps_history
        if entry and (entry.size in LFS_POINTER_SIZES or (fleeting and entry.size <= MAX_FILE_BYTES)):
            refuse_lfs(path, await self.content(path))
        base, staged = self.base(path), self.staged.get(path)
        if same(seen.entry, self.entry(path)):
            return StagedFile(base, blob)
        if staged is None:
            return StagedFile(seen, blob)
        if staged.blob in (None, blob):
            return StagedFile(base, blob)
        from tabloop.fs.merge import conflicted, merge_blobs

        before = (await self._blobs({path: seen})).get(path)
        if merged := merge_blobs(before, blob, staged.blob):
            return StagedFile(base, merged)
        raise Conflict([conflicted(path, before, blob, staged.blob)])

    async def _removal(self, path: str, seen: Version) -> StagedFile:
        """The change that deletes the version `seen`."""
        self.branch.forge.check_write(path)
        staged = self.staged.get(path)
        if staged and staged.blob and not same(seen.entry, staged.entry):
            from tabloop.fs.merge import conflicted

            raise Conflict([conflicted(path, (await self._blobs({path: seen})).get(path), None, staged.blob)])
        return StagedFile(staged.base if staged else seen, None)

    async def _copies(self, path: str, to: str) -> dict[str, tuple[str, Version, StagedFile]]:
        """By target: the source, the version behind that, and the change that makes the copy."""
        sources = {path: entry} if (entry := self.entry(path)) else self.files(path)
        if not sources:
            raise self.missing(path)
        if not path or to == path or (not entry and to.startswith(path + "/")):
            raise TabloopError(f"{path or 'The root'} cannot go to {to or 'the root'}. Choose another place.")
        if submodules := [source for source, each in sources.items() if each.mode == SUBMODULE]:
            raise TabloopError(f"{submodules[0]} is a submodule. Use git, which also edits .gitmodules.")
        targets = {source: (to + source[len(path) :]).lstrip("/") for source in sources}
        for target in targets.values():
            if self.entry(target):
                raise TabloopError(f"{target} already exists. Delete it first, or choose another path.")
        bases = {each: self.base(each) for each in (*targets, *targets.values())}
        contents = all_read(await self.contents(sources))
        for target in targets.values():
            await self.check_room(target)
        return {
            to: (source, bases[source], StagedFile(bases[to], Blob(contents[source], sources[source].mode)))
            for source, to in targets.items()
        }

    def _as_move(self, source: str, staged: StagedFile) -> StagedFile:
        """`staged` as the new home of `source`, with that file's first path and its messages."""
        earlier = self.staged.get(source)
        if earlier is None:
            return staged._replace(moved_from=source, messages=())
        first_path = earlier.moved_from or (source if earlier.base.entry else None)
        return staged._replace(moved_from=first_path, messages=earlier.messages)

    def _forget_obstacles(self) -> None:
        """Drop the conflict of a file of theirs that no staged file of ours is above or below any more."""
        for path in [path for path in self.conflict_sides if path not in self.staged]:
            if not (under(self.paths, path) or any(folder in self.staged for folder in parents(path))):
                self.conflict_sides.put(path, None)

    async def _conflict(self, path: str) -> ConflictedFile:
        for file in await self.conflicts():
            if file.path == path:
                return file
        raise NotFound(f"No conflict was reported for {path}. Commit, to see whether there is one.")

    def _resolve(self, path: str, data: bytes | None) -> None:
        """Base the file on their side as it was reported, so that anything newer still merges."""
        from tabloop.fs.merge import contested, settled_mode

        old, theirs = contested(self.staged, self.conflict_sides)[path]
        mode = settled_mode(self.base(old), self.staged.get(path), theirs)
        self._rebase(path, None if data is None else Blob(data, mode), old, theirs)

    def _rebase(self, path: str, blob: Blob | None, old: str, theirs: Version) -> None:
        """Stage `blob` at `path`. It takes account of `theirs`, which they have at `old`."""
        files = {old: self.staged.get(old, StagedFile(theirs, None))._replace(base=theirs)}
        files[path] = (files.get(path) or self.staged[path])._replace(blob=blob)
        self.place(files, {})
        self.conflict_sides.put(old, None)

    def _note_conflict(self, conflict: Conflict, branch: Branch, files: Mapping[str, StagedFile]) -> None:
        """Keep their side of each file, for as long as it takes to settle the conflict."""
        from tabloop.fs.merge import their_sides

        sides = their_sides(branch.snapshot, files)
        for path in sides.keys() | self.conflict_sides.keys():
            self.conflict_sides.put(path, sides.get(path))
        if not branch.forge.keeps_history:
            held = (branch.cache.memory.get(side.entry.sha) for side in sides.values() if side.entry)
            for data in (*held, *(file.theirs for file in conflict.files)):
                self._unstored |= {} if data is None else {blob_sha(data): data}

    async def _clear(self, committed: Mapping[str, StagedFile], snapshot: Snapshot) -> None:
        """Unstage what was committed. A file that was written again meanwhile is based on what went in."""
        files, seen, unmerged = {}, dict[str, Version | None](), {}
        for path, staged in sorted(committed.items(), reverse=True):
            written = Version(snapshot.commit, staged.entry)
            if now := self.staged.get(path):
                files[path] = now._replace(base=written, moved_from=None)
            # The author's merge base stays what they wrote. They have not seen what was merged into it.
            if (known := self.merge_bases.get(path)) and same(known.entry, staged.entry):
                seen[path] = written if staged.blob else None
            if staged.blob and not same(staged.entry, snapshot.tree.get(path)):
                unmerged[staged.blob.entry.sha] = staged.blob.data
        self.place(files, seen)
        await self.branch.cache.save_blobs(unmerged)


def type_of(entry: Entry) -> str:
    return {SYMLINK: "symlink", SUBMODULE: "submodule"}.get(entry.mode, "file")


def check_message(message: str) -> None:
    if not isinstance(message, str) or not message.strip() or "\0" in message:
        raise TabloopError("A commit needs a message, in plain text. Say what changed.")


def _hidden_keys(data: bytes) -> int:
    return 0 if is_binary(data) else decode(data).count(HIDDEN)


def _what_to_do(entry: Entry) -> str:
    return "Open its own repository." if entry.mode == SUBMODULE else "Read it instead."


def _leads_out(link: str, target: str) -> Denied:
    return Denied(f"{link} is a symbolic link to {target[:200]}, outside the repository. It is not followed.")
