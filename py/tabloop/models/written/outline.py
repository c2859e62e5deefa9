"""One pass over a reply's text, which finds its calls, its reasoning marks, and what Markdown sets apart."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tabloop.models.base import ToolSpec
from tabloop.models.written.forms import CALL_START, CallReader, WrittenCalls
from tabloop.models.written.reasoning import CLOSING, MARKS, OPENING, Parted, is_mention

_TOKEN = re.compile(
    r"(?P<fence>(?:^[ \t]*+|(?<=[.:] ))(?P<bar>`{3,}+|~{3,}+)(?P<label>[\w+ -]*+)\r?$)"
    r"|(?P<quote>^ {0,3}>(?!>>\w+\n).*+)"
    r"|(?P<code>(?<!`)(?P<ticks>`{1,3}+)(?!`)(?P<inside>.+?)(?<!`)(?P=ticks)(?!`))"
    rf"|(?P<opening>{OPENING})|(?P<closing>{CLOSING})|(?P<answer><final_answer>)|{CALL_START}",
    re.MULTILINE,
)
_ANSWER_TAG = re.compile(r"<(/?)final_answer>")
_MAY_PRECEDE_REASONING = re.compile(r"(?:\A|[\n>}\]!?\u3002]|(?<!\d)\.) *\Z")
_LONGEST_MENTION = 200
_BLANK = re.compile(r"\s*+")


@dataclass(frozen=True)
class Stretch:
    """A part of a text that is not plain prose."""

    kind: Literal["calls", "fenced", "inline", "quotation", "opening", "closing", "answer"]
    """The first three are calls: in the open, filling a fence, and filling inline code."""
    start: int
    end: int
    written: WrittenCalls | None = None


def outline(text: str, tools: Sequence[ToolSpec], *, tags: bool) -> list[Stretch]:
    reader, at = CallReader(text, tools, tags=tags), 0
    stretches: list[Stretch] = []
    fence: re.Match[str] | None = None
    before_fence = 0
    while token := _TOKEN.search(text, at):
        start, at = token.span()
        if token["fence"] and not fence:
            fence, before_fence = token, len(stretches)
        elif token["fence"]:
            if fence and token["bar"].startswith(fence["bar"]) and not token["label"].strip():
                stretches[before_fence:], fence = [_fenced(fence, stretches[before_fence:], start, at)], None
        elif token["quote"] or token["code"]:
            inside = (token["inside"] or "").removeprefix("json").strip()
            written = CallReader(inside, tools, tags=tags).read(0) if inside.endswith((*"}])>",)) else None
            if written and written.calls and written.end == len(inside):
                stretches.append(
                    Stretch("fenced" if len(token["ticks"]) == 3 else "inline", start, at, written)
                )
            else:
                stretches.append(Stretch("quotation", start, at))
        elif token["opening"] or token["closing"]:
            stretches.append(Stretch("opening" if token["opening"] else "closing", start, at))
        elif token["answer"]:
            following = _ANSWER_TAG.search(text, at)
            at = following.end() if following and following[1] and not fence else at
            stretches.append(Stretch("answer", start, at))
        elif (written := reader.read(start)).end > start:
            at = written.end
            stretches.append(Stretch("calls" if written.calls else "quotation", start, at, written))
    if fence:  # Reasoning may leave a fence open, and its closing mark still counts.
        inner = stretches[before_fence:]
        if not any(each.kind == "closing" for each in inner):
            stretches[before_fence:] = [_fenced(fence, inner, len(text), len(text))]
    return stretches


def _fenced(fence: re.Match[str], inner: list[Stretch], inner_end: int, end: int) -> Stretch:
    text, start = fence.string, fence.start()
    match inner:
        case [Stretch("answer", at)] if _BLANK.fullmatch(text[:start] + text[fence.end() : at] + text[end:]):
            return inner[0]
        case [Stretch("calls" | "fenced", first, last, written)] if written and _BLANK.fullmatch(
            text[fence.end() : first] + text[last:inner_end]
        ):
            is_for_calls = fence["label"].strip() in ("tool_code", "tool_call")  # Gemma 3's only markup.
            written = replace(written, marked=written.marked or is_for_calls, closed=end > inner_end)
            return Stretch(
                "calls" if is_for_calls else "fenced", start, end, replace(written, is_action=False)
            )
    return Stretch("quotation", start, end)


def without_later_reasoning(parted: Parted, stretches: list[Stretch], *, tags: bool) -> Parted:
    """Take out reasoning that follows other text, and all that precedes a closing mark with no opening."""
    text, thoughts, unopened = parted.text, list(parted.thoughts), False
    kept: list[str] = []
    at, opening, mention_ends, has_calls = 0, None, 0, False
    for each in stretches:
        mark, start, end = text[each.start : each.end], each.start, each.end
        has_calls |= each.kind == "calls"
        if each.kind == "opening" and not opening:
            before = text[max(0, start - 4) : start]
            if re.search(r":\s*\n\Z| {4}|\n\t\Z", before):  # A sample, which goes on to its closing mark.
                mention_ends = len(text)
            elif is_mention(text, start, end) or not _MAY_PRECEDE_REASONING.search(before):
                mention_ends = end + len(text[end : end + _LONGEST_MENTION].partition("\n")[0])
            else:
                opening = each
        elif each.kind != "closing":
            continue
        elif opening and mark == MARKS[text[opening.start : opening.end]]:
            if not is_mention(text, start, end):
                kept.append(text[at : opening.start])
                thoughts.append(text[opening.end : start])
                at, opening = end, None
        elif start < mention_ends:
            mention_ends = 0
        elif mark == "</thought>" or is_mention(text, start, end, loosely=True):
            continue
        # Reasoning ends once. After that a mark is text, unless it would leave calls to run.
        elif has_calls or opening or not (unopened or parted.thoughts) or _BLANK.fullmatch(text, at, start):
            thoughts.append("".join(kept) + text[at:start])
            kept, at, opening, has_calls, unopened = [], end, None, False, not parted.thoughts
    # The tag protocol lets an action end a <thought>.
    if opening and not (tags and text.startswith("<thought>", opening.start)):
        return Parted("".join(kept) + text[at : opening.start], [*thoughts, text[opening.end :]])
    return Parted("".join(kept) + text[at:], thoughts, parted.is_final, unopened)
