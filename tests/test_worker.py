"""The page's operations on CPython, where a test plays the page."""

from importlib import import_module

import pytest

from tabloop import TabloopError
from tabloop.worker.dispatch import perform
from tabloop.worker.exposed import OPERATIONS


class Page:
    def __init__(self):
        self.news = []

    def emit(self, value):
        self.news.append(value)

    async def ask(self, name, *args):
        raise AssertionError(name)


@pytest.mark.parametrize("module", sorted(OPERATIONS.keys() - {"python"}))
def test_every_listed_operation_exists_without_a_browser(module):
    for name in OPERATIONS[module]:
        assert callable(getattr(import_module(f"tabloop.worker.{module}"), name))


@pytest.mark.parametrize(
    ("operation", "params"),
    [
        ("files.file_system", {}),
        ("files.call", {"handle": {"config": {"forge": "workspace"}}, "method": "__init__"}),
        ("runs.call", {"handle": {}, "method": "__init__"}),
    ],
)
async def test_what_is_not_listed_is_refused(operation, params):
    with pytest.raises(TabloopError, match=r"may not call|has no method"):
        await perform(operation, params, Page())
