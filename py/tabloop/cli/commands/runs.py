"""List past runs, newest first; or export, import or delete one."""

import argparse
import json
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Any

from tabloop.cli.progress import printable, say
from tabloop.cli.settings import load_settings
from tabloop.errors import NotFound, TabloopError
from tabloop.fs import open_file_system
from tabloop.hosts import current_host
from tabloop.hosts.secrets import redact
from tabloop.loop import export
from tabloop.loop.agent import AgentLoop
from tabloop.loop.catalog import delete_run, list_runs
from tabloop.loop.log import RunLog


def configure(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--export", metavar="ID", help="print this run as Markdown")
    action.add_argument("--import", dest="file", metavar="FILE", help="store a JSON export as a new run")
    action.add_argument("--delete", metavar="ID", help="delete this run and its uncommitted changes")
    parser.add_argument(
        "--dir", metavar="FOLDER", help="with --import: the folder that the run is to work in"
    )
    parser.add_argument("--json", action="store_true", help="print JSON: one run a line, or the export")


async def main(args: argparse.Namespace) -> int:
    store = current_host().store
    if args.dir and not args.file:
        raise TabloopError("--dir says where an imported run works. Give it with --import.")
    if args.file:
        return await _import(args.file, args.dir)
    if args.export:
        log = RunLog(store, args.export)
        await log.load()
        print(
            redact(await export.with_history(log)) if args.json else printable(export.as_markdown(log)),
            end="",
        )
        return 0
    runs = await list_runs(store)
    if args.delete:
        if all(run["id"] != args.delete for run in runs):
            raise NotFound(f"There is no run {args.delete}. `tabloop runs` lists the ids.")
        await delete_run(store, args.delete)
        return 0
    for run in runs:
        print(redact(json.dumps(run)) if args.json else printable(_row(run)))
    if not runs:
        say('No runs yet. Start one with: tabloop run "GOAL" --dir .')
    return 0


async def _import(file: str, folder: str | None) -> int:
    try:
        source = Path(file).read_bytes()
    except OSError as error:
        raise TabloopError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    load_settings(None, None)
    fs = open_file_system({"forge": "folder", "path": folder}) if folder else None
    log = RunLog(current_host().store, await AgentLoop.import_run(source, fs=fs))
    await log.load()
    for warning in takewhile(lambda event: event.data.get("kind") == "warning", reversed(log.events)):
        say(str(warning.data.get("text")), "yellow")
    say(f"Imported. Go on with: tabloop resume {log.id}", "dim")
    print(log.id)
    return 0


def _row(run: dict[str, Any]) -> str:
    place = run["place"] or {}
    where = f"{place['owner']}/{place['repo']}" if "owner" in place else place.get("path", "-")
    staged = f" ({run['staged']} uncommitted)" if run["staged"] else ""
    goal = run["name"] or " ".join((run.get("title") or run["goal"]).removeprefix("/plan ").split())[:70]
    copy = f" ({run['origin']['how']})" if run.get("origin") else ""
    updated = datetime.fromtimestamp(run["updated"])
    return f"{run['id']}  {updated:%Y-%m-%d %H:%M}  {run['status']:<7}  {where}  {goal}{copy}{staged}"
