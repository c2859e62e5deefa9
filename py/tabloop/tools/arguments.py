"""Checking a call's arguments, with errors that tell a model how to put them right."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache
from math import isfinite
from typing import Any
from urllib.parse import unquote

from tabloop.errors import TabloopError, did_you_mean
from tabloop.hosts.untrusted import load_json
from tabloop.tools.base import Tool

_PURPOSE_CHARS = 200
_JSON_TYPES: dict[type, set[str]] = {
    dict: {"object"},
    list: {"array"},
    str: {"string"},
    int: {"integer", "number"},
    float: {"integer", "number"},
    bool: {"boolean"},
    type(None): {"null"},
}
"""The types that a value may be meant as."""


def name_hint(name: str, known: Collection[str]) -> str:
    """Suggest the closest known name, or else the first that contains `name`."""
    containing = [other for other in known if name and name in other]
    return did_you_mean(name, known) or did_you_mean(name, containing[:1], cutoff=0)


def checked_arguments(tool: Tool, params: dict[str, Any]) -> dict[str, Any]:
    """A copy of `params` that fits the tool's schema."""
    try:
        arguments: dict[str, Any] = _conform(params, [tool.schema], tool.schema)
        problem = _wrong_names(tool, arguments) or _wrong_values(tool, arguments)
    except Exception as error:  # The validator meets a faulty schema with errors of every type.
        raise TabloopError(
            f"{tool.name} cannot be used, because its schema is not valid JSON Schema ({error}). "
            "No other arguments will help: tell the user."
        ) from error
    if problem:
        required = tool.schema.get("required", ())
        names = (name if name in required else f"{name}?" for name in tool.schema.get("properties", ()))
        # A parameter that the tool lacks often means that it is the wrong tool.
        is_foreign = arguments.keys() - tool.schema.get("properties", {}).keys()
        purpose = f" What it does: {tool.description[:_PURPOSE_CHARS]}" if is_foreign else ""
        raise TabloopError(f"{problem} Call it again as {tool.name}({', '.join(names)}).{purpose}")
    return arguments


def _conform(value: Any, schemas: list[Any], root: dict[str, Any]) -> Any:
    """Undo habits of models: JSON encoded twice, 2.0 for 2, and null for what they mean to leave out."""
    types = _types(_parts(schemas, root))
    if isinstance(value, str) and types and "string" not in types:
        with suppress(ValueError):
            decoded = load_json(value)
            if types & _JSON_TYPES[type(decoded)] and (not isinstance(decoded, float) or isfinite(decoded)):
                value = decoded
    if isinstance(value, float) and value.is_integer() and "integer" in types and "number" not in types:
        return int(value)
    if isinstance(value, list):
        parts = _parts(schemas, root)
        return [
            _conform(item, [_item(part, index) for part in parts], root) for index, item in enumerate(value)
        ]
    if not isinstance(value, dict):
        return value
    parts, conformed = _parts(schemas, root, value), {}
    for name, item in value.items():
        named = [_properties(part)[name] for part in parts if name in _properties(part)]
        is_required = any(
            name in part["required"] for part in parts if isinstance(part.get("required"), list)
        )
        if item is not None or is_required or not named or "null" in str(_parts(named, root)):
            conformed[name] = _conform(
                item, named or [part.get("additionalProperties") for part in parts], root
            )
    return conformed


def _parts(
    schemas: list[Any], root: dict[str, Any], value: dict[str, Any] | None = None
) -> list[dict[str, Any]]:
    """`schemas` and all that they refer to or combine, less the alternatives that `value` rules out."""
    found: dict[int, dict[str, Any]] = {}
    waiting = list(schemas)
    while waiting:
        schema = waiting.pop()
        if not isinstance(schema, dict) or id(schema) in found or (value and _has_other_tag(schema, value)):
            continue
        found[id(schema)] = schema
        waiting.append(_referred(schema.get("$ref"), root))
        for key in ("allOf", "anyOf", "oneOf"):
            for each in schema[key] if isinstance(schema.get(key), list) else ():
                # An alternative that takes anything takes a string as it is.
                waiting.append({"type": "string"} if key != "allOf" and each in ({}, True) else each)
    return list(found.values())


def _properties(schema: dict[str, Any]) -> dict[str, Any]:
    return properties if isinstance(properties := schema.get("properties"), dict) else {}


def _has_other_tag(schema: dict[str, Any], value: dict[str, Any]) -> bool:
    for name, item in value.items():
        match _properties(schema).get(name):
            case {"const": str(tag)} | {"enum": [str(tag)]} if isinstance(item, str) and item != tag:
                return True
    return False


def _referred(reference: Any, root: dict[str, Any]) -> Any:
    """What a `$ref` within the schema points to. Any other gives None."""
    if not (isinstance(reference, str) and reference.partition("/")[0] == "#"):
        return None
    target: Any = root
    try:
        for step in unquote(reference).split("/")[1:]:
            target = target[
                int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")
            ]
    except (LookupError, TypeError, ValueError):
        return None
    return target


def _types(parts: list[dict[str, Any]]) -> set[str]:
    """The JSON types that any of them states or implies."""
    types: set[str] = set()
    for part in parts:
        match part:
            case {"type": str(name)}:
                types.add(name)
            case {"type": list(names)}:
                types.update(map(str, names))
            case {"enum": list(values)}:
                types.update(*(_JSON_TYPES.get(type(each), ()) for each in values))
            case {"const": only}:
                types.update(_JSON_TYPES.get(type(only), ()))
            case {"properties": _}:
                types.add("object")
            case {"items": _}:
                types.add("array")
    return types


def _item(schema: dict[str, Any], index: int) -> Any:
    first = schema.get("prefixItems", schema.get("items"))
    return first[index] if isinstance(first, list) and index < len(first) else schema.get("items")


def _wrong_names(tool: Tool, arguments: dict[str, Any]) -> str | None:
    known = tool.schema.get("properties", {})
    if tool.schema.get("additionalProperties") is False and "patternProperties" not in tool.schema:
        for name in arguments:
            if name not in known:
                return f"{tool.name} has no parameter {name}.{name_hint(name, known)}"
    missing = [name for name in tool.schema.get("required", ()) if name not in arguments]
    return f"{tool.name} needs {' and '.join(missing)}." if missing else None


def _wrong_values(tool: Tool, arguments: dict[str, Any]) -> str | None:
    if not tool.validate:
        return None
    import fastjsonschema

    try:
        _validator(json.dumps(tool.schema))(arguments)
    except fastjsonschema.JsonSchemaValueException as error:
        if error.rule in ("anyOf", "oneOf"):
            name = str(error.name).removeprefix("data.")
            return f"{name} must fit one of {json.dumps(error.rule_definition)}."
        return f"{error.message.removeprefix('data.')}."
    return None


@lru_cache(maxsize=256)
def _validator(schema: str) -> Callable[[Any], Any]:
    import fastjsonschema

    def refuse(url: str) -> None:
        raise ValueError(f"it refers to {url}, and must hold that definition itself")

    handlers = dict.fromkeys(("http", "https", "file", "ftp"), refuse)
    validator: Callable[[Any], Any] = fastjsonschema.compile(json.loads(schema), handlers, use_formats=False)
    return validator
