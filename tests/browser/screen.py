"""The app as a user works it: by the names of its controls."""

import re

from playwright.sync_api import expect

from tests.support import ROOT

PHONE, TABLET, DESKTOP = (390, 844), (820, 1100), (1440, 860)
KEYBOARD_UP, SIDEWAYS, NARROW = (390, 400), (844, 340), (320, 568)


def open_app(profile, model_server=None, config=None, path="index.html", size=DESKTOP, **look):
    settings = {"tabloop-model": model_server and model_server.settings(), "github-fs-config": config}
    settings = {key: value for key, value in settings.items() if value}
    return Screen(profile.open(path, settings=settings, size=size, **look))


class Screen:
    def __init__(self, page):
        self.page = page
        self.transcript = page.get_by_role("group", name="Transcript")
        self.changes = page.get_by_role("tabpanel", name="Changes")
        self.pull = page.get_by_role("group", name="Pull request", exact=True)
        self.dialog = page.get_by_role("dialog")
        self.input = page.get_by_role("textbox", name=re.compile("^(Goal|Message)$"))

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def press(self, name, within=None):
        self.button(name, within).click()

    def say(self, text):
        self.input.fill(text)
        self.input.press("Enter")

    def wait_for(self, status):
        expect(self.page.locator(".state").get_by_role("status")).to_contain_text(status)

    def finish(self, text, reply):
        """Send `text`, and wait until the run is done with `reply` on screen."""
        self.say(text)
        expect(self.transcript).to_contain_text(reply)
        self.wait_for("Done")

    def delete_run(self, title):
        self.button(f"Rename or delete: {title}").first.click()
        self.press("Delete…", self.dialog)
        self.press("Delete", self.dialog)

    def forget_keys(self):
        self.press("Forget all keys")
        self.press("Forget", self.dialog)
        expect(self.page.get_by_text("All keys and settings are forgotten.")).to_be_visible()

    def download(self, name):
        with self.page.expect_download() as started:
            self.press(name)
        return started.value.path()

    def violations(self):
        """What axe-core finds, of any severity."""
        self.page.evaluate((ROOT / "node_modules/axe-core/axe.min.js").read_text())
        found = self.page.evaluate("async () => (await axe.run({resultTypes: ['violations']})).violations")
        return [
            (each["id"], node["target"], node["failureSummary"]) for each in found for node in each["nodes"]
        ]
