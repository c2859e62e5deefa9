"""Makes a prompt acceptable to every provider, whoever wrote its history or named its tools."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tabloop.models.base import Image, Message, Prompt, Reply, ToolResult, UserMessage

# What Gemini, OpenAI and Anthropic all accept.
_ACCEPTED_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_COMBINATORS = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_THE_TOP = {*_COMBINATORS, "$schema", "$id", "$ref", "not", "enum", "const"}


@dataclass(frozen=True)
class _Spec:
    name: str
    description: str
    schema: dict[str, Any]
    read_only: bool


def portable_prompt(
    prompt: Prompt, is_own: Callable[[Reply], bool], holds_images: Callable[[ToolResult], bool]
) -> Prompt:
    """Rewrite `prompt` for any provider. Other models' replies lose `raw` and get new call ids.

    Images that a result cannot hold come in a message after all the results of that reply.
    """
    messages: list[Message] = []
    own, results_end = False, 0
    for message in prompt.messages:
        if isinstance(message, Reply):
            own = is_own(message)
            calls = [
                replace(call, id=call.id if own else _digest(call.id), name=portable_name(call.name))
                for call in message.calls
            ]
            if calls or message.text.strip():
                messages.append(replace(message, calls=calls, raw=message.raw if own else None))
            results_end = len(messages)
        elif isinstance(message, ToolResult):
            call_id = message.call_id if own else _digest(message.call_id)
            content = message.content if message.content.strip() else "(no output)"
            result = ToolResult(call_id, portable_name(message.name), content, message.is_error)
            if images := message.images:
                if holds_images(message):
                    result = replace(result, content=_naming(content, images), images=images)
                else:
                    source = f"From the result of {result.name}, not from the user:"
                    messages.append(UserMessage(_naming(source, images), images))
            messages.insert(results_end, result)
            results_end += 1
        elif message.images:
            messages.append(replace(message, text=_naming(message.text, message.images)))
        elif message.text.strip():
            messages.append(message)
    if not messages or isinstance(messages[-1], Reply):
        messages.append(UserMessage("Continue."))
    tools = [
        _Spec(portable_name(t.name), t.description, portable_schema(t.schema), t.read_only)
        for t in prompt.tools
    ]
    return replace(prompt, messages=messages, tools=tools)


def _naming(text: str, images: Sequence[Image]) -> str:
    """The text, and then the names of the images that follow it, since no format has a place for those."""
    return "\n".join([text, *(f"[Image: {image.name}]" for image in images)]).lstrip("\n")


def portable_name(name: str) -> str:
    if _ACCEPTED_NAME.fullmatch(name):
        return name
    readable = re.sub(r"[^A-Za-z0-9_-]|^(?=[0-9-])", "_", name)
    # The end of a long name says what the tool does; the digest keeps similar names apart.
    shortened = readable if len(readable) <= 54 else f"{readable[:20]}_{readable[-33:]}"
    return f"{shortened}_{_digest(name)}"


def portable_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Flatten a schema's top level to a plain object. Calls are still checked against the original."""
    schema = {**_referenced(schema, schema), **schema}
    properties = dict(_mapping(schema.get("properties")))
    for combinator in _COMBINATORS:
        for branch in schema.get(combinator) or ():
            for name, part in _mapping(_referenced(branch, schema).get("properties")).items():
                seen = properties.setdefault(name, part)
                properties[name] = seen if seen == part else {"anyOf": [seen, part]}
    kept = {key: value for key, value in schema.items() if key not in _REFUSED_AT_THE_TOP}
    return dict(_with_items({**kept, "type": "object", "properties": properties}))


def _referenced(part: Any, root: dict[str, Any]) -> dict[str, Any]:
    reference = _mapping(part).get("$ref")
    if isinstance(reference, str) and reference.startswith("#/"):
        part = root
        for step in reference[2:].split("/"):
            part = _mapping(part).get(step)
    return _mapping(part)


def _with_items(part: Any) -> Any:
    """Add `items` to every array schema that lacks it, since OpenAI refuses those."""
    if isinstance(part, list):
        return [_with_items(child) for child in part]
    if not isinstance(part, dict):
        return part
    kinds = part["type"] if isinstance(part.get("type"), list) else [part.get("type")]
    children = {key: _with_items(child) for key, child in part.items()}
    return {**children, "items": {}} if "array" in kinds and "items" not in part else children


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:9]
