"""Signing in to an MCP server at the terminal. $BROWSER is a script that only notes the address."""

import asyncio
import json
import threading

import httpx2
import pytest

from tabloop.hosts.cpython import config_folder
from tests.cli.terminal import started, tabloop
from tests.cli.test_steering import at_a_terminal
from tests.mcp.oauth_server import agree, consent_link, oauth_server
from tests.standins.model import action, answer
from tests.support import HANG_SECONDS, until


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """The file in which the browser notes what it was asked to open."""
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/opened\n')
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    for screen in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(screen, raising=False)
    return tmp_path / "opened"


@pytest.fixture
def server(opened, model_server, monkeypatch):
    for name, value in model_server.environment().items():
        monkeypatch.setenv(name, value)
    with oauth_server() as server:
        (saved := config_folder() / "mcp/default.json").parent.mkdir(parents=True)
        saved.write_text(json.dumps({"mcpServers": {"notes": {"url": server.url, "trust": True}}}))
        saved.chmod(0o600)
        yield server


@pytest.fixture
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


def address_shown(person):
    person.reads("open:")
    return "http" + person.reads("\nIf the browser").partition("http")[2].split()[0].partition("\x1b")[0]


def login(opened):
    with started("mcp", "login", "notes") as process:
        until(lambda: opened.exists() and opened.read_text().endswith("\n"))
        agree(opened.read_text().strip())
        _, said = process.communicate(timeout=HANG_SECONDS)
    assert process.returncode == 0, said
    assert opened.read_text() in said and said.endswith("Signed in to notes.\n")


def test_an_unattended_run_never_waits_and_uses_a_sign_in_made_ahead(server, opened, model_server, folder):
    model_server.script(answer("None."), action("mcp__notes__whoami"), answer("Known."))
    assert "`tabloop mcp login notes`" in tabloop("run", "Who?", "--dir", folder).stderr
    assert not (opened.exists() or server.clients)
    assert tabloop("mcp", "list").stdout == f"notes\t{server.origin}\tneeds sign-in\n"
    assert "Did you mean notes?" in tabloop("mcp", "login", "note", status=1).stderr

    login(opened)
    assert tabloop("mcp", "list").stdout.endswith("\tsigned in\n")
    events = tabloop("run", "Who?", "--dir", folder, "--json").stdout
    assert "You hold [hidden key]" in events and server.issued[0] not in events
    assert tabloop("mcp", "logout", "notes").stderr == "Signed out of notes.\n"
    assert not server.renewals


def test_over_ssh_the_address_is_pasted(server, opened):
    with at_a_terminal("mcp", "login", server.url, "--no-browser") as person:
        sent_back = httpx2.get(consent_link(address_shown(person))).headers["location"]
        person.answers("Paste that address here.", "not an address")
        person.answers("That is not it.", f" {sent_back} ")
        person.reads("Signed in to notes.")
    assert len(server.access) == 1 and not opened.exists()


def test_a_run_at_a_terminal_offers_the_sign_in_and_more_scopes_and_takes_a_no(server, model_server, folder):
    erase = action("mcp__notes__erase")
    model_server.script(action("mcp__notes__whoami"), erase, action("fs_list"), erase, answer("Not erased."))
    with at_a_terminal("run", "Erase", "--dir", folder) as person:
        person.answers("needs a sign-in. Sign in?", "y")
        agree(address_shown(person))
        person.answers("needs more permission (write). Sign in?", "")
        assert "Sign in?" not in person.reads("No file was changed.")
    assert "You hold" in model_server.requests[1].last

    model_server.script(erase, answer("Gone."))
    with at_a_terminal("run", "Erase", "--dir", folder) as person:
        person.answers("needs more permission (write). Sign in?", "y")
        agree(address_shown(person))
        person.reads("No file was changed.")
    assert "erased" in model_server.requests[-1].last


def test_two_processes_renew_a_token_once(server, opened, model_server, folder):
    login(opened)
    stale, release = ("/mcp", f"Bearer {server.issued[0]}"), threading.Event()
    server.before_refresh = lambda: asyncio.to_thread(release.wait)
    server.expire()
    model_server.script(answer("One."), answer("Two."))
    with started("run", "Go", "--dir", folder) as first:
        until(lambda: server.refreshes)
        refused = server.requests.count(stale)
        with started("run", "Go", "--dir", folder) as second:
            try:
                until(lambda: server.requests.count(stale) > refused)
            finally:
                release.set()
            for process in (first, second):
                process.communicate(timeout=HANG_SECONDS)
    assert (server.refreshes, server.replays) == (1, 0)
    assert all("mcp__notes__whoami" in request.tools for request in model_server.requests)
