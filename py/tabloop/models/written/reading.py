"""From the text that a model wrote to the reply that it meant."""

import re
from dataclasses import replace

from tabloop.models.base import Prompt, Reply, ToolCall
from tabloop.models.calls import CUT_OFF, TEXT_CUT_OFF, check_count
from tabloop.models.tag_parser import ACTION_FORM, INVENTED, NOTHING_DONE, TagParser
from tabloop.models.written.intent import Intent, intent_of, is_repeated
from tabloop.models.written.outline import Stretch, outline, without_later_reasoning
from tabloop.models.written.reasoning import CLOSING, without_leading_reasoning, without_turn_marks
from tabloop.text import paragraphs

UNCLEAR = (
    "Your reply holds a tool call among other text, so nothing ran. To make the call, send it again{} "
    "with no other text. If you were only quoting it, give your answer again{}."
)
UNCLEAR_NATIVELY = UNCLEAR.format("", "")
UNCLEAR_IN_TAGS = UNCLEAR.format(f", as {ACTION_FORM},", ", in <final_answer>")
ONLY_THOUGHT = "Your reply held only reasoning, and no call in reasoning runs. Now call a tool, or answer."

_RESULT = re.compile(
    r"<\|?(?:(?:tool_|function_|start_function_)(?:response|results?)|observation|result|output)\b"
    r"|\nObservation:|\[TOOL_RESULTS\]|<｜tool▁output|<\|start\|>"
    r"|\Aassistant(?:analysis|commentary|final)|\Afunctions\.\S+ to="
)
# What shows that the calls before it were inside something else: reasoning, or another call's value.
_ENCLOSES = re.compile(rf"(?<!`)(?:{CLOSING}|</(?:\S{{0,16}}parameter|arg_value)>)(?<!</thought>)")


class TextReading:
    """Reads one reply. The result depends on the whole text alone, and not on how it arrived."""

    def __init__(self, written: Reply, prompt: Prompt, *, tags: bool) -> None:
        self._written, self._prompt, self._tags = written, prompt, tags
        self._cut_off = written.correction == TEXT_CUT_OFF
        first = without_leading_reasoning(written.text, tags=tags)
        stretches = outline(first.text, prompt.known_tools, tags=tags)
        self.parted = first if first.is_final else without_later_reasoning(first, stretches, tags=tags)
        self._text = without_turn_marks(self.parted.text)
        self._stretches = (
            stretches if self._text == first.text else outline(self._text, prompt.known_tools, tags=tags)
        )

    def reply(self) -> Reply:
        written, intents = self._written, self._intents()
        is_unclear = any(intent == "unclear" for _, intent in intents)
        made = [each for each, intent in intents if intent == "made" and not is_unclear]
        if is_unclear and not self._was_asked():
            read = Reply(self._text.strip(), correction=UNCLEAR_IN_TAGS if self._tags else UNCLEAR_NATIVELY)
        else:
            read = self._in_tags(made) if self._tags else self._natively(made)
        calls = [*read.calls, *written.calls]
        check_count(len(calls))
        thought = paragraphs(*map(str.strip, [*self.parted.thoughts, read.thought]))
        correction = read.correction if self._cut_off else written.correction or read.correction
        if self._cut_off and not (calls or self._has_whole_answer()):
            correction = TEXT_CUT_OFF
        elif thought and not (calls or read.text.strip() or correction or self._has_whole_answer()):
            correction = NOTHING_DONE if self._tags else ONLY_THOUGHT
        # `raw` replays the reply as the server sent it, where these calls were text and have no results.
        raw = None if self._tags or read.calls else written.raw
        thought = paragraphs(written.thought, thought)
        return replace(written, text=read.text, thought=thought, calls=calls, correction=correction, raw=raw)

    def _has_whole_answer(self) -> bool:
        return self._tags and "</final_answer" in self._text

    def _was_asked(self) -> bool:
        last = next((each for each in reversed(self._prompt.messages) if isinstance(each, Reply)), Reply())
        return last.correction in (UNCLEAR_NATIVELY, UNCLEAR_IN_TAGS)

    def _intents(self) -> list[tuple[Stretch, Intent]]:
        """Of the calls that come before any final answer."""
        if not self._tags and (self._written.calls or not self._prompt.tools):
            return []
        text = self._text
        end = next((each.start for each in self._stretches if each.kind == "answer"), len(text))
        found = [each for each in self._stretches if each.start < end and each.written and each.written.calls]
        check_count(len(found))
        starts, ends = [*(each.start for each in found), end], [0, *(each.end for each in found)]
        gaps = [text[a:b] for a, b in zip(ends, starts, strict=True)]
        intents: list[tuple[Stretch, Intent]] = []
        for n, each in enumerate(found):
            result = _RESULT.search(gaps[n + 1])
            after, is_last = gaps[n + 1][: result.start() if result else None], result or each is found[-1]
            intent = intent_of(each, gaps[n], after, is_last=bool(is_last), only_reads=self._only_reads(each))
            if intent == "made" and self._is_suspect(each, gaps[n], after):
                intent = "unclear"
            intents.append((each, intent))
            if result and intent == "made":
                break
        if intents and self._may_be_enclosed(found):
            return [(each, "unclear" if intent == "made" else intent) for each, intent in intents]
        return intents

    def _only_reads(self, stretch: Stretch) -> bool:
        readers = {tool.name for tool in self._prompt.tools if tool.read_only}
        return stretch.written is not None and all(call.name in readers for call in stretch.written.calls)

    def _is_suspect(self, stretch: Stretch, before: str, after: str) -> bool:
        """Whether calls that look made may be something else, by where they come from."""
        written, is_alone = stretch.written, not (before.strip() or after.strip())
        if written is None or (self.parted.is_final and not (self._tags and written.is_action)):
            return True
        if is_alone and self._only_reads(stretch) and self._was_asked():
            return False
        return is_repeated(stretch, self._prompt.messages, from_user=not is_alone)

    def _may_be_enclosed(self, found: list[Stretch]) -> bool:
        """Whether the calls may be in reasoning whose end is unsure or was never reached, or in a value."""
        last = found[-1]
        end = next((each.start for each in self._stretches if each.kind == "answer"), len(self._text))
        rest = self._text[last.end : end]
        read = [
            pair
            for each in found
            if each.written
            for pair in zip(each.written.calls, each.written.sources, strict=True)
        ]
        if len(read) > 1 and any(call.error and re.search(CLOSING, source) for call, source in read):
            return True
        if self._cut_off and rest.strip() and not _RESULT.search(rest):
            return True
        pairs = zip(found, [*(each.start for each in found[1:]), end], strict=True)
        return any(_ENCLOSES.search(self._text, each.end, following) for each, following in pairs)

    def _calls(self, stretch: Stretch) -> list[ToolCall]:
        written = stretch.written
        calls = list(written.calls) if written else []
        if written and self._cut_off and not written.closed and not self._text[stretch.end :].strip():
            calls[-1] = replace(calls[-1], params={}, error=CUT_OFF)
        return calls

    def _natively(self, made: list[Stretch]) -> Reply:
        if not made:
            return Reply(self._text if self._text == self._written.text else self._text.strip())
        starts, ends = [*(each.start for each in made), None], [0, *(each.end for each in made)]
        prose = [self._text[a:b] for a, b in zip(ends, starts, strict=True)]
        if invented := _RESULT.search(prose[-1]):
            prose[-1] = prose[-1][: invented.start()]
        calls = [call for each in made for call in self._calls(each)]
        return Reply(
            paragraphs(*map(str.strip, prose)), calls=calls, correction=INVENTED if invented else None
        )

    def _in_tags(self, made: list[Stretch]) -> Reply:
        parser, at, starts = TagParser(lambda kind, text: None), 0, {each.start for each in made}
        for each in self._stretches:
            is_own = each.start in starts and each.written and each.written.is_action
            if not (is_own or each.kind in ("opening", "closing", "answer")):
                parser.feed(self._text[at : each.start])
                parser.feed_read(
                    self._text[each.start : each.end], self._calls(each) if each.start in starts else []
                )
                at = each.end
        parser.feed(self._text[at:])
        return parser.finish()
