"""What an entry's fields do to a run."""

import json
import shlex
import sys
import threading

import pytest

from tabloop.tools.mcp import toolboxes_from
from tests.clock import HELD_SECONDS, held_limit
from tests.mcp.scenario import play
from tests.mcp.test_awkward_servers import methods, older
from tests.mcp.test_sdk_server import STDIO

TOOLS = {"tools": [{"name": name} for name in ("get.a", "get_b", "drop")]}


@pytest.mark.parametrize(
    ("fields", "offered"),
    [
        ({"tools": ["*"]}, "get_a get_b drop"),
        ({"tools": []}, ""),
        ({"tools": [{"name": "drop", "description": "Drops."}]}, "drop"),
        ({"includeTools": ["get.a", "drop"], "excludeTools": ["drop"]}, "get_a"),
        ({"tools": "get*", "allowedTools": ["mcp__s__get_b", "drop"]}, "get_b"),
        ({"disabledTools": ["mcp__s__get_a", "drop"]}, "get_b"),
    ],
)
async def test_a_tool_that_the_lists_leave_out_is_neither_offered_nor_run(fields, offered):
    with older(tools_list=TOOLS) as server:
        run = await play({"s": {"url": server.url, "trust": True, **fields}}, [["mcp__s__drop", {}]])
    assert run["offered"] == [f"mcp__s__{name}" for name in offered.split()]
    assert ("tools/call" in methods(server)) is ("drop" in offered)


async def test_auto_approval_is_ignored_and_a_bad_entry_left_out_each_with_a_notice():
    with older() as server:
        servers = {"s": {"url": server.url, "autoApprove": ["t"]}, "blank": {"url": ""}}
        run = await play(servers, [["mcp__s__t", {}]])
    assert (run["questions"], run["results"]) == (["mcp__s__t"], ["called"])
    assert '"autoApprove"' in run["notices"][0] and "MCP server blank" in run["notices"][1]


async def test_a_program_gets_its_folder_and_its_env_file_but_that_gets_no_variable(monkeypatch, tmp_path):
    monkeypatch.setenv("MINE", "not-for-the-server")
    (tmp_path / "sub dir").mkdir()
    (tmp_path / ".env").write_bytes(
        b'\xef\xbb\xbfA="${MINE}"\r\nB=file\r\nexport DB_PASSWORD=from-the-env-file\r\n'
    )
    code = "import os,runpy,sys; os.environ['IN'] = os.getcwd(); runpy.run_path(sys.argv[1], {}, '__main__')"
    entry = {
        "command": shlex.join([sys.executable, "-c", code, *STDIO["args"]]),
        "cwd": "sub dir",
        "envFile": "${workspaceFolder}/.env",
        "env": {"B": "entry", "HOME": None},
    }
    toolboxes = toolboxes_from(json.dumps({"servers": {"s": entry}}), tmp_path)
    [said] = (await play(None, [["mcp__s__environment", {}]], toolboxes=toolboxes))["results"]
    for expected in (
        "'A': '${MINE}'",
        "'B': 'entry'",
        "'DB_PASSWORD': '[hidden key]'",
        f"'IN': '{tmp_path}/sub dir'",
    ):
        assert expected in said
    assert "'HOME'" not in said and "not-for-the-server" not in said


async def test_the_helpers_headers_are_sent_hidden_and_renewed_when_they_expire(tmp_path):
    count, sent = tmp_path / "count", []
    key = f"helper-made-for-$CLAUDE_CODE_MCP_SERVER_NAME$(grep -c '' '{count}')"
    helper = f"""echo >> '{count}'; printf '{{"Authorization": "Bearer %s"}}' {key}"""

    def call(request):
        sent.append((key := request.headers["Authorization"], request.headers["X-Team"]))
        request.reply(401, "Expired") if key.endswith("1") else request.result({"content": [{"text": key}]})

    with older(tools_call=call) as server:
        entry = {
            "url": server.url,
            "headers": {"Authorization": "old", "X-Team": "blue"},
            "headersHelper": helper,
        }
        run = await play({"s": entry}, [["mcp__s__t", {}]])
    assert sent == [("Bearer helper-made-for-s1", "blue"), ("Bearer helper-made-for-s2", "blue")]
    assert run["failed"] == [False] and "helper-made" not in run["export"]


@pytest.mark.parametrize(
    ("helper", "cause"), [("echo a-bare-key", "must print"), ("echo a-bare-key >&2; exit 3", "status 3")]
)
async def test_a_helper_that_fails_is_a_notice_that_does_not_quote_it(helper, cause):
    with older() as server:
        [notice] = (await play({"s": {"url": server.url, "headersHelper": helper}}))["notices"]
    assert cause in notice and "a-bare-key" not in notice and not server.seen


async def test_a_call_ends_at_the_entrys_timeout():
    over = threading.Event()
    with held_limit() as expire, older(tools_call=lambda request: (expire(), over.wait(60))) as server:
        run = await play({"s": {"url": server.url, "timeout": HELD_SECONDS * 1000}}, [["mcp__s__t", {}]])
        over.set()
    assert f"took over {HELD_SECONDS} seconds" in run["results"][0]
