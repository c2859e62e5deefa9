"""A model in the tag protocol that reports a change which it did not make."""

from tabloop import AgentLoopGitHub, MemoryStore
from tests.core.workspace import workspace
from tests.standins.model import action, answer


async def run(model_server, fs, *replies):
    model_server.script(*replies)
    model = model_server.model(protocol="tags")
    return await AgentLoopGitHub("Copy a to b", fs=fs, model=model, store=MemoryStore()).run()


async def test_a_claim_after_only_reading_and_failing_is_sent_back_and_a_true_one_is_not(model_server):
    fs = workspace({"a": "1"})
    tries = action("fs_read", path="a") + action("fs_copy", path="x", to="b")
    copy = action("fs_copy", path="a", to="b")
    assert await run(model_server, fs, tries, answer("Copied."), copy, answer("Copied it.")) == "Copied it."
    assert "no file has been changed" in model_server.requests[2].last
    assert await fs.exists("b")


async def test_a_model_that_insists_is_believed(model_server):
    claim = answer("Added in version 2.")
    assert await run(model_server, workspace({"a": "1"}), claim, claim) == "Added in version 2."


async def test_any_read_only_tool_is_known_to_have_changed_nothing(model_server):
    plan = action("todo_write", items=[{"text": "Copy", "status": "done"}])
    assert await run(model_server, workspace({"a": "1"}), plan, answer("Copied."), answer("No.")) == "No."
