"""The queue through its MCP tools, in this process, on a real file."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from mcp import Client

from tabloop.errors import StorageError
from tabloop.tracker.datafile import DataFile
from tabloop.tracker.mcp_server import mcp_server
from tabloop.tracker.queue import IssueQueue
from tests.tracker.process import Refused, call, issues_file, issues_in, stored_issue

BY = {"agent": "tester", "comment": "Because."}


@asynccontextmanager
async def opened(file):
    async with Client(mcp_server(IssueQueue(DataFile(file)))) as client:
        yield client


async def test_an_issue_goes_from_filing_to_closing_and_each_move_is_on_disk(tmp_path):
    file = tmp_path / "issues.json"
    async with opened(file) as client:
        assert await call(client, "get_next_issue", agent="a") == "No issues are waiting."
        new = await call(client, "add_issue", title="é", description="", classification="bug", agent="a")
        key = {"issue_id": new["id"], **BY}
        for tool, arguments, status in [
            ("get_next_issue", {"agent": "a"}, "in_progress"),
            ("return_issue", key, "created"),
            ("get_next_issue", {"agent": "a"}, "in_progress"),
            ("complete_issue", key, "completed"),
            ("get_next_review_item", {"agent": "a"}, "in_review"),
            ("close_issue", key | {"resolution": "rejected"}, "rejected"),
        ]:
            issue = await call(client, tool, **arguments)
            assert (issue["status"], issues_in(file)) == (status, [issue])
        assert (len(issue["history"]), len(issue["comments"])) == (7, 3)
        assert set(issue) == set(stored_issue("any"))


async def test_forbidden_moves_name_the_state_and_change_nothing(tmp_path):
    waiting, closed = stored_issue("waiting"), stored_issue("closed", status="closed")
    file = issues_file(tmp_path, [waiting, closed])
    before = file.read_bytes()
    async with opened(file) as client:
        for tool, arguments, cause in [
            ("return_issue", {"issue_id": waiting["id"]}, "is created"),
            ("return_issue", {"issue_id": closed["id"]}, "is closed"),
            ("complete_issue", {"issue_id": closed["id"]}, "final"),
            ("close_issue", {"issue_id": closed["id"], "resolution": "rejected"}, "final"),
            ("close_issue", {"issue_id": waiting["id"], "resolution": "done"}, "'closed' or 'rejected'"),
            ("complete_issue", {"issue_id": "nothing"}, "no issue nothing"),
        ]:
            with pytest.raises(Refused, match=cause):
                await call(client, tool, **arguments, **BY)
    assert file.read_bytes() == before


async def test_a_claim_lasts_while_its_holder_renews_it(tmp_path, monkeypatch):
    async def after(seconds, agent):
        clock.now += seconds
        await queue.expire_claims()
        return await call(client, "renew_claim", issue_id=issue["id"], agent=agent)

    clock = SimpleNamespace(now=time.time(), time=lambda: clock.now)
    monkeypatch.setattr("tabloop.tracker.queue.time", clock)
    file = issues_file(tmp_path, [issue := stored_issue("one")])
    async with Client(mcp_server(queue := IssueQueue(DataFile(file), claim_seconds=1000))) as client:
        claimed = await call(client, "get_next_issue", agent="a")
        for _ in range(3):
            assert await after(600, "a") == {"held": True, "status": "in_progress", "seconds": 1000}
        assert issues_in(file) == [claimed]
        assert (await after(600, "b"))["held"] is False
        assert await after(600, "a") == {"held": False, "status": "created", "seconds": 1000}


async def test_age_decides_and_reading_changes_nothing(tmp_path):
    issues = [
        stored_issue("young bug", createdAt="2026-03-01T00:00:00Z"),
        stored_issue("feature", classification="feature", createdAt="2026-01-01T00:00:00Z"),
        stored_issue("old bug", createdAt="2026-03-01T01:00:00+02:00"),
    ]
    async with opened(file := issues_file(tmp_path, issues)) as client:
        peeked = await call(client, "peek_next_issue", classifications=["improvement", "bug", "feature"])
        listed = await call(client, "list_issues", classification="bug", skip=1, take=5)
        assert (peeked, issues_in(file)) == (issues[2], issues)
        fields = ("id", "title", "classification", "status", "createdAt")
        assert listed == {"count": 1, "issues": [{name: issues[0][name] for name in fields}]}
        assert (await call(client, "get_next_issue", agent="a", classification="bug"))["title"] == "old bug"
        assert (await call(client, "get_next_issue", agent="a"))["title"] == "feature"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_unknown_fields_survive_also_in_a_file_that_windows_saved(tmp_path, encoding):
    issue = stored_issue("日本 \ud83d", priority={"level": 3})
    file = tmp_path / "issues.json"
    text = json.dumps({"issues": [issue], "team": ["x"]}, indent=2).replace("\n", "\r\n")
    file.write_bytes(text.encode(encoding))
    file.chmod(0o600)
    async with opened(file) as client:
        await call(client, "get_next_issue", agent="a")
    saved = json.loads(file.read_text("utf-8"))
    assert (saved["team"], saved["issues"][0]["priority"]) == (["x"], {"level": 3})
    assert (saved["issues"][0]["title"], file.stat().st_mode & 0o777) == (issue["title"], 0o600)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not JSON"),
        ('{"issues": [{"id"', "not JSON"),
        ("[]", "not of the form"),
        (json.dumps({"issues": [stored_issue("a", status="Open")]}), "number 1, its status is 'Open'"),
        (json.dumps({"issues": [stored_issue("a", createdAt="01/02/2026")]}), "not a time"),
        (json.dumps({"issues": [stored_issue("a")] * 2}), "number 2, its id is used twice"),
    ],
    ids=range(6),
)
def test_a_damaged_file_is_named_and_left_alone(tmp_path, content, cause):
    (file := tmp_path / "issues.json").write_text(content)
    with pytest.raises(StorageError, match=cause):
        IssueQueue(DataFile(file))
    assert file.read_text() == content


async def test_concurrent_changes_share_a_save(tmp_path):
    class Counting(DataFile):
        saves = 0

        def write(self, issues):
            self.saves += 1
            super().write(issues)

    queue = IssueQueue(file := Counting(tmp_path / "issues.json"))
    await asyncio.gather(*(queue.add("t", "", "bug", "a") for _ in range(100)))
    assert (len(issues_in(file.path)), file.saves) == (100, 1)


async def test_a_claim_that_cannot_be_saved_is_refused_and_undone(tmp_path):
    file = issues_file(tmp_path, [stored_issue("only")])
    (obstacle := tmp_path / "issues.json.tmp").mkdir()
    async with opened(file) as client:
        with pytest.raises(Refused, match="cannot be saved"):
            await call(client, "get_next_issue", agent="a")
        obstacle.rmdir()
        assert len((await call(client, "get_next_issue", agent="b"))["history"]) == 2
