import { loadGitHubFSConfig } from "../runtime/settings.js";
import { FilesHandle } from "./files-handle.js";

/** @typedef {import("../runtime/settings.js").RepositoryConfig} RepositoryConfig */

/** The key of a method that only the agent's proxy calls. */
export const AS_TOOL = Symbol("as tool");

/** Python's GitHubFileSystem. See docs/console.md. */
export class GitHubFileSystem {
  #handle;
  /** @type {number | undefined} */
  #scope;

  /** @param {RepositoryConfig | FilesHandle | null} [config] Left out, the saved one. */
  constructor(config) {
    this.#handle =
      config instanceof FilesHandle ? config : new FilesHandle({ ...(config ?? loadGitHubFSConfig()) });
  }

  get handle() {
    return this.#handle;
  }

  get config() {
    return this.#handle.config;
  }

  get branch() {
    return this.#handle.branch;
  }

  /** The snapshot's commit, as of the last call. */
  get head() {
    return this.#handle.head;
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
      await this.#handle.call("files.transaction", { message }, this.#scope, { run });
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
    const { toolScopes } = this.#handle;
    toolScopes.add(scope);
    try {
      return await tool(this.#within(scope));
    } finally {
      toolScopes.delete(scope);
    }
  }

  /** A view whose calls join the transaction or run that shared `scope`. @param {number} scope */
  #within(scope) {
    const view = new GitHubFileSystem(this.#handle);
    view.#scope = scope;
    return view;
  }

  /**
   * @param {string} method
   * @param {unknown[]} args
   * @param {object} [options]
   */
  #use(method, args, options = {}) {
    return this.#handle.call("files.use", { method, args, options }, this.#scope);
  }
}

/** @param {string | object} [options] */
function withMessage(options) {
  return typeof options === "string" ? { message: options } : options;
}
