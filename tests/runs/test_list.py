"""Naming, finding and telling apart the runs in a store."""

import asyncio
import json

import pytest

from tabloop import AgentLoop, MemoryStore, NotFound
from tabloop.cli import main
from tabloop.forges.base import blob_sha
from tabloop.hosts import current_host
from tabloop.loop.catalog import delete_run, list_runs, rename_run
from tabloop.loop.log import RunLog
from tabloop.loop.run_search import search_runs
from tabloop.models import ScriptedModel
from tests.core.runs import LINES, Session, edit
from tests.core.scripts import action, answer
from tests.test_stored_formats import SAMPLES, restore


async def found(store, query):
    return dict([match async for match in search_runs(store, query)])


async def test_a_run_is_renamed_while_another_holds_it_and_keeps_that_name():
    run = Session({"a": LINES})
    await run.play()
    async with RunLog(run.store, run.agent.id).held():
        await rename_run(run.store, run.agent.id, "  The\ngreeting ")
    await run.play(edit(2, "more"))
    assert [each["name"] for each in await list_runs(run.store)] == ["The greeting"]
    await rename_run(run.store, run.agent.id, " ")
    assert [each["name"] for each in await list_runs(run.store)] == [None]
    with pytest.raises(NotFound):
        await rename_run(run.store, "deleted", "A name")


async def test_a_fork_is_known_by_the_first_message_that_only_it_has():
    run = Session({"a": LINES})
    await run.play()
    fork = await run.agent.fork(len(run.agent.log))
    fork.model = ScriptedModel([answer(), answer()])
    await fork.send("Try it in blue")
    await fork.send("And bold")
    assert [each["origin"] for each in await list_runs(run.store)] == [
        {"how": "fork", "run": run.agent.id, "first_message": "Try it in blue"},
        None,
    ]


async def test_search_reads_titles_and_what_was_said_and_follows_changes():
    store = MemoryStore()
    reply = answer("There are many reasons for it, but above all the Cafe\u0301 (v2) is closed.")
    cafe = AgentLoop("Why no coffee?", [], model=ScriptedModel([reply, answer()]), store=store, id="cafe")
    other = AgentLoop("Tea", [], model=ScriptedModel([action("closed"), answer()]), store=store, id="other")
    await cafe.run()
    await other.run()

    assert await found(store, "COFFEE") == {"cafe": ""}
    assert await found(store, "CAFÉ coffee (v2") == {"cafe": "…but above all the Café (v2) is closed."}
    assert list(await found(store, "closed")) == ["cafe"]  # A call and its result are not things said.
    assert await found(store, "biscuits") == await found(store, "coffee tea") == {}
    await cafe.send("And biscuits?")
    await rename_run(store, "other", "Biscuits")
    assert list(await found(store, "biscuits")) == ["other", "cafe"]
    for id in ("cafe", "other"):
        await delete_run(store, id)
    assert await store.scan("") == {}


def test_the_terminal_imports_and_shows_names(capsys):
    restore("sqlite-1.sql")
    assert main(["runs", "--import", str(SAMPLES / "export-1.json")]) == 0
    out, err = capsys.readouterr()
    assert "uncommitted changes are not here" in " ".join(err.split())
    asyncio.run(rename_run(current_host().store, "sample", "Spring cleaning"))
    assert main(["runs"]) == 0
    copy, original = capsys.readouterr().out.splitlines()
    assert copy.startswith(out.strip()) and copy.endswith("Tidy up (import)")
    assert original.endswith("Spring cleaning (2 uncommitted)")
    assert main(["runs", "--export", "sample", "--json"]) == 0
    assert blob_sha("é\r\ntwo\r\n".encode()) in json.loads(capsys.readouterr().out)["files"]
