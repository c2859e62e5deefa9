"""Helpers for tests that need real programs and servers. Downloads are kept in .cache/."""

import itertools
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import threading
import time
from contextlib import contextmanager, suppress
from functools import cache
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
from filelock import FileLock

ROOT = Path(__file__).parent.parent
CACHE = ROOT / ".cache"

_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_OWN_PORTS = range(20_000 + _WORKER, 32_768, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_PORTS = itertools.cycle(random.Random().sample(_OWN_PORTS, len(_OWN_PORTS)))


def installed(name, *command):
    """Run `command` once, in a folder of its own, and return the folder. Skips the test if it fails."""
    folder = CACHE / name.replace("/", "-")
    folder.parent.mkdir(exist_ok=True)
    done = folder.with_name(folder.name + ".done")
    with FileLock(folder.with_name(folder.name + ".lock")):
        if not done.exists():
            if not shutil.which(command[0]):
                pytest.skip(f"{name} cannot be installed without {command[0]}")
            shutil.rmtree(folder, ignore_errors=True)
            arguments = [word.replace("{folder}", str(folder)) for word in command]
            result = subprocess.run(arguments, capture_output=True, text=True)
            if result.returncode:
                pytest.skip(f"{name} could not be installed: {result.stderr[-500:]}")
            done.touch()
    return folder


def conda_bin(*specs):
    """The bin folder of an environment that holds these conda-forge packages."""
    command = ("micromamba", "create", "-qy", "-p", "{folder}", "-c", "conda-forge", *specs)
    return installed("conda-" + "-".join(specs).replace("=", ""), *command) / "bin"


def node24_env():
    """An environment whose `node` is new enough for every npm service."""
    return {**os.environ, "PATH": f"{conda_bin('nodejs=24')}{os.pathsep}{os.environ['PATH']}"}


def npm_modules(spec):
    """The node_modules folder that holds this pinned npm package."""
    command = ("npm", "install", "--prefix", "{folder}", "--no-audit", "--no-fund", spec)
    return installed(f"npm-{spec}", *command) / "node_modules"


@cache
def source_package(name, version):
    """A real project: its source package from PyPI, unpacked. Copy it before you change it."""
    pip = (sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", name, "-d", "{folder}")
    folder = installed(f"sdist-{name}-{version}", *pip, f"{name}=={version}")
    with FileLock(folder / "unpack.lock"):
        if not (folder / "unpacked").exists():
            with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
                archive.extractall(folder / "unpacking", filter="data")
            (folder / "unpacking").rename(folder / "unpacked")
    return next((folder / "unpacked").iterdir())


def free_port():
    """One that stays free: the system hands out only higher ones, and each pytest worker has its own."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", next(_PORTS)))
            return probe.getsockname()[1]


@contextmanager
def serving(handler):
    """Serve an `http.server` handler on loopback, in a thread. Yields the server, with its `.url`."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler, bind_and_activate=False)
    server.request_queue_size = 128
    server.server_bind()
    server.server_activate()
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


@contextmanager
def running(command, port, **options):
    """Start a server process, wait until it listens on `port`, and end it with its children afterwards."""
    process = subprocess.Popen(command, start_new_session=True, **options)
    try:
        deadline = time.monotonic() + 120
        while not _listening(port):
            assert process.poll() is None, f"{command[0]} ended with status {process.returncode}"
            assert time.monotonic() < deadline, f"{command[0]} never listened on port {port}"
            time.sleep(0.05)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
