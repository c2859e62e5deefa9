"""Making a wheel of a source package, with its own build backend. There is no compiler."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sandbox_pip import InstallError
from sandbox_pip.index import IndexFile
from sandbox_pip.requirements import applicable, name_of
from sandbox_pip.resolve import PackageChooser
from sandbox_pip.settings import dig, lines, read_toml
from sandbox_pip.wheels import SiteFolder

_BACKENDS = SiteFolder.apart(Path("/var/cache/pip/backends"))
_CALL_BACKEND = Path(__file__).parent.with_name("call_backend.py")

# Build tools that are only ever used to compile.
_COMPILING = {"maturin", "meson-python", "scikit-build", "scikit-build-core", "setuptools-rust", "cffi"}
_COMPILER_SIGNS = re.compile(r"(?i)'(g?cc|[cg]\+\+|cargo|cmake|make)'|compiler|cython|\.(c|cpp|pyx)\b")

_building: set[str] = set()


def is_compiled(source: Path) -> bool:
    """Whether the project in `source` is built with a tool that can only compile."""
    tools = lines(dig(read_toml(source / "pyproject.toml"), "build-system", "requires"))
    return not _COMPILING.isdisjoint(map(name_of, tools))


def build_download(file: IndexFile) -> bytes:
    return build_archive(file.request().result(), file.file)


def build_archive(archive: bytes, file: str) -> bytes:
    with tempfile.TemporaryDirectory() as temporary:
        Path(temporary, file).write_bytes(archive)
        shutil.unpack_archive(Path(temporary, file), Path(temporary, "source"))
        return build_folder(next(each for each in Path(temporary, "source").iterdir() if each.is_dir()))


def build_folder(source: Path, **variables: str) -> bytes:
    """Build the project in `source`, which is left in disorder."""
    if source.name in _building:
        raise InstallError(f"{source.name} is needed to build itself.")
    _building.add(source.name)
    try:
        return _build(source, variables)
    finally:
        _building.remove(source.name)


def _build(source: Path, variables: dict[str, str]) -> bytes:
    if is_compiled(source):
        raise _needs_compiler(source)
    system = read_toml(source / "pyproject.toml").get("build-system", {})
    backend = system.get("build-backend", "setuptools.build_meta:__legacy__")
    # The usual ways to ask for a package's pure fallback.
    prefix = re.sub(r"\W", "_", source.name.rpartition("-")[0]).upper()
    variables = {**os.environ, "PURE_PYTHON": "1", f"{prefix}_NO_EXTENSIONS": "1", **variables}
    output = Path(tempfile.mkdtemp(dir=source.parent))
    command = [sys.executable, *map(str, (_CALL_BACKEND, _BACKENDS.path, output)), backend]
    needs = system.get("requires", ["setuptools"])
    # The first call ends early if the backend asks for more.
    for _ in range(2):
        _install_tools(needs, source)
        result = subprocess.run(
            [*command, *system.get("backend-path", [])],
            cwd=source,
            env=variables,
            input="",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if wheel := next(output.glob("*.whl"), None):
            return wheel.read_bytes()
        if result.returncode:
            break
        needs = [*needs, *(output / "needs.txt").read_text().splitlines()]
    ending = result.stdout.strip().splitlines()[-3:]
    if _COMPILER_SIGNS.search("\n".join(ending)):
        raise _needs_compiler(source)
    raise InstallError(f"{source.name} could not be built in the sandbox: {''.join(ending[-1:])[:300]}")


def _install_tools(needs: list[str], source: Path) -> None:
    # Cython's output would be of no use. Packages that have a fallback manage without it.
    requirements = applicable(line for line in needs if name_of(line) != "cython")
    try:
        packages = PackageChooser(build_download, _BACKENDS.packages()).choose(requirements)
    except InstallError as error:
        raise InstallError(f"{source.name} could not be built: {error}") from None
    _BACKENDS.install(packages)


def _needs_compiler(source: Path) -> InstallError:
    return InstallError(
        f"{source.name} needs a compiler, and there is none in the sandbox. "
        "It has no pure or WebAssembly wheel."
    )
