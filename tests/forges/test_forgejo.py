"""Where Forgejo's source differs from Gitea's. Each test puts one difference in front of a real Gitea."""

import json
from contextlib import asynccontextmanager
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest

from tabloop.forges import open_collaboration, open_forge
from tabloop.forges.records import Check
from tabloop.hosts.transport import Request, Response
from tests.forges.helpers import commit


def reply(status, text="", **headers):
    async def chunks():
        yield text.encode()

    return Response(status, {name.replace("_", "-"): value for name, value in headers.items()}, chunks())


@pytest.fixture
def in_front(network):
    """Takes a function of a request. It gives a reply, another request for Gitea, or None for this one."""
    onward = network.open

    def install(differ):
        @asynccontextmanager
        async def open_(request):
            outcome = differ(request) or request
            if isinstance(outcome, Request):
                async with onward(outcome) as response:
                    yield response
            else:
                yield replace(outcome, url=request.url)

        network.open = open_

    return install


async def test_a_patch_needs_a_sha(gitea, in_front):
    @in_front
    def _(request):
        if request.url.endswith("/diffpatch") and not json.loads(request.body).get("sha"):
            return reply(422, '{"message": "[SHA]: Required"}')
        return None

    repo = gitea.create_repo({"a": "1"})
    await commit(open_forge(repo.config()), {"a": "2"}, "Change", parent=repo.head())
    assert (repo.messages(), repo.files()) == (["Change", "First commit"], {"a": b"2"})


async def test_pull_requests_are_filtered_by_the_bare_branch(gitea, in_front):
    @in_front
    def _(request):
        return (
            reply(200, "[]")
            if parse_qs(urlsplit(request.url).query).get("head", ["fix"]) != ["fix"]
            else None
        )

    repo = gitea.create_repo({"a": "1"})
    repo.push({"a": "2"}, branch="fix")
    number = repo.add_pull("fix")
    assert (await open_collaboration(repo.config()).find_pull_request("fix")).number == number


async def test_a_stale_fork_is_updated_by_another_request(gitea, in_front):
    @in_front
    def _(request):
        if request.url.endswith("/sync_fork"):
            url = request.url.replace("sync_fork", "merge-upstream")
            headers = {**request.headers, "Content-Type": "application/json"}
            return replace(request, url=url, headers=headers, body=b'{"branch": "main"}')
        return reply(404) if request.url.endswith("/merge-upstream") else None

    repo = gitea.create_repo({"a": "1"})
    copy = repo.add_fork("stranger")
    newer = repo.push({"a": "2"})
    await open_forge(repo.config("stranger")).fork()
    assert copy.head() == newer


async def test_a_jobs_log_is_under_its_latest_attempt(gitea, in_front):
    repo = gitea.create_repo({"a": "1"})
    job = f"{repo.url}/actions/runs/3/jobs/0"
    in_front(
        lambda request: {
            job: reply(307, location=f"{job}/attempt/2"),
            f"{job}/attempt/2": reply(200, "<!doctype html>", content_type="text/html"),
            f"{job}/attempt/2/logs": reply(200, "FAILED test_a\n", content_type="text/plain"),
        }.get(request.url, reply(404))
    )
    check = Check("tests", "failed", url=job)
    assert await open_collaboration(repo.config()).check_log(check) == "FAILED test_a\n"
