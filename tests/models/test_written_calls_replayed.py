"""A call that came as text, under the real loop and in every wire format."""

import json
from itertools import pairwise

import pytest

from tabloop import AgentLoop, MemoryStore, Tool
from tabloop.models.base import UserMessage
from tests.core.written import MARKED
from tests.models.talk import FORMATS, PATH, Talk
from tests.standins.model import Fail, action, answer

TOOLS = [Tool("fs_read", "Read a file.", PATH, lambda params: f"text of {params}")]


@pytest.mark.parametrize("provider", FORMATS)
async def test_it_goes_back_to_the_server_as_a_proper_call(model_server, provider):
    """The stand-in refuses a result that answers no call."""
    model_server.script(
        answer("<think>Look first.</think>" + MARKED["Qwen3-Coder"]("fs_read", {"path": "a"})),
        "<think>And b.</think>" + action("fs_read", path="b"),
        answer("<think>Enough.</think>Mended."),
    )
    agent = AgentLoop("Read.", TOOLS, model=model_server.model(provider), store=MemoryStore())
    assert await agent.run() == "Mended."
    last = model_server.requests[-1]
    assert len(last.results) == 2
    assert "<function" not in json.dumps(last.body)


async def test_a_token_that_the_server_left_on_a_name_is_dropped(model_server):
    model_server.script(action("fs_read<|channel|>commentary", path="a"))
    assert [call.name for call in (await Talk(model_server.model()).step()).calls] == ["fs_read"]


@pytest.mark.parametrize("status", [400, 500])
async def test_a_chat_template_that_wants_turns_to_alternate_gets_them(model_server, status):
    def respond(request):
        if {("tool", "user"), ("user", "user")} & set(
            pairwise(each["role"] for each in request.body["messages"])
        ):
            return Fail(status, "Jinja Exception: conversation roles must alternate user and assistant roles")
        return action("fs_read", path="a")

    model_server.respond, talk = respond, Talk(model_server.model())
    await talk.step()
    talk.messages += [UserMessage("Also b."), UserMessage("And c.")]
    assert (await talk.step()).calls
    assert len(model_server.requests) == 3
