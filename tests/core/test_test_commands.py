"""Which command run_tests chooses."""

import json
import shlex

import pytest

from tabloop.tools.workbench.testing.runners import choose_command
from tests.core.workspace import workspace

PYTEST = "python -m pytest -q --tb=short --color=no"


def package(test=None, **scripts):
    return json.dumps(
        {"scripts": {name.replace("_", ":"): text for name, text in scripts.items()} | {"test": test}}
    )


async def chosen(files, args=""):
    worktree = workspace(files).new_worktree()
    await worktree.branch.open()
    return await choose_command(worktree, shlex.split(args))


BOTH = {
    "pyproject.toml": "",
    "tests/test_a.py": "",
    "web/package.json": package("vitest"),
    "web/yarn.lock": "",
    "web/src/a.test.ts": "",
    "web/src/b.test.ts": "",
}
MONOREPO = {
    "package.json": "{}",
    "pnpm-lock.yaml": "",
    "packages/a/package.json": package("jest"),
    "packages/a/a.test.js": "",
}


@pytest.mark.parametrize(
    ("files", "args", "command"),
    [
        ({"a": ""}, "", PYTEST),
        (BOTH, "", PYTEST),
        (BOTH, "pytest -x tests/test_a.py::test", f"{PYTEST} -x tests/test_a.py::test"),
        (BOTH, "web/src/a.test.ts -t one", "cd web && yarn test src/a.test.ts -t one"),
        (BOTH, "/repository/web", "cd web && yarn test"),
        (BOTH, "npx vitest run", "cd web && yarn test"),
        (BOTH | {"package.json": package("jest")}, "", "npm test"),
        (BOTH | {"package.json": package("jest")}, "-k a", f"{PYTEST} -k a"),
        (MONOREPO, "", "pnpm -r --no-bail test"),
        (MONOREPO, "packages/a/a.test.js", "cd packages/a && pnpm test a.test.js"),
        ({"package.json": '{"devDependencies": {"vitest": "3"}}'}, "-t a", "npm exec -c 'vitest run -t a'"),
        ({"package.json": package('echo "Error: no test specified" && exit 1')}, "", "node --test"),
        (
            {"Cargo.toml": "", "a/Cargo.toml": "", "a/lib.rs": ""},
            "a x",
            "cd a && cargo test --no-fail-fast x",
        ),
        ({"go.mod": "", "a/a_test.go": ""}, "-run A", "go test -run A ./..."),
        ({"go.mod": "", "a/a_test.go": ""}, "a/a_test.go", "go test ./a"),
        ({"Makefile": "test:\n\ttrue\n"}, "", "make test"),
    ],
)
async def test_the_runner_follows_from_the_files_and_the_arguments(files, args, command):
    assert str(await chosen(files, args)) == command


@pytest.mark.parametrize(
    ("manifest", "args", "line"),
    [
        (package("jest && eslint ."), "-t 'a b'", "jest -t 'a b'"),
        (package("pnpm lint && vitest run", lint="anything"), "", "vitest run"),
        (package("mocha", pretest="tsc && tsc -p test --noEmit"), "-g a", "tsc && mocha -g a"),
        (package("run-s test:*", test_types="tsc", test_unit="ava"), "test/a.js", "ava test/a.js"),
        (package("npm run unit -- -i && npm run e2e", unit="jest", e2e="x"), "a", "jest -i a"),
        (package("c8 mocha -r test/a.js 'test/*.js'"), "test/b.js", "c8 mocha -r test/a.js test/b.js"),
        (package("A='x && y' tape test/*.js | tap-spec"), "", "A='x && y' tape test/*.js"),
        (package("node --test test/"), "--test-only", "node --test --test-only test/"),
        (package("xo && node test/a.js"), "test/b.js", "node test/b.js"),
        (package("npm run lint; nyc npm run unit", lint="x", unit="mocha"), "-g a", "nyc mocha -g a"),
        (package("node test/a.js", posttest="npx npm@'>= 10' audit"), "", "node test/a.js"),
        (package("xo && jest", pretest="cd a && make"), "", "(cd a && make) && jest"),
        (package("jest --watchAll"), "", "jest"),
    ],
)
async def test_a_script_loses_its_linters_and_its_runner_gets_the_arguments(manifest, args, line):
    command = await chosen({"package.json": manifest, "test/a.js": "", "test/b.js": ""}, args)
    assert command.words == ["npm", "exec", "-c", line]


async def test_the_model_is_told_what_was_not_run():
    assert "There are also tests for node" in (await chosen(BOTH)).note
    assert (await chosen({"package.json": package("xo && ava")})).note == "Left out of the test script: `xo`."
