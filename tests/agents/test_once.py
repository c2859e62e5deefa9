"""However often and wherever it runs, and whenever it is cut short: one branch and one pull request."""

import asyncio
import os
import threading

import pytest

from tabloop.agents import config
from tabloop.agents.workflow import claim
from tabloop.errors import Busy
from tabloop.forges import open_collaboration
from tests.agents.issues import (
    BRANCH,
    DONE,
    EDIT,
    PLAN,
    agree,
    assert_done_once,
    not_now,
    prompts_of,
    pulls,
    reports,
    workflow,
)
from tests.cli.terminal import started, tabloop
from tests.clock import HELD_SECONDS, held_limit

IMPLEMENT = ("implement", "--issue", "1", "--yes")


async def test_two_at_once_on_one_machine_do_the_work_once(new_issue):
    repo = new_issue()
    results = await asyncio.gather(*(workflow(repo, PLAN, EDIT, DONE).implement(1) for _ in range(2)))
    assert sorted(result.metadata["status"] for result in results) == ["claimed", "pull_request"]
    assert_done_once(repo)


@pytest.mark.parametrize("forge", ["github", "gitea"])
def test_two_machines_at_once_do_the_work_once(new_issue, forge, request, tmp_path):
    repo = new_issue(forge=request.getfixturevalue(forge))
    server = repo.config("bot")
    command = (
        *IMPLEMENT,
        "--agent",
        "mock",
        "--repo",
        repo.name,
        "--forge",
        forge,
        "--api-url",
        server["api_url"],
    )
    config.save("agent.mock.plan_delay", 1)
    machines = [{"GITHUB_TOKEN": server["auth"], "XDG_DATA_HOME": str(tmp_path / name)} for name in "ab"]

    with started(*command, env=machines[0]) as one, started(*command, env=machines[1]) as other:
        outputs = [process.communicate() for process in (one, other)]
        assert (one.returncode, other.returncode) == (0, 0), outputs

    assert_done_once(repo)


async def test_a_claim_keeps_others_out_until_it_expires(new_issue):
    repo = new_issue()
    claims = open_collaboration(repo.config()).claims
    await claims.take(1, "another-machine", 600)
    kept_out = await workflow(repo).implement(1)
    assert (kept_out.success, reports(repo)) == (True, [])
    assert "to expire at" in kept_out.output

    await claims.take(1, "another-machine", -1)
    await workflow(repo, PLAN, EDIT, DONE).implement(1)
    assert_done_once(repo)


async def test_work_stops_when_its_claim_has_been_taken_over(new_issue, monkeypatch):
    repo = new_issue()
    monkeypatch.setattr(claim, "LIFETIME_SECONDS", -1)
    monkeypatch.setattr(claim, "RENEWAL_SECONDS", HELD_SECONDS)
    project = workflow(repo).project

    with held_limit() as renew, pytest.raises(Busy, match="taken the work over"):
        async with claim.claimed(project, 1):
            await open_collaboration(repo.config()).claims.take(1, "another-machine", 600)
            renew()
            await asyncio.Event().wait()

    assert "another-machine" in repo.messages("tabloop-claim-1")[0]


@pytest.mark.parametrize("status", [502, None])
async def test_lost_replies_double_nothing(github, new_issue, status):
    repo = new_issue()
    for path, times in (("/comments", 2), ("/pulls", 1), ("/git/refs", 2)):
        github.fail("POST", path, status, applied=True, times=times)
    assert (await workflow(repo, PLAN, EDIT, DONE).implement(1)).error is None
    assert_done_once(repo)


async def test_another_machine_finishes_what_was_only_committed(github, new_issue, another_machine):
    repo = new_issue()
    github.fail("POST", "/pulls", 500, times=6)
    assert not (await workflow(repo, PLAN, EDIT, DONE).implement(1)).success

    another_machine()
    assert (await workflow(repo).implement(1)).error is None
    assert len(repo.messages(BRANCH)) == 2
    assert "Mended the spelling." in pulls(repo)[0]["body"]


async def test_stopped_work_lets_go_of_its_claim_and_repeats_no_request(new_issue):
    repo = new_issue()

    def stop_after_the_edit(event):
        if event.metadata.get("event", {}).get("type") == "tool_result":
            work.cancel()

    start, rest = workflow(repo, PLAN, EDIT, on_event=stop_after_the_edit), workflow(repo, DONE)
    work = asyncio.create_task(start.implement(1))
    await asyncio.wait([work])
    assert (work.cancelled(), list(repo.branches())) == (True, ["main"])

    assert (await rest.implement(1)).error is None
    assert "Mend the spelling" in prompts_of(rest)[0]
    assert b"hello" in repo.files(BRANCH)["greet.py"]
    assert_done_once(repo)


async def test_waiting_changes_go_on_the_base_if_the_branch_that_they_began_on_is_gone(new_issue):
    repo = new_issue()
    repo.push({"a": "x"}, branch=BRANCH)
    await workflow(repo, PLAN, EDIT, DONE, review=not_now).implement(1)
    repo.git("branch", "-D", BRANCH)

    assert (await workflow(repo, review=agree).implement(1)).error is None
    assert repo.git("diff", "--name-only", "main", BRANCH).split() == ["greet.py"]
    assert_done_once(repo)


# The quick form: while claiming, after the plan, and between making the branch and committing to it.
KILL_POINTS = range(1, 13) if os.environ.get("LONG") else (2, 4, 5)


@pytest.mark.parametrize("point", KILL_POINTS)
def test_killed_after_any_write_to_the_forge_it_ends_the_same(github, new_issue, model_server, point):
    repo, reached = new_issue(), threading.Event()
    model_server.respond = lambda request: (
        PLAN if "fs_edit" not in request.tools else (EDIT, DONE)[request.turn]
    )
    env, writes = repo.environment("bot") | model_server.environment(), []

    def kill_at_the_point(request):
        if request.method != "GET" and not (request.json or {}).get("query", "").lstrip().startswith(
            ("query", "{")
        ):
            writes.append(request)
            if len(writes) == point:
                process.kill()
                reached.set()

    github.after.append(kill_at_the_point)
    with started(*IMPLEMENT, env=env) as process:
        process.communicate()
    assert reached.is_set(), [(request.method, request.path) for request in writes]
    tabloop(*IMPLEMENT, env=env)

    assert b"hello" in repo.files(BRANCH)["greet.py"]
    assert len(model_server.requests) == 3
    assert_done_once(repo)
