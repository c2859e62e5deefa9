// The `python` and `pytest` commands.

import { withPackages } from "../pip/project.js";
import { engine } from "./engine.js";
import { install, LIBRARY, SITE_PACKAGES } from "./install.js";
import { Interpreter, PythonExit } from "./interpreter.js";
import { receiveInput } from "./pipes.js";
import { Snapshot } from "./snapshots.js";
import { canSuspend } from "./threads.js";

/** @import { Process } from "../process.js" */

const PYTEST = `${LIBRARY}/_sandbox/commands/run_pytest.py`;
const PLAIN_ENVIRONMENT = { LANG: "C.UTF-8" };

/** @param {Process} process */
export async function prepare(process) {
  const python = new Interpreter();
  await Promise.all([python.load(process), process.fs.find(LIBRARY) || install(process)]);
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
    return await python.run();
  } catch (error) {
    if (error instanceof PythonExit) return error.status;
    throw error;
  }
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
