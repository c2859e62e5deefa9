// What happens around Python so that a project works with no set-up: its code is importable, its tests find their
// dependencies, and its linters are there.

import { apply, differences } from "../differences.js";
import { REPOSITORY, resolve } from "../paths.js";
import { BELOW_PYTHON, declaresAnything, INSTALLER, once, projectOf, SITE } from "./jobs.js";
import { TOOLS } from "./tools.js";

/** @import { FileSystem } from "../files.js" */
/** @import { Process } from "../process.js" */

const SOURCE_FOLDERS = ["src", "lib", "py", "python"];
const FAILED_IMPORT = /^E +ModuleNotFoundError: No module named '(\w+)'/gm;

/**
 * Runs Python after installing what its command needs. If an import fails that a package can supply, the process
 * starts again with that package. For `pip` and the tools, `process.argv` becomes a command line of Python's.
 * @param {Process} process
 * @param {() => Promise<{status: number, missing?: string}>} runPython `missing` is a module whose import ended it.
 */
export async function withPackages(process, runPython) {
  const { fs } = process;
  const { name, args } = commandOf(process.argv);
  if (name === "ruff")
    return process.run([name, ...args], { input: process.inputEnded ? await process.readAll() : "" });
  const folder = projectNamedBy(process, args);
  const isBelowPython = BELOW_PYTHON in process.env;
  const isTest = /^(pytest|py\.test|unittest)$/.test(name) && process.cwd.startsWith(REPOSITORY);

  if (!isBelowPython) await prepareProject(process, "link", folder);
  if (isTest && !args.includes("--version")) await prepareProject(process, "tests", folder);
  if (/^pip3?$/.test(name)) {
    await process.library("resolvelib");
    process.argv = ["python", INSTALLER, "pip", ...args];
  } else if (Object.hasOwn(TOOLS, name)) {
    // Tests that call a tool mean the one that the project has installed.
    if (isBelowPython && fs.find(`${SITE}/${name}`)) process.argv = ["python", "-m", name, ...args];
    else await prepareTool(process, name, folder, args);
  }
  process.env[BELOW_PYTHON] = "1";
  // With `-n auto`, pytest-xdist's workers would take longer to start than they save.
  if (isTest && !isBelowPython) process.env.PYTEST_XDIST_AUTO_NUM_WORKERS ??= "0";

  const before = fs.root.freeze();
  const failedImports = isTest ? watchFailedImports(process) : new Set();
  const { status, missing } = await runPython();
  if (status === 0 || isBelowPython) return status;
  if (missing) failedImports.add(missing);
  if (await installModules(process, folder, [...failedImports])) {
    const undoing = differences(fs.root.freeze(), before).filter(([path]) =>
      path.startsWith(`${REPOSITORY}/`),
    );
    apply(fs, undoing);
    await process.sync();
    process.restart();
  }
  return status;
}

/**
 * Does one of the installer's jobs for a project, and says what is amiss. Gives whether it succeeded.
 * @param {Process} process
 * @param {string} job
 * @param {string} folder
 * @param {string[]} words
 */
export async function prepareProject(process, job, folder, ...words) {
  if (job === "link") addToPath(process.fs);
  if (job !== "tool" && !declaresAnything(process.fs, folder)) return true;
  const { succeeded, notes } = await once(process, job, folder, ...words);
  if (!(BELOW_PYTHON in process.env)) process.write(2, notes);
  return succeeded;
}

/**
 * Gives whether any of the modules has just arrived.
 * @param {Process} process
 * @param {string} folder
 * @param {string[]} modules
 */
async function installModules(process, folder, modules) {
  let hasArrived = false;
  for (const module of modules.filter((name) => /^\w+$/.test(name))) {
    const { succeeded, notes, isNew } = await once(process, "missing", folder, module);
    if (!succeeded) process.write(2, notes);
    hasArrived ||= succeeded && isNew;
  }
  return hasArrived;
}

/**
 * pytest catches every error, so only its report shows which imports failed. Gives a set that fills as it prints.
 * @param {Process} process
 */
function watchFailedImports(process) {
  /** @type {Set<string>} */
  const modules = new Set();
  const [write, decoder] = [process.write.bind(process), new TextDecoder()];
  process.write = (fd, data) => {
    const text = typeof data === "string" ? data : decoder.decode(data);
    for (const [, module] of text.matchAll(FAILED_IMPORT)) modules.add(module);
    write(fd, data);
  };
  return modules;
}

/**
 * @param {Process} process
 * @param {string} name
 * @param {string} folder
 * @param {string[]} args
 */
async function prepareTool(process, name, folder, args) {
  await prepareProject(process, TOOLS[name], folder);
  const isTheProject = process.fs.find(`${SITE}/${name}.pth`);
  const home = isTheProject ? "/usr/local" : `/usr/local/lib/tools/${name}`;
  if (isTheProject) await prepareProject(process, "tests", folder);
  else {
    if (!(await prepareProject(process, "tool", folder, name, home)))
      throw new Error("it could not be installed.");
    // Before the repository, which may be one of the tool's own libraries.
    process.env.PYTHONPATH = [home, process.env.PYTHONPATH].filter(Boolean).join(":");
  }
  process.argv = ["python", `${home}/bin/${name}`, ...args];
}

/** The command's name and arguments, where `python -m NAME` counts as `NAME`. @param {string[]} argv */
function commandOf([name, ...args]) {
  const at = args.findIndex(
    (word, at) => word.startsWith("-m") || !(word[0] === "-" || /^-[WX]$/.test(args[at - 1])),
  );
  if (!name.startsWith("python") || !args[at]?.startsWith("-m")) return { name, args };
  const [module, ...rest] =
    args[at] === "-m" ? args.slice(at + 1) : [args[at].slice(2), ...args.slice(at + 1)];
  return { name: module ?? name, args: rest };
}

/**
 * The project of the first path among the arguments, or else of the current folder.
 * @param {Process} process
 * @param {string[]} args
 */
function projectNamedBy({ fs, cwd }, args) {
  const paths = args.map((word) => resolve(cwd, word.split("::")[0]));
  const isOurs = (/** @type {string} */ path) =>
    path.startsWith(REPOSITORY) && !path.includes("/node_modules/") && fs.find(path);
  return projectOf(fs, paths.find(isOurs) ?? cwd);
}

/** Makes the repository importable, even if it declares nothing. @param {FileSystem} fs */
function addToPath(fs) {
  const folders = SOURCE_FOLDERS.map((name) => `${REPOSITORY}/${name}`).filter(
    (folder) => fs.find(folder) && !fs.find(`${folder}/__init__.py`),
  );
  const [file, text] = [`${SITE}/~repository.pth`, [...folders, REPOSITORY, ""].join("\n")];
  if (!fs.find(file) || fs.readText(file) !== text) fs.put(file, text);
}
