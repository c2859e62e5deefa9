"""The tag protocol, for models without function calling: tools, calls and results all become text.

This writes the prompt and checks the answer. `tag_parser.py` reads the reply.
"""

import json
import re
from dataclasses import replace
from typing import Any

from tabloop.models.base import Message, Prompt, Reply, ToolResult, ToolSpec, UserMessage

# A reasoning model's thoughts run to pages; the conclusion is at the end.
_REPLAYED_THOUGHT_CHARS = 1000

# The keywords that a signature either shows or can do without.
_SPELLED_OUT = {
    *("type", "properties", "required", "items", "enum", "anyOf", "description"),
    *("title", "default", "additionalProperties"),
}

_FORMAT = """\
To use a tool, reply with one or more actions, then stop. A short <thought> may come first. Each result \
comes back in an <observation>. When the goal is met, reply with a final answer."""

# A small model follows examples far better than rules.
_EXAMPLES = r"""Examples, from another repository:

Goal: Add a file doc/hi.txt that says Good day
<action>{"tool": "fs_write", "params": {"path": "doc/hi.txt", "content": "Good day\n"}}</action>
<observation>Created doc/hi.txt.</observation>
<final_answer>Created.</final_answer>

Goal: Delete a.log and b.log.
<action>{"tool": "fs_delete", "params": {"path": "a.log"}}</action>
<action>{"tool": "fs_delete", "params": {"path": "b.log"}}</action>
<observation>Deleted a.log.</observation>
<observation>Deleted b.log.</observation>
<final_answer>Deleted.</final_answer>

Goal: Put a copy of NOTICE in the dist folder.
<action>{"tool": "fs_copy", "params": {"path": "NOTICE", "to": "dist/NOTICE"}}</action>
<observation>Copied NOTICE to dist/NOTICE.</observation>
<final_answer>Copied.</final_answer>

Goal: Rename tmp to total throughout sum.js.
<action>{"tool": "fs_edit", "params": {"path": "sum.js", "old": "tmp", "new": "total", "all": true}}</action>
<observation>Edited sum.js in 3 places.</observation>
<final_answer>Renamed.</final_answer>

Goal: In app.ini, change jobs from 2 to 4.
<action>{"tool": "fs_edit", "params": {"path": "app.ini", "old": "jobs = 2", "new": "jobs = 4"}}</action>
<observation>Edited app.ini at line 2.</observation>
<final_answer>Changed.</final_answer>

Goal: replace "Our shop" with "The store" in `top.html`
<action>{"tool": "fs_edit", "params": {"path": "top.html", "old": "Our shop", "new": "The store"}}</action>
<observation>Edited top.html at line 7.</observation>
<final_answer>Replaced.</final_answer>

Goal: Set DELAY in net.py to 30.
<action>{"tool": "fs_read", "params": {"path": "net.py"}}</action>
<observation>import os
DELAY = 5</observation>
<action>{"tool": "fs_edit", "params": {"path": "net.py", "old": "DELAY = 5", "new": "DELAY = 30"}}</action>
<observation>Edited net.py at line 2.</observation>
<final_answer>Changed.</final_answer>

Goal: Which port does app.ini set?
<action>{"tool": "fs_read", "params": {"path": "app.ini"}}</action>
<observation>port = 8125
jobs = 4</observation>
<final_answer>The port that app.ini sets is 8125.</final_answer>

Goal: Which file defines load_user?
<action>{"tool": "fs_search", "params": {"query": "load_user"}}</action>
<observation>src/db.py:12: def load_user(name):</observation>
<final_answer>The file that defines load_user is src/db.py.</final_answer>

Goal: where is the class `CartTests`?
<action>{"tool": "fs_search", "params": {"query": "CartTests"}}</action>
<observation>spec/cart.py:4: class CartTests:</observation>
<final_answer>CartTests is in spec/cart.py.</final_answer>

Goal: Find the file that has the words try later in it.
<action>{"tool": "fs_search", "params": {"query": "try later"}}</action>
<observation>web/busy.html:3: Please try later.</observation>
<final_answer>They are in web/busy.html.</final_answer>

Now the real goal. Begin with an <action>."""
_EXAMPLE_TOOLS = set(re.findall(r'"tool": "(\w+)"', _EXAMPLES))

_OUTLINE = """\
<thought>why</thought>
<action>{"tool": "NAME", "params": {"PARAMETER": "value"}}</action>
<observation>the tool's result</observation>
<final_answer>your answer</final_answer>"""

NOT_CHANGED = "Not yet: no file has been changed. Make the change now, with an <action>."

_CLAIM = re.compile(
    r"(?:I (?:have )?|The (?:\S+ ){1,4}has been )?(?:successfully )?"
    r"(?:added|changed|copied|created|deleted|edited|moved|removed|renamed|replaced|updated)\b",
    re.IGNORECASE,
)


def tag_prompt(prompt: Prompt) -> Prompt:
    """The same conversation with no tools or calls, in strictly alternating turns, as chat templates want."""
    turns: list[Message] = []
    for message in prompt.messages:
        if isinstance(message, Reply):
            turns.append(Reply(_written_reply(message)))
            continue
        text = _observation(message) if isinstance(message, ToolResult) else message.text
        if turns and isinstance(previous := turns[-1], UserMessage):
            turns[-1] = UserMessage(f"{previous.text}\n\n{text}", (*previous.images, *message.images))
        else:
            turns.append(UserMessage(text, message.images))
    if not prompt.tools:
        return replace(prompt, messages=turns)
    tools = "\n".join(["Tools (? marks an optional parameter):", *map(_signature, prompt.tools)])
    # Small models copy an example, so it may only show a tool that they have.
    example = _EXAMPLES if {tool.name for tool in prompt.tools} >= _EXAMPLE_TOOLS else _OUTLINE
    if example is _EXAMPLES and turns and isinstance(first := turns[0], UserMessage):
        turns[0] = replace(first, text=f"Goal: {first.text}")
    # The example comes last. If a list of files follows it, a small model guesses from the list instead.
    return Prompt("\n\n".join([tools, _FORMAT, prompt.system, example]).strip(), turns, images=prompt.images)


def with_claim_checked(reply: Reply, prompt: Prompt) -> Reply:
    """Correct, once, an answer that reports a change when no tool can have made one. Small models do that."""
    if reply.calls or reply.correction or not _CLAIM.match(reply.text):
        return reply
    # The correction speaks of files, so it is only for a run that has the file tools.
    can_write = any(tool.name == "fs_write" for tool in prompt.tools)
    readers = {tool.name for tool in prompt.tools if tool.read_only}
    may_have_written = any(
        isinstance(each, ToolResult) and not each.is_error and each.name not in readers
        for each in prompt.messages
    )
    was_told = any(isinstance(each, Reply) and each.correction == NOT_CHANGED for each in prompt.messages)
    return (
        replace(reply, correction=NOT_CHANGED) if can_write and not (may_have_written or was_told) else reply
    )


def _observation(result: ToolResult) -> str:
    # Urge a retry, or a small model gives the error as its answer. Only file tools are always safe to retry.
    retry = result.is_error and result.name.startswith("fs_")
    advice = "\nCorrect the params and try again." if retry else ""
    return f"<observation>{result.content}</observation>{advice}"


def _written_reply(reply: Reply) -> str:
    """Write an earlier reply in well-formed tags, since the model imitates its earlier turns."""
    is_answer = not (reply.calls or reply.correction)
    thought = reply.thought[-_REPLAYED_THOUGHT_CHARS:] if is_answer else _remarks(reply)
    lines = [f"<thought>{thought}</thought>"] if thought else []
    for call in reply.calls:
        action = json.dumps({"tool": call.name, "params": call.params}, ensure_ascii=False)
        lines.append(f"<action>{action}</action>")
    if is_answer:
        lines.append(f"<final_answer>{reply.text}</final_answer>")
    return "\n".join(lines)


def _remarks(reply: Reply) -> str:
    return f"{reply.thought[-_REPLAYED_THOUGHT_CHARS:]}\n{reply.text}".strip()


def _signature(tool: ToolSpec) -> str:
    """One line for a tool: a small fraction of the tokens of its JSON Schema."""
    if tool.schema.keys() - _SPELLED_OUT - {"$schema"} or tool.schema.keys() & {"anyOf", "enum"}:
        return f"- {tool.name}: {tool.description} Parameters: {_compact(tool.schema)}"
    return f"- {tool.name}({_fields(tool.schema)}): {tool.description}"


def _fields(schema: dict[str, Any]) -> str:
    properties, required = schema.get("properties"), schema.get("required")
    fields = []
    for name, part in properties.items() if isinstance(properties, dict) else ():
        optional = "" if isinstance(required, list) and name in required else "?"
        shape = "" if (written := _shape(part)) == "string" else f": {written}"
        note = f" ({part['description']})" if isinstance(part, dict) and part.get("description") else ""
        fields.append(name + optional + shape + note)
    return ", ".join(fields)


def _shape(schema: Any) -> str:
    """As a type is written in code. A schema with keywords that this cannot say stays JSON."""
    if not isinstance(schema, dict) or schema.keys() - _SPELLED_OUT:
        return _compact(schema)
    if isinstance(choices := schema.get("enum"), list):
        return "|".join(map(_compact, choices))
    if isinstance(choices := schema.get("anyOf"), list):
        return "|".join(map(_shape, choices))
    if "items" in schema:
        return f"[{_shape(schema['items'])}]"
    if "properties" in schema:
        return f"{{{_fields(schema)}}}"
    kind = schema.get("type", "any")
    return "|".join(map(str, kind)) if isinstance(kind, list) else str(kind)


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
