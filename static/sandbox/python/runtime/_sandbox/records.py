"""Named tuples like those that C modules define."""

from collections import namedtuple
from typing import Any


def record(name: str, fields: str) -> Any:
    """A class that is called with one sequence. `name` includes the module's."""
    module, _, own_name = name.partition(".")
    methods = {"__new__": tuple.__new__, "__getnewargs__": lambda self: (tuple(self),), "__module__": module}
    return type(own_name, (namedtuple(own_name, fields),), methods)
