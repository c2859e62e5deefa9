"""What any server must do, whatever its model says. So these can run live."""

import pytest

from tabloop.doctor.examination import Examination
from tabloop.doctor.model import examine_model
from tabloop.errors import Denied, TabloopError
from tabloop.models import get_model
from tabloop.models.base import Reply, ToolCall, ToolResult, UserMessage
from tabloop.tools.builtin import built_in_tools
from tests.doctor.patient import reads_and_tells
from tests.live.services import live_case, models
from tests.models.talk import FORMATS, ODD_TOOLS, Talk

LIVE_MODELS = {f"live-{name}": {"name": name, **options} for name, options in models().items()}


@pytest.fixture(params=[*FORMATS, *map(live_case, LIVE_MODELS)])
def open_model(request):
    """Takes what `get_model` does, but for the name."""
    if settings := LIVE_MODELS.get(request.param):
        return lambda **more: get_model(**settings | more)
    server = request.getfixturevalue("model_server")
    server.respond = reads_and_tells
    return lambda **more: server.model(request.param, **more)


def after_a_call(model, **options):
    """A conversation that another provider began, as after a change of model."""
    talk = Talk(model, **options)
    call = ToolCall("call_1", "fs_read", {"path": "a"})
    talk.messages += [Reply(calls=[call]), ToolResult(call.id, call.name, "The number is 7319.")]
    return talk


async def test_a_call_and_its_result_go_round(open_model):
    examination = Examination(print)
    await examine_model(examination, open_model)
    assert examination.grade == "passed", examination.report


async def test_another_provider_s_call_is_taken_up_and_the_answer_streams(open_model):
    talk = after_a_call(open_model())
    reply = await talk.step()
    assert "7319" in reply.text
    assert talk.streamed("text").strip() == reply.text.strip()
    assert reply.usage.input > 0 < reply.usage.output
    talk.messages.append(UserMessage("Say it again."))
    assert not (await talk.step()).is_blank


@pytest.mark.parametrize("tools", [built_in_tools(), ODD_TOOLS], ids=["built-in", "odd"])
async def test_the_tools_schemas_are_accepted(open_model, tools):
    model = open_model()
    protocol = model.settings.get("protocol")
    assert not (await Talk(model, tools).step()).is_blank
    assert model.settings.get("protocol") == protocol, "The server refused them, and got tags."


async def test_a_search_of_the_web_gives_sources_and_counts_its_fee(open_model):
    if not (model := open_model()).can_search:
        with pytest.raises(TabloopError, match="no web search"):
            await model.search("anything")
        return
    found = await model.search("What is the newest release of Python?")
    assert found.text and found.sources[0].url.startswith("http")
    assert found.usage.searches or found.usage.billed


async def test_models_are_listed(open_model):
    assert await open_model().offered_models()


@pytest.mark.parametrize(
    "open_model",
    [*FORMATS, *(live_case(name) for name, settings in LIVE_MODELS.items() if settings["api_key"])],
    indirect=True,
)
async def test_a_wrong_key_is_named_and_never_quoted(open_model):
    with pytest.raises(Denied, match="refused the key") as refused:
        await Talk(open_model(api_key="a-wrong-key-0123456789")).step()
    assert "0123456789" not in str(refused.value)
