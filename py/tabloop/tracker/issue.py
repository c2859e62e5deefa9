"""What an issue is. Issues stay the plain JSON they were read as, so that unknown fields are kept."""

from datetime import UTC, datetime
from typing import Any, Literal, get_args

TrackerIssue = dict[str, Any]
Classification = Literal["bug", "improvement", "feature"]
TrackerStatus = Literal["created", "in_progress", "completed", "in_review", "closed", "rejected"]

CLASSIFICATIONS: tuple[Classification, ...] = get_args(Classification)
STATUSES: tuple[TrackerStatus, ...] = get_args(TrackerStatus)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def seconds(timestamp: str) -> float:
    moment = datetime.fromisoformat(timestamp)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def flaw(issue: Any) -> str | None:
    """Why a stored value is not a valid issue, or None if it is one."""
    if not isinstance(issue, dict):
        return "it is not an object"
    for name in ("id", "title", "description", "createdAt", "modifiedAt"):
        if not isinstance(issue.get(name), str):
            return f"it has no text for {name}"
    for name, allowed in (("status", STATUSES), ("classification", CLASSIFICATIONS)):
        if issue.get(name) not in allowed:
            return f"its {name} is {issue.get(name)!r}, not one of {', '.join(allowed)}"
    for name in ("history", "comments"):
        if not (isinstance(issue.get(name), list) and all(isinstance(entry, dict) for entry in issue[name])):
            return f"its {name} is not a list of objects"
    for name in ("createdAt", "modifiedAt"):
        try:
            seconds(issue[name])
        except ValueError:
            return f"its {name} is {issue[name]!r}, not a time such as 2026-01-31T09:30:00.000Z"
    return None
