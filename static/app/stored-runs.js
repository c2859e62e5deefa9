import { lookAgainLater } from "../run/landing.js";
import { call } from "../runtime/bridge.js";

/** @import { Status } from '../api/events.js' */
/** @import { RepositoryConfig } from '../runtime/settings.js' */

/**
 * What `listed` in worker/past.py gives for each run. Earlier releases stored none of the optional fields.
 *
 * @typedef {object} Summary
 * @property {string} id
 * @property {string} goal
 * @property {string | null} title
 * @property {string | null} name
 * @property {RepositoryConfig | null} place
 * @property {Status} status
 * @property {number} started
 * @property {number} updated
 * @property {number} staged
 * @property {boolean} committing
 * @property {string | null} [question] The tool whose call waits for an answer.
 * @property {boolean} [has_plan]
 * @property {{how: "fork" | "import", run: string, first_message: string} | null} [origin]
 */

/** The runs in this browser, kept in step with its other tabs. Fires "change" after each reading. */
export class StoredRuns extends EventTarget {
  /** Newest first. Undefined until they are read. @type {Summary[] | undefined} */
  all;
  /** @type {unknown} Why the last reading failed, if it did. */
  failure;
  /** The id of the run on screen. */
  current = "";
  #tabs = new BroadcastChannel("tabloop-runs");
  /** @type {Promise<void> | undefined} */
  #reading;
  #stale = false;
  /** The runs whose commit is being looked into, or was until it could no longer land. @type {Set<string>} */
  #recovering = new Set();

  constructor() {
    super();
    this.#tabs.onmessage = () => this.refresh();
  }

  /** Whether `all` is newer than every change that this tab has heard of. */
  get isFresh() {
    return !this.#reading && !this.failure;
  }

  /** This tab has changed a run. */
  changed() {
    this.#tabs.postMessage(null);
    return this.refresh();
  }

  /** However often it is called, one reading is in flight, and the last one sees the latest state. */
  refresh() {
    this.#stale = true;
    this.#reading ??= this.#read();
    return this.#reading;
  }

  async #read() {
    while (this.#stale) {
      this.#stale = false;
      try {
        [this.all, this.failure] = [await call("past.listed"), undefined];
      } catch (error) {
        this.failure = error;
      }
    }
    this.#reading = undefined;
    this.dispatchEvent(new Event("change"));
    for (const run of this.all ?? []) this.#recover(run);
  }

  /** Finds out whether a commit landed after its tab had gone. The run on screen does so itself. @param {Summary} run */
  async #recover({ id, committing, status, updated }) {
    const key = `${id} ${updated}`;
    if (!committing || status === "running" || id === this.current || this.#recovering.has(key)) return;
    this.#recovering.add(key);
    // A failure, such as a missing token, shows when the run is opened.
    await call("runs.recover", { id }).catch(() => {});
    await this.refresh();
    lookAgainLater(updated, () => {
      this.#recovering.delete(key);
      this.refresh();
    });
  }
}

/** @param {string} id */
export function address(id) {
  return `#${new URLSearchParams({ run: id })}`;
}
