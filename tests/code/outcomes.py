"""What a sandbox reports as changed. A browser test sends this file into the tab, so it stands alone."""

from tabloop.hosts import current_host
from tabloop.hosts.sandbox import Execution

FILE, LINK = "100644", "120000"
PRELUDE = """
import os, shutil
from pathlib import Path
def put(path, text="new", size=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    if size:
        os.truncate(path, size)
"""


async def changes(files, code):
    files = {path: each if isinstance(each, tuple) else (FILE, each) for path, each in files.items()}
    outcome = await current_host().sandbox().run(Execution(files, PRELUDE + code, 300))
    assert outcome.status == 0, outcome.output
    return sorted(outcome.written), outcome.deleted, outcome.refused, outcome.moved


async def moves_have_no_limit():
    many = {f"old/{n}": b"%d" % (n % 3) for n in range(2001)}
    files = many | {
        "big": bytes(50_000_001),
        "link": (LINK, b"./big"),
        "stays": (LINK, b"./old/"),
        "c": b"copy",
    }
    code = """
os.rename("old", "new"); os.rename("big", "big.1"); put("big"); os.rename("link", "link2")
shutil.copy("c", "d"); os.remove("c")
"""
    moved = {path.replace("old", "new"): path for path in many} | {"big.1": "big", "link2": "link", "d": "c"}
    assert await changes(files, code) == (["big"], [], [], moved)


async def given_files_are_followed_in_caches():
    files = {"a": b"a", "b": b"b", "empty": b"", "gone": b"", "x.pyc": b"x"}
    files |= {"web/node_modules/edited": b"1", "web/node_modules/deleted": b"2"}
    code = """
put("node_modules/junk"); put(".venv/empty", "")
put("web/node_modules/edited"); put("web/node_modules/added")
for name in ("a", "b", "empty"):
    os.rename(name, "node_modules/" + name)
put("node_modules/b")
for name in ("gone", "x.pyc", "web/node_modules/deleted"):
    os.remove(name)
"""
    assert await changes(files, code) == (
        ["node_modules/b", "web/node_modules/added", "web/node_modules/edited"],
        ["b", "gone", "web/node_modules/deleted", "x.pyc"],
        [],
        {"node_modules/a": "a", "node_modules/empty": "empty"},
    )


async def only_plainly_ignored_junk_is_dropped():
    files = {".gitignore": b"build/\r\n/out\nkept\n!kept/\n", "build/given": b"1"}
    code = """
for n in range(2001):
    put(f"build/{n}")
for name in ("out/x", "sub/build/x", "sub/out/x", "kept/x", "build/given"):
    put(name, size=50_000_001)
os.symlink("z", "build/link"); os.symlink("z", "link"); put("z")
"""
    written, *rest = await changes(files, code)
    assert "z" in written
    assert rest == [[], ["build/given", "kept/x", "link", "sub/out/x"], {}]


async def a_rule_that_the_code_removed_does_not_count():
    code = 'put(".gitignore"); put("build/x", size=50_000_001)'
    assert await changes({".gitignore": b"build/"}, code) == ([".gitignore"], [], ["build/x"], {})


CASES = [
    moves_have_no_limit,
    given_files_are_followed_in_caches,
    only_plainly_ignored_junk_is_dropped,
    a_rule_that_the_code_removed_does_not_count,
]
