import { call } from "../runtime/bridge.js";
import { loadGitHubFSConfig } from "../runtime/settings.js";

/** @typedef {import("../runtime/settings.js").RepositoryConfig} RepositoryConfig */

// A file system can hold a large repository's tree, so Python lets go of it when the page does.
const released = new FinalizationRegistry((id) => call("files.release", { id }).catch(() => {}));
let lastId = 0;

/** The key of a method that only the agent's proxy calls. */
export const AS_TOOL = Symbol("as tool");

/** Python's GitHubFileSystem. See docs/console.md. */
export class GitHubFileSystem {
  /** What is shared with the views that `#within` makes. */
  #shared;
  /** @type {number | undefined} */
  #scope;

  /** @param {RepositoryConfig | null} [config] Left out, the saved one. */
  constructor(config) {
    const handle = { id: ++lastId, config: { ...(config ?? loadGitHubFSConfig()) } };
    this.#shared = {
      handle,
      branch: handle.config.branch,
      head: /** @type {string | null} */ (null),
      toolScopes: /** @type {Set<number>} */ (new Set()),
    };
    released.register(handle, handle.id, this);
  }

  /** Names the Python object, and holds all it takes to make it again after a restart. */
  get handle() {
    return this.#shared.handle;
  }

  get config() {
    return this.handle.config;
  }

  get branch() {
    return this.#shared.branch;
  }

  /** The snapshot's commit, as of the last call. */
  get head() {
    return this.#shared.head;
  }

  initialize() {
    return this.#use("initialize", []);
  }

  refresh() {
    return this.#use("refresh", []);
  }

  /** @param {string} path */
  async readFile(path) {
    const file = await this.#use("read_file", [path]);
    // Decoded here, so that a large file crosses once.
    return { ...file, content: new TextDecoder("utf-8", { ignoreBOM: true }).decode(file.data) };
  }

  /**
   * @param {string} path
   * @param {string | BufferSource | Blob} content
   * @param {string | {message?: string, executable?: boolean}} [options] A string is the message.
   */
  async writeFile(path, content, options) {
    const data = content instanceof Blob ? await content.arrayBuffer() : content;
    return this.#use("write_file", [path, data], withMessage(options));
  }

  /**
   * @param {string} path
   * @param {string | {message?: string}} [options]
   */
  deleteFile(path, options) {
    return this.#use("delete_file", [path], withMessage(options));
  }

  listDirectory(path = "") {
    return this.#use("list_directory", [path]);
  }

  /** @param {string} path */
  exists(path) {
    return this.#use("exists", [path]);
  }

  /**
   * @param {string} query
   * @param {{extension?: string, regex?: boolean}} [options]
   */
  async searchCode(query, options) {
    const { matches, skipped } = await this.#use("search_code", [query], options);
    return Object.defineProperty(matches, "skipped", { value: skipped });
  }

  /**
   * Every write through `tx` is one commit or, if `body` throws, none.
   * @template T
   * @param {string} message
   * @param {(tx: GitHubFileSystem) => T | Promise<T>} body
   * @returns {Promise<T>}
   */
  async transaction(message, body) {
    /** @type {Promise<T> | undefined} */
    let outcome;
    /** @param {number} scope */
    const run = async (scope) => {
      outcome = (async () => body(this.#within(scope)))();
      await outcome;
    };
    try {
      await this.#call("files.transaction", { message }, { run });
    } catch (error) {
      // The caller wants the very thing that `body` threw, not Python's account of it.
      await outcome;
      throw error;
    }
    return /** @type {Promise<T>} */ (outcome);
  }

  /**
   * Run a JavaScript tool in its run's scope. JavaScript cannot tell who is calling, so until the tool ends
   * calls on this object join the run too: a tool that uses it, and not the view, must not bypass review.
   * @template T
   * @param {number} scope
   * @param {(view: GitHubFileSystem) => T | Promise<T>} tool
   */
  async [AS_TOOL](scope, tool) {
    const { toolScopes } = this.#shared;
    toolScopes.add(scope);
    try {
      return await tool(this.#within(scope));
    } finally {
      toolScopes.delete(scope);
    }
  }

  /** A view whose calls join the transaction or run that shared `scope`. @param {number} scope */
  #within(scope) {
    const view = new GitHubFileSystem(this.config);
    released.unregister(view);
    view.#shared = this.#shared;
    view.#scope = scope;
    return view;
  }

  /**
   * @param {string} method
   * @param {unknown[]} args
   * @param {object} [options]
   */
  #use(method, args, options = {}) {
    return this.#call("files.use", { method, args, options });
  }

  /**
   * @param {string} operation
   * @param {object} params
   * @param {Record<string, (...args: any[]) => unknown>} [callbacks]
   */
  async #call(operation, params, callbacks) {
    const scope = this.#scope ?? [...this.#shared.toolScopes].at(-1);
    const reply = await call(operation, { handle: this.handle, ...params }, { scope, callbacks });
    Object.assign(this.#shared, { branch: reply.branch, head: reply.head });
    return reply.value;
  }
}

/** @param {string | object} [options] */
function withMessage(options) {
  return typeof options === "string" ? { message: options } : options;
}
