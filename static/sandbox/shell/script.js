// One run of the shell: what it prints, and the children that it starts.

import { Output } from "../output.js";
import { basename } from "../paths.js";
import { programFor } from "../programs.js";
import { mergesErrors, redirectsOutput } from "./direct.js";
import { fromLatin1, toLatin1 } from "./files.js";

/** @import { Process } from "../process.js" */

/** @typedef {{stdout: string, stderr: string, exitCode: number, stdoutKind?: string, stdoutEncoding?: string}} Result */

const SYNC_EVERY_MILLISECONDS = 100;

export class Script {
  /** @type {Set<any> | undefined} */
  direct;
  /** Whether the pipeline that is running prints straight to our output. */
  isDirect = false;
  /** The syntax of the simple command that is running. @type {any} */
  command;
  /** The names that the next interpreter is to export. @type {string[]} */
  inherited = [];

  #syncedAt = 0;

  /** @param {Process} process */
  constructor(process) {
    this.process = process;
  }

  /** Writes the output, and gives the result without it. @param {Result} result */
  print(result) {
    const isBytes = (result.stdoutKind ?? (result.stdoutEncoding && "bytes")) === "bytes";
    // A shell that is killed loses what it has not handed over, such as its files in /tmp.
    if (result.stdout && Date.now() - this.#syncedAt > SYNC_EVERY_MILLISECONDS) {
      this.#syncedAt = Date.now();
      this.process.sync();
    }
    this.process.write(1, isBytes ? fromLatin1(result.stdout) : result.stdout);
    this.process.write(2, result.stderr);
    return { ...result, stdout: "", stderr: "" };
  }

  /**
   * @param {string[]} argv
   * @param {string} cwd
   * @param {Record<string, string>} env
   * @param {string} stdin Bytes.
   * @param {AbortSignal} [signal] From `timeout`.
   * @returns {Promise<Result>}
   */
  async runChild(argv, cwd, env, stdin, signal) {
    const { process, command } = this;
    const [isLive, isMerged] = [this.isDirect && !redirectsOutput(command), mergesErrors(command)];
    const output = new Output();
    const child = process.spawn({
      argv,
      cwd,
      env: { ...env, PWD: cwd },
      onOutput: (fd, bytes) =>
        isLive ? process.write(isMerged ? 1 : fd, bytes) : output.add(isMerged ? 1 : fd, bytes),
      onRestart: (count) => (isLive ? process.retract(count) : output.retract(count)),
    });
    if (stdin) child.write(fromLatin1(stdin));
    if (stdin || !isLive || process.inputEnded) child.end();
    else this.#passInput(child);
    signal?.addEventListener("abort", () => child.kill(15));
    const exitCode = await child.exited;
    const stderr = new TextDecoder().decode(output.bytes(2));
    return { stdout: toLatin1(output.bytes(1)), stdoutKind: "bytes", stderr, exitCode };
  }

  /** The command line that runs an executable file. @param {string} path */
  commandLine(path) {
    const { fs } = this.process;
    const program = [path, fs.realpath(path)].find(programFor);
    if (program) return [basename(program)];
    const [, line = "bash"] = /^#!(.+)/.exec(toLatin1(fs.read(path).subarray(0, 256))) ?? [];
    const words = line.trim().split(/\s+/);
    if (basename(words[0]) === "env") words.splice(0, words[1] === "-S" ? 2 : 1);
    return [...words, path];
  }

  /** @param {ReturnType<Process["spawn"]>} child */
  async #passInput(child) {
    for (let piece = await this.process.read(); piece; piece = await this.process.read()) child.write(piece);
    child.end();
  }
}
