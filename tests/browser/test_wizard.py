"""github-fs-demo.html and the settings: getting connected, and where the keys go."""

import hashlib
import json
import re
from base64 import urlsafe_b64encode
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from tests.browser.screen import PHONE, open_app
from tests.chromium import wait_until
from tests.doctor.patient import reads_and_tells
from tests.mcp.sdk_server import sdk_server
from tests.standins import model
from tests.standins.model import KEY, Hold, action, answer
from tests.support import free_port

WIZARD = "github-fs-demo.html"
CORS = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*, Authorization"}


def saved(page, key):
    return page.evaluate("(key) => JSON.parse(localStorage.getItem(key))", key)


def offered(field):
    return field.evaluate("(input) => [...input.list.options].map((option) => option.value)")


def field(page, label):
    return page.get_by_label(label, exact=True)


def test_the_wizard_leads_to_a_checked_repository_and_an_agent_on_it(app, github, model_server):
    repo = github.create_repo({"README.md": "A private project\n"}, private=True)
    repo.push({"NEWS": "Soon\n"}, branch="next")
    screen = open_app(app, path=WIZARD)
    page, form = screen.page, screen.page.locator("repository-form")

    link = urlsplit(page.get_by_role("link", name="Make a token").get_attribute("href"))
    assert link.netloc + link.path == "github.com/settings/personal-access-tokens/new"
    assert {("contents", "write"), ("pull_requests", "write")} <= set(parse_qsl(link.query))
    field(page, "Repository").fill("acme/project")
    expect(page.get_by_role("link", name="Make a token")).to_have_attribute(
        "href", re.compile("target_name=acme")
    )
    classic = "https://github.com/settings/tokens/new?scopes=repo&description=tabloop"
    expect(page.get_by_role("link", name="a classic one")).to_have_attribute("href", classic)
    page.get_by_text("Make a token by hand").click()
    expect(form).to_contain_text("Only select repositories")
    assert screen.violations() == []

    page.get_by_label("Where the files live").select_option("GitHub Enterprise")
    field(page, "Server address").fill(github.url + "/")
    field(page, "Token").fill("a-token-that-was-revoked")
    field(page, "Repository").fill(repo.clone_url)
    screen.press("Save repository")
    expect(form.get_by_role("alert")).to_contain_text("refused the token")
    assert saved(page, "github-fs-config") is None

    token = repo.config()["auth"]
    field(page, "Token").fill(f" {token} ")
    field(page, "Repository").focus()
    expect(form.locator("#repository-list option")).to_have_attribute("value", "owner/project")
    field(page, "Branch").fill("nxt")
    expect(form.locator("#branch-list option")).to_have_count(2)
    field(page, "Branch").press("Enter")
    expect(form.get_by_role("alert")).to_contain_text("has no branch nxt")
    assert screen.violations() == []
    field(page, "Branch").fill("next")
    field(page, "Branch").press("Enter")

    form = page.locator("#model model-form")
    form.get_by_label("Provider").select_option("OpenAI-compatible server")
    assert saved(page, "github-fs-config") == repo.config(branch="next")
    field(form, "Base URL").fill(f"{model_server.url}/v1/")
    form.get_by_label("API key").fill(KEY)
    screen.press("Test connection", form)
    expect(form.get_by_role("status")).to_contain_text("Connected")
    assert offered(form.get_by_role("combobox", name="Model")) == ["other-model", "test-model"]
    form.get_by_role("combobox", name="Model").fill("test-model")
    assert screen.violations() == []
    screen.press("Save model")

    expect(screen.button("Run the check")).to_be_visible()
    assert saved(page, "tabloop-model") == model_server.settings()
    assert model_server.requests == []
    model_server.respond, branches = reads_and_tells, repo.branches()
    screen.press("Run the check")
    expect(page.locator("#check .choice")).to_have_text("10 passed.")
    assert repo.branches() == branches
    model_server.requests.clear()

    model_server.script(action("fs_read", path="NEWS"), answer("It is coming soon."))
    screen.finish("What is new?", "It is coming soon.")
    assert "Soon" in model_server.requests[1].last
    page.get_by_text("Browse the files").click()
    expect(page.get_by_role("treeitem")).to_have_text(["NEWS", "README.md"])
    assert screen.violations() == []

    model_server.script(action("fs_write", path="NEWS", content="Now"), answer("It is out."))
    screen.finish("Say that it is out", "It is out.")
    page.reload()
    expect(screen.transcript.get_by_text("It is out.", exact=True)).to_be_visible()
    expect(screen.button("Review 1 file")).to_be_visible()

    screen.forget_keys()
    assert page.evaluate("localStorage.length") == 0


def test_the_wizard_works_with_gitea_and_without_a_token(app, gitea):
    repo = gitea.create_repo({"README.md": "Hello\n"})
    config = repo.config()
    screen = open_app(app, path=WIZARD, size=PHONE, dark=True)
    page = screen.page
    page.get_by_text("Check both").click()
    page.get_by_text("Also try a real commit").click()
    screen.press("Make the two commits")
    expect(page.locator(".trial")).to_contain_text("Not tried. No repository is saved")
    field(page, "Repository").fill(f"{gitea.url}/{config['owner']}/{config['repo']}/src/branch/main")
    screen.press("Save repository")
    expect(page.get_by_role("alert")).to_contain_text("Choose GitHub Enterprise or Gitea")

    page.get_by_label("Where the files live").select_option("Gitea or Forgejo")
    field(page, "Server address").fill(gitea.url)
    screen.press("Test connection", page.locator("repository-form"))
    expect(page.get_by_text("Without a token it is read only.")).to_be_visible()
    assert screen.violations() == []
    field(page, "Token").fill(config["auth"])
    screen.press("Save repository")
    expect(screen.button("Save model")).to_be_visible()

    page.get_by_text("Check both").click()
    screen.press("Run the check")
    expect(page.locator("doctor-panel").get_by_role("status")).to_contain_text(
        "7 passed, 1 failed, 1 not tried."
    )
    expect(page.locator("#check .choice")).to_be_empty()
    expect(page.locator(".trial")).not_to_contain_text("Not tried")
    screen.press("Make the two commits")
    expect(page.get_by_text("Write, read, search and delete all work.")).to_be_visible()
    assert repo.messages()[:2] == ["Remove tabloop's check", "Check that tabloop can write"]
    expect(page.locator("#agent")).to_have_attribute("open", "")

    repo.push({"README.md": "Hello\n\nfrom\n\ngit\n"})
    page.get_by_text("Browse the files").click()
    page.get_by_role("treeitem", name="README.md").click()
    expect(page.get_by_role("textbox", name="README.md")).to_have_value("Hello\n\nfrom\n\ngit\n")
    repo.push({"README.md": "Hello\n\nfrom\n\nGIT\n"})
    page.get_by_role("textbox", name="README.md").fill("HELLO\n\nfrom\n\ngit\n")
    screen.press("Save")
    expect(page.get_by_text("Committed as")).to_be_visible()
    assert repo.files() == {"README.md": b"HELLO\n\nfrom\n\nGIT\n"}
    assert screen.violations() == []
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE[0]
    screen.forget_keys()
    expect(page.locator("#check").get_by_role("listitem")).to_have_count(0)


def test_a_token_that_cannot_write_is_found_out_and_the_report_lasts_as_long_as_the_settings(
    app, github, model_server
):
    repo = github.create_repo({"a": "a"}, "acme/rocket")
    token = github.fine_grained_token("bot")
    screen = open_app(app, model_server, repo.config(auth=token))
    page, dialog, rows = screen.page, screen.dialog, screen.dialog.get_by_role("listitem")
    app.context.grant_permissions(["clipboard-read", "clipboard-write"])
    screen.press("Settings")
    dialog.get_by_role("tab", name="Repository").click()
    screen.press("Test connection")
    expect(dialog.locator(".note.warning")).to_contain_text("use a classic token")

    model_server.respond = reads_and_tells
    dialog.get_by_role("tab", name="Check").click()
    screen.press("Run the check")
    screen.press("Copy report")
    expect(dialog).to_contain_text("Copied.")
    expect(rows.filter(has=page.get_by_role("img", name="Failed"))).to_contain_text(
        ["Writing", "Pull", "Issues"]
    )
    report = page.evaluate("navigator.clipboard.readText()")
    assert report.startswith("tabloop doctor, in a tab") and report.endswith("7 passed, 3 failed.")
    assert not re.search(f"acme|rocket|{token}|{KEY}", report)
    assert screen.violations() == []

    dialog.get_by_role("tab", name="Repository").click()
    field(dialog, "Token").fill(github.classic_token("bot"))
    screen.press("Save repository")
    expect(dialog.locator("repository-form .note.success")).to_contain_text("Saved.")
    dialog.get_by_role("tab", name="Check").click()
    expect(rows).to_have_count(0)
    expect(screen.button("Copy report")).to_be_hidden()

    model_server.script(Hold(answer("Too late.")))
    screen.press("Run the check")
    expect(rows).to_have_count(8)
    screen.forget_keys()
    expect(rows).to_have_count(0)
    expect(dialog.locator("doctor-panel [role=status]")).to_be_empty()


def open_without_python(app, *settings):
    """The settings dialog, and a function that lets Python start."""
    held = []
    app.context.route("**/py/sources.json", lambda route: held.append(route))
    screen = open_app(app, *settings)
    screen.press("Settings")
    wait_until(screen.page, lambda: held)
    return screen, held[0].continue_


def test_the_model_form_keeps_its_text_and_its_layout_when_python_comes_up(app, model_server):
    screen, start_python = open_without_python(app, model_server)
    screen.dialog.get_by_placeholder("Saved. Leave blank to keep it").fill(KEY)
    screen.dialog.get_by_role("combobox", name="Model").clear()
    screen.button("Save model").hover()
    button = screen.button("Save model").bounding_box()
    start_python()
    expect(screen.dialog.get_by_label("Provider")).to_have_value("openai-chat")
    assert screen.button("Save model").bounding_box() == button
    screen.page.keyboard.type("other-model")
    screen.press("Save model")
    expect(screen.dialog).to_contain_text("Saved")
    assert saved(screen.page, "tabloop-model") == model_server.settings(name="other-model")


def test_the_settings_are_unseen_while_their_styles_load_and_usable_if_those_fail(app, model_server):
    held = []
    app.context.route("**/settings-dialog.css", lambda route: held.append(route))
    screen = open_app(app, model_server)
    screen.press("Settings")
    wait_until(screen.page, lambda: held)
    expect(screen.dialog).to_have_css("opacity", "0")
    expect(screen.dialog.get_by_role("tabpanel")).to_have_count(1)
    held.pop().abort()
    expect(screen.dialog).to_have_css("opacity", "1")
    screen.press("Close", screen.dialog)
    screen.press("Settings")
    wait_until(screen.page, lambda: held)
    held.pop().continue_()
    expect(screen.dialog).to_have_css("width", "560px")


def test_an_owners_email_that_arrives_in_the_focused_field_gives_way_to_typing(app, github, model_server):
    config = github.create_repo({"a": "a"}).config() | {"email": "saved@example.com"}
    screen, start_python = open_without_python(app, model_server, config)
    screen.page.evaluate("""async () => {
        const { switchTo, WORKSPACE } = await import("./static/runtime/settings.js");
        switchTo(WORKSPACE);
    }""")
    screen.dialog.get_by_role("tab", name="Repository").click()
    screen.dialog.get_by_label("Where the files live").select_option("enterprise")
    field(screen.dialog, "Server address").fill(config["api_url"])
    screen.dialog.get_by_role("combobox", name="Repository").fill(f"{config['owner']}/another")
    email = screen.dialog.get_by_label("Email for commits")
    email.click()
    expect(email).to_be_empty()
    start_python()
    expect(email).to_have_value("saved@example.com")
    screen.page.keyboard.type("typed@example.com")
    assert email.input_value() == "typed@example.com"


def test_a_test_tells_a_bad_key_from_a_blocked_request_and_saved_keys_stay_with_their_servers(
    app, github, model_server
):
    config = github.create_repo({"a": "a"}).config()
    screen = open_app(app, model_server, config)
    page, dialog = screen.page, screen.dialog
    sent = []
    page.on("request", lambda request: sent.append((request.url, json.dumps(request.headers))))
    screen.press("Settings")
    expect(field(dialog, "Base URL")).to_have_value(f"{model_server.url}/v1")
    screen.press("Test connection")
    expect(dialog).to_contain_text("Connected")

    dialog.get_by_label("API key").fill("a-key-that-was-revoked")
    screen.press("Save model")
    expect(dialog).to_contain_text("refused the key")
    assert saved(page, "tabloop-model")["api_key"] == KEY
    assert screen.violations() == []
    dialog.get_by_label("API key").fill("")
    model_server.cors = False
    screen.press("Test connection")
    expect(dialog.get_by_role("alert")).to_contain_text("CORS")

    with model.model_server() as other:
        other.key = None
        field(dialog, "Base URL").fill(f"{other.url}/v1")
        screen.press("Save model")
        expect(dialog).to_contain_text("Saved.")
        assert saved(page, "tabloop-model")["api_key"] == ""

        dialog.get_by_role("tab", name="Model").press("ArrowRight")
        screen.press("Test connection")
        expect(dialog).to_contain_text("Connected to owner/project")
        assert screen.violations() == []
        field(dialog, "Server address").fill(other.url)
        screen.press("Test connection")
        expect(dialog.get_by_role("alert")).to_be_visible()

    to_other = [headers for url, headers in sent if url.startswith(other.url)]
    assert len(to_other) >= 2
    assert not [headers for headers in to_other if KEY in headers or config["auth"] in headers]
    assert any(KEY in headers for _, headers in sent)
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()


def test_a_pasted_key_goes_only_to_its_own_provider_and_only_our_own_sign_in_is_accepted(app):
    requests, visits = [], []

    def provider(route):
        request, url = route.request, urlsplit(route.request.url)
        if url.path == "/auth":
            visits.append(dict(parse_qsl(url.query)))
            return route.fulfill(content_type="text/html", body="<h1>Authorise?</h1>")
        requests.append(request)
        return route.fulfill(headers=CORS, json={"key": "sk-or-from-sign-in", "data": [{"id": "some-model"}]})

    app.context.route("https://*/**", provider)
    screen = open_app(app, size=PHONE)
    page, key = screen.page, screen.page.get_by_label("API key")
    expect(page.get_by_text("Google may train on what a free key sends")).to_be_visible()
    assert screen.violations() == []
    for pasted, refusal in [("github_pat_123", "a GitHub token"), ("sk-0123456789", "Choose yours")]:
        key.fill(pasted)
        key.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(refusal)
    assert requests == []
    key.fill("sk-ant-0123456789")
    screen.press("Test connection")
    expect(page.get_by_text("Connected")).to_be_visible()
    assert {urlsplit(request.url).netloc for request in requests} == {"api.anthropic.com"}
    assert screen.violations() == []

    key.fill("")
    page.get_by_label("Provider").select_option("OpenRouter")
    with app.context.expect_page() as opened:
        screen.press("Sign in with OpenRouter")
    expect(opened.value.get_by_role("heading")).to_be_visible()
    callback = visits[0]["callback_url"]
    for crafted in [callback.partition("?")[0] + "?state=guess&code=theirs", f"{app.app_url}?code=theirs"]:
        app.tab().goto(crafted)
    opened.value.evaluate("(url) => { location.href = url }", f"{callback}&code=ours")

    expect(key).to_be_hidden()
    assert saved(page, "tabloop-model") == {
        "model": "openrouter:openrouter/auto",
        "api_key": "sk-or-from-sign-in",
    }
    [proof] = [request.post_data_json for request in requests if request.method == "POST"]
    challenge = urlsafe_b64encode(hashlib.sha256(proof["code_verifier"].encode()).digest())
    assert (proof["code"], challenge.decode().rstrip("=")) == ("ours", visits[0]["code_challenge"])


def test_mcp_servers_are_tested_trusted_used_by_runs_and_forgotten(app, github, model_server):
    screen = open_app(app, model_server, github.create_repo({"a": "a"}).config())
    page, dialog = screen.page, screen.dialog
    text = dialog.get_by_role("textbox", name="Servers")

    def save(level, **servers):
        dialog.get_by_role("combobox", name="For").select_option(level)
        text.fill(json.dumps({"mcpServers": servers}))
        screen.press("Save servers")

    with sdk_server(cors={"allow_headers": ["*"]}) as url:
        screen.press("Settings")
        dialog.get_by_role("tab", name="MCP servers").click()
        save("Every repository", local={"command": "npx"})
        expect(dialog.get_by_role("alert")).to_contain_text("A tab cannot start a program")
        editors = {
            "elsewhere": {"url": url},
            "local": {"command": "npx", "env": {"TOKEN": "planted-env-key"}},
        }
        pasted = f'// From my editor\n{{"servers": {json.dumps(editors)},}}'
        text.fill(pasted)
        screen.press("Save servers")
        expect(dialog).to_contain_text("Saved: elsewhere.")
        expect(dialog).to_contain_text("Cannot use local. A tab cannot start a program")
        expect(text).to_have_value(pasted.replace("planted-env-key", "[hidden key]"))
        down = {"url": f"http://127.0.0.1:{free_port()}/mcp"}
        save("owner/project", sums={"url": url, "headers": {"X-Key": "planted-mcp-key"}}, down=down)
        expect(dialog).to_contain_text("Saved: sums, down.")

        screen.press("Test connection")
        expect(dialog.get_by_role("term").first).to_have_text("mcp__sums__add")
        expect(dialog).to_contain_text("is down")
        assert screen.violations() == []
        dialog.get_by_label("Trust sums").check()
        expect(text).to_have_value(re.compile('"trust": true'))
        screen.press("Save servers")
        expect(dialog).to_contain_text("Saved: sums, down.")
        screen.press("Close")

        model_server.script(action("mcp__sums__add", a=40, b=2), answer("Added."))
        screen.finish("Add them", "Added.")
    assert "42" in model_server.requests[1].last
    assert "mcp__elsewhere__add" not in model_server.requests[0].tools

    screen.press("Settings")
    dialog.get_by_role("tab", name="MCP servers").click()
    expect(text).to_have_value(re.compile("elsewhere"))
    screen.forget_keys()
    expect(text).to_have_value("")
    assert page.evaluate("localStorage.length") == 0
