"""Checking a call's arguments, with errors that tell a model how to put them right."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache
from typing import Any

from tabloop.errors import TabloopError, did_you_mean
from tabloop.tools.base import Tool

_DECODED_TYPES = {"object": dict, "array": list, "integer": int, "number": (int, float), "boolean": bool}


def name_hint(name: str, known: Collection[str]) -> str:
    """Suggest the closest known name, or else the first that contains `name`."""
    containing = [other for other in known if name and name in other]
    return did_you_mean(name, known) or did_you_mean(name, containing[:1], cutoff=0)


def checked_arguments(tool: Tool, params: dict[str, Any]) -> dict[str, Any]:
    """A copy of `params` that fits the tool's schema."""
    try:
        arguments: dict[str, Any] = _conform(params, tool.schema)
        problem = _wrong_names(tool, arguments) or _wrong_values(tool, arguments)
    except Exception as error:  # The validator meets a faulty schema with errors of every type.
        raise TabloopError(
            f"{tool.name} cannot be used, because its schema is not valid JSON Schema ({error}). "
            "No other arguments will help: tell the user."
        ) from error
    if problem:
        required = tool.schema.get("required", ())
        names = (name if name in required else f"{name}?" for name in tool.schema.get("properties", ()))
        raise TabloopError(f"{problem} Call it again as {tool.name}({', '.join(names)}).")
    return arguments


def _conform(value: Any, schema: Any) -> Any:
    """Undo habits of models: JSON encoded twice, 2.0 for 2, and null for what they mean to leave out."""
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(value, str) and (wanted := _DECODED_TYPES.get(str(schema.get("type")))):
        with suppress(ValueError, RecursionError):
            if isinstance(decoded := json.loads(value), wanted):  # type: ignore[arg-type]
                value = decoded
    if isinstance(value, float) and value.is_integer() and schema.get("type") == "integer":
        return int(value)
    if isinstance(value, list):
        return [_conform(item, schema.get("items")) for item in value]
    if isinstance(value, dict):
        properties, required = schema.get("properties", {}), schema.get("required", ())
        return {
            name: _conform(item, properties.get(name))
            for name, item in value.items()
            if item is not None
            or name in required
            or name not in properties
            or "null" in str(properties[name])
        }
    return value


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
