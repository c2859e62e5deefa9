// Proxies of Python's AgentLoop and AgentLoopGitHub.

import { call } from "../runtime/bridge.js";
import { TabloopError } from "../runtime/errors.js";
import { randomId } from "../runtime/ids.js";
import { loadGitHubFSConfig } from "../runtime/settings.js";
import { runBlock } from "./files.js";
import { RunHandle } from "./run-handle.js";

/** @import { RepositoryConfig } from '../runtime/settings.js' */
/** @import { Commit, GitHubFileSystem } from './files.js' */
/** @import { CommitMode, Mode, RunEvent } from './events.js' */
/** @import { Tool, ToolCall } from './run-handle.js' */
/** @typedef {{path: string, status: 'added' | 'modified' | 'deleted' | 'moved', moved_from: string | null, added: number, removed: number, diff: string, binary: boolean, id: string}} Change */

/**
 * @typedef {object} CommitTarget Where a run's changes can go.
 * @property {string} repository
 * @property {string} branch
 * @property {boolean} can_push
 * @property {boolean} forks Whether a new branch would go to the user's fork.
 * @property {boolean} pull_requests
 * @property {boolean} automatic Whether runs here can commit without review.
 * @property {string} new_branch A name to suggest.
 * @property {string} message A message to suggest: a title, a blank line and a body.
 * @property {{branch: string, base: string} | null} target The only place that `commit` can take the work to.
 * @property {number | null} pull The open pull request that a commit to `branch` joins.
 * @property {boolean} propose Whether a new pull request is the better choice.
 * @property {Record<string, string>} left_out By path, why the run's policy dropped a change.
 * @property {string} review_id Give it as `reviewed`, to commit only if nothing has changed since.
 */

/** @typedef {{name: string, state: 'pending' | 'passed' | 'failed' | 'cancelled' | 'needs_approval', url: string, summary: string}} Check */

/**
 * @typedef {object} PullRequestState What the forge says of a run's pull request.
 * @property {number | null} number Null if it could not be opened. Then `note` says why, and `url` is the compare page.
 * @property {string} url
 * @property {string} note
 * @property {string} title
 * @property {'open' | 'merged' | 'closed'} state
 * @property {boolean} draft
 * @property {string} head
 * @property {string} base
 * @property {string} head_sha
 * @property {boolean | null} mergeable Null while the forge does not know.
 * @property {boolean} behind
 * @property {boolean} is_current Whether the run works on its branch.
 * @property {Check[]} checks
 * @property {string | null} checks_error
 * @property {'passed' | 'failed' | 'pending' | 'blocked' | 'none' | 'unknown'} ci
 * @property {{author: string, verdict: 'approved' | 'changes_requested' | 'commented'}[]} reviews
 * @property {number} unread How many comments and reviews are not taken up yet.
 */

/**
 * @typedef {object} Options
 * @property {string | Record<string, string>} [model] A name, or `{model, api_key, base_url, protocol, price}`.
 * @property {GitHubFileSystem | RepositoryConfig} [fs]
 * @property {GitHubFileSystem | RepositoryConfig} [memory]
 * @property {(tool: Omit<Tool, 'execute'>) => unknown} [offer] Gives false to keep a tool from the model.
 * @property {[]} [toolboxes]
 * @property {string} [pythonTools] The source of a Python file, whose tools are offered too.
 * @property {CommitMode} [commit]
 * @property {(call: ToolCall) => unknown} [approve] Allows by giving true or `{allowed: true, always}`.
 * @property {(question: string, options: string[]) => unknown} [ask] Answers `ask_user`, with text.
 * @property {Mode} [mode]
 * @property {Blob[]} [attachments] Pictures and text files that go with the goal.
 * @property {string[]} [allow]
 * @property {number} [maxIterations]
 * @property {number | null} [maxCost]
 * @property {string} [instructions]
 * @property {string} [id]
 */

/** @typedef {Blob[] | {attachments?: Blob[]}} Attached */

/** The key of a proxy's `RunHandle`. A private field would be hidden from the subclass too. */
const HANDLE = Symbol("handle");

export class AgentLoop {
  /** @type {RunHandle} */
  [HANDLE];

  /**
   * @param {string} goal
   * @param {Tool[] | null} [tools] With none, it gets the file tools on `fs` or on the browser workspace.
   * @param {Options} [options]
   */
  constructor(goal, tools, { id = randomId(), pythonTools, attachments, ...rest } = {}) {
    if (tools && !Array.isArray(tools))
      throw new TabloopError("Tools go in an array: (goal, [tools], {options}).");
    for (const name of /** @type {const} */ (["approve", "ask", "offer"])) {
      if (rest[name] && typeof rest[name] !== "function")
        throw new TabloopError(`${name} must be a function.`);
    }
    const snakeCase = (/** @type {string} */ name) =>
      name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    const options = Object.fromEntries(Object.entries(rest).map(([name, value]) => [snakeCase(name), value]));
    const kind = this instanceof AgentLoopGitHub ? "github" : "plain";
    // A plain loop without tools or a file system gets the workspace's; JavaScript has two ways to say "none".
    const given = tools?.length || (tools && rest.fs) ? tools : undefined;
    this[HANDLE] = new RunHandle({ id, kind, goal, tools: given, pythonTools, attachments, options });
  }

  /**
   * Opens a stored run, as the class that began it.
   *
   * @param {string} id
   * @param {Options & {tools?: Tool[]}} [options]
   * @returns {Promise<AgentLoop | AgentLoopGitHub>}
   */
  static async resume(id, { tools, ...options } = {}) {
    return openStored(new AgentLoop("", tools, { ...options, id })[HANDLE].setup);
  }

  /**
   * Stores a JSON export as a new run. It starts nothing, and the file grants nothing.
   *
   * @param {string | Blob} source
   * @returns {Promise<string>} The id to give to `resume`.
   */
  static async importRun(source) {
    const content = source instanceof Blob ? new Uint8Array(await source.arrayBuffer()) : source;
    return call("past.import_run", { source: content });
  }

  get id() {
    return this[HANDLE].setup.id;
  }

  /** @returns {string} */
  get goal() {
    return this[HANDLE].state.goal ?? this[HANDLE].setup.goal ?? "";
  }

  /** Where the run works: once it has committed to another branch, there. */
  get fs() {
    return this[HANDLE].fs;
  }

  /** @returns {Options['model']} What was chosen here, or else the name of the model that ran last. */
  get model() {
    return this[HANDLE].setup.options.model ?? this[HANDLE].start?.model;
  }

  set model(model) {
    this[HANDLE].configure({ model });
  }

  /** @returns {number | null} */
  get maxCost() {
    const { setup, state } = this[HANDLE];
    return (setup.options.max_cost === undefined ? state.max_cost : setup.options.max_cost) ?? null;
  }

  set maxCost(dollars) {
    this[HANDLE].configure({ max_cost: dollars ?? null });
  }

  /** @returns {number | undefined} */
  get maxIterations() {
    return this[HANDLE].setup.options.max_iterations ?? this[HANDLE].state.max_iterations;
  }

  set maxIterations(steps) {
    this[HANDLE].configure({ max_iterations: steps });
  }

  /** @returns {Options['approve']} */
  get approve() {
    return this[HANDLE].setup.options.approve;
  }

  set approve(approve) {
    this[HANDLE].configure({ approve });
  }

  /** @returns {Options['ask']} */
  get ask() {
    return this[HANDLE].setup.options.ask;
  }

  set ask(ask) {
    this[HANDLE].configure({ ask });
  }

  /** @returns {Mode} In "plan", the agent can change neither the files nor the forge. */
  get mode() {
    return this[HANDLE].setup.options.mode ?? this[HANDLE].state.mode ?? "edit";
  }

  /** @param {Mode | undefined} mode Undefined takes back a choice that the log does not have yet. */
  set mode(mode) {
    this[HANDLE].configure({ mode });
  }

  /** A change counts from the next time that the run starts. */
  get pythonTools() {
    return this[HANDLE].setup.pythonTools;
  }

  set pythonTools(source) {
    this[HANDLE].setup.pythonTools = source;
  }

  get status() {
    return this[HANDLE].state.status;
  }

  get totals() {
    return this[HANDLE].state.totals;
  }

  /** The stored events so far. */
  get log() {
    return this[HANDLE].log;
  }

  /** @returns {Promise<string>} The final answer. */
  run() {
    return this[HANDLE].drive("run");
  }

  /**
   * @param {string} text A run in progress takes it up at its next step.
   * @param {Attached} [attachments]
   * @returns {Promise<string>} The next answer.
   */
  send(text, attachments) {
    return this[HANDLE].drive("send", [text ?? ""], named(attachments));
  }

  /**
   * Runs, yielding each event. The run waits for the reader, and leaving early stops it.
   *
   * @param {string} [message]
   * @param {Attached} [attachments]
   * @returns {AsyncGenerator<RunEvent>}
   */
  async *events(message, attachments) {
    const handle = this[HANDLE];
    /** @type {PromiseWithResolvers<{event: RunEvent, goOn: (value?: unknown) => void}>} */
    let next = Promise.withResolvers();
    let left = false;
    const read = (/** @type {RunEvent} */ event) =>
      left || new Promise((goOn) => next.resolve({ event, goOn }));
    const ended = handle
      .drive("events", [message], { callbacks: { read }, ...named(attachments) })
      .then(() => undefined);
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

  /** Sends the request to the model anew, if it is silent or waits to be tried again. */
  async retry() {
    await this[HANDLE].call("retry");
  }

  /**
   * Answers the open question in place of `approve` or `ask`. If the run is not going, the answer is stored.
   *
   * @param {string} approvalId The `id` of its `approval` event.
   * @param {boolean | string | {allowed: boolean, always?: boolean, reason?: string}} answer
   */
  async answer(approvalId, answer) {
    await this[HANDLE].call("answer", [approvalId, answer]);
  }

  /**
   * A new run, with the conversation and the files as they were before event `seq`. Commits stay.
   *
   * @param {number} seq
   */
  async fork(seq) {
    const { setup } = this[HANDLE];
    const id = await this[HANDLE].call("fork", [seq]);
    const options = {
      ...setup.options,
      mode: this.mode === "plan" ? "plan" : undefined,
      attachments: undefined,
    };
    return /** @type {Promise<this>} */ (openStored({ ...setup, id, options, attachments: undefined }));
  }

  /**
   * @param {number} seq
   * @returns {Promise<Record<string, 'added' | 'modified' | 'deleted'>>} How the files of `fork(seq)` would differ.
   */
  forkChanges(seq) {
    return this[HANDLE].call("fork_changes", [seq]);
  }

  /**
   * @param {string} sha
   * @returns {Promise<Uint8Array<ArrayBuffer>>} An image that one of the events names.
   */
  image(sha) {
    return this[HANDLE].call("image", [sha]);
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
   * Takes up the events that other tabs have added.
   *
   * @returns {Promise<boolean>} Whether any tab is working on the run.
   */
  refresh() {
    return this[HANDLE].call("refresh");
  }

  /**
   * @param {'json' | 'markdown'} [format]
   * @returns {Promise<string>}
   */
  export(format = "json") {
    return this[HANDLE].call("export", [format]);
  }
}

export class AgentLoopGitHub extends AgentLoop {
  /**
   * @param {string} goal
   * @param {Tool[] | null} [tools] Added to the built-in ones.
   * @param {Options} [options] `fs` defaults to the saved repository.
   */
  constructor(goal, tools, options = {}) {
    super(goal, tools, { ...options, fs: options.fs ?? { ...loadGitHubFSConfig() } });
  }

  /** @returns {CommitMode} */
  get commitMode() {
    return this[HANDLE].setup.options.commit ?? this[HANDLE].state.commit_mode ?? "end";
  }

  set commitMode(commit) {
    this[HANDLE].configure({ commit });
  }

  /** @returns {Promise<Change[]>} */
  async changes() {
    /** @type {Change[]} */
    const changes = [];
    const take = (/** @type {Change[]} */ batch) => void changes.push(...batch);
    take(await this[HANDLE].call("changes", [], { callbacks: { take } }));
    return changes;
  }

  /** @returns {Promise<Uint8Array<ArrayBuffer>>} What `git apply` takes. */
  patch() {
    return this[HANDLE].call("patch");
  }

  /**
   * @param {string | null} [message]
   * @param {string | {branch?: string, reviewed?: string}} [branch] Left out, the run's own.
   * @returns {Promise<Commit | null>}
   */
  commit(message, branch) {
    const options = typeof branch === "object" && branch ? branch : { branch };
    return this[HANDLE].call("commit", [message], { options });
  }

  /** @returns {Promise<string>} The message that `commit()` uses if it is given none. */
  commitMessage() {
    return this[HANDLE].call("commit_message");
  }

  /** @returns {Promise<string>} */
  reviewId() {
    return this[HANDLE].call("review_id");
  }

  /**
   * @param {string} [title] What `new_branch` is named after. Left out, the suggested message.
   * @returns {Promise<CommitTarget>}
   */
  commitTarget(title) {
    return this[HANDLE].call("commit_target", [title]);
  }

  /**
   * @param {string | null} [message]
   * @param {string | null} [branch] Left out, a free name is made from the title.
   * @param {{title?: string, body?: string, draft?: boolean, reviewed?: string}} [options]
   * @returns {Promise<{number: number | null, url: string}>}
   */
  openPullRequest(message, branch, options = {}) {
    return this[HANDLE].call("open_pull_request", [message, branch], { options });
  }

  /** @returns {Promise<PullRequestState | null>} As the forge shows it now. */
  pullRequest() {
    return this[HANDLE].call("pull_request");
  }

  /**
   * Waits for the pull request's checks, and commits fixes until they pass. `stop()` ends it.
   *
   * @returns {Promise<string>}
   */
  fixUntilGreen() {
    return this[HANDLE].drive("fix_until_green");
  }

  /**
   * Goes on with the pull request's new comments and reviews.
   *
   * @returns {Promise<string>}
   */
  takeUpComments() {
    return this[HANDLE].drive("take_up_comments");
  }

  /**
   * Merges the base into the pull request's branch.
   *
   * @returns {Promise<string>}
   */
  updateFromBase() {
    return this[HANDLE].call("update_from_base");
  }

  /** Whether an update waits for its conflicts to be settled. Then call `updateFromBase` again. */
  get updating() {
    return this[HANDLE].state.updating ?? false;
  }

  async cancelUpdate() {
    await this[HANDLE].call("cancel_update");
  }

  /**
   * @param {string} sha
   * @returns {Promise<Commit>}
   */
  revert(sha) {
    return this[HANDLE].call("revert", [sha]);
  }

  /** The commit whose undo waits for its conflicts to be settled. Then call `revert` again. */
  get undoing() {
    return this[HANDLE].state.undoing ?? null;
  }

  async cancelUndo() {
    await this[HANDLE].call("cancel_undo");
  }

  /**
   * For an editor.
   *
   * @param {string} path
   * @returns {Promise<{path: string, data: Uint8Array, version: string}>}
   */
  openFile(path) {
    return this[HANDLE].call("open_file", [path]);
  }

  /**
   * Stages an editor's content, merged with what has happened to the file since `version` was opened.
   *
   * @param {string} path
   * @param {string | Uint8Array} content
   * @param {string} version
   */
  async saveFile(path, content, version) {
    await this[HANDLE].call("save_file", [path, content, version]);
  }

  /**
   * Stages files exactly as given. Unless `replace`, it refuses to lose staged changes.
   *
   * @param {Record<string, string | Uint8Array>} files By path.
   * @param {boolean | {replace?: boolean}} [replace]
   * @returns {Promise<string[]>} The new ones that .gitignore kept out.
   */
  addFiles(files, replace = false) {
    return this[HANDLE].call("add_files", [files], {
      options: typeof replace === "object" ? replace : { replace },
    });
  }

  /** @param {string} [path] Left out, everything that is staged. */
  async discard(path) {
    await this[HANDLE].call("discard", [path]);
  }

  /**
   * Takes back the hunk whose first change is at `line` of the new file.
   *
   * @param {string} path
   * @param {number} line
   * @param {string} id The change's. It refuses if the file has changed since.
   */
  async discardHunk(path, line, id) {
    await this[HANDLE].call("discard_hunk", [path, line, id]);
  }

  /**
   * Reads and writes the staged files by hand. The model is told which changed.
   *
   * @template T
   * @param {(fs: GitHubFileSystem) => T | Promise<T>} body
   */
  editing(body) {
    return runBlock((block) => this[HANDLE].call("editing", [], { callbacks: { block } }), body);
  }

  /** @returns {Promise<import("../review/conflict.js").ConflictedFile[]>} Those still unsettled. */
  conflicts() {
    return this[HANDLE].call("conflicts");
  }

  /**
   * Settles a conflict by letting one side win the lines in dispute.
   *
   * @param {string} path
   * @param {'ours' | 'theirs'} side
   */
  async settle(path, side) {
    await this[HANDLE].call("settle", [path, side]);
  }

  /**
   * Settles a conflict with the content that the file should have.
   *
   * @param {string} path
   * @param {string | Uint8Array | null} content Null deletes the file.
   * @param {string} [id] The conflict's. It is then refused if either side has changed since.
   */
  async resolve(path, content, id) {
    await this[HANDLE].call("resolve", [path, content, id]);
  }
}

/** @param {Attached} [attached] */
function named(attached) {
  const isList = Array.isArray(attached) || attached instanceof Blob;
  return { attachments: isList ? /** @type {Blob[]} */ (attached) : attached?.attachments };
}

/**
 * For the page's own panels: calls an operation of the worker's on that run.
 *
 * @param {AgentLoop} agent
 * @param {string} operation
 * @param {object} [params]
 */
export function operate(agent, operation, params) {
  return agent[HANDLE].operate(operation, params);
}

/**
 * The proxy of a stored run, of the class that began it.
 *
 * @param {RunHandle['setup']} setup
 * @returns {Promise<AgentLoop | AgentLoopGitHub>}
 */
async function openStored(setup) {
  const handle = new RunHandle({ ...setup, kind: undefined });
  await handle.call("refresh");
  const agent = new (handle.start?.kind === "github" ? AgentLoopGitHub : AgentLoop)("");
  agent[HANDLE] = handle;
  return agent;
}
