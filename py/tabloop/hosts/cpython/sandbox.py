"""Code in a child process. It is not handed the keys, but it can do whatever the user can."""

import importlib.util
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tabloop.errors import TabloopError
from tabloop.hosts import guest
from tabloop.hosts.cpython.processes import inherited_environment, supervise
from tabloop.hosts.sandbox import Execution, Outcome

_HOMES = ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP")


class ChildProcess:
    """The `Sandbox` of CPython."""

    isolated = False
    packages = None

    async def run(self, execution: Execution) -> Outcome:
        with tempfile.TemporaryDirectory(prefix="tabloop-", ignore_cleanup_errors=True) as folder:
            try:
                return await _run(execution, Path(folder).resolve())
            except OSError as error:
                raise TabloopError(f"The code's copy of the repository is unusable: {error}") from error


async def _run(execution: Execution, scratch: Path) -> Outcome:
    root, home, request_file = scratch / "repository", scratch / "home", scratch / "request.json"
    copy = guest.Copy(root, execution.files)
    home.mkdir()
    request_file.write_text(
        json.dumps(
            {"program": execution.program, "seconds": execution.seconds, "pytest_folder": _pytest_folder()}
        )
    )
    # Run a copy of the script: its folder goes on sys.path, where our http.py would hide the standard one.
    script = shutil.copyfile(guest.__file__, scratch / "tabloop-guest.py")
    env = inherited_environment("VIRTUAL_ENV") | dict.fromkeys(_HOMES, str(home)) | {"PYTHONUTF8": "1"}
    command = (_python(), "-u", str(script), str(request_file))
    output, status = await supervise(command, cwd=root, env=env, seconds=execution.seconds)
    if status is None:
        return Outcome(output, None)
    return Outcome(output, status, *copy.changes())


def _python() -> str:
    """The interpreter to run: the active virtual environment's, which has the project's dependencies."""
    active = os.environ.get("VIRTUAL_ENV")
    found = active and shutil.which("python", path=Path(active, "Scripts" if os.name == "nt" else "bin"))
    return found or sys.executable


def _pytest_folder() -> str:
    """The folder that holds our pytest, for an environment that has none of its own."""
    spec = importlib.util.find_spec("pytest")
    return str(Path(spec.origin).parent.parent) if spec and spec.origin else ""
