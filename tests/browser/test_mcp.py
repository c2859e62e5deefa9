import json

from playwright.sync_api import expect

from tests.browser.screen import open_app
from tests.chromium import python, save_settings
from tests.mcp.sdk_server import sdk_server
from tests.mcp.test_http_sse import sse_server
from tests.mcp.test_sdk_server import CALLS, check
from tests.standins.model import answer
from tests.support import ROOT, free_port

SCENARIO = (ROOT / "tests/mcp/scenario.py").read_text()
# From before the stateless revision, so the probe's Mcp-Method fails its preflight.
OLDER_HEADERS = ["Mcp-Protocol-Version", "Mcp-Session-Id"]


def play(page, servers, calls=()):
    return python(page, f"{SCENARIO}\nawait play({servers!r}, {calls!r})")


def test_both_revisions_work_from_a_tab(app):
    page = app.console()
    older = {"allow_headers": OLDER_HEADERS, "expose_headers": ["Mcp-Session-Id"]}
    for cors, revision in [({"allow_headers": ["*"]}, "2026-07-28"), (older, "2025-11-25")]:
        with sdk_server(cors=cors) as url:
            check(play(page, {"s": {"url": url, "trust": True}}, CALLS), revision)


def test_each_missing_cors_setting_is_named(app):
    page = app.console()
    with (
        sdk_server() as no_cors,
        sdk_server(cors={"allow_headers": OLDER_HEADERS}) as hides_session,
        sdk_server(cors={"allow_headers": ["Mcp-Session-Id"], "expose_headers": ["*"]}) as blocks_version,
    ):
        cures = {
            f"http://127.0.0.1:{free_port()}": "is down",
            no_cors: "Access-Control-Allow-Origin",
            hides_session: "Mcp-Session-Id to its Access-Control-Expose-Headers",
            blocks_version: "Allow-Headers must include Content-Type, Authorization, Mcp-Protocol-Version",
        }
        run = play(page, {f"s{number}": {"url": url} for number, url in enumerate(cures)})
    for notice, cure in zip(run["notices"], cures.values(), strict=True):
        assert cure in notice


def test_an_editors_file_and_the_older_transport_work_from_a_tab(app):
    with sse_server(cors=True) as url:
        servers = {"s": {"url": url}, "typed": {"type": "sse", "url": url}, "local": {"command": "x"}}
        text = f'// Ours\n{{"servers": {json.dumps(servers)},}}'
        calls = [[f"mcp__{name}__add", {"a": 2, "b": 3}] for name in ("s", "typed")]
        run = python(
            app.console(), f"{SCENARIO}\nawait play(None, {calls!r}, toolboxes=toolboxes_from({text!r}))"
        )
    assert run["results"] == ["5", "5"]
    [notice] = run["notices"]
    assert "local. A tab cannot start a program" in notice


def test_the_settings_name_the_servers_that_are_only_for_a_folder(app):
    screen = open_app(app)
    screen.press("Settings")
    screen.dialog.get_by_role("tab", name="MCP servers").click()
    entry = {"url": f"http://127.0.0.1:{free_port()}/mcp"}
    pasted = {"projects": {"/home/ada/shop": {"mcpServers": {"notes": entry, "sums": entry}}}}
    for more, said in (({}, "Cannot use notes, sums. "), ({"sums": entry}, "Saved: sums.Cannot use notes. ")):
        screen.dialog.get_by_role("textbox", name="Servers").fill(json.dumps(pasted | {"mcpServers": more}))
        screen.press("Save servers")
        expect(screen.dialog).to_contain_text(f'{said}Servers under "projects" are for one folder')


def test_a_server_that_cannot_run_in_a_tab_is_warned_of_once(app, model_server):
    model_server.script(answer("One."), answer("Two."), answer("Three."))
    screen = open_app(app, model_server)
    servers = json.dumps({"mcpServers": {"local": {"command": "x"}}})
    save_settings(screen.page, {"tabloop-mcp": {"default": servers}})
    for reply in ("One.", "Two.", "Three."):
        screen.finish("Count", reply)
    expect(screen.transcript.get_by_text("Going on without the MCP server local")).to_have_count(1)
