"""What earlier releases stored still opens, whole. The samples are never regenerated."""

import json
import sqlite3
from contextlib import closing

import pytest

from tabloop import AgentLoop
from tabloop.cli import main
from tabloop.hosts.cpython import data_folder
from tabloop.models import ScriptedModel
from tests.core.scripts import answer, results
from tests.stored_runs import STATUSES, check_run
from tests.support import ROOT

SAMPLES = ROOT / "tests/samples"


def restore(sample):
    data_folder().mkdir(parents=True)
    with closing(sqlite3.connect(data_folder() / "tabloop.sqlite3")) as database:
        database.executescript((SAMPLES / sample).read_text())


async def test_a_run_of_format_1_that_was_waiting_for_approval_goes_on_and_commits():
    restore("sqlite-1.sql")
    model = ScriptedModel([answer()])
    agent = await AgentLoop.resume("sample", model=model, approve=lambda call: False)
    assert agent.status == "waiting"
    assert [(change.path, change.status) for change in await agent.changes()] == [
        ("a.txt", "modified"),
        ("old.txt", "deleted"),
    ]
    await agent.run()
    await agent.commit()
    assert model.prompts[0].messages[0].text == "Tidy up"
    assert "denied" in results(agent)[-1]
    assert (await agent.fs.paths(), (await agent.fs.read_file("a.txt")).content) == (
        ["a.txt"],
        "é\r\ntwo\r\n",
    )


def test_a_run_of_format_1_exports_all_that_it_did(capsys):
    restore("sqlite-1.sql")
    assert main(["runs", "--export", "sample", "--json"]) == 0
    now, then = json.loads(capsys.readouterr().out), json.loads((SAMPLES / "export-1.json").read_text())
    assert (now["v"], now["run"]) == (2, then["run"])
    for event, old in zip(now["events"], then["events"], strict=True):
        data = {name: event["data"][name] for name in old["data"]}
        assert {name: event[name] for name in old} | {"data": data} == old | {"v": 2}


@pytest.mark.parametrize("id", STATUSES)
async def test_a_run_of_format_1_opens_whole_and_goes_on_to_one_commit(id):
    restore("sqlite-1-runs.sql")
    with closing(sqlite3.connect(data_folder() / "tabloop.sqlite3")) as database:
        rows = database.execute("SELECT value FROM entries WHERE key GLOB ? ORDER BY key", [f"events/{id}/*"])
        stored = [json.loads(value) for [value] in rows]
    await check_run(id, stored)


def test_the_runs_of_format_1_are_listed_with_their_status(capsys):
    restore("sqlite-1-runs.sql")
    assert main(["runs", "--json"]) == 0
    runs = map(json.loads, capsys.readouterr().out.splitlines())
    assert {run["id"]: run["status"] for run in runs} == STATUSES
