"""Time limits that end on cue. The browser tests send this file into the tab, so it stands alone."""

import asyncio
from contextlib import contextmanager

HELD_SECONDS = 3000
"""Give this as the limit. No test lasts as long, and no other timer is near it."""


@contextmanager
def held_limit():
    """Yields a function, for any thread, that ends the running limit of `HELD_SECONDS` or else the next.

    A real limit of a few seconds would pass on a busy machine before the work that it is meant to cut short.
    """
    loop = asyncio.get_running_loop()
    call_at, held, overdue = loop.call_at, [], False

    def noting(when, callback, *args, context=None):
        nonlocal overdue
        is_held = HELD_SECONDS - 100 < when - loop.time() < HELD_SECONDS + 1
        if is_held and overdue:
            overdue = False
            return call_at(loop.time(), callback, *args, context=context)
        timer = call_at(when, callback, *args, context=context)
        if is_held:
            held.append((timer, callback, args))
        return timer

    def expire():
        nonlocal overdue
        running = [each for each in held if not each[0].cancelled()]
        overdue = not running  # A child process can give the cue before its parent has set the limit.
        for timer, callback, args in running:
            timer.cancel()
            callback(*args)

    loop.call_at = noting
    try:
        yield lambda: loop.call_soon_threadsafe(expire)
    finally:
        del loop.call_at
