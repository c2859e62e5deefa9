"""A plugin for the run of pytest after a crash. It fails the tests that crashed, without running them."""

import json
import os

import pytest

_REASONS: dict[str, str] = json.loads(os.environ["TABLOOP_LOST_TESTS"])


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if reason := _REASONS.get(item.nodeid):
        pytest.fail(f"This test crashed Python in the sandbox: {reason}", pytrace=False)
