"""Checking JSON against a type, so that the types of events are the only description of them."""

from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

_hints = cache(get_type_hints)


def fits(value: object, shape: Any) -> bool:
    """Whether `value` is of the type `shape`. A `TypedDict` may have more fields than it lists."""
    origin, parts = get_origin(shape), get_args(shape)
    if is_typeddict(shape):
        return (
            isinstance(value, dict)
            and shape.__required_keys__ <= value.keys()
            and all(fits(value[name], part) for name, part in _hints(shape).items() if name in value)
        )
    if origin is Literal:
        return value in parts
    if origin in (Union, UnionType):
        return any(fits(value, part) for part in parts)
    if origin is list:
        return isinstance(value, list) and all(fits(item, parts[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(fits(item, parts[1]) for item in value.values())
    if shape is float:
        return type(value) in (int, float)
    return shape is Any or type(value) is (NoneType if shape is None else shape)
