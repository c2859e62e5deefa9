"""Running the tests in plan mode, on CPython."""

from tests.core.runs import Session
from tests.core.scripts import action

TEST = """
import os

def test_it():
    assert open("a").read() == "staged" and not os.path.exists("made")
    open("made", "w").close()
    open("a", "w").write("spoilt")
"""


async def test_the_tests_see_the_staged_files_and_what_they_write_is_dropped():
    run = Session({"test_it.py": TEST}, allow=["*"])
    await run.play(action("fs_write", path="a", content="staged"))
    run.agent.mode = "plan"
    *tested, shell = await run.play(action("run_tests"), action("run_tests"), action("shell", command="true"))
    assert all("1 passed" in each and "were dropped" in each for each in tested)
    assert "did not run" in shell
    assert await run.changes() == {"a": "added"}
    assert (await run.agent.open_file("a"))["data"] == b"staged"
