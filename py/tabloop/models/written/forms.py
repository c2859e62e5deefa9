"""The forms in which models write calls. Each is a head, which may name the tool, and one of a few bodies.

Around a form there may be a wrapper, such as `<tool_call>`. Any wrapper goes with any form, and servers often
strip it. So a form that has no markup of its own counts only in a wrapper, or if it names an offered tool.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tabloop.models.base import ToolCall, ToolSpec
from tabloop.models.calls import CUT_OFF, NAMED_TOOL, PARAMS_KEYS, check_count, make_call, new_call_id
from tabloop.models.portable import portable_name
from tabloop.models.written.reasoning import CLOSING
from tabloop.models.written.values import GEMMA_QUOTE, extent, parse_literal, properties_of, typed

UNREADABLE = "The call could not be read, so it did not run{}. Send it again."

_SPACE = r"(?:\w{1,16}:|[|｜]{1,2}DSML[|｜]{1,2})?"  # An XML namespace.
_CALL_TAG = rf"{_SPACE}(?:longcat_)?(?:tool|function)_?calls?"
_COMMON_TAG = r"tools?|tool_use|action"
_OPENER = (
    rf"(?i:<(?:{_CALL_TAG}|start_function_call)>|\[TOOL_(?:CALLS|REQUEST)\]|functools(?=\[\{{)"
    r"|<[|｜](?:tool[_▁]calls?(?:_section)?(?:[_▁:](?:begin|start))?|tools_prefix|function_call"
    r"|python_(?:tag|start)|start_action|action_start|plugin)[|｜]?>"
    r"|(?:<\|message_sep\|>\s*+)?function call<\|role_sep\|>)"
)
WRAPPER = rf"{_OPENER}|(?i:<(?:{_COMMON_TAG})>)"
_CLOSER = (
    rf"(?i:</(?:{_CALL_TAG}|{_COMMON_TAG}|function|s)>|<tool_call\|>|<end_function_call>|\[END_TOOL_REQUEST\]"
    r"|<[|｜](?:[\w▁:]{0,24}(?:end|suffix)[\w▁]{0,20}|eo[mt]_id|calls?|message_sep)[|｜]>)"
)
_LEAD = re.compile(rf"[\s;,]*+(?P<wrappers>(?:(?:{WRAPPER})\s*+){{1,4}}(?P<fence>```\w*+\s*+)?)?")
_TAIL = re.compile(rf"(?:[\s}}]*+{_CLOSER})+")
_FENCE_END = re.compile(r"\s*+```")
_UP_TO_CLOSER = re.compile(rf".*?(?:{_CLOSER}|(?={CLOSING})|\Z)", re.DOTALL)
_STRAY_QUOTE = re.compile(r'[^\n<"{]*+"[^\n<]*+')
_GLUED = re.compile(r"^(?:functions?|default_api|tools?)\.|^function|(?:commentary|analysis|json|code)+$")
_COMMON_CODE = re.compile(r"(?:print\()?[a-z]++(?:\(|\s*+\{(?!\s*+\"))|<[a-z]++>")
_NAME_KEYS = ("tool", "name", "tool_name", "function", "action")
_ID_KEYS = ("id", "type", "tool_call_id", "call_id", "index")


@dataclass
class WrittenCalls:
    """Calls that follow each other in a text, with their wrappers. With no calls, it is some other JSON."""

    start: int
    end: int
    calls: list[ToolCall] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    """The text that each call is in, without the wrappers."""
    marked: bool = False
    """It has markup that only calls have."""
    closed: bool = False
    """Markup shows where the last one ends."""
    is_action: bool = True
    """All are the tag protocol's own."""
    may_be_code: bool = False
    """It begins as any program might, with a common word and a bracket: `shell(…)` or `task {`."""


Body = tuple[list[ToolCall], int]
"""The calls, and where their text ends."""


class CallReader:
    """Reads calls at given places of one text."""

    def __init__(self, text: str, tools: Sequence[ToolSpec], *, tags: bool) -> None:
        self._text, self._tags = text, tags
        self._tools = {name: tool for tool in tools for name in (portable_name(tool.name), tool.name)}
        self._wrappers = ""
        # Up to here, brackets were found not to close. Looking again from each of them would be quadratic.
        self._unreadable_to = 0

    def read(self, start: int) -> WrittenCalls:
        """If nothing is there, its `end` is `start`."""
        text, found, fenced, self._wrappers = self._text, WrittenCalls(start, start), False, ""
        while lead := _LEAD.match(text, found.end):
            self._wrappers = lead["wrappers"] or self._wrappers
            form, head = self._head(lead.end())
            calls, end = form.body(self, head) if form and head else self._formless(lead)
            if not calls:
                found.end = found.end if found.calls else max(start, end if form else start)
                break
            if head and not (found.calls or self._wrappers):
                found.may_be_code = bool(_COMMON_CODE.match(text, head.start()))
            found.calls += calls
            check_count(len(found.calls))
            found.sources += [text[lead.end() : end]] * len(calls)
            found.marked |= bool(self._wrappers or (form and form.marked))
            found.is_action &= self._in_action() and (form is _FORMS[-1] or calls[0].error is not None)
            fenced |= bool(lead["fence"] or (head and "```" in head[0]))
            if fenced and (fence := _FENCE_END.match(text, end)):
                end, fenced = fence.end(), False
            if self._wrappers and (stray := _STRAY_QUOTE.match(text, end)):  # So a string ended too soon.
                found.calls[-1], end = _failed(calls[-1].name, "a quote is out of place"), stray.end()
            tail = _TAIL.match(text, end)
            found.end, found.closed = tail.end() if tail else end, bool(tail) or text[end - 1] == ">"
            self._wrappers = "" if tail else self._wrappers
        return found

    def _in_action(self) -> bool:
        return self._tags and self._wrappers.lower().startswith("<action>")

    def _head(self, at: int) -> "tuple[_Form, re.Match[str]] | tuple[None, None]":
        for form in _FORMS:
            if head := form.head.match(self._text, at):
                is_offered = "name" not in form.head.groupindex or self._name(head["name"]) in self._tools
                if (key := head.groupdict().get("first")) and key not in self._properties(head["name"]):
                    continue
                if form.marked or self._wrappers or (is_offered and at >= self._unreadable_to):
                    return form, head
        return None, None

    def _formless(self, lead: re.Match[str]) -> Body:
        """An error for a wrapper that holds no known form, unless a sentence only mentions the wrapper."""
        wrappers, at = lead["wrappers"] or "", lead.end()
        is_mentioned = re.match(r" [a-z]+ |.[.,:;)\"'`]", self._text[at - 1 : at + 20])
        follows_word = re.search(r"[\w,] \Z", self._text[max(0, lead.start() - 2) : lead.start()])
        if is_mentioned or follows_word or not re.match(_OPENER, wrappers):
            return [], at
        rest = _UP_TO_CLOSER.match(self._text, at)
        return [_failed("", "it is in no known form")], rest.end() if rest else at

    def _name(self, written: str) -> str:
        """The tool's real name. Where a server strips tokens, the words around a name stick to it."""
        names = (written, written.removeprefix("functions."), _GLUED.sub("", written))
        return next((self._tools[name].name for name in names if name in self._tools), names[1])

    def _properties(self, name: str) -> dict[str, Any]:
        return properties_of(self._tools[name].schema) if name in self._tools else {}

    def _call(self, name: str, start: int, parse: Callable[[str], Any] = parse_literal) -> Body:
        """The call whose arguments are in the brackets at `start`."""
        end, left_open = extent(self._text, start)
        if left_open:
            return [_unfinished(name)], end
        try:
            return [make_call(new_call_id(), name, parse(self._text[start:end]))], end
        except ValueError as error:
            return [_failed(name, str(error))], end

    def arguments(self, head: re.Match[str]) -> Body:
        """`{"path": "a"}`"""
        name = self._name(head["name"])
        # gpt-oss sends plain text to the tools that it was trained on.
        if not self._text.startswith("{", head.end()):
            return [_failed(name, "its arguments are not a JSON object")], len(self._text)
        return self._call(name, head.end())

    def gemma(self, head: re.Match[str]) -> Body:
        """`{path:<|"|>a<|"|>}`. With the quotes stripped, only the schema's names show where a value ends."""
        name = self._name(head["name"])
        properties = self._properties(name)

        def parse(source: str) -> Any:
            keys = "|".join(map(re.escape, properties))
            before, *parts = re.split(rf"(?:^|,)({keys}):", source[1:-1])
            if before or re.search(rf'{GEMMA_QUOTE}|^\{{\w+: ?"', source):
                return parse_literal(source)
            if len(set(parts[::2])) < len(parts[::2]):
                raise ValueError("a parameter is given twice")
            pairs = zip(parts[::2], parts[1::2], strict=True)
            return {key: typed(value, properties.get(key)) for key, value in pairs}

        return self._call(name, head.end(), parse)

    def keywords(self, head: re.Match[str]) -> Body:
        """`(path="a")`, and in a list the calls that follow it."""
        calls: list[ToolCall] = []
        following: re.Match[str] | None = head
        while following:
            name = self._name(following["name"])
            more, end = self._call(name, following.end(), _parse_keywords)
            calls += more
            following = _NEXT_IN_LIST.match(self._text, end) if head["outer"] else None
        if not head["outer"]:
            return calls, end
        if closing := _LIST_END.match(self._text, end):
            return calls, closing.end()
        return [_unfinished(call.name) for call in calls], end

    def elements(self, head: re.Match[str]) -> Body:
        """`<parameter=path>a</parameter>`, and its like."""
        text, name, at, params = self._text, self._name(head["name"]), head.end(), {}
        while opening := _PARAMETER.match(text, at):
            if not (closing := self._end_of_value(opening.end())):
                return [_unfinished(name)], len(text)
            key, at = (opening["key"] or opening["named"] or opening["arg"]).strip(), closing.end()
            value = text[opening.end() : closing.start()]
            # Qwen puts a value on lines of its own. The others add nothing to it.
            if opening["key"] and "seed:" not in self._wrappers and (padding := re.match(r"\r?\n", value)):
                value = value[padding.end() :].removesuffix(padding[0])
            params[key] = (
                value if opening["string"] == "true" else typed(value, self._properties(name).get(key))
            )
        if ending := _END_OF_ELEMENTS.match(text, at):
            return [make_call(new_call_id(), name, params)], ending.end()
        # GLM's only ending is the wrapper's, so a server that strips one strips the other.
        is_stripped = params and not (self._wrappers or head[0].startswith("<") or _TAG.match(text, at))
        if is_stripped or _TAIL.match(text, at):
            return [make_call(new_call_id(), name, params)], at
        if not (params or self._wrappers) and text[at : at + 20].strip()[:1] not in ("", "<"):
            return [], at  # A sentence mentions the head.
        rest = _UP_TO_CLOSER.match(text, at)
        return [_unfinished(name)], rest.end() if rest else at

    def children(self, head: re.Match[str]) -> Body:
        """`<path>a</path>`. A value ends at the first closing tag that more of the call follows."""
        text, name, at, params = self._text, self._name(head["name"]), head.end(), {}
        properties = self._properties(name)
        following = rf"\s*+<(?:(?P<key>{'|'.join(map(re.escape, properties))})|/{re.escape(head['name'])})>"
        while (tag := re.compile(following).match(text, at)) and (key := tag["key"]):
            closing = re.compile(rf"</{re.escape(key)}>(?={following})").search(text, tag.end())
            if not closing or key in params:
                break
            value, at = text[tag.end() : closing.start()], closing.end()
            params[key] = typed(value.removeprefix("\n"), properties[key])
        if tag and not tag["key"]:
            return [make_call(new_call_id(), name, params)], tag.end()
        return [_unfinished(name)], len(text)

    def _end_of_value(self, start: int) -> re.Match[str] | None:
        """Nothing in a value is escaped. It ends at the closing tag that balances and that markup follows."""
        depth = 0
        for found in _IN_VALUE.finditer(self._text, start):
            if not found["closing"]:
                depth += 1
            elif depth:
                depth -= 1
            elif _AFTER_VALUE.match(self._text, found.end()):
                return found
        return None

    def envelope(self, head: re.Match[str]) -> Body:
        """`{"name": "fs_read", "arguments": {…}}`, or a list of those."""
        start = head.start()
        end, left_open = extent(self._text, start)
        source = self._text[start:end].rstrip()
        if left_open == 1 and source.endswith("}") and self._wrappers and _TAIL.match(self._text, end):
            source, left_open = source + "}", 0  # The closing tag shows that it was forgotten, not cut off.
        try:
            value = parse_literal(source)
        except ValueError as error:
            named = NAMED_TOOL.search(source)
            name = self._name(named[1]) if named else ""
            if self._wrappers or name in self._tools:
                return [_unfinished(name) if left_open else _failed(name, str(error))], end
            self._unreadable_to = end
            return [], 0
        if isinstance(value, dict) and isinstance(value.get("tool_calls"), list):
            value = value["tool_calls"]
        entries = value if isinstance(value, list) else [value]
        calls = [call for call in map(self._enveloped, entries) if call]
        is_own = self._tags and isinstance(value, dict) and value.keys() == {"tool", "params"}
        if len(calls) == len(entries) and (
            self._wrappers or is_own or any(call.name in self._tools for call in calls)
        ):
            return calls, end
        is_meant = self._in_action() or re.match(_OPENER, self._wrappers)
        return [_failed("", "it names no tool")] if is_meant else [], end

    def _enveloped(self, entry: Any) -> ToolCall | None:
        if not isinstance(entry, dict):
            return None
        key = next((key for key in ("function", "function_call", "tool_call") if key in entry), "")
        fields = dict(entry[key] if isinstance(entry.get(key), dict) else entry)
        name_key = next((key for key in _NAME_KEYS if isinstance(fields.get(key), str)), None)
        if name_key is None:  # Apertus has the name as the only key.
            is_call = len(fields) == 1 and "tools_prefix" in self._wrappers
            return make_call(new_call_id(), self._name(min(fields)), *fields.values()) if is_call else None
        name = self._name(fields.pop(name_key))
        if not (name and name.isprintable()):
            return None
        if params_key := next((key for key in (*PARAMS_KEYS, "action_input") if key in fields), None):
            params = fields[params_key]
            is_definition = (
                isinstance(params, dict) and params.get("type") == "object" and "properties" in params
            )
            return None if is_definition else make_call(new_call_id(), name, params)
        # The parameters stand beside the name. So do the fields of any other record that has a name.
        properties = self._properties(name)
        params = {key: value for key, value in fields.items() if key in properties or key not in _ID_KEYS}
        fits = params.keys() <= properties.keys() and (params or name_key != "name")
        return make_call(new_call_id(), name, params) if self._wrappers or fits else None


def _parse_keywords(source: str) -> Any:
    inside = source[1:-1].strip()
    return parse_literal(inside if inside.startswith("{") else f"{{{inside}}}")


def _failed(name: str, reason: str) -> ToolCall:
    return ToolCall(new_call_id(), name or "unnamed", {}, UNREADABLE.format(f": {reason}"))


def _unfinished(name: str) -> ToolCall:
    return replace(_failed(name, ""), error=CUT_OFF)


@dataclass(frozen=True)
class _Form:
    head: re.Pattern[str]
    body: Callable[[CallReader, re.Match[str]], Body]
    marked: bool = False


_NAME = r"(?P<name>(?:functions\.|default_api\.)?\w[\w-]{0,127}+)"
_WORD = r"(?<![\w-])"
_INVOKE = rf"{_SPACE}(?:invoke|function(?:_call)?)"
_ELEMENT = rf"""<(?:function=|{_INVOKE} name=)["']?(?P<name>[^\s<>{{"']{{1,128}}+)["']?>"""
_SEPARATOR = r"<[|｜]tool[\w▁:]{0,24}(?:sep|argument_begin|args|name)[|｜]>"
_TYPE = rf"(?:\w{{1,40}}{_SEPARATOR}(?=[\w<]))?"  # DeepSeek's "function", or Solar's id.
_OPENING = (
    rf"""<(?:parameter=(?P<key>[^<>\n]{{1,128}})"""
    rf"""|{_SPACE}param(?:eter)? name=["'](?P<named>[^<>"']{{1,128}})["']"""
    r"""(?: string="(?P<string>\w+)")?)>|<arg_key>(?P<arg>[^<>]{1,128})</arg_key>\s*+<arg_value>"""
)
_PARAMETER = re.compile(rf"\s*+(?:{_OPENING})")
_IN_VALUE = re.compile(
    rf"(?:(?<=[\n>])|(?=<arg_key>))(?:{_OPENING})|(?P<closing></{_SPACE}(?:param(?:eter)?|arg_value)>)"
)
_END_OF_ELEMENTS = re.compile(rf"\s*+</{_INVOKE}>")
_AFTER_VALUE = re.compile(rf"\s*+(?:{_OPENING}|{_END_OF_ELEMENTS.pattern}|{_CLOSER}|[\w-]++\s*+<arg_key>|\Z)")
_TAG = re.compile(r"\s*+<")
_NEXT_IN_LIST = re.compile(rf"\s*+,\s*+{_NAME}(?=\()")
_LIST_END = re.compile(r"[\s,]*+[\])]")

# The first that fits is taken.
_FORMS = [
    _Form(re.compile(head), body, marked)
    for head, body, marked in (
        # Llama 3.1, Functionary: <function=NAME>{…}
        (rf"{_ELEMENT}\s*+(?=\{{)", CallReader.arguments, True),
        (rf"<function={_NAME}[ ,=]?(?=\{{)", CallReader.arguments, True),
        # Qwen3-Coder, Seed, Nemotron: <function=NAME>. MiniMax, DeepSeek's DSML, Step: <invoke name="NAME">
        (rf"(?:function{_SEPARATOR})?{_ELEMENT}", CallReader.elements, True),
        # Models that were tuned on Cline: <NAME><KEY>
        (r"<(?P<name>[\w-]{1,128}+)>(?=\s*+<(?P<first>\w{1,64}+)>)", CallReader.children, False),
        # GLM: NAME<arg_key>
        (rf"{_WORD}{_NAME}(?=\s*+<arg_key>)", CallReader.elements, True),
        (rf"{_WORD}{_NAME}(?=\s*+</tool_call>)", CallReader.elements, False),
        # gpt-oss: to=functions.NAME json{…}
        (
            r"(?:<\|start\|>)?(?:assistant)?(?:<\|channel\|>)?(?:commentary|analysis)? ?"
            r"(?:(?<=[a-z>] )to=(?=[\w.]++ ?<\|)|to=(?=functions\.))(?P<name>[\w.-]{1,128}+)"
            r"(?:<\|\w{1,12}\|>|commentary|analysis|json|code|\s){0,12}+(?:(?=\{)|(?<=<\|message\|>))",
            CallReader.arguments,
            True,
        ),
        # Gemma: call:NAME{…}
        (rf"{_WORD}call:{_NAME}(?=\{{)", CallReader.gemma, False),
        # Mistral: NAME[ARGS]{…}. DeepSeek, Kimi, Solar: NAME<separator>{…}. Functionary: >>>NAME. ReAct.
        (
            rf"(?:>>>|{_WORD}(?:Action: )?){_TYPE}{_NAME}(?::\d{{1,4}})?(?:\[CALL_ID\]\w{{1,40}})?\s*+"
            rf"(?:\[ARGS\]|{_SEPARATOR}|Action Input:|```json)?\s*+"
            r"(?=\{(?!\s*+\"(?:name|tool)\": ?\"(?P=name)\"))",
            CallReader.arguments,
            False,
        ),
        # Llama 3.2 and 4, LFM, Olmo: [NAME(…), …]
        (rf"(?:(?P<outer>\[\s*+|print\()|{_WORD}){_NAME}(?=\()", CallReader.keywords, False),
        # Hermes, Qwen, Llama 3, Granite, Command R, Mistral's older form, and the tag protocol.
        (r"""(?:\[\s*+)?\{(?=\s*+(?:["']|\Z))""", CallReader.envelope, False),
    )
]

_HEADS = "|".join(form.head.pattern for form in _FORMS).replace("(?P=name)", "(?!)")
CALL_START = WRAPPER + "|" + re.sub(r"\(\?P<\w+>", "(?:", _HEADS)
"""A pattern for every place where `CallReader.read` may find something."""
