"""`web_fetch` in a real tab, where the browser follows redirects and the libraries load on use."""

from tests.chromium import python
from tests.core.scripts import action
from tests.standins.guide import MARKDOWN, Guide
from tests.support import serving

FETCH = """
import sys
from tabloop import AgentLoop
from tabloop.models import ScriptedModel
from tabloop.tools.web import web_fetch

assert "bs4" not in sys.modules
model = ScriptedModel([CALL, "Done."])
await AgentLoop("Read it", [web_fetch], model=model, approve=lambda call: True).run()
model.prompts[1].messages[-1].content
"""


def test_a_page_comes_as_markdown(app):
    with serving(Guide) as site, app.visiting():
        call = action("web_fetch", url=site.url)
        assert python(app.console(), f"CALL = {call!r}\n{FETCH}") == MARKDOWN.format(site=site.url)
