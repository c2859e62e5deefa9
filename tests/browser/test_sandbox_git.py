"""git in the tab's shell. What does not depend on the host is in tests/code/test_git.py."""

import pytest

from tests.chromium import python
from tests.code.git_cases import FILES, SCRIPTS, quiet, with_real_git
from tests.core.scripts import action, answer
from tests.forges.history_cases import hosted, make_past, real_git


@pytest.mark.parametrize("name", ["diff", "moved", "removed", "restored"])
def test_it_prints_what_real_git_prints(sandbox, name, tmp_path):
    result = sandbox(FILES).shell(quiet(SCRIPTS[name])).text
    assert "".join(result.partition("\nend")[:2]) + "\n" == with_real_git(tmp_path / "real", SCRIPTS[name])


def test_its_changes_are_staged_and_a_withheld_file_is_not_missed(sandbox):
    box = sandbox({"a": "1\n", "b": "2\n", ".env": "KEY=hunter2\n"})
    box.call("fs_edit", path="a", old="1", new="3")
    assert box.shell("git mv b c && git status -s").text.startswith(" M a\nR  b -> c\nLeft out")
    assert "hunter2" not in box.shell("git restore a .env; git show HEAD:.env; git grep KEY; cat .env").text
    assert box.changes() == {"c": "moved"}
    assert "Only /repository is one" in box.shell("cd /tmp; git status").text


def test_it_reads_the_history_of_a_repository_on_github(shared_page, github, tmp_path):
    repo = hosted(github, past := make_past(tmp_path / "past"))
    commands = [
        "log -p -- src",
        "blame src/app.py | grep -v ann",
        "diff --stat main...origin/x/topic",
        "show $(git log --format=%h -S needle | tail -1):src/app.py | head -3",
        "branch -r",
    ]
    script = [*(action("shell", command=f"git {each}") for each in commands), answer()]
    results = python(
        shared_page,
        f"""
from tabloop import AgentLoopGitHub, GitHubFileSystem, MemoryStore
from tabloop.models import ScriptedModel

fs = GitHubFileSystem({repo.config()!r}, store=(store := MemoryStore()))
agent = AgentLoopGitHub("Look", fs=fs, model=ScriptedModel({script!r}), store=store)
await agent.run()
[event.data["content"] for event in agent.log if event.type == "tool_result"]
""",
    )
    printed = [each.partition("\nLeft out")[0].strip() for each in results]
    assert printed == [real_git(past, each).strip() for each in commands]
