"""Grouping things so that no request, or read of the store, gets too many or too much."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def batches(
    items: Iterable[T], size_of: Callable[[T], int], most_bytes: int, most_items: float = math.inf
) -> Iterator[list[T]]:
    """In order. An item that is over `most_bytes` by itself is a batch of its own."""
    batch: list[T] = []
    size = 0
    for item in items:
        item_size = size_of(item)
        if batch and (len(batch) == most_items or size + item_size > most_bytes):
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += item_size
    if batch:
        yield batch
