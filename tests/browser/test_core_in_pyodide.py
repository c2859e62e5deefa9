"""The tests in tests/core, run again inside the page's own Python."""

import re

from tests.chromium import python
from tests.support import ROOT

RUN_THEM = """
import contextlib, io, os, pathlib, sys
from tabloop.hosts.browser.libraries import library

for name, wheel in (await library("pytest", lambda _: None))["files"]:
    pathlib.Path("/lib", name).write_bytes(wheel.to_bytes())
    sys.path.append(f"/lib/{name}")
import pytest

for name, text in FILES.items():
    path = pathlib.Path("/project", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
os.chdir("/project")
options = "-q --import-mode=importlib -o pythonpath=. --capture=sys -p no:faulthandler -p no:cacheprovider"
# Rewriting assertions takes longer here than running them.
options += " --assert=plain --showlocals --tb=short"
with contextlib.redirect_stdout(io.StringIO()) as report:
    status = pytest.main([*options.split(), "tests/core"])
int(status), report.getvalue()
"""


def test_the_core_passes_its_tests_in_pyodide(app):
    paths = [path for path in ROOT.glob("tests/core/**/*") if path.is_file() and path.suffix != ".pyc"]
    files = {path.relative_to(ROOT).as_posix(): path.read_text() for path in paths}
    files["tests/conftest.py"] = (ROOT / "tests/browser/in_pyodide.py").read_text()
    status, report = python(app.console(), f"FILES = {files!r}\n{RUN_THEM}")
    print(report)
    assert status == 0
    assert re.search(r"^\d+ passed(, \d+ warnings?)? in ", report, re.MULTILINE), "None may be skipped"
