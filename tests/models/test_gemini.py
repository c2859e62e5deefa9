import sys

import pytest

from tabloop.errors import Denied, TabloopError
from tabloop.models.base import QuotaExhausted
from tabloop.tools.base import Tool
from tests.models.talk import Talk
from tests.standins.model import DAILY_QUOTA, KEY, Events, Fail, action, answer, quota_failure
from tests.standins.model_formats.common import Refusal, seal
from tests.standins.model_formats.gemini import UNSIGNED, chunk, read

TWO_READS = action("fs_read", path="a") + action("fs_read", path="b")
MALFORMED = Events([{"candidates": [{"content": {}, "finishReason": "MALFORMED_FUNCTION_CALL"}]}])


@pytest.fixture
def talk(model_server):
    return Talk(model_server.model("gemini"))


async def test_signatures_go_back_on_the_parts_they_came_on_even_after_a_reload(model_server, talk):
    parts = [
        {"text": "Look", "thought": True},
        {"text": "One moment.", "thoughtSignature": "dGV4dA=="},
        {
            "functionCall": {"name": "fs_read", "args": {"path": "a"}},
            "thoughtSignature": seal("test-model", 0),
        },
        {"functionCall": {"name": "fs_read", "args": {"path": "b"}}},
    ]
    model_server.script(Events([*(chunk([part]) for part in parts), chunk([], "STOP")]), answer("done"))
    await talk.step()
    talk.model = model_server.model("gemini")
    await talk.step()
    _, replayed, results = model_server.requests[1].body["contents"]
    assert replayed["parts"] == parts
    assert results["parts"] == [{"functionResponse": {"name": "fs_read", "response": {"output": "text"}}}] * 2


async def test_the_stand_in_refuses_what_gemini_does(model_server, talk):
    model_server.script(TWO_READS, answer("done"))
    await talk.step()
    await talk.step()
    request = model_server.requests[1]
    goal, calls, results = request.body["contents"]
    unsigned = {"role": "model", "parts": [{"functionCall": part["functionCall"]} for part in calls["parts"]]}
    apart = [{"role": "user", "parts": [part]} for part in results["parts"]]
    for contents, complaint in [
        ([goal, unsigned, results], "missing a thought_signature"),
        ([goal, calls, *apart], "number of function response parts"),
        ([goal, calls], "ending with a model turn"),
        ([{**goal, "colour": "red"}], "Extra inputs"),
    ]:
        with pytest.raises(Refusal, match=complaint):
            read(type(request)(request.path, {}, {"contents": contents}))


async def test_calls_that_gemini_cannot_verify_take_the_placeholder(model_server, talk):
    model_server.script(TWO_READS, Fail(400, "Corrupted thought signature."), TWO_READS, answer("done"))
    for _ in range(3):
        await talk.step()
    turns = model_server.requests[-1].body["contents"][1::2]
    assert [turn["parts"][0]["thoughtSignature"] for turn in turns] == [UNSIGNED, seal("test-model", 1)]


async def test_a_schema_goes_as_json_schema_and_nothing_is_stored(model_server, talk):
    properties = {"a": {"const": 1}, "b": {"type": ["string", "null"]}}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    talk.tools = [Tool("t", "T.", schema, str)]
    model_server.script(answer("done"))
    await talk.step()
    body = model_server.requests[0].body
    assert body["tools"][0]["functionDeclarations"] == [
        {"name": "t", "description": "T.", "parametersJsonSchema": schema}
    ]
    assert body["store"] is False


async def test_a_malformed_call_is_retried_a_few_times_and_then_explained(model_server, talk):
    unknown_reason = Events([chunk([{"text": "Hi"}], "SOMETHING_NEW")])
    model_server.script(MALFORMED, unknown_reason, MALFORMED, MALFORMED, MALFORMED)
    assert (await talk.step()).text == "Hi"
    with pytest.raises(TabloopError, match=r"MALFORMED_FUNCTION_CALL.*3 times"):
        await talk.step()


@pytest.mark.parametrize("event", [{"promptFeedback": {"blockReason": "SAFETY"}}, chunk([], "SAFETY")])
async def test_a_blocked_reply_spends_no_more_quota(model_server, talk, event):
    model_server.script(Events([event]))
    with pytest.raises(TabloopError, match=r"declined to answer \(SAFETY\)"):
        await talk.step()
    assert len(model_server.requests) == 1


async def test_a_reply_goes_on_from_its_continuation_token(model_server, talk):
    usage = {
        "promptTokenCount": 10,
        "candidatesTokenCount": 2,
        "thoughtsTokenCount": 1,
        "cachedContentTokenCount": 4,
    }
    first = chunk([{"text": "Half "}], "CONTINUATION", continuationToken="bW9yZQ==") | {
        "usageMetadata": usage
    }
    model_server.script(
        Events([first]), Events([chunk([{"text": "whole"}], "STOP") | {"usageMetadata": usage}])
    )
    reply = await talk.step()
    assert (reply.text, reply.correction) == ("Half whole", None)
    assert (reply.usage.input, reply.usage.output, reply.usage.cache_read) == (20, 6, 8)
    assert model_server.requests[1].body == model_server.requests[0].body | {"continuationToken": "bW9yZQ=="}


async def test_the_minutes_limit_is_waited_out_and_the_days_is_not(model_server, talk):
    per_minute = "GenerateRequestsPerMinutePerProjectPerModel-FreeTier"
    model_server.script(
        quota_failure(per_minute, "0.01s"), answer("done"), DAILY_QUOTA, quota_failure("", "7200s")
    )
    assert (await talk.step()).text == "done"
    with pytest.raises(QuotaExhausted, match=r"daily quota.*another model"):
        await talk.step()
    with pytest.raises(QuotaExhausted, match="120 minutes"):
        await talk.step()


async def test_googles_package_carries_a_conversation_in_tags(model_server):
    model_server.script(Fail(503), "<thought>Look.</thought>" + TWO_READS, answer("done"))
    talk = Talk(model_server.model("gemini-sdk"))
    assert [call.params for call in (await talk.step()).calls] == [{"path": "a"}, {"path": "b"}]
    reply = await talk.step()
    request = model_server.requests[-1]
    assert (reply.text, reply.usage.input) == ("done", request.tokens)
    assert (request.tools, request.results) == ([], ["text", "text"])

    model_server.key = "another"
    with pytest.raises(Denied) as refused:
        await talk.step()
    assert KEY not in str(refused.value)


async def test_a_missing_package_is_named_with_the_cure(model_server, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.generativeai", None)
    with pytest.raises(TabloopError, match="pip install google-generativeai"):
        await Talk(model_server.model("gemini-sdk")).step()
