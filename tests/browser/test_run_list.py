"""The list of runs: finding, naming, moving and being called back to them."""

import re

from playwright.sync_api import expect

from tests.browser.screen import DESKTOP, KEYBOARD_UP, SIDEWAYS, Screen, open_app
from tests.chromium import python, save_settings
from tests.core.runs import LINES, edit, lines
from tests.core.scripts import action, answer
from tests.runs.test_import import BINARY, PIXEL
from tests.standins.model import Fail, Hold

MANY_RUNS = """
from tabloop import AgentLoop
from tabloop.models import ScriptedModel
for n in range(12):
    model = ScriptedModel([f"<final_answer>It is in the {'pantry' if n == 0 else 'hall'}.</final_answer>"])
    await AgentLoop(f"Errand {n}", model=model).run()
"""

HIDE = """(hidden) => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""

# The real class, which keeps what it shows, and can refuse as Android's does.
WATCH_NOTIFICATIONS = """
window.shown = [];
window.Notification = class extends Notification {
    constructor(...given) {
        if (window.isAndroid) throw new TypeError("Illegal constructor");
        super(...given);
        shown.push(this);
    }
    static requestPermission() {
        window.wasAsked = true;
        return super.requestPermission();
    }
};"""

CLICK_IN_WORKER = """async () => {
    let notification;
    const list = () => registration.getNotifications();
    while (!notification) [notification] = await navigator.locks.request("tabloop notifications", list);
    // Only a real click may keep the worker waiting, or focus a tab.
    const event = new NotificationEvent("notificationclick", {notification});
    dispatchEvent(Object.assign(event, {waitUntil: (work) => work.catch(() => {})}));
    return notification.title;
}"""

LOST_WHILE_TAKING_BACK = """async () => {
    const {notify} = await import("./static/app/notify.js");
    let lost = 0;
    for (let round = 0; round < 50; round++) {
        const takeBack = await notify("old", "Finished", "One");
        let isShown = false;
        const showing = notify("new", "Finished", "Two").finally(() => (isShown = true));
        while (!isShown) await takeBack();
        const [registration] = await navigator.serviceWorker.getRegistrations();
        if (!(await registration.getNotifications()).some(({body}) => body === "Two")) lost++;
        await (await showing)();
    }
    await (await navigator.serviceWorker.getRegistrations())[0].unregister();
    return lost;
}"""


def resize(page, width, height):
    page.set_viewport_size({"width": width, "height": height})


def test_runs_are_grouped_found_renamed_and_deleted_across_tabs(app, github, model_server):
    model_server.script(hold := Hold(answer("The greeting is fine.")))
    screen = open_app(app, model_server, github.create_repo({"a": LINES}, name="owner/site").config())
    page, menu = screen.page, screen.page.get_by_role("navigation")
    python(page, MANY_RUNS)
    screen.say("Check the greeting")
    expect(menu.get_by_role("heading")).to_have_text(["owner/site", "Browser workspace"])
    errands = menu.get_by_role("list", name="Browser workspace").get_by_role("link")
    expect(errands).to_have_count(8)
    screen.press("Show older runs (4)")
    expect(errands.nth(8)).to_be_focused()

    other = Screen(app.open("index.html", size=KEYBOARD_UP))
    other.press("Past runs")
    other.press("Rename or delete: Check the greeting")
    other.press("Delete…")
    other.press("Delete")
    expect(other.dialog).to_contain_text("This run is still going")
    assert other.violations() == []
    other.dialog.get_by_label("Name").fill("<b>Hello</b>")
    other.page.keyboard.press("Enter")
    expect(other.button("Rename or delete: <b>Hello</b>")).to_be_focused()
    expect(page).to_have_title("<b>Hello</b> · tabloop")
    expect(page.get_by_role("heading", name="<b>Hello</b>")).to_be_visible()
    hold.release.set()
    screen.wait_for("Done")

    menu.get_by_role("searchbox").fill("PANTRY errand")
    expect(menu.get_by_role("status")).to_have_text("1 run found.")
    expect(errands).to_have_text([re.compile("Errand 0.*pantry")])
    assert screen.violations() == []
    menu.get_by_role("searchbox").press("Escape")
    expect(errands).to_have_count(12)

    screen.input.fill("Not sent yet")
    other.delete_run("<b>Hello</b>")
    expect(page.get_by_text("That run was deleted in another tab.")).to_be_visible()
    expect(page.get_by_role("textbox", name="Goal")).to_have_value("Not sent yet")
    expect(menu.get_by_role("heading")).to_have_text(["Browser workspace"])
    for size, most in ((SIDEWAYS, 0), (KEYBOARD_UP, 33), ((320, 400), 33)):
        resize(page, *size)
        assert page.get_by_role("main").bounding_box()["y"] <= most
        expect(screen.button("Settings")).to_be_in_viewport(ratio=1)
        screen.press("Past runs")
        expect(errands.first).to_be_in_viewport(ratio=1)
        page.keyboard.press("Escape")


def test_an_export_goes_on_in_another_browser_and_is_reviewed_there(app, new_profile, github, model_server):
    repo = github.create_repo({"a": LINES, "old.txt": "moved"})
    model_server.script(edit(2, "ours") + action("fs_move", path="old.txt", to="new.txt"), answer("Edited."))
    screen = open_app(app, model_server, repo.config())
    shot = {"name": "shot.png", "mimeType": "image/png", "buffer": PIXEL}
    screen.page.locator(".composer input[type=file]").set_input_files(shot)
    screen.finish("Tidy up", "Edited.")
    add = """async (bytes) => {
        const run = await tabloop.AgentLoop.resume(new URLSearchParams(location.hash.slice(1)).get("run"));
        await run.addFiles({"data.bin": new Uint8Array(bytes)});
    }"""
    screen.page.evaluate(add, list(BINARY))
    screen.press("Export this run")
    text = screen.download("JSON").read_bytes()
    app.close_tabs()
    repo.push({"a": lines(_19="theirs")})

    screen = open_app(new_profile(), model_server)
    page, head = screen.page, repo.head()

    def choose(content):
        with page.expect_file_chooser() as chooser:
            screen.press("Import a run")
        chooser.value.set_files({"name": "run.json", "mimeType": "application/json", "buffer": content})

    for content, refusal in ((text[:-100], "cut short"), (text, "a server that is not set up here")):
        choose(content)
        expect(screen.dialog.get_by_role("alert")).to_contain_text(refusal)
        screen.press("Close")
    expect(page.get_by_role("navigation")).to_contain_text("Your runs will be listed here")
    unreviewed = {"autoCommit": [f"{repo.config()['api_url']}/{repo.name}".lower()]}
    save_settings(page, {"github-fs-config": repo.config(), "tabloop-preferences": unreviewed})
    choose(text)
    expect(page.get_by_role("navigation")).to_contain_text("Imported · just now · 3 uncommitted")
    expect(screen.transcript.get_by_role("img", name="shot.png")).to_be_visible()
    model_server.script(answer("Still fine."))
    screen.finish("Is it fine?", "Still fine.")
    assert repo.head() == head
    screen.press("Commit")
    expect(screen.transcript).to_contain_text("Committed")
    merged = lines(_2="ours", _19="theirs").encode()
    assert repo.files() == {"a": merged, "new.txt": b"moved", "data.bin": BINARY}


def test_on_android_taking_back_one_notification_loses_no_other(new_profile, tmp_path):
    page = new_profile(tmp_path, permissions=["notifications"]).open("blank.html")
    page.evaluate(f"() => {{ {WATCH_NOTIFICATIONS} window.isAndroid = true; }}")
    assert page.evaluate(LOST_WHILE_TAKING_BACK) == 0


def test_a_run_that_needs_you_says_so_wherever_you_are(app, model_server):
    fetch = Hold(action("web_fetch", url=f"{model_server.url}/page"))
    model_server.script(fetch)
    page = app.tab(size=(1000, 700))
    page.add_init_script(WATCH_NOTIFICATIONS)
    page.goto(app.app_url + "blank.html")
    save_settings(page, {"tabloop-model": model_server.settings()})
    page.goto(app.app_url + "index.html")
    screen, menu = Screen(page), page.get_by_role("navigation")

    screen.say("/plan Look it up")
    expect(page).to_have_title("Look it up · tabloop")
    screen.press("New run")
    page.evaluate(HIDE, True)
    fetch.release.set()
    expect(page).to_have_title("Approval needed in another run · tabloop")
    page.evaluate(HIDE, False)
    assert page.evaluate("[shown.length, window.wasAsked]") == [0, None]
    screen.press("Past runs: 1 needs you")
    assert screen.violations() == []
    app.context.grant_permissions(["notifications"])
    try:
        menu.get_by_role("link", name=re.compile("Look it up.*Approval needed")).click()
        expect(page).to_have_title("Approval needed · Look it up · tabloop")
        expect(screen.button("Past runs")).to_be_visible()

        model_server.script(
            question := Hold(action("ask_user", question="Which?")), plan := Hold(answer("1. Do it."))
        )
        screen.say("Not that")
        screen.press("New run")
        page.evaluate(HIDE, True)
        question.release.set()
        page.wait_for_function("() => shown.length === 1")
        assert page.evaluate("[shown[0].title, shown[0].body]") == ["Answer needed", "Look it up"]
        page.evaluate(HIDE, False)
        page.evaluate("shown[0].dispatchEvent(new Event('click'))")
        expect(page).to_have_title("Answer needed · Look it up · tabloop")

        screen.say("The first")
        page.evaluate("window.isAndroid = true")
        screen.press("New run")
        with app.context.expect_event("serviceworker") as started:
            page.evaluate(HIDE, True)
            plan.release.set()
        assert started.value.evaluate(CLICK_IN_WORKER) == "Plan ready"
        expect(page).to_have_title("Plan ready · Look it up · tabloop")
        page.evaluate(HIDE, False)

        page.evaluate("window.isAndroid = false")
        resize(page, *DESKTOP)
        screen.press("Notify me when a run needs me")
        model_server.script(end := Hold(answer("All done.")), Fail(400, "No."))
        screen.press("New run")
        screen.say("Another")
        expect(page).to_have_title("Plan ready in another run · Another · tabloop")
        page.evaluate(HIDE, True)
        end.release.set()
        expect(page).to_have_title("2 runs need you · Another · tabloop")
        expect(menu).to_contain_text("Finished")
        screen.delete_run("Look it up")
        expect(page).to_have_title("Finished · Another · tabloop")
        page.evaluate(HIDE, False)
        expect(page).to_have_title("Another · tabloop")
        screen.say("Once more")
        expect(page).to_have_title("Failed · Another · tabloop")
        screen.press("New run")
        expect(page).to_have_title("tabloop")
        assert page.evaluate("[shown.length, window.wasAsked]") == [1, None]
    finally:
        page.evaluate(
            "navigator.serviceWorker.getRegistrations().then((all) => all.map((r) => r.unregister()))"
        )


def test_an_address_is_taken_however_and_wherever_it_is_pasted(app, github, model_server):
    repo = github.create_repo({"a": LINES})
    number = repo.add_issue("Which version is this?", labels=["Question"])
    repo.push({"a": lines(_2="theirs")}, branch="theirs")
    pull = repo.add_pull("theirs")
    site = repo.url.removeprefix("http://")
    model_server.script(answer("First."), answer("Noted."), answer("Version 1."), answer("Seen."))
    screen = open_app(app, model_server, repo.config(), size=KEYBOARD_UP)
    page, shot = screen.page, {"name": "shot.png", "mimeType": "image/png", "buffer": PIXEL}
    screen.finish("Look around", "First.")
    screen.finish(f"It is like {site}/pull/{pull} was", "Noted.")

    screen.say(missing := f"{site}/issues/99/")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("alert")).to_contain_text("99")
    expect(screen.input).to_have_value(missing)
    page.locator(".composer input[type=file]").set_input_files(shot)
    screen.say(f"{site}/issues/{number}/#issuecomment-1")
    expect(screen.dialog).to_contain_text("not your 1 attachment")
    screen.press("Close")
    expect(page.locator(".composer")).to_contain_text("shot.png")
    screen.input.press("Enter")
    screen.press("Work on the issue, and drop 1 attachment")
    expect(page.get_by_role("tabpanel", name="Issues")).to_contain_text("Answered")

    page.get_by_role("tab", name="Conversation").click()
    page.locator(".composer input[type=file]").set_input_files(shot)
    screen.say(f"{site}/pull/{pull}/#discussion_r1")
    screen.dialog.get_by_role("textbox").fill("Match the picture")
    screen.press("Go on with it")
    expect(screen.transcript).to_contain_text("Seen.")
    assert "Match the picture" in model_server.requests[-1].text
    assert "data:image/png" in str(model_server.requests[-1].body)
