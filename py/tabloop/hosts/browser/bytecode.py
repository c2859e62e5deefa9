"""Remembers every module that is compiled, because compiling is most of Pyodide's start.

The worker installs this file as `sitecustomize`, which Python runs before Pyodide's own imports, and keeps
`unsaved()` for the next visit. It is itself compiled at every start, so it is short and imports little.
"""

# ruff: noqa: PTH107, PTH110, PTH123

import marshal
import os
import sys
import zipimport
from _frozen_importlib_external import SourceFileLoader
from _imp import source_hash

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

_SAVED = "/lib/bytecode"
_ROOM_BYTES = 20_000_000

_modules: dict[str, tuple[bytes, bytes]] = {}
"""A stamp of the source, and the marshalled code, by path."""
_changed = False


def load() -> None:
    """Take the cache that the worker has put in place. With none, what a snapshot brought is unsaved."""
    global _modules, _changed
    _changed = not os.path.exists(_SAVED)
    if not _changed:
        with open(_SAVED, "rb") as file:
            _modules = marshal.loads(file.read())
        os.remove(_SAVED)


def unsaved() -> bytes | None:
    """The whole cache, if it has changed since the last call."""
    global _changed
    if not _changed:
        return None
    _changed = False
    # Every start reads all of it, so large packages that are loaded on use must not pile up in it.
    has_room = sum(len(code) for _, code in _modules.values()) < _ROOM_BYTES
    return marshal.dumps({path: entry for path, entry in _modules.items() if _worth_keeping(path, has_room)})


def _worth_keeping(path: str, has_room: bool) -> bool:
    """Whether to save this module's bytecode. Files of earlier releases are dropped."""
    if ".whl/" in path:
        return os.path.exists(path.partition(".whl/")[0] + ".whl")
    if "/tabloop/" in path:
        return os.path.exists(path)
    return has_room or "/site-packages/" not in path


def _code(loader: zipimport.zipimporter | SourceFileLoader, path: str, stamp: bytes) -> "CodeType":
    global _changed
    code: CodeType
    if (entry := _modules.get(path)) and entry[0] == stamp:
        code = marshal.loads(entry[1])
    else:
        code = compile(loader.get_data(path), path, "exec", dont_inherit=True)
        if path.startswith("/lib/"):
            _modules[path], _changed = (stamp, marshal.dumps(code)), True
    return code


def _file_code(self: SourceFileLoader, name: str) -> "CodeType":
    return _code(self, self.path, source_hash(0, self.get_data(self.path)))


def _zipped_code(self: zipimport.zipimporter, name: str) -> "CodeType":
    # No stamp: a wheel's version is in its path, and the cache is for one Pyodide only.
    return _code(self, _zipped_path(self, name), b"")


def _zipped_path(self: zipimport.zipimporter, name: str) -> str:
    """A zipped module's path. This replaces zipimport's method, which compiles it to find out."""
    ending = "/__init__.py" if self.is_package(name) else ".py"
    return f"{self.archive}/{self.prefix}{name.rpartition('.')[2]}{ending}"


if __name__ == "sitecustomize" and sys.platform == "emscripten":
    load()
    SourceFileLoader.get_code = _file_code
    zipimport.zipimporter.get_code = _zipped_code
    zipimport.zipimporter.get_filename = _zipped_path
