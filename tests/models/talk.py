"""A conversation with a model, without the loop."""

import json
from dataclasses import replace

from tabloop.models.base import Prompt, ToolResult, UserMessage
from tabloop.tools.base import Tool

FORMATS = ["gemini", "anthropic", "openai", "openai-chat"]
PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
READ = Tool("fs_read", "Read a file.", PATH, str)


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
