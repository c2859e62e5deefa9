// The `vitest` command. Vitest's own needs Vite, so this one reads the configuration, finds the files and reports.
// The tests run on the project's Vitest, in `worker.js`.

import { prepareNode, startNode } from "../../node/runtime.js";
import { resolve } from "../../paths.js";
import { installedPackage } from "../installed.js";
import { VitestConfig } from "./config.js";
import { findPaths } from "./find.js";
import { ProjectModules } from "./modules.js";
import { parseCommandLine } from "./options.js";
import { WorkerLane } from "./pool.js";
import { VitestReport } from "./report.js";
import { failedFile } from "./results.js";
import { toList } from "./vite.js";

/** @import { NodeRuntime } from "../../node/runtime.js" */
/** @import { Process } from "../../process.js" */
/** @import { Project } from "./config.js" */
/** @import { CommandLine } from "./options.js" */

/** @typedef {{project: Project, index: number, path: string, lines?: number[]}} ChosenFile `index` is the project's. */

const MAX_WORKERS = 4;
// Taken now, because Node.js has a `navigator` of its own.
const CORES = navigator.hardwareConcurrency;

const USAGE = `Usage: vitest [run] [parts of paths, or file:line] [options]

  -t, --testNamePattern <regex>   -u, --update        -c, --config <file>   -r, --root <folder>
  --reporter <default|verbose|json>   --outputFile <file>   --project <name>   --bail <count>

Any other setting of \`test\` is an option too, such as --environment jsdom. It runs once and never watches.
`;

export const prepare = prepareNode;

/** @param {Process} system */
export async function main(system) {
  const line = parseCommandLine(system.argv.slice(1));
  if (line.options.help) {
    system.write(1, USAGE);
    return 0;
  }
  if (["bench", "init", "list"].includes(line.command)) {
    throw new Error(`\`vitest ${line.command}\` is not available in the sandbox. Use \`vitest run\`.`);
  }
  const folder = await installedPackage(system, "vitest");
  system.env = { NODE_ENV: "test", ...system.env, TEST: "true", VITEST: "true", VITEST_MODE: "RUN" };
  const node = await startNode(system, { argv: [`${folder}/vitest.mjs`, ...system.argv.slice(1)] });
  return node.run(async () => node.exit(await node.loop.hold(runTests(node, folder, line))));
}

/**
 * @param {NodeRuntime} node
 * @param {string} folder Vitest's.
 * @param {CommandLine} line
 */
async function runTests(node, folder, line) {
  const config = new VitestConfig(node, folder, line.options);
  if (line.options.version) {
    node.system.write(1, `vitest/${config.version}\n`);
    return 0;
  }
  const { top, projects: loaders } = await config.load();
  const projects = [];
  for (const load of loaders) projects.push(await load());
  const files = chooseFiles(node, projects, line);
  const report = new VitestReport(node.system, top, config.version);
  for (const notice of notices(top, projects, line)) node.system.write(2, `${notice}\n`);
  if (files.length === 0) return report.noFiles(line.filters, projects);

  const used = [...new Set([top, ...files.map(({ project }) => project)])];
  /** @type {(() => unknown)[]} */
  const teardowns = [];
  try {
    for (const project of used) await setUpGlobally(node, project, teardowns);
    await runFiles(node, folder, top, files, report);
  } finally {
    for (const teardown of teardowns.reverse()) await teardown();
  }
  return report.finish() || Number(node.process.exitCode ?? 0);
}

/**
 * @param {NodeRuntime} node
 * @param {Project[]} projects
 * @param {CommandLine} line
 * @returns {ChosenFile[]}
 */
function chooseFiles(node, projects, { command, filters, options }) {
  const { fs, cwd } = node.system;
  const wanted = (command === "related" ? [] : filters).map((filter) => {
    const [, part, line] = /** @type {string[]} */ (/^(.*?)(?::(\d+))?$/.exec(filter));
    return { part: part.toLowerCase(), whole: resolve(cwd, part), line };
  });
  const files = projects.flatMap((project, index) => {
    const { root, test } = project;
    if (!isNamed(project.name, toList(options.project)) || test.typecheck?.only) return [];
    const find = (/** @type {any} */ globs) =>
      findPaths(node, resolve(root, test.dir ?? "."), toList(globs), test.exclude).filter(
        (path) => fs.find(path)?.kind === "file",
      );
    const inSource = find(test.includeSource).filter((path) =>
      fs.readText(path).includes("import.meta.vitest"),
    );
    return [...new Set([...find(test.include), ...inSource])].flatMap((path) => {
      const shown = path.replace(`${root}/`, "").toLowerCase();
      const matching = wanted.filter(({ part, whole }) => shown.includes(part) || path.startsWith(whole));
      if (wanted.length > 0 && matching.length === 0) return [];
      const hasLines = matching.length > 0 && matching.every(({ line }) => line);
      return [
        { project, index, path, lines: hasLines ? matching.map(({ line }) => Number(line)) : undefined },
      ];
    });
  });
  const [shard, shards] = `${options.shard ?? "1/1"}`.split("/").map(Number);
  return files.filter((_, place) => place % shards === shard - 1);
}

/**
 * Whether --project chooses a project.
 * @param {string} name
 * @param {string[]} patterns With * for any text, and ! to leave out.
 */
function isNamed(name, patterns) {
  const matches = (/** @type {string} */ pattern) =>
    new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`, "i").test(name);
  const { barred = [], named = [] } = Object.groupBy(patterns, (each) =>
    each[0] === "!" ? "barred" : "named",
  );
  return (named.length === 0 || named.some(matches)) && !barred.some((pattern) => matches(pattern.slice(1)));
}

/**
 * What was asked for and will not happen.
 * @param {Project} top
 * @param {Project[]} projects
 * @param {CommandLine} line
 */
function* notices(top, projects, { command, options }) {
  if (top.test.coverage?.enabled) yield "No coverage is taken in the sandbox. The tests run without it.";
  if (projects.some(({ test }) => test.typecheck?.enabled)) {
    yield "Vitest checks no types in the sandbox. Run `tsc --noEmit` for that.";
  }
  if (command === "related" || options.changed)
    yield "Tests are not chosen by changes in the sandbox. All of them run.";
}

/**
 * Runs a project's `globalSetup` files. What they provide is added to its settings.
 * @param {NodeRuntime} node
 * @param {Project} project
 * @param {(() => unknown)[]} teardowns Gets what is to run at the end.
 */
async function setUpGlobally(node, project, teardowns) {
  const provide = (/** @type {string} */ key, /** @type {unknown} */ value) => {
    project.test.provide = { ...project.test.provide, [key]: value };
  };
  const config = { ...project.test, root: project.root };
  for (const file of toList(project.test.globalSetup)) {
    const modules = new ProjectModules(node, project);
    const { default: whole, setup = whole, teardown } = await modules.import(modules.named(file));
    const returned = await setup?.({ name: project.name, config, provide, onTestsRerun() {} });
    teardowns.push(...[teardown, returned].filter((each) => typeof each === "function"));
  }
}

/**
 * @param {NodeRuntime} node
 * @param {string} folder
 * @param {Project} top
 * @param {ChosenFile[]} files
 * @param {VitestReport} report
 */
async function runFiles({ system, process }, folder, { test }, files, report) {
  const isSerial =
    test.fileParallelism === false ||
    test.poolOptions?.forks?.singleFork ||
    test.poolOptions?.threads?.singleThread;
  const allowed = isSerial ? 1 : Number(test.maxWorkers) || CORES - 1;
  const count = Math.max(1, Math.min(allowed, MAX_WORKERS, files.length));
  const waiting = [...files];
  const work = async (/** @type {number} */ id) => {
    const env = { ...process.env, VITEST_POOL_ID: `${id}`, VITEST_WORKER_ID: `${id}` };
    const lane = new WorkerLane(system, { argv: ["vitest-worker", folder, ...system.argv.slice(1)], env });
    for (
      let file = waiting.shift();
      file && !(test.bail && report.failures >= test.bail);
      file = waiting.shift()
    ) {
      const { project, index, path, lines } = file;
      const provided = { ...test.provide, ...project.test.provide };
      const result = project.test.browser?.enabled
        ? failedFile(
            new Error(
              "Browser mode is not available in the sandbox. Try --browser.enabled=false --environment jsdom.",
            ),
          )
        : await lane.run({ project: index, path, lines, provided });
      report.add({ ...result, path, project });
    }
    lane.close();
  };
  await Promise.all(Array.from({ length: count }, (_, index) => work(index + 1)));
}
