"""An editor's MCP configuration, in a run at the terminal."""

import json

from tabloop.hosts.cpython import data_folder
from tests.cli.terminal import tabloop
from tests.mcp.test_sdk_server import STDIO
from tests.standins.model import action, answer


def test_the_workspace_is_the_folder_of_the_run(model_server, monkeypatch, tmp_path):
    (folder := tmp_path / "project").mkdir()
    servers = {"s": STDIO | {"env": {"ROOT": "${workspaceFolder}"}, "trust": True}, "blank": {"url": ""}}
    (file := tmp_path / "mcp.json").write_text(f'// Mine\n{{"servers": {json.dumps(servers)},}}')
    variables = {**model_server.environment(), "TABLOOP_MCP_CONFIG": str(file), "MCP_TIMEOUT": "240000"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    model_server.script(action("mcp__s__environment"), answer("Seen."))
    done = tabloop("run", "Look", "--dir", str(folder))
    assert done.returncode == 0 and "without the MCP server blank" in done.stderr
    assert f"'ROOT': '{folder}'" in model_server.requests[1].last


def test_an_input_is_asked_for_once_and_is_not_kept(model_server, tmp_path):
    (folder := tmp_path / "project").mkdir()
    secret, entry = "typed-${HOME}-at-the-terminal", STDIO | {"env": {"A": "${input:word}"}, "trust": True}
    inputs = [{"id": "word", "type": "promptString", "description": "The word", "password": True}]
    servers = {"s": entry, "t": entry | {"env": {"A": "${input:word}", "B": "${input:skipped}"}}}
    (file := tmp_path / "mcp.json").write_text(json.dumps({"servers": servers, "inputs": inputs}))
    env = {**model_server.environment(), "TABLOOP_MCP_CONFIG": str(file), "MCP_TIMEOUT": "240000"}
    model_server.script(action("mcp__s__environment"), answer("Seen."))
    done = tabloop("run", "Look", "--dir", folder, env=env, typed=f"{secret}\n\n")
    assert done.stderr.count("needs word (The word)") == 1 and "without the MCP server t" in done.stderr
    assert "'A': '[hidden key]'" in model_server.requests[1].last
    assert not any(b"at-the-terminal" in f.read_bytes() for f in data_folder().rglob("*") if f.is_file())
