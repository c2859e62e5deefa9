"""The live tests themselves, aimed at servers on loopback: what they touch, and what they leave."""

import os
import re
import subprocess
import sys

import pytest

from tabloop.forges import open_collaboration
from tests.doctor.patient import reads_and_tells
from tests.live.scratch import CONSENT, scratch_repository
from tests.standins.model import KEY
from tests.support import ROOT, conda_bin


@pytest.fixture(params=["github", "gitea"])
def server(request):
    return request.getfixturevalue(request.param)


def run_live(variables, *options):
    """What `pytest -m live` prints."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LIVE_")}
    command = [sys.executable, "-m", "pytest", "-q", "-m", "live", "tests/forges", "tests/models", *options]
    return subprocess.run(command, cwd=ROOT, env=inherited | variables, capture_output=True, text=True).stdout


def aimed_at(repo):
    config = repo.config()
    names = {"LIVE_TOKEN": "auth", "LIVE_API_URL": "api_url", "LIVE_FORGE": "forge"}
    return {"LIVE_REPOSITORY": repo.name} | {name: config.get(key, "") for name, key in names.items()}


async def open_numbers(repo):
    collaboration = open_collaboration(repo.config())
    return [each.number for each in (*await collaboration.issues(), *await collaboration.pull_requests())]


async def test_they_pass_and_leave_what_was_there_and_nothing_else(server):
    repo = server.create_repo({CONSENT: ""}, private=True)
    repo.push({"a": "1"}, branch="kept")
    kept, branches = [repo.add_issue("Kept"), repo.add_pull("kept")], repo.branches()

    output = run_live(aimed_at(repo))

    assert re.search(r"^\d+ passed, \d+ deselected in", output, re.M), output
    assert (repo.branches(), await open_numbers(repo)) == (branches, kept)


async def test_one_that_fails_is_cleaned_up_after_too(github, tmp_path):
    repo = github.create_repo({CONSENT: ""})
    with pytest.raises(ZeroDivisionError), scratch_repository(repo.config(), tmp_path / "copy") as scratch:
        collaboration = open_collaboration(scratch.create_repo({"a": "1"}).config())
        issue = await collaboration.create_issue(scratch.default_branch)
        await collaboration.claims.take(issue.number, "holder")
        raise ZeroDivisionError
    assert (list(repo.branches()), await open_numbers(repo)) == (["main"], [])


def test_a_repository_without_the_file_is_not_written_to_and_usual_keys_start_nothing(github, model_server):
    repo = github.create_repo({"a": "1"})
    usual = repo.environment() | model_server.environment() | {"LIVE_TOKEN": "", "LIVE_GEMINI_API_KEY": ""}
    assert re.search(r"^\d+ deselected in", run_live(usual), re.M)
    assert "Set both" in run_live(usual | aimed_at(repo) | {"LIVE_TOKEN": ""}, "-x")
    assert github.requests == model_server.requests == []

    output = run_live(aimed_at(repo))
    assert f"shows no file {CONSENT}" in output and " passed" not in output
    assert github.token() not in output
    assert {request.method for request in github.requests} == {"GET"}


def test_each_named_model_is_tried(model_server):
    model_server.respond = reads_and_tells
    variables = {"LIVE_BASE_URL": f"{model_server.url}/v1", "LIVE_API_KEY": KEY}
    output = run_live(variables | {"LIVE_MODELS": "anthropic:one openai-chat:two"})
    assert re.search(r"^\d+ passed, \d+ deselected in", output, re.M), output
    assert {request.body["model"] for request in model_server.requests} == {"one", "two"}


def test_actionlint_accepts_the_workflow():
    command = [conda_bin("actionlint") / "actionlint", ROOT / ".github/workflows/live.yml"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
