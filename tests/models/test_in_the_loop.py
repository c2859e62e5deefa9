"""Every format under the real loop, whose stored events are all that a resumed run has."""

import pytest

from tabloop import AgentLoop, MemoryStore, Tool
from tests.models.talk import FORMATS, PATH
from tests.standins.model import KEY, Fail, action, answer

TOOLS = [
    Tool("fs_read", "Read a file.", PATH, lambda params: "text " * 400),
    Tool("launch", "Launch.", {}, str, needs_approval=True),
]


@pytest.mark.parametrize("provider", FORMATS)
async def test_requests_stay_valid_through_a_denial_a_resume_and_a_compaction(model_server, provider):
    store = MemoryStore()
    reads = [f"<thought>Next.</thought>{action('fs_read', path=name)}" for name in "abc"]
    model_server.script(reads[0] + action("launch"), *reads[1:], answer("first"))
    agent = AgentLoop("Read.", TOOLS, model=model_server.model(provider), store=store)
    assert await agent.run() == "first"
    assert model_server.requests[1].results[1].startswith("Error:")

    model_server.script(reads[0], Fail(400, "prompt is too long"), answer("A summary."), answer("second"))
    agent = await AgentLoop.resume(agent.id, tools=TOOLS, model=model_server.model(provider), store=store)
    assert await agent.send("Again.") == "second"
    assert "A summary." in model_server.requests[-1].text
    assert KEY not in agent.export("json")
