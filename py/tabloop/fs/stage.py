"""Staged changes: to review, to store, and to commit."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING

from tabloop.errors import Conflict, NotFound, TabloopError, Transient
from tabloop.forges.base import FILE, SUBMODULE, Commit, Intent, OnIntent
from tabloop.fs.branch import Branch, Version
from tabloop.fs.commit import publish
from tabloop.fs.content import to_bytes
from tabloop.fs.draft import Blob, Draft, Staged, same
from tabloop.fs.paths import normalise

if TYPE_CHECKING:
    from tabloop.fs.diff import Change


class Stage(Draft):
    def __init__(self, branch: Branch, records: Mapping[str, bytes]) -> None:
        super().__init__(records)
        self._branch = branch
        self.queue = asyncio.Lock()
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
        if not isinstance(message, str) or not message.strip() or "\0" in message:
            raise TabloopError("A commit needs a message, in plain text. Say what changed.")
        target = await self._target(branch)
        async with target.lock:
            files = dict(self.files)

            async def announce(intent: Intent) -> None:
                if on_intent:
                    on_fork = target.forge is not self._branch.forge
                    staged = {path: _fingerprint(each) for path, each in files.items()}
                    await on_intent(
                        {**intent, "on_branch": target.name, "on_fork": on_fork, "staged": staged}
                    )

            try:
                commit = await publish(target, files, message, announce)
            except Conflict as conflict:
                for path in conflict.paths:
                    self.show(path, target.snapshot.version(path))
                raise
            await self._clear(files, here=target is self._branch)
            return commit

    async def recover(self, intent: Intent) -> Commit | None:
        """After a crash: the commit that `intent` announced, if it landed. Its changes leave the stage."""
        await self._branch.open()
        forge = await self._branch.forge.fork() if intent["on_fork"] else self._branch.forge
        if commit := await forge.find_commit(intent):
            await self._branch.refresh()
            landed = intent["staged"]
            files = {
                path: each for path, each in self.files.items() if _fingerprint(each) == landed.get(path)
            }
            await self._clear(files, here=not intent["on_fork"] and intent["on_branch"] == self._branch.name)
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

    async def _clear(self, committed: Mapping[str, Staged], *, here: bool) -> None:
        snapshot = self._branch.snapshot
        unmerged = {}
        for path, staged in sorted(committed.items(), reverse=True):
            written = Version(snapshot.commit, staged.entry)
            if (now := self.files.get(path)) and here:
                self.stage(path, now._replace(base=written))  # which keeps a write made during the commit
            elif now is staged:
                self.stage(path, None)
            # The author knows what they wrote, not what was merged into it: their next write starts there.
            # One who edited a newer version than they had read has still to read it.
            if here:
                known = self.last_seen(path) or staged.base
                up_to_date = same(known.entry, staged.base.entry)
                self.see(path, (written if up_to_date else known) if staged.blob else None)
            if staged.blob and not same(staged.entry, snapshot.tree.get(path)):
                unmerged[staged.blob.entry.sha] = staged.blob.data
        await self._branch.cache.save_blobs(unmerged)

    async def _sides(self) -> list[tuple[str, Blob | None, Blob | None]]:
        await self._branch.open()
        files = {path: self.files[path] for path in self.paths}
        before = await self._read({path: staged.base for path, staged in files.items()})
        if lost := [path for path, staged in files.items() if staged.base.entry and path not in before]:
            before |= await self._read({path: self._branch.snapshot.version(path) for path in lost})
        return [(path, before.get(path), staged.blob) for path, staged in files.items()]

    async def _read(self, versions: Mapping[str, Version]) -> dict[str, Blob]:
        """Those that exist and can still be had."""
        entries = {path: version.entry for path, version in versions.items() if version.entry}
        blobs = {
            path: Blob(f"Subproject commit {entry.sha}\n".encode(), SUBMODULE)
            for path, entry in entries.items()
            if entry.mode == SUBMODULE
        }
        wanted = {path: versions[path] for path in entries if path not in blobs}
        for path, data in (await self._branch.read_all(wanted)).items():
            if isinstance(data, Transient):
                raise data
            if isinstance(data, bytes):
                blobs[path] = Blob(data, entries[path].mode)
        return blobs


def _settled_mode(ours: Staged | None, theirs: Version) -> str:
    """Ours if we changed it, otherwise theirs."""
    if ours and ours.blob and ours.blob.mode != (ours.base.entry.mode if ours.base.entry else FILE):
        return ours.blob.mode
    if theirs.entry and theirs.entry.mode.startswith("100"):
        return theirs.entry.mode
    return ours.blob.mode if ours and ours.blob else FILE


def _fingerprint(staged: Staged) -> str:
    return f"{staged.entry.mode} {staged.entry.sha}" if staged.entry else "deleted"
