"""Downloading many files in concurrent batches, and checking each against its SHA."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tabloop.errors import Offline, TabloopError, Transient, Unreachable
from tabloop.forges.base import Entry, blob_sha
from tabloop.forges.batches import batches
from tabloop.forges.refusals import BadToken, RateLimited
from tabloop.hosts.retry import retrying

CONCURRENT_REQUESTS = 12
BATCH_BYTES = 3_000_000
# GitHub's GraphQL cuts text off near 500 KB.
LARGEST_BATCHED_FILE = 480_000
# Give up after this many files that keep failing: the fault is then the server's.
MOST_SERVER_FAILURES = 10


class Wanted(NamedTuple):
    """A file whose content is to be fetched."""

    path: str
    sha: str
    size: int


Batch = Sequence[Wanted]
Found = dict[str, bytes | TabloopError]


@dataclass
class BlobReader:
    """Fetches many files in batches, and singly those that a batch fails on."""

    read_one: Callable[[Wanted], Awaitable[bytes]]
    read_many: Callable[[Batch], Awaitable[Mapping[str, bytes]]]
    """Fetches a batch once, by SHA. Missing or damaged files are then fetched with `read_one`."""
    batch_size: int

    async def read(self, wanted: Mapping[str, Entry]) -> AsyncIterator[Found]:
        files = {entry.sha: Wanted(path, entry.sha, entry.size) for path, entry in wanted.items()}
        waiting = deque(self._batches(list(files.values())))
        running: set[asyncio.Task[tuple[Found, list[Batch]]]] = set()
        server_failures = 0
        try:
            while waiting or running:
                while waiting and len(running) < CONCURRENT_REQUESTS:
                    running.add(asyncio.create_task(self._fetch(waiting.popleft())))
                done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    running.remove(task)
                    found, rest = task.result()
                    # Retry these first, to notice early if the server fails on everything.
                    waiting.extendleft(rest)
                    for error in (value for value in found.values() if isinstance(value, Transient)):
                        server_failures += 1
                        if server_failures > MOST_SERVER_FAILURES:
                            raise error
                    if found:
                        yield found
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    def _batches(self, files: Batch) -> Iterator[Batch]:
        yield from ([file] for file in files if file.size > LARGEST_BATCHED_FILE)
        small = (file for file in files if file.size <= LARGEST_BATCHED_FILE)
        yield from batches(small, lambda file: file.size, BATCH_BYTES, self.batch_size)

    async def _fetch(self, batch: Batch) -> tuple[Found, list[Batch]]:
        """What was found, and the smaller batches in which to ask for the rest."""
        if len(batch) == 1:
            return {batch[0].sha: await self._alone(batch[0])}, []
        contents = await retrying(lambda: self._together(batch))
        if contents is None:
            return {}, [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
        found: Found = {sha: data for sha, data in contents.items() if blob_sha(data) == sha}
        return found, [[file] for file in batch if file.sha not in found]

    async def _together(self, batch: Batch) -> Mapping[str, bytes] | None:
        """Fetch a batch in one request. None if the server failed, as it does when a query is too slow."""
        try:
            return await self.read_many(batch)
        except Transient as error:
            if error.retry_after is not None or isinstance(error, Offline):
                raise
            return None

    async def _alone(self, file: Wanted) -> bytes | TabloopError:
        async def checked() -> bytes:
            data = await self.read_one(file)
            if blob_sha(data) != file.sha:
                raise Transient(
                    f"{file.path} arrived damaged. Check whether a proxy changes what it passes on."
                )
            return data

        try:
            return await retrying(checked)
        except (BadToken, RateLimited, Unreachable):
            raise
        except TabloopError as error:
            return error
