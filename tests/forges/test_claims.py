import asyncio

import pytest

from tabloop.errors import Busy
from tabloop.forges import open_collaboration


@pytest.fixture(params=["github", "gitea", "gogs"])
def place(request):
    """The config of a repository that has an issue 1."""
    server = request.getfixturevalue(request.param)
    repo = server if request.param == "gogs" else server.create_repo({"a": "1"})
    repo.add_issue("Title")
    yield repo.config("bot")
    if request.param != "gogs":
        assert list(repo.branches()) == ["main"]


async def race(config, holders):
    results = await asyncio.gather(
        *(open_collaboration(config).claims.take(1, h) for h in holders), return_exceptions=True
    )
    [winner] = [result for result in results if not isinstance(result, Busy)]
    return winner.holder


async def test_one_rival_wins_a_free_claim_and_one_an_expired_claim_and_nothing_is_left(network, place):
    collaboration = open_collaboration(place)
    first = await race(place, "abc")
    await collaboration.claims.take(1, first, seconds=-1)
    second = await race(place, "def")

    await collaboration.claims.release(1, first)
    with pytest.raises(Busy, match=r"issue #1.*expire at 20\d\d-.* UTC"):
        await collaboration.claims.take(1, first)
    await collaboration.claims.release(1, second)
    assert await collaboration.comments(1) == []


async def test_on_gitea_a_claim_is_seen_before_the_list_of_branches_has_it(gitea):
    repo = gitea.create_repo({"a": "1"})
    # Gitea lists a branch once its own hook has run, which this one holds up.
    hook = repo.path / "hooks/post-receive.d/delay"
    hook.write_text("#!/bin/sh\nsleep 2\n")
    hook.chmod(0o755)
    assert await race(repo.config("bot"), "ab") in "ab"


async def test_lost_replies_neither_lose_a_claim_nor_leave_one(network, place):
    collaboration = open_collaboration(place)
    network.lose_next_reply("POST", "/git/refs|/contents|/comments")
    claim = await collaboration.claims.take(1, "run", seconds=60)
    assert (await collaboration.claims.take(1, "run", seconds=600)).expires > claim.expires
    network.lose_next_reply("DELETE", "")
    await collaboration.claims.release(1, "run")
    assert await collaboration.comments(1) == []
