// Runs test files in worker processes, so that a file that crashes takes no other with it.

import { failedFile } from "./results.js";

/** @import { Process } from "../../process.js" */
/** @import { FileResult } from "./results.js" */
/** @import { FileJob } from "./test-file.js" */
/** @import { WorkerMessage } from "./worker.js" */

/** One worker at a time, which is replaced when it ends or is spent. */
export class WorkerLane {
  /** @type {ReturnType<Process["spawn"]> | undefined} */
  #child;
  /** Takes the running file's result. @type {(result: FileResult) => void} */
  #settle = () => {};
  /** How many pieces of the file's output were printed, and how many have come since its last restart. */
  #output = { printed: 0, received: 0 };
  #system;
  #start;

  /**
   * @param {Process} system
   * @param {{argv: string[], env: Record<string, string>}} start
   */
  constructor(system, start) {
    this.#system = system;
    this.#start = start;
  }

  /**
   * @param {FileJob} job
   * @returns {Promise<FileResult>}
   */
  run(job) {
    this.#output = { printed: 0, received: 0 };
    this.#child ??= this.#spawn();
    this.#child.write(JSON.stringify(job));
    return new Promise((settle) => {
      this.#settle = settle;
    });
  }

  close() {
    this.#child?.kill();
    this.#child = undefined;
  }

  #spawn() {
    const decoder = new TextDecoder();
    let unread = "";
    const child = this.#system.spawn({
      ...this.#start,
      onOutput: (fd, bytes) => {
        // Only the kernel writes there, to say why it ended the worker.
        if (fd === 2) return this.#system.write(2, bytes);
        const lines = (unread + decoder.decode(bytes, { stream: true })).split("\n");
        unread = /** @type {string} */ (lines.pop());
        for (const line of lines) if (this.#child === child) this.#receive(JSON.parse(line));
      },
      onRestart: () => {
        this.#output.received = 0;
      },
    });
    child.exited.then((status) => {
      const error = new Error(`The process that ran this file ended in the sandbox, with status ${status}.`);
      if (this.#child === child) this.#lose(failedFile(error));
    });
    return child;
  }

  /** @param {WorkerMessage} message */
  #receive(message) {
    if ("result" in message)
      return message.isSpent ? this.#lose(message.result) : this.#settle(message.result);
    if (++this.#output.received <= this.#output.printed) return;
    this.#output.printed++;
    this.#system.write(message.fd, message.text);
  }

  /** @param {FileResult} result */
  #lose(result) {
    this.close();
    this.#settle(result);
  }
}
