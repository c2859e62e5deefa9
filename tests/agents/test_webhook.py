"""`tabloop webhook`, as a real process, with deliveries from a real Gitea and in GitHub's form."""

import asyncio
import hmac
import json
import os
from contextlib import contextmanager
from urllib.parse import urlencode

import httpx2
import pytest

from tabloop import MemoryStore
from tabloop.agents import config
from tabloop.agents.webhook.deliveries import Trigger
from tabloop.agents.webhook.inbox import Inbox
from tabloop.agents.webhook.server import MAX_BODY_BYTES
from tabloop.agents.workflow import Workflow, WorkflowOptions
from tabloop.cli import main
from tabloop.hosts.cpython import config_folder
from tests.agents.issues import BRANCH, DONE, EDIT, FILES, PLAN, assert_done_once, reports
from tests.cli.terminal import TABLOOP
from tests.clock import HELD_SECONDS
from tests.core.scripts import action
from tests.support import HANG_SECONDS, free_port, running, until

SECRET = "the-webhooks-secret"


@contextmanager
def webhook(*flags, env):
    """Leaving the block kills it."""
    port, env = free_port(), os.environ | env | {"TABLOOP_WEBHOOK_SECRET": SECRET}
    with running([*TABLOOP, "webhook", "--port", str(port), *flags], port, env=env):
        yield f"http://127.0.0.1:{port}"


def merges(repo, number):
    """Gitea checks a pull request again some time after each push, and answers 405 meanwhile."""
    try:
        repo.api("POST", f"/pulls/{number}/merge", {"Do": "merge"})
    except AssertionError as refusal:
        if "try again later" not in str(refusal):
            raise
        return False
    return True


def until_idle(url):
    until(lambda: httpx2.get(f"{url}/health", timeout=60).json()["waiting"] == 0)


def deliver(url, event, secret=SECRET):
    body = event if isinstance(event, bytes) else json.dumps(event).encode()
    signature = {"X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()}
    return httpx2.post(url, content=body, headers=signature if secret else {}, timeout=60).status_code


def event(repo, action="assigned", sender="owner", number=1, **more):
    issue = {"number": number}
    return {
        "action": action,
        "issue": issue,
        "repository": {"full_name": repo.name},
        "sender": {"login": sender},
    } | more


@pytest.mark.parametrize("kind", ["gitea", "gogs"])
def test_on_gitea_assigning_an_issue_ends_in_a_pull_request_that_merges(
    gitea, model_server, quick_checks, kind
):
    repo = gitea.create_repo(FILES, private=True)
    model_server.script(PLAN, EDIT, DONE, action("fs_edit", path="greet.py", old="hello", new="Hello"), DONE)
    env = model_server.environment() | {"GITHUB_TOKEN": gitea.token("bot")}

    with webhook("--forge", "gitea", "--api-url", repo.config()["api_url"], env=env) as url:
        target = {"url": url, "content_type": "json", "secret": SECRET}
        events = ["issues", "issue_comment", "pull_request", "pull_request_review"]
        repo.api("POST", "/hooks", {"type": kind, "active": True, "config": target, "events": events})
        repo.add_issue("Fix the greeting", "It says helo.")
        repo.api("PATCH", "/issues/1", {"assignees": ["bot"]})
        until(lambda: "done" in reports(repo))
        until_idle(url)
        assert_done_once(repo)

        repo.api("POST", "/pulls/2/reviews", {"event": "REQUEST_CHANGES", "body": "Use a capital."})
        until(lambda: reports(repo).count("done") == 2)
        until_idle(url)

    assert "Use a capital." in model_server.requests[3].text
    until(lambda: merges(repo, 2))
    assert b"Hello" in repo.files("main")["greet.py"]
    until(lambda: repo.api("GET", "/issues/1")["state"] == "closed")


def test_only_a_signed_first_delivery_from_a_writer_for_the_bots_issue_starts_work(github, new_issue):
    repo = new_issue()
    repo.add_issue("Not the bot's")
    (config_folder() / "repos/owner").mkdir(parents=True)
    (config_folder() / "repos/owner/project.env").write_text(f"GITHUB_TOKEN={github.token('bot')}")

    with webhook("--agent", "mock", env={"GITHUB_API_URL": github.url}) as url:
        assert [deliver(url, event(repo), secret) for secret in ("wrong", "")] == [401, 401]
        assert deliver(url, event(repo, padding="x" * MAX_BODY_BYTES)) == 413
        assert httpx2.post(url, content=iter([b"x" * MAX_BODY_BYTES, b"x"])).status_code == 413
        assert [deliver(url, body) for body in (b"{", event(repo, issue=None), {"zen": "ping"})] == [
            400,
            400,
            200,
        ]
        for number in (1e999, 1.5, 0, -1, 10**30, True, "1"):
            assert deliver(url, event(repo, number=number)) == 400
        assert (
            deliver(url, event(repo, "created", comment={"body": "Done.\n\n<!-- tabloop:done/0//x -->"}))
            == 200
        )
        deliver(url, event(repo, "created", "bot", comment={"body": "Hello."}))
        deliver(url, event(repo, sender="stranger"))
        deliver(url, event(repo, number=2))
        until_idle(url)
        assert github.count("POST") == 0

        form = urlencode({"payload": json.dumps(event(repo))}).encode()
        assert [deliver(url, form), deliver(url, form)] == [202, 200]
        until_idle(url)
    assert_done_once(repo)


def test_an_event_is_worked_off_after_a_kill(new_issue):
    repo = new_issue()
    config.save("agent.mock.implement_delay", 600)
    with webhook("--agent", "mock", env=repo.environment("bot")) as url:
        assert deliver(url, event(repo)) == 202
        until(lambda: reports(repo) == ["plan"])
    assert BRANCH not in repo.branches()

    config.save("agent.mock.implement_delay", 0)
    with webhook("--agent", "mock", env=repo.environment("bot")) as url:
        assert deliver(url, event(repo)) == 200
        until_idle(url)
    assert_done_once(repo)


async def test_a_delivery_outlasts_an_expired_token_and_a_failed_one_can_be_delivered_again(
    github, new_issue, monkeypatch
):
    monkeypatch.setattr("tabloop.agents.webhook.inbox.RETRY_SECONDS", (0, HELD_SECONDS))
    repo, store, attempts = new_issue(), MemoryStore(), []
    settings, trigger = repo.config("bot", auth="expired"), Trigger(repo.name, 1, False, "owner", False)

    def workflow_for(_):
        attempts.append(settings["auth"])
        return Workflow(settings, WorkflowOptions(agent="mock"))

    async def reached(condition):
        async with asyncio.timeout(HANG_SECONDS):
            while not condition():
                await asyncio.sleep(0.02)

    inbox = Inbox(store, "forge", workflow_for, parallel=1)
    assert await inbox.accept(b"event", trigger)
    for count in range(2, 6):  # more than a passing failure gets
        await reached(lambda count=count: len(attempts) >= count or not inbox.waiting)
        assert not await inbox.accept(b"event", trigger)
        assert inbox.waiting == 1
    await inbox.stop()

    settings["auth"] = github.token("bot")
    github.fail("GET", "/issues/1$", 422)
    inbox = Inbox(store, "forge", workflow_for, parallel=1)
    await inbox.start()
    assert inbox.waiting == 1
    await reached(lambda: not inbox.waiting)
    assert reports(repo) == []

    assert await inbox.accept(b"event", trigger)
    await reached(lambda: not inbox.waiting)
    assert_done_once(repo)
    assert not await inbox.accept(b"event", trigger)


async def test_a_delivery_is_kept_when_the_token_expires_during_its_work(github, new_issue, monkeypatch):
    monkeypatch.setattr("tabloop.agents.webhook.inbox.RETRY_SECONDS", (0,))
    repo = new_issue()
    first = repo.config("bot", auth=github.classic_token("bot"))
    configs = iter([first, repo.config("bot")])

    def expire(request):
        if request.method == "POST" and request.path.endswith("/pulls"):
            github.tokens.pop(first["auth"], None)

    github.before.append(expire)
    inbox = Inbox(MemoryStore(), "forge", lambda _: Workflow(next(configs), WorkflowOptions(agent="mock")), 1)
    await inbox.accept(b"event", Trigger(repo.name, 1, False, "owner", False))
    async with asyncio.timeout(HANG_SECONDS):
        while inbox.waiting:
            await asyncio.sleep(0.02)
    assert first["auth"] not in github.tokens
    assert_done_once(repo)


async def test_a_server_for_one_repository_leaves_the_stored_events_of_others_alone():
    store = MemoryStore()
    first = Inbox(store, "forge", None, parallel=0)
    for repo in ("owner/one", "owner/other"):
        await first.accept(repo.encode(), Trigger(repo, 1, False, "owner", False))
    second = Inbox(store, "forge", None, parallel=0, only_repo="Owner/One")

    await second.start()

    assert (first.waiting, second.waiting) == (2, 1)
    for inbox in (first, second):
        await inbox.stop()


def test_it_does_not_start_without_a_secret(capsys):
    assert main(["webhook", "--port", "0"]) == 1
    assert "TABLOOP_WEBHOOK_SECRET" in capsys.readouterr().err
