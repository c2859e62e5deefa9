"""An editor made of the official SDK's client, which starts the real command."""

import asyncio
import json
import os
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import acp
from acp import schema

from tests.cli.terminal import TABLOOP
from tests.support import HANG_SECONDS

BUFFERS = schema.ClientCapabilities(
    fs=schema.FileSystemCapabilities(read_text_file=True, write_text_file=True)
)


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


class Editor:
    def __init__(self, folder):
        self.folder, self.session = folder, None
        self.messages = []
        """All that the agent sent, as JSON."""
        self.choose = lambda question: "allow_once"
        """From a permission request to the kind of option to take, or None to cancel. It may be async."""
        self.questions, self.forms, self.form_replies = [], [], []
        self.buffers = {}
        """By path, the text of those that are not as the disk has them."""
        self.written, self.saves, self.is_read_only = [], True, False
        self._news = asyncio.Event()

    async def new(self, servers=()):
        self.session = (await self.agent.new_session(str(self.folder), mcp_servers=list(servers))).session_id
        return self.session

    async def load(self, session):
        self.session = session
        return await self.agent.load_session(str(self.folder), session, [])

    async def say(self, *blocks, session=None):
        prompt = [schema.TextContentBlock(text=each) if isinstance(each, str) else each for each in blocks]
        return (await self.agent.prompt(session or self.session, prompt)).stop_reason

    async def set_mode(self, mode):
        await self.agent.set_session_mode(self.session, mode)

    def updates(self, *kinds, session=None):
        sent = (each["params"] for each in self.messages if each.get("method") == "session/update")
        mine = (each["update"] for each in sent if each["sessionId"] == (session or self.session))
        return [update for update in mine if update["sessionUpdate"] in kinds]

    def text(self, kind="agent_message_chunk", session=None):
        return "".join(each["content"].get("text", "") for each in self.updates(kind, session=session))

    @property
    def cards(self):
        """Each tool call as it stands after its updates."""
        cards = {}
        for update in self.updates("tool_call", "tool_call_update"):
            assert (update["sessionUpdate"] == "tool_call") != (update["toolCallId"] in cards), update
            cards.setdefault(update["toolCallId"], {}).update(update)
        return list(cards.values())

    async def until(self, condition):
        async with asyncio.timeout(HANG_SECONDS):
            while not condition():
                self._news.clear()
                await self._news.wait()

    def observe(self, event):
        if event.direction == "incoming":
            self.messages.append(event.message)
            self._news.set()

    # What the SDK calls.

    async def session_update(self, **_):
        pass

    async def request_permission(self, tool_call, options, **_):
        self.questions.append(question := tool_call.model_dump(by_alias=True, exclude_none=True))
        self._news.set()
        kind = self.choose(question)
        kind = await kind if asyncio.iscoroutine(kind) else kind
        if kind is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())
        [option] = [each.option_id for each in options if each.kind == kind]
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=option))

    async def create_elicitation(self, message, mode, **_):
        self.forms.append((message, mode.requested_schema))
        return self.form_replies.pop(0)

    async def read_text_file(self, path, **_):
        """As Zed does, it gives line feeds alone."""
        name = Path(path).relative_to(self.folder).as_posix()
        saved = Path(path).read_text("utf-8-sig")
        return schema.ReadTextFileResponse(content=self.buffers.get(name, saved))

    async def write_text_file(self, path, content, **_):
        if self.is_read_only:
            raise acp.RequestError(-32603, "The buffer is read-only")
        self.written.append(name := Path(path).relative_to(self.folder).as_posix())
        self.buffers[name] = content
        if self.saves:  # As Zed does.
            Path(path).write_text(self.buffers.pop(name), "utf-8")


def diffs(card):
    return {
        Path(each["path"]).name: (each.get("oldText"), each["newText"])
        for each in card["content"]
        if each["type"] == "diff"
    }


def output(card):
    return json.dumps(card.get("content"))


@asynccontextmanager
async def opened(folder, environment, *flags, can=None):
    """When the block ends, stdin is closed. The command must then exit by itself, with an empty stderr."""
    editor = Editor(folder)
    editor.process = process = await asyncio.create_subprocess_exec(
        *TABLOOP,
        "acp",
        *flags,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
    )
    complaints = asyncio.ensure_future(process.stderr.read())
    editor.agent = acp.connect_to_agent(
        editor, process.stdin, process.stdout, use_unstable_protocol=True, observers=[editor.observe]
    )
    try:
        editor.greeting = await editor.agent.initialize(acp.PROTOCOL_VERSION, can)
        yield editor
        if process.returncode is None:
            process.stdin.close()
            assert await asyncio.wait_for(process.wait(), HANG_SECONDS) == 0
        assert (await complaints).decode() == ""
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
        await editor.agent.close()
