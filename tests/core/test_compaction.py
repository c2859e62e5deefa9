"""Long runs in a small window."""

from dataclasses import replace

import pytest

from tabloop import AgentLoop, AgentLoopGitHub, MemoryStore, tool
from tabloop.loop.compaction import INSTRUCTIONS
from tabloop.loop.conversation import tokens_in
from tabloop.models import ScriptedModel
from tabloop.models.base import ContextOverflow, Model, Reply, ToolCall, ToolResult, UserMessage
from tests.core.scripts import action, answer, logged
from tests.core.workspace import workspace


@tool(read_only=True)
def page(number: int) -> str:
    return f"page {number} " + "text " * 100


class Reader(Model):
    """Reads two pages a step, and refuses, as providers do, a prompt that is too long or unpaired."""

    name = "reader"

    def __init__(self, claimed_window, true_window, steps=30):
        self.context_window, self.true_window, self.steps = claimed_window, true_window, steps
        self.prompts, self.overflows = [], 0

    async def reply(self, prompt, on_delta):
        if sum(map(tokens_in, prompt.messages)) > self.true_window:
            self.overflows += 1
            raise ContextOverflow("Too long.")
        if prompt.system == INSTRUCTIONS:
            return Reply(text="notes")
        assert isinstance(prompt.messages[0], UserMessage)
        assert [call.id for m in prompt.messages if isinstance(m, Reply) for call in m.calls] == [
            m.call_id for m in prompt.messages if isinstance(m, ToolResult)
        ]
        self.prompts.append(replace(prompt, messages=list(prompt.messages)))
        step = len(self.prompts)
        if step > self.steps:
            return Reply(text="read it all")
        return Reply(calls=[ToolCall(f"{step}{side}", "page", {"number": step}) for side in "ab"])


async def read(model, store=None):
    agent = AgentLoop("read the book", [page], model=model, max_iterations=50, store=store or MemoryStore())
    assert await agent.run() == "read it all"
    return agent


async def test_compaction_comes_before_the_window_fills_and_keeps_the_goal():
    agent = await read(model := Reader(4000, 4000))
    assert model.overflows == 0
    assert len(logged(agent, "compaction")) >= 2
    assert "read the book" in model.prompts[-1].messages[0].text
    assert "page 30" in model.prompts[-1].messages[-1].content


async def test_between_compactions_the_prompt_only_grows_at_its_end():
    agent = await read(model := Reader(4000, 4000))
    pairs = zip(model.prompts, model.prompts[1:], strict=False)
    rewrites = sum(after.messages[: len(before.messages)] != before.messages for before, after in pairs)
    assert rewrites == len(logged(agent, "compaction"))
    assert len({prompt.system for prompt in model.prompts}) == 1


async def test_an_overflow_compacts_and_asks_once_more():
    agent = await read(model := Reader(1_000_000, 4000))
    assert model.overflows == len(logged(agent, "compaction")) >= 2


async def test_a_compacted_run_reopens_with_the_same_history():
    agent = await read(model := Reader(4000, 4000), store := MemoryStore())
    await (await AgentLoop.resume(agent.id, [page], model=model, store=store)).send("thanks")
    assert model.prompts[-1].messages[:-2] == model.prompts[-2].messages


async def test_a_goal_that_cannot_fit_fails_plainly():
    with pytest.raises(ContextOverflow):
        await AgentLoop("word " * 500, [], model=Reader(100, 100), store=MemoryStore()).run()


async def test_the_users_words_the_checklist_and_the_loaded_skills_are_carried_over():
    class Forgetful(ScriptedModel):
        context_window = 8192

        async def reply(self, prompt, on_delta):
            return Reply("Notes.") if prompt.system == INSTRUCTIONS else await super().reply(prompt, on_delta)

    goal = "\n".join(
        f"{number}. The export must keep column number {number} as it is." for number in range(80)
    )
    files = {".agents/skills/release/SKILL.md": "Tag it."} | {f"f{n}": f"{n}\n" * 1900 for n in range(12)}
    replies = [action("skill", name="release"), action("todo_write", items=["Check the totals"])]
    replies += [action("fs_read", path=f"f{n}") for n in range(12)]
    model = Forgetful([*replies, action("fs_write", path="f0", content="from memory"), answer()])
    agent = AgentLoopGitHub(goal, fs=workspace(files), model=model, store=MemoryStore())
    await agent.run()
    assert len(logged(agent, "compaction")) > 1
    for part in (goal, "[pending] Check the totals", "release"):
        assert part in model.prompts[-1].messages[0].text
    assert "not read all of it" in model.prompts[-1].messages[-1].content
