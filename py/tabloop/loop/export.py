"""A run as a file to keep or share."""

import json
import re

from tabloop.hosts.store import FORMAT_VERSION
from tabloop.loop.events import Event
from tabloop.loop.log import RunLog


def as_json(log: RunLog) -> str:
    return (
        json.dumps({"v": FORMAT_VERSION, "run": log.id, "events": log.events}, indent=1, default=str) + "\n"
    )


def as_markdown(log: RunLog) -> str:
    blocks = [f"<!-- tabloop export, format {FORMAT_VERSION} -->\n# Run {log.id}"]
    for event in log.events:
        if block := _block(event):
            blocks.append(re.sub(r"(?m)^", "> ", block) if event.parent else block)
    return "\n\n".join(blocks) + "\n"


def describe_totals(totals: dict[str, float | None]) -> str:
    cost = "cost unknown" if totals["cost"] is None else f"${totals['cost']:.4f}"
    steps = f"{totals['steps']} step{'' if totals['steps'] == 1 else 's'}"
    return (
        f"{steps}, {totals['input']:,} tokens in, {totals['output']:,} out, {cost}, {totals['seconds']:.1f} s"
    )


def _block(event: Event) -> str:
    data = event.data
    match event.type:
        case "user_message":
            return f"## {'Task' if event.parent else 'User'}\n\n{data['text']}"
        case "model_reply":
            return "\n\n".join(filter(None, [f"### Step {data['step']}", data["thought"], data["text"]]))
        case "tool_start":
            return _fenced(f"{data['name']} {json.dumps(data['params'], indent=1, ensure_ascii=False)}")
        case "tool_result":
            return _fenced(data["content"])
        case "approval" if data["decision"]:
            return f"Approval for {data['name']}: {data['decision']}. {data['reason']}".strip()
        case "commit":
            return f"Committed {data['sha'][:7]} to {data['branch']}:\n\n{_fenced(data['message'])}"
        case "compaction":
            return f"Earlier steps were summarised:\n\n{_fenced(data['summary'])}"
        case "notice":
            return str(data["text"])
        case "run_end":
            cause = f" {data['error']['message']}" if data["error"] else ""
            return f"**{data['status'].capitalize()}**: {describe_totals(data['totals'])}.{cause}"
    return ""


def _fenced(text: str) -> str:
    fence = "`" * max([2, *map(len, re.findall(r"`+", text))]) + "`"
    return f"{fence}\n{text}\n{fence}"
