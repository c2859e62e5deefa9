// `node --test`: finds the test files, runs each in a process of its own, and reports on them all.

import { Output } from "../../output.js";
import { join, resolve } from "../../paths.js";
import { findByGlob } from "../builtins/fs-core.js";
import { CONTEXT_VARIABLE, RESULTS_FD } from "./module.js";
import { createReporter, Tally } from "./reporters.js";

/** @import { NodeOptions } from "../options.js" */
/** @import { NodeRuntime } from "../runtime.js" */
/** @import { TestResult } from "./tests.js" */

const SCRIPT = "{js,mjs,cjs,ts,mts,cts}";
const PATTERNS = [`**/{test,test-*,*[._-]test}.${SCRIPT}`, `**/test/**/*.${SCRIPT}`];

const now = performance.now.bind(performance);
const decoder = new TextDecoder();

/**
 * @param {NodeRuntime} node
 * @param {NodeOptions} options
 */
export async function runTestFiles(node, options) {
  const { process } = node;
  const files = findTestFiles(node, options.operands);
  if (files.length === 0 && options.operands.length > 0) {
    node.write(2, `Could not find '${options.operands.join(", ")}'\n`);
    return node.exit(1);
  }
  if (options.has("experimental-test-coverage")) node.write(2, "No coverage is taken in the sandbox.\n");
  const [reporter, tally] = [createReporter(node, options), new Tally()];
  for (const file of files) {
    const { printed, results } = await node.loop.hold(runFile(node, file));
    reporter.output(printed);
    for (const result of results) {
      tally.add(result);
      reporter.result(result);
    }
  }
  reporter.summary(tally);
  process.exitCode = tally.hasFailures ? 1 : 0;
}

/** @type {(node: NodeRuntime, operands: string[]) => string[]} */
function findTestFiles(node, operands) {
  const { fs, cwd } = node.system;
  const kindOf = (/** @type {string} */ path) => fs.find(resolve(cwd, path))?.kind;
  const find = (/** @type {string} */ pattern) =>
    findByGlob(node, cwd, pattern, (path) => /(^|\/)(node_modules$|\.[^./])/.test(path));
  /** @param {string} folder */
  const findIn = (folder) =>
    (/(^|\/)test\/?$/.test(folder) ? [`**/*.${SCRIPT}`] : PATTERNS).flatMap((pattern) =>
      find(join(folder, pattern)),
    );
  const paths = (operands.length > 0 ? operands : ["."]).flatMap((each) =>
    kindOf(each) === "folder" ? findIn(each) : kindOf(each) ? each : find(each),
  );
  return [...new Set(paths)].filter((path) => kindOf(path) === "file" && !/\.d\.[cm]?ts$/.test(path)).sort();
}

/** @type {(node: NodeRuntime, file: string) => Promise<{printed: string, results: TestResult[]}>} */
async function runFile({ system, process }, file) {
  const [output, started] = [new Output(), now()];
  const status = await system.spawn({
    argv: ["node", ...process.execArgv, "--", file],
    env: { ...process.env, [CONTEXT_VARIABLE]: "child" },
    input: "",
    onOutput: (fd, bytes) => output.add(fd === RESULTS_FD ? fd : 1, bytes),
    onRestart: (count) => output.retract(count),
  }).exited;
  /** @type {TestResult[]} */
  const results = decoder
    .decode(output.bytes(RESULTS_FD))
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  // A file that declares no test, or that fails outside its tests, counts as one test.
  if (results.length === 0 || (status !== 0 && !results.some(({ failure, todo }) => failure && !todo))) {
    const failure =
      status === 0
        ? undefined
        : {
            type: "testCodeFailure",
            message: "test failed",
            shown: "'test failed'",
            facts: { exitCode: status },
          };
    results.push({
      name: file,
      isSuite: false,
      duration: now() - started,
      children: [],
      diagnostics: [],
      place: `${resolve(system.cwd, file)}:1:1`,
      failure,
    });
  }
  return { printed: decoder.decode(output.bytes(1)), results };
}
