"""Real Chromium that can reach only this machine, for tests and benchmarks."""

import json
import shutil
from contextlib import contextmanager

from tabloop.cli.release import SERVICE_WORKER
from tabloop.cli.server import AppServer
from tests.support import DrainingServer, until

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    # Every other name and address fails to resolve. Unlike a Playwright route, this leaves the HTTP cache on.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome", "chrome")
    return next(filter(None, map(shutil.which, names)), None)


def launch_options():
    """For Playwright's `launch` and `launch_persistent_context`."""
    return {"executable_path": find_chromium(), "args": FLAGS}


class LocalApp(DrainingServer, AppServer):
    """What `tabloop serve` serves, with an empty page at blank.html and any other `files`.

    It has no service worker unless `offline`, since that would answer before `files` and a test's routes.
    """

    def __init__(self, files=(), *, offline=False):
        super().__init__(0)
        self.files = {"blank.html": b'<!doctype html><title>Blank</title><link rel="icon" href="data:,">'}
        self.files.update(files)
        self.offline = offline
        self.asked_for = []
        self.start()

    def read(self, name):
        self.asked_for.append(name)
        if name == SERVICE_WORKER and not self.offline:
            return None
        return self.files.get(name) or super().read(name)


@contextmanager
def served_app():
    """Yields the app's address, which ends in a slash."""
    with LocalApp() as server:
        yield server.url


def save_settings(page, settings):
    """Put JSON values into the localStorage of the page's origin."""
    texts = {key: json.dumps(value) for key, value in settings.items()}
    page.evaluate("(texts) => Object.assign(localStorage, texts) && null", texts)


def start_console(page, script="./static/tabloop.js"):
    """Give the page `window.tabloop` and `window.bridge`, and wait until Python is up."""
    page.evaluate(
        """async (script) => {
            const url = new URL(script, location.href);
            window.tabloop = await import(url);
            window.bridge = await import(new URL("runtime/bridge.js", url));
            await tabloop.ready;
        }""",
        script,
    )
    return page


@contextmanager
def long_timers_held(page):
    """Timers of a second or more that the page sets meanwhile fire only when the yielded function is called.

    After Stop, the page restarts a Python that has not answered in a few seconds, as on a busy machine.
    """
    timers = page.evaluate_handle("""() => {
        const { setTimeout, clearTimeout } = window;
        const held = new Map();
        window.setTimeout = (then, delay, ...rest) => {
            if (!(delay >= 1000)) return setTimeout(then, delay, ...rest);
            const id = setTimeout(() => {}, 2 ** 30);
            held.set(id, () => then(...rest));
            return id;
        };
        window.clearTimeout = (id) => (held.delete(id), clearTimeout(id));
        return {
            fire: () => [...held].forEach(([id, then]) => held.delete(id) && then()),
            restore: () => void Object.assign(window, { setTimeout, clearTimeout }),
        };
    }""")
    yield lambda: timers.evaluate("(timers) => timers.fire()")
    timers.evaluate("(timers) => timers.restore()")


def python_workers(page):
    """Less the one that comes and goes to make Python's snapshot."""
    return [worker for worker in page.workers if not worker.url.endswith("?snapshot")]


def stop_service_workers(page):
    devtools = page.context.new_cdp_session(page)
    devtools.send("ServiceWorker.enable")
    devtools.send("ServiceWorker.stopAllWorkers")
    devtools.detach()


def wait_until(page, condition):
    """`until`, beside a page. Playwright runs route handlers only while it is called."""
    until(condition, sleep=lambda seconds: page.wait_for_timeout(seconds * 1000))


def python(page, source):
    return page.evaluate("(source) => tabloop.runPython(source)", source)
