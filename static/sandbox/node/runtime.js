// Node.js inside one process: its globals, built-in modules, event loop and module loaders.
//
// The `node` command and the test runners are built on it:
//
//   export const prepare = prepareNode;
//   export async function main(system) {
//     const node = await startNode(system);
//     return node.run(() => node.createLoader({ flavor: "bundler" }).import("./a.test.ts", "/repository/"));
//   }

import { adaptJest } from "../runners/jest/adapt.js";
import { LINK_VARIABLE, ParentLink } from "./builtins/ipc.js";
import { BUILTINS } from "./builtins/table.js";
import { codedError } from "./errors.js";
import { installGlobals } from "./globals.js";
import { Libraries, mountLibraries } from "./libraries.js";
import { Compiler } from "./loader/compiler.js";
import { ModuleLoader } from "./loader/loader.js";
import { Resolver } from "./loader/resolver.js";
import { EventLoop } from "./loop.js";
import { PackageFetcher } from "./packages.js";
import { Replay } from "./replay.js";

/** @import { Process } from "../process.js" */
/** @import { LoaderHooks } from "./loader/loader.js" */

/** Packages that teach Node to load TypeScript or ES modules. The loader does that already. */
const TRANSPILERS = [
  /^(esm|tsm|tsx|tsx\/cjs|tsx\/esm|esbuild-register|esbuild-register\/loader)$/,
  /^(@oxc-node\/core|@swc|@swc-node|esbuild-runner|jiti|sucrase|tsconfig-paths|tsimp)\/(register|import|loader)/,
  /^ts-node\/(register|esm)\b/,
  /^@esbuild-kit\/(cjs|esm)-loader$/,
];

/** These exist only with `node:` before them. */
const PREFIXED = /^(test|sqlite|sea)(\/|$)/;

/** Thrown through the caller of `process.exit`, which must not go on. */
const EXITED = Symbol("exited");

/** @type {Promise<NodeRuntime> | undefined} */
let prepared;

/** Mounts the libraries, and loads what every start needs. @param {Process} system */
export function prepareNode(system) {
  prepared ??= mountLibraries(system).then(() => {
    const node = new NodeRuntime(system);
    for (const name of ["events", "buffer", "util", "fs"]) node.builtin(name);
    return node;
  });
  return prepared;
}

/**
 * Makes this worker look like Node.js.
 * @param {Process} system
 * @param {{argv?: string[], execArgv?: string[]}} [options] `argv` is `process.argv` without its first entry.
 */
export async function startNode(system, { argv = system.argv, execArgv = [] } = {}) {
  const node = await prepareNode(system);
  // By the time of the answer, the input that the parent sent with the job is here, for synchronous reads.
  await system.sync();
  Object.assign(node.process, { argv: [node.process.execPath, ...argv], execArgv });
  const { [LINK_VARIABLE]: greeting, ...env } = system.env;
  Object.assign(node.process.env, env);
  system.env = env;
  node.replay.begin();
  if (greeting) node.parent = new ParentLink(node, greeting);
  installGlobals(node);
  return node;
}

export class NodeRuntime {
  loop = new EventLoop((error) => this.fail(error));
  /** More conditions for packages' `exports`. @type {string[]} */
  conditions = [];
  /** Whether the program has asked for a transpiler, which forgives imports that Node would not. */
  isTranspiling = false;
  /** Set in a forked process and in a worker thread. @type {ParentLink | undefined} */
  parent;
  /** Resolves when the program's first module has run. @type {Promise<unknown>} */
  whenLoaded = Promise.resolve();
  /** The program's first module, if that is CommonJS. @type {any} */
  mainModule;
  builtinNames = Object.keys(BUILTINS).filter(
    (name) => !name.startsWith("internal/") && !PREFIXED.test(name),
  );

  /** @type {Map<string, any>} */
  #builtins = new Map();
  #isExiting = false;

  /** @param {Process} system */
  constructor(system) {
    this.system = system;
    this.resolver = new Resolver(system.fs, (specifier) => this.builtinId(specifier));
    this.compiler = new Compiler(this);
    this.packages = new PackageFetcher(this);
    this.replay = new Replay(this);
    this.libraries = new Libraries(this);
    /** The one that the program's own modules are in. */
    this.loader = this.createLoader({ loaded: (module) => adaptJest(this, module) });
  }

  /** Node's `process`. The sandbox's is `system`. */
  get process() {
    return this.builtin("process");
  }

  /** A built-in module, made on first use. @param {string} name @returns {any} */
  builtin(name) {
    if (!this.#builtins.has(name)) this.#builtins.set(name, BUILTINS[name](this));
    return this.#builtins.get(name);
  }

  /** @param {string} name A built-in module's. */
  hasLoaded(name) {
    return this.#builtins.has(name);
  }

  /** Such as "node:fs", if the specifier names a built-in module. @param {string} specifier */
  builtinId(specifier) {
    const name = specifier.replace(/^node:/, "");
    const isOpen = name !== specifier || !(PREFIXED.test(name) || name.startsWith("internal/"));
    return isOpen && Object.hasOwn(BUILTINS, name) ? `node:${name}` : undefined;
  }

  /** A pinned library's exports. @type {Libraries["load"]} */
  library(name, file) {
    return this.libraries.load(name, file);
  }

  /** A fresh registry of modules. @param {LoaderHooks} [hooks] */
  createLoader(hooks = {}) {
    return new ModuleLoader(this, hooks);
  }

  /**
   * Whether the specifier names a transpiler. If so, the program is taken to want one.
   * @param {string} specifier
   */
  acceptTranspiler(specifier) {
    const isTranspiler = TRANSPILERS.some((pattern) => pattern.test(specifier));
    this.isTranspiling ||= isTranspiler;
    return isTranspiler;
  }

  /**
   * Writes past `process.stdout`, which a test may have replaced.
   * @param {number} fd
   * @param {Uint8Array | string} data
   */
  write(fd, data) {
    if (!this.loop.isHalted) this.system.write(fd, data);
  }

  /**
   * Runs the program, then whatever it has left pending, and ends the process.
   * @param {() => unknown} main
   * @returns {Promise<number>} Never settles.
   */
  async run(main) {
    const { loop, process } = this;
    let isDone = false;
    this.whenLoaded = Promise.resolve()
      .then(main)
      .catch((error) => this.fail(error))
      .then(() => loop.turn());
    this.whenLoaded.then(() => (isDone = true));
    do {
      await loop.idle();
      loop.call(() => process.emit("beforeExit", process.exitCode ?? 0));
      await loop.turn();
    } while (loop.isBusy);
    if (!isDone && process.exitCode === undefined) {
      this.write(2, "Warning: Detected unsettled top-level await\n");
      process.exitCode = 13;
    }
    loop.call(() => this.leave());
    return new Promise(() => {});
  }

  /** As `process.exit`: tells the listeners first. @param {number | string} [status] @returns {never} */
  leave(status) {
    const { process } = this;
    if (status !== undefined && status !== null) process.exitCode = status;
    if (!this.#isExiting && !this.loop.isHalted) {
      this.#isExiting = process._exiting = true;
      process.emit("exit", Number(process.exitCode ?? 0));
    }
    this.exit(Number(process.exitCode ?? 0));
    throw EXITED;
  }

  /** Ends the process now, whatever is pending. @param {number} status */
  exit(status) {
    if (!this.loop.isHalted) this.system.exit(status);
    this.loop.isHalted = true;
  }

  /** Deals with an error that nothing has caught. @param {unknown} error */
  fail(error, origin = "uncaughtException") {
    const { process } = this;
    if (error === EXITED || this.loop.isHalted) return;
    try {
      process.emit("uncaughtExceptionMonitor", error, origin);
      if (!this.#isExiting && process.emit("uncaughtException", error, origin)) return;
      this.#die(error, 1);
    } catch (thrown) {
      if (thrown !== EXITED) this.#die(thrown, 7);
    }
  }

  /**
   * Deals with a rejection that nothing has handled.
   * @param {any} reason
   * @param {Promise<unknown>} promise
   */
  reject(reason, promise) {
    if (reason === EXITED) return;
    this.loop.call(() => {
      const { process } = this;
      if (process.emit("unhandledRejection", reason, promise)) return;
      if (/--unhandled-rejections[= ](warn|none)/.test(process.execArgv.join(" "))) return;
      const shown = () => this.builtin("util").format("%s", reason);
      const wrap = () =>
        codedError(
          "ERR_UNHANDLED_REJECTION",
          `A promise was rejected with the reason "${shown()}", and nothing handled it.`,
        );
      this.fail(reason?.stack ? reason : wrap(), "unhandledRejection");
    });
  }

  /**
   * @param {unknown} error
   * @param {number} status
   */
  #die(error, status) {
    const text = typeof error === "string" ? error : this.builtin("util").inspect(error);
    this.write(2, `${text}\n\nNode.js ${this.process.version}\n`);
    if (status === 1) this.leave(status);
    this.exit(status);
  }
}
