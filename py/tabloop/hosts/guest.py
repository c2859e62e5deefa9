"""What happens inside the sandbox, on either host. It is sent there alone, so it imports nothing of ours."""

from __future__ import annotations  # A project's own environment may have an older Python.

import ast
import base64
import faulthandler
import importlib.util
import io
import json
import linecache
import marshal
import os
import re
import site
import stat
import sys
import traceback
import types
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

Files = dict[str, tuple[str, bytes]]
"""Git's mode and the content, by path."""

_Found = dict[str, os.stat_result]

FILE, EXECUTABLE, SYMLINK = "100644", "100755", "120000"
MAX_WRITTEN_FILES, MAX_WRITTEN_BYTES = 2_000, 50_000_000

_CACHES = {
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"),
    *(".git", ".venv", ".tox", "node_modules"),
}
_SOURCE_FOLDERS = ("src", "lib", "py", "python")
_SCRIPT = "<run_python>"


class Changes(NamedTuple):
    """What code did to its files. `Outcome` describes each field."""

    written: Files
    deleted: list[str]
    refused: list[str]
    moved: dict[str, str]


class Copy:
    """The given files, written to a new folder for code to work on."""

    def __init__(self, root: Path, files: Files) -> None:
        self._root, self._given = root, files
        self._folders = {folder for path in files for folder in _parents(path)}
        self._by_inode: dict[int, str] = {}
        root.mkdir()
        # Links go last, so that no file is written through one.
        for path, (mode, data) in sorted(files.items(), key=lambda item: item[1][0] == SYMLINK):
            target = root / path
            if not target.resolve().is_relative_to(root):
                raise OSError(f"{path} lies outside the repository")
            target.parent.mkdir(parents=True, exist_ok=True)
            if mode == SYMLINK and os.name != "nt":  # On Windows it is a plain file, as git leaves it.
                target.symlink_to(os.fsdecode(data))
            else:
                target.write_bytes(data)
                target.chmod(0o755 if mode == EXECUTABLE else 0o644)
            self._by_inode[target.lstat().st_ino] = path

    def changes(self) -> Changes:
        """Compare the folder with what was given."""
        given = self._given
        caches: list[str] = []
        found = dict(self._walk("", caches))
        changed = {path: info for path, info in found.items() if not self._holds(path, info, path)}
        gone = given.keys() - found.keys()
        cached = {path: info for each in caches for path, info in self._walk(each)} if gone else {}
        moved = self._moves(changed, cached, gone)
        gone -= set(moved.values())
        for path, info in cached.items():
            origin = self._by_inode.get(info.st_ino, "")
            if origin in gone and _name(origin) == _name(path):  # moved into a cache, and edited there
                changed[path] = info

        edited = {path for path in changed if path in given}
        rules = {path: data for path, (_, data) in given.items() if _name(path) == ".gitignore"}
        is_junk = _junk_test({} if any(_name(p) == ".gitignore" for p in [*edited, *gone]) else rules)
        junk = {path for path in changed if path not in given and is_junk(path)}
        written: Files = {}
        unwritten = {}
        room = MAX_WRITTEN_BYTES
        for path in sorted(changed.keys() - moved.keys(), key=lambda path: (path in junk, path)):
            info = changed[path]
            fits = stat.S_ISREG(info.st_mode) and info.st_size <= room and len(written) < MAX_WRITTEN_FILES
            if fits and (file := self._read(path, info)):
                written[path] = (given[path][0] if os.name == "nt" and path in given else file[0]), file[1]
                room -= info.st_size
            else:
                unwritten[path] = info
        # What did not fit may have come from a path that now holds something else, as when logs rotate.
        moved.update(self._moves(unwritten, {}, edited))
        return Changes(written, sorted(gone), sorted(unwritten.keys() - moved.keys() - junk), moved)

    def _walk(self, start: str, caches: list[str] | None = None) -> Iterator[tuple[str, os.stat_result]]:
        """Everything but folders, from `start` down. Given `caches`, new caches go there instead."""
        waiting = [start]
        while waiting:
            path = waiting.pop()
            if caches is not None and _is_cache(path) and not (path in self._given or path in self._folders):
                caches.append(path)
            elif stat.S_ISDIR((info := (self._root / path).lstat()).st_mode):
                prefix = path and path + "/"
                waiting += sorted(
                    (prefix + each.name for each in (self._root / path).iterdir()), reverse=True
                )
            else:
                yield path, info

    def _moves(self, changed: _Found, cached: _Found, sources: set[str]) -> dict[str, str]:
        """Pair found files with the `sources` whose content they hold, each source at most once."""
        moved: dict[str, str] = {}
        sources = set(sources)
        found = {**changed, **cached}
        for path, info in found.items():
            origin = self._by_inode.get(info.st_ino, "")
            if origin in sources and origin != path and self._holds(path, info, origin):
                moved[path] = origin
                sources.remove(origin)
        # The rest were copied, and the original then removed.
        by_content: dict[tuple[str, bytes], list[str]] = {}
        for source in sorted(sources, reverse=True):
            by_content.setdefault(self._given[source], []).append(source)
        sizes = {len(data) for _, data in by_content}
        for path, info in found.items():
            if path not in moved and info.st_size in sizes and (info.st_size or path in changed):
                file = self._read(path, info)
                if file and by_content.get(file):
                    moved[path] = by_content[file].pop()
        return moved

    def _holds(self, path: str, info: os.stat_result, source: str) -> bool:
        """Whether `path` now has the mode and content that `source` was given with."""
        if source not in self._given:
            return False
        mode, data = self._given[source]
        file = self._read(path, info) if info.st_size == len(data) or mode == SYMLINK else None
        return file is not None and file[1] == data and (file[0] == mode or os.name == "nt")

    def _read(self, path: str, info: os.stat_result) -> tuple[str, bytes] | None:
        """None for a pipe, a device, or a file that cannot be read."""
        with suppress(OSError):
            if stat.S_ISLNK(info.st_mode):
                return SYMLINK, os.fsencode(os.readlink(self._root / path))  # noqa: PTH115 - Path tidies it
            if stat.S_ISREG(info.st_mode):
                return EXECUTABLE if info.st_mode & stat.S_IXUSR else FILE, (self._root / path).read_bytes()
        return None


def _junk_test(rules: dict[str, bytes]) -> Callable[[str], bool]:
    """A test for lying in a folder that a `.gitignore` names outright, and that no `!` line may bring back.

    pathspec is not in the sandbox, so wildcards are left to the caller.
    """
    anywhere, exactly, exceptions = set(), set(), set()
    for path, data in rules.items():
        above = path[: -len(".gitignore")]
        for line in data.decode("utf-8-sig", "replace").splitlines():
            line = line.rstrip(" ")
            if line.startswith("!"):
                exceptions.add(_name(line[1:].rstrip("/")))
            elif not re.search(r"^#|[*?[\\]", line) and (line := line.rstrip("/")):
                if "/" in line:
                    exactly.add(above + line.lstrip("/"))
                else:
                    anywhere.add((above, line))

    @cache
    def is_ignored(folder: str) -> bool:
        name, aboves = _name(folder), ["", *(each + "/" for each in _parents(folder))]
        named = folder in exactly or any((above, name) in anywhere for above in aboves)
        return named and not any(fnmatchcase(name, each) for each in exceptions)

    return lambda path: any(map(is_ignored, _parents(path)))


def _is_cache(path: str) -> bool:
    return _name(path) in _CACHES or path.endswith((".pyc", ".egg-info"))


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def execute(root: Path, program: str | list[str]) -> int:
    """Run Python source, or pytest with these arguments, in `root`. Returns the exit status."""
    os.chdir(root)
    # In front, so that the copy wins over an installed version of the same project.
    folders = [root / name for name in _SOURCE_FOLDERS]
    sources = [str(root), *(str(f) for f in folders if f.is_dir() and not (f / "__init__.py").exists())]
    sys.path[:0] = sources
    with suppress(Exception):  # The project's file may be missing or broken in any way.
        _declare_installed(root)
    os.environ.update(PYTHONPATH=os.pathsep.join(sources), MPLBACKEND="Agg", COLUMNS="120")
    sys.dont_write_bytecode = True
    try:
        return _run_source(program) if isinstance(program, str) else _run_pytest(program)
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != _SCRIPT and isinstance(program, str):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
    return 1


def _declare_installed(root: Path) -> None:
    """Write package metadata for the project, since many look up their own version on import."""
    import tomllib

    project = tomllib.loads((root / "pyproject.toml").read_text("utf-8-sig"))["project"]
    name, version = project["name"], project.get("version", "0")
    folder = root.with_name("installed") / f"{re.sub(r'[^A-Za-z0-9]+', '_', name)}-0.dist-info"
    folder.mkdir(parents=True)
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    sys.path.append(str(folder.parent))


def _run_source(source: str) -> int:
    """Run `source` as a script, and print a final expression's value, as models expect of a notebook."""
    linecache.cache[_SCRIPT] = (len(source), None, source.splitlines(keepends=True), _SCRIPT)
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    sys.argv = [_SCRIPT]
    tree = ast.parse(source, _SCRIPT)
    last = [tree.body.pop()] if tree.body and isinstance(tree.body[-1], ast.Expr) else []
    exec(compile(tree, _SCRIPT, "exec"), vars(script))
    if last:
        exec(compile(ast.Interactive(last), _SCRIPT, "single"), vars(script))
    return 0


def _run_pytest(arguments: list[str]) -> int:
    import pytest

    sys.argv = ["pytest", "-q", "--tb=short", "--color=no", *arguments]
    return int(pytest.main(sys.argv[1:]))


def prepare_frame(pinned: Any, for_pytest: bool) -> bytes | None:
    """Add pytest, before anything untrusted is here. Returns what was compiled, for the next frame."""
    for name, wheel in pinned:
        Path("/lib", name).write_bytes(wheel.to_bytes())
        sys.path.append(f"/lib/{name}")
    if for_pytest:
        from _pytest.config import default_plugins

        for name in ("pytest", "pdb", *(f"_pytest.{plugin}" for plugin in default_plugins)):
            importlib.import_module(name)
    compiled: bytes | None = sys.modules["sitecustomize"].unsaved()
    return compiled


def in_frame(payload: Any) -> str:
    """The entry in the tab. Returns the outcome as JSON."""
    files, program, archives = marshal.loads(payload.to_bytes())
    for name, data in archives.items():
        # What is not a wheel is a shared library from Pyodide's own packages.
        folder = site.getsitepackages()[0] if name.endswith(".whl") else "/usr/lib"
        zipfile.ZipFile(io.BytesIO(data)).extractall(folder)
    importlib.invalidate_caches()
    root = Path("/repository")
    copy = Copy(root, files)
    status = execute(root, program)
    changes = copy.changes()
    encoded = {
        path: (mode, base64.b64encode(data).decode()) for path, (mode, data) in changes.written.items()
    }
    return json.dumps({**changes._asdict(), "written": encoded, "status": status})


def _in_child_process(request_file: str) -> int:
    request = json.loads(Path(request_file).read_bytes())
    if not importlib.util.find_spec("pytest"):
        sys.path.append(request["pytest_folder"])
    # The parent keeps the time limit. This is for when the parent has been killed.
    faulthandler.dump_traceback_later(request["seconds"] + 5, exit=True)
    return execute(Path.cwd(), request["program"])


if __name__ == "__main__":
    sys.exit(_in_child_process(sys.argv[1]))
