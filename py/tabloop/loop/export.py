"""A run as a file to keep or share."""

import base64
import json
import re

from tabloop.hosts.store import FORMAT_VERSION
from tabloop.loop.events import Event, TotalsData
from tabloop.loop.log import RunLog


def as_json(log: RunLog) -> str:
    """The events, and in base64 the images that they name. Files' content is left out."""
    images = {sha: base64.b64encode(data).decode() for sha, data in log.images.items()}
    whole = {"v": FORMAT_VERSION, "run": log.id, "events": log.events, "images": images}
    return json.dumps(whole, indent=1, default=str) + "\n"


def as_markdown(log: RunLog) -> str:
    blocks = [f"<!-- tabloop export, format {FORMAT_VERSION} -->\n# Run {log.id}"]
    for event in log.events:
        if block := _block(event):
            blocks.append(re.sub(r"(?m)^", "> ", block) if event.parent else block)
    return "\n\n".join(blocks) + "\n"


def describe_totals(totals: TotalsData) -> str:
    cost = "cost unknown" if totals["cost"] is None else f"${totals['cost']:.4f}"
    steps = f"{totals['steps']} step{'' if totals['steps'] == 1 else 's'}"
    return (
        f"{steps}, {totals['input']:,} tokens in, {totals['output']:,} out, {cost}, {totals['seconds']:.1f} s"
    )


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
            return _fenced(f"{event.data['name']} {params}")
        case "tool_result":
            return _fenced(event.data["content"])
        case "approval" if (approval := event.data)["decision"]:
            return f"Approval for {approval['name']}: {approval['decision']}. {approval['reason']}".strip()
        case "commit":
            commit = event.data
            return f"Committed {commit['sha'][:7]} to {commit['branch']}:\n\n{_fenced(commit['message'])}"
        case "compaction":
            return f"Earlier steps were summarised:\n\n{_fenced(event.data['summary'])}"
        case "notice":
            return event.data["text"]
        case "run_end":
            end = event.data
            cause = f" {end['error']['message']}" if end["error"] else ""
            return f"**{end['status'].capitalize()}**: {describe_totals(end['totals'])}.{cause}"
    return ""


def _fenced(text: str) -> str:
    fence = "`" * max([2, *map(len, re.findall(r"`+", text))]) + "`"
    return f"{fence}\n{text}\n{fence}"
