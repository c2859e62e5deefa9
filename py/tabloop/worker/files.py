"""The file systems behind static/api/files.js."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NotRequired, TypedDict

from tabloop.errors import TabloopError
from tabloop.fs import FileSystem, open_file_system
from tabloop.fs.content import Version
from tabloop.worker.dispatch import call_page, shared_scope
from tabloop.worker.exposed import FILE_METHODS


class FilesHandle(TypedDict):
    """Names a file system, and holds what it takes to make it again after a restart."""

    id: NotRequired[int]
    """Absent where the page has only a config, and no object that must stay the same."""
    config: dict[str, str]
    seen: NotRequired[dict[str, str]]


_open: dict[int, FileSystem] = {}
_lent: ContextVar[FileSystem] = ContextVar("lent")


def file_system(handle: FilesHandle) -> FileSystem:
    """The one object that a page's handle names. It is made on first use, and again after a restart."""
    if "id" not in handle:
        return open_file_system(handle["config"])
    if handle["id"] not in _open:
        _open[handle["id"]] = fs = open_file_system(handle["config"])
        fs.own_reads.merge_bases.update(
            {path: Version.parse(id) for path, id in handle.get("seen", {}).items()}
        )
    return _open[handle["id"]]


async def call(
    handle: FilesHandle | None,
    method: str,
    args: Sequence[Any] = (),
    options: dict[str, Any] | None = None,
    functions: Sequence[str] = (),
) -> dict[str, Any]:
    """Call a method of the handle's file system or, with no handle, of the one lent to the call's scope.

    `functions` names the options that are functions on the page.
    """
    if method not in FILE_METHODS:
        raise TabloopError(f"A file system has no method {method}.")
    fs = file_system(handle) if handle else _lent.get()
    result = getattr(fs, method)(
        *args, **options or {}, **{name: partial(call_page, name) for name in functions}
    )
    value = await (run_block(result) if isinstance(result, AbstractAsyncContextManager) else result)
    seen = (
        {path: each and each.id for path, each in fs.own_reads.merge_bases.take_changed().items()}
        if handle
        else {}
    )
    return {"value": _as_data(method, value), "state": _state(fs), "seen": seen}


def release(id: int) -> None:
    _open.pop(id, None)


async def run_block(block: AbstractAsyncContextManager[FileSystem]) -> None:
    """Run the page's function as the body of `async with block as fs`."""
    async with block as fs:
        with lend(fs) as loan:
            await call_page("block", loan)


@contextmanager
def lend(fs: FileSystem | None) -> Iterator[dict[str, Any]]:
    """Let the page use `fs` as the code here would: its writes join the same run or transaction."""
    token = fs and _lent.set(fs)
    try:
        with shared_scope() as scope:
            yield {"scope": scope, "state": fs and _state(fs)}
    finally:
        if token:
            _lent.reset(token)


def _state(fs: FileSystem) -> dict[str, Any]:
    return {"branch": fs.branch, "head": fs.head, "location": fs.location}


def _as_data(method: str, value: Any) -> Any:
    """Spell out the results that would lose something as JSON."""
    match method:
        case "search_code":
            return {"matches": value, "skipped": value.skipped}
        case "entries":
            return {path: entry._asdict() for path, entry in value.items()}
        case "read_many":
            return {
                path: {"kind": each.kind, "message": str(each)} if isinstance(each, TabloopError) else each
                for path, each in value.items()
            }
    return value
