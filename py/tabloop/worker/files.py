"""The file system behind static/api/files.js."""

from typing import Any, NotRequired, TypedDict

from tabloop.fs import FileSystem, open_file_system
from tabloop.fs.search import Matches
from tabloop.worker.dispatch import call_page, operation, shared_scope


class Handle(TypedDict):
    id: int
    config: dict[str, str]
    seen: NotRequired[dict[str, str]]


_open: dict[int, FileSystem] = {}


def file_system(handle: Handle) -> FileSystem:
    """The one object that a page's handle names. It is made on first use, and again after a restart."""
    if handle["id"] not in _open:
        _open[handle["id"]] = fs = open_file_system(handle["config"])
        fs._restore_seen({key: record.encode() for key, record in handle.get("seen", {}).items()})
    return _open[handle["id"]]


@operation
async def use(handle: Handle, method: str, args: list[Any], options: dict[str, Any]) -> dict[str, Any]:
    fs = file_system(handle)
    value = await getattr(fs, method)(*args, **options)
    if isinstance(value, Matches):
        value = {"matches": value, "skipped": value.skipped}
    return _reply(fs, value)


@operation
async def transaction(handle: Handle, message: str) -> dict[str, Any]:
    fs = file_system(handle)
    async with fs.transaction(message):
        with shared_scope() as scope:
            await call_page("run", scope)
    return _reply(fs)


@operation
def release(id: int) -> None:
    _open.pop(id, None)


def _reply(fs: FileSystem, value: object = None) -> dict[str, Any]:
    seen = {key: record and record.decode() for key, record in fs._take_seen().items()}
    return {"value": value, "branch": fs.branch, "head": fs.head, "seen": seen}
