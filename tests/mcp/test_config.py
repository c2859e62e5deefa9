import json
import uuid

import pytest

from tabloop import TabloopError
from tabloop.hosts.cpython import config_folder
from tabloop.hosts.secrets import redact
from tabloop.tools.mcp import check_servers, parse_config, saved_toolboxes
from tabloop.tools.mcp.config import OAuthSettings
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
    assert (server.command, server.env) == (("npx", 'a"${EMPTY}', "b", "8080"), {"A": "$HOME"})
    server = parse(url=" ${UNSET:-http://127.0.0.1:1}/mcp/ ", headers={"X-A": "${SET:-b}"})
    assert (server.url, server.headers) == ("http://127.0.0.1:1/mcp/", {"x-a": 'a"${EMPTY}'})


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"url": "${NOT_SET_ANYWHERE}"}, "NOT_SET_ANYWHERE is not set"),
        ({}, '"url" is missing'),
        ({"url": "localhost:3000"}, "not a web address"),
        ({"type": "sse", "url": "http://127.0.0.1:1"}, "Streamable HTTP"),
        ({"command": "a", "args": "b c"}, '"args" must be a list'),
        ({"command": "a", "env": ["A=b"]}, '"env" as'),
        ({"command": "a", "trust": "false"}, "true or false"),
        ({"url": "http://127.0.0.1:1", "headers": {"A": "b\r\nC: d"}}, "no header has"),
    ],
)
def test_a_bad_entry_is_named_with_the_cause(entry, cause):
    with pytest.raises(TabloopError, match=f"server 's' .*{cause}"):
        parse(**entry)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"mcpServers": {\n"a": }}', "line 2"),
        ('{"servers": {}}', "mcpServers"),
        ('{"mcpServers": {"a b": {"command": "x"}, "a.b": {"command": "x"}}}', "Rename one"),
        (b"\xff{}", "UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(text, cause):
    with pytest.raises(TabloopError, match=cause):
        parse_config(text)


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
