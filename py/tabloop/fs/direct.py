"""The author who uses a file system outside any run: a script, the console or the editor."""

from collections import ChainMap
from collections.abc import Mapping

from tabloop.errors import Conflict
from tabloop.forges.base import Commit
from tabloop.fs.branch import Branch, Version
from tabloop.fs.stage import Stage


class DirectAuthor:
    """Each of their transactions has a stage of its own. This carries what they saw from one to the next."""

    def __init__(self, branch: Branch, records: Mapping[str, bytes]) -> None:
        self._branch = branch
        self.reads = Stage(branch, records)
        """Never holds a change."""
        self._only_written: dict[str, Version] = {}

    def begin(self) -> Stage:
        stage = Stage(self._branch, {})
        stage.earlier = ChainMap(self.reads.seen, self._only_written)
        return stage

    async def commit(self, stage: Stage, message: str) -> Commit | None:
        written = dict(stage.files)
        for path, version in stage.seen.items():
            self.reads.see(path, version)
        try:
            commit = await stage.commit(message)
        except Conflict as conflict:
            # The snapshot has moved on, and a bare retry must not take that for consent to overwrite.
            for path in written.keys() & conflict.paths:
                self._remember(path, written[path].base)
            conflict.add_note("In a program, read each of those files again before you write it.")
            raise
        for path in written:
            self._remember(path, stage.seen.get(path))
        return commit

    def accept_head(self) -> None:
        """Whoever moves the snapshot on purpose accepts what became of the files that they never read."""
        self._only_written.clear()

    def _remember(self, path: str, version: Version | None) -> None:
        self._only_written.pop(path, None)
        if path in self.reads.seen:
            self.reads.see(path, version)
        elif version:
            self._only_written[path] = version
