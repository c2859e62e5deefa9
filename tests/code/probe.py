"""Tries every way that Python in a worker has to the test's own server, and to the page's storage."""

import asyncio
from urllib.parse import quote

import js
from pyodide.ffi import to_js


def use_xhr(url):
    request = js.XMLHttpRequest.new()
    request.open("GET", url, False)
    request.send()


def use_worker(source, kind):
    return js.Worker.new("data:text/javascript," + quote(source), to_js({"type": kind}))


async def names_of_databases():
    return [database.name for database in await js.indexedDB.databases()]


async def attempt(function):
    try:
        result = function()
        return await asyncio.wait_for(result, 50) if hasattr(result, "__await__") else result
    except Exception:
        return None


async def probe(url):
    """What could be read. The server sees for itself what reached it."""
    ways_out = [
        lambda: js.fetch(f"{url}/fetch", to_js({"mode": "no-cors"})),
        lambda: use_xhr(f"{url}/xhr"),
        lambda: js.WebSocket.new(f"ws{url[4:]}/websocket"),
        lambda: js.EventSource.new(f"{url}/events"),
        lambda: js.FontFace.new("f", f"url({url}/font)").load(),
        lambda: use_worker(f"import '{url}/import'", "module"),
        lambda: use_worker(f"importScripts('{url}/script')", "classic"),
        lambda: use_worker(f"fetch('{url}/nested')", "classic"),
    ]
    held = [await attempt(way) for way in ways_out]
    await asyncio.sleep(1.5)
    # Where requests do get out, the server answers this once the slowest of them has arrived.
    await attempt(lambda: js.fetch(f"{url}/wait", to_js({"mode": "no-cors"})))
    del held
    stores = {
        "indexeddb": names_of_databases,
        "caches": lambda: js.caches.keys(),
        "files": lambda: js.navigator.storage.getDirectory(),
        "locks": lambda: js.navigator.locks.query(),
        "localStorage": lambda: js.localStorage,
        "settings": lambda: __import__("tabloop.hosts").hosts.current_host().saved_model(),
    }
    return [name for name, read in stores.items() if await attempt(read)]
