"""An editor's MCP configuration, in a run at the terminal."""

import json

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
