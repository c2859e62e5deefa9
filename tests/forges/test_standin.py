"""The GitHub stand-in is as strict as the other tests take it to be."""

import subprocess

import httpx2
import pytest

from tests.standins.github.bare import GIT_ENVIRONMENT


@pytest.fixture
def api(github):
    headers = {"Authorization": f"Bearer {github.token()}"}
    with httpx2.Client(base_url=f"{github.url}/repos/owner/project", headers=headers) as client:
        yield client


def test_requests_that_the_published_schemas_do_not_allow_are_violations(github, api):
    github.create_repo({"a": "1"})
    api.post("/git/trees", json={"tree": [{"path": "a", "mode": "644"}]})
    api.post("/git/blobs", json={"content": "", "invented": 1})
    api.get("/issues?limit=5")
    api.post(f"{github.url}/graphql", json={"query": "{ viewer { invented } }"})
    assert len(github.violations) == 4
    github.violations.clear()


def test_the_contents_api_has_github_s_statuses_and_gaps(github, api):
    github.create_repo({"a": "1", "big": "x" * 1_100_000})
    write = {"message": "Change", "content": "Mg=="}
    assert api.put("/contents/a", json=write | {"sha": "0" * 40}).status_code == 409
    assert api.put("/contents/a", json=write).status_code == 422
    assert api.put("/contents/new", json=write | {"sha": "0" * 40}).status_code == 201
    big = api.get("/contents/big")
    assert (big.json()["content"], big.json()["encoding"]) == ("", "none")
    assert "max-age=60" in big.headers["cache-control"]
    assert "cache-control" not in api.options("/contents/a").headers["access-control-allow-headers"].lower()


def test_real_git_clones_and_pushes_only_with_a_writer_s_token(github, tmp_path):
    repo = github.create_repo({"a": "1"})

    def git(*arguments):
        environment = GIT_ENVIRONMENT | {"GIT_TERMINAL_PROMPT": "0"}
        return subprocess.run(
            ["git", *arguments], cwd=tmp_path, env=environment, capture_output=True
        ).returncode

    def push(login):
        return git("push", repo.clone_url.replace("//", f"//x:{github.token(login)}@"), f"main:{login}")

    assert git("clone", repo.clone_url, ".") == 0
    assert (bool(push("stranger")), push("bot")) == (True, 0)
    assert sorted(repo.branches()) == ["bot", "main"]
