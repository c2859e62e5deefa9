"""What only Gitea does, against a real server."""

import asyncio

import httpx2
import pytest

from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.forges import open_collaboration, open_forge
from tabloop.forges.base import BranchMoved
from tabloop.forges.records import LineComment
from tests.forges.helpers import commit, read_all
from tests.standins.gitea import DOCUMENTED_SCOPES

WORKFLOW = "on: push\njobs:\n  tests:\n    runs-on: any\n    steps:\n      - run: pytest\n"


async def test_files_come_thirty_at_a_time_from_the_server_s_plain_address(gitea, network):
    files = {f"{number}.txt": b"%d" % number for number in range(35)}
    assert await read_all(open_forge(gitea.create_repo(files).config(api_url=f"{gitea.url}/"))) == files
    assert len(network.requests) == 4


async def test_of_two_writes_to_one_file_at_once_one_lands_and_the_other_is_told(gitea):
    repo = gitea.create_repo({"a": "1"})
    writes = [commit(open_forge(repo.config()), {"a": text}, text, parent=repo.head()) for text in "xy"]
    results = await asyncio.gather(*writes, return_exceptions=True)
    [winner] = [result for result in results if not isinstance(result, BranchMoved)]
    assert repo.files() == {"a": winner.message.encode()}
    assert repo.messages() == [winner.message, "First commit"]


async def test_a_first_commit_of_plain_files_is_one_commit_despite_a_lost_reply(gitea, network):
    repo = gitea.create_repo()
    network.lose_next_reply("POST", "/contents")
    await commit(open_forge(repo.config()), {"a": "1", "b/c": "2"}, "Start")
    assert (repo.messages(), repo.files()) == (["Start"], {"a": b"1", "b/c": b"2"})


async def test_reviews_come_with_their_comments(gitea):
    repo = gitea.create_repo({"a": "1\n"})
    repo.push({"a": "1\n2\n"}, branch="fix")
    collaboration = open_collaboration(repo.config("bot"))
    await collaboration.open_pull_request(head="fix", base="main", title="Fix")
    line = {"path": "a", "new_position": 2, "body": "Why two?"}
    repo.api("POST", "/pulls/1/reviews", {"event": "REQUEST_CHANGES", "body": "Nearly", "comments": [line]})

    [review] = await collaboration.reviews(1)

    assert (review.author, review.verdict, review.body) == ("owner", "changes_requested", "Nearly")
    assert review.comments == (LineComment("a", 2, "Why two?", review.comments[0].diff),)
    assert "+2" in review.comments[0].diff


async def test_a_failing_action_has_its_log(gitea):
    repo = gitea.create_repo({"a": "1"})
    repo.api("PATCH", "", {"has_actions": True})
    collaboration = open_collaboration(repo.config("bot"))
    assert await collaboration.checks(repo.head()) == []
    sha = repo.push({".gitea/workflows/ci.yml": WORKFLOW})
    while not (checks := await collaboration.checks(sha)):
        await asyncio.sleep(0.1)
    assert [check.state for check in checks] == ["pending"]

    fail_the_waiting_job(gitea, repo, "FAILED test_a")

    [check] = await collaboration.checks(sha)
    assert (check.state, await collaboration.check_log(check)) == ("failed", "FAILED test_a\n")
    repo.api("PATCH", "", {"private": True})
    assert "only to the owner's token" in await collaboration.check_log(check)
    assert await open_collaboration(repo.config("owner")).check_log(check) == "FAILED test_a\n"


def fail_the_waiting_job(gitea, repo, line):
    """Play a runner's part."""
    headers = {}

    def call(method, **fields):
        url = f"{gitea.url}/api/actions/runner.v1.RunnerService/{method}"
        return httpx2.post(url, json=fields, headers=headers, timeout=60).raise_for_status().json()

    token = repo.api("POST", "/actions/runners/registration-token")["token"]
    runner = call("Register", name="runner", token=token, labels=["any"])["runner"]
    headers |= {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
    task, time = call("FetchTask")["task"]["id"], "2026-01-01T00:00:00Z"
    call("UpdateLog", taskId=task, rows=[{"time": time, "content": line}], noMore=True)
    call("UpdateTask", state={"id": task, "result": "RESULT_FAILURE", "stoppedAt": time})


async def test_in_an_organisation_write_access_is_never_guessed(gitea):
    gitea.api("POST", "/orgs", {"username": "team"})
    gitea.api("POST", "/orgs/team/repos", {"name": "project"})
    gitea.api("PUT", "/repos/team/project/collaborators/bot", {"permission": "write"})
    config = {
        "forge": "gitea",
        "api_url": gitea.url,
        "owner": "team",
        "repo": "project",
        "auth": gitea.token("bot"),
    }

    assert not await open_collaboration(config).can_write("stranger")
    with pytest.raises(Denied, match="only an admin"):
        await open_collaboration(config).can_write("owner")
    gitea.api("PUT", "/repos/team/project/collaborators/bot", {"permission": "admin"})
    assert await open_collaboration(config).can_write("owner")


async def test_an_organisations_label_is_used_or_the_missing_scope_is_named(gitea):
    gitea.api("POST", "/orgs", {"username": "labellers"})
    gitea.api("POST", "/orgs/labellers/labels", {"name": "Bug", "color": "888888"})
    gitea.api("POST", "/orgs/labellers/repos", {"name": "project"})
    config = {"forge": "gitea", "api_url": gitea.url, "owner": "labellers", "repo": "project"}

    narrow = open_collaboration(config | {"auth": gitea.scoped_token("owner", *DOCUMENTED_SCOPES)})
    with pytest.raises(NotFound, match="read:organization"):
        await narrow.create_issue("Broken", labels=["bug"])
    wide = open_collaboration(
        config | {"auth": gitea.scoped_token("owner", *DOCUMENTED_SCOPES, "read:organization")}
    )
    assert (await wide.create_issue("Broken", labels=["bug"])).labels == ("Bug",)
    with pytest.raises(NotFound, match=r"Create it there first\.$"):
        await wide.create_issue("Broken", labels=["absent"])


@pytest.mark.parametrize("wording", ["Has been cancelled", "Cancelled after 5s", "Canceled after 1m5s"])
async def test_a_cancelled_job_is_not_a_failure_in_any_versions_words(gitea, wording):
    repo = gitea.create_repo({"a": "1"})
    status = {"state": "failure", "description": wording, "target_url": f"{repo.url}/actions/runs/1/jobs/0"}
    repo.api("POST", f"/statuses/{repo.head()}", status | {"context": "ci / tests (push)"})
    [check] = await open_collaboration(repo.config()).checks(repo.head())
    assert check.state == "cancelled"


async def test_a_sha_256_repository_is_refused_plainly(gitea):
    gitea.api("POST", "/user/repos", {"name": "long", "auto_init": True, "object_format_name": "sha256"})
    forge = open_forge({"forge": "gitea", "api_url": gitea.url, "owner": "owner", "repo": "long"})
    with pytest.raises(TabloopError, match="SHA-256"):
        await forge.head("main")
