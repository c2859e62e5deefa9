"""Writes a prompt for a model without function calling: tools, calls and results all become text."""

import json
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
To use a tool, reply with a short thought and one or more actions, then stop. Each result comes back in an \
<observation>. When the goal is met, reply with a final answer."""

_EXAMPLE = """\
Example, for the goal "Which port does app.ini set?":
<thought>I need to read app.ini.</thought>
<action>{"tool": "fs_read", "params": {"path": "app.ini"}}</action>
<observation>port = 8125</observation>
<final_answer>It sets port 8125.</final_answer>"""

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
        text = (
            f"<observation>{message.content}</observation>"
            if isinstance(message, ToolResult)
            else message.text
        )
        if turns and isinstance(previous := turns[-1], UserMessage):
            turns[-1] = UserMessage(f"{previous.text}\n\n{text}")
        else:
            turns.append(UserMessage(text))
    if not prompt.tools:
        return Prompt(prompt.system, turns)
    tools = "\n".join(["Tools (? marks an optional parameter):", *map(_signature, prompt.tools)])
    # Small models copy an example, so it may only show a tool that they have.
    example = _EXAMPLE if any(tool.name == "fs_read" for tool in prompt.tools) else _OUTLINE
    # What never changes comes first, so that a server's cache of it serves every run.
    return Prompt("\n\n".join([tools, _FORMAT, example, prompt.system]).strip(), turns)


def _written_reply(reply: Reply) -> str:
    """Always well formed, whatever the model really wrote: it imitates its earlier turns."""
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
