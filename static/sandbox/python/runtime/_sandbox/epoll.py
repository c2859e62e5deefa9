"""`select.epoll`, which libraries expect of Linux, by way of `select.poll`."""

import errno
import os
import select

from .kernel import provide

_FLAGS = {
    "IN": 1,
    "PRI": 2,
    "OUT": 4,
    "ERR": 8,
    "HUP": 16,
    "RDHUP": 0x2000,
    "ONESHOT": 1 << 30,
    "ET": 1 << 31,
}
_ONE_SHOT = _FLAGS["ONESHOT"]
_EVENTS = 0x1F
_poll = select.poll

vars(select).update({f"EPOLL{name}": value for name, value in _FLAGS.items()})


def _number(file: object) -> int:
    return int(file if isinstance(file, int) else file.fileno())  # type: ignore[attr-defined]


@provide(select)
class epoll:
    def __init__(self, sizehint: int = -1, flags: int = 0) -> None:
        self._watched: dict[int, int] = {}
        self.closed = False

    def register(self, fd: object, eventmask: int = 7) -> None:
        os.fstat(_number(fd))
        self._watched[_number(fd)] = eventmask

    def modify(self, fd: object, eventmask: int) -> None:
        self.unregister(fd)
        self.register(fd, eventmask)

    def unregister(self, fd: object) -> None:
        if self._watched.pop(_number(fd), None) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))

    def poll(self, timeout: float | None = None, maxevents: int = -1) -> list[tuple[int, int]]:
        poller = _poll()
        for fd, mask in self._watched.items():
            if mask:
                poller.register(fd, mask & _EVENTS)
        ready: list[tuple[int, int]] = []
        for fd, events in poller.poll(None if timeout is None or timeout < 0 else timeout * 1000):
            if events & select.POLLNVAL:
                self._watched.pop(fd, None)
            elif fd in self._watched and len(ready) != maxevents:
                ready.append((fd, events))
                if self._watched[fd] & _ONE_SHOT:
                    self._watched[fd] = 0
        return ready

    def close(self) -> None:
        self.closed = True

    def __enter__(self) -> "epoll":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
