import { call, progress } from "../runtime/bridge.js";

// A file system can hold a large repository's tree, so Python lets go of it when the page does.
const released = new FinalizationRegistry((id) => call("files.release", { id }).catch(() => {}));
let lastId = 0;
let restarts = 0;
progress.addEventListener("restart", () => restarts++);

/** Names a file system in Python, and holds all that it takes to make that again after a restart. */
export class FilesHandle {
  #id = ++lastId;
  /** Python's records of the versions that were read, which later writes merge against. */
  #seen = new Map();
  #restartsAtLastReply = 0;
  /** @type {string | null} */
  head = null;
  /** The scopes of the JavaScript tools that are running with it. @type {Set<number>} */
  toolScopes = new Set();

  /** @param {import("../runtime/settings.js").RepositoryConfig} config */
  constructor(config) {
    this.config = config;
    this.branch = config.branch;
    released.register(this, this.#id);
  }

  /** The `Handle` of py/tabloop/worker/files.py. */
  toJSON() {
    const forgotten = this.#restartsAtLastReply !== restarts;
    return {
      id: this.#id,
      config: this.config,
      seen: forgotten ? Object.fromEntries(this.#seen) : undefined,
    };
  }

  /**
   * @param {string} operation
   * @param {object} params
   * @param {number} [scope]
   * @param {import("../runtime/bridge.js").CallOptions["callbacks"]} [callbacks]
   */
  async call(operation, params, scope = [...this.toolScopes].at(-1), callbacks = {}) {
    const { value, branch, head, seen } = await call(
      operation,
      { handle: this, ...params },
      { scope, callbacks },
    );
    Object.assign(this, { branch, head });
    for (const [key, record] of Object.entries(seen)) {
      if (record) this.#seen.set(key, record);
      else this.#seen.delete(key);
    }
    this.#restartsAtLastReply = restarts;
    return value;
  }
}
