"""The runs in a store, without opening any: listing, naming, locking and deleting them."""

import json
from typing import Any

from tabloop.errors import NotFound, StorageError
from tabloop.hosts.secrets import redact
from tabloop.hosts.store import FORMAT_VERSION, Store, is_locked, newer_format
from tabloop.loop.state import Totals, split_command
from tabloop.text import well_formed

MAX_NAME_CHARS = 120

_UNREADABLE: dict[str, Any] = {
    "status": "failed",
    "started": 0,
    "updated": 0,
    "title": None,
    "committing": False,
    "place": None,
    "staged": 0,
    "totals": Totals().as_json(),
}


async def list_runs(store: Store) -> list[dict[str, Any]]:
    """Newest first. A run's `name` is the one that the user gave it, if any."""
    runs, names = [], await store.scan("names/")
    for key, text in (await store.scan("runs/")).items():
        run_id = key.removeprefix("runs/")
        try:
            run = decode_stored(text, run_id)
        except StorageError as error:  # One unreadable run must not hide the others.
            run = _UNREADABLE | {"id": run_id, "goal": str(error)}
        if run["status"] == "running" and not await is_held(store, run_id):
            run["status"] = "stopped"
        if run.get("v") == 1:
            from tabloop.loop.migrate import summary_from_format_1

            run = summary_from_format_1(run)
        runs.append(run | {"name": names.get(f"names/{run_id}", b"").decode() or None})
    return sorted(runs, key=lambda run: -run["started"])


def title_of(run: dict[str, Any]) -> str:
    """What a list calls one of `list_runs`."""
    return str(run["name"] or run["title"] or split_command(run["goal"])[1])


async def run_name(store: Store, run_id: str) -> str | None:
    [name] = await store.get([f"names/{run_id}"])
    return name.decode() if name else None


async def rename_run(store: Store, run_id: str, name: str) -> None:
    """It works while someone holds the run. With an empty name, the run is called as it was at first."""
    if await store.get([f"runs/{run_id}"]) == [None]:
        raise missing_run(run_id)
    await store.write({f"names/{run_id}": stored_name(name)})


def stored_name(text: str) -> bytes | None:
    """One short line, with keys hidden."""
    return " ".join(well_formed(redact(text)).split())[:MAX_NAME_CHARS].encode() or None


async def is_held(store: Store, run_id: str) -> bool:
    """Whether any tab or process is working on the run now."""
    return await is_locked(store, lock_name(run_id))


async def delete_run(store: Store, run_id: str) -> None:
    async with store.lock(lock_name(run_id)):
        # The summary goes last, so that a deletion cut short stays in the list and can be repeated.
        for kind in ("events", "content", "staged"):  # Format 1 kept files under the last.
            await store.drop(f"{kind}/{run_id}/")
        await store.write({f"{kind}/{run_id}": None for kind in ("said", "names", "runs")})


def lock_name(run_id: str) -> str:
    return f"run {run_id}"


def missing_run(run_id: str) -> NotFound:
    return NotFound(f"There is no run {run_id} here. Take an id from the list of past runs.")


def damaged_run(run_id: str) -> StorageError:
    return StorageError(f"Run {run_id} is damaged and cannot be opened. Delete it to go on.")


def decode_stored(text: bytes, run_id: str) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(text)
        version = record["v"]
    except (ValueError, KeyError, TypeError):
        raise damaged_run(run_id) from None
    if version > FORMAT_VERSION:
        raise newer_format(f"Run {run_id}", version)
    return record
