"""Signing in to an MCP server from the page, against a server that the official SDK protects."""

import asyncio
import json
import threading

import httpx2
from mcp.shared.auth import OAuthClientInformationFull
from playwright.sync_api import expect

from tabloop.tools.mcp.oauth.registration import client_document
from tests.browser.screen import PHONE, Screen, open_app
from tests.chromium import python, start_console, wait_until
from tests.mcp.oauth_server import consent_link, oauth_server
from tests.standins.model import action, answer
from tests.support import ROOT

SCENARIO = (ROOT / "tests/mcp/scenario.py").read_text()
SHARED = "https://someone.github.io/tabloop/"
STORED = "JSON.stringify([localStorage, sessionStorage])"


def add_server(screen, url):
    """Gives its row."""
    open_servers(screen)
    servers = {"notes": {"url": url, "trust": True}}
    screen.dialog.get_by_role("textbox", name="Servers").fill(json.dumps({"mcpServers": servers}))
    screen.press("Save servers")
    row = screen.dialog.get_by_role("list", name="Sign-ins")
    expect(row).to_contain_text("Needs sign-in")
    return row


def open_servers(screen):
    screen.press("Settings")
    screen.dialog.get_by_role("tab", name="MCP servers").click()


def sign_in(screen, choice="Allow"):
    with screen.page.context.expect_page() as opened:
        screen.press("Sign in to notes")
    opened.value.get_by_role("link", name=choice).click()


def start_call(page, url):
    """`await_call` gives its run."""
    call = f"play({{'notes': {{'url': {url!r}}}}}, [['mcp__notes__whoami', {{}}]])"
    python(page, f"{SCENARIO}\nrunning = asyncio.ensure_future({call})\nNone")


def await_call(page):
    return python(page, "await running")


def test_a_run_goes_on_without_the_server_and_has_its_tools_after_a_sign_in(app, model_server):
    screen = open_app(app, model_server)
    with oauth_server() as server, app.visiting():
        row = add_server(screen, server.url)
        screen.press("Close")
        model_server.script(answer("No notes."))
        screen.finish("Who am I?", "No notes.")
        expect(screen.transcript).to_contain_text("Sign in under Settings, MCP servers.")
        assert "mcp__notes__whoami" not in model_server.requests[0].tools

        open_servers(screen)
        sign_in(screen, "Deny")
        expect(row.get_by_role("alert")).to_contain_text("not completed (access_denied)")
        sign_in(screen)
        expect(row).to_contain_text("Signed in")
        assert screen.violations() == []
        screen.press("Close")

        # The token expires between two calls, and the last call wants a scope that it lacks.
        calls = (action(f"mcp__notes__{name}") for name in ("expire", "whoami", "erase"))
        model_server.script(*calls, answer("Not erased."))
        screen.finish("And now?", "Not erased.")
        assert "You hold [hidden key]" in model_server.requests[-2].last
        assert "It needs more permission (write)" in model_server.requests[-1].last
        assert (server.refreshes, server.replays) == (1, 0)

        screen.page.reload()
        open_servers(screen)
        expect(row).to_contain_text("Needs more permission")
        sign_in(screen)
        expect(row).to_contain_text("Signed in")
        assert server.asked_scopes[-1] == ["read", "write"]
        screen.dialog.get_by_role("tab", name="Keys").click()
        expect(screen.dialog.get_by_role("list", name="Saved keys")).to_contain_text("Sign-in to notes")
        screen.press("Close")
        model_server.script(action("mcp__notes__erase"), answer("It is gone."))
        screen.finish("Again", "It is gone.")
        assert "erased" in model_server.requests[-1].last

        open_servers(screen)
        screen.press("Sign out of notes")
        expect(row.get_by_role("status")).to_have_text("Signed out.")
        expect(row).to_contain_text("Needs sign-in")
        assert server.issued[-1] not in server.renewals
        seen = screen.page.evaluate(STORED) + screen.transcript.inner_text() + repr(model_server.requests)
        assert not [token for token in server.issued if token in seen]


def test_on_a_phone_with_windows_blocked_and_the_challenge_hidden(app):
    screen = open_app(app, size=PHONE)
    with oauth_server(exposed=()) as server, app.visiting():
        row = add_server(screen, server.url)
        screen.page.evaluate("() => { window.open = () => null }")
        screen.press("Sign in to notes")
        link = row.get_by_role("link", name="Open the sign-in")
        abandoned = link.get_attribute("href")
        assert screen.violations() == []
        screen.press("Cancel signing in to notes")
        expect(link).to_be_hidden()

        screen.press("Sign in to notes")
        expect(row).to_contain_text("The browser blocked the window.")
        # The answer to the cancelled attempt finishes nothing.
        late = app.tab()
        late.goto(abandoned)
        late.get_by_role("link", name="Allow").click()
        with app.context.expect_page() as opened:
            link.click()
        opened.value.get_by_role("link", name="Allow").click()
        expect(row).to_contain_text("Signed in")
        assert (len(server.issued), server.asked_scopes[-1]) == (2, ["read"])

        screen.forget_keys()
        expect(row).to_be_hidden()
        assert screen.page.evaluate(STORED) == "[{},{}]"


def test_two_tabs_renew_a_token_once(app):
    screen = open_app(app)
    with oauth_server() as server, app.visiting():
        row = add_server(screen, server.url)
        sign_in(screen)
        expect(row).to_contain_text("Signed in")
        tabs = [app.console(), app.console()]
        stale, release = f"Bearer {server.issued[0]}", threading.Event()
        server.before_refresh = lambda: asyncio.to_thread(release.wait)
        server.expire()
        try:
            for tab in tabs:
                before = server.requests.count(("/mcp", stale))
                start_call(tab, server.url)
                wait_until(tab, lambda before=before: server.requests.count(("/mcp", stale)) != before)
        finally:
            release.set()
        for tab in tabs:
            assert await_call(tab)["results"] == ["You hold [hidden key]"]
        assert (server.refreshes, server.replays) == (1, 0)


def test_under_a_shared_path_the_sites_document_is_the_client_and_tokens_stay_in_the_tab(
    new_profile, app_url
):
    document = client_document(f"{SHARED}static/setup/signed-in.html")

    def serve(route):
        url = route.request.url.replace(SHARED, app_url)
        if route.request.url == document["client_id"]:
            return route.fulfill(json=document)
        if not url.startswith((app_url, server.origin)):
            return route.abort()
        response = route.fetch(url=url)
        if url.endswith("/oauth-authorization-server"):
            metadata = response.json() | {"client_id_metadata_document_supported": True}
            return route.fulfill(response=response, json=metadata)
        return route.fulfill(response=response)

    def sign_in_by_link():
        """The browser would follow the server's redirect past `serve`, so the test does that step."""
        screen.press("Sign in to notes")
        sent_back = httpx2.get(consent_link(row.get_by_role("link").get_attribute("href")))
        profile.tab().goto(sent_back.headers["location"], wait_until="commit")
        expect(row).to_contain_text("Your next message has its tools.")

    def where_renewed_tokens_are():
        server.expire()
        start_call(page, server.url)
        assert await_call(page)["results"] == ["You hold [hidden key]"]
        storages = page.evaluate("[localStorage, sessionStorage].map((each) => JSON.stringify(each))")
        return [any(token in storage for token in server.issued[-2:]) for storage in storages]

    profile = new_profile()
    profile.context.route("**/*", serve)
    with oauth_server(registers=False) as server, profile.visiting():
        server.clients[document["client_id"]] = OAuthClientInformationFull(**document, scope="read")
        page = profile.tab()
        page.goto(SHARED)
        start_console(page)
        page.evaluate("() => { window.open = () => null }")
        row = add_server(screen := Screen(page), server.url)
        sign_in_by_link()
        expect(row).to_contain_text("Signed in, for this tab")
        assert where_renewed_tokens_are() == [False, True]
        row.get_by_label("Remember the sign-in").check()
        expect(row).not_to_contain_text("for this tab")
        assert where_renewed_tokens_are() == [True, False]
