"""What run_tests says of failures. tests/browser/test_sandbox_tests.py has the tab's runners."""

import json
import shutil

import pytest

from tests.code.either_host import run_tests
from tests.code.live_run import LiveRun

OLD = """
import pytest
from calc import add

@pytest.mark.parametrize("n", range(63))
def test_old(n):
    assert object() is None

def test_socket():
    raise OSError("Sockets are not available in the sandbox.")

class TestAdd:
    @pytest.mark.parametrize("text", ["a - b::c"])
    def test_sum(self, text):
        assert add(2, 3) == 5

def test_unfinished():
    assert add(1, 1) == 3
"""
FILES = {"calc.py": "def add(a, b):\n    return a + b\n", "test_calc.py": OLD, ".gitignore": "*.log\ndist/\n"}
BREAK = ["fs_edit", {"path": "calc.py", "old": "a + b", "new": "a - b"}]


@pytest.fixture
async def start():
    """Starts a run. Gives it, and a function that makes calls and gives the last one's text."""
    runs = []

    async def start(files):
        runs.append(run := await LiveRun().start(files))

        async def call(*calls):
            return [await run.call(*each) for each in calls][-1][0]

        return run, call

    yield start
    for run in runs:
        await run.stop()


def write(path, content):
    return ["fs_write", {"path": path, "content": content}]


def shell(command):
    return ["shell", {"command": command}]


async def test_new_failures_come_first_and_the_others_are_counted_and_named(start):
    _, call = await start(FILES)
    result = await call(BREAK, write("test_mine.py", "def test_old():\n    assert 0\n"), run_tests())
    assert result.startswith(
        "Failures: 2 NEW, 1 failing on the untouched branch too, but with another error, "
        "63 failing on the untouched branch too, 1 from a limit of the sandbox.\n\n## 2 NEW\n\n"
        "FAILED test_calc.py::TestAdd::test_sum[a - b::c]\n"
    )
    for part in ("assert -1 == 5", "FAILED test_mine.py::test_old", "and 53 more, in test_calc.py (53)"):
        assert part in result
    assert "test_calc.py::test_socket - OSError: Sockets are not" in result
    assert "67 failed in" in result and len(result) < 3500


async def test_the_branch_is_tested_once_and_only_when_needed_and_leaves_nothing(start, tmp_path):
    spy = f"import calc\nv = calc.add(2, 3)\nprint(v, file=open({str(tmp_path / 'ran')!r}, 'a'))\n"
    spy += "if v == 5:\n    for name in 'made.txt', 'made.log': open(name, 'w')\n"
    run, call = await start(FILES | {"conftest.py": spy})
    await call(BREAK, run_tests(args="-k nothing"), run_tests(args="-k sum"), run_tests(args="-k sum"))
    assert (tmp_path / "ran").read_text().split() == ["-1", "-1", "5", "-1"]
    assert "made" not in await call(shell("ls"))
    assert await run.changes() == {"calc.py": "modified"}


async def test_with_no_change_every_failure_is_the_branchs_own(start):
    _, call = await start(FILES)
    result = await call(run_tests())
    assert result.startswith(
        "Failures: 64 failing on the untouched branch too, 1 from a limit of the sandbox."
    )
    assert "assert object() is None" in result and len(result) < 7000


async def test_a_failure_is_still_new_after_the_run_has_committed_it(start):
    run, call = await start(FILES)
    await call(BREAK)
    await run.agent.commit("Break it")
    assert await run.changes() == {}
    assert (await call(run_tests(args="-k sum"))).startswith("Failures: 1 NEW.")


async def test_a_test_that_the_run_added_is_new_when_it_is_named_too(start):
    _, call = await start(FILES)
    add = ["fs_edit", {"path": "test_calc.py", "old": "class", "new": "def test_added(): 1 / 0\nclass"}]
    await call(add, write("test_mine.py", "def test(): 1 / 0\n"))
    result = await call(run_tests(args="test_mine.py test_calc.py::test_added test_calc.py::test_unfinished"))
    assert result.startswith("Failures: 2 NEW, 1 failing on the untouched branch too.")


async def test_what_the_branch_never_got_to_is_not_called_old_or_new(start):
    tests = "import calc\ndef test_a(): assert calc.add(1, 1) == 0\ndef test_b(): assert 0\n"
    _, call = await start(FILES | {"test_calc.py": tests})
    result = await call(BREAK, run_tests(args="-x"))
    assert result.startswith(
        "Failures: 1 not known to be new or old. On the untouched branch the tests did not"
    )


async def test_the_branch_is_not_given_a_secret_that_the_run_has_replaced(start, tmp_path):
    test = (
        f"import os, shutil\ndef test():\n    shutil.copy('.env', {str(tmp_path / 'seen')!r})\n    assert 0\n"
    )
    _, call = await start({".env": "hunter2", "test_a.py": test})
    await call(["fs_delete", {"path": ".env"}], write(".env", "mine"), run_tests())
    assert (tmp_path / "seen").read_text() == "mine"


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js")
async def test_code_that_was_built_from_the_changes_does_not_pass_for_the_branchs(start):
    test = "require('node:test')('one', () => require('assert').equal(require('./dist/a.js'), 1));"
    manifest = json.dumps({"scripts": {"test": "eslint . && node --test"}})
    files = {
        "package.json": manifest,
        "a.js": "module.exports = 1;",
        "a.test.js": test,
        ".gitignore": "dist/",
    }
    _, call = await start(files)
    result = await call(shell("sed -i s/1/2/ a.js; mkdir dist; cp a.js dist"), run_tests())
    assert "Failures: 1 failing on the untouched branch too." not in result and "2 == 1" in result
    assert await call(shell("cat dist/a.js")) == "module.exports = 2;"


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
async def test_a_runner_whose_report_is_unknown_is_compared_by_its_status(start):
    _, call = await start({"Makefile": "test:\n\tgrep -q yes answer\n", "answer": "yes"})
    result = await call(shell("echo no > answer"), run_tests())
    assert result.startswith("$ make test\n") and "passes, so the failure is NEW" in result
