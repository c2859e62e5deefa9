import { approvalCard } from "../run/approval.js";
import { h } from "../ui/dom.js";

/** What an issue is busy with: how far it has come, what it asks, and how to stop it. */
export class Task {
  /** The run at work, once there is one. @type {string | undefined} */
  run;
  #doing = "Working";
  #stopper = new AbortController();
  #progress = h("p", { class: "muted small truncate" });
  #questions = h("div", { class: "stack" });
  elements = [this.#progress, this.#questions];
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /** @returns {{words: string, tone?: string, moving?: boolean}} */
  get status() {
    if (this.#questions.firstChild) return { words: "Needs your approval", tone: "warning" };
    return { words: this.#doing, moving: this.#doing !== "Queued" };
  }

  /** For the call that does the work. @returns {import("../runtime/bridge.js").CallOptions} */
  get callOptions() {
    const callbacks = { approve: this.#approve.bind(this) };
    return { onEvent: this.#hear.bind(this), callbacks, signal: this.#stopper.signal };
  }

  stop() {
    this.#stopper.abort();
  }

  /** @param {{text?: string, doing?: string, run?: string}} news */
  #hear({ text, doing, run }) {
    if (text) {
      this.#progress.textContent = text;
      return;
    }
    this.#doing = doing ?? this.#doing;
    this.run = run ?? this.run;
    this.#onChange();
  }

  /** @param {{name: string, params: Record<string, unknown>, scope: string[]}} toolCall */
  async #approve(toolCall) {
    const { promise, resolve } = Promise.withResolvers();
    const card = this.#questions.appendChild(approvalCard(toolCall, resolve));
    this.#onChange();
    const answer = await promise;
    card.remove();
    this.#onChange();
    return answer;
  }
}
