"""`_thread` and `time.sleep`, for threads that take turns. threads.js switches between them.

A turn ends when a thread blocks, or has computed for a while, but never in the middle of this package's code.
"""

import _queue
import _signal
import _thread
import sys
import time
from _operator import index

from .kernel import call, provide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any, NoReturn

_END_OF_TURN = 64
_FOREVER = float("inf")
_MAIN = _thread.get_ident()
_PACKAGE = __file__.removesuffix("threads.py")


class _CurrentThread(_thread._local):
    ident = _MAIN


_current = _CurrentThread()
_running: dict["_ThreadHandle", bool] = {}
"""The threads that were started and have not ended, and whether each is a daemon."""
_last_ident = _MAIN


@provide(_thread)
def get_ident() -> int:
    return _current.ident


@provide(_thread)
def get_native_id() -> int:
    return _current.ident


@provide(time)
def sleep(seconds: float, /) -> None:
    left = _seconds(seconds)
    if left < 0:
        raise ValueError("sleep length must be non-negative")
    sys.audit("time.sleep", seconds)
    while left := call("wait", 0, left):
        pass


def _seconds(value: float) -> float:
    seconds = float(value if isinstance(value, float) else index(value))
    if seconds != seconds:
        raise ValueError("Invalid value NaN (not a number)")
    if seconds > _thread.TIMEOUT_MAX:
        raise OverflowError("timeout value is too large")
    return seconds


def _patience(blocking: bool, timeout: float) -> float:
    """How long `acquire` may wait."""
    if timeout == -1:
        return _FOREVER if blocking else 0
    if not blocking:
        raise ValueError("can't specify a timeout for a non-blocking call")
    if (seconds := _seconds(timeout)) < 0:
        raise ValueError("timeout value must be a non-negative number")
    return seconds


class _Gate:
    """What one thread holds while others wait."""

    __slots__ = ("__weakref__", "_count", "_owner", "_waiters")

    def __init__(self) -> None:
        self._count = self._owner = self._waiters = 0

    def locked(self) -> bool:
        return self._count > 0

    def _wait(self, seconds: float) -> bool:
        """Whether it was free in time."""
        self._waiters += 1
        try:
            while self._count and seconds:
                seconds = call("wait", id(self), seconds)
        finally:
            self._waiters -= 1
        return not self._count

    def _open(self) -> None:
        self._count = self._owner = 0
        if self._waiters:
            call("wake", id(self))

    _at_fork_reinit = _open

    def __reduce__(self) -> "NoReturn":
        raise TypeError(f"cannot pickle '_thread.{type(self).__name__}' object")

    def __repr__(self) -> str:
        state = "locked" if self._count else "unlocked"
        return f"<{state} _thread.{type(self).__name__} object at {id(self):#x}>"


@provide(_thread)
class lock(_Gate):
    __slots__ = ()

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if (self._count or timeout != -1) and not self._wait(_patience(blocking, timeout)):
            return False
        self._count = 1
        return True

    def release(self) -> None:
        if not self._count:
            raise RuntimeError("release unlocked lock")
        self._open()

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self.release()


@provide(_thread)
def allocate_lock() -> lock:
    return lock()


@provide(_thread)
class RLock(_Gate):
    __slots__ = ()

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        me = _current.ident
        if self._owner != me:
            if (self._count or timeout != -1) and not self._wait(_patience(blocking, timeout)):
                return False
            self._owner = me
        self._count += 1
        return True

    def release(self) -> None:
        if self._owner != _current.ident:
            raise RuntimeError("cannot release un-acquired lock")
        self._count -= 1
        if not self._count:
            self._open()

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self.release()

    # The rest is for threading.Condition.

    def _is_owned(self) -> bool:
        return self._owner == _current.ident

    def _recursion_count(self) -> int:
        return self._count if self._is_owned() else 0

    def _release_save(self) -> tuple[int, int]:
        state = self._count, self._owner
        self._open()
        return state

    def _acquire_restore(self, state: tuple[int, int]) -> None:
        self._wait(_FOREVER)
        self._count, self._owner = state


@provide(_thread)
class _ThreadHandle(_Gate):
    """Held for as long as its thread runs."""

    __slots__ = ("ident",)

    def __init__(self) -> None:
        super().__init__()
        self.ident = 0

    def is_done(self) -> bool:
        return bool(self.ident) and not self._count

    def join(self, timeout: float | None = None, /) -> None:
        if not self.ident:
            raise RuntimeError("thread not started")
        if self._count and self.ident == _current.ident:
            raise RuntimeError("Cannot join current thread")
        self._wait(_FOREVER if timeout is None or timeout < 0 else _seconds(timeout))

    def _set_done(self) -> None:
        self._open()


@provide(_thread)
def _make_thread_handle(ident: int) -> _ThreadHandle:
    handle = _ThreadHandle()
    handle.ident, handle._count = ident, 1
    return handle


@provide(_thread)
def start_joinable_thread(
    function: "Callable[[], object]", handle: _ThreadHandle | None = None, daemon: bool = True
) -> _ThreadHandle:
    global _last_ident
    started = handle or _ThreadHandle()

    def run() -> None:
        _current.ident = started.ident
        try:
            function()
        except SystemExit:
            pass
        except BaseException as error:
            sys.excepthook(type(error), error, error.__traceback__)
        finally:
            del _running[started]
            started._set_done()

    try:
        call("start_thread", run)
    except OSError as error:
        raise RuntimeError(f"can't start new thread: {error.strerror}") from None
    _last_ident += 1
    started.ident, started._count = _last_ident, 1
    _running[started] = daemon
    return started


@provide(_thread)
def start_new_thread(function: "Callable[..., object]", args: "Any", kwargs: "Any" = None, /) -> int:
    return start_joinable_thread(lambda: function(*args, **(kwargs or {}))).ident


@provide(_thread)
def _count() -> int:
    return len(_running)


@provide(_thread)
def _shutdown() -> None:
    while awaited := [handle for handle, is_daemon in _running.items() if not is_daemon]:
        awaited[0].join()


@provide(_thread)
def interrupt_main(signum: int = _signal.SIGINT, /) -> None:
    call("signal", int(signum))


def _end_turn(_: int, frame: "FrameType | None") -> None:
    if frame and not frame.f_code.co_filename.startswith(_PACKAGE):
        call("wait", 0, 0)


def _keep_to_main_thread(function: "Callable[..., object]") -> None:
    """CPython takes all of our threads for the main one."""

    def checked(*args: object, **kwargs: object) -> object:
        if _current.ident != _MAIN:
            raise ValueError(f"{function.__name__} only works in main thread of the main interpreter")
        return function(*args, **kwargs)

    checked.__name__ = checked.__qualname__ = function.__name__
    provide(_signal)(checked)


_signal.signal(_END_OF_TURN, _end_turn)
_keep_to_main_thread(_signal.signal)
_keep_to_main_thread(_signal.set_wakeup_fd)
vars(_thread)["LockType"] = lock
# It waits in C, for ever. `queue` has one in Python to fall back on.
del _queue.SimpleQueue
