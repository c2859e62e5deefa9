// What the Changes panel asks of Python. The other half is py/tabloop/worker/review.py.

import { operate } from "../api/agent.js";

/** @typedef {"old" | "new"} Side */
/** @typedef {[first: number, last: number]} Range Both ends count. */

/**
 * @typedef {object} ChangedFile
 * @property {string} path
 * @property {string} id Differs whenever either side does.
 * @property {"added" | "modified" | "deleted" | "moved"} status
 * @property {string | null} moved_from
 * @property {string[]} staged The paths to discard, to take the change back.
 * @property {boolean} binary
 * @property {number} added
 * @property {number} removed
 * @property {number} height About how many rows its hunks have.
 * @property {[string | null, string | null]} modes
 * @property {Record<Side, string>} versions
 */

/** @typedef {{old: number | null, new: number | null, parts: string[], unended: boolean}} Row Every second part changed. */
/** @typedef {{start: number, end: number, line: number}} Hunk Its rows, and the line that names it. */
/** @typedef {Partial<Record<Side, {url: string, bytes: number}>>} Images */
/** @typedef {{total: number, hunks: Hunk[], separate: boolean, texts: Partial<Record<Side, string>>, images: Images}} Outline */
/** @typedef {{path: string, origin: string, side: Side, version: string, first: number, last: number, quote: string}} Anchor */
/** @typedef {Anchor & {id: string, text: string}} Comment */
/** @typedef {{path: string, first: number, last: number, change: string | null, rows: Range | null}} Place */
/** @typedef {{outcome: "passed" | "failed" | "unknown" | "unfinished", command: string, is_current: boolean}} Tests */

/** One run's changes. A question about a file is answered with null if the file has changed again. */
export class Source {
  #ask;

  /** @param {import("../api/agent.js").AgentLoopGitHub} agent */
  constructor(agent) {
    this.#ask = (/** @type {string} */ name, /** @type {object} */ params) =>
      operate(agent, `review.${name}`, params);
  }

  /**
   * @param {Comment[]} comments
   * @returns {Promise<{files: ChangedFile[], tests: Tests | null, places: Record<string, Place | null>}>}
   */
  overview(comments) {
    return this.#ask("overview", { comments });
  }

  /**
   * @param {ChangedFile} file
   * @returns {Promise<Outline | null>}
   */
  outline({ path, id }) {
    return this.#ask("outline", { path, id });
  }

  /**
   * @param {ChangedFile} file
   * @param {number[]} indexes
   * @returns {Promise<Row[] | null>}
   */
  rows({ path, id }, indexes) {
    return this.#ask("rows", { path, id, indexes });
  }

  /**
   * @param {string} path
   * @param {Range} lines
   * @returns {Promise<{id: string, rows: Range} | null>} Null unless the diff shows them.
   */
  findLines(path, [first, last]) {
    return this.#ask("find_lines", { path, first, last });
  }

  /**
   * @param {string[]} names
   * @returns {Promise<Record<string, string>>} The paths of those that are files.
   */
  findFiles(names) {
    return this.#ask("find_files", { names });
  }

  /**
   * @param {Comment[]} comments
   * @returns {Promise<string>}
   */
  message(comments) {
    return this.#ask("message", { comments });
  }
}
