"""The way from Python to the sandbox, and the means to put our functions in place of CPython's."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any, TypeVar

    _T = TypeVar("_T")

call: "Callable[..., Any]" = vars(sys).pop("_call")
"""Calls a function of calls.js by name. It takes tuples, text and numbers, and may block or raise OSError."""


class _Builtin(staticmethod):  # type: ignore[type-arg]
    """Like a function in C, it does not become a method in a class, and it is pickled by name."""

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<built-in function {self.__name__}>"


def provide(*modules: "ModuleType") -> "Callable[[_T], _T]":
    """Puts the decorated function or class into the modules, under its own name."""

    def decorate(thing: "Any") -> "Any":
        thing.__module__ = modules[0].__name__
        provided = thing if isinstance(thing, type) else _Builtin(thing)
        for module in modules:
            setattr(module, thing.__name__, provided)
        return thing

    return decorate
