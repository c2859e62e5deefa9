"""The protocols as wrappers around models that are not on a server."""

import inspect

from tabloop import AgentLoop, MemoryStore, tool
from tabloop.errors import Transient
from tabloop.hosts.retry import retrying
from tabloop.models import ScriptedModel, TagProtocol
from tabloop.models.base import Model, Prompt, Reply, ToolsRefused, Usage, UserMessage
from tabloop.models.protocols import NativeProtocol
from tests.core.scripts import action, answer
from tests.core.written import Sends


@tool
def double(n: int) -> int:
    """Double a number."""
    return 2 * n


PROMPT = Prompt("", [UserMessage("Double 21.")], [double])


class Writer(Model):
    """Takes no tools, and does not stream."""

    name = "mine:writer"

    def __init__(self, *texts):
        self.texts, self.prompts = list(texts), []

    async def reply(self, prompt, on_delta):
        if prompt.tools:
            raise ToolsRefused("No tools.")
        self.prompts.append(prompt)
        return Reply(self.texts.pop(0), usage=Usage(10, 1))


async def test_tags_give_tools_to_a_model_that_only_writes():
    script = [action("double", n=21), answer(f"42, by {action('double', n=21)}")]
    for inner in (Writer(*script), ScriptedModel(script)):
        agent = AgentLoop("Double 21.", model=TagProtocol(inner), tools=[double], store=MemoryStore())
        await agent.run()
        first, second = inner.prompts
        assert "double(n: integer)" in first.system
        assert "<observation>42</observation>" in second.messages[-1].text


async def test_a_model_that_refuses_tools_gets_tags():
    model = NativeProtocol(Writer(action("double", n=21)))
    assert model.settings == {"model": "mine:writer"}
    assert (await model.reply(PROMPT, print)).calls[0].params == {"n": 21}
    assert model.settings == {"model": "mine:writer", "protocol": "tags"}


async def test_empty_tags_are_asked_for_again_and_paid_for():
    reply = await TagProtocol(Writer(answer(""), answer("42"))).reply(PROMPT, print)
    assert (reply.text, reply.usage) == ("42", Usage(20, 2))


async def test_a_retry_streams_from_the_start():
    class Flaky(Writer):
        async def reply(self, prompt, on_delta):
            async def attempt():
                on_delta("text", text := self.texts.pop(0))
                if self.texts:
                    raise Transient("Dropped.", 0)
                return Reply(text)

            return await retrying(attempt)

    deltas = []
    await TagProtocol(Flaky('<action>{"tool": "', answer("42"))).reply(PROMPT, lambda *d: deltas.append(d))
    assert deltas == [("text", "42")]


async def test_a_model_that_begins_inside_its_reasoning_is_streamed_as_thought_from_then_on():
    model, deltas = NativeProtocol(Sends(["Why.", "</think>", "42"])), []
    await model.reply(PROMPT, print)
    await model.reply(PROMPT, lambda *delta: deltas.append(delta))
    assert deltas == [("thought", "Why."), ("text", "42")]


async def test_it_may_open_its_next_reasoning_after_all():
    model, deltas = NativeProtocol(Sends(["Why.</think>42"])), []
    await model.reply(PROMPT, print)
    model.model = Sends(["\n", "<thi", "nk>", "Why.", "</think>", "42"])
    await model.reply(PROMPT, lambda *delta: deltas.append(delta))
    assert deltas == [("thought", "Why."), ("text", "42")]


def test_all_else_is_the_held_models():
    inner = Writer()
    model = NativeProtocol(TagProtocol(inner))
    model.context_window = 4096
    assert inner.context_window == 4096
    names = {name for name, _ in inspect.getmembers(inner) if name[0] != "_"} - {"reply", "settings"}
    assert names >= {"name", "cost", "max_images", "texts"}
    assert {name: getattr(model, name) for name in names} == {name: getattr(inner, name) for name in names}
