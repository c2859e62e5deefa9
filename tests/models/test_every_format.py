"""What holds for every wire format. The stand-in refuses any request that the provider's SDK would."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import permutations

import pytest

from tabloop.errors import Denied, NotFound, TabloopError, Transient
from tabloop.hosts import current_host, retry
from tabloop.hosts.http import Response
from tabloop.hosts.retry import ATTEMPTS, on_retry
from tabloop.models import remote, streaming
from tabloop.models.base import Reply, UserMessage
from tabloop.models.calls import MAX_CALLS
from tabloop.models.providers import list_models
from tests.models.talk import FORMATS, ODD_TOOLS, Talk
from tests.standins import model as standin
from tests.standins.model import KEY, Cut, Events, Fail, Hold, Truncated, action, answer
from tests.standins.model_formats.common import Turn

TWO_READS = (
    "<thought>Both files matter.</thought>" + action("fs_read", path="é 🙂") + action("fs_read", path="b")
)
LONG_ANSWER = answer("word " * 40 + "end")

every_format = pytest.mark.parametrize("provider", FORMATS)
both_protocols = pytest.mark.parametrize("protocol", ["native", "tags"])


@every_format
@both_protocols
async def test_calls_and_their_results_go_round_and_the_answer_streams(model_server, provider, protocol):
    model_server.script(TWO_READS, action("fs_read", path="c"), LONG_ANSWER)
    talk = Talk(model_server.model(provider, protocol=protocol))
    first, second, last = await talk.step(), await talk.step(), await talk.step()

    assert [(call.name, call.params) for call in first.calls] == [
        ("fs_read", {"path": "é 🙂"}),
        ("fs_read", {"path": "b"}),
    ]
    assert len({call.id for call in [*first.calls, *second.calls]}) == 3
    assert first.thought == talk.streamed("thought").strip() == "Both files matter."
    assert last.text == talk.streamed("text") == "word " * 40 + "end"
    assert len(talk.deltas) > 10
    request = model_server.requests[-1]
    assert request.results == ["text"] * 3
    assert request.tools == (["fs_read"] if protocol == "native" else [])
    assert (last.usage.input, last.usage.output) == (request.tokens, len(LONG_ANSWER) // 4 + 1)


@every_format
@both_protocols
async def test_a_request_only_grows_at_its_end_so_that_caches_hit(model_server, provider, protocol):
    model_server.script(TWO_READS, TWO_READS, answer("done"))
    talk = Talk(model_server.model(provider, protocol=protocol))
    for _ in range(3):
        await talk.step()
    earlier, later = (request.body for request in model_server.requests[1:])
    (history,) = later.keys() & {"contents", "messages", "input"}
    assert {**later, history: later[history][: len(earlier[history])]} == earlier


@pytest.mark.parametrize(("before", "after"), list(permutations(FORMATS, 2)))
async def test_a_run_changes_provider_and_protocol_midway(model_server, before, after):
    model_server.script(TWO_READS, TWO_READS, TWO_READS, answer("done"))
    talk = Talk(None)
    for provider, protocol in [(before, None), (after, None), (after, "tags"), (before, None)]:
        talk.model = model_server.model(provider, protocol=protocol)
        reply = await talk.step()
    assert reply.text == "done"
    assert model_server.requests[-1].results == ["text"] * 6


@every_format
async def test_odd_tool_names_and_schemas_are_made_acceptable(model_server, provider):
    talk = Talk(model_server.model(provider), ODD_TOOLS)
    model_server.respond = lambda request: "".join(map(action, request.tools))

    assert [call.name for call in (await talk.step()).calls] == [tool.name for tool in ODD_TOOLS]
    await talk.step()
    assert str(model_server.requests[0].body["tools"]).count("'properties': {'id': {'const': 1}}") == 3


@every_format
async def test_a_server_that_refuses_tools_gets_tags_from_then_on(model_server, provider):
    model_server.takes_tools = False
    model_server.script(TWO_READS, answer("done"))
    talk = Talk(model_server.model(provider))
    assert len((await talk.step()).calls) == 2
    assert (await talk.step()).text == "done"
    assert [bool(request.tools) for request in model_server.requests] == [True, False, False]
    assert talk.model.settings["protocol"] == "tags"

    with pytest.raises(TabloopError, match='Use the protocol "tags"'):
        await Talk(model_server.model(provider, protocol="native")).step()


@every_format
async def test_a_call_cut_off_at_the_output_limit_never_runs(model_server, provider):
    model_server.script(Truncated(TWO_READS), answer("done"))
    talk = Talk(model_server.model(provider))
    whole, cut = (await talk.step()).calls
    assert whole.error is None
    assert cut.params == {}
    assert "cut off" in cut.error
    assert (await talk.step()).text == "done"


@every_format
@both_protocols
async def test_an_answer_cut_off_at_the_output_limit_is_not_final(model_server, provider, protocol):
    model_server.script(Truncated("<final_answer>The first of three"), answer("done"))
    talk = Talk(model_server.model(provider, protocol=protocol))
    assert "cut off" in (await talk.step()).correction
    assert (await talk.step()).correction is None


@every_format
async def test_a_blank_reply_is_asked_for_again_and_paid_for_but_not_for_ever(model_server, provider):
    model_server.script("", answer("done"), "", "", "", answer("never reached"))
    talk = Talk(model_server.model(provider))
    reply = await talk.step()
    assert (reply.text, reply.usage.input) == ("done", 2 * model_server.requests[0].tokens)
    with pytest.raises(TabloopError, match=r"blank reply\. That happened 3 times"):
        await talk.step()
    assert len(model_server.requests) == 5


@every_format
async def test_blank_turns_in_a_history_are_not_sent(model_server, provider):
    model_server.script(answer("done"))
    talk = Talk(model_server.model(provider))
    talk.messages += [Reply(" "), UserMessage(""), Reply("An answer.")]
    await talk.step()
    assert [role for role, _ in model_server.requests[0].messages] == ["user", "assistant", "user"]


@every_format
@pytest.mark.parametrize(
    "fault",
    [
        Fail(429, headers={"Retry-After": "0"}),
        Fail(500),
        Fail(529),
        Fail(502, body="<html>Bad gateway</html>"),
        Cut(LONG_ANSWER),
        Cut(LONG_ANSWER, cleanly=True),
        Events([{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}]),
        Events(["{not json"]),
        Events(["[" * 100_000]),
        Events([7]),
    ],
    ids=lambda fault: repr(fault)[:30],
)
async def test_a_passing_fault_is_announced_and_retried(model_server, provider, fault):
    announced = []

    async def announce(error, seconds):
        announced.append(error)

    on_retry.set(announce)
    model_server.script(fault, answer("whole"))
    assert (await Talk(model_server.model(provider)).step()).text == "whole"
    assert len(announced) == 1


async def test_a_lasting_fault_ends_with_the_servers_own_words(model_server):
    model_server.respond = lambda request: Fail(503, "The model is overloaded.")
    with pytest.raises(Transient, match="503: The model is overloaded"):
        await Talk(model_server.model()).step()
    assert len(model_server.requests) == ATTEMPTS


async def test_a_stalled_stream_is_dropped_and_the_next_try_is_more_patient(model_server, monkeypatch):
    monkeypatch.setattr(remote, "FIRST_PATIENCE_SECONDS", 0.25)
    monkeypatch.setattr(remote, "is_private", lambda url: False)
    waits = []

    async def announce(error, seconds):
        waits.append(str(error))

    on_retry.set(announce)
    model_server.respond = lambda request: answer("whole") if len(waits) >= 2 else Hold(LONG_ANSWER)
    assert (await Talk(model_server.model()).step()).text == "whole"
    assert "silent for 0.25 seconds" in waits[0]
    assert "silent for 0.5 seconds" in waits[1]


@every_format
async def test_cancelling_ends_the_request_in_flight(model_server, provider):
    model_server.script(hold := Hold(LONG_ANSWER))
    step = asyncio.create_task(Talk(model_server.model(provider)).step())
    assert await asyncio.to_thread(hold.reached.wait, 60)
    step.cancel()
    assert await asyncio.to_thread(model_server.requests[0].hung_up.wait, 60)


@every_format
async def test_an_endless_reply_is_refused(model_server, provider, monkeypatch):
    monkeypatch.setattr(streaming, "MAX_REPLY_CHARS", 100)
    model_server.script(LONG_ANSWER)
    with pytest.raises(TabloopError, match="over 100 characters"):
        await Talk(model_server.model(provider)).step()


@both_protocols
async def test_a_flood_of_calls_is_refused(model_server, protocol):
    model_server.script(action("fs_read") * (MAX_CALLS + 1))
    with pytest.raises(TabloopError, match="calls in one reply"):
        await Talk(model_server.model(protocol=protocol)).step()


@every_format
async def test_a_wrong_key_is_named_and_never_quoted(model_server, provider):
    model_server.key = "another"
    with pytest.raises(Denied, match=r"refused the key.*_API_KEY") as refused:
        await Talk(model_server.model(provider)).step()
    assert KEY not in str(refused.value)
    assert len(model_server.requests) == 1
    with pytest.raises(Denied):
        await list_models(provider, model_server.settings(provider)["base_url"], KEY)


@every_format
async def test_the_key_travels_in_one_header_and_follows_no_redirect(provider):
    with standin.model_server() as own, standin.model_server() as other:
        own.respond = lambda request: Fail(307, headers={"Location": other.url + request.path})
        model = own.model(provider, api_key=f" {KEY}\n")
        with pytest.raises(TabloopError, match="redirects to"):
            await Talk(model).step()
    (request,) = own.requests
    assert other.requests == []
    assert sum(KEY in value for value in request.headers.values()) == 1
    assert KEY not in f"{request.path} {request.body} {model.settings}"


@every_format
async def test_models_are_listed_without_spending_a_request(model_server, provider):
    base_url = model_server.settings(provider)["base_url"]
    assert await list_models(provider, base_url + "/", KEY) == ["other-model", "test-model"]
    assert model_server.requests == []


@every_format
async def test_a_base_url_without_its_version_is_explained(model_server, provider):
    with pytest.raises(NotFound, match="ends with the version"):
        await Talk(model_server.model(provider, base_url=model_server.url)).step()


def damaged(value):
    """Every copy of this JSON in which one part, at any depth, has the wrong shape."""
    yield from (None, 7, "x", [7], {})
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        for wrong in damaged(child):
            copy = value.copy()
            copy[key] = wrong
            yield copy


@every_format
async def test_no_damage_to_an_event_crashes_this_step_or_the_next(model_server, provider, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_DELAY_SECONDS", 0)
    script = "<thought>Hm.</thought>Hi" + action("fs_read")
    model_server.script(script)
    await Talk(model_server.model(provider)).step()
    (request,) = model_server.requests
    wire = next(wire for wire in standin.FORMATS if wire.PATH.fullmatch(request.path))
    events = list(wire.events(request, Turn.of(script, request, truncated=False)))

    @dataclass
    class Playback:
        events: list

        @asynccontextmanager
        async def open(self, request):
            yield Response(200, {}, self.chunks())

        async def chunks(self):
            for event in self.events:
                yield f"data: {json.dumps(event)}\n\n".encode().replace(b'"[DONE]"', b"[DONE]")

    survived = 0
    for stream in (stream for stream in damaged(events) if isinstance(stream, list)):
        current_host().transport = Playback(stream)
        talk = Talk(model_server.model(provider))
        with suppress(TabloopError):
            await talk.step()
            await talk.step()
            survived += 1
    assert survived > 20


CALL = {"name": "fs_read", "arguments": '{"path": "a"}'}
BARE_REPLIES = {
    "gemini": {
        "candidates": [
            {
                "content": {
                    "parts": [{"text": "Hi"}, {"functionCall": {"name": "fs_read", "args": {"path": "a"}}}]
                }
            }
        ]
    },
    "anthropic": {
        "type": "message",
        "content": [
            {"type": "text", "text": "Hi"},
            {"type": "tool_use", "id": "one", "name": "fs_read", "input": {"path": "a"}},
        ],
    },
    "openai": {
        "output": [
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]},
            {"type": "function_call", "call_id": "one", **CALL},
        ]
    },
    "openai-chat": {"choices": [{"message": {"content": "Hi", "tool_calls": [{"function": CALL}]}}]},
}


@pytest.mark.parametrize("provider", FORMATS)
async def test_one_document_with_no_usage_and_no_reason_to_stop_is_a_whole_reply(model_server, provider):
    model_server.script(Fail(200, body=BARE_REPLIES[provider]))
    talk = Talk(model_server.model(provider))
    reply = await talk.step()
    assert (reply.text, talk.streamed("text")) == ("Hi", "Hi")
    assert [(call.name, call.params, call.error) for call in reply.calls] == [
        ("fs_read", {"path": "a"}, None)
    ]


@pytest.mark.parametrize(
    ("provider", "refusal"),
    [
        ("gemini", Events([{"candidates": [{"finishReason": "ESCALATION"}]}])),
        ("openai", Events([{"type": "response.failed", "response": {"error": {"code": "bio_policy"}}}])),
        ("anthropic", Fail(500, headers={"x-should-retry": "false"})),
    ],
)
async def test_a_refusal_that_would_only_come_again_is_not_retried(model_server, provider, refusal):
    model_server.script(refusal, answer("unasked"))
    with pytest.raises(TabloopError, match="another model"):
        await Talk(model_server.model(provider)).step()


async def test_a_wait_in_milliseconds_is_obeyed(model_server):
    waits = []

    async def note(error, seconds):
        waits.append(seconds)

    on_retry.set(note)
    model_server.script(Fail(429, headers={"Retry-After": "1", "Retry-After-Ms": "20"}), answer("done"))
    await Talk(model_server.model()).step()
    assert waits == [0.02]


async def test_calls_that_anthropic_says_to_discard_never_run(model_server):
    discarded = BARE_REPLIES["anthropic"] | {"stop_reason": "schema_enforcement_failed"}
    model_server.script(Fail(200, body=discarded), answer("done"))
    reply = await Talk(model_server.model("anthropic")).step()
    assert (reply.text, reply.calls) == ("done", [])
