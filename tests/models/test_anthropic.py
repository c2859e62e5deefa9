import pytest

from tabloop.models.base import Usage, UserMessage
from tests.models.talk import Talk
from tests.standins.model import Events, Fail, action, answer

READ = "<thought>Look.</thought>Reading." + action("fs_read", path="a")


@pytest.fixture
def talk(model_server):
    return Talk(model_server.model("anthropic"))


def kinds(message):
    return [block["type"] for block in message["content"]]


async def test_thinking_is_replayed_in_order_and_the_prompt_is_cached(model_server, talk):
    model_server.script(READ, READ, answer("done"))
    await talk.step()
    talk.messages.append(UserMessage("And also b."))
    await talk.step()
    await talk.step()
    request = model_server.requests[-1]
    _, reply, results, *_ = request.body["messages"]
    assert (kinds(reply), kinds(results)) == (["thinking", "text", "tool_use"], ["tool_result", "text"])
    assert request.body["cache_control"] == {"type": "ephemeral"}
    assert request.headers["anthropic-dangerous-direct-browser-access"] == "true"
    assert "anthropic-beta" not in request.headers


@pytest.mark.parametrize("change", ["compaction", "tools", "system"])
async def test_once_the_past_has_changed_every_request_lets_unbound_thinking_be_dropped(
    model_server, talk, change
):
    model_server.script(READ, READ, answer("done"))
    await talk.step()
    if change == "compaction":
        talk.messages[0] = UserMessage("A summary.")
    else:
        setattr(talk, change, getattr(talk, change)[:0])
    for _ in range(2):
        talk.model = model_server.model("anthropic")
        await talk.step()
    assert ["anthropic-beta" in request.headers for request in model_server.requests] == [False, True, True]


async def test_thinking_that_is_still_refused_is_left_out(model_server, talk):
    model_server.script(READ, Fail(400, "Invalid `signature` in `thinking` block"), answer("done"))
    await talk.step()
    await talk.step()
    assert kinds(model_server.requests[-1].body["messages"][1]) == ["text", "tool_use"]


async def test_redacted_thinking_is_replayed_and_cached_tokens_are_counted(model_server, talk):
    usage = {"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300}
    blocks = [{"type": "redacted_thinking", "data": "opaque"}, {"type": "text", "text": "Hi"}]
    events = [
        {"type": "message_start", "message": {"usage": usage}},
        *({"type": "content_block_start", "index": n, "content_block": one} for n, one in enumerate(blocks)),
        {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 7, "input_tokens": None}},
        {"type": "message_stop"},
    ]
    model_server.script(Events(events), answer("done"))
    assert (await talk.step()).usage == Usage(321, 7, 20, 300)
    await talk.step()
    assert model_server.requests[1].body["messages"][1]["content"] == blocks


async def test_arguments_are_asked_for_as_they_are_written_unless_that_is_refused(model_server, talk):
    model_server.script(
        Fail(400, "tools.0.custom.eager_input_streaming: Extra inputs are not permitted"), READ
    )
    await talk.step()
    asked = [request.body["tools"][0].get("eager_input_streaming") for request in model_server.requests]
    assert asked == [True, None]
