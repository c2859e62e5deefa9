"""Makes JSON that is nested too deeply raise RecursionError, as it does on CPython.

In a tab the C scanner overflows the browser's stack first, and that ends the interpreter.
"""

from copy import copy
from json import JSONDecoder, scanner
from typing import Any

from tabloop.hosts.untrusted import is_too_deep

_raw_decode = JSONDecoder.raw_decode


def guard_json() -> None:
    JSONDecoder.raw_decode = _careful_raw_decode  # type: ignore[method-assign]


def _careful_raw_decode(self: JSONDecoder, s: str, idx: int = 0) -> tuple[Any, int]:
    if is_too_deep(s[idx:]):
        self = copy(self)
        vars(self)["scan_once"] = vars(scanner)["py_make_scanner"](self)
    return _raw_decode(self, s, idx)
