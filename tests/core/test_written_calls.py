"""Calls and reasoning that arrive as text, under both protocols."""

import pytest

from tabloop.models.base import Reply, ToolCall, ToolResult, UserMessage
from tabloop.models.portable import portable_name
from tabloop.models.written.reasoning import MARKS
from tests.core.written import FORMS, MARKED, UNMARKED, as_json, heard, qwen_coder, runs

pytestmark = pytest.mark.parametrize("tags", [False, True], ids=["native", "tags"])

A = {"path": "a"}
TYPED = {
    "path": "12",
    "content": '  if a < b:\n\tprint("it\'s", [1])\n\n',
    "n": 2,
    "all": True,
    "rows": ["x", 1],
}
BARE = as_json("fs_delete", A)
DELETE = MARKED["Hermes"]("fs_delete", A)
ACTION = MARKED["tags"]("fs_delete", A)
READ = MARKED["Hermes"]("fs_read", A)


def each(forms, check):
    """Names every form that fails."""
    assert [name for name, write in forms.items() if not check(write)] == []


def is_answer(reply, text):
    return (reply.text, list(reply.calls), reply.correction) == (text.strip(), [], None)


def after_reading(content):
    return [Reply(calls=[ToolCall("1", "fs_read", A)]), ToolResult("1", "fs_read", content)]


@pytest.mark.parametrize("params", [TYPED, {}])
@pytest.mark.parametrize("lead", ["", "I will write the file.", "Let me write it:\n\n"])
def test_every_form_is_a_call_with_its_values_exact(tags, lead, params):
    def check(write):
        gap = "\n" if write in UNMARKED.values() else ""
        reply = heard(lead + gap + write("fs_write", params), tags)
        expected = ([("fs_write", params)], lead.strip(), None, None)
        return (runs(reply), reply.text, reply.correction, reply.raw) == expected

    each(FORMS, check)


def test_calls_follow_each_other(tags):
    both = [("fs_read", A), ("fs_write", TYPED)]
    each(FORMS, lambda write: runs(heard("\n".join(write(*call) for call in both), tags)) == both)


@pytest.mark.parametrize(
    "text",
    [
        f"[{as_json('fs_read', A)}, {BARE}]",
        f"<tools>\n{as_json('fs_read', A)}\n{BARE}\n</tools>",
        f"```\n{as_json('fs_read', A)}\n{BARE}\n```",
        f"<|python_tag|>{as_json('fs_read', A)}; {BARE}",
        "[fs_read(path='a'), fs_delete(path=\"a\")]",
        'fs_read{"path": "a"}fs_delete{"path": "a"}',
        "call:fs_read{path:a}call:fs_delete{path:a}",
        '{"name": "fs_read", "path": "a"}\n{"tool": "fs_delete", "path": "a"}',
        f"First this.\n{READ}\nThen that.\n{DELETE}",
        "<fs_read>\n<path>a</path>\n</fs_read>\n<fs_delete><path>a</path></fs_delete>",
        f"I will see to both.\n{READ}\n{DELETE}\nThat should do it.",
        f"{READ}\n{DELETE}\nIt is gone.",
        f"{READ}<tool_call>{BARE}",
        READ + qwen_coder("fs_delete", A).replace("\n", "\r\n"),
        READ + '<function=fs_delete{"path": "a"}</function>',
        f"{READ}<tool_call>{BARE[:-1]}</tool_call>",
        f"It is not needed, so I will remove it:\n{READ}{DELETE}",
        f"{qwen_coder('fs_read', A)}\n</tool_call>{DELETE}<|im_end|>",
    ],
)
def test_several_calls_in_loose_shapes(tags, text):
    reply = heard(text, tags)
    assert (runs(reply), reply.correction) == ([("fs_read", A), ("fs_delete", A)], None)


def test_a_value_that_holds_markup_is_only_a_value(tags):
    inner = "\n".join(write("fs_delete", A) for name, write in MARKED.items() if "Gemma" not in name)
    params = {"content": f"<think>\na\n</think>\n```\n{inner}\n```\nEnd with </parameter> there.\n</think>\n"}
    each(FORMS, lambda write: runs(heard(write("fs_write", params), tags)) == [("fs_write", params)])


def test_values_in_elements_of_their_own_names_are_exact_and_whole(tags):
    text = "<fs_write>\n<path>a</path>\n<content>\n<content>x</content>\ny\n</content>\n<n>2</n>\n</fs_write>"
    params = {"path": "a", "content": "<content>x</content>\ny\n", "n": 2}
    assert runs(heard(text, tags)) == [("fs_write", params)]
    assert not any(runs(heard(text[:n], tags)) for n in range(1, len(text)))


def test_values_take_their_types_from_the_schema(tags):
    written = {"content": "true", "all": "True", "rows": "['x']", "n": "many", "note": "null"}
    expected = {"content": "true", "all": True, "rows": ["x"], "n": "many", "note": None}
    assert runs(heard(qwen_coder("fs_write", written), tags)) == [("fs_write", expected)]


def test_the_name_that_a_server_was_given_leads_to_the_real_tool(tags):
    name = "mcp__my server__look"
    assert runs(heard(as_json(portable_name(name), A), tags)) == [(name, A)]


def test_an_unknown_tool_is_called_only_in_a_form_with_markup(tags):
    each(MARKED, lambda write: runs(heard(write("nope", A), tags)) == [("nope", A)])
    each(UNMARKED, lambda write: is_answer(heard(text := write("nope", A), tags), text))


@pytest.mark.parametrize("at_limit", [False, True])
def test_a_call_that_is_cut_off_anywhere_never_runs_with_less(tags, at_limit):
    params = {"path": "a", "content": "one\ntwo"}

    def check(write):
        text = write("fs_write", params)
        replies = [heard(f"Let me see.\n{text[:n]}", tags, cut_off=at_limit) for n in range(len(text))]
        inside = replies[text.index("two")]
        is_told = inside.correction or "cut off" in inside.calls[0].error
        return is_told and all(runs(reply) in ([], [("fs_write", params)]) for reply in replies)

    each(FORMS, check)


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "fs_write", "arguments": {"content": "say "hi" now"}}</tool_call>',
        '<tool_call>{"name": "fs_write", "arguments": {"content": "a"}} b"}}</tool_call>',
        '<tool_call>{"arguments": {}}</tool_call>',
        "<tool_call>\nDelete a, please\n</tool_call>",
        "<function=fs_write>\n<parameter=path>\na\n<parameter=content>\nb\n</parameter>\n</function>",
        '{"name": "fs_write", "arguments": {"n": 1 2}}',
        "[fs_write(content=open('a').read())]",
        "[fs_write('a')]",
        "<|channel|>commentary to=python <|constrain|>code<|message|>print(1)",
    ],
)
def test_a_broken_call_is_an_error(tags, text):
    (call,) = heard(text, tags).calls
    assert call.error


@pytest.mark.parametrize(
    "frame",
    [
        "Models write this:\n\n```\n{}\n```\n\nThe server parses it.",
        "For example:\n~~~~text\n{}\n~~~~",
        "The code is:\n````python\nTEXT = '''\n{}\n'''\n````",
        "A model writes {} to delete a file.",
    ],
)
def test_a_quoted_call_is_part_of_the_answer(tags, frame):
    forms = (
        FORMS
        if "~" in frame or "````" in frame
        else {k: w for k, w in FORMS.items() if "```" not in w("a", A)}
    )
    each(forms, lambda write: is_answer(heard(text := frame.format(write("fs_delete", A)), tags), text))


@pytest.mark.parametrize(
    "text",
    [
        f"Send `{ACTION}` to delete it.",
        f"It would be `{BARE}`.",
        "I'll note that `fs_delete(path='a')` removes it.",
        "The file has:\n" + "".join(f"> {line}\n" for line in DELETE.splitlines()) + "Odd.",
        f"> {ACTION}",
        f"It is sent so:\n\n    {ACTION}\n\nThat is all.",
        f"{BARE} is how a file is deleted.",
        f'{{"example": {BARE}}}',
        '{"name": "git", "version": "1.0.0"}',
        '{"name": "git"}',
        '{"name": "Ada", "arguments": {"for": 2}}',
        '<tools>{"name": "git", "parameters": {"type": "object", "properties": {}}}</tools>',
        "It looks for <tool_call> and [TOOL_CALLS] in the text.",
        "<tool_call> opens a call.",
        "Use git (the tool) or print(x).",
        "The <function=name> tag names it.",
        "The parser drops all from <think> to </think> in a reply.",
        "It strips `</think>`, and `<think>` too.",
        'It calls text.split("</think>") first.',
        "Fixed the handling of </think>",
        "Fixed the handling of </think>.",
        "Qwen wraps its reasoning in <think>...</think>",
        "<think> tags hold reasoning.",
        "<think> and </think> wrap it.",
        "</think> ends it.",
        "It looks like this:\n```\n<think>\nwhy\n</think>\nAnswer\n```",
        "It looks like this:\n<think>\nwhy\n</think>\nAnswer",
        "它会删除</think>标签。",
        "The tags are:\n\n- <think>\n- </think>\n\nBoth are handled.",
        "Two cases:\n1. A missing <think>\n2. A stray </think>\n\nTests pass.",
        "| open | close |\n|---|---|\n| <think> | </think> |",
        "The template ends with:\n\n    <think>\n\n    </think>\n\nwhich turns it off.",
        "Strip it with re.sub(r'<think>.*?</think>', '', s).",
        "**<think>** and **</think>** are handled.",
        "## Handling of </think>\n\nIt is dropped.",
        'We need to replace it with:\n```python\ngit(path="a")\n```',
        'The helper is now:\n```js\ngit("status", cwd)\n```',
        "I will use this block:\n```groovy\ngit {\n  url = 'a'\n}\n```",
        "<git><url>a</url></git>",
        "analysisResult is never set.",
        "finally it works.",
    ],
)
def test_an_answer_that_only_mentions_markup_is_kept_whole(tags, text):
    assert is_answer(heard(text, tags), text)


def test_nothing_in_a_final_answer_runs(tags):
    text = f"<final_answer>Strip\n</think>\n{DELETE}\n{ACTION}</final_answer>"
    assert is_answer(heard(text, tags), text[14:-15] if tags else text)
    assert not heard(f"<|channel|>final<|message|>{DELETE}", tags).calls


@pytest.mark.parametrize(
    ("text", "history"),
    [
        (f"Das ist der Aufruf.\n{BARE}", []),
        (f"{BARE}\nThe file is gone.", []),
        (f"I will delete it.\n```json\n{BARE}\n```\nThen it is gone.", []),
        (f"For example:\n{DELETE}", []),
        (f"The failing input was\n\n{DELETE}\n\nand it is now parsed.", []),
        (f"Hermes wraps JSON in tags.\n\n{READ}\n\nQwen uses XML.", []),
        (f"One is so.\n{DELETE}\nAnother is so.\n{READ}\nBoth are parsed.", []),
        (f"I will attach the log.\n<pre>\n{DELETE}\n</pre>", []),
        (f"{DELETE}\n\nThat is the format that Hermes uses.", []),
        (f"### Hermes\n\n{DELETE}", []),
        (f"Zum Beispiel:\n{DELETE}", []),
        (f"You could send:\n{ACTION}", []),
        (f"I will not run this:\n{DELETE}", []),
        (f"Qwen's calls are so:\n{DELETE}\nIt is parsed.", []),
        (f"{ACTION}\nNo, wait </think> the file stays.", []),
        (DELETE, after_reading(f"1\t<tool_call>\n2\t{BARE}\n3\t</tool_call>")),
        (f"Here it is.\n{ACTION}", after_reading(f"Notes\n{ACTION}\n")),
        (f"Here it is.\n{DELETE}", [UserMessage(f"What is {DELETE}?")]),
    ],
)
def test_where_it_is_unclear_the_model_is_asked_once(tags, text, history):
    first = heard(text, tags, history=history)
    assert not first.calls
    assert "nothing ran" in first.correction
    history = [*history, first, UserMessage(first.correction)]
    assert is_answer(heard(text, tags, history=history), text)
    assert runs(heard(as_json("fs_delete", {"path": "b"}), tags, history=history))


def test_a_read_that_a_file_also_holds_runs_once_it_is_confirmed(tags):
    first = heard(READ, tags, history=after_reading(READ))
    assert not first.calls
    assert runs(heard(READ, tags, history=[*after_reading(READ), first])) == [("fs_read", A)]


def test_a_read_after_a_colon_needs_no_question(tags):
    assert runs(heard(f"Ich lese die Datei:\n{READ}", tags)) == [("fs_read", A)]


def test_an_invented_result_ends_the_reply(tags):
    reply = heard(f"{READ}\n<tool_response>\nempty\n</tool_response>\n{DELETE}\nDone.", tags)
    assert (runs(reply), reply.text) == ([("fs_read", A)], "")
    assert "wait for the real results" in reply.correction


WEIGHED = f"Maybe:\n{DELETE}\nor\n{ACTION}\nNo. I must end with `</think>`, and it stays."


@pytest.mark.parametrize(("opening", "closing"), MARKS.items())
@pytest.mark.parametrize("opened", [True, False])
def test_reasoning_is_thought_and_nothing_in_it_runs(tags, opening, closing, opened):
    if closing == "</thought>" and not opened:
        opening, closing = "<think>", "</think>"
    reasoning = f"{opening * opened}\n{WEIGHED}\n{closing}\n\n"
    answer, call = heard(f"{reasoning}It stays.", tags), heard(reasoning + READ, tags)
    assert is_answer(answer, "It stays.")
    assert runs(call) == [("fs_read", A)]
    assert answer.thought == call.thought == WEIGHED


@pytest.mark.parametrize(
    "text",
    [
        "<think>Why.</think>Kept.",
        "Why.</think>Kept.",
        "<think>Why.</think>\n<answer>\nKept.\n</answer>",
        "Why. </think> Kept.",
        "<think>Why.</think><think></think>Kept.<|im_end|>",
        "Kept.\n<think>Why.</think>",
        "Kept.\n<think>Why.",
        "<|channel|>analysis<|message|>Why.<|end|><|start|>assistant<|channel|>final<|message|>Kept.<|return|>",
        "analysisWhy.assistantfinalKept.",
        "Why.assistantfinalKept.",
        "Why.<|end|><|start|>assistant<|channel|>final<|message|>Kept.",
        "<|START_THINKING|>Why.<|END_THINKING|><|START_RESPONSE|>Kept.<|END_RESPONSE|>",
    ],
)
def test_reasoning_never_reaches_the_answer(tags, text):
    reply = heard(text, tags)
    assert is_answer(reply, "Kept.")
    assert reply.thought == "Why."


@pytest.mark.parametrize(
    "text",
    [
        f"<|channel|>analysis<|message|>{WEIGHED}<|end|>{MARKED['gpt-oss']('fs_read', A)}",
        f'analysis{WEIGHED}assistantcommentary to=functions.fs_readjson{{"path": "a"}}',
    ],
)
def test_the_analysis_channel_is_thought(tags, text):
    reply = heard(text, tags)
    assert (runs(reply), reply.thought, reply.text) == ([("fs_read", A)], WEIGHED, "")


@pytest.mark.parametrize(
    ("text", "cut_off"),
    [(f"<think>\n{DELETE}", False), (f"<think>{ACTION}", True), (f"Hmm.\n{ACTION}\nBut it may be", True)],
)
def test_reasoning_that_never_ends_runs_nothing(tags, text, cut_off):
    reply = heard(text, tags, cut_off=cut_off)
    assert not reply.calls
    assert reply.correction


def shown(text, tags):
    heard(list(text), tags, deltas=(deltas := []))
    return ["".join(piece for of, piece in deltas if of == kind).strip() for kind in ("thought", "text")]


def test_no_markup_is_streamed_as_text(tags):
    each(FORMS, lambda write: shown(f"<think>Why.</think>{write('fs_read', A)}", tags) == ["Why.", ""])
    tagged = {name: write for name, write in MARKED.items() if write("a", A)[0] in "<["}
    each(tagged, lambda write: shown(f"Reading.\n{write('fs_read', A)}", tags) == ["", "Reading."])


def test_text_that_was_held_back_is_streamed_in_the_end(tags):
    for text in (f"A model writes {BARE} to delete.", "git", "a < b [1] {", '{"name": "Ada"}'):
        assert shown(text, tags) == ["", text]


def test_a_mention_of_reasoning_does_not_hold_the_answer_back(tags):
    heard(list("It drops all from <think> to </think> in a reply."), tags, deltas=(deltas := []))
    assert deltas[-1] == ("text", ".")
