"""Third-party files: pinned by hash in two files named pins.json, and fetched into vendor/ by npm and pip.

The wheel's build hook runs this file before tabloop is installed, so it imports only the standard library.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

PINS = "static/runtime/pins.json"
SANDBOX_PINS = "static/sandbox/pins.json"
"""Kept apart, so that a visit that runs no code does not download them."""
_PYODIDE_WHEELS = ("--only-binary=:all:", "--python-version=3.14", "--platform=pyemscripten_2026_0_wasm32")


class FetchError(OSError):
    """npm or pip is absent, failed, or gave something other than what is pinned."""


def read_pins(root: Path) -> dict[str, dict[str, Any]]:
    """The pins of both files, by kind and name."""
    app, sandbox = (json.loads((root / file).read_bytes()) for file in (PINS, SANDBOX_PINS))
    return {kind: app[kind] | sandbox[kind] for kind in app}


def pinned_files(root: Path) -> dict[str, str]:
    """The SHA-256 of every third-party file of the app at `root`, by its path in a site."""
    pins = read_pins(root)
    files = {_wheel_path(pin): pin["sha256"] for pin in pins["wheels"].values()}
    for pin in pins["npm"].values():
        files |= _npm_files(pin)
    return files


def fetch_missing(root: Path, into: Path) -> None:
    """Fetch what the app at `root` lacks, into `into`/vendor. Wheels go first: npm may be absent."""
    pins = read_pins(root)
    present = intact_files(root, pinned_files(root)).keys()
    missing = {
        f"{name}=={pin['version']}": pin
        for name, pin in pins["wheels"].items()
        if _wheel_path(pin) not in present
    }
    wheels = download_wheels("--no-deps", *missing) if missing else {}
    for pin in missing.values():
        _write_checked(into / _wheel_path(pin), wheels.get(pin["file"], b""), pin["sha256"])
    for pin in pins["npm"].values():
        if _npm_files(pin).keys() - present:
            package = download_npm(f"{pin['package']}@{pin['version']}")
            for file, sha256 in pin["files"].items():
                _write_checked(into / _npm_path(pin, file), package.get(file, b""), sha256)


def download_npm(spec: str) -> dict[str, bytes]:
    """Every file of an npm package, by path."""
    with TemporaryDirectory() as folder:
        _run("npm", "pack", "--ignore-scripts", "--prefer-offline", spec, folder=folder)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
            return {
                member.name.partition("/")[2]: file.read()
                for member in archive
                if (file := archive.extractfile(member))
            }


def download_wheels(*requirements: str) -> dict[str, bytes]:
    """Wheels that run in Pyodide, by file name."""
    with TemporaryDirectory() as folder:
        _run(sys.executable, "-m", "pip", "download", *_PYODIDE_WHEELS, *requirements, folder=folder)
        return {path.name: path.read_bytes() for path in Path(folder).glob("*.whl")}


def intact_files(folder: Path, hashes: Mapping[str, str]) -> dict[str, bytes]:
    """Those of the files that are in `folder` with the right hash."""
    found = {name: (folder / name).read_bytes() for name in hashes if (folder / name).is_file()}
    return {name: data for name, data in found.items() if digest(data) == hashes[name]}


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _npm_files(pin: Mapping[str, Any]) -> dict[str, str]:
    return {_npm_path(pin, file): sha256 for file, sha256 in pin["files"].items()}


def _npm_path(pin: Mapping[str, Any], file: str) -> str:
    return f"vendor/npm/{pin['package']}@{pin['version']}/{file}"


def _wheel_path(pin: Mapping[str, Any]) -> str:
    return f"vendor/wheels/{pin['file']}"


def _write_checked(path: Path, data: bytes, sha256: str) -> None:
    if digest(data) != sha256:
        raise FetchError(f"The registry's {path.name} is not the pinned one. Check your npm and pip mirrors.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def _run(program: str, *arguments: str, folder: str) -> None:
    if not (executable := shutil.which(program)):
        raise FetchError(f"{program} is not installed. Install Node.js, which brings it.")
    result = subprocess.run([executable, *arguments], cwd=folder, capture_output=True, text=True)
    if result.returncode:
        raise FetchError(f"`{program} {' '.join(arguments)}` failed:\n{result.stderr.strip()[-600:]}")
