"""The Store contract, over IndexedDB and Web Locks."""

import json
from pathlib import Path

from tabloop.hosts.store import FORMAT_VERSION
from tests.chromium import python, python_workers, start_console

SAMPLE = json.loads((Path(__file__).parent.parent / "samples/indexeddb-1.json").read_text())

PRELUDE = """
import asyncio, os
from tabloop.errors import TabloopError
from tabloop.hosts import current_host
store = current_host().store

async def failure(work):
    try:
        await work
    except TabloopError as error:
        return [error.kind, str(error)]

async def take(name):
    async with store.lock(name):
        pass
"""

RESTORE = """({version, entries}) => new Promise((resolve) => {
    const request = indexedDB.open("tabloop", version);
    request.onupgradeneeded = () => {
        const [name = "entries"] = request.result.objectStoreNames;
        const store = request.result.objectStoreNames.length
            ? request.transaction.objectStore(name)
            : request.result.createObjectStore(name);
        for (const [key, text] of Object.entries(entries)) store.put(Uint8Array.fromBase64(text), key);
    };
    request.onsuccess = () => resolve(request.result.close());
})"""

DUMP = """() => new Promise((resolve) => {
    indexedDB.open("tabloop").onsuccess = ({target: {result: database}}) => {
        const store = database.transaction("entries").objectStore("entries");
        const [keys, values] = [store.getAllKeys(), store.getAll()];
        database.close();
        values.onsuccess = () => resolve({
            version: database.version,
            entries: Object.fromEntries(keys.result.map((key, i) => [key, values.result[i].toBase64()])),
        });
    };
})"""


def with_store(page):
    python(page, PRELUDE)
    return page


def test_it_behaves_as_the_memory_store_does(shared_page):
    differences = python(
        with_store(shared_page),
        """
import random
from tabloop.hosts.store import MemoryStore

dice, model, differences = random.Random(1), MemoryStore(), []
keys = ["a", "a/", "a/1", "a/10", "a/2", "a0", "a/\\ufb01", "a/🙂", "b/é", "b/\\0"]
for step in range(150):
    prefix = dice.choice(["", "a", "a/", "a/1", "b/", "c"])
    chosen = dice.sample(keys, dice.randrange(4))
    writes = {key: dice.choice([None, b"", dice.randbytes(9)]) for key in chosen}
    seen = []
    for each in (store, model):
        await (each.write(writes, durable=bool(step % 2)) if step % 10 else each.drop(prefix))
        seen.append([await each.get(keys), list((await each.scan(prefix)).items())])
    if seen[0] != seen[1]:
        differences.append(repr(seen))
differences
""",
    )
    assert differences == []


def test_a_write_survives_closing_the_browser(new_profile, tmp_path):
    profile = new_profile(tmp_path)
    python(with_store(profile.console()), "await store.write({'big': bytes(range(256)) * 80_000})")
    profile.context.close()
    page = with_store(new_profile(tmp_path).console())
    assert python(page, "await store.get(['big']) == [bytes(range(256)) * 80_000]")


def test_a_lock_holds_against_another_tab_until_its_holder_closes(app):
    first, second = with_store(app.console()), with_store(app.console())
    python(first, "held = store.lock('run 1')\nawait held.__aenter__()")
    assert python(second, "await failure(take('run 1'))")[0] == "busy"
    assert python(second, "await failure(take('run 2')), await failure(take('run 2'))") == [None, None]
    first.close()
    python(second, "while await failure(take('run 1')): await asyncio.sleep(0.01)")

    cancelled = "task = asyncio.ensure_future(take('run 3'))\nawait asyncio.sleep(0)\ntask.cancel()"
    assert python(second, f"{cancelled}\nawait asyncio.wait([task])\nawait failure(take('run 3'))") is None


def test_a_full_store_refuses_the_whole_write_and_keeps_what_it_had(new_profile):
    profile = new_profile()
    page = profile.open("blank.html")
    quota = {"origin": profile.app_url.rstrip("/"), "quotaSize": 200_000}
    profile.context.new_cdp_session(page).send("Storage.overrideQuotaForOrigin", quota)
    python(with_store(start_console(page)), "await store.write({'a': b'before'})")
    python(page, "too_much = {'a': b'after', 'b': os.urandom(500_000)}")
    # Several times, since Chromium does not always go on counting a refused write.
    for _ in range(10):
        [kind, message], later = python(
            page, "await failure(store.write(too_much)), await failure(store.write({'c': b''}))"
        )
        assert (kind, "is full" in message, later) == ("storage", True, None)
    assert python(page, "await store.scan('') == {'a': b'before', 'c': b''}")


def test_an_unavailable_store_is_explained_and_used_once_it_is_back(app):
    page = with_store(app.console())
    [worker] = python_workers(page)
    worker.evaluate("void (indexedDB.open = () => { throw new DOMException('Denied', 'SecurityError'); })")
    kind, message = python(page, "await failure(store.get(['a']))")
    assert (kind, "unavailable (SecurityError" in message) == ("storage", True)
    worker.evaluate("delete indexedDB.open")
    assert python(page, "await store.get(['a'])") == [None]


def test_the_stored_sample_of_format_1_opens(app):
    page = app.console()
    page.evaluate(RESTORE, SAMPLE)
    runs = python(with_store(page), "from tabloop.loop.catalog import list_runs\nawait list_runs(store)")
    assert [(run["goal"], run["status"]) for run in runs] == [("Write a note", "done")]
    changes = f"from tabloop import AgentLoop\nawait (await AgentLoop.resume({runs[0]['id']!r})).changes()"
    assert [(change["path"], change["status"]) for change in python(page, changes)] == [("note.md", "added")]


def test_a_newer_format_is_refused_and_left_as_it_was_even_if_it_arrives_while_this_tab_is_open(app):
    page = with_store(app.console())
    assert python(page, "await store.scan('')") == {}
    newer = SAMPLE | {"version": FORMAT_VERSION + 1}
    page.evaluate(RESTORE, newer)
    for work in ("store.scan('')", "store.write({'a': b''})", "store.drop('')"):
        kind, message = python(page, f"await failure({work})")
        assert (kind, f"newer tabloop (format {FORMAT_VERSION + 1}" in message) == ("storage", True)
    assert page.evaluate(DUMP) == newer
