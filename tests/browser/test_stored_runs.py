"""The runs that an earlier release left in IndexedDB open whole. The sample is never regenerated."""

import base64
import json

from playwright.sync_api import expect

from tests.browser.screen import Screen
from tests.browser.test_indexeddb import RESTORE
from tests.chromium import python
from tests.stored_runs import STATUSES
from tests.support import ROOT

SAMPLE = json.loads((ROOT / "tests/samples/indexeddb-1-runs.json").read_text())


def stored_events(id):
    entries = sorted(SAMPLE["entries"].items())
    return [json.loads(base64.b64decode(value)) for key, value in entries if key.startswith(f"events/{id}/")]


def test_each_run_of_format_1_is_listed_opens_whole_and_goes_on_to_one_commit(app):
    page = app.open("blank.html")
    page.evaluate(RESTORE, SAMPLE)
    page.goto(app.app_url + "index.html")
    for id in STATUSES:
        expect(Screen(page).button(f"Rename or delete: Tidy {id}")).to_be_attached()

    statuses = "(ids) => Promise.all(ids.map(async (id) => (await tabloop.AgentLoop.resume(id)).status))"
    assert page.evaluate(statuses, list(STATUSES)) == list(STATUSES.values())

    python(page, (ROOT / "tests/stored_runs.py").read_text())
    for id in STATUSES:
        python(page, f"await check_run({id!r}, {stored_events(id)!r})")
