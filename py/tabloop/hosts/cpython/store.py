"""The store in one SQLite file, shared by every tabloop process of a user."""

import hashlib
import sqlite3
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import cached_property
from pathlib import Path

import filelock

from tabloop.errors import StorageError
from tabloop.hosts.store import FORMAT_VERSION, Writes, held_elsewhere, newer_format

_IN_PREFIX = "key >= ?1 AND key < ?1 || char(0x10FFFF)"


class SqliteStore:
    """The `Store` of CPython: one SQLite table for the data, and lock files for the locks."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._turn = threading.Lock()

    async def get(self, keys: Sequence[str]) -> list[bytes | None]:
        with self._explained():
            rows = (
                self._db.execute("SELECT value FROM entries WHERE key = ?", (k,)).fetchone() for k in keys
            )
            return [row[0] if row else None for row in rows]

    async def scan(self, prefix: str) -> dict[str, bytes]:
        with self._explained():
            query = f"SELECT key, value FROM entries WHERE {_IN_PREFIX} ORDER BY key"
            return dict(self._db.execute(query, (prefix,)))

    async def write(self, writes: Writes, *, durable: bool = True) -> None:
        with self._explained(), self._db as db:
            db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            db.executemany(
                "REPLACE INTO entries VALUES (?, ?)", (w for w in writes.items() if w[1] is not None)
            )
            db.executemany("DELETE FROM entries WHERE key = ?", ((k,) for k in writes if writes[k] is None))

    async def drop(self, prefix: str) -> None:
        with self._explained(), self._db as db:
            db.execute(f"DELETE FROM entries WHERE {_IN_PREFIX}", (prefix,))

    @asynccontextmanager
    async def lock(self, name: str) -> AsyncIterator[None]:
        lock = filelock.FileLock(self.path.parent / "locks" / hashlib.sha256(name.encode()).hexdigest()[:32])
        with self._explained():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                raise held_elsewhere(name) from None
        try:
            yield
        finally:
            lock.release()

    @cached_property
    def _db(self) -> sqlite3.Connection:
        # Runs hold private source code, so the folder is the user's alone.
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Switching a new file to WAL fails at once, without waiting, if another process is doing the same.
        with filelock.FileLock(self.path.with_suffix(".opening")):
            db = sqlite3.connect(self.path, timeout=30, check_same_thread=False)
            [version] = db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                db.close()
                raise newer_format(str(self.path), version)
            db.execute("PRAGMA journal_mode = WAL")
            if version < FORMAT_VERSION:  # Runs are migrated one by one, as they are opened.
                db.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL)")
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        return db

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with self._turn:  # Threads share the connection, and with it any open transaction.
                yield
        except (sqlite3.Error, OSError) as error:
            raise StorageError(
                f"Cannot use {self.path}: {error}. Check its permissions and the free space; "
                "if it is damaged, move it aside to start afresh."
            ) from error
