// A run's Changes panel, whose scripts are loaded on use, so that a first goal does not wait for them.

import { noChanges } from "../run/panes.js";
import { TabloopError } from "../runtime/errors.js";
import { note } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";

/** @import { AgentLoopGitHub } from "../api/agent.js" */
/** @import { Session } from "../run/session.js" */
/** @import { ChangesPanel } from "./changes-panel.js" */

const MISSING = "The changes did not load. They are kept: check the network, then reload.";

const scripts = () => import("./changes-panel.js");

/** Has the members and the events of `ChangesPanel`, and says that nothing has changed until it is needed. */
export class LazyChangesPanel extends EventTarget {
  element = h("div", { class: "changes" }, h("div", { class: "panel-body stack" }, noChanges()));
  /** @type {ChangesPanel | undefined} */
  #panel;
  /** @type {Promise<ChangesPanel | undefined> | undefined} */
  #loading;
  #args;

  /** @param {[Session, AgentLoopGitHub, (action: () => void) => void]} args Those of `ChangesPanel`. */
  constructor(...args) {
    super();
    this.#args = args;
    args[1].watch((event) => {
      if (event.type === "tool_result" || Object(event).files?.staged) this.load();
      // The request has left, so this delays nothing, and the network may be gone by the time that they are needed.
      else if (event.type === "delta" || event.type === "model_reply") scripts().catch(() => {});
    });
  }

  get changes() {
    return this.#panel?.changes ?? [];
  }

  get upToDate() {
    return this.#panel?.upToDate ?? !this.#loading;
  }

  get isCommitting() {
    return this.#panel?.isCommitting ?? false;
  }

  stopWaiting() {
    this.#panel?.stopWaiting();
  }

  /** Undefined if its scripts did not load, which it then says in the panel's place. */
  load() {
    this.#loading ??= scripts().then(
      ({ ChangesPanel }) => this.#adopt(new ChangesPanel(...this.#args)),
      () => void fill(this.element, h("div", { class: "panel-body stack" }, note("warning", MISSING))),
    );
    return this.#loading;
  }

  /** @param {Record<string, Uint8Array>} files */
  async add(files) {
    const panel = await this.load();
    if (!panel) throw new TabloopError("Part of the page did not load. Check the network, then reload.");
    await panel.add(files);
  }

  /** @param {HTMLElement} answer */
  async linkLines(answer) {
    if (/:\d/.test(answer.textContent)) (await this.load())?.linkLines(answer);
  }

  async showConflicts() {
    (await this.load())?.showConflicts();
  }

  /** @param {ChangesPanel} panel */
  #adopt(panel) {
    for (const type of ["change", "committing", "committed", "sent", "reveal"])
      panel.addEventListener(type, () => this.dispatchEvent(new Event(type)));
    this.element.replaceWith(panel.element);
    this.element = panel.element;
    this.#panel = panel;
    return panel;
  }
}
