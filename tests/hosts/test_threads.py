"""Programs that use threads, such as web servers and desktop apps."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tabloop import AgentLoop, Tool
from tabloop.hosts import current_host
from tabloop.models import ScriptedModel
from tests.core.scripts import action


def test_threads_share_the_store():
    store = current_host().store

    async def fill(name):
        for number in range(100):
            await store.write({f"{name}/{number}/{side}": b"" for side in "ab"}, durable=False)
        return len(await store.scan(f"{name}/"))

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda name: asyncio.run(fill(name)), "wxyz")) == [200] * 4


async def test_another_thread_can_stop_a_run():
    asyncio.get_running_loop().set_debug(True)  # Which refuses what is not safe across threads.

    async def hang(params):
        threading.Timer(0.05, agent.stop).start()
        await asyncio.sleep(120)
        pytest.fail("The tool went on.")

    agent = AgentLoop("the goal", [Tool("hang", "", {}, hang)], model=ScriptedModel([action("hang")]))
    assert (await agent.run()).startswith("Error: Stopped")


async def test_a_stop_does_not_wait_for_a_sync_tool():
    began, may_end = threading.Event(), threading.Event()

    def block(params):
        began.set()
        may_end.wait()

    agent = AgentLoop("the goal", [Tool("block", "", {}, block)], model=ScriptedModel([action("block")]))
    running = asyncio.ensure_future(agent.run())
    await asyncio.to_thread(began.wait)
    agent.stop()
    assert (await running).startswith("Error: Stopped")
    may_end.set()
    assert "outcome unknown" in agent.log[-2].data["content"]
