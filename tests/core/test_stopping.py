"""Stopping, sending and watching at awkward moments."""

import asyncio
import sys
from contextlib import asynccontextmanager
from itertools import count

import pytest

from tabloop import AgentLoop, AgentLoopGitHub, MemoryStore, NotFound, Tool
from tabloop.loop.catalog import delete_run, list_runs
from tabloop.models import ScriptedModel
from tests.core.scripts import action, answer, logged, results
from tests.core.workspace import contents, workspace


class SlowStore(MemoryStore):
    """Gives other tasks a turn around each read and write, as IndexedDB does."""

    async def get(self, keys):
        await asyncio.sleep(0)
        return await super().get(keys)

    async def write(self, writes, *, durable=True):
        await asyncio.sleep(0)
        await super().write(writes)
        await asyncio.sleep(0)


class ByTurn(ScriptedModel):
    """Chooses its reply by the length of the history, so that it can be asked the same thing again."""

    async def reply(self, prompt, on_delta):
        await asyncio.sleep(0)
        turn = sum(hasattr(message, "calls") for message in prompt.messages)
        return await ScriptedModel(self._replies[turn:]).reply(prompt, on_delta)


def loop(replies, tools=(), **options):
    return AgentLoop("the goal", tools, model=ScriptedModel(replies), store=MemoryStore(), **options)


async def test_leaving_at_any_event_runs_each_tool_exactly_once():
    for last in range(12):
        ran, store = [], MemoryStore()
        tools = [Tool("act", "", {}, ran.append)]
        model = ByTurn([action("act", n=1) + action("act", n=2), answer()])
        agent = AgentLoop("the goal", tools, model=model, store=store)
        async for event in agent.events():
            if event.seq >= last:
                break
        assert await (await AgentLoop.resume(agent.id, tools, model=model, store=store)).run() == "done"
        assert ran == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize("mode", ["end", "each"])
async def test_a_stop_at_any_await_leaves_a_run_that_commits_what_it_was_told_it_wrote(mode):
    replies = [
        action("fs_write", path="a", content="1") + action("fs_write", path="b", content="2"),
        answer(),
    ]
    for turns in count(1):
        store = SlowStore()
        fs = workspace({"old": ""}, store)
        agent = AgentLoopGitHub("Write", fs=fs, model=ByTurn(replies), store=store, commit=mode, toolboxes=())
        running = asyncio.ensure_future(agent.run())
        for _ in range(turns):
            await asyncio.sleep(0)
        agent.stop()
        if await running == "done":
            break
        if not agent.log:
            continue
        again = await AgentLoop.resume(agent.id, fs=fs, model=agent.model, store=store, toolboxes=())
        assert await again.run() == "done"
        outcomes = zip("ab", logged(again, "tool_result"), strict=True)
        written = [path for path, result in outcomes if not result["is_error"]]
        assert sorted(await contents(again.fs)) == [*written, "old"]
        assert [path for commit in logged(again, "commit") for path in commit["paths"]] == written
        assert [(run["status"], run["staged"]) for run in await list_runs(store)] == [("done", 0)]
    assert turns > 20


async def test_a_listener_can_stop_the_request_that_it_hears():
    class Endless(ScriptedModel):
        async def reply(self, prompt, on_delta):
            on_delta("text", "Well,")
            await asyncio.sleep(10)
            pytest.fail("The request went on.")

    agent = AgentLoop("the goal", [], model=Endless([]), store=MemoryStore())
    agent.watch(lambda event: event.type == "delta" and agent.stop())
    assert (await agent.run()).startswith("Error: Stopped")


async def test_a_listener_that_raises_is_reported_and_the_run_goes_on(monkeypatch):
    reports, agent = [], loop([answer()])
    monkeypatch.setattr(asyncio.get_running_loop(), "call_exception_handler", reports.append)
    agent.watch(lambda event: event.data["no such field"])
    assert await agent.run() == "done"
    assert isinstance(reports[0]["exception"], KeyError)


async def test_a_tool_that_exits_or_awaits_something_cancelled_has_only_failed():
    async def let_down(params):
        future = asyncio.Future()
        future.cancel()
        await future

    tools = [Tool("let_down", "", {}, let_down), Tool("quit", "", {}, lambda params: sys.exit(2))]
    agent = loop([action("let_down"), action("quit"), answer()], tools)
    assert await agent.run() == "done"
    assert [result[:7] for result in results(agent)] == ["Error: "] * 2


async def test_two_messages_sent_while_a_stop_takes_hold_are_both_heard():
    agent = loop([answer()])
    async for _ in agent.events():
        break
    assert await asyncio.gather(agent.send("one"), agent.send("two")) == ["done", "done"]
    assert [message.text for message in agent.model.prompts[0].messages] == ["the goal", "one", "two"]


async def test_a_run_can_be_taken_up_at_its_last_event_while_its_tools_still_close():
    @asynccontextmanager
    async def slow_to_close(warn):
        yield []
        await asyncio.sleep(0.3)

    store, model = MemoryStore(), ScriptedModel([answer("one"), answer("two")])
    agent = AgentLoop("the goal", [], model=model, store=store, toolboxes=[slow_to_close])
    async for event in agent.events():
        if event.type == "run_end":
            break
    assert await (await AgentLoop.resume(agent.id, [], model=model, store=store)).send("more") == "two"


async def test_a_run_that_was_deleted_elsewhere_is_not_brought_back_in_part():
    store = MemoryStore()
    agent = AgentLoop("the goal", [], model=ScriptedModel([answer(), answer()]), store=store)
    await agent.run()
    await delete_run(store, agent.id)
    with pytest.raises(NotFound):
        await agent.send("more")
    assert await store.scan("") == {}


class Hangs(ScriptedModel):
    """Says `text`, then nothing more; with `then`, that reply whole, and hangs on its price once."""

    def __init__(self, text="", then=None):
        super().__init__([then] if then else [])
        self.text, self.then, self.hanging = text, then, asyncio.Event()

    async def reply(self, prompt, on_delta):
        if self.then:
            return await super().reply(prompt, on_delta)
        if self.text:
            on_delta("text", self.text)
        return await self.hang()

    async def cost(self, usage):
        if self.then and not self.hanging.is_set():
            await self.hang()
        return 0.25

    async def hang(self):
        self.hanging.set()
        await asyncio.Future()


async def hanging(model):
    agent = AgentLoop("Go", [], model=model, store=MemoryStore())
    running = asyncio.ensure_future(agent.run())
    await model.hanging.wait()
    return agent, running


async def test_a_reply_that_is_stopped_is_kept_and_counted_and_is_no_answer():
    agent, running = await hanging(Hangs("Half a thou"))
    agent.stop()
    await running
    [reply] = logged(agent, "model_reply")
    assert (reply["text"], reply["stopped"], agent.totals["cost"]) == ("Half a thou", True, 0.25)
    agent.model = ScriptedModel([answer()])
    assert await agent.run() == "done"
    assert len(agent.model.prompts[0].messages) == 1


async def test_a_reply_that_is_stopped_while_it_is_priced_is_not_asked_for_again():
    agent, running = await hanging(Hangs(then=answer("whole")))
    agent.stop()
    await running
    assert (await agent.run(), agent.totals["cost"]) == ("whole", 0.25)


async def test_another_model_takes_over_at_once_from_one_that_is_silent():
    agent, running = await hanging(Hangs())
    agent.max_iterations, agent.model = 1, ScriptedModel([answer()])
    assert await running == "done"


async def test_another_model_does_not_cut_off_a_reply_that_is_arriving():
    agent, running = await hanging(Hangs("So far"))
    agent.model = other = ScriptedModel([answer()])
    for _ in range(20):
        await asyncio.sleep(0)
    assert (other.prompts, agent.status) == ([], "running")
    agent.stop()
    await running
