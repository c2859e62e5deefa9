"""A call that cannot work is answered with what to do instead."""

import pytest

from tests.core.runs import Session
from tests.core.scripts import action


@pytest.mark.parametrize(
    ("name", "params", "told"),
    [
        ("read_file", {}, "Did you mean fs_read?"),
        ("Grep", {}, "Did you mean fs_search?"),
        ("execute_command", {}, "Did you mean shell?"),
        ("TodoWrite", {}, "Did you mean todo_write?"),
        ("fs_serach", {}, "Did you mean fs_search?"),
        ("final_answer", {}, "give your answer without a call"),
        ("git_push", {}, "The tools are: fs_read, "),
        ("shell", {"command": " "}, "command is empty"),
        ("shell", {"command": "a\0b"}, "NUL character"),
        ("run_python", {"code": ""}, "code is empty"),
        ("task", {"goal": " "}, "goal is empty"),
        ("propose", {"title": "x" * 101}, "Put the rest in body"),
    ],
)
async def test_a_wrong_call_gets_its_cure(name, params, told):
    [result] = await Session({"a": ""}, allow=["*"]).play(action(name, **params))
    assert result.startswith("Error: ") and told in result


async def test_a_tool_that_is_not_offered_is_not_suggested():
    [result] = await Session({"a": ""}, offer=lambda tool: tool.read_only).play(action("bash"))
    assert "shell" not in result and "The tools are" in result
