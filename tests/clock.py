"""Time limits that end on cue. The browser tests send this file into the tab, so it stands alone."""

import asyncio
from contextlib import contextmanager

HELD_SECONDS = 3000
"""Give this as the limit. No test lasts as long, and no other timer is near it."""


@contextmanager
def held_limit():
    """Yields a function that ends every running limit of `HELD_SECONDS`. Any thread may call it.

    A real limit of a few seconds would pass on a busy machine before the work that it is meant to cut short.
    """
    loop = asyncio.get_running_loop()
    call_at, held = loop.call_at, []

    def noting(when, callback, *args, context=None):
        timer = call_at(when, callback, *args, context=context)
        if HELD_SECONDS - 100 < when - loop.time() < HELD_SECONDS + 1:
            held.append((timer, callback, args))
        return timer

    def expire():
        while held:
            timer, callback, args = held.pop()
            if not timer.cancelled():
                timer.cancel()
                callback(*args)

    loop.call_at = noting
    try:
        yield lambda: loop.call_soon_threadsafe(expire)
    finally:
        del loop.call_at
