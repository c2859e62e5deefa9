"""The helpers that keep a test's servers and time limits from racing with it."""

import asyncio
import http.client
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler

import psutil
import pytest

from tests.clock import HELD_SECONDS, held_limit
from tests.standins.github import GitHub
from tests.support import HANG_SECONDS, free_port, running, serving

SERVER_WITH_A_CHILD = """
import socket, subprocess, sys
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True)
print(child.pid, flush=True)
with socket.create_server(("127.0.0.1", int(sys.argv[1]))):
    child.wait()
"""


def test_a_stand_in_that_has_ended_answers_nothing_on_a_connection_that_was_kept_alive():
    with GitHub() as github:
        github.create_repo({"a": ""})
        client = http.client.HTTPConnection(github.url.removeprefix("http://"))
        client.request("GET", "/repos/owner/project")
        assert b"project" in client.getresponse().read()
    with pytest.raises(ConnectionError):
        client.request("GET", "/repos/owner/project/git/ref/heads/main")
        client.getresponse()
    assert (len(github.requests), github.violations) == (1, [])


def test_a_server_ends_only_after_the_request_in_flight():
    begun, finished = threading.Event(), []

    class UntilHungUp(BaseHTTPRequestHandler):
        def do_GET(self):
            begun.set()
            self.rfile.read()
            finished.append(self.path)

    with socket.socket() as client:
        with serving(UntilHungUp) as server:
            client.connect(server.server_address)
            client.sendall(b"GET /slow HTTP/1.1\r\n\r\n")
            assert begun.wait(HANG_SECONDS)
        assert finished == ["/slow"]


def test_a_server_process_leaves_no_child_behind():
    port = free_port()
    with running(
        [sys.executable, "-c", SERVER_WITH_A_CHILD, str(port)], port, stdout=subprocess.PIPE
    ) as server:
        child = psutil.Process(int(server.stdout.readline()))
    try:
        status = child.status()
    except psutil.NoSuchProcess:
        status = psutil.STATUS_DEAD
    assert status in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)


@pytest.mark.parametrize("cue_first", [True, False])
async def test_a_held_limit_ends_on_cue_even_if_the_cue_comes_first(cue_first):
    with held_limit() as expire:
        if cue_first:
            expire()
            await asyncio.sleep(0)
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(HELD_SECONDS):
                if not cue_first:
                    expire()
                await asyncio.Event().wait()
        async with asyncio.timeout(HELD_SECONDS) as later:
            await asyncio.sleep(0.01)
        assert not later.expired()
