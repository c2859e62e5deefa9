"""The drafts, claims, sessions and webhook events of earlier releases. The sample is never regenerated."""

import asyncio
import json

import pytest

from tabloop.agents import get_registry
from tabloop.agents.webhook.inbox import Inbox
from tabloop.errors import StorageError
from tabloop.hosts import current_host
from tests.agents.issues import BRANCH, PLAN, agree, assert_done_once, pulls, workflow
from tests.support import ROOT

SAMPLE = json.loads((ROOT / "tests/samples/issues-1.json").read_text())
RUN_SAMPLE = json.loads((ROOT / "tests/samples/issue-run-1.json").read_text())
SESSION = "c285d5acddf9"


async def restore(github, version=1, sample=SAMPLE):
    entries = {
        key.replace("https://api.github.com", github.url): text.replace('"v": 1', f'"v": {version}').encode()
        for key, text in sample.items()
    }
    await current_host().store.write(entries)
    return entries


async def replay():
    return [event.content async for event in get_registry().get("mock").monitor(SESSION)]


async def test_work_of_format_1_is_shown_and_finished(github, new_issue):
    repo = new_issue()
    flow = workflow(repo, agent="mock")
    await restore(github)
    await flow.project.collaboration.claims.take(1, "5f3a9c1e7b2d4086")

    waiting = await flow.issue(1)
    assert waiting.status == "review"
    assert (await replay())[1:] == [f"write mock-{SESSION}.md", "Wrote a note.", "mock finished."]

    inbox = Inbox(current_host().store, github.url, lambda name: flow, parallel=1)
    await inbox.start()
    async with asyncio.timeout(120):
        while inbox.waiting:
            await asyncio.sleep(0.05)
    assert_done_once(repo)


async def test_changes_that_format_1_left_for_review_still_wait_for_one(github, new_issue):
    repo = new_issue()
    await workflow(repo, PLAN).plan(1)
    await restore(github, sample=RUN_SAMPLE)

    for _ in range(2):
        assert (await workflow(repo).issue(1)).status == "review"
        await workflow(repo, unattended=True).implement(1)
        assert list(repo.branches()) == ["main"]
    await workflow(repo, review=agree).implement(1)

    assert b"hello" in repo.files(BRANCH)["greet.py"]
    assert "Mended the spelling." in pulls(repo)[0]["body"]
    assert_done_once(repo)


async def test_work_of_a_newer_format_is_refused_and_kept(github, new_issue):
    flow, store = workflow(new_issue(), agent="mock"), current_host().store
    entries = await restore(github, version=3)

    for read in (lambda: flow.issue(1), replay, Inbox(store, github.url, None, parallel=1).start):
        with pytest.raises(StorageError, match="newer tabloop"):
            await read()

    work = {key: text for key, text in entries.items() if "/seen/" not in key}  # Those expire.
    assert await store.get(list(work)) == list(work.values())
