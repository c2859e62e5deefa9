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
from contextlib import suppress
from pathlib import Path
from typing import Any

Files = dict[str, tuple[str, bytes]]
"""Git's mode and the content, by path."""

FILE, EXECUTABLE, SYMLINK = "100644", "100755", "120000"
MAX_WRITTEN_FILES, MAX_WRITTEN_BYTES = 2_000, 50_000_000

_CACHES = {
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"),
    *(".git", ".venv", ".tox", "node_modules"),
}
_SOURCE_FOLDERS = ("src", "lib", "py", "python")
_SCRIPT = "<run_python>"


def write_files(root: Path, files: Files) -> None:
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


def find_changes(root: Path, before: Files) -> tuple[Files, list[str], list[str]]:
    """What was written, what was deleted, and the paths that cannot be brought back."""
    written: Files = {}
    refused: list[str] = []
    room = MAX_WRITTEN_BYTES
    present = list(_paths(root))
    for path in present:
        target, old = root / path, before.get(path)
        info = target.lstat()
        if stat.S_ISLNK(info.st_mode) and old == (SYMLINK, os.fsencode(target.readlink())):
            continue
        if not stat.S_ISREG(info.st_mode) or info.st_size > max(room, len(old[1]) if old else 0):
            refused.append(path)
            continue
        mode = EXECUTABLE if info.st_mode & stat.S_IXUSR else FILE
        new = (old[0] if old and os.name == "nt" else mode), target.read_bytes()
        if new == old:
            continue
        if info.st_size > room or len(written) == MAX_WRITTEN_FILES:
            refused.append(path)
        else:
            written[path] = new
            room -= info.st_size
    gone = before.keys() - present
    return written, sorted(path for path in gone if not any(map(_is_cache, path.split("/")))), refused


def _paths(folder: Path, prefix: str = "") -> list[str]:
    found = []
    for entry in sorted(folder.iterdir()):
        if _is_cache(entry.name):
            continue
        if entry.is_dir() and not entry.is_symlink():
            found += _paths(entry, f"{prefix}{entry.name}/")
        else:
            found.append(prefix + entry.name)
    return found


def _is_cache(name: str) -> bool:
    return name in _CACHES or name.endswith((".pyc", ".egg-info"))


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
    """Many packages ask `importlib.metadata` for their own version as they are imported."""
    import tomllib

    project = tomllib.loads((root / "pyproject.toml").read_text("utf-8-sig"))["project"]
    name, version = project["name"], project.get("version", "0")
    folder = root.with_name("installed") / f"{re.sub(r'[^A-Za-z0-9]+', '_', name)}-0.dist-info"
    folder.mkdir(parents=True)
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    sys.path.append(str(folder.parent))


def _run_source(source: str) -> int:
    """As a script, but a last expression prints its value: models expect that of a notebook."""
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


def in_frame(job: Any) -> str:
    """The entry in the tab. Returns the outcome as JSON."""
    files, program, archives = marshal.loads(job.to_bytes())
    for name, data in archives.items():
        # What is not a wheel is a shared library from Pyodide's own packages.
        folder = site.getsitepackages()[0] if name.endswith(".whl") else "/usr/lib"
        zipfile.ZipFile(io.BytesIO(data)).extractall(folder)
    importlib.invalidate_caches()
    root = Path("/repository")
    write_files(root, files)
    status = execute(root, program)
    written, deleted, refused = find_changes(root, files)
    encoded = {path: (mode, base64.b64encode(data).decode()) for path, (mode, data) in written.items()}
    return json.dumps({"status": status, "written": encoded, "deleted": deleted, "refused": refused})


def _in_child_process(job_file: str) -> int:
    job = json.loads(Path(job_file).read_bytes())
    if not importlib.util.find_spec("pytest"):
        sys.path.append(job["pytest_folder"])
    # The parent keeps the time limit. This is for when the parent has been killed.
    faulthandler.dump_traceback_later(job["seconds"] + 5, exit=True)
    return execute(Path.cwd(), job["program"])


if __name__ == "__main__":
    sys.exit(_in_child_process(sys.argv[1]))
