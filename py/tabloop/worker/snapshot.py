"""Importing this brings Python to the state that runtime/python.js keeps a snapshot of."""

import random
from importlib import import_module

import_module("tabloop.worker.bridge")
import_module("tabloop.worker.runs")
import_module("tabloop.worker.past")


def resume() -> None:
    """Renew what a snapshot must not carry from one visit to the next."""
    random.seed()
    import_module("sitecustomize").load()
