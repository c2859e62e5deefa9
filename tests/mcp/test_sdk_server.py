"""Against the official Python SDK's server."""

import sys

import psutil
import pytest

from tests.mcp import sdk_server
from tests.mcp.scenario import play

STDIO = {"command": sys.executable, "args": [sdk_server.__file__]}
CALLS = [
    ["mcp__s__revision", {}],
    ["mcp__s__add", {"a": 2, "b": 3}],
    ["mcp__s__route_to", {"region": " Zürich\n"}],
    ["mcp__s__order", {}],
    ["mcp__s__picture", {}],
    ["mcp__s__fail", {}],
]


def check(run, revision):
    assert run["results"][:5] == [revision, "5", " Zürich\n", "large", "[an image]"]
    assert run["images"] == [["image", "image/png", sdk_server.PICTURE.read_bytes().hex()]]
    assert run["results"][5].startswith("Error: ") and "out of paper" in run["results"][5]
    assert run["questions"] == ["answer_server"]


@pytest.mark.parametrize(
    ("options", "revision"),
    [({}, "2026-07-28"), ({"json_response": True}, "2026-07-28"), ({"older": True}, "2025-11-25")],
)
async def test_tools_are_called_over_http(options, revision):
    with sdk_server.sdk_server(**options) as url:
        check(await play({"s": {"type": "http", "url": url, "trust": True}}, CALLS), revision)


async def test_the_older_handshake_works_with_json_replies():
    with sdk_server.sdk_server(older=True, json_response=True) as url:
        assert (await play({"s": {"url": url}}, CALLS[:2]))["results"] == ["2025-11-25", "5"]


async def test_a_stdio_server_gets_only_its_own_keys_and_ends_with_the_run(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "the-forge-key-0123456789")
    monkeypatch.setenv("FOR_SERVER", "the-server-key-0123456789")
    server = STDIO | {"env": {"API_KEY": "${FOR_SERVER}"}, "trust": True}
    run = await play({"s": server}, [*CALLS, ["mcp__s__environment", {}]])
    check(run, "2026-07-28")
    pid, environment = run["results"][-1].split(" ", 1)
    assert "'API_KEY': '[hidden key]'" in environment and "GITHUB_TOKEN" not in environment
    assert not psutil.pid_exists(int(pid))


async def test_only_the_user_can_waive_approval():
    add = {"a": 1, "b": 1}
    with sdk_server.sdk_server() as url:
        servers = {"a": {"url": url}, "a__b": {"url": url}}
        calls = [["mcp__a__add", add], ["mcp__a_b__add", add], ["mcp__a__order", {}]]
        run = await play(servers, calls, allow=["mcp__a__*"], refuse=["mcp__a_b__add", "answer_server"])
    assert run["questions"] == ["mcp__a_b__add", "answer_server"]  # although add calls itself read-only
    assert run["results"][0] == "2" and "denied" in run["results"][1] and "decline" in run["results"][2]
