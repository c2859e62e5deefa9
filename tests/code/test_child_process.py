import asyncio
import venv

import psutil
import pytest

from tabloop.fs import open_file_system
from tabloop.hosts.cpython.sandbox import ChildProcesses
from tabloop.hosts.sandbox import Command
from tabloop.tools import code
from tabloop.tools.workbench import copy
from tests.code import scenario
from tests.code.either_host import OnEitherHost, run_python, run_tests, shell
from tests.code.live_run import LiveRun
from tests.core.worktrees import Author

NUMBERS = "".join(f"{n}\n" for n in range(10))


@pytest.fixture
def play():
    return lambda *args, **options: asyncio.run(scenario.play(*args, **options))


class TestInAChildProcess(OnEitherHost):
    pass


def test_nothing_runs_without_approval(play, tmp_path):
    touch = f"open({str(tmp_path / 'ran')!r}, 'w')"
    calls = [run_python(touch), run_tests(), shell("python conftest.py"), shell("true", background=True)]
    run = play({"conftest.py": touch}, calls, refuse=["run_python", "run_tests", "shell"])
    assert [name for name, _ in run["questions"]] == [name for name, _ in calls]
    assert not (tmp_path / "ran").exists()


def test_a_call_that_a_crash_cut_short_is_not_repeated():
    assert not any(tool.replayable for tool in code.code_tools())


def test_the_child_has_no_keys_and_a_home_of_its_own(play, monkeypatch, tmp_path):
    for name in ("GITHUB_TOKEN", "GEMINI_API_KEY", "ANYTHING_ELSE"):
        monkeypatch.setenv(name, "k3y")
    monkeypatch.setenv("HOME", str(tmp_path))
    [environment] = play({"a": ""}, [run_python("import os; dict(os.environ)")])["results"]
    assert "'PATH'" in environment
    assert "k3y" not in environment and str(tmp_path) not in environment


def test_an_active_environment_is_used_and_borrows_pytest(play, monkeypatch, tmp_path):
    venv.create(tmp_path)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path))
    test = f"import sys\ndef test_prefix():\n    assert sys.prefix == {str(tmp_path)!r}\n"
    assert "1 passed" in play({"test_a.py": test}, [run_tests(args=["test_a.py"])])["results"][0]


def test_unbalanced_quotes_in_args_go_back_to_the_model(play):
    assert play({"a": ""}, [run_tests(args="-k 'x")])["results"][0].startswith("Error: Cannot split args")


def family(record, then):
    """Starts a child, and another that leaves the process group, and writes down all three ids."""
    return f"""
import os, subprocess, sys
sleep = [sys.executable, "-c", "import time; time.sleep(200)"]
pids = [os.getpid(), subprocess.Popen(sleep).pid]
{"pids.append(subprocess.Popen(sleep, start_new_session=True).pid)" if then else ""}
print(*pids, file=open("pids", "w"), flush=True)
os.rename("pids", {str(record)!r})
{then}
"""


async def all_ended(record):
    for pid in map(int, record.read_text().split()):
        try:
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                await asyncio.sleep(0.02)
        except psutil.NoSuchProcess:
            pass


async def test_stop_ends_an_endless_loop_and_all_that_it_started(tmp_path):
    record = tmp_path / "pids"
    command = Command(["run_python"], 200, family(record, "while True: pass"))
    running = asyncio.create_task(ChildProcesses().run(command))
    while not record.exists():
        assert not running.done()
        await asyncio.sleep(0.02)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    await asyncio.wait_for(all_ended(record), 120)


async def test_what_the_code_leaves_in_the_background_is_ended_not_awaited(tmp_path):
    record = tmp_path / "pids"
    assert (await ChildProcesses().run(Command(["run_python"], 100, family(record, "")))).status == 0
    await asyncio.wait_for(all_ended(record), 120)


async def test_a_folder_is_copied_with_its_links_and_left_untouched(tmp_path):
    (tmp_path / "real.txt").write_text("text")
    (tmp_path / "link.txt").symlink_to("real.txt")
    fs = open_file_system({"forge": "folder", "path": str(tmp_path)})
    author = Author(fs)
    output = await author.call("run_python", code="open('link.txt', 'a').write('!')")
    assert output.content == "1\nWrote: real.txt"
    assert author.worktree.paths == ["real.txt"]
    assert (tmp_path / "real.txt").read_text() == "text"


async def test_a_tree_cannot_place_a_file_outside_the_copy(tmp_path):
    files = {"out": ("120000", bytes(tmp_path)), "out/link": ("120000", b"x")}
    (tmp_path / "mine").touch()
    sandbox = ChildProcesses()
    await sandbox.update(files, [])
    await sandbox.update({"up": ("120000", bytes(tmp_path))}, [])
    await sandbox.update({}, ["up/mine"])
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_the_biggest_files_of_a_huge_repository_are_left_out_and_named(play, monkeypatch):
    monkeypatch.setattr(copy, "MAX_COPIED_BYTES", 10)
    run = play({"big": "x" * 9, "small": "xx"}, [run_python("import os; os.listdir()")])
    assert run["results"] == ["['small']\nToo big or unreadable, so the code did not see: big"]
    assert run["changes"] == {}


async def test_a_background_command_is_followed_and_ends_with_the_run(tmp_path):
    run = await LiveRun().start({"a": ""})
    command = "echo up; until [ -f go ]; do sleep 0.05; done; echo made >made; exit 2"
    assert (await run.call("shell", {"command": command, "background": True}))[0].startswith(
        "Started. Its id is 1."
    )
    while "up" not in (text := (await run.call("shell_output", {"id": 1}))[0]):
        await asyncio.sleep(0.02)
    assert text.startswith("up\nIt is still running")
    await run.call("fs_write", {"path": "go", "content": ""})
    while "running" in (text := (await run.call("shell_output", {"id": "1"}))[0]):
        await asyncio.sleep(0.02)
    assert text.startswith("It has ended.\nExit status 2.")
    assert await run.changes() == {"go": "added", "made": "added"}

    record = tmp_path / "pids"
    await run.call("shell", {"command": f"echo $$ >x; mv x {record}; exec sleep 999", "background": True})
    while not record.exists():
        await asyncio.sleep(0.02)
    await run.stop()
    await asyncio.wait_for(all_ended(record), 120)


async def test_what_a_background_command_wrote_is_merged_with_a_later_edit(tmp_path):
    run = await LiveRun().start({"n.txt": NUMBERS})
    command = f"sed -i s/^0$/zero/ n.txt; touch {tmp_path}/done"
    await run.call("shell", {"command": command, "background": True})
    while not (tmp_path / "done").exists():
        await asyncio.sleep(0.02)
    await run.call("fs_edit", {"path": "n.txt", "old": "9", "new": "nine"})
    assert "Wrote: n.txt" in (await run.call("shell_output", {"id": 1}))[0]
    assert await run.text("n.txt") == NUMBERS.replace("0", "zero").replace("9", "nine")
    await run.stop()


async def test_a_command_sees_a_colleagues_push_in_a_file_that_is_staged():
    run = await LiveRun().start({"n.txt": NUMBERS})
    await run.call("shell", {"command": "sed -i s/^0$/zero/ n.txt"})
    await run.stop()
    await run.fs.write_file("n.txt", NUMBERS.replace("9", "nine"))
    run.follow_up()
    assert (await run.call("shell", {"command": "grep '[a-z]' n.txt"}))[0] == "zero\nnine"
    await run.stop()


@pytest.mark.parametrize("change", ["echo more >>n.txt", "echo more >>new", "mv new moved"])
async def test_what_the_user_discards_during_a_command_does_not_come_back(tmp_path, change):
    run = await LiveRun().start({"n.txt": NUMBERS})
    await run.call("shell", {"command": "sed -i s/^0$/zero/ n.txt; echo new >new"})
    run.begin("shell", {"command": f"echo up; until [ -f {tmp_path}/go ]; do sleep 0.02; done; {change}"})
    await run.until_streamed("up")
    await run.agent.discard()
    (tmp_path / "go").touch()
    assert "The user discarded" in (await run.results.get())["content"]
    assert (await run.call("shell", {"command": "ls; head -1 n.txt"}))[0] == "n.txt\n0"
    assert await run.changes() == {}
    await run.stop()


async def test_git_restore_brings_back_a_link(tmp_path):
    (tmp_path / "real.txt").write_text("text")
    (tmp_path / "link.txt").symlink_to("real.txt")
    author = Author(open_file_system({"forge": "folder", "path": str(tmp_path)}))
    await author.call("shell", command="rm link.txt real.txt")
    assert not (await author.call("shell", command="git restore .")).is_error
    assert author.worktree.paths == []
