"""The editor's MCP servers, which are built on the official SDK."""

import asyncio
import re
import sys

import psutil
from acp import schema

from tabloop.hosts.cpython import data_folder
from tests.mcp import sdk_server
from tests.mcp.oauth_server import agree, oauth_server
from tests.standins.model import action, answer
from tests.support import free_port

SECRET = "an-editors-secret-0123456789"


async def test_a_program_gets_its_variables_as_given_and_lasts_for_the_session(start, model_server):
    variables = {"SERVICE_TOKEN": SECRET, "GREETING": "${HOME} and $HOME"}
    env = [schema.EnvVariable(name=name, value=value) for name, value in variables.items()]
    working = schema.McpServerStdio(
        name="My tools", command=sys.executable, args=[sdk_server.__file__], env=env
    )
    broken = schema.McpServerStdio(name="broken", command="/no/such/program", args=[], env=[])
    model_server.script(*[action("mcp__My_tools__environment"), answer()] * 2)
    async with start() as editor:
        editor.choose = lambda _: "allow_always"
        await editor.new([working, broken])
        await editor.say("Once")
        await editor.say("Twice")
        first, second = model_server.requests[-1].results
        # Git may be running beside it, to list the folder's commands after the turn.
        commands = {each: each.info["cmdline"] or () for each in psutil.process_iter(["ppid", "cmdline"])}
        ours = [each for each in commands if each.info["ppid"] == editor.process.pid]
        [program] = [each for each in ours if sdk_server.__file__ in commands[each]]

    assert first == second and str(program.pid) in first and not program.is_running()
    assert "${HOME} and $HOME" in first and "'SERVICE_TOKEN': '[hidden key]'" in first
    assert [question["title"] for question in editor.questions] == ["My_tools: environment"]
    assert editor.text().count("Going on without the MCP server broken") == 1
    assert not any(
        SECRET.encode() in file.read_bytes() for file in data_folder().rglob("*") if file.is_file()
    )


async def test_remote_servers_get_their_headers_as_given(start, model_server):
    heard = set()

    def listening(app):
        async def note(scope, receive, send):
            if scope["type"] == "http":
                heard.add((scope["server"][1], dict(scope["headers"]).get(b"authorization")))
            await app(scope, receive, send)

        return note

    http, sse = free_port(), free_port()
    headers = [schema.HttpHeader(name="Authorization", value=f"Bearer ${{X}}{SECRET}")]
    servers = [
        schema.HttpMcpServer(name="new", url=f"http://127.0.0.1:{http}/mcp", headers=headers),
        schema.SseMcpServer(name="old", url=f"http://127.0.0.1:{sse}/sse", headers=headers),
    ]
    model_server.script(action("mcp__new__add", a=1, b=2) + action("mcp__old__picture"), answer())
    with (
        sdk_server.serving_app(listening(sdk_server.build().streamable_http_app()), http),
        sdk_server.serving_app(listening(sdk_server.build().sse_app()), sse),
    ):
        async with start("--allow", "mcp__*") as editor:
            await editor.new(servers)
            await editor.say("Use both")

    assert heard == {(port, headers[0].value.encode()) for port in (http, sse)}
    assert [card["status"] for card in editor.cards] == ["completed"] * 2
    assert "3" in model_server.requests[-1].results[0]
    assert editor.cards[1]["content"][-1]["content"]["type"] == "image"


async def test_a_server_that_wants_a_sign_in_is_asked_about(start, model_server, monkeypatch):
    monkeypatch.setenv("BROWSER", "true")  # A program that opens nothing.
    model_server.script(answer(), action("mcp__notes__whoami"), answer())
    with oauth_server() as server:
        servers = [schema.HttpMcpServer(name="notes", url=server.url, headers=[])]
        async with start("--allow", "mcp__*") as editor:
            editor.choose = lambda _: "reject_once"
            await editor.new(servers)
            await editor.say("Not now")
            assert "Going on without the MCP server notes" in editor.text() and not server.clients

            editor.choose = lambda _: "allow_once"
            await editor.new(servers)
            turn = asyncio.ensure_future(editor.say("Who am I?"))
            await editor.until(lambda: "sign in at" in editor.text())
            await asyncio.to_thread(agree, re.search("<(.*)>", editor.text())[1])
            await turn

    assert model_server.requests[-1].results == ["You hold [hidden key]"]
