import sys
from pathlib import Path

import pytest

from tabloop.hosts.cpython.store import SqliteStore
from tabloop.loop.catalog import list_runs
from tabloop.loop.log import RunLog
from tests.cli.terminal import started, tabloop
from tests.core.scripts import action
from tests.crashes.scenario import BRANCH, Scenario, Tripwire
from tests.support import serving

OPEN_A_PULL_REQUEST = f"p\n{BRANCH}\n"


@pytest.mark.timeout(3600)
async def test_a_process_killed_at_any_point_resumes_to_the_same_result(github, model_server, tmp_path):
    async def attempt(kill_at):
        scenario.begin(kill_at)
        home = tmp_path / str(kill_at)
        env = scenario.repo.environment() | model_server.environment() | {"XDG_DATA_HOME": str(home)}
        store = SqliteStore(home / "tabloop" / "tabloop.sqlite3")
        options = {"typed": OPEN_A_PULL_REQUEST, "env": env}
        run = ("run", "Tidy up", "--repo", scenario.repo.name, "--allow", "run_python")
        victim = (sys.executable, str(Path(__file__).with_name("victim.py")), tripwire.url)
        if kill_at is None:
            tabloop(*run, command=victim, **options)
        else:
            with started(*run, command=victim, **options):
                assert scenario.tripped.wait(60)
            scenario.killed()
            runs = await list_runs(store)
            tabloop(*(("resume", runs[0]["id"], "--allow", "run_python") if runs else run), **options)
        [summary] = await list_runs(store)
        log = RunLog(store, summary["id"])
        await log.load()
        scenario.check(log.events)

    with serving(Tripwire) as tripwire:
        code = f"import urllib.request; urllib.request.urlopen('{tripwire.url}/effect')"
        scenario = Scenario(github, model_server, tripwire, action("run_python", code=code))
        await attempt(None)
        for point in scenario.chosen_points(drawn=4):
            await attempt(point)
