"""Python source from a model or a repository. In a tab, a chain of 2,000 `+` or `elif` kills `ast.parse`."""

import ast
import io
import tokenize
import warnings
from contextlib import suppress

from tabloop.hosts import IN_BROWSER

MAX_CHAIN = 500

_FLAT = frozenset(",:=)]}")


def parse_python(source: bytes) -> ast.Module:
    """As `ast.parse`, without warnings. RecursionError means that it is unknown whether `source` is valid."""
    with warnings.catch_warnings(action="ignore"):
        if IN_BROWSER and _may_be_deep(source):
            raise RecursionError("a statement is too long to parse in a tab")
        return ast.parse(source)


def _may_be_deep(source: bytes) -> bool:
    """Each level of the tree takes an `elif`, or a name or operator in one statement."""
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
