// The proxy of Python's GitHubFileSystem.

import { call, progress } from "../runtime/bridge.js";
import { TabloopError } from "../runtime/errors.js";
import { loadGitHubFSConfig } from "../runtime/settings.js";

/** @typedef {import("../runtime/settings.js").RepositoryConfig} RepositoryConfig */
/** @typedef {{branch?: string, head: string | null, location: RepositoryConfig}} State */
/** @typedef {{scope: number, state: State | null}} Loan A file system that Python lends for a block or a tool call. */
/** @typedef {{sha: string, message: string, branch: string, repository: string, url: string | null}} Commit */

// A file system can hold a large repository's tree, so Python lets go of it when the page does.
const released = new FinalizationRegistry((id) => call("files.release", { id }).catch(() => {}));
let lastId = 0;
let restarts = 0;
progress.addEventListener("restart", () => restarts++);

/** Names a file system in Python, and holds all that it takes to make that again after a restart. */
class FilesHandle {
  /** Python's records of the versions that were read, which later writes merge against. */
  #seen = new Map();
  #restartsAtLastReply = 0;
  #id = ++lastId;
  #scope;
  /** The scopes of the JavaScript tools that are running with it. @type {Set<number>} */
  toolScopes = new Set();

  /**
   * @param {RepositoryConfig} config
   * @param {Loan} [loan] Stand for the file system that is lent, and open none.
   */
  constructor(config, loan) {
    const { auth: _, ...location } = config;
    this.config = config;
    /** @type {State} */
    this.state = loan?.state ?? { branch: config.branch, head: null, location };
    this.#scope = loan?.scope;
    if (!loan) released.register(this, this.#id);
  }

  /** The `Handle` of py/tabloop/worker/files.py. */
  toJSON() {
    if (this.#scope !== undefined) return null;
    const forgotten = this.#restartsAtLastReply !== restarts;
    return {
      id: this.#id,
      config: this.config,
      seen: forgotten ? Object.fromEntries(this.#seen) : undefined,
    };
  }

  /**
   * @param {{method: string, args: unknown[], options?: object, functions?: string[]}} params
   * @param {import("../runtime/bridge.js").CallOptions["callbacks"]} [callbacks]
   */
  async call(params, callbacks) {
    const scope = this.#scope ?? [...this.toolScopes].at(-1);
    const { value, state, seen } = await call(
      "files.call",
      { handle: this, ...params },
      { scope, callbacks },
    );
    this.state = state;
    for (const [key, record] of Object.entries(seen)) {
      if (record) this.#seen.set(key, record);
      else this.#seen.delete(key);
    }
    this.#restartsAtLastReply = restarts;
    return value;
  }
}

/** Python's GitHubFileSystem. See docs/console.md. */
export class GitHubFileSystem {
  #handle;

  /** @param {RepositoryConfig | FilesHandle | null} [config] Left out, the saved one. */
  constructor(config) {
    this.#handle =
      config instanceof FilesHandle ? config : new FilesHandle({ ...(config ?? loadGitHubFSConfig()) });
  }

  /** What names it in a call to Python. */
  get handle() {
    return this.#handle;
  }

  get config() {
    return this.#handle.config;
  }

  get branch() {
    return this.#handle.state.branch;
  }

  /** The snapshot's commit, as of the last call. */
  get head() {
    return this.#handle.state.head;
  }

  /** A config that opens the same place again, without its token. */
  get location() {
    return this.#handle.state.location;
  }

  initialize() {
    return this.#call("initialize", []);
  }

  refresh() {
    return this.#call("refresh", []);
  }

  /** @param {string} path */
  async readFile(path) {
    const file = await this.#call("read_file", [path]);
    // Decoded here, so that a large file crosses once.
    return { ...file, content: new TextDecoder("utf-8", { ignoreBOM: true }).decode(file.data) };
  }

  /**
   * @param {string} path
   * @param {string | ArrayBuffer | ArrayBufferView | Blob} content
   * @param {string | {message?: string, executable?: boolean}} [options] A string is the message.
   */
  async writeFile(path, content, options) {
    const data = content instanceof Blob ? await content.arrayBuffer() : content;
    return this.#call("write_file", [path, data], withMessage(options));
  }

  /**
   * @param {string} path
   * @param {string | {message?: string}} [options]
   */
  deleteFile(path, options) {
    return this.#call("delete_file", [path], withMessage(options));
  }

  listDirectory(path = "") {
    return this.#call("list_directory", [path]);
  }

  /** @param {string} path */
  exists(path) {
    return this.#call("exists", [path]);
  }

  /**
   * @param {string} query
   * @param {{extension?: string, regex?: boolean}} [options]
   */
  async searchCode(query, options) {
    const { matches, skipped } = await this.#call("search_code", [query], options);
    return Object.defineProperty(matches, "skipped", { value: skipped });
  }

  /**
   * @param {string} path
   * @param {string} to
   * @param {string | {message?: string}} [options]
   */
  move(path, to, options) {
    return this.#call("move", [path, to], withMessage(options));
  }

  /** @returns {Promise<string[]>} */
  paths() {
    return this.#call("paths", []);
  }

  /** @returns {Promise<Record<string, {mode: string, sha: string, size: number}>>} */
  entries() {
    return this.#call("entries", []);
  }

  /**
   * @param {Iterable<string>} paths
   * @returns {Promise<Record<string, Uint8Array | TabloopError>>}
   */
  async readMany(paths) {
    const found = Object.entries(await this.#call("read_many", [[...paths]]));
    return Object.fromEntries(
      found.map(([path, each]) => [
        path,
        each instanceof Uint8Array ? each : new TabloopError(each.message, each.kind),
      ]),
    );
  }

  /**
   * @param {string} sha
   * @param {{onIntent?: (record: object) => unknown}} [options]
   * @returns {Promise<Commit>}
   */
  revert(sha, { onIntent } = {}) {
    const callbacks = onIntent && { on_intent: onIntent };
    const functions = Object.keys(callbacks ?? {});
    return this.#handle.call({ method: "revert", args: [sha], functions }, callbacks);
  }

  /**
   * Every write through `tx` is one commit or, if `body` throws, none.
   * @template T
   * @param {string} message
   * @param {(tx: GitHubFileSystem) => T | Promise<T>} body
   */
  transaction(message, body) {
    return runBlock(
      (block) => this.#handle.call({ method: "transaction", args: [message] }, { block }),
      body,
    );
  }

  /**
   * @param {string} method
   * @param {unknown[]} args
   * @param {object} [options]
   */
  #call(method, args, options) {
    return this.#handle.call({ method, args, options });
  }
}

/** The file system that Python has lent, if it has one. @param {Loan} loan */
export function borrow(loan) {
  return loan.state ? new GitHubFileSystem(new FilesHandle(loan.state.location, loan)) : undefined;
}

/**
 * Runs `body` inside a Python `async with`, and gives what it returns.
 * @template T
 * @param {(block: (loan: Loan) => Promise<void>) => Promise<unknown>} enter Calls the Python method.
 * @param {(fs: GitHubFileSystem) => T | Promise<T>} body
 * @returns {Promise<T>}
 */
export async function runBlock(enter, body) {
  /** @type {Promise<T> | undefined} */
  let outcome;
  try {
    await enter(async (loan) => {
      outcome = (async () => body(/** @type {GitHubFileSystem} */ (borrow(loan))))();
      await outcome;
    });
  } catch (error) {
    // If `body` threw, throw that very value and not Python's account of it.
    await outcome;
    throw error;
  }
  return /** @type {Promise<T>} */ (outcome);
}

/** @param {string | object} [options] */
function withMessage(options) {
  return typeof options === "string" ? { message: options } : options;
}
