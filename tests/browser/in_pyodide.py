"""What tests/core has in place of conftest.py and pytest-asyncio when it runs in a tab."""

import inspect

import pytest
from pyodide.ffi import run_sync

from tabloop.hosts import current_host, retry


@pytest.fixture(autouse=True)
def private_host(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_DELAY_SECONDS", 0.001)
    current_host.cache_clear()
    run_sync(current_host().store.drop(""))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    run_sync(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
    return True
