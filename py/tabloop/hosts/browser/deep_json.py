"""Makes JSON that is nested too deeply raise RecursionError, as it does on CPython.

In a tab the C scanner overflows the browser's stack first, and that ends the interpreter.
"""

from copy import copy
from json import JSONDecoder, scanner
from typing import Any

_SAFE_DEPTH = 500
_LEVELS_TO_PEEL = 20
_TO_SQUARE = bytes.maketrans(b"{}", b"[]")
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))

_raw_decode = JSONDecoder.raw_decode


def guard_json() -> None:
    JSONDecoder.raw_decode = _careful_raw_decode  # type: ignore[method-assign]


def _careful_raw_decode(self: JSONDecoder, s: str, idx: int = 0) -> tuple[Any, int]:
    if _may_be_deep(s):
        self = copy(self)
        vars(self)["scan_once"] = vars(scanner)["py_make_scanner"](self)
    return _raw_decode(self, s, idx)


def _may_be_deep(text: str) -> bool:
    """A quick guess, which counts the brackets in strings too. A false alarm costs only speed."""
    if len(text) < _SAFE_DEPTH:
        return False
    brackets = text.encode(errors="ignore").translate(_TO_SQUARE, _ALL_BUT_BRACKETS)
    for _ in range(_LEVELS_TO_PEEL):
        if brackets.count(b"[") < _SAFE_DEPTH:
            return False
        brackets = brackets.replace(b"[]", b"")
    return True
