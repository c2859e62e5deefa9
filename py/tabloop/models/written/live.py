"""What is shown of a reply while it arrives. This decides nothing: the whole text is read at its end."""

import re
from collections.abc import Callable, Sequence
from typing import Literal

from tabloop.models.base import OnDelta, Reply, ToolSpec
from tabloop.models.portable import portable_name
from tabloop.models.tag_parser import TagParser
from tabloop.models.written.reasoning import CLOSING, MARKS

_OPENINGS = MARKS | {
    "<|channel|>analysis<|message|>": "<|end|>",
    "<|start|>assistant<|channel|>final<|message|>": "",
    "<|channel|>final<|message|>": "",
    "<|START_RESPONSE|>": "",
}
_GAP = r"\s{0,12}"
_MARKUP = re.compile(
    rf"(?<![`\"'])(?:(?P<tag><(?:action|final_answer)>)|<[|｜]|\[TOOL_"
    rf"|(?<![\w,] )(?:{CLOSING}|<(?:seed:)?think)"  # After a word, these are words of the sentence.
    r"|<(?:\w{1,16}:)?(?:tool_?call|TOOLCALL|tools>|function[=_]|invoke |start_function)"
    rf"|(?:```\w{{0,9}}{_GAP})?(?:\[{_GAP})?\{{{_GAP}\"(?:name|tool|tool_name)\":{_GAP}\"(?P<name>[\w-]{{1,64}})\""
    rf"|(?:\[{_GAP})?\{{{_GAP}\"type\":{_GAP}\"function\"|```tool_c|\[(?P<called>[\w-]{{1,64}})\()"
)
# An end of the text that more text could make into the above.
_UNDECIDED = re.compile(
    r"(?:<[\w/:|<>]{0,24}(?<!>)|<|◁[\w/]{0,6}|\[[\w/-]{0,64}|\[BEGIN [A-Z ]{0,14}|`{1,2}"
    rf"|(?:```\w{{0,9}}{_GAP})?(?:\[{_GAP})?(?:\{{{_GAP}(?:\"\w{{0,9}}(?:\"(?::{_GAP}(?:\"[\w-]{{0,64}})?)?)?)?)?)\Z"
)
_LONGEST_MARKUP = 150
_FIRST_WORD = re.compile(r"(?:>>>|call:|Action: |functions?\.?)?([\w-]{0,80})")


class LiveText:
    """Passes on reasoning as thought, and holds back the text from where it may be a call."""

    def __init__(self, on_delta: OnDelta, tools: Sequence[ToolSpec], *, tags: bool, thinking: bool) -> None:
        """`thinking` is for a model whose replies begin inside their reasoning."""
        self._on_delta = on_delta
        self._names = {name for tool in tools for name in (tool.name, portable_name(tool.name))}
        self._parser = TagParser(self._show) if tags else None
        self._state: Callable[[], bool] = self._before_thought if thinking else self._at_start
        self._closing = "</think>"
        self._waiting = self._previous = ""
        self._shown: dict[str, list[str]] = {"text": [], "thought": []}

    def feed(self, kind: Literal["text", "thought"], text: str) -> None:
        if kind == "thought":
            self._show(kind, text)
        elif self._state != self._holding:
            self._waiting += text
            while self._state():
                pass

    def finish(self, reply: Reply) -> None:
        """Show what was held back and has turned out to be text or thought."""
        if self._state in (self._in_text, self._passing):
            self._pass(len(self._waiting))
            if self._parser:
                self._parser.finish()
        elif self._state != self._at_start or self._waiting:
            thought, text = ("".join(self._shown[kind]).lstrip() for kind in ("thought", "text"))
            if reply.thought.startswith(thought):
                self._show("thought", reply.thought[len(thought) :])
            if not text.startswith(whole := reply.text.lstrip()):
                self._show("text", whole[len(text) :] if whole.startswith(text) else f"\n\n{whole}")

    # Each state takes what it can of `_waiting`, and says whether another state is to go on with it.

    def _at_start(self) -> bool:
        text = self._waiting.lstrip()
        self._waiting = self._waiting[-_LONGEST_MARKUP:] if not text else self._waiting
        if opening := next((each for each in _OPENINGS if text.startswith(each)), None):
            if self._parser and opening == "<thought>":
                self._state = self._in_text
            else:
                self._waiting, self._closing = text[len(opening) :], _OPENINGS[opening]
                self._state = self._in_thought
            return True
        word = _FIRST_WORD.match(text)
        if not word or any(each.startswith(text) for each in (*_OPENINGS, "call:", ">>>", "Action: ")):
            return False
        is_markup = re.match(r"analysis[A-Z]|assistant[acf]|commentary t|to=|functools\[", text)
        if not is_markup and (word.end() == len(text) or text == "commentary "):
            return False
        is_call = word[1] in self._names and text[word.end() : word.end() + 1] in "{(:[<\n"
        self._state = self._holding if is_markup or is_call else self._in_text
        self._waiting = text if self._previous else self._waiting
        return True

    def _before_thought(self) -> bool:
        """A model that left the opening mark out last time may write it now."""
        text = self._waiting.lstrip()
        if any(each.startswith(text) for each in MARKS):
            self._waiting = text or self._waiting[-_LONGEST_MARKUP:]
            return False
        self._state = self._at_start if text.startswith((*MARKS,)) else self._in_thought
        return True

    def _in_thought(self) -> bool:
        text, closing = self._waiting, self._closing
        if (end := text.find(closing)) >= 0:
            self._show("thought", text[:end])
            self._waiting, self._previous, self._state = text[end + len(closing) :], ">", self._at_start
            return True
        kept = next(n for n in range(len(closing), -1, -1) if text.endswith(closing[:n]))
        self._show("thought", text[: len(text) - kept])
        self._waiting = closing[:kept]
        return False

    def _in_text(self) -> bool:
        text, offset = self._previous + self._waiting, len(self._previous)
        for found in _MARKUP.finditer(text, offset):
            name = found["name"] or found["called"]
            if (name and name not in self._names) or (self._parser and found[0] == "</thought>"):
                continue
            self._pass(found.start() - offset)
            self._state = self._passing if found["tag"] and self._parser else self._holding
            return True
        undecided = _UNDECIDED.search(text, max(offset, len(text) - _LONGEST_MARKUP))
        self._pass((undecided.start() if undecided else len(text)) - offset)
        return False

    def _passing(self) -> bool:
        self._pass(len(self._waiting))
        return False

    def _holding(self) -> bool:
        return False

    def _pass(self, length: int) -> None:
        text, self._waiting = self._waiting[:length], self._waiting[length:]
        self._previous = (self._previous + text)[-2:]
        if self._parser:
            self._parser.feed(text)
        else:
            self._show("text", text)

    def _show(self, kind: Literal["text", "thought"], text: str) -> None:
        if text:
            self._shown[kind].append(text)
            self._on_delta(kind, text)
