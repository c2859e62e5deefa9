// The `python` and `pytest` commands.

import { BELOW_PYTHON } from "../pip/jobs.js";
import { withPackages } from "../pip/project.js";
import { engine } from "./engine.js";
import { ENGINE, install, LIBRARY, SITE_PACKAGES } from "./install.js";
import { Interpreter, PythonExit } from "./interpreter.js";
import { receiveInput } from "./pipes.js";
import { addPartner } from "./sharing.js";
import { Snapshot } from "./snapshots.js";
import { canSuspend } from "./stack.js";
import { sendSignal } from "./threads.js";

/** @import { Process } from "../process.js" */

const PYTEST = `${LIBRARY}/_sandbox/commands/run_pytest.py`;
const MAX_LOST_TESTS = 10;
/** The status after a segmentation fault. */
const CRASHED = 139;
const PLAIN_ENVIRONMENT = { LANG: "C.UTF-8" };

/** @param {Process} process */
export async function prepare(process) {
  const python = new Interpreter();
  if (!process.fs.find(ENGINE.binary)) await install(process);
  await python.load(process);
  for (const name of ["plain", "pytest"]) {
    const snapshot = new Snapshot(process.fs, name);
    if (snapshot.isValid) snapshot.read();
  }
  return python;
}

/**
 * @param {Process} process
 * @param {Interpreter} python
 */
export function main(process, python) {
  if (BELOW_PYTHON in process.env) addPartner(process);
  return withPackages(process, async () => ({
    status: await run(process, python),
    missing: python.reports.missing,
  }));
}

/**
 * @param {Process} process
 * @param {Interpreter} python
 * @returns {Promise<number>}
 */
async function run(process, python) {
  const [command, ...rest] = process.argv;
  const args = command.startsWith("python") ? rest : [PYTEST, ...rest];
  const input = receiveInput(process);
  if (!canSuspend) await input;
  try {
    await start(process, python, args);
    engine.FS.chdir(process.cwd);
    python.configure(args, process.env);
    await python.perform("begin");
    process.handleSignals(sendSignal);
    return await python.run();
  } catch (error) {
    if (error instanceof PythonExit) return error.status;
    return recover(process, python, error);
  }
}

/**
 * After a crash in a test, runs pytest again without that test, so that it alone is lost.
 * @param {Process} process
 * @param {Interpreter} python
 * @param {unknown} error
 */
function recover(process, python, error) {
  const reason = error instanceof Error ? error.message : `${error}`;
  const test = python.variable("PYTEST_CURRENT_TEST").replace(/ \(\w+\)$/, "");
  const lost = JSON.parse(process.env.TABLOOP_LOST_TESTS ?? "{}");
  // A process that a test has started inherits the test's name.
  const isInTest = test && !process.env.PYTEST_CURRENT_TEST;
  if (!isInTest || test in lost || Object.keys(lost).length >= MAX_LOST_TESTS) {
    process.write(2, `Python crashed in the sandbox: ${reason}\n`);
    return CRASHED;
  }
  process.retract(Infinity);
  const env = {
    ...process.env,
    TABLOOP_LOST_TESTS: JSON.stringify({ ...lost, [test]: reason }),
    PYTEST_ADDOPTS: `${process.env.PYTEST_ADDOPTS ?? ""} -p _sandbox.commands.lost_tests`,
  };
  return process.run(process.argv, { env });
}

/**
 * Brings Python to where it can take the job: from a snapshot, unless the job has options that apply to its start.
 * @param {Process} process
 * @param {Interpreter} python
 * @param {string[]} args
 */
async function start(process, python, args) {
  const hasOptions = /^-[^cm]/.test(args[0] ?? "");
  const hasVariables = Object.keys(process.env).some((name) => /^PYTHON(?!PATH$)/.test(name));
  if (hasOptions || hasVariables) return python.start(args, process.env);

  const [plain, pytest] = ["plain", "pytest"].map((name) => new Snapshot(process.fs, name));
  const isPytest = args[0] === PYTEST || /^-m ?pytest( |$)/.test(args.join(" "));
  if (isPytest && pytest.isValid) return pytest.restore();
  if (plain.isValid) plain.restore();
  else {
    await python.start([], PLAIN_ENVIRONMENT);
    plain.save([]);
    await python.perform("adopt_bytecode");
  }
  if (isPytest) {
    await python.perform("import_pytest");
    if (python.reports.sources) pytest.save([...python.reports.sources, ...SITE_PACKAGES]);
  }
  await process.sync();
}
