"""Runs of storage format 1, as format 2.

Format 1 kept only the latest state of a run's files, beside its log. That state goes into the last event,
which is marked `migrated`: the files cannot be had as they were before it.
"""

import base64
import json
import re
from collections.abc import Mapping
from typing import Any

from tabloop.forges.base import blob_sha
from tabloop.tools.base import whole_file

_START_DEFAULTS: dict[str, Any] = {
    "allow": [],
    "instructions": "",
    "own_tools": None,
    "offered": None,
    "saved_toolboxes": True,
    "memory": None,
    "keys_sent": {},
    "base": None,
    "system": None,
}
_KINDS = {"file": "staged", "seen": "merge_bases", "shown": "conflict_sides"}
_BY_THE_USER = "The user "


def from_format_1(events: list[dict[str, Any]], staged: Mapping[str, bytes]) -> dict[str, bytes]:
    """Change `events` in place, given the run's `staged` records. Gives the content they name, by SHA."""
    content: dict[str, bytes] = {}
    params = {
        event["data"]["id"]: event["data"]["params"] for event in events if event["type"] == "tool_start"
    }
    for event in events:
        event["v"], data = 2, event["data"]
        match event["type"]:
            case "run_start":
                event["data"] = _START_DEFAULTS | data | {"title": _title(data["goal"])}
            case "approval":
                data["scope"] = []
            case "notice" if data["kind"] == "info" and data["text"].startswith(_BY_THE_USER):
                data["action"] = data["text"].removeprefix(_BY_THE_USER).removesuffix(".")
            case "tool_result" if "images" in data["details"]:
                data["images"] = [_image(image, content) for image in data["details"]["images"]]
            case "tool_result" if data["name"] in ("fs_read", "fs_write") and not data["is_error"]:
                # Only a text that is a whole file has that file's SHA.
                is_read = data["name"] == "fs_read"
                text = data["content"] if is_read else params[data["id"]]["content"]
                data["seen"] = whole_file(text.encode(errors="replace"), "read" if is_read else "written")
    files: dict[str, dict[str, Any]] = {}
    for key, record in staged.items():
        kind, _, path = key.partition("/")
        header, _, blob = record.partition(b"\n")
        value = json.loads(header)
        if kind == "file":
            base, entry, message = value
            value = {"base": base, "entry": entry, "messages": [message], "moved_from": None}
            content |= {entry[1]: blob} if entry else {}
        files.setdefault(_KINDS[kind], {})[path] = value
    changes = files.get("staged", {})
    deleted = {
        each["base"][1][1]: path for path, each in changes.items() if each["base"][1] and not each["entry"]
    }
    for path, change in changes.items():
        if change["entry"] and not change["base"][1]:  # Format 1 had a move as a new file and a deleted one.
            change["moved_from"] = deleted.pop(change["entry"][1], None)
        # Format 1 noted the committed version behind a file that was written, and format 2 what was written.
        if files.get("merge_bases", {}).get(path) == change["base"]:
            files["merge_bases"][path] = [change["base"][0], change["entry"]]
    events[-1] |= {"files": files, "migrated": True}
    return content


def summary_from_format_1(summary: dict[str, Any]) -> dict[str, Any]:
    return summary | {"title": _title(summary["goal"]), "committing": False}


def _title(goal: str) -> str | None:
    """The number and title of the issue that a goal quotes."""
    found = re.search(r"^<issue author=.*>\n(#\d+: .*)", goal, re.MULTILINE)
    return found[1] if found else None


def _image(image: dict[str, str], content: dict[str, bytes]) -> dict[str, str]:
    data = base64.b64decode(image["base64"])
    content[sha := blob_sha(data)] = data
    return {"name": image["path"], "mime": image["mime"], "sha": sha}
