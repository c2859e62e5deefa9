"""JSON from a model or a server. In a tab, deep nesting raises no RecursionError: it kills Python."""

import json
import re
from itertools import accumulate
from typing import Any

MAX_DEPTH = 400

_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


class TooDeep(ValueError):
    pass


def load_json(source: str | bytes, *, strict: bool = True) -> Any:
    """As `json.loads`, but every failure is a ValueError."""
    text = source.decode("utf-8-sig") if isinstance(source, bytes) else source
    if text.count("[") + text.count("{") > MAX_DEPTH:
        depths = accumulate(1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text))
        if max(depths, default=0) > MAX_DEPTH:
            raise TooDeep(f"nested over {MAX_DEPTH} levels deep")
    return json.loads(text, strict=strict)
