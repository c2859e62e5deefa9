"""A run as a file to keep or share."""

import base64
import json
import re
from collections.abc import Mapping

from tabloop.fs.paths import is_secret
from tabloop.hosts.secrets import redact
from tabloop.hosts.store import FORMAT_VERSION
from tabloop.loop.events import Event, TotalsData
from tabloop.loop.log import RunLog, file_versions
from tabloop.text import fenced


def as_json(log: RunLog, files: Mapping[str, bytes] | None = None) -> str:
    """The events and, in base64 by SHA, the images and the staged files. importing.py reads it.

    `files` is the content to choose from, if there is more than the log has in memory. Left out are files
    that hold a saved key, and files of secrets unless they are staged now.
    """
    files = log.staged_content() if files is None else files
    staged = {
        each["entry"][1] for each in log.state.files.get("staged", {}).values() if each and each["entry"]
    }
    wanted = staged | {entry.sha for path, entry in file_versions(log.events) if not is_secret(path)}
    kept = {sha: files[sha] for sha in sorted(wanted & files.keys()) if not _holds_a_key(files[sha])}
    whole = {
        "v": FORMAT_VERSION,
        "run": log.id,
        "name": log.name,
        "events": log.events,
        "images": _in_base64(log.images),
        "files": _in_base64(kept),
        "left_out": sorted(staged - kept.keys()),
    }
    return json.dumps(whole, indent=1, default=str) + "\n"


async def with_history(log: RunLog) -> str:
    """As `as_json`, and with the files' earlier versions, so that an imported run can be rewound."""
    versions = {entry.sha: entry for _, entry in file_versions(log.events)}
    files = await log.content(list(versions))
    if (log.start["place"] or {}).get("forge") == "workspace":
        from tabloop.forges.workspace import WorkspaceForge

        # Another browser's workspace may never have had the versions that the changes were made to.
        async for batch in WorkspaceForge(log.store).blobs("", versions):
            files |= {sha: data for sha, data in batch.items() if isinstance(data, bytes)}
    return as_json(log, files)


def as_markdown(log: RunLog) -> str:
    blocks = [f"<!-- tabloop export, format {FORMAT_VERSION} -->\n# {log.name or f'Run {log.id}'}"]
    for event in log.events:
        if block := _block(event):
            blocks.append(re.sub(r"(?m)^", "> ", block) if event.parent else block)
    return "\n\n".join(blocks) + "\n"


def describe_totals(totals: TotalsData) -> str:
    steps = f"{totals['steps']} step{'' if totals['steps'] == 1 else 's'}"
    spent = describe_spending(totals["input"], totals["output"], totals["cost"])
    return f"{steps}, {spent}, {totals['seconds']:.1f} s"


def describe_spending(read: int, written: int, cost: float | None) -> str:
    return f"{read:,} tokens in, {written:,} out, {'cost unknown' if cost is None else f'${cost:.4f}'}"


def _block(event: Event) -> str:
    match event.type:
        case "user_message":
            return f"## {'Task' if event.parent else 'User'}\n\n{event.data['text']}"
        case "model_reply":
            reply = event.data
            heading = f"### Step {reply['step']}" + (", stopped" if reply.get("stopped") else "")
            return "\n\n".join(filter(None, [heading, reply["thought"], reply["text"]]))
        case "tool_start":
            params = json.dumps(event.data["params"], indent=1, ensure_ascii=False)
            return fenced(f"{event.data['name']} {params}")
        case "tool_result":
            return fenced(event.data["content"])
        case "approval" if (approval := event.data)["decision"]:
            return f"Approval for {approval['name']}: {approval['decision']}. {approval['reason']}".strip()
        case "commit":
            commit = event.data
            return f"Committed {commit['sha'][:7]} to {commit['branch']}:\n\n{fenced(commit['message'])}"
        case "compaction":
            return f"Earlier steps were summarised:\n\n{fenced(event.data['summary'])}"
        case "notice":
            return event.data["text"]
        case "run_end":
            end = event.data
            cause = f" {end['error']['message']}" if end["error"] else ""
            return f"**{end['status'].capitalize()}**: {describe_totals(end['totals'])}.{cause}"
    return ""


def _holds_a_key(data: bytes) -> bool:
    text = data.replace(b"\0", b"").decode("latin-1")  # Keys are ASCII, so this finds them in UTF-16 too.
    return redact(text) != text


def _in_base64(content: Mapping[str, bytes]) -> dict[str, str]:
    return {sha: base64.b64encode(data).decode() for sha, data in content.items()}
