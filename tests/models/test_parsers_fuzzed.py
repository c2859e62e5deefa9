"""The parsers of streams and replies under random input. LONG=1 tries a hundred times as much."""

import gc
import json
import os
import re
import sys
from itertools import groupby, pairwise

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tabloop.hosts.sse import EventParser
from tabloop.models import tag_parser
from tabloop.models.tag_parser import TagParser
from tabloop.models.written.reasoning import MARKS
from tests.core.written import FORMS, QUOTE, heard, runs

LONG = bool(os.environ.get("LONG"))
fuzz = settings(max_examples=20_000 if LONG else 200, derandomize=not LONG, deadline=None, database=None)

TAGS = [
    f"<{slash}{name}>" for slash in ("", "/") for name in ("thought", "action", "final_answer", "observation")
]
JSON_BITS = [
    '{"tool": "t", "params": {"a": "',
    '"}}',
    '{"tool": "t"}',
    *'{}[]",:\\',
    "```json",
    "1e999",
    "True",
]
ODD_BITS = ["<", "</", "<act", "ion>", "<action ", "<tool_response ", "\n", "\nObservation:", "\nO", "ſ", " "]
replies = st.lists(st.sampled_from(TAGS + JSON_BITS + ODD_BITS) | st.text(max_size=3), max_size=40).map(
    "".join
)

CALLS = [write("fs_read", {"path": "a", "n": 1}) for write in FORMS.values()]
FORM_BITS = sorted(
    {bit for call in CALLS for bit in re.findall(r"</?[^<>]+>|\[\w+\]|\w+|.", call, re.DOTALL)}
)
PROSE_BITS = ["I will read it.", "For example:", "\n```\n", "`", "\n> ", "\n\n", "analysis", "assistantfinal"]
MARK_BITS = [*MARKS, *MARKS.values(), "<|channel|>analysis<|message|>", "<|end|>"]
written_replies = st.lists(
    st.one_of(*map(st.sampled_from, (CALLS, FORM_BITS, PROSE_BITS, MARK_BITS, TAGS + JSON_BITS + ODD_BITS))),
    max_size=12,
).map("".join)

LINE_BITS = [b"data:", b"data: ", b"event: e", b"id:", b"retry: 5", b":", b"\n", b"\n\n", b"\r", b"\r\n"]
BYTE_BITS = [b"\xef\xbb\xbf", "é🙂".encode(), b"\xf0\x9f"]
streams = st.lists(st.sampled_from(LINE_BITS + BYTE_BITS) | st.binary(max_size=3), max_size=40).map(b"".join)
cuts = st.lists(st.integers(0, 300), max_size=20)


def splits(whole, at):
    edges = sorted([0, len(whole), *(cut % (len(whole) + 1) for cut in at)])
    return [[whole[a:b] for a, b in pairwise(edges)], [whole[n : n + 1] for n in range(len(whole))]]


def read_tags(chunks):
    deltas = []
    parser = TagParser(lambda kind, text: deltas.append((kind, text)))
    for chunk in chunks:
        parser.feed(chunk)
    return summary(parser.finish(), deltas)


def read_written(chunks, tags=False):
    return summary(heard(chunks, tags, deltas=(deltas := [])), deltas)


def summary(reply, deltas):
    shown = [
        (kind, "".join(text for _, text in run)) for kind, run in groupby(deltas, lambda delta: delta[0])
    ]
    return (
        reply.text,
        reply.thought,
        reply.correction,
        [(c.name, c.params, c.error) for c in reply.calls],
        shown,
    )


def read_events(chunks):
    parser = EventParser()
    return [event for chunk in chunks for event in parser.feed(chunk)], parser.last_id, parser.retry_seconds


@fuzz
@given(replies, cuts)
def test_any_split_of_a_reply_gives_the_same_result(text, at):
    for chunks in splits(text, at):
        assert read_tags(chunks) == read_tags([text])


@fuzz
@given(replies, cuts)
def test_any_content_comes_through_an_action_unchanged(content, at):
    action = json.dumps({"tool": "w", "params": {"content": content}}, ensure_ascii=False)
    for chunks in splits(f"<thought>why</thought><action>{action}</action>", at):
        assert read_tags(chunks)[3] == [("w", {"content": content}, None)]


@fuzz
@given(written_replies, cuts, st.booleans())
def test_any_split_of_calls_written_as_text_gives_the_same_result(text, at, tags):
    for chunks in splits(f"{text}\nEnd.", at):
        assert read_written(chunks, tags) == read_written([f"{text}\nEnd."], tags)


@fuzz
@given(written_replies, st.sampled_from(sorted(FORMS)), st.booleans())
def test_no_value_makes_another_call_run_or_is_changed(content, form, tags):
    """A form without escapes cannot hold every value. Then nothing runs."""
    assume(
        not (form == "Gemma 4" and QUOTE in content)
        and not (form == "FunctionGemma" and "<escape>" in content)
    )
    params = {"content": content}
    assert runs(heard(FORMS[form]("fs_write", params), tags)) in ([("fs_write", params)], [])


@fuzz
@given(written_replies, st.booleans())
def test_nothing_in_reasoning_runs_or_is_the_answer(text, tags):
    reply = heard(f"<think>\n{text.replace('</think>', '')}\n</think>\nKept.", tags)
    assert (reply.text, list(reply.calls)) == ("Kept.", [])


@fuzz
@given(written_replies, st.booleans())
def test_nothing_runs_before_a_closing_mark_that_has_no_opening(text, tags):
    assume("<think>" not in text)
    assert not runs(heard(f"Hmm.\n{text}\n</think>\nKept.", tags))


@fuzz
@given(streams, cuts)
def test_any_split_of_an_event_stream_gives_the_same_events(stream, at):
    for chunks in splits(stream, at):
        assert read_events(chunks) == read_events([stream])


def work(read, chunks):
    """Lines run, plus the size of each distinct string that a variable held: rescanning a buffer shows."""
    total, seen = 0, {}

    def trace(frame, event, argument):
        nonlocal total
        total += 1
        for value in frame.f_locals.values():
            if isinstance(value, str | bytes) and id(value) not in seen:
                seen[id(value)] = value
                total += len(value)
        return trace

    previous = sys.gettrace()
    gc.disable()  # A collection would run other tests' finalisers, and they would be counted.
    sys.settrace(trace)
    try:
        read(chunks)
    finally:
        sys.settrace(previous)
        gc.enable()
    return total


def growth(read, start, unit):
    """By what factor four times the input multiplies the work, at worst: whole, or a character at a time."""
    # Both are past the length at which JSON is first checked for depth, a step that is not growth.
    small, large = (start + unit * (size // len(unit)) for size in (1100, 4400))
    read([small])  # The first call imports a codec.
    ways = (lambda whole: [whole], lambda whole: splits(whole, [])[1])
    return max(work(read, way(large)) / work(read, way(small)) for way in ways)


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        ("", "<"),
        ("<", "a"),
        ("<action>", '{"a":['),
        ('<action>{"a": "', '\\"</action>'),
        ("", "<action>{,}"),
        ("<final_answer>", "</final_answer> "),
        ("", "<thought><action>{}</thought>"),
    ],
)
def test_work_on_a_reply_grows_no_faster_than_the_reply(start, unit):
    assert growth(read_tags, start, unit) < 4.5


@pytest.mark.parametrize("tags", [False, True])
@pytest.mark.parametrize(
    ("start", "unit"),
    [
        ("", "a"),
        ("Hi ", '{"a":['),
        ("Hi ", "<tool_call>"),
        ("Hi ", "fs_read("),
        ("Hi ", "x</think>"),
        ("<think>", "`</think>` "),
        ("<function=fs_write><parameter=content>", "</parameter> a"),
        ("Hi\n", "```\n"),
    ],
)
def test_work_on_calls_written_as_text_grows_no_faster_than_the_text(start, unit, tags):
    assert growth(lambda chunks: read_written(chunks, tags), start, unit) < 4.5


@pytest.mark.parametrize(("start", "unit"), [(b"data: ", b"x"), (b"", b"data: x\n"), (b"", b"\r")])
def test_work_on_an_event_stream_grows_no_faster_than_the_stream(start, unit):
    assert growth(read_events, start, unit) < 4.5


def test_the_count_of_work_notices_a_parser_that_rescans(monkeypatch):
    monkeypatch.setattr(tag_parser, "_LONGEST_TAG", 10**6)
    monkeypatch.setattr(tag_parser, "_MAY_BECOME_TAG", re.compile(r"<\w*\Z"))
    assert growth(read_tags, "<", "a") > 8
