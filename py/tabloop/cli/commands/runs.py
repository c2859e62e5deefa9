"""List past runs, newest first; or export or delete one."""

import argparse
import json
from datetime import datetime
from typing import Any

from tabloop.cli.progress import printable, say
from tabloop.errors import NotFound
from tabloop.hosts import current_host
from tabloop.hosts.secrets import redact
from tabloop.loop import export
from tabloop.loop.log import RunLog, delete_run, list_runs


def configure(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--export", metavar="ID", help="print this run as Markdown")
    action.add_argument("--delete", metavar="ID", help="delete this run and its uncommitted changes")
    parser.add_argument("--json", action="store_true", help="print JSON: one run a line, or the export")


async def main(args: argparse.Namespace) -> int:
    store = current_host().store
    if args.export:
        log = RunLog(store, args.export)
        await log.load()
        print(redact(export.as_json(log)) if args.json else printable(export.as_markdown(log)), end="")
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


def _row(run: dict[str, Any]) -> str:
    place = run["place"] or {}
    where = f"{place['owner']}/{place['repo']}" if "owner" in place else place.get("path", "-")
    staged = f" ({run['staged']} uncommitted)" if run["staged"] else ""
    goal = " ".join(run["goal"].split())[:70]
    updated = datetime.fromtimestamp(run["updated"])
    return f"{run['id']}  {updated:%Y-%m-%d %H:%M}  {run['status']:<7}  {where}  {goal}{staged}"
