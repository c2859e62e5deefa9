// The page's end of one run. It holds all that Python needs to open the run again, so it outlives the worker.

import { call, ready, restart } from "../runtime/bridge.js";
import { TabloopError } from "../runtime/errors.js";
import { AS_TOOL } from "./files.js";

/** @import { CallOptions } from '../runtime/bridge.js' */
/** @import { GitHubFileSystem } from './files.js' */
/** @typedef {{v: number, run: string, seq: number, time: number, type: string, parent?: string, data: Record<string, any>}} RunEvent */
/** @typedef {{steps: number, input: number, output: number, cost: number | null, seconds: number}} Totals */
/** @typedef {'new' | 'running' | 'waiting' | 'done' | 'stopped' | 'limit' | 'failed'} Status */
/** @typedef {{id: string, name: string, params: Record<string, any>}} ToolCall */

/**
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} [description]
 * @property {object} [schema]
 * @property {(params: any, run: {fs?: GitHubFileSystem}) => unknown} execute
 * @property {boolean} [readOnly]
 * @property {boolean} [needsApproval]
 */

/**
 * @typedef {object} Setup
 * @property {string} id
 * @property {'plain' | 'github'} [kind]
 * @property {string} [goal]
 * @property {Tool[]} [tools]
 * @property {GitHubFileSystem} [fs]
 * @property {(call: ToolCall) => unknown} [approve]
 * @property {Record<string, unknown>} options Under their Python names.
 */

/** How long a run may take to stop before Python counts as stuck. */
const STUCK_MILLISECONDS = 5000;

const STOPPED_ANSWER = "Error: Stopped before a final answer";

export function randomId() {
  return [...crypto.getRandomValues(new Uint8Array(5))]
    .map((byte) => byte.toString(16).padStart(2, "0"))
    .join("");
}

export class RunHandle {
  /** @type {Status} */
  status = "new";
  /** @type {Totals} */
  totals = { steps: 0, input: 0, output: 0, cost: 0, seconds: 0 };
  /** @type {RunEvent[]} */
  log = [];
  /** @type {Set<(event: RunEvent) => void>} */
  listeners = new Set();
  /** The source of a Python file whose tools are offered too. */
  pythonTools = "";
  #key = randomId();
  /** @type {Set<{cancel: AbortController, stopped: boolean}>} The calls in flight that make the run go on. */
  #drives = new Set();

  /** @param {Setup} setup */
  constructor(setup) {
    this.setup = setup;
    if (
      setup.tools &&
      !(Array.isArray(setup.tools) && setup.tools.every((t) => typeof t?.execute === "function"))
    ) {
      throw new TabloopError(
        "Tools are an array of {name, description, schema, execute}, with execute a function.",
      );
    }
  }

  /**
   * @param {string} operation One in worker/runs.py or worker/review.py.
   * @param {Record<string, unknown>} [params]
   * @param {CallOptions} [options]
   */
  call(operation, params = {}, { callbacks, signal } = {}) {
    const tool = this.#runTool.bind(this);
    const approve = (/** @type {ToolCall} */ toolCall) => this.setup.approve?.(toolCall);
    const options = { onEvent: this.#receive.bind(this), callbacks: { tool, approve, ...callbacks }, signal };
    return call(operation, { handle: this.#describe(), ...params }, options);
  }

  /**
   * Calls an operation that makes the run go on.
   *
   * @type {RunHandle['call']}
   */
  async drive(operation, params, options) {
    const drive = { cancel: new AbortController(), stopped: false };
    const before = this.status;
    if (this.#drives.size === 0) this.status = "running";
    this.#drives.add(drive);
    try {
      return await this.call(operation, params, { ...options, signal: drive.cancel.signal });
    } catch (error) {
      const kind = error instanceof TabloopError && error.kind;
      if (kind === "restarted") this.status = "stopped";
      if (drive.stopped && (kind === "restarted" || kind === "cancelled")) return STOPPED_ANSWER;
      throw error;
    } finally {
      this.#drives.delete(drive);
      if (this.#drives.size === 0 && this.status === "running") this.status = before;
    }
  }

  /** @param {Record<string, unknown>} options A run in progress takes them up at its next step. */
  configure(options) {
    Object.assign(this.setup.options, options);
    if (this.#drives.size > 0) this.call("runs.configure").catch(reportError);
  }

  stop() {
    const drives = [...this.#drives];
    if (drives.length === 0) return;
    for (const drive of drives) drive.stopped = true;
    const cancel = () => drives.map((drive) => drive.cancel.abort());
    call("runs.stop", { key: this.#key }).then((begun) => begun || cancel(), cancel);
    // Nothing can interrupt Python that never awaits, except ending its worker.
    const unstick = () => drives.some((drive) => this.#drives.has(drive)) && restart("Python did not stop.");
    ready.then(() => setTimeout(unstick, STUCK_MILLISECONDS), cancel);
  }

  #describe() {
    const { id, kind, goal, tools, fs, approve, options } = this.setup;
    return {
      key: this.#key,
      id,
      kind,
      goal,
      options,
      seen: this.log.length,
      fs: fs?.handle,
      asks: Boolean(approve),
      python_tools: this.pythonTools,
      tools: tools?.map(describeTool),
    };
  }

  /**
   * @param {string} name
   * @param {unknown} params
   * @param {number} scope Makes the tool's writes join the run's staged changes.
   */
  #runTool(name, params, scope) {
    const { tools, fs } = this.setup;
    const execute = (/** @type {GitHubFileSystem=} */ view) =>
      tools?.find((tool) => tool.name === name)?.execute(params, { fs: view });
    return fs ? fs[AS_TOOL](scope, execute) : execute(undefined);
  }

  /** @param {{event?: RunEvent, stored?: boolean, status: Status, totals: Totals}} news */
  #receive({ event, stored, status, totals }) {
    Object.assign(this, { status, totals });
    if (!event) return;
    if (stored) this.log[event.seq] = event;
    for (const listener of this.listeners) listener(event);
  }
}

/** @param {Tool & {read_only?: boolean, needs_approval?: boolean}} tool */
function describeTool(tool) {
  return {
    name: tool.name,
    description: tool.description ?? "",
    schema: tool.schema ?? { type: "object" },
    read_only: Boolean(tool.readOnly ?? tool.read_only),
    // Python's spelling counts too: overlooking it would run the tool unasked.
    needs_approval: Boolean(tool.needsApproval ?? tool.needs_approval),
  };
}
