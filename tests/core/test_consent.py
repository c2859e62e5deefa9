"""What runs, and what the model sees, is what the user allowed."""

import asyncio

import pytest

from tabloop import AgentLoop, AgentLoopGitHub, Approval, MemoryStore, TabloopError, Tool, tool
from tabloop.fs.paths import is_secret
from tabloop.models import ScriptedModel
from tests.core.runs import Session
from tests.core.scripts import action, answer, logged, results
from tests.core.workspace import commit_links

SECRETS = {".env": "TOKEN=hunter2\n", "keys/id_rsa": "hunter2", ".env.example": "TOKEN=\n"}


def visit(ran):
    def hosts(params):
        return [params["host"]]

    return Tool("visit", "Visit.", {"type": "object"}, ran.append, needs_approval=True, scope=hosts)


async def test_files_that_hold_secrets_are_not_searched_and_are_not_read_unasked_by_any_route():
    run = Session(SECRETS)
    await run.colleague.initialize()
    await commit_links(run.colleague, {"link": ".env", "AGENTS.md": ".env"})
    search, *refused, example = await run.play(
        action("fs_search", query="hunter"),
        action("fs_read", path="keys/id_rsa"),
        action("fs_read", path="link"),
        action("fs_edit", path=".env", old="TOKEN=x", new="y"),
        action("fs_copy", path=".env", to="notes.txt"),
        action("fs_move", path=".env", to="notes.txt"),
        action("fs_read", path=".env.example"),
    )
    assert "hunter2" not in str(run.agent.model.prompts)
    assert ".env (may hold secrets)" in search and example == "1\tTOKEN=\n"
    assert all("read_secret_file was denied" in result for result in refused)


async def test_reads_made_at_once_ask_in_turn_and_each_answer_covers_its_own_file():
    async def approve(call):
        assert run.agent.status == "waiting"
        await asyncio.sleep(0)
        return Approval(list(call.scope) == [".env"], always=True)

    run = Session(SECRETS, approve=approve)
    await run.play(action("fs_read", path=".env") + action("fs_read", path="keys/id_rsa"))
    assert sorted(result["is_error"] for result in logged(run.agent, "tool_result")) == [False, True]
    assert [each["decision"] for each in logged(run.agent, "approval")] == [None, "always", None, "deny"]


@pytest.mark.parametrize("given", [{"allowed": False}, {"allowed": True}, "deny", 1, Approval("no")])
async def test_only_true_or_an_approval_that_allows_allows(given):
    ran, model = [], ScriptedModel([action("visit", host="a"), answer()])
    await AgentLoop("Go", [visit(ran)], model=model, approve=lambda call: given, store=MemoryStore()).run()
    assert ran == []


async def test_always_covers_only_its_scope_also_after_a_reload():
    ran, asked, store = [], [], MemoryStore()

    def approve(call):
        asked.append(list(call.scope))
        return Approval(call.params["host"] == "a", always=True)

    model = ScriptedModel(
        [action("visit", host="a"), answer(), *(action("visit", host=h) for h in "ab"), answer()]
    )
    agent = AgentLoop("Go", [visit(ran)], model=model, approve=approve, store=store)
    await agent.run()
    await (await AgentLoop.resume(agent.id, [visit(ran)], model=model, approve=approve, store=store)).send(
        "More"
    )
    assert (asked, ran) == ([["a"], ["b"]], [{"host": "a"}] * 2)


async def test_a_page_is_allowed_by_its_site():
    asked = []
    run = Session({"a": ""}, approve=lambda call: asked.append(list(call.scope)))
    await run.play(action("web_fetch", url="http://127.0.0.1:9/?q=content"))
    assert asked == [["http://127.0.0.1:9"]]


async def test_what_was_withheld_stays_withheld_until_it_is_offered_anew():
    run = Session({"a": ""}, offer=lambda tool: tool.read_only, instructions="Only look.", toolboxes=[])
    await run.play()
    for _ in range(2):
        await run.reload()
        assert "There is no tool fs_delete" in (await run.play(action("fs_delete", path="a")))[0]
    assert (run.agent.config.instructions, run.agent.config.toolboxes) == ("Only look.", [])
    await run.reload(offer=lambda tool: True)
    assert await run.play(action("fs_delete", path="a")) == ["Deleted a."]


async def test_a_built_in_tool_does_not_come_back_in_place_of_ones_own():
    @tool
    def fs_delete(path: str) -> str:
        return "Not that one."

    run = Session({"a": ""}, tools=[fs_delete])
    await run.play()
    await run.reload()
    assert "There is no tool fs_delete" in (await run.play(action("fs_delete", path="a")))[0]

    plain = AgentLoop(
        "Go", [fs_delete], fs=run.colleague, model=ScriptedModel([answer()] * 2), store=run.store
    )
    await plain.run()
    await (await AgentLoop.resume(plain.id, store=run.store, model=plain.model)).send("More")
    assert list(plain.model.prompts[1].tools) == []


async def waiting(ran, reloaded):
    """A run whose question nobody answers: still going, or stopped and opened again."""
    store = MemoryStore()
    asked, model = asyncio.Event(), ScriptedModel([action("visit", host="a"), answer()])

    def approve(call):
        asked.set()
        return asyncio.Future()

    agent = AgentLoop("Go", [visit(ran)], model=model, approve=approve, store=store)
    running = asyncio.ensure_future(agent.run())
    await asked.wait()
    if not reloaded:
        return agent
    agent.stop()
    await running
    return await AgentLoop.resume(agent.id, [visit(ran)], model=agent.model, store=store)


@pytest.mark.parametrize("reloaded", [False, True])
async def test_a_message_answers_an_open_question_with_no(reloaded):
    agent = await waiting(ran := [], reloaded)
    assert await agent.send("Not that host") == "done"
    assert (ran, logged(agent, "approval")[-1]["reason"]) == ([], "Not that host")
    assert "denied" in results(agent)[0] and "Not that host" in results(agent)[0]


@pytest.mark.parametrize("reloaded", [False, True])
async def test_a_question_is_answered_by_its_id(reloaded):
    agent = await waiting(ran := [], reloaded)
    with pytest.raises(TabloopError, match="not open"):
        await agent.answer("another", Approval(True))
    await agent.answer(logged(agent, "approval")[0]["id"], Approval(True))
    assert (await agent.run(), ran) == ("done", [{"host": "a"}])


async def test_an_id_that_is_taken_is_an_error_and_a_subclass_resumes_as_itself():
    class Mine(AgentLoopGitHub):
        pass

    run = Session({"a": ""})
    await run.play()
    events = len(run.agent.log)
    with pytest.raises(TabloopError, match="with another goal"):
        await AgentLoop("Other", model=ScriptedModel([]), id=run.agent.id, store=run.store).run()
    mine = await Mine.resume(run.agent.id, store=run.store)
    assert (type(mine), len(mine.log)) == (Mine, events)


def test_the_usual_homes_of_secrets_are_known_and_their_harmless_neighbours_are_not():
    secret = ".npmrc .env-prod .env_local .env~ id_rsa.bak tls/server.pem a.tfvars a.tfstate.backup"
    secret += " client_secret_1.json .docker/config.json .kube/config"
    harmless = ".env.sample .environment id_rsa.pub cacert.pem fullchain.pem config.json a.tfvars.example"
    assert [path for path in f"{secret} {harmless}".split() if is_secret(path)] == secret.split()


async def test_a_message_answers_every_question_of_the_reply():
    ran, asked = [], asyncio.Queue()
    model = ScriptedModel([action("visit", host="a") + action("visit", host="b"), answer()])

    def approve(call):
        asked.put_nowait(call)
        return call.params["host"] == "b" or asyncio.Future()

    agent = AgentLoop("Go", [visit(ran)], model=model, approve=approve)
    running = asyncio.ensure_future(agent.run())
    await asked.get()
    assert (await agent.send("Do none of that"), await running, ran) == ("done", "done", [])


async def test_a_stop_closes_the_question_of_a_sub_agent():
    ran, asked = [], asyncio.Queue()
    calls = [action("task", goal="Look"), action("visit", host="a"), action("visit", host="b"), answer()]

    def approve(call):
        asked.put_nowait(call)
        return asyncio.Future()

    agent = Session({}, tools=[visit(ran)], model=ScriptedModel(calls), approve=approve).agent
    running = asyncio.ensure_future(agent.run())
    await asked.get()
    agent.stop()
    await running
    running = asyncio.ensure_future(agent.run())
    await asked.get()
    await agent.answer(logged(agent, "approval")[-1]["id"], True)
    assert (await running, ran) == ("done", [{"host": "b"}])


async def test_a_fork_brings_back_neither_a_withheld_tool_nor_a_used_approval():
    ran = []
    run = Session({"a": "1"}, tools=[visit(ran)], approve=lambda call: True)
    await run.play(action("visit", host="a"))
    seq = next(event.seq for event in run.agent.log if event.type == "tool_start")
    await run.reload(tools=[visit(ran)], offer=lambda tool: tool.name != "fs_delete")
    await run.play()
    await run.reload(tools=[visit(ran)])
    run.agent = await run.agent.fork(seq)
    run.agent.model = ScriptedModel([answer()])
    await run.agent.run()
    assert len(ran) == 1 and "fs_delete" not in [each.name for each in run.agent.model.prompts[0].tools]


async def test_a_tool_of_ones_own_that_is_new_is_offered_though_others_are_withheld():
    ran = []
    run = Session({}, offer=lambda tool: tool.read_only)
    await run.play()
    await run.reload(tools=[visit(ran)], allow=["visit"])
    await run.play(action("visit", host="a"))
    assert ran == [{"host": "a"}]
