"""Staged changes: to review, to store, and to commit."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tabloop.errors import Conflict, NotFound, TabloopError
from tabloop.forges.base import FILE, Commit, Intent, OnIntent
from tabloop.fs.branch import Branch, Snapshot, Version, all_read
from tabloop.fs.commit import publish
from tabloop.fs.content import to_bytes
from tabloop.fs.draft import Blob, Draft, Staged, same
from tabloop.fs.paths import normalise
from tabloop.fs.turns import Turns

if TYPE_CHECKING:
    from tabloop.fs.diff import Change


class Stage(Draft):
    def __init__(self, branch: Branch, records: Mapping[str, bytes]) -> None:
        super().__init__(records)
        self._branch = branch
        self.queue = Turns()
        """Held by each write while it looks at the files and changes them."""

    @property
    def messages(self) -> list[str]:
        """The commit messages that came with the writes, each once."""
        return list(dict.fromkeys(staged.message for staged in self.files.values() if staged.message))

    async def changes(self) -> "list[Change]":
        from tabloop.fs.diff import change

        return [change(*sides) for sides in await self._sides()]

    async def patch(self) -> bytes:
        from tabloop.fs.diff import patch

        return b"".join(patch(*sides) for sides in await self._sides())

    def discard(self, path: str | None = None) -> None:
        for each in self.paths[::-1] if path is None else [normalise(path)]:
            self.stage(each, None)

    async def resolve(self, path: str, content: str | bytes | None) -> None:
        """Settle a conflict against the side that was shown, so that anything newer still merges."""
        path = normalise(path)
        if not (theirs := self.shown.get(path)):
            raise NotFound(f"No conflict was reported for {path}. Commit, to see whether there is one.")
        ours = self.files.get(path)
        mode = _settled_mode(ours, theirs)
        blob = None if content is None else Blob(to_bytes(path, content), mode)
        self.stage(path, Staged(theirs, blob, ours.message if ours else ""))
        self.see(path, theirs)
        self.show(path, None)

    async def commit(
        self, message: str, *, branch: str | None = None, on_intent: OnIntent | None = None
    ) -> Commit | None:
        """Merge with the head and commit. None if that would change nothing.

        With `branch`, commit there, starting it at the snapshot, on the user's fork if they may not push.
        """
        if not self.files:
            return None
        check_message(message)
        target = await self._target(branch)
        async with target.lock:
            files = dict(self.files)

            async def announce(intent: Intent) -> None:
                if on_intent:
                    await on_intent(intent | {"staged": {p: _fingerprint(each) for p, each in files.items()}})

            try:
                commit = await publish(target, files, message, announce)
            except Conflict as conflict:
                for path in conflict.paths:
                    self.show(path, target.snapshot.version(path))
                raise
            await self._clear(files, target.snapshot)
            return commit

    async def recover(self, intent: Intent) -> Commit | None:
        """After a crash: the commit that `intent` announced, if it landed. Its changes leave the stage."""
        await self._branch.open()
        if commit := await self._branch.forge.find_commit(intent):
            await self._branch.refresh()
            landed = {
                p: each for p, each in self.files.items() if _fingerprint(each) == intent["staged"].get(p)
            }
            await self._clear(landed, Snapshot(commit.sha, {}))
        return commit

    async def _target(self, name: str | None) -> Branch:
        own = self._branch
        repository = await own.open()
        if name is None or (name == own.name and repository.can_push):
            return own
        if own.snapshot.commit is None:
            raise TabloopError(
                f"The repository is empty, so {name} has nothing to start from. Use {own.name}."
            )
        forge = own.forge if repository.can_push else await own.forge.fork()
        await forge.create_branch(name, own.snapshot.commit)
        target = Branch(forge, name, own.cache)
        target.snapshot = own.snapshot
        return target

    async def _clear(self, committed: Mapping[str, Staged], snapshot: Snapshot) -> None:
        """An author knows what they wrote, not what was merged into it, so their next write starts there."""
        unmerged = {}
        for path, staged in sorted(committed.items(), reverse=True):
            written = Version(snapshot.commit, staged.entry)
            if now := self.files.get(path):
                self.stage(path, now._replace(base=written))  # only a write made during the commit stays
            known = self.last_seen(path) or staged.base
            # One who edited a newer version than they had read has still to read it.
            known = written if same(known.entry, staged.base.entry) else known
            self.see(path, known if staged.blob else None)
            if staged.blob and not same(staged.entry, snapshot.tree.get(path)):
                unmerged[staged.blob.entry.sha] = staged.blob.data
        await self._branch.cache.save_blobs(unmerged)

    async def _sides(self) -> list[tuple[str, Blob | None, Blob | None]]:
        await self._branch.open()
        files = {path: self.files[path] for path in self.paths}
        bases = {path: staged.base for path, staged in files.items()}
        contents = await self._branch.read_all(bases)
        if lost := [path for path, data in contents.items() if isinstance(data, TabloopError)]:
            await self._branch.refresh()  # the next best thing to compare with is what is there now
            bases |= {path: self._branch.snapshot.version(path) for path in lost}
            contents = await self._branch.read_all(bases)
        before = {
            path: Blob(data, entry.mode)
            for path, data in all_read(contents).items()
            if (entry := bases[path].entry)
        }
        return [(path, before.get(path), staged.blob) for path, staged in files.items()]


def check_message(message: str) -> None:
    if not isinstance(message, str) or not message.strip() or "\0" in message:
        raise TabloopError("A commit needs a message, in plain text. Say what changed.")


def _settled_mode(ours: Staged | None, theirs: Version) -> str:
    """Ours if we changed it, otherwise theirs."""
    if ours and ours.blob and ours.blob.mode != (ours.base.entry.mode if ours.base.entry else FILE):
        return ours.blob.mode
    if theirs.entry and theirs.entry.mode.startswith("100"):
        return theirs.entry.mode
    return ours.blob.mode if ours and ours.blob else FILE


def _fingerprint(staged: Staged) -> str:
    return f"{staged.entry.mode} {staged.entry.sha}" if staged.entry else "deleted"
