// The `vitest-worker` program, which `vitest` starts with its own folder and arguments. It reads a job from each line
// of its input, and writes a message on each line of its output.

import { prepareNode, startNode } from "../../node/runtime.js";
import { SharedObjects } from "../shared-objects.js";
import { VitestConfig } from "./config.js";
import { parseCommandLine } from "./options.js";
import { VitestPackage } from "./package.js";
import { failedFile } from "./results.js";
import { TestFile } from "./test-file.js";

/** @import { Process } from "../../process.js" */
/** @import { Project } from "./config.js" */
/** @import { FileResult } from "./results.js" */

/**
 * @typedef {{fd: number, text: string} | {result: FileResult, isSpent: boolean}} WorkerMessage A worker is spent
 *   when a file has left a mark on it that cannot be taken off.
 */

// Taken now, because a test may replace them.
const { parse, stringify } = JSON;
const decoder = new TextDecoder();

export const prepare = prepareNode;

/** @param {Process} system */
export async function main(system) {
  const [, folder, ...args] = system.argv;
  const { cwd } = system;
  const write = system.write.bind(system);
  const send = (/** @type {WorkerMessage} */ message) => write(1, `${stringify(message)}\n`);
  system.write = (fd, data) => send({ fd, text: typeof data === "string" ? data : decoder.decode(data) });

  const node = await startNode(system, { argv: [`${folder}/dist/workers/forks.js`] });
  const { process } = node;
  const work = async () => {
    const config = new VitestConfig(node, folder, parseCommandLine(args).options);
    const { projects } = await config.load();
    const vitestPackage = new VitestPackage(system.fs, folder);
    /** @type {Project[]} */
    const loaded = [];
    // The command sends a job only when the last is done, so each piece of the input is one.
    for (let line = await system.read(); line; line = await system.read()) {
      const job = parse(decoder.decode(line));
      loaded[job.project] ??= await projects[job.project]();
      const shared = new SharedObjects();
      shared.watch(process, 1);
      shared.watch(globalThis, 2);
      const onBuiltin = (/** @type {string} */ id) => shared.watch(node.builtin(id.slice("node:".length)), 2);
      const run = async () =>
        new TestFile(node, loaded[job.project], job, { major: config.major, onBuiltin }).run(vitestPackage);
      const result = await run().catch(failedFile);
      node.loop.clear();
      process.removeAllListeners();
      system.cwd = cwd;
      const isSpent = !shared.restore();
      await system.sync();
      send({ result, isSpent });
    }
    node.exit(0);
  };
  return node.run(() => node.loop.hold(work()));
}
