"""What one change costs the tracker, beside a bare write of the same bytes."""

import asyncio
import os
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.report import Row, growth
from tabloop.tracker.datafile import DataFile
from tabloop.tracker.queue import IssueQueue
from tests.tracker.process import issues_file, stored_issue

CLIENTS = 50


def tracker_changes() -> list[Row]:
    small, large = (asyncio.run(_costs(size)) for size in (1000, 10_000))
    return [
        Row("Tracker: a claim among 1,000 issues (writing the file with fsync)", small[0], small[2], "ms"),
        Row("Tracker: a claim among 10,000 issues (the same)", large[0], large[2], "ms"),
        Row(f"Tracker: each of {CLIENTS} claims at once, among 10,000 (one alone)", large[1], large[0], "ms"),
        growth("Tracker: a claim among 10,000 issues", large[0], small[0], "ms"),
    ]


async def _costs(size: int) -> tuple[float, ...]:
    """Milliseconds for a change alone, for one of many, and for the bare write."""
    with TemporaryDirectory() as folder:
        file = issues_file(Path(folder), [stored_issue(str(number)) for number in range(size)])
        queue, rounds = IssueQueue(DataFile(file)), []
        for _ in range(15):
            began = time.perf_counter()
            await queue.claim("in_progress", "alone")
            alone = time.perf_counter()
            await asyncio.gather(*(queue.claim("in_progress", "many") for _ in range(CLIENTS)))
            together = time.perf_counter()
            rounds.append((alone - began, (together - alone) / CLIENTS, _bare_write(file)))
        return tuple(median(times) * 1000 for times in zip(*rounds, strict=True))


def _bare_write(file: Path) -> float:
    data, began = file.read_bytes(), time.perf_counter()
    with file.with_suffix(".copy").open("wb") as copy:
        copy.write(data)
        copy.flush()
        os.fsync(copy.fileno())
    return time.perf_counter() - began
