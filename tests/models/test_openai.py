"""Chat Completions as its many servers really speak it, and the Responses API."""

import base64
import hashlib
import json
from dataclasses import replace
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from tabloop.errors import Denied, TabloopError
from tabloop.hosts import current_host
from tabloop.models.base import Usage
from tabloop.models.openrouter import finish_sign_in, start_sign_in
from tests.models.talk import Talk
from tests.standins.model import Events, Fail, action, answer
from tests.standins.model_formats.common import Refusal, Request
from tests.standins.model_formats.openai_chat import chunk, read
from tests.support import serving

READ = "<thought>Look.</thought>" + action("fs_read", path="a")
A, B = '{"path": "a"}', '{"path": "b"}'


def piece(arguments, name=None, **fields):
    return {**fields, "function": {"arguments": arguments, **({"name": name} if name else {})}}


def calling(*pieces):
    """Ends with "stop" and no [DONE], as some servers do."""
    return Events([*(chunk({"tool_calls": [one]}) for one in pieces), chunk({}, "stop")])


@pytest.fixture
def talk(model_server):
    return Talk(model_server.model("openai-chat"))


CALLS_IN_PIECES = {
    "no index": [piece(A[:5], "fs_read", id="x"), piece(A[5:]), piece("", "fs_read", id="y"), piece(B)],
    "index always 0": [piece(A, "fs_read", id="x", index=0), piece(B, "fs_read", id="y", index=0)],
    "no id": [piece(A[:5], "fs_read", index=0), piece(A[5:], index=0), piece(B, "fs_read", index=1)],
    "no id or index": [piece(A, "fs_read"), piece(B[:5], "fs_read"), piece(B[5:])],
    "one id for both": [piece(A, "fs_read", id="x", index=0), piece(B, "fs_read", id="x", index=1)],
    "interleaved": [piece("", "fs_read", index=0), piece(B, "fs_read", index=1), piece(A, index=0)],
    "name repeated": [piece(A[:5], "fs_read", id="x"), piece(A[5:], "fs_read"), piece(B, "fs_read", id="y")],
    "fenced": [piece(f"```json{A}```", "fs_read", id="x"), piece(f"```\n{B}\n```", "fs_read", id="y")],
    "trailing comma": [piece(A[:-1] + ",}", "fs_read", id="x"), piece(B, "fs_read", id="y")],
    "not encoded, or twice": [
        piece(json.loads(A), "fs_read", id="x"),
        piece(json.dumps(B), "fs_read", id="y"),
    ],
}


@pytest.mark.parametrize("pieces", CALLS_IN_PIECES.values(), ids=CALLS_IN_PIECES)
async def test_calls_are_assembled_and_get_ids_unique_in_the_run(model_server, talk, pieces):
    model_server.script(calling(*pieces), calling(*pieces))
    calls = [*(await talk.step()).calls]
    talk.model = model_server.model("openai-chat")
    calls += (await talk.step()).calls
    assert [(call.name, call.params["path"]) for call in calls] == [("fs_read", "a"), ("fs_read", "b")] * 2
    assert len({call.id for call in calls if call.id}) == 4


async def test_unreadable_arguments_are_an_error_and_do_not_spoil_the_next_request(model_server, talk):
    model_server.script(calling(piece('{"path": "a', "fs_read", id="x"), piece(A, id="y")), answer("done"))
    unreadable, unnamed = (await talk.step()).calls
    assert "invalid JSON" in unreadable.error
    assert "names no tool" in unnamed.error
    assert (await talk.step()).text == "done"


async def test_an_emoji_split_between_events_is_put_together(model_server, talk):
    model_server.script(Events([chunk({"content": "\ud83d"}), chunk({"content": "\ude42 \ud83d"}), "[DONE]"]))
    assert (await talk.step()).text == "🙂 \ufffd"


async def test_a_server_that_does_not_stream_is_understood(model_server, talk):
    message = {"content": "Hi", "tool_calls": [piece(A, "fs_read"), piece(B, "fs_read")]}
    usage = {"prompt_tokens": 9, "completion_tokens": None, "prompt_tokens_details": {"cached_tokens": 4}}
    model_server.script(
        Fail(200, body={"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})
    )
    reply = await talk.step()
    assert (reply.text, len(reply.calls), reply.usage) == ("Hi", 2, Usage(9, 0, 4))


async def test_the_message_so_far_beside_a_delta_is_not_read_twice(model_server, talk):
    deltas = [{"content": "Hi"}, {}]
    events = [{"choices": [{"delta": delta, "message": {"content": "Hi"}}]} for delta in deltas]
    model_server.script(Events([*events, "[DONE]"]))
    assert (await talk.step()).text == "Hi"


async def test_a_web_page_in_place_of_the_api_is_explained(model_server, talk):
    model_server.script(Fail(200, headers={"Content-Type": "text/html"}, body="<html>Sign in</html>"))
    with pytest.raises(TabloopError, match="answered with a web page"):
        await talk.step()


async def test_each_servers_reasoning_goes_back_as_it_wants_it(model_server, talk):
    signed = {"google": {"thought_signature": "abc"}}
    block = {"type": "reasoning.text", "index": 0}
    details = [{**block, "text": "Lo"}, {**block, "text": "ok."}, {**block, "signature": "s"}]
    routed = calling(piece(A, "fs_read", id="x", extra_content=signed))
    routed.events[:0] = [chunk({"reasoning": one.get("text"), "reasoning_details": [one]}) for one in details]
    model_server.script(READ, routed, answer("done"))
    for _ in range(3):
        await talk.step()
    deepseek, openrouter = model_server.requests[-1].body["messages"][2::2]
    assert deepseek["reasoning_content"] == "Look."
    assert openrouter["reasoning_details"] == [{**block, "text": "Look.", "signature": "s"}]
    assert openrouter["tool_calls"][0]["extra_content"] == signed


async def test_requests_adapt_to_what_a_server_refuses_or_demands(model_server, talk):
    def respond(request):
        if "stream_options" in request.body:
            return Fail(422, "Extra inputs are not permitted: stream_options")
        if request.body.get("reasoning_effort") != "none":
            return Fail(400, "Function tools with reasoning_effort are not supported. Set it to 'none'.")
        return READ

    model_server.respond = respond
    await talk.step()
    await talk.step()
    assert [request.tools for request in model_server.requests] == [["fs_read"]] * 4


async def test_only_the_headers_that_any_preflight_allows_are_sent(model_server, talk):
    model_server.script(READ)
    await talk.step()
    set_by_browsers = {"host", "accept", "accept-encoding", "connection", "content-length", "user-agent"}
    assert model_server.requests[0].headers.keys() - set_by_browsers == {"authorization", "content-type"}


def test_the_stand_in_refuses_what_is_not_in_the_sdks_types():
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hi", "colour": "red"}]}
    with pytest.raises(Refusal):
        read(Request("", {}, body))


@pytest.mark.parametrize(
    ("address", "store"), [("https://api.openai.com", False), ("https://a.example", None)]
)
async def test_only_openai_itself_is_asked_not_to_store_a_chat(model_server, private_host, address, store):
    transport = current_host().transport
    current_host().transport = SimpleNamespace(
        open=lambda request: transport.open(
            replace(request, url=model_server.url + urlsplit(request.url).path)
        )
    )
    model_server.script(answer("done"))
    await Talk(model_server.model("openai-chat", base_url=f"{address}/v1")).step()
    assert model_server.requests[0].body.get("store") is store


async def test_responses_are_not_stored_and_their_reasoning_is_replayed(model_server):
    model_server.script(READ, answer("done"))
    talk = Talk(model_server.model("openai"))
    await talk.step()
    await talk.step()
    body = model_server.requests[1].body
    assert body["store"] is False
    assert [item.get("type") for item in body["input"]] == [
        None,
        "reasoning",
        "function_call",
        "function_call_output",
    ]


async def test_responses_do_without_summaries_and_reasoning_that_the_server_refuses(model_server):
    unverified = Fail(400, "Your organization must be verified to generate reasoning summaries.")
    model_server.script(
        unverified, READ, Fail(400, "The encrypted content could not be verified."), answer("done")
    )
    talk = Talk(model_server.model("openai"))
    await talk.step()
    await talk.step()
    body = model_server.requests[-1].body
    assert "reasoning" not in body
    assert [item.get("type") for item in body["input"]] == [None, "function_call", "function_call_output"]


async def test_openrouters_sign_in_gives_a_key_only_to_the_page_that_began_it():
    class Keys(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            digest = hashlib.sha256(body["code_verifier"].encode()).digest()
            proved = base64.urlsafe_b64encode(digest).decode() == asked["code_challenge"] + "="
            self.send_response(200 if proved and self.path == "/api/v1/auth/keys" else 403)
            self.end_headers()
            self.wfile.write(json.dumps({"key": f"key-for-{body['code']}"}).encode())

    with serving(Keys) as server:
        base_url = f"{server.url}/api/v1"
        sign_in = start_sign_in("https://example.com/app/?a=1&b=2", base_url)
        asked = dict(parse_qsl(urlsplit(sign_in.url).query))
        assert sign_in.url.startswith(f"{server.url}/auth?")
        assert asked["callback_url"] == "https://example.com/app/?a=1&b=2"
        assert await finish_sign_in("code", sign_in.verifier, base_url) == "key-for-code"
        with pytest.raises(Denied):
            await finish_sign_in("code", start_sign_in("", base_url).verifier, base_url)
