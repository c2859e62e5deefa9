"""JSON from a model or a server. In a tab, deep nesting raises no RecursionError: it kills Python."""

import json
from itertools import accumulate
from typing import Any

MAX_DEPTH = 400

_STEPS = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b'[]{}"'))


class TooDeep(ValueError):
    pass


def load_json(source: str | bytes, *, strict: bool = True) -> Any:
    """As `json.loads`, but every failure is a ValueError."""
    text = source.decode("utf-8-sig") if isinstance(source, bytes) else source
    if is_too_deep(text):
        raise TooDeep(f"nested over {MAX_DEPTH} levels deep")
    return json.loads(text, strict=strict)


def is_too_deep(text: str) -> bool:
    """Every reply passes through here, megabytes of it, so each step is one pass in C."""
    if len(text) <= MAX_DEPTH:
        return False
    data = text.encode(errors="replace")
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = data.translate(None, _ALL_BUT_MARKS).replace(b'""', b"")
    outside_strings = b"".join(marks.split(b'"')[::2])
    return max(accumulate(map(_STEPS.__getitem__, outside_strings)), default=0) > MAX_DEPTH
