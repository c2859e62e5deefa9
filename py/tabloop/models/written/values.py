"""Arguments as models write them: JSON, Python's literals, Gemma's, or bare text typed by a schema."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from tabloop.models.calls import parse_json

GEMMA_QUOTE = r'<\|"\|>|<escape>'

# A string that is never closed runs to the end, so that no text is searched twice.
_STRING = (
    rf"(?P<quote>{GEMMA_QUOTE})(?P<verbatim>.*?)(?:(?P=quote)|\Z)"
    r'''|"""(?:[^"\\]++|\\.|"(?!""))*+(?:""")?|"(?:[^"\\]++|\\.)*+"?'''
    r"""|'''(?:[^'\\]++|\\.|'(?!''))*+(?:''')?|(?<!\w)'(?:[^'\\]++|\\.)*+'?"""
)
_STRUCTURE = re.compile(rf"{_STRING}|(?P<opens>[{{\[(])|(?P<closes>[}}\])])|(?P<foreign>[<`])", re.DOTALL)
_NOT_JSON = re.compile(rf"{_STRING}|(?<![\w-])(?P<key>[A-Za-z_][\w-]*+)\s*+[=:]|[()]", re.DOTALL)


def extent(text: str, start: int) -> tuple[int, int]:
    """Where the brackets that open at `start` close, or markup interrupts them, and how many stay open."""
    depth = 0
    for found in _STRUCTURE.finditer(text, start):
        if found["foreign"]:
            return found.start(), depth
        depth += bool(found["opens"]) - bool(found["closes"])
        if not depth:
            return found.end(), 0
    return len(text), depth


def parse_literal(source: str) -> Any:
    """Nothing is evaluated: what is not JSON is rewritten as JSON. Raises a ValueError for the model."""
    try:
        return parse_json(source)
    except ValueError as error:
        with suppress(ValueError, SyntaxError):
            return parse_json(_NOT_JSON.sub(_as_json, source))
        raise error


def _as_json(found: re.Match[str]) -> str:
    if found["quote"]:
        return json.dumps(found["verbatim"])
    if found["key"]:
        return f'"{found["key"]}":'
    if found[0] in "()":
        return "[" if found[0] == "(" else "]"
    # Python warns of an escape such as \d, and keeps it. A real line break can only mean a line break.
    with warnings.catch_warnings(action="ignore"):
        return json.dumps(ast.literal_eval(found[0].replace("\r", "\\r").replace("\n", "\\n")))


def properties_of(schema: dict[str, Any]) -> dict[str, Any]:
    properties = schema.get("properties")
    return properties if isinstance(properties, dict) else {}


def typed(text: str, schema: Any) -> Any:
    """The value that `text` stands for. Where the schema allows a string, that is `text` exactly."""
    kinds = _kinds(schema)
    if "string" in kinds:
        return None if "null" in kinds and text in ("null", "None") else text
    with suppress(ValueError):
        if not isinstance(value := parse_literal(text), str):
            return value
    return text


def _kinds(schema: Any) -> list[Any]:
    match schema:
        case {"type": list(kinds)}:
            return kinds
        case {"type": kind}:
            return [kind]
        case {"anyOf": list(choices)} | {"oneOf": list(choices)}:
            return [kind for choice in choices for kind in _kinds(choice)]
        case {"enum": [str(), *_]} | {"const": str()}:
            return ["string"]
    return []
