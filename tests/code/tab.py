"""Playing a scenario inside a page."""

from tests.chromium import python
from tests.code.probes import IN_A_WORKER
from tests.support import ROOT

CLOCK = (ROOT / "tests/clock.py").read_text()
SCENARIO = (ROOT / "tests/code/scenario.py").read_text().replace("from tests.clock import held_limit", CLOCK)


def play_in(page, *args, **options):
    return python(page, f"{SCENARIO}\nawait play(*{args!r}, **{options!r})")


def readable_beside_the_keys(page, url):
    """What the probe can read in the app's own worker."""
    return python(page, f"from pyodide.code import run_js\nawait run_js({IN_A_WORKER!r})({url!r})")


def assert_pytest_runs(page):
    run = play_in(page, {"test_a.py": "def test_a():\n    open('made', 'w').close()\n"}, [["run_tests", {}]])
    assert "1 passed" in run["results"][0]
    assert run["changes"] == {"made": "added"}
