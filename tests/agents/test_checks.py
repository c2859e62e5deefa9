"""Fix until green."""

from tabloop.agents import config
from tabloop.agents.workflow import Workflow, WorkflowOptions
from tabloop.models import ScriptedModel
from tests.agents.issues import BRANCH, DONE, EDIT, PLAN, comments, prompts_of, pulls, reports, workflow
from tests.core.scripts import action

FIX = action("fs_edit", path="greet.py", old="hello", new="Hello")


def wants_a_capital(repo, **evidence):
    def run(sha):
        passes = b"Hello" in repo.files(sha)["greet.py"]
        repo.add_check(sha, "tests", "success" if passes else "failure", **evidence)

    repo.ci = run


async def test_the_agent_gets_the_log_and_the_draft_is_ready_once_green(new_issue):
    repo, drafts = new_issue(), []
    wants_a_capital(repo, log="AssertionError: no capital H")
    flow = workflow(
        repo, PLAN, EDIT, DONE, FIX, DONE, on_event=lambda _: drafts.extend(p["draft"] for p in pulls(repo))
    )

    result = await flow.implement(1)

    assert result.error is None
    assert "AssertionError: no capital H" in prompts_of(flow)[3]
    assert (drafts[0], drafts[-1]) == (True, False)
    assert (len(repo.messages(BRANCH)), reports(repo)) == (3, ["plan", "done"])


async def test_annotations_stand_in_for_a_log_that_cannot_be_read(new_issue):
    repo = new_issue()
    wants_a_capital(repo, annotations=[("greet.py", 3, "Expected a capital")])
    flow = workflow(repo, PLAN, EDIT, DONE, FIX, DONE)
    await flow.implement(1)
    assert "Expected a capital" in prompts_of(flow)[3]


async def test_it_gives_up_after_a_few_fixes_and_a_later_run_can_go_on(new_issue):
    repo = new_issue()
    wants_a_capital(repo, log="no")
    config.save("ci.fixes", 2)
    futile = [reply for name in "ab" for reply in (action("fs_write", path=name, content="x"), DONE)]

    result = await workflow(repo, PLAN, EDIT, DONE, *futile).implement(1)
    assert "still fail after 2 tries" in result.error
    assert (pulls(repo)[0]["draft"], reports(repo)) == (True, ["plan", "done", "failed"])

    assert (await workflow(repo).issue(1)).ci == "failed"

    assert (await workflow(repo, FIX, DONE).implement(1)).success
    assert (pulls(repo)[0]["draft"], reports(repo)) == (False, ["plan", "done", "resolved"])
    status = await workflow(repo).issue(1)
    assert (status.status, status.ci, "Checks pass: tests" in comments(repo)[1]) == (
        "pull_request",
        "passed",
        True,
    )


async def test_a_ready_pull_request_that_was_left_red_is_not_called_done(new_issue):
    repo = new_issue()
    await workflow(repo, PLAN, action("fs_write", path="a", content="x"), DONE).implement(1)
    wants_a_capital(repo, log="no")
    repo.add_comment(1, "Mend the word too.")
    assert "found no fix" in (await workflow(repo, EDIT, DONE, DONE).implement(1)).error

    assert (await workflow(repo, FIX, DONE).implement(1)).success
    assert b"Hello" in repo.files(BRANCH)["greet.py"]


async def test_it_waits_for_checks_to_begin_and_to_end(github, new_issue):
    repo = new_issue(files={"greet.py": "helo", ".github/workflows/ci.yml": "on: pull_request"})
    states = iter(["absent", "absent", None, None, "success"])

    def advance(request):
        if request.path.endswith("/check-runs") and (state := next(states, "absent")) != "absent":
            repo.add_check(repo.head(BRANCH), "tests", state)

    github.before.append(advance)
    await workflow(repo, PLAN, EDIT, DONE).implement(1)

    assert list(states) == []
    assert not pulls(repo)[0]["draft"]


async def test_checks_that_never_end_leave_a_draft(new_issue):
    repo = new_issue()
    repo.ci = lambda sha: repo.add_check(sha, "slow", None)
    config.save("ci.timeout", 0.05)
    result = await workflow(repo, PLAN, EDIT, DONE).implement(1)
    assert "still running" in result.error
    assert pulls(repo)[0]["draft"]


async def test_a_token_that_cannot_read_checks_is_told_which_permission_it_lacks(github, new_issue):
    repo = new_issue()
    token = github.token("bot", checks=None, actions=None, statuses=None)
    flow = Workflow(repo.config(auth=token), WorkflowOptions(model=ScriptedModel([PLAN, EDIT, DONE])))

    result = await flow.implement(1)

    assert result.pr_url == pulls(repo)[0]["html_url"]
    assert "Checks: read" in result.error
    assert "Checks: read" in comments(repo)[-1]


async def test_on_gitea_a_failing_status_is_fixed(gitea, new_issue):
    repo = new_issue(forge=gitea)

    def report_status(event):
        if event.content.startswith("Waiting for the checks"):
            state = "success" if b"Hello" in repo.files(BRANCH)["greet.py"] else "failure"
            status = {"context": "ci", "state": state, "description": "Wants a capital"}
            repo.api("POST", f"/statuses/{repo.head(BRANCH)}", status)

    flow = workflow(repo, PLAN, EDIT, DONE, FIX, DONE, on_event=report_status)
    assert (await flow.implement(1)).error is None
    assert "Wants a capital" in prompts_of(flow)[3]
    assert (pulls(repo)[0]["draft"], pulls(repo)[0]["title"]) == (False, "Fix the greeting!")
