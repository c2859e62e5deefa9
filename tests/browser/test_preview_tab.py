"""The Preview tab, as a user works it."""

import time
from http.server import BaseHTTPRequestHandler

import pytest
from playwright.sync_api import expect

from tests.browser.screen import KEYBOARD_UP, open_app
from tests.previews import PREACT_APP, SITE
from tests.sandbox import use_mirror
from tests.standins.model import action, answer
from tests.support import HANG_SECONDS, serving

EMBEDDING = """<!doctype html><html lang="en"><title>Ours</title><link rel="icon" href="data:,">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; frame-src 'self';
  img-src 'self' data:; script-src 'self' blob: 'wasm-unsafe-eval';
  worker-src 'self' blob:; connect-src * blob:">
<script type="module" src="static/components/tabloop-agent.js"></script><tabloop-agent></tabloop-agent>"""


class Preview:
    def __init__(self, screen):
        self.screen = screen
        screen.page.get_by_role("tab", name="Preview").click()
        self.panel = screen.page.get_by_role("tabpanel", name="Preview")
        self.page = self.panel.locator("iframe").first.content_frame.locator("iframe").content_frame
        self.choice = self.panel.get_by_label("Page", exact=True)
        self.summary = self.panel.locator("summary")

    def wait_for(self, text):
        """In short waits, because one whose frame is replaced meanwhile never looks again."""
        deadline = time.monotonic() + HANG_SECONDS
        while True:
            try:
                return expect(self.page.locator("body")).to_contain_text(text, timeout=1000)
            except AssertionError:
                if time.monotonic() > deadline:
                    raise


def tool_result(model_server):
    return [text for role, text in model_server.requests[-1].messages if role == "tool"][-1]


@pytest.fixture
def profile(app):
    yield app
    # What goes wrong in a previewed page is the tab's to show, and these tests check it there.
    app.problems[:] = [problem for problem in app.problems if f"{app.app_url}static/" in problem]


def test_the_tab_shows_a_site_and_follows_its_links_and_its_edits(profile, github, model_server):
    repo = github.create_repo(SITE)
    screen = open_app(profile, model_server, repo.config())
    preview = Preview(screen)
    preview.wait_for("true lazy 3 3")
    expect(preview.choice).to_have_value("site/index.html")
    preview.page.get_by_role("button", name="Count").click()
    preview.page.get_by_role("link", name="About").press("Enter")
    preview.wait_for("Clicks: 1")
    expect(preview.choice).to_have_value("site/about/index.html")
    screen.button("Back", preview.panel).press("Enter")
    preview.wait_for("Café")
    expect(screen.button("Back", preview.panel)).to_be_disabled()
    for name, pixels in (("Phone", 390), ("Desktop", 1280)):
        preview.panel.get_by_label("Width").select_option(name)
        expect(preview.page.locator("html")).to_have_js_property("clientWidth", pixels)
    preview.panel.get_by_label("Width").select_option("Fit")

    # A change to a file that the page does not use leaves it as it is.
    preview.page.get_by_role("button", name="Count").click()
    model_server.script(action("fs_write", path="notes.txt", content="a"), answer("Noted."))
    screen.finish("Take a note", "Noted.")
    preview.page.get_by_role("button", name="Counted 2").click()
    edit = action("fs_edit", path="site/js/lib/lazy.js", old='"lazy")', new='"eager")')
    model_server.script(edit, action("preview", width=390), answer("Changed."))
    screen.finish("Change the word", "Changed.")
    assert "true eager" in tool_result(model_server)
    preview.wait_for("true eager")
    expect(screen.input).to_be_focused()  # Though the page, in both frames, has asked for the focus.

    screen.page.evaluate("""async () => {
        const { agent } = document.querySelector("tabloop-agent").session;
        const { path, version } = await agent.openFile("site/prices.json");
        await agent.saveFile(path, '{"tea": 4}', version);
    }""")
    preview.wait_for("true eager 4")

    screen.press("New run")
    preview = Preview(screen)
    preview.wait_for("true lazy 3")
    repo.push({"site/js/lib/odd.js": "export const odd = () => 'pushed';"}, "Change it")
    screen.press("Reload", preview.panel)
    preview.wait_for("pushed lazy 3")
    screen.page.go_back()
    expect(screen.transcript).to_contain_text("Changed.")
    preview = Preview(screen)
    preview.wait_for("eager 4")
    screen.page.get_by_role("tab", name="Changes").click()
    screen.press("Discard all changes")
    screen.dialog.get_by_role("button", name="Discard").click()
    preview = Preview(screen)
    preview.wait_for("lazy 3")

    preview.choice.select_option("README.md")
    preview.wait_for("The shop")
    preview.page.get_by_role("link", name="the guide").click()
    preview.wait_for("Second part")
    expect(preview.page.get_by_role("cell", name="cell")).to_be_visible()
    expect(preview.page.get_by_alt_text("Logo")).to_have_js_property("naturalWidth", 40)
    preview.choice.select_option("site/broken.html")
    expect(preview.summary).to_contain_text("5 errors")
    preview.summary.press("Enter")
    expect(preview.panel.get_by_role("group", name="Console")).to_contain_text("at site/broken.html:4")
    preview.wait_for("Still here")
    assert "hunter2" not in preview.panel.inner_text()
    assert screen.violations() == []


class Library(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Referer"]))
        self.send_response(200)
        self.send_header("Access-Control-Allow-Origin", "*")
        self.send_header("Content-Type", "text/javascript")
        self.end_headers()
        self.wfile.write(b'export default "module"' if "module" in self.path else b'window.word = "classic"')

    def log_message(self, *args):
        pass


def test_hosts_and_packages_are_allowed_by_the_user_for_one_repository(profile, github, model_server, mirror):
    with serving(Library) as library, profile.visiting():
        library.seen = []
        page = f"""<!doctype html><html lang="en"><title>A</title>
            <script src="{library.url}/classic.js"></script>
            <main>Nothing</main><script type="module">import other from "{library.url}/module.js";
            document.querySelector("main").append(` but ${{word}} and ${{other}}`)</script>"""
        files = {"index.html": page} | {f"app/{path}": text for path, text in PREACT_APP.items()}
        repo, other = github.create_repo(files), github.create_repo({"index.html": page}, name="owner/other")
        screen = open_app(profile, model_server, repo.config(), size=KEYBOARD_UP, dark=True)
        preview = Preview(screen)
        expect(preview.summary).to_contain_text("1 host refused")
        preview.summary.click()
        assert (library.seen, screen.violations()) == ([], [])
        screen.button(f"Allow {library.url}").press("Enter")
        preview.wait_for("Nothing but classic and module")
        assert sorted(library.seen) == [("/classic.js", None), ("/module.js", None)]

        # The choice is kept, and holds for the tool, here on a page that embeds the tag.
        screen.page.route(
            "**/embedding.html", lambda route: route.fulfill(body=EMBEDDING, content_type="text/html")
        )
        screen.page.goto(profile.app_url + "embedding.html")
        model_server.script(action("preview"), answer("Seen."))
        screen.finish("Look", "Seen.")
        assert "Nothing but classic and module" in tool_result(model_server)

        elsewhere = Preview(open_app(profile, model_server, other.config(), size=(320, 600)))
        expect(elsewhere.summary).to_contain_text("1 host refused")
        elsewhere.screen.page.close()

        preview = Preview(screen)
        preview.wait_for("Nothing but classic and module")
        preview.summary.press("Enter")
        library.seen.clear()
        screen.press(f"Stop allowing {library.url}")
        expect(preview.summary).to_contain_text("1 host refused")
        assert library.seen == []

        use_mirror(screen.page, mirror.setting)
        asked = len(mirror.asked)
        preview.choice.select_option("app/index.html")
        expect(preview.panel).to_contain_text("May packages be downloaded")
        assert len(mirror.asked) == asked
        screen.press("Allow for this repository")
        preview.wait_for("Hello from Preact")


def test_packages_that_are_allowed_in_the_tab_answer_the_runs_question(profile, github, model_server, mirror):
    model_server.script(action("preview"), answer("Seen."))
    screen = open_app(profile, model_server, github.create_repo(PREACT_APP).config())
    use_mirror(screen.page, mirror.setting)
    screen.say("Look")
    expect(screen.button("Deny")).to_be_visible()
    preview = Preview(screen)
    screen.press("Allow for this repository", preview.panel)
    expect(screen.transcript).to_contain_text("Seen.")
    assert "Hello from Preact" in tool_result(model_server)


def test_back_leads_to_the_start_of_a_routed_page_after_a_reload(profile, github, model_server):
    page = """<!doctype html><html lang="en"><title>A</title><main></main>
        <button onclick="history.pushState(null, '', '?inner'); draw()">In</button>
        <script>const draw = () => document.querySelector("main").append(`${VERSION} ${location.search}.`);
        const VERSION = "first"; draw()</script>"""
    repo = github.create_repo({"index.html": page})
    screen = open_app(profile, model_server, repo.config())
    preview = Preview(screen)
    preview.wait_for("first .")
    preview.page.get_by_role("button", name="In").click()
    expect(screen.button("Back", preview.panel)).to_be_enabled()
    repo.push({"index.html": page.replace("first", "second")}, "Change it")
    screen.press("Reload", preview.panel)
    preview.wait_for("second ?inner.")
    screen.press("Back", preview.panel)
    preview.wait_for("second .")
