"""The steps before and after a job's own code. interpreter.js calls the public functions."""

import atexit
import gc
import marshal
import os
import sys
import time
from _frozen_importlib import _find_spec  # type: ignore[attr-defined]
from _frozen_importlib_external import MAGIC_NUMBER, SourceFileLoader, cache_from_source

from .kernel import call

_LIBRARY = os.path.dirname(os.path.dirname(__file__))
_SITE_PACKAGES = [f"{sys.prefix}/lib/python3.14/site-packages", f"{_LIBRARY}/site-packages"]

_imported_for_pytest: set[str] = set()
_kept: list[object] = []


def install() -> None:
    """Runs once, before any snapshot is taken."""
    from . import epoll, errors, machine, processes, threads  # noqa: F401

    # First in, last out: it runs after the job's own.
    atexit.register(_end)
    gc.freeze()


def adopt_bytecode() -> None:
    """Takes over what the app's own Python has compiled of the standard library."""
    try:
        saved = call("request", "bytecode", "{}")
    except OSError:
        return
    for zipped, (_, code) in marshal.loads(saved).items() if saved else ():
        source = zipped.replace("/lib/python314.zip", _LIBRARY, 1)
        is_amended = os.path.exists(source.replace(_LIBRARY, f"{_LIBRARY}/_sandbox/amendments"))
        if source != zipped and os.path.exists(source) and not is_amended:
            about = os.stat(source)
            header = b"".join(
                number.to_bytes(4, "little") for number in (0, int(about.st_mtime), about.st_size)
            )
            SourceFileLoader("", source).set_data(cache_from_source(source), MAGIC_NUMBER + header + code)


def import_pytest() -> None:
    """Imports what every run of pytest needs, for a snapshot, and reports the files that this has read."""
    before, path = set(sys.modules), sys.path[:]
    sys.path += _SITE_PACKAGES
    try:
        from .commands import pytest_imports  # noqa: F401
    except Exception:
        # The job will meet the same error, and show it.
        return
    finally:
        sys.path[:] = path
        _imported_for_pytest.update(sys.modules.keys() - before)
    files = tuple(filter(None, (getattr(module, "__file__", None) for module in sys.modules.values())))
    # An extension module has state outside of Python's memory.
    if not any(file.endswith(".so") for file in files):
        call("report", "sources", files)
    gc.collect()
    gc.freeze()


def begin() -> None:
    """Does the part of Python's start that depends on the job."""
    os.reload_environ()  # type: ignore[attr-defined]
    vars(sys)["_stdlib_dir"] = _LIBRARY
    sys.path_importer_cache.clear()
    if "random" in sys.modules:
        sys.modules["random"].seed()
    if "TZ" in os.environ:
        time.tzset()
    # So that what was printed is not lost when a time limit ends the process.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    if not sys.flags.ignore_environment and (folders := os.environ.get("PYTHONPATH")):
        sys.path[:0] = map(os.path.abspath, folders.split(":"))
    if not sys.flags.no_site:
        import site

        site.main()
        # The repository's own modules win over installed ones of the same name.
        first = next(
            (at for at, path in enumerate(sys.path) if path.endswith("/site-packages")), len(sys.path)
        )
        sys.path[first:] = sorted(sys.path[first:], key=lambda folder: not folder.startswith("/repository"))
    if _imported_for_pytest:
        _forget_shadowed_modules()


def _forget_shadowed_modules() -> None:
    """Undoes `import_pytest` if the job would find one of its packages elsewhere, as in the repository."""
    names = {name for name in _imported_for_pytest if name.partition(".")[0] not in sys.stdlib_module_names}
    path = sys.path[:]
    if sys.argv[0] == "-m":
        sys.path.insert(0, os.getcwd())
    found = {name: _find_spec(name, None) for name in names if "." not in name}
    sys.path[:] = path
    if any(
        spec and spec.origin != getattr(sys.modules[name], "__file__", None) for name, spec in found.items()
    ):
        for name in names:
            del sys.modules[name]


def _end() -> None:
    error = getattr(sys, "last_exc", None)
    # A program may put advice of its own in place of the error, as Django's manage.py does.
    if type(error) is ImportError:
        error = error.__context__
    if isinstance(error, ModuleNotFoundError) and error.name:
        call("report", "missing", error.name)
    call("abandon_threads")
    # Python is about to empty every module that it knows, while destructors may still need our locks.
    _kept.extend(sys.modules.pop(name) for name in list(sys.modules) if name.startswith("_sandbox."))
