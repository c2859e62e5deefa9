"""Imports what pytest would import during any run."""

from importlib import import_module

from _pytest.config import default_plugins

_ON_USE = ("pdb", "runpy", "site", "unittest", "encodings.utf_8_sig")

for name in ("pytest", *_ON_USE, *(f"_pytest.{plugin}" for plugin in default_plugins)):
    import_module(name)
