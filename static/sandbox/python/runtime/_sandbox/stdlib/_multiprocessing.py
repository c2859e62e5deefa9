"""The semaphores of `multiprocessing`. A child uses its parent's, through _sandbox/workers.py."""

import threading
from typing import Any

_RECURSIVE = 0

flags: dict[str, int] = {}


class _Tokens(threading.Semaphore):
    def take(self, seconds: float | None) -> bool:
        return self.acquire(timeout=seconds)

    def count(self) -> int:
        return self._value


class SemLock:
    SEM_VALUE_MAX = 2**31 - 1
    name = None

    def __init__(self, kind: int, value: int, maxvalue: int, name: str = "", unlink: bool = True) -> None:
        self.kind, self.maxvalue = kind, maxvalue
        self._tokens: Any = _Tokens(value)
        self._held = self._owner = 0

    @property
    def handle(self) -> object:
        """What `_rebuild` gets in a child."""
        from multiprocessing.context import get_spawning_popen

        from _sandbox.workers import share

        return share(self._tokens) if get_spawning_popen() else id(self)

    @classmethod
    def _rebuild(cls, handle: object, kind: int, maxvalue: int, name: None) -> "SemLock":
        lock = cls(kind, 0, maxvalue)
        lock._tokens = handle
        return lock

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        is_again = self.kind == _RECURSIVE and self._is_mine()
        if not is_again and not self._tokens.take(0 if not block else timeout and max(timeout, 0)):
            return False
        self._held += 1
        self._owner = threading.get_ident()
        return True

    def release(self) -> None:
        if self.kind == _RECURSIVE and not self._is_mine():
            raise AssertionError("attempt to release recursive lock not owned by thread")
        if self.kind != _RECURSIVE and self._get_value() >= self.maxvalue:
            raise ValueError("semaphore or lock released too many times")
        self._held -= 1
        if self.kind != _RECURSIVE or not self._held:
            self._tokens.release()

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self.release()

    def _count(self) -> int:
        return self._held

    def _is_mine(self) -> bool:
        return self._held > 0 and self._owner == threading.get_ident()

    def _get_value(self) -> int:
        return int(self._tokens.count())

    def _is_zero(self) -> bool:
        return self._get_value() == 0

    def _after_fork(self) -> None:
        self._held = 0


def sem_unlink(name: str) -> None:
    """No semaphore has a name."""
