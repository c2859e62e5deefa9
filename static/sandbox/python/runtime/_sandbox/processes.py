"""Child processes and signals, at the level of `os`, so that `subprocess` and `asyncio` run as they are."""

import _posixsubprocess
import _signal
import errno
import os
import posix
import sys

from .kernel import call, provide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any, NoReturn

    _Path = str | bytes | os.PathLike[str]


@provide(_posixsubprocess)
def fork_exec(
    args: "Sequence[_Path]",
    candidates: "Sequence[bytes]",
    _close_fds: bool,
    _pass_fds: tuple[int, ...],
    cwd: "_Path | None",
    env: "Sequence[bytes] | None",
    *rest: "Any",
) -> int:
    """Starts a child, which inherits no descriptors but its standard streams."""
    stdin, _, _, stdout, _, stderr = rest[:6]
    streams = tuple(own if fd == -1 else fd for own, fd in enumerate((stdin, stdout, stderr)))
    folder = os.getcwd() if cwd is None else os.fsdecode(cwd)
    if not os.path.isdir(folder):
        raise _error(errno.ENOTDIR if os.path.exists(folder) else errno.ENOENT, cwd)
    folder = os.path.realpath(folder)
    paths = [os.path.normpath(os.path.join(folder, os.fsdecode(path))) for path in candidates]
    program = next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)
    if program is None:
        raise _error(errno.EACCES if any(map(os.path.exists, paths)) else errno.ENOENT, args[0])
    argv = (program, *map(os.fsdecode, args[1:]))
    if any("\0" in arg for arg in argv):
        raise ValueError("embedded null byte")
    inherited = posix._create_environ()  # type: ignore[attr-defined]
    entries = inherited.items() if env is None else (each.split(b"=", 1) for each in env)
    variables = tuple((os.fsdecode(name), os.fsdecode(value)) for name, value in entries)
    pid: int = call("spawn", argv, folder, variables, streams)
    return pid


def _error(code: int, path: object) -> OSError:
    return OSError(code, os.strerror(code), path)


def start(
    argv: "Sequence[_Path]", streams: tuple[int, int, int] = (0, 1, 2), env: "Mapping[Any, Any] | None" = None
) -> int:
    """Starts the program whose path is `argv[0]`, and gives its id."""
    entries = None if env is None else [os.fsencode(name) + b"=" + os.fsencode(env[name]) for name in env]
    stdin, stdout, stderr = streams
    return fork_exec(argv, [os.fsencode(argv[0])], True, (), None, entries, stdin, -1, -1, stdout, -1, stderr)


@provide(posix, os)
def pidfd_open(pid: int, flags: int = 0) -> int:
    fd: int = call("open_pid", pid)
    return fd


@provide(posix, os)
def waitid(idtype: int, id: int, options: int, /) -> "os.waitid_result | None":
    pid, status = waitpid(id if idtype == os.P_PID else -1, options)
    how = os.CLD_KILLED if os.WIFSIGNALED(status) else os.CLD_EXITED
    facts = pid, os.getuid(), _signal.SIGCHLD, abs(os.waitstatus_to_exitcode(status)), how
    return os.waitid_result(facts) if pid else None


@provide(posix, os)
def waitpid(pid: int, options: int, /) -> tuple[int, int]:
    hang = not options & os.WNOHANG
    while True:
        ended: tuple[int, int] = call("wait_for_child", pid, hang, options & os.WNOWAIT)
        if ended[0] or not hang:
            return ended


@provide(posix, os)
def wait() -> tuple[int, int]:
    return waitpid(-1, 0)


@provide(posix, os)
def system(command: "_Path") -> int:
    return waitpid(start(["/bin/sh", "-c", command]), 0)[1]


@provide(posix, os)
def execve(path: "_Path", argv: "Sequence[_Path]", env: "Mapping[Any, Any] | None") -> "NoReturn":
    os._exit(os.waitstatus_to_exitcode(waitpid(start([path, *argv[1:]], env=env), 0)[1]))


@provide(posix, os)
def execv(path: "_Path", argv: "Sequence[_Path]", /) -> "NoReturn":
    execve(path, argv, None)


@provide(posix, os)
def fork() -> "NoReturn":
    raise OSError(errno.ENOSYS, "A process cannot fork in the sandbox. Use subprocess or a thread.")


@provide(posix, os)
def getpid() -> int:
    pid: int = call("pid")
    return pid


@provide(posix, os)
def kill(pid: int, signal: int, /) -> None:
    if pid != getpid():
        call("kill", pid, int(signal))
    elif signal:
        call("signal", int(signal))


@provide(posix, os)
def killpg(pgid: int, signal: int, /) -> None:
    """A child's own children end with it, so it stands for its group."""
    kill(pgid, signal)


@provide(posix, os)
def getpgid(pid: int) -> int:
    return pid or getpid()


@provide(_signal)
def raise_signal(signal: int, /) -> None:
    kill(getpid(), signal)


@provide(_signal)
def pthread_kill(_thread_id: int, signal: int, /) -> None:
    kill(getpid(), signal)


@provide(_signal)
def setitimer(which: int, seconds: float, interval: float = 0.0, /) -> tuple[float, float]:
    _check_timer(which)
    left, every = call("timer", float(seconds), float(interval))
    return float(left), float(every)


@provide(_signal)
def getitimer(which: int, /) -> tuple[float, float]:
    _check_timer(which)
    left, every = call("timer")
    return float(left), float(every)


def _check_timer(which: int) -> None:
    if which != _signal.ITIMER_REAL:
        raise _signal.ItimerError(errno.EINVAL, "Only ITIMER_REAL exists in the sandbox.")


@provide(_signal)
def alarm(seconds: int, /) -> int:
    left = setitimer(_signal.ITIMER_REAL, seconds)[0]
    return max(round(left), 1) if left else 0


@provide(_signal)
def pause() -> None:
    call("wait", 0, sys.float_info.max)


# They would report that there is no child.
for _name in ("wait3", "wait4"):
    delattr(posix, _name)
    delattr(os, _name)
    os.__all__.remove(_name)
