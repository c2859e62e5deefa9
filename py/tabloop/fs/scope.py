"""Which stage a write goes into. A context variable carries it, so tasks started inside a block share it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Literal

from tabloop.errors import TabloopError
from tabloop.fs.draft import Staged
from tabloop.fs.stage import Stage

_scopes: ContextVar[Mapping[object, "Scope"]] = ContextVar("scopes", default=MappingProxyType({}))


@dataclass
class Scope:
    """A run, or a transaction at any depth."""

    stage: Stage
    outer: "Scope | None" = None
    state: Literal["open", "ended", "failed"] = "open"
    _before: dict[str, Staged | None] = field(default_factory=dict)

    def put(self, changes: Mapping[str, Staged]) -> None:
        scope: Scope | None = self
        while scope:
            if scope.state == "failed" or (scope.state == "ended" and not scope.outer):
                raise TabloopError(
                    "This write came after its transaction was over, so it was not made. "
                    "Await every write inside the transaction."
                )
            if scope.outer:
                for path in changes:
                    scope._before.setdefault(path, self.stage.files.get(path))
            scope = scope.outer
        for path, staged in changes.items():
            self.stage.stage(path, staged)

    def roll_back(self) -> None:
        self.state = "failed"
        for path, staged in self._before.items():
            self.stage.stage(path, staged)


def current_scope(owner: object) -> Scope | None:
    """A task that outlives a transaction falls back to what surrounded it, unless the transaction failed."""
    scope = _scopes.get().get(owner)
    while scope and scope.state == "ended":
        scope = scope.outer
    return scope


@contextmanager
def bound(owner: object, scope: Scope) -> Iterator[None]:
    before = _scopes.get()
    _scopes.set({**before, owner: scope})
    try:
        yield
    finally:
        _scopes.set(before)  # not reset(), which fails when a generator is closed from another task
