"""Parsing a model's tool call. Small JSON mistakes outside strings are repaired; no value is guessed."""

import json
import os
import re
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts.untrusted import TooDeep, load_json
from tabloop.models.base import ToolCall

MAX_NESTING = 100
MAX_CALLS = 500

CUT_OFF = (
    "This call was cut off before its end, so it did not run. Send it again. "
    "If it was long, work in smaller pieces: write the start of a file, then add to it with edits."
)
TEXT_CUT_OFF = "Your reply was cut off at the output limit. Give it again, shorter."

PARAMS_KEYS = ("params", "arguments", "parameters", "args", "input")
NAMED_TOOL = re.compile(r'"(?:tool|name|tool_name)"\s*+:\s*+"([\w.-]{1,128})"')
"""Finds the tool's name in JSON that cannot be parsed."""

_OPENING_FENCE = re.compile(r"```[A-Za-z]*")
_STRING_OR_SLIP = re.compile(r'"(?:[^"\\]++|\\.)*+"?|,(?=\s*+[}\]])|\b(?:True|False|None)\b', re.DOTALL)
_REPAIRS = {",": "", "True": "true", "False": "false", "None": "null"}


def new_call_id() -> str:
    # Nine letters and digits: the one form that every provider takes, Mistral included.
    return f"c{os.urandom(4).hex()}"


def check_count(calls: int) -> None:
    if calls > MAX_CALLS:
        raise TabloopError(f"The model made over {MAX_CALLS} calls in one reply. Use another model.")


def make_call(call_id: str, name: str, arguments: object) -> ToolCall:
    """`arguments` is an object, or its JSON text. If it is neither, the call carries an error."""
    try:
        return ToolCall(call_id, name, _params(arguments))
    except ValueError as error:
        advice = "Send the call again, with its arguments as one JSON object."
        return ToolCall(call_id, name, {}, f"The arguments could not be read: {error}. {advice}")


def parse_json(text: str) -> Any:
    """Raises a ValueError that shows the model where it went wrong."""
    text = text.strip()
    if fence := _OPENING_FENCE.match(text):
        text = text[fence.end() :].removesuffix("```")
    try:
        try:
            return load_json(text)
        except json.JSONDecodeError:
            repaired = _STRING_OR_SLIP.sub(lambda found: _REPAIRS.get(found[0], found[0]), text)
            # Not strict: a real line break inside a string can only mean a line break.
            return load_json(repaired, strict=False)
    except json.JSONDecodeError as error:
        near = error.doc[max(0, error.pos - 30) : error.pos + 30]
        raise ValueError(f"invalid JSON ({error.msg.removesuffix(' at')}) near {near!r}") from None
    except TooDeep:
        raise ValueError(f"nested over {MAX_NESTING} levels deep") from None


def _params(arguments: object) -> dict[str, Any]:
    for _ in range(2):  # Some models encode the object twice.
        if isinstance(arguments, str):
            arguments = parse_json(arguments) if arguments.strip() else None
    if arguments is None:
        return {}
    if not isinstance(arguments, dict):
        raise ValueError("not an object")
    _check_nesting(arguments)
    try:
        json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        raise ValueError("they hold NaN, an infinity or half of a surrogate pair") from None
    return arguments


def _check_nesting(params: dict[str, Any]) -> None:
    level: list[Any] = [params]
    for _ in range(MAX_NESTING):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return
    raise ValueError(f"nested over {MAX_NESTING} levels deep")
