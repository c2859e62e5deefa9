"""docs/walkthrough.md, followed step by step from an empty browser."""

import re

from playwright.sync_api import expect

from tests.browser.screen import open_app
from tests.standins.model import KEY, action, answer
from tests.support import ROOT

FILES = {
    "price.py": "def total(price, count):\n    return price + count\n",
    "test_price.py": "from price import total\n\n\ndef test_two_at_two():\n    assert total(2, 2) == 4\n",
    "CHANGELOG.md": "# Changes\n",
}
BRANCH = "issue-1-three-items-at-5-cost-8"
NEW_TEST = "\n\ndef test_three_at_five():\n    assert total(5, 3) == 15\n"


class Reader:
    """Works the screen by its labels, and notes each one that was really there."""

    def __init__(self, screen):
        self.screen, self.page, self.met = screen, screen.page, set()

    def meet(self, label, found):
        expect(found).to_be_visible()
        self.met.add(label)
        return found

    def sees(self, label, within=None):
        return self.meet(
            label, (within or self.page).get_by_text(label, exact=True).filter(visible=True).first
        )

    def button(self, label, within=None):
        return self.meet(label, self.screen.button(label, within))

    def field(self, label, within=None):
        found = (within or self.page).get_by_label(label, exact=True)
        return self.meet(label, found.and_(self.page.locator("input, select, textarea")))

    def tab(self, label):
        return self.meet(label, self.page.get_by_role("tab", name=label))

    def comes_back(self):
        self.page.evaluate("dispatchEvent(new Event('focus'))")


def give_a_model(reader, model_server):
    form = reader.page.locator(".welcome model-form")
    reader.sees("Give it a model")
    reader.sees("Other providers and models").click()
    form.get_by_label("Provider").select_option("OpenAI-compatible server")
    form.get_by_label("Base URL", exact=True).fill(f"{model_server.url}/v1")
    form.get_by_label("API key").fill(KEY)
    form.get_by_role("combobox", name="Model").fill("test-model")
    reader.button("Save key").click()
    expect(form).to_be_hidden()


def connect(reader, repo):
    dialog = reader.screen.dialog
    reader.sees("Connect a repository").click()
    reader.sees("Make a token")
    reader.meet("Where the files live", dialog.get_by_label("Where the files live")).select_option(
        "GitHub Enterprise"
    )
    reader.field("Server address").fill(repo.config()["api_url"])
    reader.field("Repository", dialog).fill(repo.name)
    reader.field("Token").fill(repo.config()["auth"])
    reader.button("Save repository").click()
    expect(dialog).to_contain_text("Saved. Connected to owner/shop, branch main.")
    reader.page.keyboard.press("Escape")


def test_the_walkthrough_leads_from_a_pasted_issue_to_a_merged_pull_request(app, github, model_server):
    repo = github.create_repo(FILES, name="owner/shop")
    issue = repo.add_issue("Three items at 5 cost 8", "They should cost 15.", labels=["bug"])
    start = repo.head("main")
    screen = open_app(app)
    reader, row = Reader(screen), screen.page.get_by_role("group", name=f"Issue {issue}", exact=True)
    give_a_model(reader, model_server)
    connect(reader, repo)

    # Paste the issue, and edit its plan.
    model_server.script(action("fs_read", path="price.py"), answer("1. Multiply in `total`."))
    screen.input.fill(f"{repo.url}/issues/{issue}")
    reader.button("Run").click()
    expect(reader.tab("Issues")).to_have_attribute("aria-selected", "true")
    reader.sees("Planned", row)
    assert "Multiply in `total`" in repo.comments[issue][0]["body"]
    row.get_by_role("textbox", name="Plan").fill("1. Multiply in `total`.\n2. Add a test for three at 5.")

    # Have it implemented.
    model_server.script(
        action("fs_edit", path="price.py", old="price + count", new="price * count"),
        action("fs_edit", path="test_price.py", old="", new=NEW_TEST),
        action("run_tests"),
        answer("`total` now multiplies, and a new test covers three items at 5."),
    )
    reader.button("Implement", row).click()
    reader.sees("Needs your review", row)
    assert "Add a test for three at 5." in repo.comments[issue][0]["body"]
    assert "2 passed" in model_server.requests[-1].last
    reader.button("Open the run", row)

    # Review the changes, and comment on a line.
    reader.button("Review the changes", row).click()
    expect(reader.tab("Changes")).to_have_attribute("aria-selected", "true")
    reader.sees("Tests passed", screen.changes)
    screen.changes.locator(".line", has_text="price * count").click(position={"x": 60, "y": 10})
    screen.changes.get_by_label("Comment on line 2 of price.py").fill("Round this to cents.")
    model_server.script(
        action("fs_edit", path="price.py", old="price * count", new="round(price * count, 2)"),
        action("run_tests"),
        answer("It is rounded to cents."),
    )
    reader.button("Send to the agent").click()
    expect(screen.transcript).to_contain_text("It is rounded to cents.")
    screen.wait_for("Done")
    assert BRANCH not in repo.branches() and not repo.pulls

    # Open the pull request. Its check fails until the changelog has an entry.
    def ci(sha):
        has_entry = repo.files(sha)["CHANGELOG.md"] != FILES["CHANGELOG.md"].encode()
        repo.add_check(sha, conclusion="success" if has_entry else "failure", log="CHANGELOG.md has no entry")

    repo.ci = ci
    model_server.script(
        action("fs_edit", path="CHANGELOG.md", old="", new="- Totals multiply.\n"),
        answer("Added the changelog's entry."),
    )
    expect(reader.sees("Then fix until green, without review").get_by_role("checkbox")).to_be_checked()
    reader.button("Open pull request").click()
    reader.sees("Open", screen.pull)
    reader.sees("Checks: 1 passed", screen.pull)
    screen.wait_for("Done")
    [(number, pull)] = repo.pulls.items()
    assert (pull["draft"], pull["head"]["ref"], repo.head("main")) == (False, BRANCH, start)

    # Take up a colleague's review.
    repo.add_review(number, "Nearly.", comments=[("price.py", 1, "Add a docstring.")])
    model_server.script(
        action("fs_edit", path="price.py", old="count):\n", new='count):\n    """In dollars."""\n'),
        answer("Added the docstring."),
    )
    reader.comes_back()
    reader.button("Take up comments (1)").click()
    expect(screen.transcript).to_contain_text("Added the docstring.")
    screen.wait_for("Done")
    reader.button("Commit to pull request #2").click()
    expect(screen.transcript.get_by_text(f"Commented on issue #{issue}.")).to_have_count(2)

    # Merge it on the forge.
    repo.merge_pull(number)
    reader.comes_back()
    reader.sees("Merged", screen.pull)

    assert repo.issues[issue]["state"] == "closed"
    assert repo.git("diff", "--name-only", start, "main").split() == sorted(FILES)
    assert repo.git("show", "main:price.py") == (
        'def total(price, count):\n    """In dollars."""\n    return round(price * count, 2)'
    )
    assert repo.git("rev-list", "--count", f"{start}..{BRANCH}") == "3"
    page = (ROOT / "docs/walkthrough.md").read_text()
    assert BRANCH in page
    assert {" ".join(bold.split()) for bold in re.findall(r"\*\*(.+?)\*\*", page, re.S)} == reader.met
