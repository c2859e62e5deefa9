"""Plan mode, and questions to the user."""

import asyncio

import pytest

from tabloop import AgentLoopGitHub, TabloopError, tool
from tabloop.models import ScriptedModel
from tests.core.runs import LINES, Session, edit
from tests.core.scripts import action, answer, logged, results


def offered(model, step=0):
    return {each.name for each in model.prompts[step].tools}


def question(run):
    """Resolves to the id of the run's next question."""
    asked = asyncio.Future()
    run.agent.watch(
        lambda event: event.type == "approval" and not asked.done() and asked.set_result(event.data["id"])
    )
    return asked


def never(*_):
    return asyncio.Future()


@pytest.mark.parametrize("commit", ["review", "end", "each"])
async def test_a_plan_changes_nothing_until_it_is_accepted(commit):
    run = Session({"a": LINES}, mode="plan", commit=commit, allow=["*"])
    *refused, restored, read = await run.play(
        edit(1, "x"),
        action("fs_write", path="b", content="b"),
        action("fs_delete", path="a"),
        action("propose", title="Change it"),
        action("git", args="rm a"),
        action("fs_read", path="a"),
    )
    assert all("nothing can be changed in plan mode" in each for each in refused)
    assert "not available" in restored and "line 20" in read
    assert {"fs_read", "git", "run_tests", "task"} <= (names := offered(run.agent.model))
    assert not names & {"fs_write", "fs_edit", "fs_move", "propose", "ask_user"}
    assert (await run.changes(), await run.committed()) == ({}, {"a": LINES})

    await run.reload()
    assert (run.agent.mode, run.agent.state.has_plan) == ("plan", True)
    run.agent.mode = "edit"
    await run.play(action("fs_write", path="a", content="new"))
    assert "Plan mode is off" in run.agent.model.prompts[0].messages[-2].text
    await run.agent.commit()
    await run.reload()
    assert (run.agent.mode, run.agent.state.has_plan, await run.committed()) == ("edit", False, {"a": "new"})


async def test_neither_a_sub_agent_nor_a_tool_that_claims_to_read_can_write():
    @tool(read_only=True)
    async def peek() -> str:
        """Look."""
        await run.agent.fs.write_file("b", "b")
        return "Looked."

    run = Session({"a": LINES}, mode="plan", commit="each", tools=[peek])
    inner, _, peeked = await run.play(action("task", goal="Edit a"), edit(1, "x"), answer(), action("peek"))
    assert "plan mode" in inner and "were dropped" in peeked
    assert (await run.changes(), await run.committed()) == ({}, {"a": LINES})


@pytest.mark.parametrize("goal", ["/plan Tidy up", "/plan\nTidy up", " /plan  Tidy up"])
async def test_the_plan_command_is_no_part_of_a_commits_message(goal):
    run = Session({"a": LINES})
    agent = AgentLoopGitHub(goal, fs=run.colleague, store=run.store, model=ScriptedModel([answer()]))
    await agent.run()
    assert agent.commit_message() == "Tidy up"


async def test_a_plan_does_not_commit_what_was_staged_before():
    run = Session({"a": LINES})
    await run.play(edit(1, "x"))
    run.agent.commit_mode, run.agent.model = "end", ScriptedModel([answer("First this, then that.")])
    await run.agent.send("/plan the rest")
    assert run.agent.model.prompts[0].messages[-2].text == "the rest"
    assert (run.agent.mode, await run.changes(), await run.committed()) == (
        "plan",
        {"a": "modified"},
        {"a": LINES},
    )


async def test_a_call_that_waited_for_approval_does_not_run_once_plan_mode_is_on():
    ran = []

    def approve(_):
        run.agent.mode = "plan"
        return True

    @tool(needs_approval=True)
    def publish() -> None:
        """Publish."""
        ran.append(True)

    run = Session({}, tools=[publish], approve=approve)
    [result] = await run.play(action("publish"))
    assert "plan mode" in result and not ran


async def test_plan_alone_only_switches_and_a_fork_does_not_leave_the_mode():
    run = Session({"a": LINES})
    await run.play(edit(1, "x"))
    await run.agent.send("/plan")
    assert (run.agent.mode, run.agent.status, run.agent.state.has_plan) == ("plan", "done", False)
    run.agent = await run.agent.fork(2)
    await run.reload()
    assert run.agent.mode == "plan"


async def test_a_fork_from_before_the_plan_was_accepted_plans_again():
    run = Session({"a": LINES}, mode="plan")
    await run.play()
    planned, run.agent.mode = len(run.agent.log), "edit"
    await run.play(edit(1, "x"))
    fork = await run.agent.fork(planned)
    assert (fork.mode, fork.state.has_plan, run.agent.mode) == ("plan", True, "edit")


async def test_the_model_still_knows_of_the_mode_after_a_compaction():
    run = Session({"a": LINES}, mode="plan")
    await run.play(action("fs_read", path="a"))
    run.agent.model = model = ScriptedModel([answer("Notes."), answer()])
    await run.agent.send("/compact")
    await run.agent.send("Revise it")
    assert "Plan mode is on" in model.prompts[1].messages[0].text


async def test_a_wrong_mode_or_a_bare_command_is_refused():
    run = Session({})
    with pytest.raises(TabloopError, match="Choose edit or plan"):
        run.agent.mode = "Plan"
    with pytest.raises(TabloopError, match="Begin with what the agent should do"):
        await AgentLoopGitHub("/plan", fs=run.colleague, store=run.store, model=ScriptedModel([])).run()


@pytest.mark.parametrize(("given", "told"), [("Blue", "The user answered: Blue"), (None, "no answer")])
async def test_a_question_goes_to_ask_whatever_is_allowed(given, told):
    asked = []
    run = Session({}, ask=lambda *question: asked.append(question) or given, allow=["*"], approve=never)
    [result] = await run.play(
        action("ask_user", question="Which colour?", options=["Red", "Blue", "Red", " "])
    )
    assert asked == [("Which colour?", ["Red", "Blue"])] and told in result


@pytest.mark.parametrize("reloads", [False, True])
@pytest.mark.parametrize("by_message", [False, True])
async def test_a_question_outlives_a_reload_and_a_message_answers_it(reloads, by_message):
    model = ScriptedModel([action("ask_user", question="Which colour?"), answer()])
    run = Session({}, ask=never, model=model)
    asked, running = question(run), asyncio.ensure_future(run.agent.run())
    id = await asked
    if reloads:
        run.agent.stop()
        await running
        await run.reload(model=model, ask=never)
    if by_message:
        await run.agent.send("Green")
    else:
        await run.agent.answer(id, "Green")
        await run.agent.run()
    assert "Green" in str(model.prompts[1].messages[-1]) and len(results(run.agent)) == 1
    assert not logged(run.agent, "tool_result")[0]["is_error"]


async def test_text_does_not_pass_for_an_approval():
    run = Session(
        {}, approve=never, model=ScriptedModel([action("web_fetch", url="http://127.0.0.1:9"), answer()])
    )
    asked, running = question(run), asyncio.ensure_future(run.agent.run())
    await run.agent.answer(await asked, "no")
    await running
    assert "denied" in results(run.agent)[0]


@pytest.mark.parametrize(
    "call", ['{"name": "fs_write", "arguments": {"path": "a", "content": "x"}}', 'fs_delete(path="a")']
)
async def test_a_call_without_markup_is_refused_and_does_not_become_the_plan(call):
    run = Session({"a": LINES}, mode="plan")
    [refused] = await run.play(call)
    assert "nothing can be changed in plan mode" in refused
    assert await run.changes() == {}
