"""What a person types or clicks is neither lost nor taken for something else."""

import threading

from playwright.sync_api import expect

from tests.browser.screen import open_app
from tests.standins.model import Hold, action, answer

DRAFTS = "Object.keys(localStorage).filter((key) => key.includes('draft'))"


def test_what_was_typed_outlives_a_reload_and_goes_with_its_run(github, model_server, app):
    repo = github.create_repo({"a.txt": "A"})
    answering = threading.Event()
    github.before.append(lambda request: answering.wait(120) and None)
    model_server.script(action("fs_write", path="b.txt", content="B\n"), answer("Wrote."))
    screen = open_app(app, model_server, repo.config())
    page = screen.page
    try:
        screen.say("Write b.txt")
        expect(screen.transcript).to_contain_text("Write b.txt")
        page.reload()
        expect(screen.input).to_have_value("Write b.txt")
    finally:
        answering.set()
    screen.press("Run")
    screen.wait_for("Done")
    expect(screen.transcript.get_by_text("Write b.txt", exact=True)).to_have_count(1)

    screen.input.fill("And then")
    page.get_by_label("Viewed b.txt").check()
    page.get_by_label("Commit message").fill("My words")
    page.get_by_label("New branch and pull request").check()
    page.get_by_label("New branch", exact=True).fill("mine")
    page.get_by_role("navigation").get_by_role("button", name="New run").click()
    expect(screen.input).to_have_value("")
    page.reload()
    page.get_by_role("link", name="Write b.txt").click()
    expect(screen.input).to_have_value("And then")
    expect(page.get_by_label("Viewed b.txt")).to_be_checked()
    screen.press("Open pull request")
    expect(screen.transcript).to_contain_text("pull request #1")
    assert (repo.messages("mine")[0], repo.files("mine")["b.txt"]) == ("My words", b"B\n")

    screen.delete_run("Write b.txt")
    expect(screen.input).to_have_value("")
    assert page.evaluate(DRAFTS) == []


def test_the_second_half_of_a_double_click_does_not_press_the_button_that_came_meanwhile(model_server, app):
    model_server.script(Hold(answer("This reply never comes to its end.")))
    screen = open_app(app, model_server)
    screen.say("Go")
    expect(screen.transcript).to_contain_text("This reply")
    screen.press("Stop")
    screen.button("Resume").hover()
    screen.page.mouse.down(click_count=2)
    screen.page.mouse.up(click_count=2)
    assert screen.page.evaluate("document.querySelector('tabloop-agent').session.phase") == "stopped"


def test_a_message_sent_while_python_loads_has_the_pages_tools(model_server, app):
    count = action("days_between", start="2028-01-01", end="2028-02-29")
    model_server.script(
        action("fs_write", path="a.md", content="A"), answer("Wrote."), count, answer("Fine.")
    )
    screen = open_app(app, model_server, path="examples/index.html")
    screen.finish("Write a note", "Wrote.")
    expect(screen.button("Review 1 file")).to_be_visible()
    screen.page.reload()
    expect(screen.button("Send")).to_be_visible()
    screen.finish("Count the days", "Fine.")
    assert model_server.requests[-1].last == "59"
