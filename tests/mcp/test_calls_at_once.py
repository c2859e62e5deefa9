"""Two calls on one session, of which one has a question for the user."""

import asyncio

import pytest

from tabloop.tools.mcp.session import McpSession

FORM = {"message": "Go on?", "requestedSchema": {"properties": {}}}


class Channel:
    """Keeps what the session sends, for the test to answer."""

    def __init__(self, receive):
        self.receive, self.sent = receive, asyncio.Queue()

    async def send(self, message, version, headers, reply):
        self.sent.put_nowait(message)
        if reply:
            await reply


@pytest.mark.parametrize("asked_first", [True, False])
async def test_the_end_of_one_call_leaves_the_others_question_to_be_answered(asked_first):
    session = McpSession("s", Channel)
    channel, decided = session._channel, asyncio.Event()

    async def ask(*_):
        await decided.wait()

    slow, quick = (asyncio.create_task(session.call_tool(name, {}, {}, ask)) for name in ("slow", "quick"))
    ids = [(await channel.sent.get())["id"] for _ in range(2)]
    question = {"id": "q", "method": "elicitation/create", "params": FORM}
    if asked_first:
        channel.receive(question)
    channel.receive({"id": ids[1], "result": {}})
    await quick
    if not asked_first:
        channel.receive(question)
    decided.set()
    await asyncio.gather(*session._answers)
    assert channel.sent.get_nowait()["result"]["action"] == "accept"
    channel.receive({"id": ids[0], "result": {}})
    await slow
