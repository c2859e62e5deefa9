"""Gives `errno` and the subclasses of OSError the numbers that they have on Linux. See errors.js."""

import errno
import gc

from .kernel import call

_names: tuple[str, ...] = call("linux_errors")

TO_LINUX = {getattr(errno, name): number for number, name in enumerate(_names) if hasattr(errno, name)}

# The table by which `OSError(2, …)` becomes a FileNotFoundError has no name in Python.
_classes = next(
    each for each in gc.get_referrers(FileNotFoundError) if type(each) is dict and errno.ENOENT in each
)
_renumbered = {TO_LINUX[code]: kind for code, kind in _classes.items() if code in TO_LINUX}
_classes.clear()
_classes.update(_renumbered)

vars(errno).update({name: TO_LINUX.get(code, code) for name, code in vars(errno).items() if name[0] == "E"})
vars(errno)["errorcode"] = {number: _names[number] for number in TO_LINUX.values()}
