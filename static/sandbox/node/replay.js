// A worker cannot block. So where synchronous code must wait, for a download or for a child process, we stop
// the program, do the waiting, undo the program's changes to files, and run it again. This time the answer is
// there.

import { apply, differences } from "../differences.js";
import { Output } from "../output.js";
import { unavailable } from "./errors.js";

/** @import { Difference } from "../differences.js" */
/** @import { Image } from "../nodes.js" */
/** @import { Job } from "../process.js" */
/** @import { NodeRuntime } from "./runtime.js" */

/** @typedef {{status: number, stdout: Uint8Array, stderr: Uint8Array, timedOut: boolean}} ChildResult */

/**
 * @typedef {object} Memory What one run hands to the next.
 * @property {unknown[]} values
 * @property {{command: string, result: ChildResult, changes: Difference[]}[]} children
 */

/** What is undone. Downloads and caches stay. */
const UNDONE = /^\/(repository|tmp|home)\/(?!(.*\/)?node_modules(\/|$))/;

// Each one runs the program again, and the kernel allows only so many restarts.
const MAX_CHILDREN = 40;

export class Replay {
  /** @type {Memory} */
  #memory = { values: [], children: [] };
  #valuesUsed = 0;
  #childrenUsed = 0;
  #start;
  #node;

  /** @param {NodeRuntime} node */
  constructor(node) {
    this.#node = node;
    this.#start = node.system.fs.root.freeze();
  }

  /** Notes the files as the program finds them, and takes up what an earlier run has learnt. */
  begin() {
    const { fs, memory } = this.#node.system;
    this.#start = fs.root.freeze();
    this.#memory = memory ?? this.#memory;
  }

  /**
   * A random value that is the same in every run.
   * @template T
   * @param {() => T} make
   */
  remember(make) {
    const index = this.#valuesUsed++;
    this.#memory.values[index] ??= make();
    return /** @type {T} */ (this.#memory.values[index]);
  }

  /** Stops the program, and runs it again once `work` is done. @param {() => Promise<unknown>} work */
  restartAfter(work) {
    const { loop, system } = this.#node;
    if (loop.isHalted) return;
    loop.isHalted = true;
    loop.post(async () => {
      // First, because while we wait we may receive other processes' changes, which must stay.
      this.#goBackTo(this.#start);
      const failure = await work().then(
        () => undefined,
        (error) => error,
      );
      await system.sync();
      if (!failure) return system.restart(this.#memory);
      system.write(2, `node: ${failure.message}\n`);
      system.exit(1);
    });
  }

  /**
   * The result of a child process, if an earlier run has waited for it. Otherwise this run ends here.
   * @param {Job} job
   * @param {number} [timeout] In milliseconds.
   * @returns {ChildResult}
   */
  runChild(job, timeout) {
    const { fs } = this.#node.system;
    const { children } = this.#memory;
    const command = JSON.stringify([job.argv, job.cwd]);
    const known = children[this.#childrenUsed++];
    if (known?.command === command) {
      apply(fs, known.changes);
      return known.result;
    }
    const advice = "Use the asynchronous form, or run fewer tests at once.";
    if (known) throw unavailable("A synchronous child process whose command differs from run to run", advice);
    if (children.length >= MAX_CHILDREN)
      throw unavailable(`Running more than ${MAX_CHILDREN} synchronous child processes`, advice);
    const before = fs.root.freeze();
    this.restartAfter(async () => {
      this.#goBackTo(before);
      const result = await this.#capture(job, timeout);
      children.push({
        command,
        result,
        changes: differences(before, fs.root.freeze()).filter(([path]) => UNDONE.test(path)),
      });
      this.#goBackTo(this.#start);
    });
    throw new Error("The program starts again in the sandbox, once this child process has ended.");
  }

  /** @type {(job: Job, timeout?: number) => Promise<ChildResult>} */
  async #capture(job, timeout) {
    const { system, loop } = this.#node;
    const output = new Output();
    const child = system.spawn({
      ...job,
      onOutput: (fd, bytes) => output.add(fd, bytes),
      onRestart: (count) => output.retract(count),
    });
    let timedOut = false;
    const stop = () => {
      timedOut = true;
      child.kill(15);
    };
    if (timeout) loop.postAfter(stop, timeout);
    return { status: await child.exited, stdout: output.bytes(1), stderr: output.bytes(2), timedOut };
  }

  /** @param {Image} image */
  #goBackTo(image) {
    const { fs } = this.#node.system;
    apply(
      fs,
      differences(fs.root.freeze(), image).filter(([path]) => UNDONE.test(path)),
    );
  }
}
