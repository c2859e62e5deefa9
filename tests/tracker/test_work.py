"""`tabloop work` between a real tracker and the GitHub stand-in."""

import asyncio
import json

from tabloop.tracker.client import connect
from tests.cli.terminal import tabloop
from tests.core.scripts import action, answer
from tests.standins.model import Fail, Hold
from tests.tracker.process import issues_file, issues_in, stored_issue, tracker


async def withdraw(server, issue):
    async with connect(server.url, None) as client:
        await client.call("close_issue", issue_id=issue["id"], resolution="rejected", comment="", agent="a")


def test_a_worker_implements_passes_over_a_failure_and_then_reviews(tmp_path, github, model_server):
    def respond(request):
        prompt = json.dumps(request.body)
        if "Hopeless" in prompt:
            return Fail(400, "Cannot think about that.")
        if "Review the change" in prompt:
            return answer("Fine.\nAPPROVED" if "Good" in prompt else "Needs a test.\nCHANGES REQUESTED")
        return answer() if request.turn else action("fs_write", path="fix.txt", content="fixed\n")

    repo = github.create_repo({"README.md": "Hi\n"})
    repo.ci, model_server.respond = repo.add_check, respond
    env = (
        repo.environment("bot") | model_server.environment() | {"TABLOOP_TRACKER_TOKEN": "tracker-token-0123"}
    )
    file = issues_file(tmp_path, [stored_issue(title) for title in ("Hopeless", "Good", "Sloppy")])
    with tracker(file, **env) as server:
        tabloop("work", "--tracker", server.url, "--repo", repo.name, env=env, status=1)
        hopeless, good, _ = issues_in(file)
        assert [issue["status"] for issue in issues_in(file)] == ["created", "completed", "completed"]
        assert "Cannot think about that" in hopeless["comments"][0]["text"]
        [pull] = [pull for pull in repo.pulls.values() if pull["title"] == "Good"]
        assert good["comments"][0]["text"].startswith(pull["html_url"])
        assert repo.files(pull["head"]["ref"])["fix.txt"] == b"fixed\n"

        tabloop("work", "--tracker", f"{server.url}/mcp", "--review", "--parallel", 2, env=env)
        assert [issue["status"] for issue in issues_in(file)] == ["created", "closed", "created"]
        assert "Needs a test." in issues_in(file)[2]["comments"][-1]["text"]


def test_an_issue_that_is_closed_under_a_worker_does_not_end_it(tmp_path, github, model_server):
    def respond(request):
        if issues_in(file)[0]["status"] == "in_progress":
            asyncio.run(withdraw(server, first))
        return answer() if request.turn else action("fs_write", path="fix.txt", content="fixed\n")

    repo = github.create_repo({"README.md": "Hi\n"})
    repo.ci, model_server.respond = repo.add_check, respond
    file = issues_file(tmp_path, [first := stored_issue("Withdrawn"), stored_issue("Wanted")])
    with tracker(file) as server:
        result = tabloop("work", "--tracker", server.url, env=repo.environment() | model_server.environment())
    assert "is rejected" in result.stdout
    assert [issue["status"] for issue in issues_in(file)] == ["rejected", "completed"]


def test_a_worker_that_renews_its_claim_finds_it_lost_and_stops(tmp_path, github, model_server):
    def respond(request):
        asyncio.run(withdraw(server, issue))
        return Hold(answer())

    repo, model_server.respond = github.create_repo({"README.md": "Hi\n"}), respond
    with tracker(issues_file(tmp_path, [issue := stored_issue("Slow")]), "--claim-seconds", "8") as server:
        result = tabloop("work", "--tracker", server.url, env=repo.environment() | model_server.environment())
    assert "The claim is lost: the issue is rejected now." in result.stdout
    assert not repo.pulls
