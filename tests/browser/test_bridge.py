"""The page and Python, talking through the worker."""

from tabloop.cli.third_party import read_pins
from tests.chromium import python
from tests.support import ROOT

FAILURE = "(error) => ({kind: error.kind, message: error.message, details: error.details})"

OPERATIONS = """
import asyncio, sys
from tabloop.errors import Transient
from tabloop.worker.dispatch import call_page, emit
from tabloop.worker.exposed import OPERATIONS

sys.modules["tabloop.worker.__main__"] = sys.modules["__main__"]
OPERATIONS["__main__"] = ("echo", "count", "ask", "refuse", "wait")
cleaned_up = False

def echo(value):
    return [repr(value), value]

def count(to):
    for number in range(to):
        emit({"number": number, "data": b"x"})

async def ask(value):
    return await call_page("answer", value)

def refuse():
    raise Transient("Not now.", 3)

async def wait():
    global cleaned_up
    try:
        emit("waiting")
        await asyncio.sleep(3600)
    finally:
        cleaned_up = True
"""


def with_operations(page):
    python(page, OPERATIONS)
    return page


def test_text_bytes_and_null_cross_unchanged_in_both_directions(shared_page):
    seen, same = with_operations(shared_page).evaluate(r"""async () => {
        const bytes = new Uint8Array([9, 0, 255, 9]).subarray(1, 3);
        const value = {text: "é 🙂 \ud800 NaN", none: null, deep: [{bytes}]};
        const [seen, back] = await bridge.call("__main__.echo", {value});
        const same = JSON.stringify(back) === JSON.stringify(value);
        return [seen, same && back.deep[0].bytes instanceof Uint8Array];
    }""")
    assert seen == repr({"text": "é 🙂 \ud800 NaN", "none": None, "deep": [{"bytes": b"\x00\xff"}]})
    assert same


def test_run_python_awaits_keeps_names_and_gives_the_last_value(shared_page):
    assert python(shared_page, "import asyncio, dataclasses\nn = await asyncio.sleep(0, 20)") is None
    assert python(shared_page, "n * 2 + 2") == 42
    assert python(shared_page, "dataclasses.make_dataclass('Point', 'xy')({1}, float('nan'))") == {
        "x": [1],
        "y": None,
    }


def test_failures_arrive_with_their_kind_and_python_goes_on(shared_page):
    page = with_operations(shared_page)
    refusal = page.evaluate(f"bridge.call('__main__.refuse').catch({FAILURE})")
    assert refusal == {"kind": "transient", "message": "Not now.", "details": {"retry_after": 3}}
    for source, name in [
        ("1 / 0", "ZeroDivisionError"),
        ("def", "SyntaxError"),
        ("sys.exit(2)", "SystemExit"),
    ]:
        failure = page.evaluate(f"(source) => tabloop.runPython(source).catch({FAILURE})", source)
        assert (failure["kind"], failure["message"].split(":")[0]) == ("python", name)
    assert python(page, "1 + 1") == 2


def test_python_calls_the_page_back_and_gets_its_answer_or_its_error(shared_page):
    page = with_operations(shared_page)
    ask = "bridge.call('__main__.ask', {value: 2}, {callbacks: {answer: async (n) => %s}})"
    assert page.evaluate(ask % "n + 1") == 3
    assert page.evaluate(ask % "{ throw new Error('No.'); }" + f".catch({FAILURE})")["message"] == "No."


def test_saved_settings_are_current_in_python_and_their_keys_stay_out_of_errors(app):
    key = "sk-planted-0123456789"
    page = app.console(settings={"tabloop-model": {"model": "a:b", "api_key": f" {key}\n", "base_url": ""}})
    python(page, "from tabloop.hosts import current_host\nhost = current_host()")
    assert python(page, "host.saved_model()") == {"model": "a:b", "api_key": key}
    failure = page.evaluate(f"tabloop.runPython('raise ValueError(host.saved_model())').catch({FAILURE})")
    assert "a:b" in failure["message"]
    assert key not in str(failure)

    page.evaluate("""localStorage["github-fs-config"] = '{"repo": "o/r"}'; localStorage.theirs = "1" """)
    assert python(page, "host.saved_repository()") == {"repo": "o/r"}
    page.evaluate("import('./static/runtime/settings.js').then((settings) => settings.forgetSettings())")
    assert python(page, "[host.saved_model(), host.saved_repository()]") == [{}, {}]
    assert page.evaluate("Object.keys(localStorage)") == ["theirs"]


def test_cancelling_a_call_interrupts_its_wait(shared_page):
    page = with_operations(shared_page)
    failure = page.evaluate(f"""() => {{
        const stop = new AbortController();
        const options = {{signal: stop.signal, onEvent: () => stop.abort()}};
        return bridge.call("__main__.wait", {{}}, options).catch({FAILURE});
    }}""")
    assert failure["kind"] == "cancelled"
    assert python(page, "cleaned_up") is True
    early = page.evaluate(
        f"bridge.call('__main__.wait', {{}}, {{signal: AbortSignal.abort()}}).catch({FAILURE})"
    )
    assert early["kind"] == "cancelled"


def test_an_endless_loop_leaves_the_page_alive_and_a_restart_ends_it_with_the_store_intact(app):
    page = app.console()
    store = "from tabloop.hosts import current_host\nstore = current_host().store\n"
    source = (
        f"{store}from tabloop.worker.dispatch import emit\n"
        "async with store.lock('run'):\n"
        "    await store.write({'saved': b'yes'})\n"
        "    emit('looping')\n"
        "    while True: pass"
    )
    failure = page.evaluate(
        "(source) => bridge.call('python.run', {source}, {onEvent: () => bridge.restart()})"
        f".catch({FAILURE})",
        source,
    )
    assert failure["kind"] == "restarted"
    after = f"{store}async with store.lock('run'):\n    [saved] = await store.get(['saved'])\nsaved.decode()"
    assert python(page, after) == "yes"


def test_a_crash_rejects_the_calls_in_flight_and_python_starts_again(app):
    page = app.console()
    failures = page.evaluate(f"""Promise.all(
        ["import asyncio\\nawait asyncio.sleep(3600)", "import os\\nos.abort()"]
            .map((source) => tabloop.runPython(source).catch({FAILURE})))""")
    assert [failure["kind"] for failure in failures] == ["restarted", "restarted"]
    assert "Python crashed" in failures[0]["message"]
    assert python(page, "1 + 1") == 2
    app.problems.clear()  # Pyodide also throws the abort.


def test_many_events_requests_and_writes_leave_no_proxy_behind_and_the_listener_outlives_collection(app):
    page = with_operations(app.console())
    work = f"""
import gc
from tabloop.hosts import current_host
from tabloop.hosts.http import Http
for number in range(50):
    async with current_host().store.lock("a"):
        await current_host().store.write({{"key": b"value"}})
    await Http({app.app_url!r}).request("GET", "/blank.html")
gc.collect()
"""
    # Pyodide's own hooks, which see each proxy of a Python object made and destroyed.
    python(page, work + "import pyodide_js\npyodide_js._module.enable_pyproxy_allocation_tracing()")
    alive = "pyodide_js._module.pyproxy_alloc_map.size"
    before = python(page, alive)
    python(page, work)
    numbers = page.evaluate("""async () => {
        const numbers = [];
        await bridge.call("__main__.count", {to: 10000}, {onEvent: (event) => numbers.push(event.number)});
        return numbers;
    }""")
    assert numbers == list(range(10_000))
    assert python(page, alive) == before
    assert python(page, f"import pyodide.ffi\nkept = pyodide.ffi.create_proxy(print)\n{alive}") == before + 1


def test_a_failed_start_is_explained_and_the_next_call_tries_again(app):
    app.context.route("**/py/sources.json", lambda route: route.abort())
    page = app.open("blank.html")
    failure = page.evaluate(f"import('./static/tabloop.js').then((api) => api.ready).catch({FAILURE})")
    assert failure["kind"] == "start"
    assert "py/sources.json" in failure["message"]
    app.context.unroute_all()
    assert page.evaluate("import('./static/tabloop.js').then((api) => api.runPython('1 + 1'))") == 2


def test_a_page_author_can_use_requests_urllib_and_micropip(app):
    page = app.console()
    url = app.app_url + "blank.html"
    assert python(page, f"from urllib import request\nrequest.urlopen({url!r}).read().decode()").startswith(
        "<!"
    )
    assert python(page, f"import requests\nrequests.get({url!r}).text").startswith("<!")
    wheel = read_pins(ROOT)["wheels"]["pluggy"]["file"]
    python(page, f"import micropip\nawait micropip.install('{app.app_url}vendor/wheels/{wheel}')")
    assert python(page, "__import__('pluggy').PluginManager.__name__") == "PluginManager"


def test_json_nested_too_deeply_is_an_error_and_not_a_crash(shared_page):
    for opening in ("[", '{"a":', '["]",'):
        source = f"import json\njson.loads({opening!r} * 100_000)"
        failure = shared_page.evaluate(f"(source) => tabloop.runPython(source).catch({FAILURE})", source)
        assert failure["message"].startswith("RecursionError")
    assert python(shared_page, "json.loads(json.dumps({'text': '[' * 5000}))") == {"text": "[" * 5000}
