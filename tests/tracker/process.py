"""A real tracker process, and the official SDK's client for it."""

import json
import os
import subprocess
import uuid
from contextlib import contextmanager

from tests.cli.terminal import TABLOOP
from tests.support import free_port, running


@contextmanager
def tracker(file, *flags, **env):
    """Yields the process, with its `.url`."""
    port = free_port()
    env = os.environ | {"PORT": str(port), "ISSUES_FILE": str(file)} | env
    with running([*TABLOOP, "tracker", *flags], port, env=env, stdout=subprocess.DEVNULL) as process:
        process.url = f"http://127.0.0.1:{port}"
        yield process


async def call(client, tool, **arguments):
    """The tool's JSON, or its plain message."""
    result = await client.call_tool(tool, arguments)
    [block] = result.content
    if result.is_error:
        raise Refused(block.text)
    return json.loads(block.text) if block.text.startswith("{") else block.text


class Refused(Exception):
    pass


def stored_issue(title, **fields):
    stamp = "2026-01-31T09:30:00.000Z"
    return {
        "id": str(uuid.uuid4()),
        "title": title,
        "description": f"What {title} is about.",
        "classification": "bug",
        "createdAt": stamp,
        "modifiedAt": stamp,
        "status": "created",
        "history": [{"timestamp": stamp, "agent": "filer", "action": "Issue created"}],
        "comments": [],
    } | fields


def issues_file(folder, issues, **other_fields):
    file = folder / "issues.json"
    file.write_text(json.dumps({"issues": issues, **other_fields}))
    return file


def issues_in(file):
    return json.loads(file.read_bytes())["issues"]
