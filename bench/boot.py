"""How soon the page is ready, and what it downloads first.

Each time is a median. Ours and the baseline take turns, on one loopback server and in profiles on disk.
"""

import gzip
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import BrowserContext, sync_playwright

from bench.peers import PYDANTIC_AI, SMOLAGENTS, Peer
from bench.report import Row, at_most, under
from tabloop.cli import app
from tabloop.cli.third_party import read_pins
from tests.chromium import LocalApp, launch_options, save_settings
from tests.standins.model import Hold, answer, model_server
from tests.support import ROOT

ROUNDS = 5
PYODIDE = f"vendor/npm/pyodide@{read_pins(ROOT)['npm']['pyodide']['version']}/"

WATCH_THE_PAGE = """
const when = (test) => new Promise(function poll(resolve) {
    test() ? resolve() : setTimeout(poll, 5, resolve);
});
const frame = () => new Promise(requestAnimationFrame);
const now = () => performance.now();
window.typing = when(() => document.querySelector("textarea") || window.tabloop).then(frame).then(now);
window.readiness = when(() => window.tabloop).then(() => tabloop.ready).then(now);
"""

START_BARE = """(job) => new Promise((resolve) => {
    const worker = new Worker("bare_worker.js", {type: "module"});
    worker.onmessage = ({data}) => resolve(data);
    worker.postMessage(job);
})"""


def return_visit() -> list[Row]:
    with local_app() as server, profile() as browser:
        ours, bare = _medians(lambda: _ours(browser, server)[0], lambda: _bare(browser, server))
    return [at_most("Return visit, until ready (bare Pyodide)", ours, bare, "ms", 0.5)]


def first_visit() -> list[Row]:
    times = []
    with local_app() as server:
        for _ in range(ROUNDS):
            with profile() as one:
                ours = _ours(one, server)
            with profile() as other:
                times.append((*ours, _bare(other, server), _bare(other, server)))
    ready, typing, cold, warm = map(median, zip(*times, strict=True))
    return [
        at_most("First visit, until ready (cold bare Pyodide)", ready, cold, "ms", 1.25),
        at_most("First visit, until it takes typing (bare Pyodide)", typing, warm, "ms", 0.1),
    ]


def peers() -> list[Row]:
    both = (SMOLAGENTS, PYDANTIC_AI)
    with local_app(*both) as server, profile() as browser:
        ours, *theirs = _medians(
            lambda: _ours(browser, server)[0], *(partial(_bare, browser, server, peer) for peer in both)
        )
    return [
        at_most(f"Return visit, until ready ({peer.name})", ours, time, "ms", 0.25)
        for peer, time in zip(both, theirs, strict=True)
    ]


def download() -> list[Row]:
    """Every file that the page asks for, gzipped, until a goal typed into it reaches the model."""
    with local_app() as server, profile() as browser, model_server() as model:
        model.script(reply := Hold(answer("Done")))
        page = browser.new_page()
        page.goto(server.url + "blank.html")
        save_settings(page, {"tabloop-model": model.settings("gemini")})
        page.goto(server.url)
        page.evaluate("tabloop.ready")
        page.keyboard.type("Say hello\n")
        assert reply.reached.wait(60), "The goal never reached the model"
        files = [server.read(name) for name in set(server.asked_for) if not name.startswith(PYODIDE)]
    ours = sum(len(gzip.compress(data)) for data in files if data) / 1000
    theirs = sum(wheel.stat().st_size for wheel in PYDANTIC_AI.wheels()) / 1000
    return [under("Download before the first run, beyond Pyodide (pydantic-ai)", ours, theirs, "KB", 500)]


def _ours(browser: BrowserContext, server: LocalApp) -> tuple[float, float]:
    """Milliseconds from navigation until `tabloop.ready`, and until the goal's box is on screen."""
    with browser.new_page() as page:
        page.add_init_script(WATCH_THE_PAGE)
        page.goto(server.url)
        return tuple(page.evaluate("Promise.all([readiness, typing])"))


def _bare(browser: BrowserContext, server: LocalApp, peer: Peer | None = None) -> float:
    """Milliseconds inside the worker. Loading the page is not counted, as it is for ours."""
    return run_bare(browser, server, peer)["milliseconds"]


def run_bare(
    browser: BrowserContext, server: LocalApp, peer: Peer | None, then: str = ""
) -> dict[str, float]:
    job = {"loader": f"{server.url}{PYODIDE}pyodide.mjs", "wheels": [], "source": ""}
    if peer:
        wheels = [f"vendor/peers/{wheel.name}" for wheel in peer.wheels()]
        job |= {"wheels": wheels, "source": peer.source + then}
    with browser.new_page() as page:
        page.goto(server.url + "blank.html")
        outcome = page.evaluate(START_BARE, job)
    assert not isinstance(outcome, str), outcome
    return outcome


def _medians(*measures: Callable[[], float]) -> list[float]:
    """The first round is not counted: it fills the caches."""
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS + 1)]
    return [median(times) for times in zip(*rounds[1:], strict=True)]


def local_app(*peers: Peer) -> LocalApp:
    files = {f"vendor/peers/{wheel.name}": wheel.read_bytes() for peer in peers for wheel in peer.wheels()}
    files["bare_worker.js"] = Path(__file__).with_name("bare_worker.js").read_bytes()
    # A checkout's server puts this together for each request. A site has it ready.
    files[app.SOURCES] = app.python_bundles()[app.SOURCES]
    return LocalApp(files)


@contextmanager
def profile() -> Iterator[BrowserContext]:
    with (
        sync_playwright() as playwright,
        TemporaryDirectory() as folder,
        playwright.chromium.launch_persistent_context(folder, **launch_options()) as browser,
    ):
        # The browser goes on starting for a while, which would count against whichever page came first.
        browser.pages[0].wait_for_timeout(2000)
        yield browser
