"""How soon the page is ready, and what it downloads first.

Each time is a median. Ours and the baseline take turns, on one loopback server and in profiles on disk.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import BrowserContext, sync_playwright

from bench.peers import PYDANTIC_AI, SMOLAGENTS, Peer
from bench.report import Row, at_most, under
from bench.site import Site, hosted_site
from tabloop.cli.third_party import read_pins
from tests.chromium import LocalApp, launch_options, save_settings, stop_service_workers, wait_until
from tests.standins.model import Hold, ModelServer, answer, model_server
from tests.support import HANG_SECONDS, ROOT

ROUNDS = 5
DELAY = 0.1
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
    with site() as server, profile() as browser:
        _settle(browser, server)

        def visit(delay: float) -> float:
            server.delay = delay
            ready, _ = _ours(browser, server)
            server.delay = 0
            return ready

        ours, delayed, bare = _medians(
            partial(visit, 0), partial(visit, DELAY), lambda: _bare(browser, server)
        )
    return [
        at_most("Return visit, until ready (bare Pyodide)", ours, bare, "ms", 0.4),
        at_most("The same with 100 ms added to each request (with none)", delayed, ours, "ms", 1.1),
    ]


def first_visit() -> list[Row]:
    times = []
    with site() as server:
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


def first_visit_on_a_slow_line() -> list[Row]:
    times = []
    with site() as server, model_server() as model:
        server.compresses = True
        # The first round is not counted: the server compresses each file then.
        for _ in range(ROUNDS + 1):
            with profile() as one:
                ours = _until_the_model_is_asked(one, server, model)
            with profile() as other:
                times.append((ours, _bare(other, server)))
            server.delay, server.bits_per_second = DELAY, 10e6
    ours, bare = map(median, zip(*times[1:], strict=True))
    what = "First visit at 10 Mbit/s and 100 ms, until a goal reaches the model (bare Pyodide on that line)"
    return [at_most(what, ours, bare, "ms", 1.1)]


def peers() -> list[Row]:
    both = (SMOLAGENTS, PYDANTIC_AI)
    with site(*both) as server, profile() as browser:
        _settle(browser, server)
        ours, *theirs = _medians(
            lambda: _ours(browser, server)[0], *(partial(_bare, browser, server, peer) for peer in both)
        )
    return [
        at_most(f"Return visit, until ready ({peer.name})", ours, time, "ms", 0.25)
        for peer, time in zip(both, theirs, strict=True)
    ]


def download() -> list[Row]:
    """Every file that the page asks for, gzipped, until a goal typed into it reaches the model."""
    with site() as server, profile() as browser, model_server() as model:
        _until_the_model_is_asked(browser, server, model)
        first = set(server.asked_for)
        _settle(browser, server)
        later = set(server.asked_for) - first
        ours, rest = (
            sum(len(server.compressed(name)) for name in names if not name.startswith(PYODIDE)) / 1000
            for names in (first, later)
        )
    theirs = sum(wheel.stat().st_size for wheel in PYDANTIC_AI.wheels()) / 1000
    return [
        under("Download before the first run, beyond Pyodide (pydantic-ai)", ours, theirs, "KB", 350),
        Row("Download in the background afterwards, for work offline", rest, None, "KB"),
    ]


def _settle(browser: BrowserContext, server: Site) -> None:
    """A first visit that lasts until the site is cached and Python's snapshot is made."""
    with browser.new_page() as page:
        page.goto(server.url)
        page.get_by_text("Ready to work offline").wait_for(state="attached", timeout=HANG_SECONDS * 1000)
        wait_until(page, lambda: page.evaluate("caches.match('snapshot').then(Boolean)"))


def _until_the_model_is_asked(browser: BrowserContext, server: Site, model: ModelServer) -> float:
    """Milliseconds from navigation. The goal is sent as soon as the page takes it."""
    model.script(reply := Hold(answer("Done")))
    with browser.new_page() as page:
        page.goto(server.url + "blank.html")
        save_settings(page, {"tabloop-model": model.settings("gemini")})
        began = time.monotonic()
        page.goto(server.url, wait_until="commit")
        page.locator(".composer textarea").fill("Say hello")
        page.keyboard.press("Enter")
        assert reply.reached.wait(HANG_SECONDS), "The goal never reached the model"
        return (time.monotonic() - began) * 1000


def _ours(browser: BrowserContext, server: Site) -> tuple[float, float]:
    """Milliseconds from navigation until `tabloop.ready`, and until the goal's box is on screen."""
    with browser.new_page() as page:
        stop_service_workers(page)  # As a visitor who comes back finds it.
        page.add_init_script(WATCH_THE_PAGE)
        page.goto(server.url)
        return tuple(page.evaluate("Promise.all([readiness, typing])"))


def _bare(browser: BrowserContext, server: Site, peer: Peer | None = None) -> float:
    """Milliseconds inside the worker. Loading the page is not counted, as it is for ours."""
    return run_bare(browser, server, peer)["milliseconds"]


def run_bare(
    browser: BrowserContext, server: LocalApp | Site, peer: Peer | None, then: str = ""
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


def site(*peers: Peer) -> AbstractContextManager[Site]:
    return hosted_site(_files(*peers))


def local_app(*peers: Peer) -> LocalApp:
    """With no service worker, whose download would disturb what is measured."""
    return LocalApp(_files(*peers))


def _files(*peers: Peer) -> dict[str, bytes]:
    files = {f"vendor/peers/{wheel.name}": wheel.read_bytes() for peer in peers for wheel in peer.wheels()}
    return files | {"bare_worker.js": Path(__file__).with_name("bare_worker.js").read_bytes()}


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
