"""Reads a reply in the tag protocol as it streams. How the text was split never changes the result.

Small models are loose with the format, so prose around the tags and missing closing tags are accepted. A call
is never guessed at: one that cannot be read is an error. Other systems' forms are read in `written/`.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from tabloop.models.base import OnDelta, Reply, ToolCall
from tabloop.models.calls import CUT_OFF, NAMED_TOOL, PARAMS_KEYS, make_call, new_call_id, parse_json

ACTION_FORM = '<action>{"tool": "NAME", "params": {...}}</action>'
INVENTED = (
    "You wrote a tool's result yourself. That, and all that followed it, was dropped. "
    "Stop after your actions and wait for the real results."
)
NO_TOOL_USED = f"You made that result up. To get a real one, use a tool: {ACTION_FORM}"
ANSWERED_EARLY = "Your final answer was dropped, because you wrote it before you saw these results."
NOTHING_DONE = f"Now write {ACTION_FORM} to use a tool, or <final_answer>...</final_answer> if you are done."

_KINDS = {
    "thought": "thought",
    "action": "action",
    **dict.fromkeys(("observation", "result", "output", "tool_result", "tool_response"), "observation"),
    "final_answer": "answer",
}
_TAG = rf"<(?P<slash>/?)(?P<name>{'|'.join(_KINDS)})[ >]|\nObservation:"
_IN_TEXT = re.compile(_TAG, re.IGNORECASE | re.ASCII)
_IN_ACTION = re.compile(_TAG + r'|["{}\[\]]', re.IGNORECASE | re.ASCII)
# Taking whole strings, and what lies between them, in one piece saves most of the steps.
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_IN_JSON = re.compile(
    rf'{_STRING}(?:[^"{{}}\[\]<\n\\]++|{_STRING})*+|{_IN_ACTION.pattern}', _IN_ACTION.flags | re.DOTALL
)
_IN_STRING = re.compile(r'\\.|"', re.DOTALL)
_MAY_BECOME_TAG = re.compile(r"(?:</?\w{0,13}|\n(?:[Oo]\w{0,10})?|\\)\Z")
_LONGEST_TAG = 16


class TagParser:
    """A streaming parser for the tag protocol.

    Each `_in_…` method is a state. It is given plain text, with `tag` empty, or one tag or JSON mark.
    """

    def __init__(self, on_delta: OnDelta) -> None:
        self._on_delta = on_delta
        self._state: Callable[[str, str], None] = self._in_prose
        self._pattern = _IN_TEXT
        self._held = ""
        self._prose: list[str] = []
        self._thought: list[str] = []
        self._answer: list[str] | None = None
        self._after_answer: list[str] = []
        self._action = _Action()
        self._calls: list[ToolCall] = []
        self._calls_given: Sequence[ToolCall] = ()
        self._correction: str | None = None
        # What followed a thought that was left open. A late </thought> shows that it was only a quotation.
        self._since_thought: list[str] | None = None
        self._calls_before_thought = 0

    def feed(self, text: str) -> None:
        text, position = self._held + text, 0
        while found := self._pattern.search(text, position):
            if found.start() > position:
                self._take(text[position : found.start()], "")
            self._take(found[0], _tag_of(found))
            position = found.end()
        unfinished = _MAY_BECOME_TAG.search(text, max(position, len(text) - _LONGEST_TAG))
        self._held = unfinished[0] if unfinished else ""
        self._take(text[position : len(text) - len(self._held)], "")

    def feed_read(self, text: str, calls: Sequence[ToolCall]) -> None:
        """Feed text that has been read already: as these calls or, with none, as text that holds no tags."""
        if self._state == self._in_action:
            self.feed(text)
            return
        self._take(self._held, "")
        self._held, self._calls_given = "", calls
        self._take(text, "calls" if calls else "")

    def finish(self) -> Reply:
        if self._held == "</final_answer":
            self.feed(">")
        self._take(self._held, "")
        if self._state == self._in_action:
            self._calls += self._action.calls(closed=False)
        thought, prose = "".join(self._thought).strip(), "".join(self._prose).strip()
        if self._answer is not None:
            return Reply("".join(self._answer).strip(), f"{thought}\n{prose}".strip())
        if thought and not (self._calls or prose or self._correction):
            return Reply("", thought, correction=NOTHING_DONE)
        return Reply(prose, thought, self._calls, correction=self._correction)

    def _take(self, text: str, tag: str) -> None:
        if not text:
            return
        if self._since_thought is not None:
            if tag == "/thought":
                self._return_to_thought("".join(self._since_thought))
            elif tag == "thought" and self._state != self._in_answer:
                self._since_thought = None
            else:
                self._since_thought.append(text)
        self._state(text, tag)

    def _return_to_thought(self, quotation: str) -> None:
        del self._calls[self._calls_before_thought :]
        self._answer = self._correction = self._since_thought = None
        self._state, self._pattern = self._in_thought, _IN_TEXT
        self._in_thought(quotation, "")

    def _in_prose(self, text: str, tag: str) -> None:
        if tag == "thought":
            self._state = self._in_thought
            if self._thought:
                self._in_thought("\n", "")
        elif tag == "action":
            self._state, self._pattern, self._action = self._in_action, _IN_ACTION, _Action()
        elif tag == "calls":
            self._calls += self._calls_given
        elif tag in ("observation", "answer") and self._calls:
            self._state = self._dropping
            self._correction = INVENTED if tag == "observation" else ANSWERED_EARLY
        elif tag == "observation" and not self._prose:
            self._state, self._correction = self._dropping, NO_TOOL_USED
        elif tag == "answer":
            self._state, self._answer = self._in_answer, []
        elif tag in ("", "observation", "/observation") and self._since_thought is None:
            self._show(self._prose, text)

    def _in_thought(self, text: str, tag: str) -> None:
        if tag == "/thought":
            self._state = self._in_prose
        elif tag in ("action", "calls", "answer"):
            self._since_thought, self._calls_before_thought = [text], len(self._calls)
            self._state = self._in_prose
            self._in_prose(text, tag)
        else:
            self._thought.append(text)
            self._on_delta("thought", text)

    def _in_action(self, text: str, tag: str) -> None:
        if tag in ("", "json"):
            self._pattern = self._action.add(text, is_mark=tag == "json")
            return
        self._calls += self._action.calls(closed=tag == "/action")
        self._state, self._pattern = self._in_prose, _IN_TEXT
        self._in_prose(text, tag)

    def _in_answer(self, text: str, tag: str) -> None:
        if tag == "/answer":
            self._state, self._after_answer = self._past_answer, [text]
        elif self._answer is not None:
            self._show(self._answer, text)

    def _past_answer(self, text: str, tag: str) -> None:
        if tag == "/answer":  # So the one before was part of the answer.
            self._in_answer("".join(self._after_answer), "")
            self._after_answer = [text]
        elif tag in ("thought", "action", "calls", "answer"):
            self._state = self._dropping
        else:
            self._after_answer.append(text)

    def _dropping(self, text: str, tag: str) -> None:
        pass

    def _show(self, shown: list[str], text: str) -> None:
        if text := text if shown else text.lstrip():
            shown.append(text)
            self._on_delta("text", text)


class _Action:
    """The inside of one action. Following its strings and brackets keeps a quoted tag from ending it."""

    def __init__(self) -> None:
        self._in_string = False
        self._depth = 0
        self._values: list[list[str]] = []
        self._stray_quote = False

    def add(self, text: str, is_mark: bool) -> re.Pattern[str]:
        """Add text or one JSON mark, and return the pattern that finds the next mark or tag."""
        mark = text if is_mark else ""
        if self._depth == 0 and mark in ("{", "["):
            self._values.append([])
        elif self._depth == 0:
            # A fence or a remark is harmless. A quote after a value may mean that it ended too soon.
            self._stray_quote |= mark == '"' and bool(self._values)
            return _IN_ACTION
        self._values[-1].append(text)
        self._in_string ^= mark == '"'
        self._depth += (mark in ("{", "[")) - (mark in ("}", "]"))
        return _IN_STRING if self._in_string else _IN_JSON if self._depth else _IN_ACTION

    def calls(self, closed: bool) -> list[ToolCall]:
        sources = ["".join(value).strip() for value in self._values]
        if not sources or self._stray_quote:
            return [_failed("".join(sources), f"An action holds one JSON object: {ACTION_FORM}")]
        if self._depth == 1 and closed and sources[-1].endswith("}"):
            sources[-1] += "}"  # The closing tag shows that this last brace was forgotten, not cut off.
        elif self._depth and not closed:
            unfinished = sources.pop()
            advice = ' Inside a string, write a quote as \\".' if "</action>" in unfinished else ""
            return [*_read_calls(sources), _failed(unfinished, CUT_OFF + advice)]
        return _read_calls(sources)


def _tag_of(found: re.Match[str]) -> str:
    if found[0][0] == "\n":
        return "observation"
    if found[0][0] != "<":
        return "json"
    kind = _KINDS[found["name"].lower()]
    # Only an observation has attributes; "<action items" is prose.
    return found["slash"] + kind if found[0][-1] == ">" or kind == "observation" else ""


def _read_calls(sources: list[str]) -> list[ToolCall]:
    calls = []
    for source in sources:
        try:
            value = parse_json(source)
        except ValueError as error:
            calls.append(_failed(source, f"The action could not be read: {error}. Write it as {ACTION_FORM}"))
        else:
            calls += map(_call_from, value if isinstance(value, list) and value else [value])
    return calls


def _call_from(action: Any) -> ToolCall:
    fields = dict(action) if isinstance(action, dict) else {}
    name = fields.pop("tool" if "tool" in fields else "name", None)
    if not (isinstance(name, str) and name.isprintable() and name):
        return _failed("", f"The action names no tool. Write it as {ACTION_FORM}")
    # With no key for them, the parameters stand beside the tool's name.
    return make_call(new_call_id(), name, next((fields[k] for k in PARAMS_KEYS if k in fields), fields))


def _failed(source: str, error: str) -> ToolCall:
    named = NAMED_TOOL.search(source)
    return ToolCall(new_call_id(), named[1] if named else "action", {}, error)
