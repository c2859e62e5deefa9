"""The loop with a scripted model and tools of the test's own."""

import asyncio
import json

import pytest

from tabloop import AgentLoop, Approval, MemoryStore, NotFound, TabloopError, Tool, tool
from tabloop.errors import Busy, StorageError
from tabloop.hosts.secrets import register_secret
from tabloop.loop.catalog import delete_run, list_runs
from tabloop.models import ScriptedModel
from tabloop.models.base import ToolResult, UserMessage
from tabloop.tools.arguments import checked_arguments
from tabloop.tools.base import Output
from tabloop.tools.builtin import todo_write
from tests.core.scripts import action, answer, logged, results


@tool(read_only=True)
def add(a: int, b: int = 0) -> int:
    """Add two numbers."""
    return a + b


def loop(replies, tools=(add,), **options):
    options.setdefault("store", MemoryStore())
    model = ScriptedModel(replies) if isinstance(replies, list) else replies
    return AgentLoop("the goal", tools, model=model, **options)


def hanging(**flags):
    """A tool that never returns, and an event that is set once it has begun."""
    began = asyncio.Event()

    async def hang(params):
        began.set()
        await asyncio.Event().wait()

    return Tool("hang", "", {"type": "object"}, hang, **flags), began


class Priced(ScriptedModel):
    async def cost(self, usage):
        return 0.25


async def test_a_run_thinks_acts_observes_and_answers():
    agent = loop(["<thought>sum it</thought>" + action("add", a=2, b=3), answer("5")])
    assert agent.status == "new"
    assert await agent.run() == "5"
    assert agent.status == "done"
    assert [event.type for event in agent.log] == [
        *("run_start", "user_message", "model_reply", "tool_start", "tool_result", "model_reply", "run_end")
    ]
    assert [event.seq for event in agent.log] == list(range(7))
    assert set(agent.log[0]) == {"v", "run", "seq", "time", "type", "data"}
    assert agent.model.prompts[1].messages[-1].content == "5"


async def test_the_step_limit_pauses_a_run_that_can_go_on():
    agent = loop([*(action("add", a=n) for n in range(25)), answer()])
    assert await agent.run() == "Error: Max iterations reached"
    assert (agent.status, len(agent.model.prompts)) == ("limit", 25)
    assert await agent.run() == "done"


async def test_a_long_run_does_not_deepen_the_stack():
    agent = loop([*(action("add", a=n) for n in range(1500)), answer()], max_iterations=2000)
    assert await agent.run() == "done"


async def test_reads_overlap_and_writes_keep_their_place():
    order, both_began = [], asyncio.Barrier(2)

    @tool(read_only=True)
    async def read(name: str):
        await both_began.wait()
        await asyncio.sleep(0.01 if name == "slow" else 0)
        order.append(name)
        return name

    @tool
    def write():
        order.append("write")

    agent = loop(
        [action("read", name="slow") + action("read", name="fast") + action("write"), answer()], [read, write]
    )
    await agent.run()
    assert order == ["fast", "slow", "write"]
    heard = [m.content for m in agent.model.prompts[1].messages if isinstance(m, ToolResult)]
    assert heard == ["slow", "fast", "Done."]


@pytest.mark.parametrize(
    ("call", "cure"),
    [
        (action("ad", a=1), "There is no tool ad. Did you mean add?"),
        (action("zzz"), "The tools are: add."),
        (action("add"), "add needs a. Call it again as add(a, b?)."),
        (action("add", a=1, bb=2), "no parameter bb. Did you mean b?"),
        (action("add", a=1, path="x"), "add(a, b?). What it does: Add"),
        (action("add", a="one"), "a must be integer."),
    ],
)
async def test_a_bad_call_goes_back_to_the_model_with_the_cure(call, cure):
    agent = loop([call, answer()])
    assert await agent.run() == "done"
    assert results(agent)[0].startswith("Error: ")
    assert cure in results(agent)[0]


async def test_arguments_are_decoded_again_only_where_the_schema_wants_no_string():
    @tool
    def show(lines: list[int], text: str, note: str | None = None):
        return [lines, text, note]

    agent = loop([action("show", lines="[1, 9]", text="[1, 9]", note=None), answer()], [show])
    await agent.run()
    assert json.loads(results(agent)[0]) == [[1, 9], "[1, 9]", None]


async def test_a_whole_number_written_as_a_float_arrives_as_an_integer():
    agent = loop([action("add", a=2.0), answer()])
    await agent.run()
    assert results(agent) == ["2"]


@pytest.mark.parametrize(
    "schema", [{"required": True}, {"properties": {"a": {"type": "text"}}}, {"properties": ["a"]}]
)
async def test_a_faulty_schema_is_named_as_the_cause(schema):
    agent = loop([action("faulty", a=1), answer()], [Tool("faulty", "", schema, print)])
    await agent.run()
    assert "its schema is not valid" in results(agent)[0]


async def test_a_refusal_is_capped_like_any_result():
    agent = loop([action("add", **{"a": 1, "z" * 100_000: 1}), answer()])
    await agent.run()
    assert len(results(agent)[0]) < 31_000


async def test_a_tool_that_raises_is_reported_and_a_huge_result_is_capped():
    @tool
    def broken():
        raise KeyError("colour")

    huge = Tool("huge", "", {}, lambda params: "x" * 500_000 + "the end")
    agent = loop([action("broken") + action("huge"), answer()], [broken, huge])
    await agent.run()
    failure, capped = results(agent)
    assert failure == "Error: KeyError: 'colour'"
    assert len(capped) < 31_000
    assert "characters left out" in capped
    assert capped.endswith("the end")


async def test_a_finished_run_takes_follow_ups_also_after_it_is_reopened():
    store = MemoryStore()
    first = loop([answer("one")], store=store)
    await first.run()
    model = ScriptedModel([answer("two")])
    again = await AgentLoop.resume(first.id, tools=[add], model=model, store=store)
    assert (again.status, await again.run(), model.prompts) == ("done", "one", [])
    assert await again.send("and more") == "two"
    assert [m.text for m in model.prompts[0].messages] == ["the goal", "one", "and more"]
    assert model.prompts[0].system == first.model.prompts[0].system


async def test_a_message_sent_while_the_model_writes_comes_after_that_reply():
    class Interrupted(ScriptedModel):
        async def reply(self, prompt, on_delta):
            if not self.prompts:
                self.sending = asyncio.ensure_future(agent.send("wait, also this"))
                await asyncio.sleep(0.01)
            return await super().reply(prompt, on_delta)

    agent = loop(Interrupted([answer("early"), answer("late")]))
    assert await agent.run() == "late"
    assert await agent.model.sending == "late"
    assert [m.text for m in agent.model.prompts[1].messages] == ["the goal", "early", "wait, also this"]


async def test_sending_from_inside_the_event_loop_does_not_deadlock():
    agent = loop([action("add", a=1), answer("both")])
    async for event in agent.events():
        if event.type == "tool_start":
            assert await agent.send("also") == "both"
    assert isinstance(agent.model.prompts[1].messages[-2], ToolResult)
    assert agent.model.prompts[1].messages[-1] == UserMessage("also")


async def test_leaving_the_events_early_stops_the_run_and_it_can_be_resumed():
    store = MemoryStore()
    agent = loop([action("add", a=1), answer()], store=store)
    async for event in agent.events():
        if event.type == "model_reply":
            break
    assert agent.status == "stopped"
    again = await AgentLoop.resume(agent.id, tools=[add], model=agent.model, store=store)
    assert results(again) == []
    assert await again.run() == "done"
    assert results(again) == ["1"]


async def test_deltas_stream_but_are_not_stored():
    agent = loop([answer("hello there")])
    events = [event async for event in agent.events()]
    assert "".join(e.data["text"] for e in events if e.type == "delta") == "hello there"
    assert [e for e in events if e.type != "delta"] == list(agent.log)


@pytest.mark.parametrize(("flags", "told"), [({}, "outcome unknown"), ({"read_only": True}, "interrupted")])
async def test_stop_during_a_tool_closes_its_call_and_the_run_takes_a_new_prompt(flags, told):
    hang, began = hanging(**flags)
    agent = loop([action("hang") + action("nope"), answer()], [hang])
    running = asyncio.ensure_future(agent.run())
    await began.wait()
    agent.stop()
    assert (await running).startswith("Error: Stopped")
    assert agent.status == "stopped"
    assert await agent.send("never mind") == "done"
    first, second, message = agent.model.prompts[1].messages[-3:]
    assert told in first.content
    assert "did not run" in second.content
    assert message == UserMessage("never mind")


async def test_steps_that_never_wait_still_let_another_task_stop_them():
    agent = loop([action("add", a=n) for n in range(20_000)], max_iterations=20_000)
    running = asyncio.ensure_future(agent.run())
    while agent.totals["steps"] < 3:
        await asyncio.sleep(0)
    agent.stop()
    await running
    assert agent.status == "stopped"


async def test_cancelling_the_caller_stops_the_run():
    hang, began = hanging()
    agent = loop([action("hang")], [hang])
    running = asyncio.ensure_future(agent.run())
    await began.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert logged(agent, "run_end")[0]["status"] == "stopped"


async def test_two_objects_cannot_drive_one_run_and_a_stale_one_catches_up():
    store, (hang, began) = MemoryStore(), hanging()
    agent = loop([action("hang"), answer("first")], [hang], store=store)
    running = asyncio.ensure_future(agent.run())
    await began.wait()
    other = await AgentLoop.resume(
        agent.id, tools=[hang], model=ScriptedModel([answer("second")]), store=store
    )
    with pytest.raises(Busy):
        await other.run()
    assert [run["status"] for run in await list_runs(store)] == ["running"]
    agent.stop()
    await running
    await agent.run()
    assert await other.send("more") == "second"
    assert [event.seq for event in other.log] == list(range(len(other.log)))
    assert [reply["text"] for reply in logged(other, "model_reply")][1:] == ["first", "second"]


@pytest.mark.parametrize("cycle", [[1], [1, 2]])
async def test_going_in_circles_is_warned_of_then_paused_and_the_run_is_kept(cycle):
    agent = loop([*(action("add", a=n) for n in cycle * 6), answer()])
    assert "repeating" in await agent.run()
    assert agent.status == "limit"
    assert "keep repeating" in agent.model.prompts[3 * len(cycle)].messages[-1].text
    assert await agent.send("try something else") == "done"
    assert sum(isinstance(m, ToolResult) for m in agent.model.prompts[-1].messages) == 6 * len(cycle)


async def test_the_same_call_with_changing_results_is_no_circle():
    ticks = iter(range(100))
    agent = loop([action("poll")] * 10 + [answer()], [Tool("poll", "", {}, lambda params: next(ticks))])
    assert await agent.run() == "done"
    assert logged(agent, "notice") == []


async def test_the_spending_limit_is_checked_before_each_request():
    agent = loop(Priced([action("add", a=n) for n in range(2)] + [answer()]), max_cost=0.5)
    assert await agent.run() == "Error: Spending limit reached"
    assert agent.totals["cost"] == 0.5
    agent.max_cost = 1
    assert await agent.run() == "done"


async def test_a_limit_that_cannot_be_counted_stops_the_run_before_any_request():
    class Unpriced(ScriptedModel):
        async def cost(self, usage):
            return None

    agent = loop(Unpriced([action("add", a=1), action("add", a=2), answer()]), max_cost=1)
    assert "--price" in await agent.run()
    assert (agent.status, logged(agent, "run_end")[0]["reason"], agent.model.prompts) == (
        "limit",
        "price",
        [],
    )
    agent.max_cost = None
    assert await agent.run() == "done"
    assert agent.totals["cost"] is None


async def test_a_failed_run_raises_after_its_last_event_and_goes_on_with_another_model():
    agent, seen = loop([action("add", a=1)]), []
    with pytest.raises(TabloopError):
        async for event in agent.events():
            seen.append(event)
    assert (seen[-1].type, seen[-1].data["status"], agent.status) == ("run_end", "failed", "failed")
    agent.model = ScriptedModel([answer()])
    assert await agent.run() == "done"
    assert results(agent) == ["1"]


class TestApproval:
    @pytest.fixture
    def launch(self):
        self.launches = []
        return Tool("launch", "", {}, lambda params: self.launches.append(params), needs_approval=True)

    async def test_with_nobody_to_ask_it_is_denied(self, launch):
        agent = loop([action("launch"), answer()], [launch])
        await agent.run()
        assert self.launches == []
        assert results(agent)[0].startswith("Error: launch was denied")

    async def test_once_always_and_a_reason(self, launch):
        answers = iter([True, Approval(False, reason="Not on Fridays."), Approval(True, always=True)])
        replies = [action("launch", n=n) for n in range(4)]
        agent = loop([*replies, answer()], [launch], approve=lambda call: next(answers))
        await agent.run()
        assert self.launches == [{"n": 0}, {"n": 2}, {"n": 3}]
        assert "Not on Fridays." in results(agent)[1]

    async def test_a_glob_allows_without_asking(self, launch):
        await loop([action("launch"), answer()], [launch], allow=["lau*"]).run()
        assert self.launches == [{}]

    async def test_an_unanswered_question_is_asked_again_after_a_reload(self, launch):
        store, asked = MemoryStore(), asyncio.Event()

        async def never(call):
            asked.set()
            await asyncio.Event().wait()

        agent = loop([action("launch", n=1)], [launch], approve=never, store=store)
        running = asyncio.ensure_future(agent.run())
        await asked.wait()
        assert agent.status == "waiting"
        after_reload = MemoryStore()
        await after_reload.write(await store.scan(""))
        agent.stop()
        await running

        model, calls = ScriptedModel([answer()]), []
        again = await AgentLoop.resume(
            agent.id,
            [launch],
            model=model,
            store=after_reload,
            approve=lambda call: calls.append(call) or True,
        )
        assert again.status == "waiting"
        await again.run()
        assert [(call.name, call.params) for call in calls] == [("launch", {"n": 1})]
        assert self.launches == [{"n": 1}]


async def test_a_key_reaches_no_event_prompt_or_export():
    key, store = "planted-key-0123456789", MemoryStore()
    register_secret(key)
    leak = Tool("leak", "", {}, lambda params: f"TOKEN={key}")
    agent = AgentLoop(f"use {key}", [leak], model=ScriptedModel([action("leak"), answer()]), store=store)
    await agent.run()
    assert results(agent) == ["TOKEN=[hidden key]"]
    everything = [await store.scan(""), agent.model.prompts, agent.export("json"), agent.export("markdown")]
    assert key not in repr(everything)


async def test_no_part_of_a_key_survives_being_split_between_deltas_or_cut_by_the_cap():
    class Stammering(ScriptedModel):
        async def reply(self, prompt, on_delta):
            return await super().reply(prompt, lambda kind, text: [on_delta(kind, letter) for letter in text])

    register_secret(key := "planted-key-0123456789")
    leak = Tool("leak", "", {}, lambda params: "x" * 22_480 + key + "x" * 50_000)
    agent = loop(Stammering([action("leak"), answer(f"{key} is the plan")]), [leak])
    deltas = [event.data["text"] async for event in agent.events() if event.type == "delta"]
    assert "".join(deltas) == "[hidden key] is the plan"
    assert "planted" not in results(agent)[0]


async def test_events_are_json_that_any_reader_and_provider_takes():
    odd = Tool("odd", "", {}, lambda params: Output("caf\udce9.txt", {"ratio": float("nan")}))
    agent = loop([action("odd"), answer(), answer()], [odd], max_cost=float("inf"))
    await agent.run()
    await agent.send("And caf\udce9?")
    assert json.dumps(agent.log, allow_nan=False, ensure_ascii=False).encode()
    assert results(agent) == ["caf\ufffd.txt"]


async def test_a_full_store_stops_the_run_before_anything_unstored_is_acted_on():
    class Filling(MemoryStore):
        full = False

        async def write(self, writes, *, durable=True):
            if self.full:
                raise StorageError("The disk is full.")
            await super().write(writes)

    class FillsIt(ScriptedModel):
        async def reply(self, prompt, on_delta):
            store.full = not self.prompts
            return await super().reply(prompt, on_delta)

    store, ran = Filling(), []
    agent = loop(FillsIt([action("act"), answer()]), [Tool("act", "", {}, ran.append)], store=store)
    with pytest.raises(StorageError, match="full"):
        await agent.run()
    assert (ran, agent.status) == ([], "failed")
    store.full = False
    assert await agent.run() == "done"
    assert ran == [{}]
    assert list((await AgentLoop.resume(agent.id, store=store)).log) == json.loads(agent.export())["events"]


async def test_runs_are_listed_and_deleted_and_a_newer_format_is_refused_not_wiped():
    store = MemoryStore()
    old, new = loop([answer()], store=store), loop([answer()], store=store)
    await old.run()
    await new.run()
    future = {
        key: text.replace(b'"v": 2', b'"v": 3')
        for key, text in (await store.scan("")).items()
        if new.id in key
    }
    await store.write(future)
    with pytest.raises(StorageError, match="newer tabloop"):
        await AgentLoop.resume(new.id, store=store)
    assert [run["status"] for run in await list_runs(store)] == ["done", "failed"]
    await delete_run(store, old.id)
    assert await store.scan("") == future
    with pytest.raises(NotFound):
        await AgentLoop.resume(old.id, store=store)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: AgentLoop(" ", []), "goal is empty"),
        (lambda: AgentLoop("g", [print]), "is not a tool"),
        (lambda: AgentLoop("g", [add, Tool("add", "", {}, print)]), "Two tools"),
        (lambda: AgentLoop("g", [], max_iterations=0), "1 or more"),
        (lambda: AgentLoop("g", [], max_cost="5"), "number of US dollars"),
        (lambda: AgentLoop("g", [], approve=True), "must be a function"),
        (lambda: AgentLoop("g", fs={"repo": "owner/name"}), "must be a file system"),
        (lambda: AgentLoop("g", []).events(""), "message is empty"),
        (lambda: Tool("t", "", {"path": str}, print), "must be a JSON Schema"),
    ],
)
def test_misuse_is_named(make, cause):
    with pytest.raises(TabloopError, match=cause):
        make()


async def test_a_value_that_fits_no_choice_is_told_the_choices():
    with pytest.raises(TabloopError, match=r"items\[0\] must fit one of .*in_progress"):
        checked_arguments(todo_write, {"items": [{"text": "a", "status": "completed"}]})
