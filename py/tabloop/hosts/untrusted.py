"""Parsing JSON and Python from a model, a server or a repository.

In a tab, deep nesting raises no RecursionError: it kills Python. So does a chain of 2,000 `+` or `elif`.
"""

import ast
import io
import json
import tokenize
import warnings
from contextlib import suppress
from itertools import accumulate
from typing import Any

from tabloop.hosts import IN_BROWSER

MAX_DEPTH = 400
MAX_CHAIN = 500

_STEPS = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b'[]{}"'))
_FLAT = frozenset(",:=)]}")
_load_leniently = json.JSONDecoder(strict=False).decode


class TooDeep(ValueError):
    """The JSON is nested too deeply to parse."""


def load_json(source: str | bytes, *, strict: bool = True) -> Any:
    """As `json.loads`, but every failure is a ValueError."""
    text = source.decode("utf-8-sig") if isinstance(source, bytes) else source
    if is_too_deep(text):
        raise TooDeep(f"nested over {MAX_DEPTH} levels deep")
    return json.loads(text) if strict else _load_leniently(text)


def is_too_deep(text: str) -> bool:
    """Whether brackets nest past the limit. Every reply comes here, so each step is one pass in C."""
    if len(text) <= MAX_DEPTH:
        return False
    data = text.encode(errors="replace")
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = data.translate(None, _ALL_BUT_MARKS).replace(b'""', b"")
    outside_strings = b"".join(marks.split(b'"')[::2])
    return max(accumulate(map(_STEPS.__getitem__, outside_strings)), default=0) > MAX_DEPTH


def parse_python(source: bytes) -> ast.Module:
    """As `ast.parse`, without warnings. RecursionError means that it is unknown whether `source` is valid."""
    with warnings.catch_warnings(action="ignore"):
        if IN_BROWSER and _may_be_deep(source):
            raise RecursionError("a statement is too long to parse in a tab")
        return ast.parse(source)


def _may_be_deep(source: bytes) -> bool:
    """Whether the syntax tree may be too deep, going by `elif`s and the tokens in one statement."""
    branches = links = 0
    with suppress(tokenize.TokenError, SyntaxError, ValueError):  # The parser stops there too, and says why.
        for token in tokenize.tokenize(io.BytesIO(source).readline):
            branches += token.string == "elif"
            links += token.type in (tokenize.NAME, tokenize.OP) and token.string not in _FLAT
            if branches + links > MAX_CHAIN:
                return True
            if token.type == tokenize.NEWLINE:
                links = 0
    return False
