"""A folder as its editor shows it: a file with unsaved changes holds what its buffer does.

So the worktree merges with what the user has typed just as it does with what they have saved.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import acp

from tabloop.errors import TabloopError
from tabloop.forges.base import EXECUTABLE, FILE, BranchMoved, Commit, Edit, Entry, OnIntent, blob_sha
from tabloop.forges.disk import Permissions
from tabloop.forges.folder import FolderForge
from tabloop.forges.journal import CommitRecord
from tabloop.hosts.store import Store
from tabloop.text import decode, encode_like, is_binary, well_formed, with_line_ends

MAX_BUFFER_BYTES = 2_000_000


class EditorFolder(FolderForge):
    """Reads a buffer once `look_at` has named its file. Only unsaved ones are written through the editor."""

    def __init__(
        self,
        cwd: Path,
        store: Store,
        client: acp.Client,
        session: str,
        can: acp.schema.FileSystemCapabilities,
    ) -> None:
        super().__init__(cwd, store)
        self._cwd, self._client, self._session, self._can = cwd, client, session, can
        self._unsaved: dict[str, bytes] = {}
        """By path, the buffers that differ from the disk, as they would be saved."""
        self._saved_texts: defaultdict[str, set[str]] = defaultdict(set)
        """By path, a hash of each text that the disk has held since the buffer last agreed with it."""
        self._buffers: dict[str, str] = {}
        """The unsaved ones as the editor gave them, with its own line ends."""

    async def look_at(self, paths: Iterable[str]) -> bool:
        """Ask the editor for these files. True if the folder then shows other content than before."""
        before = dict(self._unsaved)
        for path in paths if self._can.read_text_file else ():
            if (data := await self._unsaved_content(path)) is None:
                self._unsaved.pop(path, None)
            else:
                self._unsaved[path] = data
        return self._unsaved != before

    async def head(self, branch: str) -> str:
        await self.look_at(list(self._unsaved))
        saved = await super().head(branch)
        typed = {
            p: Entry.of(self._tree[p].mode, data) for p, data in self._unsaved.items() if p in self._tree
        }
        self._tree = self._tree | typed
        return blob_sha(ascii([saved, typed]).encode()) if typed else saved

    async def commit(
        self, branch: str, parent: str | None, edits: Sequence[Edit], message: str, on_intent: OnIntent
    ) -> Commit:
        if await self.look_at(edit.path for edit in edits):
            raise BranchMoved("A file has just changed in the editor. Try again.")
        for edit in edits:
            if edit.path in self._unsaved and not self._fits_its_buffer(edit):
                raise TabloopError(f"{edit.path} has unsaved changes in the editor. Ask the user to save it.")
        return await super().commit(branch, parent, edits, message, on_intent)

    async def _blob(self, path: str, entry: Entry) -> bytes | TabloopError:
        data = self._unsaved.get(path)
        return data if data is not None and blob_sha(data) == entry.sha else await super()._blob(path, entry)

    async def _write(self, record: CommitRecord, edits: Sequence[Edit], permissions: Permissions) -> None:
        typed = [edit for edit in edits if edit.path in self._unsaved and self._fits_its_buffer(edit)]
        for edit in typed:
            text = with_line_ends(self._buffers[edit.path], decode(edit.data or b""))
            try:
                await self._client.write_text_file(self._session, str(self._cwd / edit.path), text)
            except acp.RequestError as error:
                await self._forget(record)
                raise TabloopError(
                    f"The editor did not take the change to {edit.path} ({error}). Ask the user to save it."
                ) from None
        await super()._write(record, [edit for edit in edits if edit not in typed], permissions)

    def _fits_its_buffer(self, edit: Edit) -> bool:
        """Whether the editor can make this change. It writes text, and neither deletes nor sets a mode."""
        is_text = edit.data is not None and _text_of(edit.data) is not None
        return bool(
            self._can.write_text_file and is_text and edit.replaces and edit.replaces.mode == edit.mode
        )

    async def _unsaved_content(self, path: str) -> bytes | None:
        entry = self._disk.entry(path)
        if not (entry and entry.mode in (FILE, EXECUTABLE) and entry.size <= MAX_BUFFER_BYTES):
            return None
        try:
            if (before := _text_of(self._disk.read(path))) is None:
                return None
            buffer = (await self._client.read_text_file(self._session, str(self._cwd / path))).content
            saved = self._disk.read(path)  # Again, since the user may have saved meanwhile.
        except (OSError, acp.RequestError):  # The editor may keep some files from agents.
            return None
        buffer = well_formed(buffer).removeprefix("\ufeff")
        known, shown, on_disk = self._saved_texts[path], _fingerprint(buffer), _fingerprint(decode(saved))
        if shown == on_disk:
            known.clear()
        else:
            known.add(_fingerprint(before))
        known.add(on_disk)
        # An editor reloads a file some time after a write. Until then its buffer is old, and not unsaved.
        if shown in known:
            return None
        self._buffers[path] = buffer
        return encode_like(saved, buffer, path)


def _text_of(data: bytes) -> str | None:
    """None unless it is UTF-8. In another encoding, an editor's reading of it could pass for typing."""
    with suppress(UnicodeDecodeError):
        return None if is_binary(data) else data.decode("utf-8-sig")
    return None


def _fingerprint(text: str) -> str:
    """The same for texts that differ only as editors do: in their line ends, and in having a last one."""
    return blob_sha(text.replace("\r\n", "\n").removesuffix("\n").encode())
