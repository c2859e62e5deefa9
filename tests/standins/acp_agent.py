"""An agent program on the Agent Client Protocol's SDK. PLAY lists the kinds of tool that it asks for.

With each kind goes a path, and perhaps another way to tell it: see `ask`.
"""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import acp
from acp import schema

OPTIONS = [
    schema.PermissionOption(option_id=kind, name=kind, kind=kind)
    for kind in ("allow_always", "allow_once", "reject_once")
]


class Agent:
    signed_in = "NEEDS_SIGN_IN" not in os.environ

    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        return acp.InitializeResponse(protocol_version=protocol_version)

    async def authenticate(self, method_id, **_):
        self.signed_in = method_id == "cursor_login"

    async def new_session(self, cwd, **_):
        if not self.signed_in:
            raise acp.RequestError.auth_required()
        return acp.NewSessionResponse(session_id="one")

    async def prompt(self, session_id, prompt, **_):
        answers = []
        for kind, path, *told in json.loads(os.environ.get("PLAY", "[]")):
            if kind == "hang":
                start_descendants(path)
                await self.say("Hanging.")
                await self.ask("read", ".")
                await asyncio.Event().wait()
            answers.append(await self.ask(kind, path, *told))
        cost = schema.Cost(amount=0.25, currency="USD")
        usage = schema.UsageUpdate(session_update="usage_update", used=1, size=2, cost=cost)
        await self.client.session_update(session_id, usage)
        told = json.dumps({"answers": answers, "arguments": sys.argv[1:], "environment": dict(os.environ)})
        await self.say(told[:9])
        await self.say(told[9:])
        return acp.PromptResponse(stop_reason=os.environ.get("STOP_REASON", "end_turn"))

    async def say(self, text):
        chunk = schema.TextContentBlock(type="text", text=text)
        update = schema.AgentMessageChunk(session_update="agent_message_chunk", content=chunk)
        await self.client.session_update("one", update)

    async def ask(self, kind, path, told="in the request"):
        named, what = {"tool_call_id": f"{kind} {path} {told}"}, {"kind": kind, "title": kind}
        where = {"locations": [schema.ToolCallLocation(path=path)]}
        diff = {"content": [schema.FileEditToolCallContent(type="diff", path=path, new_text="")]}
        start, update, request = {
            "in the request": (None, None, what | where),
            "at the start": (what | where, None, {}),
            "in an update": (what, where, {}),
            "in a diff": (None, None, what | diff),
            "never": (None, None, what),
        }[told]
        if start:
            await self.client.session_update(
                "one", schema.ToolCallStart(session_update="tool_call", **named, **start)
            )
        if update:
            await self.client.session_update(
                "one", schema.ToolCallProgress(session_update="tool_call_update", **named, **update)
            )
        call = schema.ToolCallUpdate(**named, **request)
        reply = await self.client.request_permission(session_id="one", tool_call=call, options=OPTIONS)
        return reply.outcome.option_id


def start_descendants(pid_file):
    """One in this process group, and one that has left it."""
    children = [subprocess.Popen(["sleep", "600"], start_new_session=apart) for apart in (False, True)]
    Path(pid_file).write_text(json.dumps([os.getpid(), *(child.pid for child in children)]))


if __name__ == "__main__":
    asyncio.run(acp.run_agent(Agent()))
