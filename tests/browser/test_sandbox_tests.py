"""run_tests in the tab. What does not depend on the host is in tests/code/test_failures.py."""

import json

import pytest

PYTHON = """
import calc
def test_new(): assert calc.answer == 42
def test_old(): assert [] == [1]
def test_socket(): raise OSError("Sockets are not available in the sandbox.")
"""
JAVASCRIPT = """
const assert = require("node:assert");
const it = globalThis.it ?? require("node:test").it;
it("answers", () => assert.strictEqual(require("../calc.js"), 42));
it("was broken", () => assert.strictEqual(1, 2));
"""


def test_pytests_failures_are_sorted(sandbox):
    box = sandbox({"calc.py": "answer = 42\n", "test_calc.py": PYTHON})
    box.call("fs_edit", path="calc.py", old="42", new="43")
    result = box.call("run_tests").text
    assert result.startswith(
        "Failures: 1 NEW, 1 failing on the untouched branch too, 1 from a limit of the sandbox.\n\n"
        "## 1 NEW\n\nFAILED test_calc.py::test_new\n"
    )
    assert box.shell("cat calc.py").text == "answer = 43"


@pytest.mark.parametrize(("runner", "needs"), [("node --test", {}), ("mocha", {"mocha": "10.8.2"})])
def test_a_packages_script_is_run_without_its_linter(sandbox, runner, needs):
    manifest = {"scripts": {"test": f"{runner} test/*.js && xo"}, "devDependencies": needs}
    files = {"package.json": json.dumps(manifest), "calc.js": "module.exports = 42;", "test/a.js": JAVASCRIPT}
    box = sandbox({f"web/{path}": text for path, text in (files | {"test/b.js": "throw 1;"}).items()})
    box.call("fs_edit", path="web/calc.js", old="42", new="43")
    result = box.call("run_tests", args="web/test/a.js").text
    assert (
        "Left out of the test script: `xo`.\nFailures: 1 NEW, 1 failing on the untouched branch too."
        in result
    )
    assert result.index("43 !== 42") < result.index("was broken")
    assert box.changes() == {"web/calc.js": "modified"}
