// One run as the screen sees it: what it is doing now, and what the user can ask of it.

import { AgentLoop, AgentLoopGitHub } from "../api/agent.js";
import { call } from "../runtime/bridge.js";
import { isConflict, TabloopError } from "../runtime/errors.js";
import { loadGitHubFSConfig, MODEL, readSetting } from "../runtime/settings.js";
import { Activity } from "./activity.js";
import { loadMode, NEW_RUN, saveMode } from "./drafts.js";
import { runTitle } from "./labels.js";
import { commitsAutomatically, loadPreferences } from "./preferences.js";

/** @import { Mode, Status } from '../api/events.js' */
/** @import { Answer } from './approval.js' */
/** @typedef {Status | 'stopping' | 'elsewhere'} Phase */

/**
 * @typedef {object} Beginning
 * @property {boolean} [demo] Play the prepared replies of worker/demo.py, and ask no model.
 * @property {File[]} [attachments]
 */

const FOLLOW_MILLISECONDS = 1000;
const DEMO = { script: "demo" };

/**
 * Fires "change" whenever anything about it has changed, "rest" when this tab stops driving it, and "conflict"
 * when a commit, an undo or an update meets one.
 */
export class Session extends EventTarget {
  activity = new Activity();
  /** @type {unknown} A failure that the run's log does not show. */
  problem;
  /** @type {"checks" | "comments" | undefined} What it is seeing to on its pull request. */
  errand;
  /** Whether another tab has deleted the run. */
  isDeleted = false;
  /** @type {string | null} */
  #name = null;
  #drives = 0;
  #stopping = false;
  #elsewhere = false;
  #nextLook = 0;
  /** @type {Mode | undefined} */
  #chosenMode;
  #pythonTools;
  /** The question whose answer is on its way, so that a second click does not send another. */
  #answering = "";

  /**
   * @param {AgentLoop} agent
   * @param {() => Promise<string>} pythonTools Gives the source of the page author's tools.
   */
  constructor(agent, pythonTools) {
    super();
    this.agent = agent;
    this.#pythonTools = pythonTools;
    // Questions are drawn from the log, and `answer` answers them. This only says that someone is there.
    agent.approve = agent.ask = () => new Promise(() => {});
    for (const event of agent.log) this.activity.add(event);
    agent.watch((event) => {
      this.activity.add(event);
      if (this.driving && this.#chosenMode === this.activity.mode) {
        // Another tab may have chosen again meanwhile.
        if (loadMode(agent.id) === this.#chosenMode) saveMode(agent.id, undefined);
        this.#chosenMode = undefined;
      }
      this.#changed();
    });
  }

  /**
   * A new run on the saved repository, or else on the browser workspace. The demo is always on the workspace.
   *
   * @param {string} id
   * @param {string} goal
   * @param {() => Promise<string>} pythonTools
   * @param {Beginning} [beginning]
   */
  static create(id, goal, pythonTools, { demo, attachments } = {}) {
    // The token is left out, so that the run takes the saved one, also after that is replaced.
    const { auth: _, ...fs } = (!demo && loadGitHubFSConfig()) || { forge: "workspace" };
    const model = demo ? DEMO : undefined;
    const mode = demo ? undefined : loadMode(NEW_RUN);
    const agent = new AgentLoopGitHub(goal, [], { id, fs, model, mode, attachments, commit: "review" });
    return new Session(agent, pythonTools);
  }

  /**
   * @param {string} id
   * @param {() => Promise<string>} pythonTools
   */
  static async open(id, pythonTools) {
    const session = new Session(await AgentLoop.resume(id), pythonTools);
    session.followMode();
    [session.name] = await Promise.all([call("past.name", { id }), session.look()]);
    return session;
  }

  /** @returns {import('../runtime/settings.js').RepositoryConfig} Where the run began. */
  get home() {
    return this.activity.start?.place ?? this.agent.fs?.location ?? {};
  }

  get title() {
    const { goal, title } = this.activity.start ?? { goal: this.agent.goal };
    return runTitle({ goal, title, name: this.#name });
  }

  /** @param {string | null} name The one that the user has given the run. */
  set name(name) {
    if (name === this.#name) return;
    this.#name = name;
    this.#changed();
  }

  /** Whether it began in a file, which may be a stranger's. */
  get isImported() {
    return "imported" in (this.agent.log[0] ?? {});
  }

  get driving() {
    return this.#drives > 0;
  }

  /** @returns {Phase} */
  get phase() {
    const { status } = this.agent;
    if (!this.driving) return this.#elsewhere ? "elsewhere" : status;
    return this.#stopping ? "stopping" : status === "waiting" ? status : "running";
  }

  /** Whether it is playing the demo's prepared replies. */
  get isDemo() {
    const { model } = this.agent;
    return (typeof model === "object" ? model : this.activity.start?.model_settings)?.script === DEMO.script;
  }

  /**
   * Makes the run go on, with a message or without.
   *
   * @param {string} [message]
   * @param {File[]} [attachments]
   * @returns {Promise<boolean>} False if it failed before anything was stored.
   */
  async drive(message, attachments) {
    const stored = this.agent.log.length;
    // Prepared replies cannot answer a message, so a real model takes over.
    const demo = message === undefined && this.isDemo;
    await this.#goOn(
      () => (message === undefined ? this.agent.run() : this.agent.send(message, attachments)),
      demo,
    );
    return this.agent.log.length > stored;
  }

  /** @param {Mode} mode */
  chooseMode(mode) {
    this.agent.mode = mode;
    saveMode(this.agent.id, mode);
    this.#chosenMode = loadMode(this.agent.id);
    this.#changed();
  }

  /** Takes up the mode that was chosen last, in any tab, and that the run's log does not have yet. */
  followMode() {
    const mode = loadMode(this.agent.id);
    if (mode === this.#chosenMode) return;
    this.#chosenMode = mode;
    if (mode || !this.driving) this.agent.mode = mode;
    this.#changed();
  }

  acceptPlan() {
    this.chooseMode("edit");
    return this.drive("Go ahead with the plan.");
  }

  /**
   * Fixes the pull request until its checks pass, or takes up its comments.
   *
   * @param {"checks" | "comments"} errand
   * @returns {Promise<string | undefined>} What came of it, unless it failed or was stopped.
   */
  async seeTo(errand) {
    const { agent } = this;
    if (!(agent instanceof AgentLoopGitHub) || this.driving) return;
    this.errand = errand;
    const outcome = await this.#goOn(() =>
      errand === "checks" ? agent.fixUntilGreen() : agent.takeUpComments(),
    );
    this.errand = undefined;
    return this.#stopping ? undefined : outcome;
  }

  /** @param {() => Promise<string>} work */
  async #goOn(work, demo = false) {
    const endBefore = this.activity.end;
    let outcome;
    let isBusy = false;
    this.followMode();
    if (this.#drives++ === 0) this.activity.starting();
    this.#stopping = false;
    this.problem = undefined;
    this.#changed();
    try {
      this.agent.pythonTools = await this.#pythonTools();
      this.applySettings(demo);
      if (!this.#stopping) outcome = await work();
    } catch (error) {
      const logged = this.activity.end !== endBefore && this.activity.end?.error;
      if (!logged) this.problem = error;
      isBusy = error instanceof TabloopError && error.kind === "busy";
      this.#elsewhere ||= isBusy && !this.errand; // A tab that only waits for checks does not hold the run.
      if (isConflict(error)) this.dispatchEvent(new Event("conflict"));
    }
    if (--this.#drives === 0) {
      if (this.#elsewhere || isBusy) this.look(); // Following pauses during a drive.
      this.dispatchEvent(new Event("rest"));
    }
    this.#changed();
    return outcome;
  }

  applySettings(demo = this.isDemo) {
    const { maxSteps, maxCost } = loadPreferences();
    const model = demo ? DEMO : (readSetting(MODEL) ?? {});
    // Python sends a request that waits to the new model at once.
    if (JSON.stringify(model) !== JSON.stringify(this.agent.model)) this.activity.retried();
    Object.assign(this.agent, { model, maxIterations: maxSteps, maxCost });
    if (this.agent instanceof AgentLoopGitHub) {
      // The user's choice is about the saved branch, and a run with a target commits elsewhere.
      const mayBeAutomatic = !(
        demo ||
        this.activity.start?.target ||
        this.isImported ||
        this.activity.reverts
      );
      const automatic = mayBeAutomatic && commitsAutomatically(this.home);
      this.agent.commitMode = automatic ? "end" : "review";
    }
  }

  retry() {
    this.activity.retried();
    this.#changed();
    this.attempt(() => this.agent.retry());
  }

  stop() {
    this.#stopping = true;
    this.agent.stop();
    this.#changed();
  }

  /**
   * Answers a question, and makes the run go on if it is not going, as after a reload.
   *
   * @param {string} approvalId
   * @param {Answer} answer
   */
  async answer(approvalId, answer) {
    if (this.#answering === approvalId) return;
    this.#answering = approvalId;
    const wasDriving = this.driving;
    await this.attempt(() =>
      this.agent.answer(approvalId, answer).catch((error) => {
        throw error.kind === "busy"
          ? new TabloopError("Another tab is waiting for this answer. Give it there.", "busy")
          : error;
      }),
    );
    if (this.problem) this.#answering = "";
    else if (!wasDriving && !this.driving) this.drive();
  }

  /** Takes up what other tabs have added, and keeps doing so while one of them holds the run. */
  async look() {
    if (this.driving || this.agent.log.length === 0) return;
    const wasElsewhere = this.#elsewhere;
    this.#elsewhere = await this.agent.refresh().catch((error) => {
      this.isDeleted = error.kind === "not_found";
      return false;
    });
    if (wasElsewhere && !this.#elsewhere) this.problem = undefined;
    clearTimeout(this.#nextLook);
    if (this.#elsewhere) this.#nextLook = setTimeout(() => this.look(), FOLLOW_MILLISECONDS);
    this.#changed();
  }

  /**
   * Shows a failure where the user will see it.
   *
   * @template T
   * @param {() => Promise<T>} action
   */
  async attempt(action) {
    this.problem = undefined;
    try {
      return await action();
    } catch (error) {
      if (isConflict(error)) this.dispatchEvent(new Event("conflict"));
      else this.problem = error;
    } finally {
      this.#changed();
    }
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
