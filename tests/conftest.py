"""Shared set-up. Every module in tests/fixtures is a plugin, so its fixtures are there for all tests."""

import os
from pathlib import Path

import pytest
from hypothesis.internal.conjecture import providers

from tabloop.agents import get_registry
from tabloop.hosts import current_host, retry

pytest_plugins = [
    f"tests.fixtures.{path.stem}" for path in sorted(Path(__file__).parent.glob("fixtures/*.py"))
]


@pytest.fixture(autouse=True)
def private_host(tmp_path_factory, monkeypatch, request):
    """No test sees the developer's keys, settings or runs, and retries do not make anyone wait."""
    for name in list(os.environ):
        if name.startswith(("TABLOOP_", "GITHUB_")) or name.endswith(("_API_KEY", "_BASE_URL")):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    for kind in ("CONFIG", "DATA", "STATE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))
    if not request.node.get_closest_marker("live"):  # A real service needs its pauses.
        monkeypatch.setattr(retry, "FIRST_DELAY_SECONDS", 0.001)
    current_host.cache_clear()
    get_registry.cache_clear()


@pytest.fixture(autouse=True)
def same_examples_in_any_process(monkeypatch):
    """Hypothesis also draws the numbers that it finds in imported modules, which differ between workers."""
    monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


def _fail_skip_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skip fails in CI: {report.longrepr}"
    return report
