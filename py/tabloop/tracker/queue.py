"""The queue and its allowed status changes. A change never awaits, so two callers cannot claim one issue."""

import asyncio
import time
import uuid
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from tabloop.errors import NotFound, StorageError, TabloopError
from tabloop.tracker.datafile import DataFile, encode_issue
from tabloop.tracker.issue import CLASSIFICATIONS, Classification, TrackerIssue, TrackerStatus, now, seconds

CLAIM_SECONDS = 7200

_OPEN: tuple[TrackerStatus, ...] = ("created", "in_progress", "completed", "in_review")
_ALLOWED_FROM: dict[TrackerStatus, tuple[TrackerStatus, ...]] = {
    "created": ("in_progress", "completed", "in_review"),
    "in_progress": ("created",),
    "completed": _OPEN,
    "in_review": ("completed",),
    "closed": _OPEN,
    "rejected": _OPEN,
}
_WHEN_CLAIM_EXPIRES: dict[TrackerStatus, TrackerStatus] = {"in_progress": "created", "in_review": "completed"}


class _Ticket(NamedTuple):
    """An issue's sort key, oldest first."""

    created: float
    position: int
    id: str


class IssueQueue:
    """The issues in memory, indexed by status and classification. A change is saved before it returns."""

    def __init__(self, file: DataFile, claim_seconds: float = CLAIM_SECONDS) -> None:
        self._file, self.claim_seconds, self._started = file, claim_seconds, time.time()
        self._renewed: dict[str, float] = {}
        """When each claim was last renewed. It need not be saved, since a start renews them all."""
        self._saving = asyncio.Lock()
        self._next_save: asyncio.Task[None] | None = None
        self._load()

    def __len__(self) -> int:
        return len(self._issues)

    def count(self, status: TrackerStatus) -> int:
        return sum(len(self._lines[status, kind]) for kind in CLASSIFICATIONS)

    def find(
        self, status: TrackerStatus | None = None, classification: Classification | None = None
    ) -> list[TrackerIssue]:
        """Oldest first."""
        lines = (
            line
            for (its_status, kind), line in self._lines.items()
            if status in (None, its_status) and classification in (None, kind)
        )
        return [self._issues[ticket.id] for ticket in sorted(chain.from_iterable(lines))]

    def oldest(self, status: TrackerStatus, classifications: Iterable[Classification]) -> TrackerIssue | None:
        firsts = [line[0] for kind in classifications if (line := self._lines[status, kind])]
        return self._issues[min(firsts).id] if firsts else None

    async def add(
        self, title: str, description: str, classification: Classification, agent: str
    ) -> TrackerIssue:
        stamp = now()
        issue = {
            "id": str(uuid.uuid4()),
            "title": title,
            "description": description,
            "classification": classification,
            "createdAt": stamp,
            "modifiedAt": stamp,
            "status": "created",
            "history": [{"timestamp": stamp, "agent": agent, "action": f"Created as {classification}"}],
            "comments": [],
        }
        self._put(issue)
        await self._saved()
        return issue

    async def claim(
        self, status: TrackerStatus, agent: str, classifications: Sequence[Classification] = CLASSIFICATIONS
    ) -> TrackerIssue | None:
        """Move the oldest issue that is waiting for `status` into it."""
        issue = self.oldest(_WHEN_CLAIM_EXPIRES[status], classifications)
        return issue and await self.move(issue["id"], status, agent)

    async def move(
        self, issue_id: str, status: TrackerStatus, agent: str, comment: str | None = None
    ) -> TrackerIssue:
        issue = self._move(issue_id, status, agent, comment)
        await self._saved()
        return issue

    def get(self, issue_id: str) -> TrackerIssue:
        if (issue := self._issues.get(issue_id.strip())) is None:
            raise NotFound(f"There is no issue {issue_id}. Take an id from list_issues.")
        return issue

    def renew(self, issue: TrackerIssue, agent: str) -> bool:
        """Give a claim its full time again. False if the claim is not that agent's."""
        last_agent = issue["history"][-1].get("agent") if issue["history"] else None
        if is_held := issue["status"] in _WHEN_CLAIM_EXPIRES and last_agent == agent:
            self._renewed[issue["id"]] = time.time()
        return is_held

    async def expire_claims(self) -> None:
        # Nobody could report while the tracker was down, so every claim gets the full time after a start.
        cutoff = time.time() - self.claim_seconds
        expired = [
            (issue["id"], status)
            for claimed, status in _WHEN_CLAIM_EXPIRES.items()
            for issue in self.find(claimed)
            if max(seconds(issue["modifiedAt"]), self._renewed.get(issue["id"], self._started)) < cutoff
        ]
        for issue_id, status in expired:
            self._move(
                issue_id, status, "tracker", f"The claim expired after {self.claim_seconds:g} seconds."
            )
        if expired:
            await self._saved()

    def _move(self, issue_id: str, status: TrackerStatus, agent: str, comment: str | None) -> TrackerIssue:
        before = self.get(issue_id)
        if before["status"] not in _ALLOWED_FROM[status]:
            rule = (
                f"only from {', '.join(_ALLOWED_FROM[status])}"
                if before["status"] in _OPEN
                else "that is final"
            )
            raise TabloopError(
                f"Issue {issue_id} is {before['status']}, so it cannot become {status}: {rule}."
            )
        entry = {"timestamp": now(), "agent": agent}
        issue = before | {
            "status": status,
            "modifiedAt": entry["timestamp"],
            "history": [*before["history"], entry | {"action": f"Moved from {before['status']} to {status}"}],
            "comments": before["comments"] + ([] if comment is None else [entry | {"text": comment}]),
        }
        self._put(issue)
        return issue

    def _put(self, issue: TrackerIssue) -> None:
        key = issue["id"]
        if before := self._issues.get(key):
            line = self._lines[before["status"], before["classification"]]
            del line[bisect_left(line, self._tickets[key])]
        else:
            self._tickets[key] = _Ticket(seconds(issue["createdAt"]), len(self._tickets), key)
        insort(self._lines[issue["status"], issue["classification"]], self._tickets[key])
        self._issues[key], self._encoded[key] = issue, encode_issue(issue)

    def _load(self) -> None:
        issues = self._file.read()
        self._issues: dict[str, TrackerIssue] = {}
        self._encoded: dict[str, bytes] = {}
        self._tickets: dict[str, _Ticket] = {}
        self._lines: defaultdict[tuple[str, str], list[_Ticket]] = defaultdict(list)
        for issue in issues:
            self._put(issue)

    async def _saved(self) -> None:
        """Wait until the changes so far are on disk. Those made during one save share the next."""
        self._next_save = self._next_save or asyncio.create_task(self._save())
        await asyncio.shield(self._next_save)

    async def _save(self) -> None:
        async with self._saving:
            undone = self._next_save is not asyncio.current_task()
            if undone:
                raise StorageError("The change was not made, because the save before it failed. Try again.")
            self._next_save = None
            try:
                await asyncio.to_thread(self._file.write, list(self._encoded.values()))
            except OSError as error:
                # Reload from disk, so that no issue stays claimed by a caller who got an error.
                self._next_save = None
                self._load()
                raise StorageError(
                    f"The change was not made: {self._file.path} cannot be saved ({error.strerror}). "
                    "Check its folder's permissions and the free space."
                ) from None
