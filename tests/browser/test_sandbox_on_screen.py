"""Commands as the user sees them: their output, the question about packages, and the mirrors' form."""

from playwright.sync_api import expect

from tests.browser.screen import PHONE, open_app
from tests.standins.model import action, answer

FILES = {"package.json": '{"dependencies": {"is-number": "7.0.0", "is-even": "1.0.0"}}'}
ALLOW = "Allow for this repository"


def test_the_question_about_packages_outlasts_a_reload_and_is_asked_once(github, model_server, mirror, app):
    use = action("shell", command="""node -p 'require("is-number")(2) && require("is-even")(2)'""")
    model_server.script(use, answer("First."), use, answer("Second."), use, answer("Third."))
    screen = open_app(app, model_server, github.create_repo(FILES).config())
    screen.press("Settings")
    screen.dialog.get_by_role("tab", name="Packages").click()
    screen.dialog.get_by_label("npm mirror").fill("me:secret@example.invalid")
    screen.press("Save mirrors")
    expect(screen.dialog).to_contain_text("Give an address that starts with")
    screen.dialog.get_by_label("npm mirror").fill(f" {mirror.setting['npm']}/ ")
    screen.press("Save mirrors")
    expect(screen.dialog).to_contain_text("Saved.")
    assert screen.violations() == []
    screen.press("Close")

    screen.say("Try it")
    expect(screen.button(ALLOW)).to_be_visible()
    screen.page.reload()
    screen.press(ALLOW)
    expect(screen.transcript).to_contain_text("First.")
    assert model_server.requests[1].body["messages"][-1]["content"].endswith("true")

    screen.press("New run")
    screen.finish("Again", "Second.")

    screen.press("Settings")
    screen.dialog.get_by_role("tab", name="Packages").click()
    screen.press("Ask again for every repository")
    expect(screen.dialog).to_contain_text("will ask first")
    screen.press("Close")
    screen.press("New run")
    screen.say("Once more")
    screen.press("Deny")
    expect(screen.transcript).to_contain_text("Third.")
    assert "install_packages" in model_server.requests[5].body["messages"][-1]["content"]


def test_output_shows_in_the_card_while_the_command_runs(model_server, app):
    command = "for n in $(seq 20); do echo \"<b>line</b> $n\"; done; printf 'old\\rnew'; sleep 999"
    model_server.script(action("shell", command=command))
    screen = open_app(app, model_server, size=PHONE)
    screen.say("Count")
    live = screen.transcript.locator(".live")
    expect(live).to_have_text("".join(f"<b>line</b> {n}\n" for n in range(13, 21)) + "new")
    assert screen.violations() == []
    screen.press("Stop")
    screen.wait_for("Stopped")
    expect(live).to_have_count(0)
