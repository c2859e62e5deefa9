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

import psutil
import pytest
from filelock import FileLock

ROOT = Path(__file__).parent.parent
CACHE = ROOT / ".cache"

HANG_SECONDS = 120
"""For a wait that only a hang can use up, however busy the machine is."""

_PORTS = itertools.cycle(random.Random().sample(range(20_000, 32_768), 12_768))
_reserved = []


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


def until(condition, sleep=time.sleep):
    """Wait for what happens in the background."""
    deadline, pause = time.monotonic() + HANG_SECONDS, 0.05
    while not condition():
        assert time.monotonic() < deadline, "The condition never came true."
        sleep(pause := min(pause * 1.2, 2))


def free_port():
    """One that stays free. The system hands out only higher ones, and other test processes pass it over."""
    while True:
        # The UDP port of the same number marks it as taken, for as long as it is among our latest.
        marker = socket.socket(type=socket.SOCK_DGRAM)
        address = ("127.0.0.1", next(_PORTS))
        try:
            marker.bind(address)
            with socket.socket() as probe:
                probe.bind(address)
        except OSError:
            marker.close()
            continue
        if len(_reserved) == 50:
            _reserved.pop(0).close()
        _reserved.append(marker)
        return address[1]


class DrainingServer(ThreadingHTTPServer):
    """Serves in a thread. Once it is closed no handler runs, so what the handlers use can be removed.

    The standard server stops only accepting: it goes on answering on connections that a client keeps alive.
    """

    request_queue_size = 128

    def start(self):
        self._connections = {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def process_request(self, request, address):
        thread = threading.Thread(target=self.process_request_thread, args=(request, address), daemon=True)
        self._connections = {each: its for each, its in self._connections.items() if its.is_alive()}
        self._connections[request] = thread
        thread.start()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for thread in self._connections.values():
            thread.join(HANG_SECONDS)
            assert not thread.is_alive(), "A handler is still held. Release it before its server ends."


@contextmanager
def serving(handler):
    """Serve an `http.server` handler on loopback, in a thread. Yields the server, with its `.url`."""
    server = DrainingServer(("127.0.0.1", 0), handler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.start()
    with server:
        yield server


@contextmanager
def running(command, port, **options):
    """Start a server process and wait until it listens on `port`. Afterwards it and its children are gone."""
    process = subprocess.Popen(command, start_new_session=True, **options)
    try:
        deadline = time.monotonic() + HANG_SECONDS
        while not _listening(port):
            assert process.poll() is None, f"{command[0]} ended with status {process.returncode}"
            assert time.monotonic() < deadline, f"{command[0]} never listened on port {port}"
            time.sleep(0.05)
        yield process
    finally:
        _end_with_children(process)


def _end_with_children(process):
    """Waits for the children too, even those in another group: they may be writing to its folder."""
    children = []
    if process.poll() is None:
        process.send_signal(signal.SIGSTOP)  # So that it starts no more.
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(process.pid).children(recursive=True)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.kill()
            while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
