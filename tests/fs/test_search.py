"""A search reads every encoding, has one time limit, and gives way to Ctrl-C."""

import itertools
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tabloop.errors import TabloopError
from tabloop.fs import open_file_system, search
from tests.fs.places import put


def opened(root, files):
    put(root, files)
    return open_file_system({"forge": "folder", "path": str(root)})


@pytest.mark.parametrize("regex", [False, True])
async def test_every_encoding_is_searched_each_time(tmp_path, regex):
    encodings = ["cp1252", "utf-16", "utf-8", "utf-8-sig"]
    fs = opened(tmp_path / "a", {name: "Müller\r\nx\r\n".encode(name) for name in encodings})
    for query in ("Müller", "ller", "Müller"):
        found = await fs.search_code(query, regex=regex)
        assert [(each.path, each.line, each.text) for each in found] == [(e, 1, "Müller") for e in encodings]


async def test_the_time_limit_is_for_all_files_together(tmp_path, monkeypatch):
    fs = opened(tmp_path / "a", {str(n): f"a{n}" for n in range(20)})
    monkeypatch.setattr(search, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    with pytest.raises(TabloopError, match="stopped after 10 seconds"):
        await fs.search_code("a+", regex=True)


INTERRUPTED = """
import asyncio, signal, sys
from tabloop.fs import open_file_system, search

def press_ctrl_c(_, frame):
    if frame.f_code.co_name == "find":
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.raise_signal(signal.SIGINT)

search.REGEX_SECONDS = 10**6
signal.signal(signal.SIGALRM, press_ctrl_c)
signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    asyncio.run(open_file_system({"forge": "folder", "path": sys.argv[1]}).search_code("(a+)+$", regex=True))
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ctrl_c_ends_a_regular_expression_that_never_would(tmp_path):
    put(tmp_path / "a", {"a": "a" * 100 + "!"})
    done = subprocess.run([sys.executable, "-c", INTERRUPTED, tmp_path / "a"], capture_output=True, text=True)
    assert done.stdout == "interrupted\n", done.stderr
