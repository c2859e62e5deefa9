"""An issue whose pull request is commented on, merged, closed or refused. What is said must be so."""

import pytest

from tabloop import AgentLoop, GitHubFileSystem
from tabloop.agents.workflow import Workflow, WorkflowOptions
from tabloop.agents.workflow.reports import PlanConflict
from tabloop.models import ScriptedModel
from tests.agents.issues import (
    BRANCH,
    DONE,
    EDIT,
    FILES,
    PLAN,
    agree,
    comments,
    not_now,
    prompts_of,
    pulls,
    reports,
    workflow,
)
from tests.core.scripts import action, answer

NOTES = action("fs_write", path="NOTES.md", content="notes\n")


def by_number(repo):
    return sorted(pulls(repo), key=lambda pull: pull["number"])


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_a_follow_up_keeps_the_base_of_its_pull_request(new_issue, another_machine, elsewhere):
    repo = new_issue()
    repo.push({"release.txt": "x"}, branch="release")
    await workflow(repo, PLAN, EDIT, DONE, branch="release").implement(1)
    repo.add_comment(1, "Add notes too.")
    if elsewhere:
        another_machine()

    await workflow(repo, NOTES, DONE).implement(1)

    assert [pull["base"]["ref"] for pull in pulls(repo)] == ["release"]
    assert repo.git("diff", "--name-only", "release", BRANCH).split() == ["NOTES.md", "greet.py"]


@pytest.mark.parametrize("forge", ["github", "gitea"])
@pytest.mark.parametrize("end", ["merged", "closed", "deleted"])
async def test_after_a_pull_request_has_ended_a_comment_gets_a_fresh_one(new_issue, forge, end, request):
    repo = new_issue(forge=request.getfixturevalue(forge))
    proposal = action("propose", title="Spell hello right", body="Part of #1.")
    await workflow(repo, PLAN, EDIT + proposal, DONE).implement(1)
    old_head = repo.head(BRANCH)
    {"merged": repo.merge_pull, "closed": repo.close_pull, "deleted": lambda _: repo.delete_branch(BRANCH)}[
        end
    ](2)
    state = "merged" if end == "merged" else "closed"

    assert f"#2 was {state}" in (await workflow(repo).implement(1)).output
    assert (await workflow(repo).issue(1)).status == state

    repo.add_comment(1, "Add notes too.")
    flow = workflow(repo, NOTES, DONE)
    result = await flow.implement(1)

    assert (result.error, result.branch_name) == (None, f"{BRANCH}-2")
    assert f"#2 was {state}" in prompts_of(flow)[0]
    assert repo.git("rev-parse", f"{BRANCH}-2~").strip() == repo.head("main")
    assert repo.branches().get(BRANCH, old_head) == old_head
    assert [pull["state"] for pull in by_number(repo)] == ["closed", "open"]
    assert result.pr_url == by_number(repo)[1]["html_url"] in comments(repo)[-1]
    assert (await workflow(repo).implement(1)).metadata["status"] == "already_done"


async def test_a_pull_request_that_was_refused_is_not_shown_as_open_and_is_opened_later(github, new_issue):
    repo = new_issue()
    config = repo.config(auth=github.token("bot", pull_requests="read"))
    refused = await Workflow(config, WorkflowOptions(model=ScriptedModel([PLAN, EDIT, DONE]))).implement(1)
    status = await workflow(repo).issue(1)
    assert (pulls(repo), status.status, "/compare/" in status.pr_url) == ([], "pushed", True)
    assert (refused.pr_url in comments(repo)[-1], "token" in comments(repo)[-1]) == (True, False)

    await workflow(repo).implement(1)

    [pull] = pulls(repo)
    assert (reports(repo), pull["html_url"] in comments(repo)[-1]) == (["plan", "done"], True)
    assert ("Mended" in pull["body"], pull["draft"], len(repo.messages(BRANCH))) == (True, False, 2)


async def test_a_change_that_no_check_has_tested_is_called_untested(new_issue):
    repo = new_issue()
    result = await workflow(repo, PLAN, EDIT, DONE).implement(1)
    assert "untested" in result.output
    assert "untested" in comments(repo)[-1]
    assert (await workflow(repo).issue(1)).ci == "none"


@pytest.mark.parametrize("reviewed", [False, True])
async def test_a_fix_that_removes_the_failing_test_goes_to_a_person(new_issue, reviewed):
    async def review(run):
        shown.append([change.path for change in await run.changes()])
        await agree(run)

    def ci(sha):
        repo.add_check(sha, "tests", "failure" if "test_greet.py" in repo.files(sha) else "success")

    repo, shown = new_issue(files=FILES | {"test_greet.py": "assert greet() == 'helo'\n"}), []
    repo.ci = ci
    script = PLAN, EDIT, DONE, action("fs_delete", path="test_greet.py"), answer("Removed the test.")

    result = await workflow(repo, *script, review=review if reviewed else None).implement(1)

    if reviewed:
        assert (result.error, shown) == (None, [["greet.py"], ["test_greet.py"]])
    else:
        assert all("test_greet.py" in repo.files(branch) for branch in repo.branches())
        assert "-assert greet() == 'helo'" in comments(repo)[-1]
    assert (result.success, pulls(repo)[0]["draft"]) == (reviewed, not reviewed)


async def test_a_line_comment_comes_with_its_hunk_and_the_template_is_given(new_issue):
    repo = new_issue(files=FILES | {".github/PULL_REQUEST_TEMPLATE.md": "## Why it is safe\n"})
    first = workflow(repo, PLAN, EDIT, DONE)
    await first.implement(1)
    repo.add_review(2, comments=[("greet.py", 3, "Use a capital.")])
    second = workflow(repo, answer("It is meant to be lower case."))
    await second.implement(1)

    assert "## Why it is safe" in prompts_of(first)[1]
    assert '+    return "hello"' in prompts_of(second)[0].partition("Use a capital.")[2]
    assert reports(repo) == ["plan", "done", "unchanged"]


async def test_edits_to_a_plan_are_merged_or_shown_side_by_side(new_issue):
    repo, before = new_issue(), "One.\n\nTwo.\n\nThree."
    flow = workflow(repo, answer(before))
    await flow.plan(1)
    await flow.save_plan(1, before.replace("One", "First").replace("\n", "\r\n"), before)

    assert await flow.save_plan(1, before.replace("Three", "Last"), before) == "First.\n\nTwo.\n\nLast."
    with pytest.raises(PlanConflict) as raised:
        await flow.save_plan(1, before.replace("One", "Start"), before)

    assert "Start.\n=======\nFirst." in raised.value.combined
    assert await flow.current_plan(1) == raised.value.theirs == "First.\n\nTwo.\n\nLast."


async def resumed(repo, result, *replies):
    fs = GitHubFileSystem(repo.config("bot"))
    return await AgentLoop.resume(result.session_id, fs=fs, model=ScriptedModel(list(replies)))


async def test_a_later_answer_replaces_the_plan_only_if_it_is_one(new_issue):
    repo, plans = new_issue(), []
    flow = workflow(repo, PLAN)
    run = await resumed(repo, await flow.plan(1), answer("It has one L."), answer("## Plan\nSay hi."))
    for message in ("Why that file?", "Make it shorter."):
        async with flow.attending(run):
            await run.send(message)
        plans.append(await flow.current_plan(1))
    assert plans == ["Mend the spelling in greet.py.", "Say hi."]


async def test_the_report_tells_of_the_commit_whatever_was_asked_since(new_issue):
    repo = new_issue()
    flow = workflow(repo, PLAN, EDIT, DONE, review=not_now)
    run = await resumed(repo, await flow.implement(1), answer("It is version 1."))
    async with flow.attending(run):
        await run.commit()
        await run.send("What version is this?")
    assert reports(repo) == ["plan", "done"]
    assert ("Mended the spelling." in comments(repo)[-1], "version" in comments(repo)[-1]) == (True, False)


async def test_what_unattended_work_left_is_shown_to_a_reviewer_and_then_waits_for_one(github, new_issue):
    repo = new_issue()
    await workflow(repo, PLAN).plan(1)

    def refuse_commits(event):
        if event.metadata.get("event", {}).get("type") == "tool_result":
            github.fail("POST", "/git/refs", 403)

    assert not (await workflow(repo, EDIT, DONE, on_event=refuse_commits).implement(1)).success
    for options in ({"review": not_now}, {"unattended": True}):
        assert (await workflow(repo, **options).implement(1)).metadata["status"] == "review"
    assert list(repo.branches()) == ["main"]


async def test_a_mistake_in_the_set_up_is_not_posted(new_issue):
    repo = new_issue()
    for options in (
        {"model": None},
        {"max_cost": 0},
        {"agent": "codex", "agent_config": {"path": "missing"}},
    ):
        assert not (await workflow(repo, unattended=True, **options).implement(1)).success
    assert (comments(repo), (await workflow(repo).issue(1)).status) == ([], "new")


async def test_a_thousand_commenters_take_a_few_requests(github, new_issue):
    repo = new_issue()
    for number in range(1000):
        repo.add_comment(1, "+1", author=f"visitor{number}")
    await workflow(repo, PLAN, unattended=True).plan(1)
    assert github.count("GET", "/collaborators") <= 2
    assert reports(repo) == ["plan"]
