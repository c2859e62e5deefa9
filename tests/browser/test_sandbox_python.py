"""The sandbox's `python` and `pytest` commands."""

import json
import subprocess
import sys

import pytest

from tabloop.cli.app import SANDBOX_SOURCES, sandbox_bundle
from tests.chromium import LocalApp, start_console
from tests.sandbox import Box
from tests.support import ROOT

LIKE_LINUX = ROOT / "tests/code/like_linux.py"

# The file keeps its size, and its time moves by a few milliseconds.
QUICK_EDIT = """
import os, pathlib, sys
file = pathlib.Path(sys.argv[1])
time = file.stat().st_mtime + 0.005
file.write_text(file.read_text().replace("1", "2"))
os.utime(file, (time, time))
"""


def test_python_behaves_as_on_linux(sandbox):
    result = sandbox({"test_linux.py": LIKE_LINUX.read_text()}).shell("pytest -q -W error", timeout=400)

    assert not result.failed, result.text


@pytest.mark.skipif(sys.platform != "linux", reason="Not Linux")
def test_linux_behaves_as_those_tests_say(tmp_path):
    (tmp_path / "test_linux.py").write_text(LIKE_LINUX.read_text())
    ran = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True)

    assert ran.returncode == 0, ran.stdout


def test_the_command_line_is_cpythons(sandbox):
    box = sandbox(
        {
            "fail.py": "import sys\nprint(__name__, sys.argv)\n1 / 0\n",
            "extra/shown.py": "import sys\nprint(__name__, sys.flags.optimize, sys.warnoptions)\n",
            "ending.py": "import atexit, threading\natexit.register(print, 'last')\n"
            "threading.Timer(0.01, print, ['late']).start()\n"
            "threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
            "unclosed = open('/tmp/unclosed', 'w')\nunclosed.write('kept')\n",
        }
    )

    assert box.shell("python fail.py a").text.splitlines()[:3] == [
        "__main__ ['fail.py', 'a']",
        "Traceback (most recent call last):",
        '  File "/repository/fail.py", line 3, in <module>',
    ]
    assert box.shell("PYTHONPATH=extra python -O -W error -m shown").text == "__main__ 1 ['error']"
    assert box.shell("echo 'import os; os._exit(7)' | python; echo $?; python -V").text.startswith(
        "7\nPython 3.14"
    )
    assert box.shell("python ending.py; cat /tmp/unclosed").text == "late\nlast\nkept"
    assert box.changes() == {}


def test_a_start_from_a_snapshot_carries_nothing_over(sandbox):
    test = (
        "import random\nimport answer\n\ndef test():\n    print(random.random())\n    assert answer.IS == 1\n"
    )
    box = sandbox(
        {
            "test_it.py": test,
            "edit.py": QUICK_EDIT,
            "answer.py": "IS = 1\n",
            "own/iniconfig.py": "raise SystemExit('own')\n",
        }
    )

    first, second = (box.shell("pytest -qs") for _ in range(2))
    assert not first.failed and first.text.split()[0] != second.text.split()[0]
    assert "assert 2 == 1" in box.shell("python edit.py answer.py; pytest -q").text
    assert "1 passed" in box.shell("python edit.py test_it.py; pytest -q").text
    assert box.shell("PYTHONPATH=own pytest -q").text.startswith("own")
    assert box.shell("""python -c 'import sys; print({"pluggy", "re"} & set(sys.modules))'""").text == "set()"


def test_a_crash_loses_only_its_test(sandbox):
    # Hashing has no guard against recursion. On Linux this is a segmentation fault.
    crash = "    nest = ()\n    for _ in range(500_000):\n        nest = (nest,)\n    hash(nest)\n"
    tests = f"def test_before(): pass\ndef test_crash():\n{crash}def test_after(): pass\n"
    text = sandbox({"test_it.py": tests}).shell("pytest -q").text

    assert "This test crashed Python in the sandbox" in text
    assert "2 passed, 1 error" in text


def test_what_cannot_work_says_so(sandbox):
    attempts = [
        "import os; os.fork()",
        "import socket; socket.getaddrinfo('host.invalid', 80)",
        "import socket, ssl; ssl.create_default_context().wrap_socket(socket.socket())",
        "import multiprocessing; multiprocessing.Manager()",
        "import curses",
        "import venv; venv.create",
    ]
    code = f"for attempt in {attempts}:\n    try: exec(attempt)\n    except Exception as error: print(error)"
    lines = sandbox({}).call("run_python", code=code).text.splitlines()

    assert ["in the sandbox" in line for line in lines] == [True] * len(attempts), lines


def test_a_browser_that_cannot_suspend_runs_plain_code(new_profile):
    sources = json.loads(sandbox_bundle())
    sources["boot.js"] += "\ndelete WebAssembly.Suspending; delete WebAssembly.promising;"
    tests = """
import asyncio, subprocess, threading
def test_asyncio(): asyncio.run(asyncio.sleep(0.01))
def test_thread(): threading.Thread().start()
def test_child(): subprocess.run("ls")
"""
    profile = new_profile()
    with LocalApp({SANDBOX_SOURCES: json.dumps(sources).encode()}) as server, profile.visiting():
        page = profile.tab()
        page.goto(server.url + "blank.html")
        text = Box(start_console(page), {"test_it.py": tests}).shell("pytest -q --tb=line").text

    assert "2 failed, 1 passed" in text
    assert "no threads or subprocesses in the sandbox" in text
