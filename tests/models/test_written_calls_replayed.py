"""A call that came as text, under the real loop and in every wire format."""

import json

import pytest

from tabloop import AgentLoop, MemoryStore, Tool
from tests.core.written import MARKED
from tests.models.talk import FORMATS, PATH
from tests.standins.model import action, answer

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
