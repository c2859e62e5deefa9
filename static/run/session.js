// One run as the screen sees it: what it is doing now, and what the user can ask of it.

import { AgentLoop, AgentLoopGitHub } from "../api/agent.js";
import { TabloopError } from "../runtime/errors.js";
import { loadGitHubFSConfig, readSetting } from "../runtime/settings.js";
import { Activity } from "./activity.js";
import { commitsAutomatically, loadPreferences } from "./preferences.js";

/** @import { RunEvent, Status, ToolCall } from '../api/run-handle.js' */
/** @import { Answer } from './approval.js' */
/** @typedef {Status | 'stopping' | 'elsewhere'} Phase */

const FOLLOW_MILLISECONDS = 1000;

/** Fires "change" whenever anything about it has changed, and "conflict" when the run's own commit meets one. */
export class Session extends EventTarget {
  activity = new Activity();
  /** @type {unknown} A failure that the run's log does not show. */
  problem;
  #drives = 0;
  #stopping = false;
  #elsewhere = false;
  #nextLook = 0;
  #pythonTools;
  /** @type {((answer: Answer) => void) | undefined} */
  #awaitedAnswer;
  /** @type {{question: RunEvent['data'], answer: Answer} | undefined} */
  #earlyAnswer;

  /**
   * @param {AgentLoop} agent
   * @param {() => Promise<string>} pythonTools Gives the source of the page author's tools.
   */
  constructor(agent, pythonTools) {
    super();
    this.agent = agent;
    this.#pythonTools = pythonTools;
    agent.approve = (call) => this.#approve(call);
    for (const event of agent.log) this.activity.add(event);
    agent.watch((event) => {
      this.activity.add(event);
      this.#changed();
    });
  }

  /**
   * A new run on the saved repository, or else on the browser workspace. The demo is always on the workspace.
   *
   * @param {string} id
   * @param {string} goal
   * @param {() => Promise<string>} pythonTools
   * @param {string} [script] Play these prepared replies, of worker/scripts.py, and ask no model.
   */
  static create(id, goal, pythonTools, script) {
    // The token is left out, so that the run takes the saved one, also after that is replaced.
    const { auth: _, ...fs } = (script !== "demo" && loadGitHubFSConfig()) || { forge: "workspace" };
    const model = script ? { script } : undefined;
    return new Session(new AgentLoopGitHub(goal, [], { id, fs, model, commit: "review" }), pythonTools);
  }

  /**
   * @param {string} id
   * @param {() => Promise<string>} pythonTools
   */
  static async open(id, pythonTools) {
    const session = new Session(await AgentLoop.resume(id), pythonTools);
    await session.look();
    return session;
  }

  /** @returns {import('../runtime/settings.js').RepositoryConfig} Where the run began. */
  get home() {
    return this.activity.start?.place ?? this.agent.fs?.location ?? {};
  }

  get driving() {
    return this.#drives > 0;
  }

  /** @returns {Phase} */
  get phase() {
    const { status } = this.agent;
    if (!this.driving) return this.#elsewhere ? "elsewhere" : status;
    return this.#stopping ? "stopping" : this.#awaitedAnswer ? "waiting" : "running";
  }

  /** The Issues panel drives and publishes such a run, within the limits of the issue's labels. */
  get forIssue() {
    return Boolean(this.activity.start?.for_issue);
  }

  /** @returns {string | undefined} The name of the prepared replies that it is playing, if it is. */
  get script() {
    const { model } = this.agent;
    return typeof model === "object" ? model.script : this.activity.start?.model_settings?.script;
  }

  /**
   * Makes the run go on, with a message or without.
   *
   * @param {string} [message]
   * @returns {Promise<boolean>} False if it failed before anything was stored.
   */
  async drive(message) {
    const stored = this.agent.log.length;
    this.#drives++;
    this.#stopping = false;
    this.problem = undefined;
    this.#changed();
    try {
      if (this.forIssue) throw new TabloopError("This run is for an issue. Steer it under Issues.");
      this.agent.pythonTools = await this.#pythonTools();
      // Prepared replies cannot answer a message, so a real model takes over.
      this.applySettings(message === undefined ? this.script : null);
      if (!this.#stopping) await (message === undefined ? this.agent.run() : this.agent.send(message));
    } catch (error) {
      const logged = this.agent.log.length > stored && this.activity.end?.error;
      if (!logged) this.problem = error;
      this.#elsewhere ||= error instanceof TabloopError && error.kind === "busy";
      if (error instanceof TabloopError && error.kind === "conflict")
        this.dispatchEvent(new Event("conflict"));
    }
    if (--this.#drives === 0) {
      this.#awaitedAnswer = this.#earlyAnswer = undefined;
      if (this.#elsewhere) this.look(); // Following pauses during a drive.
    }
    this.#changed();
    return this.agent.log.length > stored;
  }

  /** @param {string | null} [script] */
  applySettings(script = this.script) {
    const { maxSteps, maxCost } = loadPreferences();
    const model = script ? { script } : (readSetting("tabloop-model") ?? {});
    Object.assign(this.agent, { model, maxIterations: maxSteps, maxCost });
    if (this.agent instanceof AgentLoopGitHub) {
      this.agent.commitMode = !script && commitsAutomatically(this.home) ? "end" : "review";
    }
  }

  stop() {
    this.#stopping = true;
    this.agent.stop();
    this.#changed();
  }

  /**
   * After a reload nothing is waiting for the answer, so the run is resumed, and asks again.
   *
   * @param {RunEvent['data']} question
   * @param {Answer} answer
   */
  answer(question, answer) {
    if (this.#awaitedAnswer) this.#awaitedAnswer(answer);
    else this.#earlyAnswer = { question, answer };
    this.#awaitedAnswer = undefined;
    if (!this.driving) this.drive();
    this.#changed();
  }

  /** Takes up what other tabs have added, and keeps doing so while one of them holds the run. */
  async look() {
    if (this.driving || this.agent.log.length === 0) return;
    const wasElsewhere = this.#elsewhere;
    this.#elsewhere = await this.agent.refresh().catch(() => false);
    if (wasElsewhere && !this.#elsewhere) this.problem = undefined;
    clearTimeout(this.#nextLook);
    if (this.#elsewhere) this.#nextLook = setTimeout(() => this.look(), FOLLOW_MILLISECONDS);
    this.#changed();
  }

  /**
   * Shows a failure where the user will see it.
   *
   * @param {() => Promise<unknown>} action
   */
  async attempt(action) {
    this.problem = undefined;
    try {
      await action();
    } catch (error) {
      this.problem = error;
    }
    this.#changed();
  }

  /** @param {ToolCall} call */
  #approve({ id, name, params }) {
    const early = this.#earlyAnswer;
    this.#earlyAnswer = undefined;
    const asked = early && [early.question.call, early.question.name, early.question.params];
    if (early && JSON.stringify(asked) === JSON.stringify([id, name, params])) return early.answer;
    return new Promise((resolve) => {
      this.#awaitedAnswer = resolve;
      this.#changed();
    });
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
