"""How many files and classes a piece of work passes through.

Only functions that run count, and `hosts/` and `models/` are left out. Classes of one name count once.
"""

import asyncio
import os
import sys
import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from types import FrameType

from tabloop import AgentLoopGitHub, MemoryStore
from tabloop.agents import config
from tabloop.agents.workflow import Workflow, WorkflowOptions
from tabloop.models import ScriptedModel
from tests.core.scripts import action, answer
from tests.core.workspace import workspace
from tests.standins.github import GitHub

WRITE = action("fs_write", path="b.txt", content="b")

Work = Callable[[], Awaitable[object]]


def run_that_stages_a_file() -> Work:
    model, store = ScriptedModel([WRITE, answer()]), MemoryStore()
    fs = workspace({"a.txt": "a"}, store)
    return lambda: AgentLoopGitHub("Write b", fs=fs, model=model, commit="review", store=store).run()


def issue_to_a_pull_request(github: GitHub) -> Work:
    repo = github.create_repo({"a.txt": "a"}, name=f"owner/project{len(github.repos)}")
    repo.add_issue("Write b")
    options = WorkflowOptions(model=ScriptedModel([answer("Write it."), WRITE, answer()]))

    async def work() -> None:
        assert (await Workflow(repo.config("bot"), options).implement(1)).pr_url

    return work


async def footprint(prepare: Callable[[], Work]) -> tuple[set[str], set[str]]:
    files, classes = set(), set()

    def note(frame: FrameType, event: str, _: object) -> None:
        _, found, file = frame.f_code.co_filename.rpartition("/py/tabloop/")
        if event == "call" and found and not file.startswith(("hosts/", "models/")):
            files.add(file)
            owner, dot, _ = frame.f_code.co_qualname.partition(".")
            classes.update([owner] if dot and owner.lstrip("_")[0].isupper() else [])

    # The first time does the imports, which are not what a reader follows.
    for profile in (None, note):
        work = prepare()
        sys.setprofile(profile)
        await work()
        sys.setprofile(None)
    return files, classes


async def main() -> None:
    with tempfile.TemporaryDirectory() as home, GitHub() as github:
        os.environ.update(XDG_CONFIG_HOME=home, XDG_DATA_HOME=home)
        config.save("ci.start_timeout", 0)
        for title, prepare in {
            "A run that stages one file": run_that_stages_a_file,
            "One issue to a pull request": partial(issue_to_a_pull_request, github),
        }.items():
            print(title)
            for kind, names in zip(("files", "classes"), await footprint(prepare), strict=True):
                print(f"  {len(names)} {kind}: {' '.join(sorted(names))}")


if __name__ == "__main__":
    asyncio.run(main())
