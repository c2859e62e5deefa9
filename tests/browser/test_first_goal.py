"""What a first goal waits for. Each part of the tab's Python that it needs costs a round trip."""

import re

from playwright.sync_api import expect

from tests.browser.screen import Screen, open_app
from tests.chromium import LocalApp, save_settings, wait_until
from tests.standins.model import Hold, action, answer


def parts_in(names):
    return [match[1] for name in names if (match := re.fullmatch(r"py/(.+)-\w+\.json", name))]


def test_a_goal_on_github_waits_for_the_forge_and_the_provider_and_an_edit_for_one_more_part(
    new_profile, github, model_server
):
    repo = github.create_repo({"a.txt": "one\n"})
    model_server.script(
        first := Hold(action("fs_edit", path="a.txt", old="one", new="two")), answer("Changed it")
    )
    profile = new_profile()
    with LocalApp() as server, profile.visiting():
        page = profile.tab()
        page.goto(server.url + "blank.html")
        settings = {"tabloop-model": model_server.settings("anthropic"), "github-fs-config": repo.config()}
        save_settings(page, settings)
        page.goto(server.url)
        page.evaluate("tabloop.ready")
        screen = Screen(page)
        screen.say("Change it")
        wait_until(page, first.reached.is_set)
        needed = parts_in(server.asked_for)
        assert sorted(needed) == ["anthropic", "github"]

        first.release.set()
        screen.wait_for("Done")
        expect(screen.changes).to_contain_text("1 file changed")
        assert parts_in(server.asked_for) == [*needed, "work"]


def test_a_changes_panel_that_did_not_load_says_so_and_a_reload_shows_the_changes(app, model_server):
    model_server.script(action("fs_write", path="new.txt", content="Kept\n"), answer("Wrote it"))
    screen = open_app(app, model_server)
    screen.page.route("**/review/changes-panel.js", lambda route: route.abort())
    screen.finish("Write it", "Wrote it")
    screen.page.get_by_role("tab", name="Changes").click()
    expect(screen.changes).to_contain_text("check the network, then reload")

    screen.page.unroute("**/review/changes-panel.js")
    screen.page.reload()
    expect(screen.changes).to_contain_text("new.txt")
