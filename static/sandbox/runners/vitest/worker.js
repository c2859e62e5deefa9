// The `vitest-worker` program, which `vitest` starts with its own folder and arguments. It reads a job from each piece
// of its input, and writes a message on each line of its output.

import { prepareNode, startNode } from "../../node/runtime.js";
import { SharedObjects } from "../shared-objects.js";
import { VitestConfig } from "./config.js";
import { parseCommandLine } from "./options.js";
import { VitestPackage } from "./package.js";
import { failedFile } from "./results.js";
import { environmentOf, TestFile } from "./test-file.js";

/** @import { NodeRuntime } from "../../node/runtime.js" */
/** @import { Process } from "../../process.js" */
/** @import { Project } from "./config.js" */
/** @import { LastingModules } from "./modules.js" */
/** @import { FileResult } from "./results.js" */
/** @import { FileJob } from "./test-file.js" */

/**
 * @typedef {{fd: number, text: string} | {result: FileResult, isSpent: boolean}} WorkerMessage A worker is spent
 *   when a file has left a mark on it that cannot be taken off.
 */

// It is slow to load, and makes new classes for each window. So all the files of a worker use one copy.
const JSDOM = /\/node_modules\/jsdom\/.*\.js$/;

// Taken now, because a test may replace them.
const { parse, stringify } = JSON;
const decoder = new TextDecoder();

export const prepare = prepareNode;

/** @param {Process} system */
export async function main(system) {
  const [, folder, ...args] = system.argv;
  const write = system.write.bind(system);
  const send = (/** @type {WorkerMessage} */ message) => write(1, `${stringify(message)}\n`);
  system.write = (fd, data) => send({ fd, text: typeof data === "string" ? data : decoder.decode(data) });

  // The input is ours, so to a test it stays open and silent.
  const read = system.read.bind(system);
  system.read = () => new Promise(() => {});

  const node = await startNode(system, { argv: [`${folder}/dist/workers/forks.js`] });
  const work = async () => {
    const config = new VitestConfig(node, folder, parseCommandLine(args).options);
    const { projects } = await config.load();
    const vitest = new VitestPackage(system.fs, folder);
    /** @type {Project[]} */
    const loaded = [];
    // After a restart all the jobs come again, and only the last is not done.
    system.input.splice(0, system.input.length - 1);
    for (let piece = await read(); piece; piece = await read()) {
      const job = parse(decoder.decode(piece));
      loaded[job.project] ??= await projects[job.project]();
      const message = await runAndTidy(node, vitest, loaded[job.project], job);
      await system.sync();
      send(message);
    }
    node.exit(0);
  };
  return node.run(() => node.loop.hold(work()));
}

/**
 * Runs a test file, and then puts the worker back as it was.
 * @param {NodeRuntime} node
 * @param {VitestPackage} vitest
 * @param {Project} project
 * @param {FileJob} job
 * @returns {Promise<WorkerMessage>}
 */
async function runAndTidy(node, vitest, project, job) {
  const { system, process, loader, loop } = node;
  const { cwd } = system;
  const [zone, localTime] = [process.env.TZ, Date.prototype.getHours];
  const shared = new SharedObjects();
  /** @type {LastingModules} */
  const lasting = (id) => {
    if (id.startsWith("node:")) shared.watch(node.builtin(id.slice("node:".length)), 2);
    return JSDOM.test(id) ? { exports: loader.require(id, "/") } : undefined;
  };
  const run = async () => {
    const environment = environmentOf(node, project, job.path);
    if (environment.name === "jsdom") await loader.import("jsdom", `${vitest.folder}/`);
    shared.watch(process, 1);
    shared.watch(globalThis, 2);
    return new TestFile(node, project, job, { vitest, environment, lasting }).run();
  };
  const result = await run().catch(failedFile);
  loop.clear();
  process.removeAllListeners();
  system.cwd = cwd;
  // The runtime itself remembers a time zone, and the answers of commands that a file has waited for.
  const isRemembered =
    zone !== process.env.TZ || localTime !== Date.prototype.getHours || Boolean(system.memory);
  return { result, isSpent: !shared.restore() || isRemembered };
}
