"""The one retry policy, for models and forges alike."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import NoReturn, TypeVar

from tabloop.errors import Transient

T = TypeVar("T")

ATTEMPTS = 6
FIRST_DELAY_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 120.0

on_retry: ContextVar[Callable[[Transient, float], Awaitable[None]] | None] = ContextVar(
    "on_retry", default=None
)
"""Told the cause and the delay before each wait. A run sets it, so that waiting shows on screen."""


async def give_up(error: Transient, delay: float) -> NoReturn:
    """For `on_retry`, where a person waits to hear whether it works: the first failure is the answer."""
    raise error


async def retrying(attempt: Callable[[], Awaitable[T]], attempts: int = ATTEMPTS) -> T:
    """Call `attempt` until it stops raising `Transient`.

    A write must check, inside `attempt`, whether its previous try landed. A wait longer than a person
    would sit through is not started: the error, which says when to come back, is raised instead.
    """
    failures = 0
    while True:
        try:
            return await attempt()
        except Transient as error:
            backoff = FIRST_DELAY_SECONDS * 2**failures * random.uniform(1, 1.25)
            delay = backoff if error.retry_after is None else error.retry_after
            failures += 1
            error.given_up |= failures >= attempts or delay > LONGEST_WAIT_SECONDS
            if error.given_up:
                raise
            if announce := on_retry.get():
                await announce(error, delay)
            await asyncio.sleep(delay)
