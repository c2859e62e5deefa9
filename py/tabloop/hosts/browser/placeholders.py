"""Empty modules that let a library be imported without a dependency that it will not use here."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


class _Anything(type):
    """A class with every attribute, each such a class too: enough to subclass, catch or annotate with."""

    def __getattr__(cls, name: str) -> Any:
        return _attribute(name)

    def __iter__(cls) -> Iterator[Any]:
        return iter(())


def _attribute(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return _Anything(name, (Exception,), {"__init__": lambda *arguments, **options: None})


class _Finder(MetaPathFinder, Loader):
    def __init__(self, packages: set[str]) -> None:
        self._packages = packages

    def covers(self, name: str) -> bool:
        return name.partition(".")[0] in self._packages

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if self.covers(name) else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(__getattr__=_attribute, __version__="0")


@contextmanager
def placeholders(*packages: str) -> Iterator[None]:
    """Let the missing `packages` be imported as stubs inside the block.

    The stubs are removed afterwards, so that a page can still install the real packages.
    """
    finder = _Finder({name for name in packages if find_spec(name) is None})
    sys.meta_path.append(finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for name in list(filter(finder.covers, sys.modules)):
            del sys.modules[name]
