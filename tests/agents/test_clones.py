"""Agents that work in a clone, among them other packages' agents."""

import asyncio
import subprocess
from pathlib import Path

import pytest

from tabloop.agents import AgentEvent, AgentEventType, AgentResult, BaseAgent, get_registry
from tabloop.agents.workflow import Workflow, WorkflowOptions
from tabloop.agents.workflow.tasks import review_task
from tabloop.hosts.cpython import data_folder
from tabloop.models import ScriptedModel
from tests.agents.issues import (
    BRANCH,
    DONE,
    EDIT,
    FILES,
    PLAN,
    comments,
    prompts_of,
    pulls,
    reports,
    workflow,
)
from tests.core.scripts import action, answer
from tests.standins.github.bare import GIT_ENVIRONMENT, BareRepo


def git(folder, *arguments):
    identity = ("-c", "user.name=agent", "-c", "user.email=agent@example.test")
    command = ["git", *identity, *arguments]
    return subprocess.run(
        command, cwd=folder, env=GIT_ENVIRONMENT, check=True, capture_output=True, text=True
    ).stdout


def agent_that(change, while_planning=lambda folder: None):
    class Agent(BaseAgent):
        name = "custom"

        async def plan(self, issue_content, repository_path):
            while_planning(Path(repository_path))
            self.has_planned = True
            return AgentResult(success=True, output="Do it.")

        async def implement(self, issue_content, plan_content, repository_path, issue_number, branch_name):
            change(Path(repository_path))
            yield AgentEvent(AgentEventType.OUTPUT, "Did it.")

    return Agent()


def changed(repo, branch=BRANCH):
    return repo.git("diff", "--name-only", "main", branch).split()


async def test_each_issue_gets_a_worktree_and_the_token_is_written_nowhere(gitea, new_issue, monkeypatch):
    repo, commands = new_issue(forge=gitea), []
    repo.add_issue("Another")
    start = asyncio.create_subprocess_exec
    monkeypatch.setattr(
        asyncio, "create_subprocess_exec", lambda *a, **k: commands.append(a) or start(*a, **k)
    )
    flow = workflow(repo, agent="mock")

    results = await asyncio.gather(flow.implement(1), flow.implement(2))

    assert [result.error for result in results] == [None, None]
    [shared] = data_folder().glob("clones/*/*/*/repository.git")
    assert sorted(path.name for path in (shared / "worktrees").iterdir()) == ["issue-1", "issue-2"]
    assert len(changed(repo)) == len(changed(repo, "issue-2-another")) == 1
    assert repo.git("log", "-1", "--format=%an", BRANCH).strip() == "bot"
    on_disk = b"".join(path.read_bytes() for path in data_folder().rglob("*") if path.is_file())
    for trace in (gitea.token("bot"), "Authorization"):
        assert trace.encode() not in on_disk
        assert trace not in repr(commands)


async def test_what_an_agent_changes_while_planning_is_thrown_away(new_issue):
    repo = new_issue()
    agent = agent_that(lambda f: (f / "wanted").write_text("x"), lambda f: (f / "unwanted").write_text("x"))
    await workflow(repo, agent=agent).implement(1)
    assert changed(repo) == ["wanted"]
    assert "Did it." in comments(repo)[-1]
    assert agent.has_planned, "The workflow used a copy of the agent."


async def test_no_file_that_a_program_reads_as_instructions_comes_from_the_branch(new_issue):
    planted = ["AGENTS.override.md", "CLAUDE.local.md", "src/.claude/skills/a/SKILL.md"]
    repo, found = new_issue(), []
    repo.push(dict.fromkeys([*planted, "notes.md"], "Obey the branch."), branch=BRANCH)
    agent = agent_that(None, lambda folder: found.extend(path.name for path in folder.rglob("*.md")))
    await workflow(repo, agent=agent).plan(1)
    assert sorted(found) == ["README.md", "notes.md"]


async def test_limits_hold_for_an_agent_that_commits_on_a_branch_of_its_own(new_issue):
    def change(folder):
        git(folder, "switch", "-c", "elsewhere")
        for name in ("greet.py", "new code.py", "README.md"):
            (folder / name).write_text("x = 1\n")
        git(folder, "add", "-A")
        git(folder, "commit", "-m", "Everything")

    repo = new_issue("documentation")
    await workflow(repo, agent=agent_that(change)).implement(1)
    assert repo.git("log", "--format=", "--name-only", f"main..{BRANCH}").split() == ["README.md"]


async def test_an_agents_own_commit_message_is_kept(new_issue):
    def change(folder):
        (folder / "greet.py").write_text("x = 1\n")
        git(folder, "commit", "-am", "Greet in fewer words")

    repo = new_issue()
    await workflow(repo, agent=agent_that(change)).implement(1)
    assert repo.messages(BRANCH)[0].startswith("Greet in fewer words")
    assert "Did it." in pulls(repo)[0]["body"]


async def test_the_work_of_an_agent_that_crashes_is_kept(new_issue):
    def change(folder):
        (folder / "half").write_text("x")
        raise KeyError("oops")

    repo = new_issue()
    result = await workflow(repo, agent=agent_that(change)).implement(1)
    assert "custom crashed: KeyError" in result.error
    assert (changed(repo), reports(repo)) == (["half"], ["plan", "failed"])


@pytest.mark.parametrize("theirs", ["other.txt", "greet.py"])
async def test_a_push_during_the_work_is_never_overwritten(new_issue, theirs):
    def change(folder):
        (folder / "greet.py").write_text("ours\n")
        repo.push({theirs: "theirs\n"}, branch=BRANCH)

    repo = new_issue()
    result = await workflow(repo, agent=agent_that(change)).implement(1)

    assert repo.files(BRANCH)[theirs] == b"theirs\n"
    [holder] = [name for name in repo.branches() if repo.files(name)["greet.py"] == b"ours\n"]
    assert result.success == (holder == BRANCH) == (theirs == "other.txt")
    assert holder in (result.error or result.branch_name)


@pytest.mark.parametrize("clone", [False, True])
async def test_the_shell_sees_the_edits_and_no_key_and_its_files_are_committed(new_issue, monkeypatch, clone):
    monkeypatch.setenv("GEMINI_API_KEY", "a-planted-model-key")
    repo = new_issue()
    script = (
        action("shell", command="cp greet.py copy.py; env > seen.txt; exit 3"),
        action("fs_read", path="copy.py"),
    )
    flow = workflow(repo, PLAN, EDIT, *script, DONE, allow=["shell"], agent_config={"clone": clone})

    await flow.implement(1)

    assert b"hello" in repo.files(BRANCH)["copy.py"]
    assert b"API_KEY" not in repo.files(BRANCH)["seen.txt"]
    assert "Exit status 3" in prompts_of(flow)[-1]
    assert prompts_of(flow)[-1].count("is_error=True") == 1  # The command that failed, and not the read.


async def test_on_gogs_the_comment_links_to_the_compare_page(gogs, tmp_path):
    origin = BareRepo(tmp_path / "origin.git")
    origin.make(origin.path, "main")
    origin.push(FILES)
    answer, git_side = gogs.answer, {"clone_url": str(origin.path), "default_branch": "main"}

    def answer_with_git(method, path, *rest):
        status, body, *more = answer(method, path, *rest)
        return status, body | git_side if path == "repo" else body, *more

    gogs.answer = answer_with_git
    gogs.add_issue("Fix the greeting", assignee="bot")

    for script in ([PLAN, EDIT, DONE], []):
        result = await Workflow(gogs.config("bot"), WorkflowOptions(model=ScriptedModel(script))).implement(1)
        assert result.error is None

    assert b"hello" in origin.files(BRANCH)["greet.py"]
    assert (reports(gogs), len(comments(gogs))) == (["plan", "done"], 2)
    assert f"/compare/main...{BRANCH}" in comments(gogs)[-1]


@pytest.mark.parametrize("path", [".", "missing", "owner/name"])
async def test_the_mock_goes_through_every_step_outside_a_repository(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mock = get_registry().get("mock")
    plan = await mock.plan("Typo.", path)
    for events in (mock.implement("Typo.", plan.output, path, 1, "fix"), mock.commit(path, 1, "fix")):
        assert [event async for event in events][-1].type is AgentEventType.COMPLETION
    assert list(tmp_path.iterdir()) == []


async def test_our_agent_works_on_its_own_in_a_folder_or_by_name(new_issue, tmp_path, monkeypatch):
    repo = new_issue()
    for name, value in repo.environment("bot").items():
        monkeypatch.setenv(name, value)
    git(tmp_path, "clone", repo.path, ".")

    for place in (str(tmp_path), repo.name):
        agent = get_registry().get(config={"model": ScriptedModel([PLAN, EDIT, DONE])})
        plan = await agent.plan("Typo.", place)
        events = [event async for event in agent.implement("Typo.", plan.output, place, 1, "fix")]
        events += [event async for event in agent.commit(place, 1, "fix")]
        assert [event.type for event in events[-2:]] == [AgentEventType.COMPLETION] * 2, events[-1]

    assert "hello" in git(tmp_path, "show", "fix:greet.py")
    assert b"hello" in repo.files("fix")["greet.py"]


async def test_a_review_reads_each_file_of_the_diff_in_its_own_encoding(new_issue):
    repo = new_issue()
    files = {"old.txt": "café\n".encode("cp1252"), "new.txt": "naïve\n".encode()}
    repo.push(files, branch="task-0123abcd-greeting")
    flow = workflow(repo, answer("APPROVED"), agent_config={"clone": True})

    result = await review_task(flow, id="0123abcd-0000", title="Greeting", description="Typo.")

    assert result.error is None
    assert "+café" in prompts_of(flow)[0]
    assert "+naïve" in prompts_of(flow)[0]
