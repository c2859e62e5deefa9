"""Playing a scenario inside a page."""

from pathlib import Path

from tests.chromium import python

SCENARIO = Path(__file__).with_name("scenario.py").read_text()


def play_in(page, *args, **options):
    return python(page, f"{SCENARIO}\nawait play(*{args!r}, **{options!r})")


def use_index(page, index):
    python(page, f"import micropip\nmicropip.set_index_urls({index.url!r})")


def assert_pytest_runs(page):
    run = play_in(page, {"test_a.py": "def test_a():\n    open('made', 'w').close()\n"}, [["run_tests", {}]])
    assert "1 passed" in run["results"][0]
    assert run["changes"] == {"made": "added"}
