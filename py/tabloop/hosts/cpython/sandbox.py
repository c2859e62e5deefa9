"""Commands as child processes in a temporary folder. They get no keys, but can do what the user can."""

import importlib.util
import os
import re
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tabloop.errors import TabloopError
from tabloop.hosts import guest
from tabloop.hosts.cpython.folder_copy import FolderCopy
from tabloop.hosts.cpython.git_server import install_git, serving_git
from tabloop.hosts.cpython.processes import inherited_environment, supervise
from tabloop.hosts.sandbox import Changed, Command, Files, Outcome

_HOMES = ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP")
# Toolchains look for themselves under the home folder, which the child does not get.
_TOOLCHAINS = {
    "RUSTUP_HOME": ".rustup",
    "PYENV_ROOT": ".pyenv",
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
}
_SOURCE_FOLDERS = ("src", "lib", "py", "python")


class ChildProcesses:
    """The `Sandbox` of CPython."""

    is_lost = False

    def __init__(self) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix="tabloop-", ignore_cleanup_errors=True)
        self._scratch = Path(self._temporary.name).resolve()
        self._copy = FolderCopy(self._scratch / "repository")
        (self._scratch / "home").mkdir()
        # A copy is run: its folder goes on sys.path, where our http.py would hide the standard one.
        shutil.copyfile(guest.__file__, self._scratch / "script.py")
        install_git(self._scratch)

    async def update(self, written: Files, deleted: Sequence[str]) -> None:
        with self._explained():
            self._copy.update(written, deleted)

    async def run(self, command: Command) -> Outcome:
        env = self._environment()
        program, *arguments = command.argv
        if program == "run_python":
            program, arguments = "python", [str(self._scratch / "script.py")]
        found = _python() if program == "python" else shutil.which(program, path=env["PATH"])
        if not found:
            raise TabloopError(f"{program} is not installed, or not on PATH.")
        with self._explained():
            async with serving_git(self._scratch, command.requests.get("git")):
                return await supervise(
                    [found, *arguments],
                    cwd=self._copy.root,
                    env=env,
                    seconds=command.seconds,
                    input=command.input,
                    on_output=command.on_output,
                )

    async def changes(self, *, settle: bool = True) -> dict[str, Changed | None]:
        with self._explained():
            return self._copy.changes(settle)

    async def read(self, paths: Sequence[str]) -> list[bytes]:
        with self._explained():
            return [self._copy.read(path) for path in paths]

    def close(self) -> None:
        self.is_lost = True
        self._temporary.cleanup()

    def _environment(self) -> dict[str, str]:
        root = self._copy.root
        folders = [root / name for name in _SOURCE_FOLDERS]
        # In front, so that the copy wins over an installed version of the same project.
        sources = [root, *(each for each in folders if each.is_dir() and not (each / "__init__.py").exists())]
        own = [self._scratch / "bin", root / "node_modules/.bin", Path(_python()).parent]
        toolchains = {name: Path.home() / folder for name, folder in _TOOLCHAINS.items()}
        return {
            **{name: str(folder) for name, folder in toolchains.items() if folder.is_dir()},
            **inherited_environment("VIRTUAL_ENV", "JAVA_HOME", *_TOOLCHAINS),
            **dict.fromkeys(_HOMES, str(self._scratch / "home")),
            "PATH": os.pathsep.join([*map(str, own), os.environ.get("PATH", os.defpath)]),
            "PYTHONPATH": os.pathsep.join(map(str, [*sources, self._installed(), *_pytest_folder()])),
            # Bytecode would go stale after an edit of the same size within a second.
            **dict.fromkeys(("PYTHONUTF8", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"), "1"),
            "MPLBACKEND": "Agg",
            "COLUMNS": "120",
        }

    def _installed(self) -> Path:
        """A folder with package metadata for the project, since many look up their own version on import."""
        installed = self._scratch / "installed"
        with suppress(OSError, ValueError, LookupError, TypeError):  # The project's file may be broken.
            project = tomllib.loads((self._copy.root / "pyproject.toml").read_text("utf-8-sig"))["project"]
            name, version = project["name"], project.get("version", "0")
            folder = installed / f"{re.sub(r'[^A-Za-z0-9]+', '_', name)}-0.dist-info"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        return installed

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.close()
            raise TabloopError(
                f"The copy of the repository is unusable, and is made anew: {error}"
            ) from error


def _python() -> str:
    """The interpreter to run: the active virtual environment's, which has the project's dependencies."""
    active = os.environ.get("VIRTUAL_ENV")
    found = active and shutil.which("python", path=Path(active, "Scripts" if os.name == "nt" else "bin"))
    return found or sys.executable


def _pytest_folder() -> list[Path]:
    """The folder that holds our pytest, if the active environment has none of its own."""
    active, spec = os.environ.get("VIRTUAL_ENV"), importlib.util.find_spec("pytest")
    if not (active and spec and spec.origin) or any(Path(active).glob("[Ll]ib/**/site-packages/pytest")):
        return []
    return [Path(spec.origin).parent.parent]
