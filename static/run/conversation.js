import { AgentLoopGitHub } from "../api/agent.js";
import { button, confirmAction, iconButton, openDialog } from "../ui/controls.js";
import { download, h } from "../ui/dom.js";
import { placeName, runTitle } from "./labels.js";
import { StatusBar } from "./status-bar.js";
import { Transcript } from "./transcript.js";

/** @import { Session } from './session.js' */
/** @import { Actions } from './status-bar.js' */

/** The run on screen: its title, its transcript and its status. */
export class Conversation {
  #title = h("h2", { class: "truncate" });
  #place = h("span", { class: "muted small truncate place" });
  #scripted = h("span", { class: "badge warning" }, "Scripted demo");
  #transcript = new Transcript();
  #status;
  #unwatch = () => {};
  #wasActive = true;
  /** @type {Session | undefined} */
  #session;

  /** @param {Actions & {startOver: () => void}} actions */
  constructor(actions) {
    this.#status = new StatusBar(actions);
    const startOver = iconButton("plus", "New run", actions.startOver);
    startOver.part.add("new-run");
    const header = h(
      "div",
      { class: "row panel-header" },
      this.#title,
      this.#scripted,
      this.#place,
      iconButton("download", "Export this run", () => this.#export()),
      startOver,
    );
    this.element = h(
      "div",
      { class: "conversation", hidden: true },
      header,
      this.#transcript.element,
      h("div", { class: "column" }, this.#status.element),
    );
  }

  /** @param {Session | undefined} session */
  show(session) {
    this.#unwatch();
    this.#session = session;
    this.element.hidden = !session;
    if (!session) return;
    this.#title.textContent = runTitle(session.agent.goal);
    this.#transcript.reset(session.agent.log, {
      answer: (question, answer) => {
        session.answer(question, answer);
        this.#transcript.focus();
      },
      undo: (commit) => this.#undo(session, commit.sha),
    });
    this.#unwatch = session.agent.watch((event) => this.#transcript.add(event));
    this.#wasActive = true;
  }

  /** @param {number} changed How many files are staged. */
  update(changed) {
    const session = this.#session;
    if (!session) return;
    const place = session.activity.start?.place;
    this.#scripted.hidden = session.script !== "demo";
    this.#place.textContent = place ? placeName(place) : "";
    this.#status.show(session, changed);
    const active = session.driving || session.phase === "elsewhere";
    if (this.#wasActive && !active) this.#transcript.halt();
    this.#wasActive = active;
  }

  follow() {
    this.#transcript.follow();
  }

  #export() {
    const session = this.#session;
    if (!session) return;
    const save = (/** @type {'json' | 'markdown'} */ format, /** @type {string} */ extension) => {
      dialog.close();
      session.attempt(async () =>
        download(`tabloop-${session.agent.id}.${extension}`, await session.agent.export(format)),
      );
    };
    const choices = [
      button("Markdown", () => save("markdown", "md")),
      button("JSON", () => save("json", "json")),
    ];
    const text = h(
      "p",
      { class: "muted" },
      "Markdown is for reading. JSON holds every event. Neither holds a key.",
    );
    const dialog = openDialog(this.element, "Export this run", text, h("div", { class: "row" }, choices));
  }

  /**
   * @param {Session} session
   * @param {string} sha
   */
  async #undo(session, sha) {
    const { agent } = session;
    const text = `A new commit will revert ${sha.slice(0, 7)}. The history keeps both.`;
    const agreed = await confirmAction(this.element, { title: "Undo this commit?", text, action: "Revert" });
    if (agreed && agent instanceof AgentLoopGitHub) await session.attempt(() => agent.revert(sha));
  }
}
