// A process, as its own worker sees it. This is all that a program has of the world.

import { Channel } from "./channel.js";
import { apply, differences } from "./differences.js";
import { FileSystem } from "./files.js";
import { concat, Output, toBytes } from "./output.js";

/** @import { Difference } from "./differences.js" */

/**
 * @typedef {object} Job
 * @property {string[]} argv
 * @property {string} [cwd]
 * @property {Record<string, string>} [env]
 * @property {Uint8Array | string} [input] All of the standard input. Left out, it stays open.
 */

/**
 * @typedef {object} Watchers
 * @property {(fd: number, bytes: Uint8Array) => void} [onOutput]
 * @property {(count: number) => void} [onRestart] The child, or one whose output it passes on, starts again. The
 *   last `count` bytes of its output, on both streams together, are void.
 */

// Taken now, because a program may replace or hide its globals.
const setTimeout = globalThis.setTimeout.bind(globalThis);
const { now } = Date;

// The first writes are sent at once, so that they survive a hang. A flood is sent in batches.
const PROMPT_WRITES = 2000;
const BATCH_MILLISECONDS = 50;

export class Process {
  fs = new FileSystem();
  /** @type {string[]} */
  argv = [];
  cwd = "/";
  /** @type {Record<string, string>} */
  env = {};
  /** The standard input that has arrived and is not taken yet. @type {Uint8Array[]} */
  input = [];
  inputEnded = false;
  /** What the job handed on when it restarted. @type {any} */
  memory;

  #kernel;
  /** The files as the kernel knows them. */
  #synced = this.fs.root.freeze();
  /** @type {Difference[]} */
  #unsent = [];
  /** @type {Map<number, Watchers & {exited: (status: number) => void}>} */
  #children = new Map();
  #spawned = 0;
  /** @type {(() => void)[]} */
  #readers = [];
  #batch = new Output();
  #writes = 0;
  #sentAt = 0;
  #isReusable = false;
  /** @type {((signal: number) => void) | undefined} */
  #onSignal;

  /**
   * @param {MessagePort} port
   * @param {(module: string) => Promise<any>} link
   */
  constructor(port, link) {
    /** @type {Promise<[any, any]>} */
    let loading;
    this.#kernel = new Channel(port, {
      files: (changes) => this.#receive(changes),
      load: (module) => {
        loading = link(module).then(async (program) => [program, await program.prepare?.(this)]);
        loading.catch(() => {});
      },
      job: (job) => this.#work(job, loading),
      input: (bytes) => {
        if (bytes) this.input.push(bytes);
        else this.inputEnded = true;
        for (const wake of this.#readers.splice(0)) wake();
      },
      signal: (signal) => this.#onSignal?.(signal),
      output: ({ child, fd, bytes }) => this.#children.get(child)?.onOutput?.(fd, bytes),
      retract: ({ child, count }) => this.#children.get(child)?.onRestart?.(count),
      exited: ({ child, status }) => {
        this.#children.get(child)?.exited(status);
        this.#children.delete(child);
      },
    });
  }

  /**
   * @param {number} fd 1 or 2.
   * @param {Uint8Array | string} data
   */
  write(fd, data) {
    if (data.length === 0) return;
    const isFirst = this.#batch.chunks.length === 0;
    this.#batch.add(fd, toBytes(data));
    if (++this.#writes <= PROMPT_WRITES || now() - this.#sentAt > BATCH_MILLISECONDS) this.#flush();
    else if (isFirst) setTimeout(() => this.#flush(), BATCH_MILLISECONDS);
  }

  /** The next piece of the standard input, or null at its end. */
  async read() {
    while (this.input.length === 0 && !this.inputEnded) {
      await new Promise((wake) => this.#readers.push(() => wake(undefined)));
    }
    return this.input.shift() ?? null;
  }

  /** The rest of the standard input. */
  async readAll() {
    const pieces = [];
    for (let piece = await this.read(); piece; piece = await this.read()) pieces.push(piece);
    return concat(pieces);
  }

  /**
   * Starts a child, which sees our files as they are now. It ends with us at the latest.
   * @param {Job & Watchers} options
   */
  spawn({ argv, cwd = this.cwd, env = this.env, input, ...watchers }) {
    const child = ++this.#spawned;
    /** Its status. By then we see its files. @type {Promise<number>} */
    const exited = new Promise((exited) => this.#children.set(child, { ...watchers, exited }));
    this.#push();
    this.#kernel.send("spawn", { child, argv: [...argv], cwd, env: { ...env } });
    const write = (/** @type {Uint8Array | string} */ data) =>
      this.#kernel.send("input", { child, bytes: toBytes(data) });
    const end = () => this.#kernel.send("input", { child, bytes: null });
    if (input?.length) write(input);
    if (input !== undefined) end();
    return { exited, write, end, kill: (signal = 9) => this.#kernel.send("kill", { child, signal }) };
  }

  /**
   * Runs a child whose output is ours. Gives its status.
   * @param {string[]} argv
   * @param {Omit<Job, "argv">} [options]
   */
  run(argv, options) {
    return this.spawn({
      argv,
      input: "",
      ...options,
      onOutput: (fd, bytes) => this.write(fd, bytes),
      onRestart: (count) => this.retract(count),
    }).exited;
  }

  /**
   * Runs a child and collects its output.
   * @param {string[]} argv
   * @param {Omit<Job, "argv">} [options]
   */
  async capture(argv, options) {
    const output = new Output();
    const status = await this.spawn({
      argv,
      input: "",
      ...options,
      onOutput: (fd, bytes) => output.add(fd, bytes),
      onRestart: (count) => output.retract(count),
    }).exited;
    return { status, stdout: output.bytes(1), stderr: output.bytes(2) };
  }

  /** Takes back the last bytes of our output. @param {number} count */
  retract(count) {
    this.#flush();
    this.#kernel.send("retract", count);
  }

  /**
   * From now on, a signal other than 9 ends this process only if it is too busy to hear of it.
   * @param {(signal: number) => void} onSignal
   */
  handleSignals(onSignal) {
    this.#onSignal = onSignal;
    this.#kernel.send("handlesSignals");
  }

  /** Hands over our changes to files, and takes up those of others. */
  async sync() {
    this.#push();
    await this.#kernel.call("sync");
  }

  /** Brings a pinned library into the file system, and gives its folder. @param {string} name */
  async library(name) {
    return /** @type {string} */ ((await this.#kernel.call("library", name)).folder);
  }

  /**
   * Imports a pinned library that is one ES module.
   * @param {string} name
   * @returns {Promise<any>}
   */
  async importLibrary(name) {
    const { folder, module } = await this.#kernel.call("library", name);
    return importText(this.fs.readText(`${folder}/${module}`), `${folder}/${module}`);
  }

  /**
   * Runs a pinned library that is one CommonJS script with no `require`, and gives its exports.
   * @param {string} name
   * @returns {Promise<any>}
   */
  async requireLibrary(name) {
    const { folder, module: file } = await this.#kernel.call("library", name);
    const module = { exports: {} };
    new Function("module", "exports", this.fs.readText(`${folder}/${file}`))(module, module.exports);
    return module.exports;
  }

  /**
   * Asks the host, which is outside the sandbox.
   * @param {string} name
   * @param {object} [params]
   */
  request(name, params = {}) {
    return this.#kernel.call("request", { name, params });
  }

  /**
   * Runs this job again in a new worker. The output so far is void, and so are changes that were not synced.
   * @param {unknown} [memory] The next run's `memory`.
   */
  restart(memory) {
    this.#kernel.send("restart", memory);
  }

  /** The worker is ended soon after, and nothing that it does meanwhile counts. @param {number} status */
  exit(status) {
    this.#push();
    this.#kernel.send("exit", { status, reusable: this.#isReusable });
  }

  /**
   * @param {Required<Omit<Job, "input">> & {memory?: unknown}} job
   * @param {Promise<[any, any]>} loading
   */
  async #work({ argv, cwd, env, memory }, loading) {
    Object.assign(this, { argv, cwd, env, memory, input: [], inputEnded: false });
    this.#writes = 0;
    this.#isReusable = false;
    try {
      const [program, prepared] = await loading;
      if (!program.reusable) this.#kernel.send("used");
      const status = await program.main(this, prepared);
      this.#isReusable = Boolean(program.reusable);
      this.exit(status);
    } catch (error) {
      this.write(2, `${argv[0]}: ${error instanceof Error ? error.message : error}\n`);
      this.exit(1);
    }
  }

  #flush() {
    this.#sentAt = now();
    for (const [fd, bytes] of this.#batch.take()) this.#kernel.send("output", { fd, bytes });
  }

  #push() {
    this.#flush();
    this.#noteChanges();
    if (this.#unsent.length > 0) this.#kernel.send("files", this.#unsent.splice(0));
  }

  #noteChanges() {
    const image = this.fs.root.freeze();
    if (image !== this.#synced) this.#unsent = this.#unsent.concat(differences(this.#synced, image));
    this.#synced = image;
  }

  /** Where we have changed the same file, ours stays: the kernel gets it next. @param {Difference[]} changes */
  #receive(changes) {
    this.#noteChanges();
    const ours = new Set(this.#unsent.map(([path]) => path));
    const theirs = changes.filter(([path, image]) => !ours.has(path) || image?.source);
    apply(this.fs, theirs);
    this.#synced = this.fs.root.freeze();
  }
}

/**
 * Imports the text of an ES module.
 * @param {string} text
 * @param {string} path For stack traces.
 * @returns {Promise<any>}
 */
export function importText(text, path) {
  return import(`data:text/javascript,${encodeURIComponent(`${text}\n//# sourceURL=${path}`)}`);
}

/**
 * @param {MessagePort} port
 * @param {{link: (module: string) => Promise<any>}} loader
 */
export function start(port, { link }) {
  new Process(port, link);
}
