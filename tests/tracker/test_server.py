"""The tracker as a process, with the official SDK's clients."""

import asyncio
import os
import random
from contextlib import suppress

import httpx2
import pytest
from mcp import Client

from tests.cli.terminal import tabloop
from tests.tracker.process import call, issues_file, issues_in, stored_issue, tracker

TOKEN = "tracker-token-0123456789"


async def test_50_clients_drain_1000_issues_and_none_is_handed_out_twice(tmp_path):
    issues = [stored_issue(str(number)) for number in range(1000)]

    async def drain(number):
        taken = []
        async with Client(f"{server.url}/mcp", mode="legacy" if number % 2 else "auto") as client:
            while isinstance(issue := await call(client, "get_next_issue", agent=str(number)), dict):
                taken.append((issue["id"], str(number)))
        return taken

    with tracker(file := issues_file(tmp_path, issues)) as server:
        shares = await asyncio.gather(*map(drain, range(50)))
    handed_out = sorted(claim for share in shares for claim in share)
    assert [key for key, _ in handed_out] == sorted(issue["id"] for issue in issues)
    assert handed_out == sorted((issue["id"], issue["history"][-1]["agent"]) for issue in issues_in(file))


async def test_kill_9_at_random_moments_loses_no_acknowledged_change(tmp_path):
    file = issues_file(tmp_path, [stored_issue(str(number), status="closed") for number in range(1000)])
    acknowledged, chance = set(), random.Random(5)

    async def file_issues(url, busy):
        with suppress(Exception):  # The kill.
            async with Client(url) as client:
                while True:
                    issue = await call(
                        client, "add_issue", title="t", description="", classification="bug", agent="a"
                    )
                    acknowledged.add(issue["id"])
                    busy.set()

    for _ in range(20 if os.environ.get("LONG") else 4):
        with tracker(file) as server:
            busy = asyncio.Event()
            clients = asyncio.gather(*(file_issues(f"{server.url}/mcp", busy) for _ in range(4)))
            await asyncio.wait_for(busy.wait(), 60)
            await asyncio.sleep(chance.uniform(0, 0.2))
            server.kill()
            await clients
        assert acknowledged <= {issue["id"] for issue in issues_in(file)}


def test_origins_hosts_and_a_second_tracker_are_checked(tmp_path):
    file = issues_file(tmp_path, [stored_issue("one")])
    with tracker(file, "--allow-origin", "https://owner.example/app/") as server, httpx2.Client() as http:
        assert http.get(f"{server.url}/health").json() == {"status": "ok", "issueCount": 1}
        assert http.get(server.url, headers={"Host": "rebound.example"}).status_code == 403
        for origin, status in [
            ("http://127.0.0.1:28417", 200),
            ("https://owner.example", 200),
            ("https://localhost.example", 403),
            ("null", 403),
        ]:
            ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
            headers = {"Origin": origin, "Accept": "application/json, text/event-stream"}
            reply = http.post(f"{server.url}/mcp", json=ping, headers=headers)
            assert reply.status_code == status
            assert reply.headers.get("access-control-allow-origin") == (origin if status == 200 else None)
        assert (
            "Mcp-Session-Id"
            in http.get(server.url, headers={"Origin": server.url}).headers["access-control-expose-headers"]
        )
        assert "Another tracker" in tabloop("tracker", "--port", 0, "--file", file, status=1).stderr


def test_another_address_needs_a_token_and_a_token_guards_every_route(tmp_path):
    file = tmp_path / "issues.json"
    assert "TABLOOP_TRACKER_TOKEN" in tabloop("tracker", "--host", "0.0.0.0", "--file", file, status=1).stderr
    with tracker(file, TABLOOP_TRACKER_TOKEN=TOKEN) as server, httpx2.Client(base_url=server.url) as http:
        wrong = {"Authorization": "Bearer wrong"}
        assert {http.get(path, headers=wrong).status_code for path in ("/", "/health", "/mcp")} == {401}
        assert http.get("/health", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
        assert http.get("/", auth=("anyone", TOKEN)).status_code == 200
        asked = {
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "mcp-protocol-version",
        }
        preflight = http.options("/mcp", headers={"Origin": "http://localhost:28417", **asked})
        assert preflight.headers["access-control-allow-headers"] == "mcp-protocol-version"


@pytest.mark.parametrize(("claimed", "freed"), [("in_progress", "created"), ("in_review", "completed")])
async def test_the_claim_of_a_dead_worker_goes_back_to_the_queue(tmp_path, claimed, freed):
    with tracker(
        file := issues_file(tmp_path, [stored_issue("one", status=claimed)]), "--claim-seconds", "0.2"
    ):
        async with asyncio.timeout(60):
            while (issue := issues_in(file)[0])["status"] == claimed:
                await asyncio.sleep(0.05)
    assert (issue["status"], issue["history"][-1]["agent"]) == (freed, "tracker")
