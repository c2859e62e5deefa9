"""`@tool`: a typed function and its docstring become a tool."""

import inspect
import re
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, Union, overload

from tabloop.errors import TabloopError
from tabloop.tools.base import Tool

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...


@overload
def tool(
    *, read_only: bool = False, needs_approval: bool = False, replayable: bool = False
) -> Callable[[Callable[..., Any]], Tool]: ...


def tool(function: Callable[..., Any] | None = None, /, **flags: bool) -> Any:
    """Describe parameters in the docstring's `Args:` section, or with `Annotated[int, "text"]`."""

    def build(function: Callable[..., Any]) -> Tool:
        description, _, args = (inspect.getdoc(function) or "").partition("\nArgs:\n")
        schema = _parameters(function, _descriptions(args))
        return Tool(
            function.__name__, description.strip(), schema, lambda params: function(**params), **flags
        )

    return build(function) if function else build


def _descriptions(args_section: str) -> dict[str, str]:
    section = inspect.cleandoc("\n" + re.split(r"\n(?=\S)", args_section)[0])
    entries = re.findall(r"^(\w+)(?: \(.*?\))?:(.*(?:\n\s+.*)*)", section, re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}


def _parameters(function: Callable[..., Any], descriptions: Mapping[str, str]) -> dict[str, Any]:
    hints = typing.get_type_hints(function, include_extras=True)
    properties, required = {}, []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TabloopError(
                f"A model cannot pass {parameter} to {function.__name__}. Use named parameters."
            )
        optional = parameter.default is not parameter.empty
        properties[name] = _schema(hints.get(name, Any), keep_null=not optional)
        if name in descriptions:
            properties[name]["description"] = descriptions[name]
        if not optional:
            required.append(name)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _schema(hint: Any, keep_null: bool = True) -> dict[str, Any]:
    kind, args = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind is Any:
        return {}
    if kind is Annotated:
        notes = [note for note in args[1:] if isinstance(note, str)]
        return _schema(args[0], keep_null) | ({"description": notes[0]} if notes else {})
    if kind in _JSON_TYPES:
        return {"type": _JSON_TYPES[kind]}
    if kind is Literal:
        kinds = {type(arg) for arg in args}
        return (_schema(kinds.pop()) if len(kinds) == 1 else {}) | {"enum": list(args)}
    if kind in (Union, types.UnionType):
        options = [_schema(arg) for arg in args if keep_null or arg is not type(None)]
        return options[0] if len(options) == 1 else {"anyOf": options}
    if kind in (list, Sequence):
        return {"type": "array", "items": _schema(args[0] if args else Any)}
    if typing.is_typeddict(kind):
        fields = typing.get_type_hints(kind)
        properties = {name: _schema(field) for name, field in fields.items()}
        return {"type": "object", "properties": properties, "required": sorted(kind.__required_keys__)}
    if kind in (dict, Mapping):
        return {"type": "object"}
    raise TabloopError(
        f"@tool has no JSON Schema for {hint!r}. Use str, int, float, bool, Literal, list, dict "
        "or a TypedDict, or write the schema yourself with Tool(...)."
    )
