"""The tag protocol, for models without function calling: tools, calls and results all become text.

This writes the prompt. `tag_parser.py` reads the reply.
"""

import json
import re
from dataclasses import replace
from typing import Any

from tabloop.models.base import Message, Prompt, Reply, ToolResult, ToolSpec, UserMessage
from tabloop.text import paragraphs

# A reasoning model's thoughts run to pages; the conclusion is at the end.
_REPLAYED_THOUGHT_CHARS = 1000

# The keywords that a signature either shows or can do without.
_SPELLED_OUT = {
    *("type", "properties", "required", "items", "enum", "anyOf", "description"),
    *("title", "default", "additionalProperties"),
}

_FORMAT = """\
In each reply, name in a <thought> the kind of action that is needed next, write one or more <action>, and \
stop. Each result comes back in an <observation>. When the goal is met, give a <final_answer>."""

# A small model picks a tool by the words before it, and fills in a form far better than a signature.
_SYNOPSIS: list[tuple[str, str, dict[str, Any]]] = [
    ("Read a file", "fs_read", {"path": "..."}),
    ("Search all files", "fs_search", {"query": "..."}),
    ("Create a file", "fs_write", {"path": "...", "content": "..."}),
    ("Replace text in a file", "fs_edit", {"path": "...", "old": "...", "new": "..."}),
    ("Replace it everywhere in a file", "fs_edit", {"path": "...", "old": "...", "new": "...", "all": True}),
    ("Remove a line from a file", "fs_edit", {"path": "...", "old": "...", "new": ""}),
    ("Append a line to a file", "fs_edit", {"path": "...", "old": "", "new": "..."}),
    ("Rename or move a file", "fs_move", {"path": "...", "to": "..."}),
    ("Copy a file", "fs_copy", {"path": "...", "to": "..."}),
    ("Delete a file", "fs_delete", {"path": "..."}),
]

# These teach the format and the habit of looking first. Each one added pulls other goals towards its tool.
_EXAMPLES = """\
Examples, from another repository:

Goal: Which file defines load_user?
<thought>Search all files</thought>
<action>{"tool": "fs_search", "params": {"query": "load_user"}}</action>
<observation>src/db.py:12: def load_user(name):</observation>
<final_answer>The file that defines load_user is src/db.py.</final_answer>

Goal: Add a file doc/hi.txt that says Good day
<thought>Create a file</thought>
<action>{"tool": "fs_write", "params": {"path": "doc/hi.txt", "content": "Good day\\n"}}</action>
<observation>Created doc/hi.txt.</observation>
<final_answer>Created.</final_answer>

Goal: Which port does app.ini set?
<thought>Read a file</thought>
<action>{"tool": "fs_read", "params": {"path": "app.ini"}}</action>
<observation>1\tport = 8125
2\tjobs = 4</observation>
<final_answer>The port that app.ini sets is 8125.</final_answer>

Goal: replace "Our shop" with "The store" in `top.html`
<thought>Replace text in a file</thought>
<action>{"tool": "fs_edit", "params": {"path": "top.html", "old": "Our shop", "new": "The store"}}</action>
<observation>Edited top.html at line 7.</observation>
<final_answer>Replaced.</final_answer>

Goal: where is the class `CartTests`?
<thought>Search all files</thought>
<action>{"tool": "fs_search", "params": {"query": "CartTests"}}</action>
<observation>spec/cart.py:4: class CartTests:</observation>
<final_answer>CartTests is in spec/cart.py.</final_answer>

Goal: What does parse() in lib/url.js return?
<thought>Read a file</thought>
<action>{"tool": "fs_read", "params": {"path": "lib/url.js"}}</action>
<observation>1\texport const parse = (text) => new URL(text);</observation>
<final_answer>parse() returns a URL.</final_answer>

Goal: The delay in net.py is too short. Make it 30.
<thought>Read a file</thought>
<action>{"tool": "fs_read", "params": {"path": "net.py"}}</action>
<observation>1\timport os
2\tDELAY = 5</observation>
<thought>Replace text in a file</thought>
<action>{"tool": "fs_edit", "params": {"path": "net.py", "old": "DELAY = 5", "new": "DELAY = 30"}}</action>
<observation>Edited net.py at line 2.</observation>
<final_answer>Changed.</final_answer>

Now the real goal. Begin with a <thought>."""
_EXAMPLE_TOOLS = set(re.findall(r'"tool": "(\w+)"', _EXAMPLES))

_OUTLINE = """\
<thought>why</thought>
<action>{"tool": "NAME", "params": {"PARAMETER": "value"}}</action>
<observation>the tool's result</observation>
<final_answer>your answer</final_answer>"""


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
    names = {tool.name for tool in prompt.tools}
    synopsis = "\n".join(f"{use}: {_action(tool, form)}" for use, tool, form in _SYNOPSIS if tool in names)
    example = _EXAMPLES if names >= _EXAMPLE_TOOLS else _OUTLINE
    if example is _EXAMPLES and turns and isinstance(first := turns[0], UserMessage):
        turns[0] = replace(first, text=f"Goal: {first.text}")
    # The example comes last. If a list of files follows it, a small model guesses from the list instead.
    system = paragraphs(tools, prompt.system, synopsis and f"Common actions:\n{synopsis}", _FORMAT, example)
    return Prompt(system, turns, images=prompt.images)


def _observation(result: ToolResult) -> str:
    # Urge a retry, or a small model gives the error as its answer. Only file tools are always safe to retry.
    retry = result.is_error and result.name.startswith("fs_")
    advice = "\nDo what this says, in a different action." if retry else ""
    return f"<observation>{result.content}</observation>{advice}"


def _written_reply(reply: Reply) -> str:
    """Write an earlier reply in well-formed tags, since the model imitates its earlier turns."""
    is_answer = not (reply.calls or reply.correction)
    thought = reply.thought[-_REPLAYED_THOUGHT_CHARS:] if is_answer else _remarks(reply)
    lines = [f"<thought>{thought}</thought>"] if thought else []
    for call in reply.calls:
        lines.append(f"<action>{_action(call.name, call.params)}</action>")
    if is_answer:
        lines.append(f"<final_answer>{reply.text}</final_answer>")
    return "\n".join(lines)


def _action(tool: str, params: dict[str, Any]) -> str:
    return json.dumps({"tool": tool, "params": params}, ensure_ascii=False)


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
