"""Small things that Linux has and Emscripten lacks: a user, file locks, time zones, a host name."""

import _socket
import errno
import faulthandler
import fcntl
import os
import posix
import sys
import time

from .kernel import call, provide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

USER = 1000
_HOST = "sandbox"
_LOCK_RETRY_SECONDS = 0.005

# Libraries do without threads, processes and sockets on "emscripten", or reach for JavaScript. `os.uname` and
# `sysconfig.get_platform` still tell the truth, and they decide which wheels fit.
vars(sys)["platform"] = "linux"


@provide(posix, os)
def getuid() -> int:
    return USER


@provide(posix, os)
def getgroups() -> list[int]:
    return [USER]


@provide(posix, os)
def getlogin() -> str:
    return "user"


for _name in ("geteuid", "getgid", "getegid"):
    vars(posix)[_name] = vars(os)[_name] = os.getuid


@provide(posix, os)
def sched_getaffinity(pid: int, /) -> set[int]:
    return {0}


def _refuse(name: str, things: str) -> None:
    def refuse(*args: object, **kwargs: object) -> None:
        raise OSError(errno.ENOTSUP, f"{things} are not available in the sandbox.")

    refuse.__name__ = refuse.__qualname__ = name
    provide(posix, os)(refuse)


_refuse("link", "Hard links")
_refuse("mkfifo", "Named pipes")
_refuse("openpty", "Terminals")
_refuse("forkpty", "Terminals")


@provide(time)
def tzset() -> None:
    from . import zones

    zones.follow_variable()


_watchdogs: "list[Any]" = []


@provide(faulthandler)
def dump_traceback_later(timeout: float, repeat: bool = False, file: "Any" = 2, exit: bool = False) -> None:
    """CPython's needs a thread of the system."""
    import threading

    def bark() -> None:
        faulthandler.dump_traceback(file)
        if exit:
            os._exit(1)

    cancel_dump_traceback_later()
    _watchdogs.append(timer := threading.Timer(timeout, bark))
    timer.daemon = True
    timer.start()


@provide(faulthandler)
def cancel_dump_traceback_later() -> None:
    while _watchdogs:
        _watchdogs.pop().cancel()


@provide(fcntl)
def flock(file: "Any", operation: int, /) -> None:
    """The lock keeps out other openings of the file in this process, but not other processes."""
    fd = file if isinstance(file, int) else file.fileno()
    kind = "exclusive" if operation & fcntl.LOCK_EX else "shared" if operation & fcntl.LOCK_SH else "none"
    while not call("flock", fd, kind):
        if operation & fcntl.LOCK_NB:
            raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
        time.sleep(_LOCK_RETRY_SECONDS)


@provide(_socket)
def gethostname() -> str:
    return _HOST


@provide(_socket)
def gethostbyname(host: str | bytes | None, /) -> str:
    name = host.decode() if isinstance(host, bytes) else host or "0.0.0.0"
    if name in ("localhost", _HOST):
        return "127.0.0.1"
    if ":" in name or name.replace(".", "").isdigit():
        return name
    raise _socket.gaierror(_socket.EAI_NONAME, f"There is no network in the sandbox, so {name} is not known")


@provide(_socket)
def gethostbyaddr(host: str, /) -> tuple[str, list[str], list[str]]:
    if gethostbyname(host) not in ("127.0.0.1", "0.0.0.0"):
        raise _socket.herror(1, "Unknown host")
    return "localhost", [], ["127.0.0.1"]


_numeric_addresses = _socket.getaddrinfo


@provide(_socket)
def getaddrinfo(
    host: "Any", port: "Any", family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
) -> "Any":
    if host and not flags & _socket.AI_NUMERICHOST:
        host = gethostbyname(host)
    port = {"http": 80, "https": 443}.get(port, port)
    return _numeric_addresses(host or None, port, family, type, proto, flags & ~_socket.AI_ADDRCONFIG)


vars(_socket).update(has_ipv6=False, AF_UNIX=1, SO_REUSEADDR=2, SO_REUSEPORT=15)
vars(time).update(thread_time=time.process_time, thread_time_ns=time.process_time_ns)
