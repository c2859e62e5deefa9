// The page's end of one run. It holds all that Python needs to open the run again, so it outlives the worker.

import { call, ready, restart } from "../runtime/bridge.js";
import { TabloopError } from "../runtime/errors.js";
import { randomId } from "../runtime/ids.js";
import { borrow, GitHubFileSystem } from "./files.js";

/** @import { CallOptions } from '../runtime/bridge.js' */
/** @import { RepositoryConfig } from '../runtime/settings.js' */
/** @import { Loan } from './files.js' */
/** @import { CommitMode, Mode, RunEvent, Status, Totals } from './events.js' */
/** @typedef {{id: string, name: string, params: Record<string, any>, scope: string[]}} ToolCall */

/**
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} [description]
 * @property {object} [schema]
 * @property {(params: any, run: {fs?: GitHubFileSystem}) => unknown} execute
 * @property {boolean} [readOnly]
 * @property {boolean} [needsApproval]
 * @property {boolean} [replayable]
 */

/**
 * @typedef {object} Setup
 * @property {string} id
 * @property {'plain' | 'github'} [kind]
 * @property {string} [goal]
 * @property {Tool[]} [tools]
 * @property {string} [pythonTools]
 * @property {Blob[]} [attachments] The goal's.
 * @property {Record<string, any>} options Under their Python names.
 */

/**
 * @typedef {object} State The agent's attributes, as Python last reported them.
 * @property {Status} status
 * @property {Totals} totals
 * @property {string} [goal]
 * @property {number} [max_iterations]
 * @property {number | null} [max_cost]
 * @property {CommitMode} [commit_mode]
 * @property {Mode} [mode]
 * @property {RepositoryConfig | null} [location]
 * @property {string | null} [undoing]
 * @property {boolean} [updating]
 */

/** How long a run may take to stop before Python counts as stuck. */
const STUCK_MILLISECONDS = 5000;

/** As in py/tabloop/loop/messages.py. */
const MAX_ATTACHMENT_BYTES = 50_000_000;

const STOPPED_ANSWER = "Error: Stopped before a final answer";

export class RunHandle {
  /** @type {State} */
  state = { status: "new", totals: { steps: 0, input: 0, output: 0, cost: 0, seconds: 0 } };
  /** @type {RunEvent[]} */
  log = [];
  /** @type {Set<(event: RunEvent) => void>} */
  listeners = new Set();
  /** @type {{fs: GitHubFileSystem, at: string} | undefined} */
  #files;
  #configuring = false;
  /** @type {Mode} */
  #loggedMode = "edit";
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

  /** The latest `run_start`. */
  get start() {
    return this.log.findLast((event) => event.type === "run_start")?.data;
  }

  /** The file system of the place where the run works now: the caller's own, for as long as it is there. */
  get fs() {
    const given = this.setup.options.fs;
    const own = given instanceof GitHubFileSystem ? given : undefined;
    const { location } = this.state;
    if (own && (!location || samePlace(location, this.start?.place ?? location))) return own;
    if (!location && !given) return undefined;
    const config = { ...(own?.config ?? given), ...location };
    const at = JSON.stringify(config);
    if (this.#files?.at !== at) this.#files = { fs: new GitHubFileSystem(config), at };
    return this.#files.fs;
  }

  /**
   * @param {string} method The agent's, as py/tabloop/worker/exposed.py lists them.
   * @param {unknown[]} [args]
   * @param {CallOptions & {options?: object, attachments?: Blob[]}} [more] `options` are its keyword arguments.
   *   `attachments` are its last argument.
   */
  async call(method, args = [], { options, attachments, ...more } = {}) {
    const forGoal = this.log.length === 0 && this.setup.attachments;
    if (forGoal) this.setup.options.attachments = await readAttachments(forGoal);
    if (attachments) args = [...args, await readAttachments(attachments)];
    return this.operate("runs.call", { method, args, options }, more);
  }

  /**
   * Calls a method that makes the run go on.
   *
   * @type {RunHandle['call']}
   */
  async drive(method, args, more) {
    const drive = { cancel: new AbortController(), stopped: false };
    const before = this.state.status;
    if (this.#drives.size === 0) this.state.status = "running";
    this.#drives.add(drive);
    try {
      return await this.call(method, args, { ...more, signal: drive.cancel.signal });
    } catch (error) {
      const kind = error instanceof TabloopError && error.kind;
      if (kind === "restarted") this.state.status = "stopped";
      if (drive.stopped && (kind === "restarted" || kind === "cancelled")) return STOPPED_ANSWER;
      throw error;
    } finally {
      this.#drives.delete(drive);
      if (this.#drives.size === 0 && this.state.status === "running") this.state.status = before;
    }
  }

  /** @param {Record<string, unknown>} options A run in progress takes them up at its next step. */
  configure(options) {
    Object.assign(this.setup.options, options);
    if (this.#drives.size === 0 || this.#configuring) return;
    // Options that are set together go in one call.
    this.#configuring = true;
    queueMicrotask(() => {
      this.#configuring = false;
      this.operate("runs.configure").catch(reportError);
    });
  }

  stop() {
    const drives = [...this.#drives];
    if (drives.length === 0) return;
    for (const drive of drives) drive.stopped = true;
    const cancel = () => drives.map((drive) => drive.cancel.abort());
    /** @type {boolean | undefined} Whether the run had begun, once Python has answered. */
    let begun;
    call("runs.stop", { key: this.#key }).then((answer) => {
      begun = answer;
      if (!begun) cancel();
    }, cancel);
    // Nothing can interrupt Python that never awaits, except ending its worker.
    const unstick = () => {
      // A run that has ended, or never began, may still be giving up its issue's claim on a slow forge.
      const last = this.log.findLast(({ type }) => type === "run_start" || type === "run_end");
      if (begun === false || (begun && last?.type === "run_end")) return;
      if (drives.some((drive) => this.#drives.has(drive))) restart("Python did not stop.");
    };
    ready.then(() => setTimeout(unstick, STUCK_MILLISECONDS), cancel);
  }

  /**
   * Calls an operation of the worker's that takes the run's handle.
   *
   * @param {string} operation
   * @param {object} [params]
   * @param {CallOptions} [more]
   */
  operate(operation, params, { callbacks, signal } = {}) {
    const { options } = this.setup;
    const always = {
      tool: this.#runTool.bind(this),
      approve: (/** @type {ToolCall} */ toolCall) => options.approve?.(toolCall),
      ask: (/** @type {string} */ question, /** @type {string[]} */ choices) =>
        options.ask?.(question, choices),
      offer: async (/** @type {Record<string, unknown>} */ tool) =>
        Boolean(
          await options.offer({ ...tool, readOnly: tool.read_only, needsApproval: tool.needs_approval }),
        ),
    };
    const more = { onEvent: this.#receive.bind(this), callbacks: { ...always, ...callbacks }, signal };
    return call(operation, { handle: this.#describe(), ...params }, more);
  }

  /** The `Handle` of py/tabloop/worker/handles.py. */
  #describe() {
    const { id, kind, goal, tools, pythonTools, options } = this.setup;
    const { fs, memory, approve, ask, offer, attachments } = options;
    return {
      key: this.#key,
      id,
      kind,
      goal,
      options: {
        ...options,
        fs: describeFiles(fs),
        memory: describeFiles(memory),
        approve: approve && true,
        ask: ask && true,
        offer: offer && true,
        attachments: this.log.length === 0 ? attachments : undefined,
      },
      seen: this.log.length,
      python_tools: pythonTools || undefined,
      tools: tools?.map(describeTool),
    };
  }

  /**
   * Runs a JavaScript tool. JavaScript cannot tell who is calling, so until the tool ends every call on the
   * option `fs` joins the run too: a tool that writes through that object must not bypass review.
   *
   * @param {string} name
   * @param {unknown} params
   * @param {Loan} loan
   */
  async #runTool(name, params, loan) {
    const { tools, options } = this.setup;
    const scopes = options.fs?.handle?.toolScopes;
    scopes?.add(loan.scope);
    try {
      return await tools?.find((tool) => tool.name === name)?.execute(params, { fs: borrow(loan) });
    } finally {
      scopes?.delete(loan.scope);
    }
  }

  /** @param {{event?: RunEvent, stored?: boolean, state?: State}} news */
  #receive({ event, stored, state }) {
    if (state) this.state = state;
    if (!event) return;
    if (stored) this.log[event.seq] = event;
    if (event.type === "notice" && event.data.kind === "mode") this.#loggedMode = event.data.mode;
    // From here on the log has the mode, which a message or another tab may change.
    const { options } = this.setup;
    if (this.#drives.size > 0 && options.mode === this.#loggedMode) delete options.mode;
    for (const listener of this.listeners) listener(event);
  }
}

/** Each as its name and bytes. @param {Blob[]} files */
function readAttachments(files) {
  if (!(Array.isArray(files) && files.every((file) => file instanceof Blob)))
    throw new TabloopError("Attachments are an array of Files or Blobs.");
  const read = async (/** @type {Blob} */ file, /** @type {number} */ index) => [
    file instanceof File ? file.name : `attachment ${index + 1}`,
    // Python refuses a larger one, and need not be given all of it for that.
    await file.slice(0, MAX_ATTACHMENT_BYTES + 1).arrayBuffer(),
  ];
  return Promise.all(files.map(read));
}

/**
 * @param {RepositoryConfig} one
 * @param {RepositoryConfig} other
 */
function samePlace(one, other) {
  return one.owner === other.owner && one.repo === other.repo && one.branch === other.branch;
}

/** @param {GitHubFileSystem | RepositoryConfig | undefined} fs */
function describeFiles(fs) {
  if (!fs) return undefined;
  // One that was lent has no handle of its own, so it is opened anew.
  return fs instanceof GitHubFileSystem ? (fs.handle.toJSON() ?? { config: fs.config }) : { config: fs };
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
    replayable: Boolean(tool.replayable),
  };
}
