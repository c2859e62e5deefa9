import re
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from tabloop.errors import Unreachable
from tabloop.hosts import current_host
from tabloop.hosts.http import origin_of


@pytest.fixture(params=["github", "gitea"])
def server(request):
    """The GitHub stand-in, then a real Gitea."""
    return request.getfixturevalue(request.param)


class Network:
    """Sits between the client and any server, sees every request, and lets none go but to `servers`."""

    def __init__(self, transport, servers):
        self.transport = transport
        self.servers = servers
        self.requests = []
        self.detours = {}
        self.losing = None

    def lose_next_reply(self, method, pattern):
        self.losing = (method, pattern)

    @asynccontextmanager
    async def open(self, request):
        self.requests.append(request)
        for host, local in self.detours.items():
            request = replace(request, url=request.url.replace(host, local))
        assert request.url.startswith(self.servers)
        async with self.transport.open(request) as response:
            if self.losing and self.losing[0] == request.method and re.search(self.losing[1], request.url):
                self.losing = None
                raise Unreachable("The reply was lost.")
            yield response


@pytest.fixture
def network(private_host, request):
    host, servers = current_host(), ("http://127.0.0.1:", "http://localhost:")
    if request.node.get_closest_marker("live"):
        servers = (f"{origin_of(request.getfixturevalue('live_forge').api_url)}/",)
    host.transport = Network(host.transport, servers)
    yield host.transport
    assert not host.transport.losing, "the request whose reply was to be lost never came"
