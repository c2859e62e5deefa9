"""Limits, which are remembered and not enforced, and usage, of which only the time is known."""

import time
from typing import Any

from _sandbox.records import record

RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_DATA, RLIMIT_STACK, RLIMIT_CORE = range(5)
RLIMIT_RSS, RLIMIT_NPROC, RLIMIT_NOFILE, RLIMIT_MEMLOCK, RLIMIT_AS = range(5, 10)
RLIM_INFINITY = -1
RUSAGE_SELF, RUSAGE_CHILDREN, RUSAGE_THREAD = 0, -1, 1

error = OSError

struct_rusage = record(
    "resource.struct_rusage",
    "ru_utime ru_stime ru_maxrss ru_ixrss ru_idrss ru_isrss ru_minflt ru_majflt ru_nswap ru_inblock "
    "ru_oublock ru_msgsnd ru_msgrcv ru_nsignals ru_nvcsw ru_nivcsw",
)

_limits = {RLIMIT_NOFILE: (4096, 4096)}


def getrlimit(resource: int, /) -> tuple[int, int]:
    return _limits.get(resource, (RLIM_INFINITY, RLIM_INFINITY))


def setrlimit(resource: int, limits: tuple[int, int], /) -> None:
    soft, hard = limits
    _limits[resource] = soft, hard


def getrusage(who: int, /) -> Any:
    return struct_rusage([0.0 if who == RUSAGE_CHILDREN else time.process_time(), 0.0, *[0] * 14])


def getpagesize() -> int:
    return 65536
