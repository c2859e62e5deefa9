"""Vitest and Jest in the sandbox. The projects in tests/projects pass on Node.js too."""

import json
import re

import pytest

from tests.sandbox import files_of
from tests.support import ROOT

VITEST, JEST = "5.1.2", "30.5.2"


def manifest(packages):
    return {"package.json": json.dumps({"name": "sample", "devDependencies": packages})}


def project(name, version):
    return files_of(ROOT / "tests/projects" / name)[0] | manifest({name: version})


def statuses(box, path):
    """Each test's status by its name, from a report in JSON."""
    report = json.loads(box.text(path))
    return {
        test["fullName"]: test["status"]
        for file in report["testResults"]
        for test in file["assertionResults"]
    }


@pytest.mark.parametrize("version", ["1.6.1", "3.2.7", VITEST])
def test_vitest_follows_the_configuration_and_mocks_and_writes_snapshots(sandbox, mirror, version):
    box, before = sandbox(project("vitest", version)), len(mirror.asked)
    result = box.shell("vitest")
    assert "Tests  19 passed | 1 skipped | 1 todo (21)" in result.text, result.text
    assert not result.failed
    assert not [
        path for path in mirror.asked[before:] if re.search(r"/(vite|esbuild|roll\w+)-[\d.]+tgz", path)
    ]
    assert result.text.count("printed once") == 1
    assert set(box.changes()) == {"test/snapshots.test.ts", "test/__snapshots__/snapshots.test.ts.snap"}
    assert "as number).toMatchInlineSnapshot(`4`)" in box.text("test/snapshots.test.ts")

    box.shell("sed -i 's/a + b/a + b + 1/' src/sum.ts")
    result = box.shell("vitest run snapshots")
    assert result.failed
    assert " FAIL  test/snapshots.test.ts > in a file" in result.text
    assert "❯ test/snapshots.test.ts:4:" in result.text
    assert "Snapshots  2 updated" in box.shell("vitest run snapshots -u").text
    assert '"three": 4' in box.text("test/__snapshots__/snapshots.test.ts.snap")


def test_vitest_hoists_a_mock_from_inside_a_suite(sandbox):
    test = """
    import { hostname } from "node:os";
    describe("suite", () => {
      test("is mocked", () => expect(hostname()).toBe("mocked :)"));
      vi.mock("node:os", () => ({ hostname: () => "mocked :)" }));
    });
    """
    result = sandbox({"a.test.js": test} | manifest({"vitest": "3.2.7"})).shell("vitest --globals")
    assert "Tests  1 passed (1)" in result.text, result.text


def test_vitest_reports_each_kind_of_failure(sandbox):
    tests = {
        "broken": "const = 1;",
        "exits": 'test("exits", () => process.exit(0));',
        "freezes": 'test("freezes", () => void Object.freeze(Math));',
        "later": 'test("is not frozen", () => expect(Object.isFrozen(Math)).toBe(false));',
        "stray": 'test("rejects", () => void Promise.reject(new Error("nobody waits")));',
        "wrong": 'describe("sums", () => test("differ", () => expect([console.log("hi")]).toEqual([2])));',
    }
    box = sandbox({f"{name}.test.js": text for name, text in tests.items()} | manifest({"vitest": VITEST}))
    result = box.shell(
        "vitest --globals --maxWorkers 1 --coverage --reporter verbose --reporter json --outputFile out.json"
    )
    assert result.failed
    assert re.findall(r" FAIL  (.*)", result.text) == [
        "broken.test.js [ broken.test.js ]",
        "exits.test.js > exits",
        "wrong.test.js > sums > differ",
    ]
    for text in (
        "No coverage is taken",
        "✓ later.test.js > is not frozen",
        "sums > differ\nhi",
        "-   2,\n+   undefined,",
    ):
        assert text in result.text
    assert statuses(box, "out.json")["sums differ"] == "failed"

    result = box.shell("vitest run --globals stray")
    assert result.failed
    assert "Tests  1 passed (1)" in result.text
    assert "Error: nobody waits" in result.text
    assert "1 passed | 1 skipped" in box.shell("vitest --globals later wrong -t frozen").text
    assert box.shell("vitest nothing").failed
    assert not box.shell("vitest nothing --passWithNoTests").failed


COMPONENT_TEST = """
import { fireEvent, render, screen } from "@testing-library/react";
import { useState } from "react";

function Counter({ start }: { start: number }) {
  const [count, setCount] = useState(start);
  return <button onClick={() => setCount(count + 1)}>{count}</button>;
}

test("counts", async () => {
  render(<Counter start={1} />);
  fireEvent.click(screen.getByRole("button"));
  expect(await screen.findByText("2")).toBeInstanceOf(window.HTMLButtonElement);
});
"""
REACT = {
    "react": "19.3.1",
    "react-dom": "19.3.1",
    "@testing-library/dom": "10.4.1",
    "@testing-library/react": "16.3.3",
}


def test_vitest_runs_projects_with_either_dom(sandbox):
    config = """
    import react from "@vitejs/plugin-react";
    const test = (name) => ({ name, globals: true, environment: name });
    const projects = ["jsdom", "happy-dom"].map((name) => ({ plugins: [react()], test: test(name) }));
    export default { test: { projects } };
    """
    packages = {"vitest": VITEST, "@vitejs/plugin-react": "6.4.0", "jsdom": "31.3.0", "happy-dom": "21.0.4"}
    files = {
        "vite.config.js": config,
        "counter.test.tsx": COMPONENT_TEST,
        "plain.test.js": '// @vitest-environment node\ntest("no DOM", () => assert(!globalThis.window));',
    }
    result = sandbox(files | manifest(packages | REACT)).shell("vitest", timeout=300)
    assert "Tests  4 passed (4)" in result.text, result.text
    assert "✓ |happy-dom| counter.test.tsx" in result.text


@pytest.mark.parametrize("version", ["27.5.1", JEST])
def test_jest_follows_the_configuration_and_mocks_and_writes_snapshots(sandbox, version):
    box = sandbox(project("jest", version))
    result = box.shell("jest --watch", timeout=300)
    assert "Tests:       9 passed, 9 total" in result.text, result.text
    assert "No coverage is taken" in result.text
    assert not result.failed
    assert "toMatchInlineSnapshot(`4`)" in box.text("test/snapshots.test.js")

    box.shell("sed -i 's/a + b/a * b/' src/sum.js")
    result = box.shell("node node_modules/jest/bin/jest.js snapshots --json --outputFile out.json")
    assert result.failed
    assert "● snapshots › in a file" in result.text
    assert statuses(box, "out.json") == {"snapshots in a file": "failed", "snapshots inline": "passed"}


MODULE_TEST = """
import { jest } from "@jest/globals";

jest.unstable_mockModule("node:os", () => ({ hostname: () => "mocked" }));
const { hostname } = await import("node:os");
test("mocks", () => expect([hostname(), import.meta.url]).toEqual(["mocked", "file:///repository/a.mjs"]));
"""


def test_jest_runs_swc_and_jsdom_and_es_modules(sandbox):
    config = """
    const swc = ["@swc/jest", { jsc: { transform: { react: { runtime: "automatic" } } } }];
    export default { testEnvironment: "jsdom" as string, transform: { "tsx$": swc } };
    """
    packages = {"jest": JEST, "jest-environment-jsdom": JEST, "@swc/jest": "0.2.39"}
    files = {"jest.config.ts": config, "counter.test.tsx": COMPONENT_TEST, "a.mjs": MODULE_TEST}
    box = sandbox(files | manifest(packages | REACT))
    for command in ("jest", "NODE_OPTIONS=--experimental-vm-modules jest --env node --testRegex mjs$"):
        result = box.shell(command, timeout=300)
        assert "Tests:       1 passed, 1 total" in result.text, result.text
