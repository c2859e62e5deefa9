"""The files as one author sees them: a draft laid over the snapshot."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.forges.base import SUBMODULE, SYMLINK, Entry, Tree, parents
from tabloop.fs.branch import Branch, Version
from tabloop.fs.draft import Draft
from tabloop.fs.paths import normalise, suggestions, under

MAX_LINKS = 40  # as Linux


@dataclass(frozen=True)
class DirectoryEntry:
    name: str
    path: str
    type: str
    """file, dir, symlink or submodule."""
    size: int = 0


def type_of(entry: Entry) -> str:
    return {SYMLINK: "symlink", SUBMODULE: "submodule"}.get(entry.mode, "file")


class View:
    def __init__(self, branch: Branch, draft: Draft) -> None:
        self.branch, self.snapshot, self.draft = branch, branch.snapshot, draft

    def entry(self, path: str) -> Entry | None:
        staged = self.draft.files.get(path)
        return staged.entry if staged else self.snapshot.tree.get(path)

    def base(self, path: str) -> Version:
        """The committed version behind what `path` shows."""
        staged = self.draft.files.get(path)
        return staged.base if staged else self.snapshot.version(path)

    def note_read(self, path: str) -> None:
        self.draft.see(path, self.base(path))

    def files(self, folder: str = "") -> Tree:
        """Everything below `folder`, in order."""
        tree = self.snapshot.tree
        if not self.draft.files:
            return {path: tree[path] for path in under(self.snapshot.paths, folder)}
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

    def file(self, path: str) -> Entry:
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
        files = self.files()
        for folder in parents(path):
            if (entry := files.get(folder)) and entry.mode == SUBMODULE:
                return NotFound(f"{path} is inside the submodule {folder}. {_what_to_do(entry)}")
        folders = {folder for each in files for folder in parents(each)}
        close = suggestions(path, [*files, *sorted(folders)])
        cure = f"Did you mean {' or '.join(close)}?" if close else "List the files or search to find it."
        return NotFound(f"{path} does not exist. {cure}")

    async def read(self, path: str) -> bytes:
        """The bytes stored at `path` itself: for a link, its target."""
        staged = self.draft.files.get(path)
        return staged.blob.data if staged and staged.blob else await self.branch.read(path, self.snapshot)

    async def read_many(self, paths: Iterable[str]) -> dict[str, bytes | TabloopError]:
        found: dict[str, bytes | TabloopError] = {}
        committed = {}
        for path in paths:
            staged, entry = self.draft.files.get(path), self.entry(path)
            if staged and staged.blob:
                found[path] = staged.blob.data
            elif entry and entry.mode != SUBMODULE:
                committed[path] = self.snapshot.version(path)
            else:
                found[path] = NotFound(f"{path} is not a file.")
        return found | await self.branch.read_all(committed)

    async def follow(self, path: str) -> str:
        """`path` with every symbolic link in it followed."""
        for _ in range(MAX_LINKS):
            if (link := self._first_link(path)) is None:
                return path
            target = (await self.read(link)).decode(errors="replace")
            if target.startswith("/"):
                raise _leads_out(link, target)
            try:
                path = normalise(f"{link}/../{target}{path[len(link) :]}")
            except Denied:
                raise _leads_out(link, target) from None
        raise TabloopError(f"{path} is one of a circle of symbolic links. Delete one of them.")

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
            self.file(path)
        self.branch.forge.check_write(path)

    def _first_link(self, path: str) -> str | None:
        for step in reversed([path, *parents(path)]):
            if (entry := self.entry(step)) and entry.mode == SYMLINK:
                return step
        return None

    def _below(self, folder: str) -> Iterator[tuple[str, Entry]]:
        for path in under(self.draft.paths, folder):
            if entry := self.draft.files[path].entry:
                yield path, entry
        for path in under(self.snapshot.paths, folder):
            if path not in self.draft.files:
                yield path, self.snapshot.tree[path]


def _what_to_do(entry: Entry) -> str:
    return "Open its own repository." if entry.mode == SUBMODULE else "Read it instead."


def _leads_out(link: str, target: str) -> Denied:
    return Denied(f"{link} is a symbolic link to {target[:200]}, outside the repository. It is not followed.")
