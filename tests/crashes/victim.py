"""Runs inside the process or worker that is to be killed, and lets the test hold it at each store write."""

import json

from tabloop.hosts import current_host
from tabloop.hosts.http import Http


def report_writes(tripwire_url):
    store, tripwire = current_host().store, Http(tripwire_url)
    write = store.write

    async def reported(writes, **options):
        events = [json.loads(value)["type"] for key, value in writes.items() if key.startswith("events/")]
        what = "+".join(events) or "cache"
        await tripwire.request("GET", f"/before/{what}")
        await write(writes, **options)
        await tripwire.request("GET", f"/after/{what}")

    store.write = reported


if __name__ == "__main__":
    import sys

    from tabloop.cli import main

    report_writes(sys.argv[1])
    sys.exit(main(sys.argv[2:]))
