"""What the workflow's tests share."""

import re

from tabloop.agents.workflow import Workflow, WorkflowOptions
from tabloop.models import ScriptedModel
from tests.core.scripts import action, answer

GREETING = 'def greet():\n    """Say it."""\n    return "helo"\n'
FILES = {"greet.py": GREETING, "README.md": "# Greeter\n"}
BRANCH = "issue-1-fix-the-greeting"

PLAN = answer("Mend the spelling in greet.py.")
EDIT = action("fs_edit", path="greet.py", old="helo", new="hello")
DONE = answer("Mended the spelling.")


def workflow(repo, *replies, login="bot", branch=None, **options):
    """With the tabloop agent playing `replies`, unless `agent` says otherwise."""
    config = repo.config(login) | ({"branch": branch} if branch else {})
    return Workflow(config, WorkflowOptions(**{"model": ScriptedModel(list(replies)), **options}))


async def not_now(run):
    """A reviewer who leaves the changes waiting."""


async def agree(run):
    await run.commit(reviewed=await run.review_id())


def prompts_of(flow):
    """All that the model was sent, one text for each request."""
    return [f"{prompt.system}\n{prompt.messages}" for prompt in flow.project.options.model.prompts]


def comments(repo, number=1):
    found = repo.api("GET", f"/issues/{number}/comments") if hasattr(repo, "api") else repo.comments[number]
    return [comment["body"] for comment in found]


def reports(repo, number=1):
    """The kinds of comment that tabloop has posted, in order."""
    return re.findall(r"<!-- tabloop:(\w+)/", "".join(comments(repo, number)))


def pulls(repo):
    return repo.api("GET", "/pulls?state=all") if hasattr(repo, "api") else list(repo.pulls.values())


def assert_done_once(repo):
    assert sorted(repo.branches()) == [BRANCH, "main"]
    assert len(repo.messages(BRANCH)) == len(repo.messages("main")) + 1
    assert reports(repo) == ["plan", "done"]
    [pull] = pulls(repo)
    assert "Closes #1" in pull["body"]
    assert not pull["draft"]
