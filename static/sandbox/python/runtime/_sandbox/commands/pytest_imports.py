"""Imports what pytest would import during any run."""

from importlib import import_module

from _pytest.config import default_plugins

for name in ("pytest", "pdb", "runpy", "site", *(f"_pytest.{plugin}" for plugin in default_plugins)):
    import_module(name)
