"""Other programs end with all that they started."""

import asyncio
import time

import psutil
import pytest

from tabloop.hosts.cpython.processes import inherited_environment, start_process, supervise


@pytest.mark.parametrize("how", ["supervise", "start_process"])
async def test_a_stop_while_a_program_is_being_started_ends_its_children_too(tmp_path, how):
    command = ["sh", "-c", "sleep 900 & echo $! > new; mv new pid; wait"]
    options = {"cwd": tmp_path, "env": inherited_environment()}
    task = asyncio.ensure_future(
        supervise(command, seconds=900, **options)
        if how == "supervise"
        else start_process(*command, stdout=asyncio.subprocess.PIPE, **options)
    )
    before = set(psutil.Process().children())
    while set(psutil.Process().children()) <= before:
        await asyncio.sleep(0)
    while not (tmp_path / "pid").exists():
        time.sleep(0.01)  # The event loop gets no turn, so the start stays unfinished.
    child = psutil.Process(int((tmp_path / "pid").read_text()))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
        await asyncio.sleep(0.01)
