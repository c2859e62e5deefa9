"""The tag protocol, through the scripted model that speaks it."""

import json

import pytest

from tabloop.errors import TabloopError
from tabloop.models import ScriptedModel, TagProtocol
from tabloop.models.base import Prompt, Reply, ToolCall, ToolResult, UserMessage
from tabloop.models.calls import MAX_NESTING
from tabloop.models.tag_protocol import tag_prompt
from tabloop.tools.base import Tool

READ = '{"tool": "fs_read", "params": {"path": "a"}}'


async def played(*replies):
    """The script alone and the wrapper around it must agree."""
    models = (ScriptedModel(replies), TagProtocol(ScriptedModel(replies)))
    alone, wrapped = [await model.reply(Prompt("", []), lambda kind, text: None) for model in models]
    assert (alone.text, outline(alone), alone.correction) == (
        wrapped.text,
        outline(wrapped),
        wrapped.correction,
    )
    return wrapped


def outline(reply):
    return [call.error or (call.name, call.params) for call in reply.calls]


@pytest.mark.parametrize(
    "text",
    [
        f"<thought>why</thought>\n<action>{READ}</action>",
        f"Sure!\n<action>\n{READ}\n</action>\nThat should do it.",
        f"<action>```json{READ}```</action>",
        f"<action>\n```json\n{READ}\n```\n</action>",
        f"<thought>why <action>{READ}</action>",
        f"<action>{READ}",
        f"<ACTION>{READ}}}</ACTION>",
        f"<action>{READ[:-1]}</action>",
        f"<action>[{READ}]</action>",
        f"```json\n{READ}\n```",
        '<action>{"tool": "fs_read", "params": {"path": "a",},}</action>',
        '<action>{"tool": "fs_read", "path": "a"}</action>',
        '<action>{"tool": "fs_read", "params": "{\\"path\\": \\"a\\"}"}</action>',
        '<think>why</think><tool_call>{"name": "fs_read", "arguments": {"path": "a"}}</tool_call>',
    ],
)
async def test_a_loosely_written_action_still_means_the_same(text):
    assert outline(await played(text)) == [("fs_read", {"path": "a"})]


@pytest.mark.parametrize(
    "content",
    [
        "before</action>after",
        "<name>x</name> <action>{}</action>\n<observation>y</observation><final_answer></thought>",
        '```json\n{"a": [1,], "b": True}\n```',
        'a \\" b \\\\" }} \nObservation: é 日本 🙂 \\',
    ],
)
@pytest.mark.parametrize("slip", ["", ","])
async def test_content_survives_exactly_whatever_it_holds(content, slip):
    reply = await played(f'<action>{{"tool": "w", "params": {{"c": {json.dumps(content)}{slip}}}}}</action>')
    assert outline(reply) == [("w", {"c": content})]
    assert reply.correction is None


@pytest.mark.parametrize(
    ("inside", "complaint"),
    [
        ('{"tool": "w", "params": {"content": "the first half', "cut off"),
        ('{"tool": "w", "params": {"content": "whole"', "cut off"),
        ('{"tool": "w", "params": {"content": "whole"}', "cut off"),
        ('{"tool": "w", "params": {"content": "say "hi" now"}}</action>', "invalid JSON"),
        ('{"tool": "w", "params": {"content": "a 5" nail"}}</action>', "write a quote as"),
        ('{"tool": "w"}, "params": {"path": "a"}}</action>', "one JSON object"),
        ("w(path=a)</action>", "one JSON object"),
        ('{"params": {}}</action>', "names no tool"),
        ('{"tool": "w", "params": [1]}</action>', "not an object"),
        ('{"tool": "w", "params": {"n": NaN}}</action>', "NaN"),
        ('{"tool": "w", "params": {"n": "\\ud83d"}}</action>', "surrogate"),
    ],
)
async def test_an_unreadable_action_is_an_error_and_never_a_guess(inside, complaint):
    (call,) = (await played(f"<action>{inside}")).calls
    assert complaint in call.error
    assert call.params == {}


@pytest.mark.parametrize(
    ("depth", "refused"), [(MAX_NESTING, False), (MAX_NESTING + 1, True), (20_000, True)]
)
async def test_nesting_has_a_limit(depth, refused):
    nested = "[" * (depth - 1) + "]" * (depth - 1)
    (call,) = (await played(f'<action>{{"tool": "w", "params": {{"a": {nested}}}}}</action>')).calls
    assert ("levels deep" in (call.error or "")) == refused


@pytest.mark.parametrize(
    "invention", ["<observation>text</observation>", "\nObservation: text\n", '<result of="fs_read">text']
)
async def test_everything_from_an_invented_result_on_is_dropped_and_the_model_is_told(invention):
    reply = await played(f"<action>{READ}</action>{invention}<action>{READ}</action><final_answer>text")
    assert (len(reply.calls), reply.text) == (1, "")
    assert "wait for the real results" in reply.correction


async def test_a_result_with_no_action_before_it_is_not_an_answer():
    reply = await played("<thought>why</thought>\n<observation>42</observation><final_answer>42")
    assert reply.text == ""
    assert "made that result up" in reply.correction


async def test_a_closing_tag_that_lacks_its_bracket_is_not_part_of_the_answer():
    assert (await played("<final_answer>Deleted.</final_answer")).text == "Deleted."


def test_only_a_file_tool_is_urged_to_try_again():
    results = [ToolResult("1", name, "Error: no", True) for name in ("fs_read", "web_fetch")]
    urged = ["a different action" in tag_prompt(Prompt("", [each])).messages[0].text for each in results]
    assert urged == [True, False]


async def test_an_answer_written_before_the_results_is_not_final():
    reply = await played(f"<action>{READ}</action><action>{READ}</action><final_answer>42</final_answer>")
    assert (len({call.id for call in reply.calls}), reply.text) == (2, "")
    assert "answer was dropped" in reply.correction


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Just prose, with a < and <b>markup</b>.", "Just prose, with a < and <b>markup</b>."),
        ("Well:\n<final_answer>\nHi\n</final_answer>\nAnything else?", "Hi"),
        ("<thought>done <final_answer>Hi", "Hi"),
        ("<final_answer>End with </final_answer> always.</final_answer>", "End with </final_answer> always."),
        ("<final_answer>Hi</final_answer><final_answer>Bye</final_answer>", "Hi"),
        (f"<final_answer>Write <action>{READ}</action></final_answer>", f"Write <action>{READ}</action>"),
        (f"A call looks like {READ}", f"A call looks like {READ}"),
        (f"<think>Maybe <action>{READ}</action> or <final_answer>?</think><final_answer>Hi", "Hi"),
    ],
)
async def test_an_answer_is_found_and_nothing_that_it_only_quotes_runs(text, answer):
    reply = await played(text)
    assert (reply.text, outline(reply), reply.correction) == (answer, [], None)


async def test_a_thought_alone_is_asked_to_go_on():
    assert "<final_answer>" in (await played("<thought>Hmm.</thought>")).correction


async def test_a_script_skips_a_blank_reply_and_says_when_it_has_run_out():
    assert (await played(" ", "Hi")).text == "Hi"
    with pytest.raises(TabloopError, match="script has run out"):
        await played()
    with pytest.raises(TabloopError, match="list of strings"):
        ScriptedModel("<final_answer>Hi</final_answer>")


async def test_a_script_keeps_each_prompt_as_it_was():
    model, messages = ScriptedModel(["a", "b"]), []
    for text in ("first", "second"):
        messages.append(UserMessage(text))
        await model.reply(Prompt("", messages), lambda kind, text: None)
    assert [len(prompt.messages) for prompt in model.prompts] == [1, 2]


async def test_a_written_history_alternates_and_reads_back_as_the_same_calls():
    calls = [ToolCall("1", "w", {"content": "é</action>"}), ToolCall("2", "w", {})]
    results = [ToolResult("1", "w", "one"), ToolResult("2", "w", "two")]
    history = [UserMessage("goal"), Reply("", "why", calls), *results, UserMessage("also")]
    _, reply, observations = tag_prompt(Prompt("", history)).messages
    assert outline(await played(reply.text)) == [(call.name, call.params) for call in calls]
    assert observations.text == "<observation>one</observation>\n\n<observation>two</observation>\n\nalso"


def test_a_tool_is_described_in_one_line_that_loses_no_structure():
    properties = {
        "path": {"type": "string", "description": "from the root"},
        "limit": {"type": "integer"},
        "mode": {"enum": ["a", "b"]},
        "rows": {"type": "array", "items": {"properties": {"n": {"type": "integer", "maximum": 9}}}},
    }
    tools = [Tool("look", "Looks.", {"properties": properties, "required": ["path"]}, str)]
    system = tag_prompt(Prompt("Be brief.", [], tools)).system
    rows = 'rows?: [{n?: {"type":"integer","maximum":9}}]'
    assert f'- look(path (from the root), limit?: integer, mode?: "a"|"b", {rows}): Looks.' in system
    assert "fs_read" not in system
