// Runs test files in worker processes, so that a file that crashes takes no other with it.

import { failedFile } from "./results.js";

/** @import { Process } from "../../process.js" */
/** @import { FileResult } from "./results.js" */
/** @import { FileJob } from "./test-file.js" */
/** @import { WorkerMessage } from "./worker.js" */

const MAX_DOWNLOADS = 50;

/** One worker at a time, which is replaced when it ends or is spent. */
export class WorkerLane {
  /** @type {ReturnType<Process["spawn"]> | undefined} */
  #child;
  /** Takes the running file's result, or undefined if it must start again. @type {(result?: FileResult) => void} */
  #settle = () => {};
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
  async run(job) {
    for (let tries = 0; tries < MAX_DOWNLOADS; tries++) {
      const result = await new Promise((settle) => {
        this.#settle = settle;
        this.#child ??= this.#spawn();
        this.#child.write(JSON.stringify(job));
      });
      if (result) return result;
    }
    return failedFile(new Error("The file was restarted too often in the sandbox."));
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
      onOutput: (_, bytes) => {
        const lines = (unread + decoder.decode(bytes, { stream: true })).split("\n");
        unread = /** @type {string} */ (lines.pop());
        for (const line of lines) if (this.#child === child) this.#receive(JSON.parse(line));
      },
      // It has downloaded a package. Left to itself, it would run all its earlier files again.
      onRestart: () => this.#child === child && this.#lose(),
    });
    child.exited.then((status) => {
      const error = new Error(`The process that ran this file ended in the sandbox, with status ${status}.`);
      if (this.#child === child) this.#lose(failedFile(error));
    });
    return child;
  }

  /** @param {WorkerMessage} message */
  #receive(message) {
    if ("text" in message) this.#system.write(message.fd, message.text);
    else if (message.isSpent) this.#lose(message.result);
    else this.#settle(message.result);
  }

  /** @param {FileResult} [result] */
  #lose(result) {
    this.close();
    this.#settle(result);
  }
}
