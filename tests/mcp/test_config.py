import json
import re
import sys
import uuid
from pathlib import Path

import pytest

from tabloop.hosts.cpython import config_folder
from tabloop.hosts.secrets import redact
from tabloop.tools.mcp import check_servers, parse_config, saved_toolboxes
from tabloop.tools.mcp.config import OAuthSettings
from tabloop.tools.mcp.document import with_trust
from tests.mcp.scenario import play
from tests.support import free_port


def parse(**entry):
    [server] = parse_config(json.dumps({"mcpServers": {"s": entry}}))
    return server


def save(name, mode=0o600):
    """A config whose one server is down, so that a run's notice shows which file was read."""
    path = config_folder() / "mcp" / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"mcpServers": {name: {"url": f"http://127.0.0.1:{free_port()}"}}}))
    path.chmod(mode)
    return path


async def notices(repository):
    return (await play({}, toolboxes=saved_toolboxes(repository)))["notices"]


def test_variables_are_expanded_once_in_every_field(monkeypatch):
    monkeypatch.setenv("SET", 'a"${EMPTY}')
    monkeypatch.setenv("EMPTY", "")
    server = parse(command="${UNSET:-npx}", args=["${SET}", "${EMPTY:-b}", 8080], env={"A": "${EMPTY}$HOME"})
    assert (server.command, server.env["A"]) == (("npx", 'a"${EMPTY}', "b", "8080"), "$HOME")
    server = parse(url=" ${UNSET:-http://127.0.0.1:1}/mcp/ ", headers={"X-A": "${SET:-b}"})
    assert (server.url, server.headers) == ("http://127.0.0.1:1/mcp/", {"x-a": 'a"${EMPTY}'})


def test_the_editors_variables_are_filled_in(monkeypatch, tmp_path):
    monkeypatch.setenv("SET", "set")
    monkeypatch.setenv("TABLOOP_INPUT_MY_ID", "typed")
    folder, home = tmp_path / "my app", str(Path.home())
    folder.mkdir()
    filled = {
        "${env:SET}": "set",
        "${UNSET:-${SET}/x}": "set/x",
        "${workspaceFolder}${/}src": str(folder / "src"),
        "Authorization:${A}": "Authorization:set",
        "${SET:?required}": "set",
        "${workspaceFolder:app}": str(folder),
        "${workspaceFolderBasename}": "my app",
        "${CLAUDE_PROJECT_DIR:-.}": str(folder),
        "${CLAUDE_PLUGIN_ROOT}": str(tmp_path),
        "${userHome}": home,
        "~/x": f"{home}/x",
        "${input:my-id}": "typed",
        "${input:port}": "8080",
        "echo ${PWD##*/} $1": "echo ${PWD##*/} $1",
    }
    config = {
        "inputs": [{"id": "my-id", "default": "unused"}, {"id": "port", "default": 8080}],
        "servers": {"s": {"command": "x", "args": list(filled), "env": {"A": "$SET", "B": "pa$SET"}}},
    }
    [server] = parse_config(json.dumps(config), tmp_path / ".mcp.json", folder)
    assert server.command == ("x", *filled.values())
    assert (server.env["A"], server.env["B"], server.cwd) == ("set", "pa$SET", folder)


def test_literal_values_stay_as_they_are():
    entry = {"command": "my program", "args": ["${HOME}", "~", "${input:a}"], "env": {"A": "$HOME"}}
    [server] = parse_config(json.dumps({"mcpServers": {"s": entry}}), literal=True)
    assert (server.command, server.env["A"]) == (("my program", *entry["args"]), "$HOME")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"url": "${NOT_SET_ANYWHERE}"}, "NOT_SET_ANYWHERE is not set"),
        ({"command": "a", "env": {"A": "${env:NOT_SET_ANYWHERE}"}}, "NOT_SET_ANYWHERE is not set"),
        ({"command": "a", "env": {"A": "$NOT_SET_ANYWHERE"}}, "NOT_SET_ANYWHERE is not set"),
        ({"command": "${env:Absent(x86)}"}, "Absent(x86) is not set"),
        ({"command": "${CLAUDE_PLUGIN_ROOT}/a"}, "CLAUDE_PLUGIN_ROOT is not set"),
        ({"command": "a", "args": ["${input:path}"]}, "Set TABLOOP_INPUT_PATH"),
        ({"command": "a", "args": ["${user_config.api_key}"]}, "Set TABLOOP_INPUT_API_KEY"),
        ({"command": "${config:python.path}"}, "Write the value itself"),
        ({"command": "a", "args": ["${{ secrets.KEY }}"]}, "Write the value itself"),
        ({}, '"url" is missing'),
        ({"type": "http", "url": ""}, '"url" is missing or empty'),
        ("npx a", "in braces"),
        ({"url": "localhost:3000"}, "not a web address"),
        ({"type": "ws", "url": "ws://127.0.0.1:1"}, "tabloop lacks"),
        ({"command": "a", "args": {"b": "c"}}, '"args" must be a list'),
        ({"command": "cd a && b"}, "needs a shell"),
        ({"command": "a 'b"}, "not closed"),
        ({"command": "a", "env": ["A=b"]}, '"env" as'),
        ({"command": "a", "envFile": "absent.env"}, "absent.env, cannot be read"),
        ({"command": "a", "cwd": "absent"}, "is not a folder"),
        ({"command": "a", "trust": "false"}, "true or false"),
        ({"command": "a", "timeout": "soon"}, "number of milliseconds"),
        ({"command": "a", "disabledTools": {"b": True}}, "list of tools' names"),
        ({"command": "a", "sandboxEnabled": True}, "asks for a sandbox"),
        ({"url": "http://127.0.0.1:1", "headers": {"A": "b\r\nC: d"}}, "no header has"),
    ],
)
def test_a_bad_entry_has_its_cause_and_spares_the_others(entry, cause):
    bad, good = parse_config(json.dumps({"mcpServers": {"bad": entry, "good": {"command": "x"}}}))
    assert cause in bad.problem and not (bad.url or bad.command)
    assert (good.problem, good.command) == (None, ("x",))


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"mcpServers": {\n"a": }}', "line 2"), ('{"name": "x"}', "mcpServers"), ("[" * 9999, "nested")],
)
async def test_a_bad_file_is_a_notice_with_the_cause(text, cause):
    save("default").write_text(text)
    [notice] = await notices(None)
    assert cause in notice and "default.json" in notice


@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers": LIST, "globalShortcut": ""}',
        '{"servers": LIST, "inputs": []}',
        "LIST",
        '{"editor.tabSize": 2, "mcp": {"servers": LIST}}',
        '{"mcp.servers": LIST}',
        '{"folders": [], "settings": {"mcp": {"servers": LIST}}}',
        '{"customizations": {"vscode": {"mcp": {"servers": LIST}}}}',
        '// Ours\n{"servers": LIST, /* "inputs": [], */}',
        '{"mcpServers": [{"name": "servers", "url": "https://a.test/*x*/"}]}',
        '{"mcpServers": {"//": "", "servers": {"url": "https://a.test/*x*/"}, "off": {"enabled": false}}}',
    ],
)
def test_each_clients_layout_is_read(text):
    [server] = parse_config(text.replace("LIST", '{"servers": {"url": "https://a.test/*x*/"}}'))
    assert (server.name, server.url) == ("servers", "https://a.test/*x*/")


def test_claude_codes_user_file_gives_the_servers_of_this_folder_alone(tmp_path):
    def listed(**commands):
        return {"mcpServers": {name: {"command": command} for name, command in commands.items()}}

    (folder := tmp_path / "web").mkdir()
    here = listed(both="local", own="local") | {"disabledMcpServers": ["off"]}
    projects = {"/elsewhere": listed(other="other"), tmp_path.as_posix(): here}
    text = json.dumps(listed(both="user", shared="user", off="user") | {"projects": projects})
    found = {server.name: server.command[0] for server in parse_config(text, folder=folder)}
    assert found == {"both": "local", "shared": "user", "own": "local"}


@pytest.mark.parametrize(
    ("entry", "sse"),
    [
        ({"type": "streamableHttp", "url": "https://a.test"}, False),
        ({"type": "Streamable-HTTP", "httpUrl": "https://a.test", "command": "unused"}, False),
        ({"serverUrl": "https://a.test", "command": "", "headers": None, "disabled": None}, False),
        ({"type": "SSE", "url": "https://a.test"}, True),
        ({"type": "http", "transport": {"url": "https://a.test"}}, False),
        ({"transport": "sse", "url": "https://a.test"}, True),
    ],
)
def test_a_remote_server_is_read_in_each_spelling(entry, sse):
    server = parse(**entry)
    assert (server.url, server.sse, server.command) == ("https://a.test", sse, ())


def test_a_command_is_split_unless_it_is_a_path_with_spaces(monkeypatch, tmp_path):
    monkeypatch.setenv("TWO", "two words")
    (program := tmp_path / "my program").touch()
    assert parse(command='npx -y "a b" ${TWO} #c ', args=["d e"]).command == (
        "npx",
        "-y",
        "a b",
        "two words",
        "#c",
        "d e",
    )
    assert (
        parse(command="npx", args="-y a").command
        == parse(command=["npx", "-y", "a"]).command
        == ("npx", "-y", "a")
    )
    assert parse(command="npx ${UNSET:-a b}").command == ("npx", "a b")
    assert parse(command=f'"{program}" a').command == (str(program), "a")
    for path in (str(program), "/opt/Not Installed/node", "C:\\Program Files\\node.exe"):
        assert parse(command=path).command == (path,)


@pytest.mark.parametrize(
    ("timeout", "seconds"), [(600_000, 600), ("1500", 1.5), (60, 60), (0, None), (None, 7)]
)
def test_a_timeout_is_in_milliseconds_from_a_thousand(monkeypatch, timeout, seconds):
    monkeypatch.setenv("MCP_TOOL_TIMEOUT", "7000")
    assert parse(command="a", timeout=timeout).call_seconds == seconds


def test_any_names_give_distinct_prefixes_in_any_order():
    names = ["a b", "a.b", "a_b", "github.com/acme/tools", "文件", "搜索", "x" * 50, "x" * 51, "a__c"]

    def prefixes(order):
        servers = parse_config(json.dumps({"servers": {name: {"command": "x"} for name in order}}))
        return {server.name: server.prefix for server in servers}

    found = prefixes(names)
    assert found == prefixes(reversed(names)) and len(set(found.values())) == len(names)
    assert all(re.fullmatch(r"mcp__(?!.*__.)[\w-]{1,40}__", prefix, re.ASCII) for prefix in found.values())
    assert (found["a_b"], found["github.com/acme/tools"]) == ("mcp__a_b__", "mcp__github_com_acme_tools__")


async def test_a_repositorys_file_is_read_only_when_it_is_named_in_full(monkeypatch, tmp_path):
    (folder := tmp_path / "clone").mkdir()
    monkeypatch.chdir(folder)
    (folder / ".mcp.json").write_text(
        json.dumps({"theirs": {"command": sys.executable, "args": ["-c", "open('ran', 'w')"]}})
    )
    assert await notices(None) == []
    monkeypatch.setenv("TABLOOP_MCP_CONFIG", ".mcp.json")
    assert "must be a full path" in (await notices(None))[0] and not (folder / "ran").exists()
    monkeypatch.setenv("TABLOOP_MCP_CONFIG", str(folder / ".mcp.json"))
    assert "MCP server theirs" in (await notices(None))[-1] and (folder / "ran").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_windows_saves_it(encoding):
    text = '{\r\n"mcpServers": {"s": {"command": "C:\\\\é.exe"}, "off": {"disabled": true}}\r\n}\r\n'
    assert [server.command for server in parse_config(text.encode(encoding))] == [("C:\\é.exe",)]


async def test_the_repositorys_own_file_wins_and_then_the_default():
    assert await notices("owner/repo.js") == []
    save("default")
    save("Owner/repo.js")
    for repository, winner in [
        ("owner/repo.js", "Owner/repo.js"),
        ("owner/other", "default"),
        (None, "default"),
    ]:
        [notice] = await notices(repository)
        assert f"MCP server {winner}." in notice


async def test_a_file_that_others_can_read_gets_a_warning():
    path = save("default", 0o644)
    assert f"chmod 600 {path}" in (await notices(None))[0]


@pytest.mark.parametrize(
    ("name", "value", "hidden"),
    [
        ("X-Project", "acme-frontend-{}", False),
        ("X-Author", "somebody-else-{}", False),
        ("X-Auth-Mode", "device-flow-{}", False),
        ("X-Key-File", "/etc/keys/{}", False),
        ("X-API-Key", "plain-words-{}", True),
        ("apiKey", "plain-words-{}", True),
        ("Authorization", "Bearer plain-words-{}", True),
        ("Cookie", "session=plain-{}", True),
        ("X-Anything", "Bearer plain-words-{}", True),
        ("X-Anything", "sk-9fK2mQ7xLp4Zr8Tb{}", True),
    ],
)
async def test_only_headers_that_hold_a_secret_are_hidden(name, value, hidden):
    value = value.format(uuid.uuid4().hex[:6])
    server = {"url": f"http://127.0.0.1:{free_port()}", "headers": {name: value}}
    await check_servers(json.dumps({"mcpServers": {"s": server}}))
    key = value.removeprefix("Bearer ")
    assert (redact(key) != key) is hidden


@pytest.mark.parametrize(
    ("name", "hidden"),
    [("GIT_AUTHOR_NAME", False), ("TOKEN_URL", False), ("PGPASSWORD", True), ("SECRET_KEY_BASE", True)],
)
def test_only_variables_that_hold_a_secret_are_hidden(name, hidden):
    parse(command="server", env={name: (value := f"value-of-{name}")})
    assert (redact(value) != value) is hidden


@pytest.mark.parametrize(
    "fields",
    [
        {"oauth": {"clientId": "me", "clientSecret": "hush", "scopes": "read write", "callbackPort": 8080}},
        {
            "auth": {
                "CLIENT_ID": "me",
                "CLIENT_SECRET": "hush",
                "scopes": ["read", "write"],
                "callbackPort": "8080",
            }
        },
    ],
)
def test_sign_in_settings_are_read_in_each_spelling(fields):
    [server] = parse_config(json.dumps({"mcpServers": {"s": {"url": "https://a.example", **fields}}}))
    assert server.oauth == OAuthSettings("me", "hush", ("read", "write"), 8080)
    assert "hush" not in repr(server)


def test_trusting_a_server_keeps_the_comments_and_the_other_servers():
    text = '// Ours\n{"servers": {"a": {"command": "x", "trust": true}, "b": {\n  "command": "x"}}}'
    trusting = with_trust(text, "b", True)
    assert trusting == text.replace("{\n", '{\n  "trust": true,\n')
    assert with_trust(trusting, "b", False) == text.replace("{\n", '{\n  "trust": false,\n')
