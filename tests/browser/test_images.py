"""Images in a real tab: the browser's codecs, CORS, and what the conversation shows."""

import base64
import json

from playwright.sync_api import expect

from tests.browser.screen import open_app
from tests.chromium import python
from tests.image_cases import cases, check
from tests.pictures import picture, widths
from tests.standins.model import Fail, action, answer

FIT = """
import base64, json
from tabloop.errors import TabloopError
from tabloop.images import fitted

try:
    mime, data = await fitted(base64.b64decode(DATA))
    outcome = [mime, data.hex()]
except TabloopError as error:
    outcome = str(error)
json.dumps(outcome)
"""


def test_the_tab_fits_every_kind_of_image_as_cpython_does(shared_page):
    for name, (data, wanted) in cases().items():
        outcome = json.loads(python(shared_page, f"DATA = {base64.b64encode(data)!r}\n{FIT}"))
        check(
            name,
            data,
            wanted,
            outcome if isinstance(outcome, str) else (outcome[0], bytes.fromhex(outcome[1])),
        )


def test_an_issues_images_are_shown_or_named_and_a_model_that_cannot_see_goes_on(app, gitea, model_server):
    repo = gitea.create_repo({"shot.webp": picture(4000, 1000, "WEBP"), "logo.png": picture(3)})
    repo.add_issue("Broken", f"![](logo.png) ![]({model_server.url}/far.png)")
    repo.upload("/issues/1", "phone.png", picture(200, 100, colour="teal"))
    model_server.script(
        action("forge_read_issue", number=1) + action("fs_read", path="shot.webp"),
        answer("I see."),
        Fail(404, "No endpoints found that support image input"),
        answer("Now I do not."),
    )
    screen = open_app(app, model_server, repo.config(), size=(390, 844))
    screen.finish("Look at the first issue", "I see.")
    assert widths(model_server.requests[-1]) == [3, 200, 2000]

    screen.page.reload()
    expect(screen.transcript.get_by_alt_text("Image: shot.webp")).to_have_js_property("naturalWidth", 2000)
    expect(screen.transcript.get_by_text("The image far.png is not shown")).to_be_visible()
    screen.finish("Again", "Now I do not.")
    assert [*map(widths, model_server.requests[-2:])] == [[3, 200, 2000], []]
    expect(screen.transcript.get_by_text("cannot see images")).to_have_count(1)
    assert screen.violations() == []


def test_a_private_upload_that_gitea_keeps_from_a_page_is_named_with_the_cure(shared_page, gitea):
    repo = gitea.create_repo({"a": ""}, private=True)
    link = "/attachments/" + repo.upload(f"/issues/{repo.add_issue('Broken')}", "phone.png", picture())
    code = f"""
from tabloop import GitHubFileSystem
from tabloop.tools.linked_images import linked_images
(await linked_images(GitHubFileSystem({repo.config()!r}).collaboration, ["![]({link})"])).missing
"""
    assert "Authorization in HEADERS under [cors]" in python(shared_page, code)
