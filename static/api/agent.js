// Proxies of Python's AgentLoop and AgentLoopGitHub.

import { TabloopError } from "../runtime/errors.js";
import { GitHubFileSystem } from "./files.js";
import { RunHandle, randomId } from "./run-handle.js";

/** @import { RunEvent, Tool, ToolCall } from './run-handle.js' */
/** @typedef {{path: string, status: 'added' | 'modified' | 'deleted', added: number, removed: number, diff: string, binary: boolean}} Change */
/** @typedef {{sha: string, message: string, branch: string, url: string | null}} Commit */

/**
 * @typedef {object} Options
 * @property {string | Record<string, string>} [model] A name, or `{model, api_key, base_url, protocol}`.
 * @property {GitHubFileSystem} [fs]
 * @property {'end' | 'each' | 'review'} [commit]
 * @property {(call: ToolCall) => unknown} [approve] Gives true, false or `{allowed, always, reason}`.
 * @property {string[]} [allow]
 * @property {number} [maxIterations]
 * @property {number | null} [maxCost]
 * @property {string} [instructions]
 * @property {string} [id]
 */

/** The key of a proxy's `RunHandle`, for the app's own screens. */
export const HANDLE = Symbol("handle");

export class AgentLoop {
  /** @type {RunHandle} */
  [HANDLE];

  /**
   * @param {string} goal
   * @param {Tool[] | null} [tools] With none, it gets the file tools on `fs` or on the browser workspace.
   * @param {Options} [options]
   */
  constructor(goal, tools, { id = randomId(), fs, approve, ...rest } = {}) {
    if (tools && !Array.isArray(tools))
      throw new TabloopError("Tools go in an array: (goal, [tools], {options}).");
    const snakeCase = (/** @type {string} */ name) =>
      name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    const options = Object.fromEntries(Object.entries(rest).map(([name, value]) => [snakeCase(name), value]));
    const kind = this instanceof AgentLoopGitHub ? "github" : "plain";
    // A plain loop without tools or a file system gets the workspace's; JavaScript has two ways to say "none".
    const given = tools?.length || (tools && fs) ? tools : undefined;
    this[HANDLE] = new RunHandle({ id, kind, goal, tools: given, fs, approve, options });
  }

  /**
   * Opens a stored run, as the class that began it.
   *
   * @param {string} id
   * @param {Options & {tools?: Tool[]}} [options]
   * @returns {Promise<AgentLoop | AgentLoopGitHub>}
   */
  static async resume(id, { tools, ...options } = {}) {
    const handle = new AgentLoop("", tools, { ...options, id })[HANDLE];
    handle.setup.kind = undefined;
    await handle.call("runs.look");
    const { kind, place } = handle.log[0].data;
    // Tools write through the page's object for the file system, so Python must use that one too.
    if (tools?.length && place && !options.fs) {
      return AgentLoop.resume(id, { tools, ...options, fs: new GitHubFileSystem(place) });
    }
    const agent = new (kind === "github" ? AgentLoopGitHub : AgentLoop)("");
    agent[HANDLE] = handle;
    return agent;
  }

  get id() {
    return this[HANDLE].setup.id;
  }

  get status() {
    return this[HANDLE].status;
  }

  get totals() {
    return this[HANDLE].totals;
  }

  /** The stored events so far. */
  get log() {
    return this[HANDLE].log;
  }

  /** @returns {Promise<string>} The final answer. */
  run() {
    return this[HANDLE].drive("runs.drive");
  }

  /**
   * @param {string} text A run in progress takes it up at its next step.
   * @returns {Promise<string>} The next answer.
   */
  send(text) {
    return this[HANDLE].drive("runs.drive", { message: text ?? "" });
  }

  /**
   * Runs, yielding each event. The run waits for the reader, and leaving early stops it.
   *
   * @param {string} [message]
   * @returns {AsyncGenerator<RunEvent>}
   */
  async *events(message) {
    const handle = this[HANDLE];
    /** @type {PromiseWithResolvers<{event: RunEvent, goOn: (value?: unknown) => void}>} */
    let next = Promise.withResolvers();
    let left = false;
    const read = (/** @type {RunEvent} */ event) =>
      left || new Promise((goOn) => next.resolve({ event, goOn }));
    const ended = handle.drive("runs.events", { message }, { callbacks: { read } }).then(() => undefined);
    for (;;) {
      const item = await Promise.race([next.promise, ended]);
      if (!item) return;
      next = Promise.withResolvers();
      left = true;
      try {
        yield item.event;
        left = false;
      } finally {
        if (left) handle.stop();
        item.goOn();
        if (left) await ended.catch(() => {});
      }
    }
  }

  /** Ends the request or tool in flight. The run can go on later. */
  stop() {
    this[HANDLE].stop();
  }

  /**
   * @param {(event: RunEvent) => void} listener Gets every event, until the returned function is called.
   */
  watch(listener) {
    const { listeners } = this[HANDLE];
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }

  /**
   * @param {'json' | 'markdown'} [format]
   * @returns {Promise<string>}
   */
  export(format = "json") {
    return this[HANDLE].call("runs.export", { format });
  }
}

export class AgentLoopGitHub extends AgentLoop {
  /**
   * @param {string} goal
   * @param {Tool[] | null} [tools] Added to the built-in ones.
   * @param {Options} [options] `fs` defaults to the saved repository.
   */
  constructor(goal, tools, options = {}) {
    super(goal, tools, { ...options, fs: options.fs ?? new GitHubFileSystem() });
  }

  /** @returns {Promise<Change[]>} */
  async changes() {
    /** @type {Change[]} */
    const changes = [];
    const take = (/** @type {Change[]} */ batch) => void changes.push(...batch);
    await this[HANDLE].call("review.changes", {}, { callbacks: { take } });
    return changes;
  }

  /** @returns {Promise<Uint8Array<ArrayBuffer>>} What `git apply` takes. */
  patch() {
    return this[HANDLE].call("review.patch");
  }

  /**
   * @param {string} [message]
   * @returns {Promise<Commit | null>}
   */
  commit(message) {
    return this[HANDLE].call("review.commit", { message });
  }

  /**
   * @param {string | null} message
   * @param {string} branch
   * @param {{title?: string, body?: string, draft?: boolean}} [options]
   * @returns {Promise<{number: number | null, url: string}>}
   */
  openPullRequest(message, branch, options = {}) {
    return this[HANDLE].call("review.open_pull_request", { message, branch, options });
  }

  /**
   * @param {string} sha
   * @returns {Promise<Commit>}
   */
  revert(sha) {
    return this[HANDLE].call("review.revert", { sha });
  }

  /** @param {string} [path] Left out, everything that is staged. */
  async discard(path) {
    await this[HANDLE].call("review.discard", { path });
  }

  /**
   * Settles a conflict.
   *
   * @param {string} path
   * @param {string | Uint8Array | null} content Null deletes the file.
   */
  async resolve(path, content) {
    await this[HANDLE].call("review.resolve", { path, content });
  }
}
