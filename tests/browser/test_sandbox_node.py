"""The `node` command in the tab's sandbox. Where it can, a test lets the real Node.js say what is right."""

import json
import subprocess

import pytest

from tests.sandbox import files_of
from tests.support import ROOT, node24_env

LIKE_NODE = ROOT / "tests/code/like_node"
VERDICTS = "grep -E '^ *(ok|not ok|# (tests|suites|pass|fail|skipped|todo)) '"


@pytest.mark.parametrize(
    "command",
    [
        "node modules.mjs",
        "node process.cjs",
        "node builtins.cjs",
        "node synchronous.cjs",
        f"node --test --test-reporter=tap | {VERDICTS}",
        f"node --test-reporter tap --test-name-pattern=hooks test/suite.test.mjs | {VERDICTS}",
        "echo in | node --no-warnings -r ./lib/plain.cjs -p 'fs.readFileSync(0) + process.argv[1]' word",
        "echo 'await 1; process.exitCode = 3' | node; echo $?",
    ],
)
def test_it_prints_what_node_prints(sandbox, command):
    real = subprocess.run(
        ["bash", "-c", command], cwd=LIKE_NODE, env=node24_env(), capture_output=True, check=True
    )
    assert sandbox(files_of(LIKE_NODE)[0]).shell(command).text.strip() == real.stdout.decode().strip()


def test_typescript_runs_by_its_configuration_with_true_lines(sandbox):
    box = sandbox(
        {
            "base.json": '{"compilerOptions": {"paths": {"@/*": ["./src/*"]}, "jsxFactory": "h",},} // loose',
            "tsconfig.json": '{"extends": "./base", "compilerOptions": {"experimentalDecorators": true}}',
            "main.ts": 'import { Size, type Shape, view } from "@/view.js";\n'
            'import { Box } from "./src/box";\n'
            "console.log(Size.Large, view as Shape);\n"
            "new Box().open();\n",
            "src/view.tsx": 'export enum Size { Small, Large }\nimport type { Shape } from "./none";\n'
            "export { Shape };\n"
            "const h = (...parts: unknown[]) => parts;\nexport const view = <b>bold</b>;\n",
            "src/box.ts": "const logged = (_: object, name: string) => console.log(name);\n"
            'namespace Words {\n  export const stuck = "stuck";\n}\n'
            "export class Box {\n  @logged open() {\n    throw new Error(Words.stuck);\n  }\n}\n",
        }
    )
    text = box.shell("node --import tsx main.ts").text
    assert text.startswith("open\n1 [ 'b', null, 'bold' ]\nError: stuck\n")
    assert "/repository/src/box.ts:7:" in text
    assert "/repository/main.ts:4:" in text

    broken = box.shell("printf 'export class Box {}\\nlet a: = 1;\\n' > src/box.ts; tsx main.ts")
    assert "/repository/src/box.ts:2\nlet a: = 1;\n" in broken.text


def test_a_package_that_only_a_computed_name_reaches_is_fetched_and_nothing_happens_twice(sandbox):
    program = """
        require("fs").appendFileSync("log", "once");
        console.log("start");
        try { console.log(require(process.argv[2])("1s")); } catch { console.log("caught"); }
    """
    box = sandbox({"package.json": '{"dependencies": {"ms": "2.1.3"}}', "main.js": program})
    box.shell("npm install")
    assert box.shell("node main.js ms").text.startswith("start\n1000\n")
    assert box.text("log") == "once"


def test_snapshots_are_written_on_request_and_then_compared(sandbox):
    box = sandbox({"a.test.js": 'require("node:test")("a", (t) => t.assert.snapshot([process.env.WORD]));'})
    assert not box.shell("WORD=one node --test --test-update-snapshots").failed
    assert box.text("a.test.js.snapshot") == 'exports[`a 1`] = `\n[\n  "one"\n]\n`;\n'
    assert "✖ a" in box.shell("WORD=two node a.test.js").text


def test_a_test_that_did_not_finish_is_no_pass(sandbox):
    box = sandbox(
        {
            "exits.test.js": 'require("node:test")("exits", () => process.exit(0));',
            "waits.test.js": 'require("node:test")("waits", () => new Promise(() => {}));',
        }
    )
    assert "pass 0\nℹ fail 1\nℹ cancelled 1\n" in box.shell("node --test").text


def test_what_the_sandbox_lacks_says_so(sandbox):
    program = """
        for (const name of require("module").builtinModules) require(name);
        require("http").createServer().listen(3000);
        const report = (error) => console.log(error.message);
        fetch("https://127.0.0.1:3000").catch(report);
        Promise.try(require("crypto").createSign).catch(report);
        Promise.try(require, "./a.node").catch(report);
    """
    assert sandbox({"main.js": program, "a.node": ""}).shell("node main.js").text.count("in the sandbox") == 4


@pytest.mark.parametrize("version", ["8.4.0", "11.7.5"])
def test_mocha_runs_from_its_own_package(sandbox, version):
    box = sandbox(
        {
            "package.json": json.dumps({"devDependencies": {"mocha": version}}),
            ".mocharc.yml": "require: ts-node/register\nspec: test/*.ts\n",
            "test/a.ts": 'import assert from "assert";\n'
            'it("passes", (done: () => void) => void setTimeout(done));\n'
            'it("fails", () => assert.deepStrictEqual([1], [2]));\n',
        }
    )
    text = box.shell("npx mocha").text
    assert "1 passing" in text
    assert "1 failing" in text
    assert "test/a.ts:3:" in text
