"""A model that answers before it has done the work, and one that is given tags for that reason."""

import pytest

from tabloop import AgentLoopGitHub, MemoryStore
from tests.core.workspace import workspace
from tests.standins.model import MODEL, action, answer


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


async def asked(model_server, goal, *replies, protocol="tags"):
    model_server.script(*replies)
    model, fs = model_server.model(protocol=protocol), workspace({"a": "1"})
    return await AgentLoopGitHub(goal, fs=fs, model=model, store=MemoryStore()).run()


@pytest.mark.parametrize("goal", ["Read a and write its number to b", "a should hold 2.", "Could you fix a?"])
async def test_stopping_at_a_look_is_sent_back_once_with_the_goal(model_server, goal):
    look = action("fs_read", path="a")
    assert await asked(model_server, goal, look, answer("It is 1."), answer("No need.")) == "No need."
    assert model_server.requests[2].last.endswith(f"with an <action>.\nGoal: {goal}")


@pytest.mark.parametrize("goal", ["Which port does a set?", "How should I fix a?", "Write me a poem"])
async def test_the_answer_to_a_question_stands(model_server, goal):
    assert await asked(model_server, goal, answer("So.")) == "So."


@pytest.mark.parametrize(("protocol", "stays_native"), [(None, False), ("native", True)])
async def test_a_model_that_sees_no_tools_is_told_of_them(model_server, protocol, stays_native):
    replies = answer("I don't have access to your files."), action("fs_read", path="a"), answer("1")
    assert await asked(model_server, "What is in a?", *replies, protocol=protocol) == "1"
    first, second, _ = model_server.requests
    assert "You do have access" in second.last
    assert (bool(first.tools), "<action>" in second.text) == (True, not stays_native)


async def test_having_no_access_to_something_else_is_an_answer(model_server):
    said = "I don't have access to your bank."
    assert await asked(model_server, "What is my balance?", answer(said), protocol=None) == said


def llama_cpp(parameters, **lacks):
    entry = {"id": MODEL, "owned_by": "llamacpp", "meta": {"n_params": parameters}}
    about = {"chat_template_caps": {"supports_tools": True, "supports_tool_calls": True, **lacks}}
    return {"/v1/models": {"data": [entry]}, "/props": about}


def ollama(parameters):
    return {
        "/v1/models": {"data": [{"id": MODEL, "owned_by": "library"}]},
        "/api/show": {"model_info": {"general.parameter_count": parameters}},
    }


@pytest.mark.parametrize(
    ("lacks", "protocol", "in_tags"),
    [
        ({}, None, False),
        ({"supports_tools": False}, None, True),
        ({"supports_tool_calls": False}, None, True),
        ({"supports_tools": False}, "native", False),
    ],
)
async def test_a_template_that_drops_tools_or_calls_gets_tags(model_server, lacks, protocol, in_tags):
    model_server.pages = llama_cpp(8 * 10**9, **lacks)
    assert await asked(model_server, "What is in a?", answer("1"), protocol=protocol) == "1"
    assert ("<action>" in model_server.requests[0].text) == in_tags


@pytest.mark.parametrize("server", [llama_cpp, ollama])
@pytest.mark.parametrize(("billions", "is_small"), [(3, True), (8, False)])
async def test_a_small_model_gets_less_to_read_and_its_answer_is_checked(
    model_server, server, billions, is_small
):
    model_server.pages = server(billions * 10**9)
    said = await asked(model_server, "Copy a to b", answer("Copied."), answer("Not so."), protocol=None)
    first = model_server.requests[0]
    assert "fs_copy" in first.tools
    assert ("todo_write" in first.tools, "tests and linters" in first.text) == (not is_small, not is_small)
    assert said == ("Not so." if is_small else "Copied.")


@pytest.mark.parametrize(("billions", "expected"), [(3, "1"), (8, "Use fs_read.")])
async def test_a_small_model_that_only_talks_of_a_tool_is_asked_to_use_it(model_server, billions, expected):
    model_server.pages = llama_cpp(billions * 10**9)
    replies = answer("Use fs_read."), action("fs_read", path="a"), answer("1")
    assert await asked(model_server, "What is in a?", *replies, protocol=None) == expected
