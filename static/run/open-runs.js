import { AgentLoopGitHub } from "../api/agent.js";
import { LazyChangesPanel } from "../review/lazy-panel.js";
import { TabloopError } from "../runtime/errors.js";
import { runsWithWaitingCommit } from "./drafts.js";
import { PullRequestWatch } from "./pull-request-watch.js";
import { Session } from "./session.js";

/** @typedef {{session: Session, review?: LazyChangesPanel, pull?: PullRequestWatch}} Run */

/**
 * @typedef {object} Listeners
 * @property {() => void} changed
 * @property {(id: string) => void} stored That run has stored a message from the user.
 * @property {() => void} committed A commit has landed, in whatever way.
 * @property {(session: Session) => void} news It is at rest, and its log or its pull request has changed.
 * @property {(run: Run, pane: string) => void} reveal There is something to see in that pane.
 * @property {(action: () => void) => void} withModel Does it now, or once the user has saved a model.
 */

/** Opens runs for the screen. Those that this tab drives or commits are kept, and go on while another is shown. */
export class OpenRuns {
  /** @type {Map<string, Run>} */
  #driven = new Map();
  /** A second panel for one of these could not stop the first one's wait. @type {Map<string, Run>} */
  #committing = new Map();
  /** @type {Map<string, Promise<Run>>} */
  #opening = new Map();
  #pythonTools;
  #listeners;

  /**
   * @param {() => string | null} toolsUrl Where the page author's Python tools are.
   * @param {Listeners} listeners
   */
  constructor(toolsUrl, listeners) {
    this.#pythonTools = () => fetchTools(toolsUrl());
    this.#listeners = listeners;
    // A run that cannot be opened says why when the user opens it.
    for (const id of runsWithWaitingCommit()) this.open(id).catch(() => {});
  }

  get driven() {
    return [...this.#driven.values()].map((run) => run.session);
  }

  /**
   * @param {string} id
   * @param {string} goal
   * @param {import("./session.js").Beginning} [beginning]
   */
  create(id, goal, beginning) {
    return this.#adopt(Session.create(id, goal, this.#pythonTools, beginning));
  }

  /** @param {string} id */
  async open(id) {
    const known = this.#driven.get(id) ?? this.#opening.get(id);
    if (known) return known;
    const committing = this.#committing.get(id);
    committing?.session.look();
    if (committing) return committing;
    const opening = Session.open(id, this.#pythonTools).then(async (session) => {
      const run = this.#adopt(session);
      await run.review?.load();
      return run;
    });
    this.#opening.set(id, opening);
    return opening.finally(() => this.#opening.delete(id));
  }

  /** Ends the wait of a run that is deleted. @param {string} id */
  forget(id) {
    this.#committing.get(id)?.review?.stopWaiting();
    this.#committing.delete(id);
  }

  /** @param {Session} session */
  #adopt(session) {
    const { agent } = session;
    const { changed, stored, committed, news, reveal, withModel } = this.#listeners;
    const onRepository = agent instanceof AgentLoopGitHub;
    const review = onRepository ? new LazyChangesPanel(session, agent, withModel) : undefined;
    const pull = onRepository ? new PullRequestWatch(session, agent) : undefined;
    const run = { session, review, pull };
    const standing = () => JSON.stringify([agent.log.length, pull?.state]);
    let told = standing();
    const tell = () => {
      if (session.driving || told === standing()) return;
      told = standing();
      news(session);
    };
    session.addEventListener("rest", tell);
    review?.addEventListener("change", tell);
    pull?.addEventListener("change", tell);
    session.addEventListener("change", () => {
      if (session.driving) this.#driven.set(agent.id, run);
      else this.#driven.delete(agent.id);
      changed();
    });
    session.addEventListener("conflict", () => {
      reveal(run, "Changes");
      review?.showConflicts();
    });
    if (runsWithWaitingCommit().includes(agent.id)) this.#committing.set(agent.id, run);
    review?.addEventListener("committing", () => this.#committing.set(agent.id, run));
    review?.addEventListener("change", () => {
      if (!review.isCommitting && this.#committing.get(agent.id) === run) this.#committing.delete(agent.id);
      changed();
    });
    for (const type of ["committed", "sent"])
      review?.addEventListener(type, () => reveal(run, "Conversation"));
    review?.addEventListener("reveal", () => reveal(run, "Changes"));
    agent.watch(({ type, data, parent }) => {
      if (type === "commit") committed();
      else if (type === "user_message" && !parent && !data.label) stored(agent.id);
    });
    return run;
  }
}

/** @param {string | null} url */
async function fetchTools(url) {
  if (!url) return "";
  const response = await fetch(url).catch(() => undefined);
  if (response?.ok) return response.text();
  throw new TabloopError(`The page's tools did not load from ${url}. Check the tag's tools attribute.`);
}
