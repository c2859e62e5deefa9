"""Models from a real tab, where CORS applies and heavy packages must be loaded on use."""

import json

import pytest

from tests.chromium import python
from tests.standins.model import KEY, action, answer

PRELUDE = """
import json
from tabloop.errors import TabloopError
from tabloop.models import get_model
from tabloop.models.base import Prompt, UserMessage
from tabloop.models.providers import list_models
from tabloop.tools.base import Tool

async def ask(model, **settings):
    model = get_model(model, **settings)
    prompt = Prompt("Be brief.", [UserMessage("Hi")], [Tool("fs_read", "Read.", {}, str)])
    reply = await model.reply(prompt, lambda kind, text: None)
    return json.dumps([reply.text, [call.params for call in reply.calls], await model.cost(reply.usage)])

async def check(model, **settings):
    try:
        return ", ".join(await list_models(model.partition(":")[0], **settings))
    except TabloopError as error:
        return f"{error.kind}: {error}"
"""


@pytest.fixture
def run(app):
    page = app.console()
    return lambda function, settings: python(page, f"{PRELUDE}\nawait {function}(**{settings!r})")


def test_every_format_passes_its_providers_preflight(run, model_server):
    for provider in ("gemini", "anthropic", "openai", "openai-chat"):
        model_server.script("Reading." + action("fs_read", path="é"))
        assert json.loads(run("ask", model_server.settings(provider))) == ["Reading.", [{"path": "é"}], 0]


def test_a_bad_key_is_told_from_a_blocked_request(run, model_server):
    settings = model_server.settings("anthropic")
    assert run("check", settings) == "other-model, test-model"
    assert run("check", settings | {"api_key": "wrong"}).startswith("denied: Anthropic refused the key")
    model_server.cors = False
    assert run("check", settings).startswith("unreachable:")
    assert "OLLAMA_ORIGINS" in run("check", model_server.settings("ollama"))


def test_the_tab_prices_a_reply_as_cpython_does(run, model_server):
    from genai_prices import Usage, calc_price

    model_server.script(answer("Hello"))
    *_, cost = json.loads(run("ask", model_server.settings("gemini", "gemini-flash-latest")))
    usage = Usage(input_tokens=model_server.requests[0].tokens, output_tokens=len(answer("Hello")) // 4 + 1)
    assert cost == float(calc_price(usage, "gemini-flash-latest").total_price) > 0


def test_googles_package_is_loaded_on_use_and_speaks_tags(run, model_server):
    model_server.script("Reading." + action("fs_read", path="é"))
    assert json.loads(run("ask", model_server.settings("gemini-sdk"))) == ["Reading.", [{"path": "é"}], 0]
    (request,) = model_server.requests
    assert "enum-encoding" in request.path
    assert request.headers["x-goog-api-key"] == KEY
