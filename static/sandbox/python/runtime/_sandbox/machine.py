"""Small things that Linux has and Emscripten lacks: a user, file locks, and names for this machine."""

import _socket
import errno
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


vars(_socket)["has_ipv6"] = False
