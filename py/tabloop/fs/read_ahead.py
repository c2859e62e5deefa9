"""Downloading a file's neighbours with it. A reader who keeps missing the cache is probably reading all."""

from bisect import bisect_left
from collections.abc import Container, Sequence

from tabloop.forges.base import SUBMODULE, Forge, Tree
from tabloop.fs.content import has_binary_name

MAX_BYTES = 4_000_000
MAX_BATCHES = 4
MAX_BATCHED_FILE_BYTES = 256_000
READS_BEFORE_SINGLE_REQUESTS = 20


class ReadAhead:
    """Chooses what to download along with a file, by how many have been read so far."""

    def __init__(self, forge: Forge) -> None:
        self._forge = forge
        self.reads = 0
        self._rounds = 0
        self._single_requests = 0

    def neighbours(self, path: str, paths: Sequence[str], tree: Tree, cached: Container[str]) -> list[str]:
        """The files after `path` to download with it."""
        batched = self._is_batched(path, tree)
        most, room = self._allowance(batched), MAX_BYTES
        start = bisect_left(paths, path)
        chosen: list[str] = []
        for index in range(1, len(paths) if most else 0):
            other = paths[(start + index) % len(paths)]
            mode, sha, size = tree[other]
            if sha in cached or size > room or mode == SUBMODULE or self._is_batched(other, tree) != batched:
                continue
            chosen.append(other)
            room -= size
            if len(chosen) == most:
                break
        if batched:
            self._rounds += bool(chosen)
        else:
            self._single_requests += len(chosen)
        return chosen

    def _is_batched(self, path: str, tree: Tree) -> bool:
        is_small = tree[path].size <= MAX_BATCHED_FILE_BYTES
        return self._forge.batch_size > 1 and is_small and not has_binary_name(path)

    def _allowance(self, batched: bool) -> int:
        if batched:
            # Only one at first: that is when a forge finds out that its server cannot batch after all.
            return (self._forge.batch_size - 1) * min(self._rounds, MAX_BATCHES) or 1
        # These cost a request each, so guessing wrong must never waste more than was read.
        worthwhile = self._forge.cacheable and self.reads >= READS_BEFORE_SINGLE_REQUESTS
        return self.reads - self._single_requests if worthwhile else 0
