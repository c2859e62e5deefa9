"""The host for terminals, servers and CI: httpx, SQLite and child processes."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import platformdirs

from tabloop.errors import Service
from tabloop.hosts.cpython.store import SqliteStore
from tabloop.hosts.cpython.transport import HttpxTransport
from tabloop.hosts.sandbox import Sandbox
from tabloop.hosts.secrets import register_variables


def config_folder() -> Path:
    return platformdirs.user_config_path("tabloop")


def data_folder() -> Path:
    return platformdirs.user_data_path("tabloop")


class CPythonHost:
    """The `Host` outside a browser. Its settings come from environment variables."""

    def __init__(self) -> None:
        self.environment: Mapping[str, str] = os.environ
        self.transport = HttpxTransport()
        register_variables(os.environ)

    @cached_property
    def store(self) -> SqliteStore:
        return SqliteStore(data_folder() / "tabloop.sqlite3")

    def sandbox(self) -> Sandbox:
        from tabloop.hosts.cpython.sandbox import ChildProcesses

        return ChildProcesses()

    def saved_model(self) -> dict[str, str]:
        return self._settings(
            model="TABLOOP_MODEL",
            base_url="TABLOOP_BASE_URL",
            protocol="TABLOOP_PROTOCOL",
            price="TABLOOP_PRICE",
        )

    def saved_repository(self) -> dict[str, str]:
        return self._settings(
            repo="GITHUB_REPOSITORY", auth="GITHUB_TOKEN", api_url="GITHUB_API_URL", forge="TABLOOP_FORGE"
        )

    def saved_keys(self, service: Service) -> list[dict[str, str]]:
        return []

    def _settings(self, **variables: str) -> dict[str, str]:
        values = {key: self.environment.get(name, "").strip() for key, name in variables.items()}
        return {key: value for key, value in values.items() if value}
