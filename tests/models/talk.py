"""A conversation with a model, without the loop."""

import json
from dataclasses import replace

from tabloop.models.base import Prompt, ToolResult, UserMessage
from tabloop.tools.base import Tool

FORMATS = ["gemini", "anthropic", "openai", "openai-chat"]
PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
READ = Tool("fs_read", "Read a file.", PATH, str)

_LONG = "mcp__server__" + "very_" * 21
_BY_ID = {"properties": {"id": {"const": 1}}, "additionalProperties": False}
_ODD_SCHEMAS = {
    _LONG + "a": {},
    _LONG + "b": {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "anyOf": [_BY_ID, {"required": ["x"]}],
    },
    "mcp__my server__files.read/é": {"$ref": "#/$defs/Input", "$defs": {"Input": _BY_ID}},
    "9lives": {
        "type": ["object", "null"],
        "properties": {"rows": {"type": "array", "items": {"type": "array"}}},
    },
}
ODD_TOOLS = [Tool(name, "", schema, str) for name, schema in _ODD_SCHEMAS.items()]
"""Names and schemas such as MCP servers offer, and providers refuse as they are."""


class Talk:
    def __init__(self, model, tools=(READ,)):
        self.model = model
        self.tools = tools
        self.system = "Be brief."
        self.messages = [UserMessage("What is in a?")]
        self.deltas = []

    async def step(self):
        """Ask once, answer each call, and keep the reply as a reload would find it."""
        prompt = Prompt(self.system, list(self.messages), self.tools)
        reply = await self.model.reply(prompt, lambda kind, text: self.deltas.append((kind, text)))
        self.messages.append(replace(reply, raw=json.loads(json.dumps(reply.raw, allow_nan=False))))
        for call in reply.calls:
            self.messages.append(ToolResult(call.id, call.name, call.error or "text", bool(call.error)))
        if reply.correction:
            self.messages.append(UserMessage(reply.correction))
        return reply

    def streamed(self, kind):
        return "".join(text for said, text in self.deltas if said == kind)
