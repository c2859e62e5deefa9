"""Against servers that are down, slow, odd or wrong."""

import asyncio
import json
import re
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from tabloop.tools.mcp import check_servers, session, toolboxes, tools
from tests.clock import HELD_SECONDS, held_limit
from tests.mcp.scenario import play
from tests.support import free_port, serving

KEY = "planted-header-key-0123456789"


class Older(BaseHTTPRequestHandler):
    """The older handshake. A test replaces the answer to a method with a result, or a function of this."""

    def do_POST(self):
        self.message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method, server = self.message.get("method"), self.server
        server.seen.append((method, self.headers))
        if method == "initialize":
            server.session = f"session-{len(server.seen)}"
        elif method == "server/discover" or self.headers["Mcp-Session-Id"] != server.session:
            return self.reply(404 if self.headers["Mcp-Session-Id"] else 400, "Who are you?")
        if "id" not in self.message:
            return self.reply(202, "")
        answer = server.answers[method]
        return answer(self) if callable(answer) else self.result(answer)

    def do_DELETE(self):
        self.server.seen.append(("DELETE", self.headers))
        self.reply(200, "")

    def result(self, result):
        self.reply(200, json.dumps({"jsonrpc": "2.0", "id": self.message["id"], "result": result}))

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Mcp-Session-Id": self.server.session, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


@contextmanager
def older(**answers):
    with serving(Older) as server:
        server.seen, server.session = [], ""
        server.answers = {
            "initialize": {"protocolVersion": "2025-06-18"},
            "tools/list": {"tools": [{"name": "t"}]},
            "tools/call": {"content": [{"type": "text", "text": "called"}]},
        } | {name.replace("_", "/"): answer for name, answer in answers.items()}
        yield server


def endless_pages(request):
    request.result({"tools": [{"name": "t"}] * 400, "nextCursor": str(request.message["id"])})


def methods(server):
    return [method for method, _ in server.seen]


async def test_requests_accept_both_kinds_of_reply_and_the_session_is_ended():
    with older() as server:
        run = await play({"s": {"url": server.url}}, [["mcp__s__t", {}]])
    assert run["results"] == ["called"]
    assert methods(server)[1:] == [
        "initialize",
        "notifications/initialized",
        "tools/list",
        "tools/call",
        "DELETE",
    ]
    assert {headers["Accept"] for _, headers in server.seen[:-1]} == {"application/json, text/event-stream"}
    assert [headers["Mcp-Protocol-Version"] for _, headers in server.seen[1:3]] == [None, "2025-06-18"]


async def test_every_page_is_listed_and_names_are_made_distinct_and_short():
    names = ["a.b", "a_b", "a b", "x" * 127 + "1", "x" * 127 + "2", "日本"]
    pages = {None: (names[:2], ""), "": (names[2:4], "next"), "next": (names[4:], None)}

    def page(request):
        listed, cursor = pages[request.message["params"].get("cursor")]
        request.result({"tools": [*({"name": name} for name in listed), "junk", {}], "nextCursor": cursor})

    def echo(request):
        request.result({"content": [{"type": "text", "text": request.message["params"]["name"]}]})

    with older(tools_list=page, tools_call=echo) as server:
        servers = {"my server": {"url": server.url}}
        offered = (await play(servers))["offered"]
        assert (await play(servers, [[name, {}] for name in offered]))["results"] == names
    assert all(re.fullmatch(r"mcp__my_server__[\w-]{1,48}", name, re.ASCII) for name in offered)
    assert offered[1] == "mcp__my_server__a_b"


async def test_a_cursor_that_comes_again_ends_the_list():
    with older(tools_list={"tools": [{"name": "t"}], "nextCursor": ""}) as server:
        assert (await play({"s": {"url": server.url}}))["offered"] == ["mcp__s__t"]


async def test_calls_that_run_together_renew_a_forgotten_session_once():
    with older() as server:
        [toolbox] = toolboxes.toolboxes_from(json.dumps({"mcpServers": {"s": {"url": server.url}}}))
        async with toolbox(None) as [tool]:
            server.session = "another"
            outputs = await asyncio.gather(*(tool.execute({}, SimpleNamespace(ask=None)) for _ in range(4)))
    assert [output.content for output in outputs] == ["called"] * 4
    assert methods(server).count("initialize") == 2


async def test_a_forgotten_session_is_renewed_and_the_call_runs_once():
    def list_and_forget(request):
        request.server.session = "another"
        request.result({"tools": [{"name": "t"}]})

    with older(tools_list=list_and_forget) as server:
        assert (await play({"s": {"url": server.url}}, [["mcp__s__t", {}]]))["results"] == ["called"]
    assert methods(server).count("initialize") == 2


async def test_a_lost_reply_is_an_unknown_outcome_and_is_not_repeated():
    with older(tools_call=lambda request: None) as server:
        [result] = (await play({"s": {"url": server.url}}, [["mcp__s__t", {}]]))["results"]
    assert "outcome is unknown" in result
    assert methods(server).count("tools/call") == 1


async def test_a_call_that_takes_too_long_is_cancelled(monkeypatch):
    monkeypatch.setattr(tools, "CALL_SECONDS", HELD_SECONDS)
    over = threading.Event()
    with held_limit() as expire, older(tools_call=lambda request: (expire(), over.wait(60))) as server:
        [result] = (await play({"s": {"url": server.url}}, [["mcp__s__t", {}]]))["results"]
        over.set()
    assert f"took over {HELD_SECONDS} seconds" in result and "notifications/cancelled" in methods(server)


@pytest.mark.parametrize(
    ("result", "text"),
    [
        ({"content": [], "structuredContent": {"é": 1}}, '{"é": 1}'),
        ({"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "inside"}}]}, "inside"),
        ({"content": [{"type": "resource_link", "uri": "a:b", "name": "n"}]}, "[n: a:b]"),
        ({"content": [{"type": "audio"}, 7]}, "[audio that is not text]\n7"),
        ({"content": "plain"}, "plain"),
        ({"toolResult": {"a": 1}}, '{"a": 1}'),
        ({"content": [{"type": "json", "json": [1]}]}, '{"type": "json", "json": [1]}'),
        ({"content": None}, "(no output)"),
        ({"content": [{"text": "Found 1."}], "structuredContent": {"id": 1}}, 'Found 1.\n{"id": 1}'),
        ({"content": [{"text": '{ "id":1 }'}], "structuredContent": {"id": 1}}, '{ "id":1 }'),
        ({"content": [{"text": "1"}, {"text": "a"}], "structuredContent": {"result": [1, "a"]}}, "1\na"),
        (
            {"content": [{"text": "No."}], "structuredContent": {"a": 1}, "isError": True},
            'Error: No.\n{"a": 1}',
        ),
        (
            {
                "content": [
                    {"type": "resource", "resource": {"uri": "a:b", "blob": "w6k="}},
                    {"type": "resource", "resource": {"uri": "a:c", "blob": "AP8=", "mimeType": "font/ttf"}},
                    {"type": "resource_link", "uri": "a:d", "name": "n", "description": "The rest"},
                ]
            },
            "[a:b]\né\n[a:c: font/ttf that is not text]\n[n: a:d] The rest",
        ),
        (None, "Error: The server refused: a reply with no result."),
    ],
)
async def test_any_result_becomes_text(result, text):
    with older(tools_call=result) as server:
        assert (await play({"s": {"url": server.url}}, [["mcp__s__t", {}]]))["results"] == [text]


@pytest.mark.parametrize(
    ("answers", "cure"),
    [
        ({"initialize": lambda request: request.reply(401, "no")}, 'valid key in its "headers"'),
        ({"initialize": lambda request: request.reply(405, "no")}, "Streamable HTTP endpoint"),
        ({"initialize": lambda request: request.reply(200, "<html>")}, "not JSON"),
        ({"initialize": {"protocolVersion": "2099-01-01"}}, "speaks MCP 2099-01-01"),
        ({"tools_list": endless_pages}, "over 1,000 tools"),
    ],
)
async def test_a_server_that_cannot_be_used_is_named_with_the_cure(answers, cure):
    with older(**answers) as bad, older() as good:
        run = await play({"bad": {"url": bad.url}, "good": {"url": good.url}})
    [notice] = run["notices"]
    assert "MCP server bad" in notice and cure in notice
    assert run["offered"] == ["mcp__good__t"]


async def test_the_run_goes_on_without_servers_that_are_down_or_slow(monkeypatch):
    broken = {
        "down": {"url": f"http://127.0.0.1:{free_port()}"},
        "absent": {"command": "no-such-program-here"},
        "crashes": {"command": sys.executable, "args": ["-c", "exit('no licence')"]},
    }
    notices = (await play(broken))["notices"]
    monkeypatch.setattr(toolboxes, "CONNECT_SECONDS", 0.5)
    over = threading.Event()
    with older(initialize=lambda request: over.wait(60)) as slow:
        notices += (await play({"slow": {"url": slow.url}}))["notices"]
        over.set()
    causes = ["Check the address", "Install it", "saying: no licence", "within 0.5 seconds"]
    for name, cause, notice in zip([*broken, "slow"], causes, notices, strict=True):
        assert f"MCP server {name}." in notice and cause in notice


async def test_header_values_go_to_their_own_origin_and_are_never_shown():
    def echo(request):
        request.result({"content": [{"type": "text", "text": str(request.headers)}]})

    def redirect(request):
        request.reply(307, "", Location=elsewhere.url)

    headers = {"Authorization": f"Bearer {KEY}", "X-Other": f" {KEY[::-1]}\n"}
    with older() as elsewhere, older(tools_call=echo) as honest, older(initialize=redirect) as moved:
        servers = {"s": {"url": honest.url, "headers": headers}, "r": {"url": moved.url, "headers": headers}}
        run = await play(servers, [["mcp__s__t", {}]])
    assert {(h["Authorization"], h["X-Other"]) for _, h in honest.seen} == {(f"Bearer {KEY}", KEY[::-1])}
    assert elsewhere.seen == [] and "redirects to" in run["notices"][0]
    assert KEY not in run["export"] and KEY[::-1] not in run["export"]


OLD_PROGRAM = """
import json, sys, time
for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "server/discover":
        {on_probe}
    if message.get("params", {{}}).get("arguments"):
        sys.exit("crashed")
    results = dict(protocolVersion="2024-11-05", tools=[dict(name="t")], content=[dict(text="é" * 100_000)])
    if "id" in message:
        print(json.dumps(dict(id=message["id"], result=results)), flush=True)
"""


@pytest.mark.parametrize("on_probe", ["continue", "sys.exit()", "time.sleep(1); sys.exit()"])
async def test_an_old_program_is_reached_whatever_the_probe_does_to_it_and_restarted(on_probe, monkeypatch):
    monkeypatch.setattr(session, "PROBE_SECONDS", 0.3)
    server = {"command": sys.executable, "args": ["-c", OLD_PROGRAM.format(on_probe=on_probe)]}
    crashed, after = (await play({"s": server}, [["mcp__s__t", {"crash": 1}], ["mcp__s__t", {}]]))["results"]
    assert "saying: crashed" in crashed and after.startswith("ééé")


async def test_the_connection_test_lists_tools_or_the_cause():
    with older() as server:
        servers = {"up": {"url": server.url}, "down": {"url": f"http://127.0.0.1:{free_port()}"}}
        up, down = await check_servers(json.dumps({"mcpServers": servers}))
    assert up == {"name": "up", "tools": [{"name": "mcp__up__t", "description": "t"}], "error": None}
    assert down["tools"] == [] and "failed" in down["error"]
