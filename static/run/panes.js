import { errorNote } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { Tabs } from "../ui/tabs.js";
import { PHASES } from "./labels.js";

const SIDE_BY_SIDE_PIXELS = 900;

/** The conversation, the changes and whatever a page adds: tabs on a narrow screen, two columns on a wide one. */
export class Panes {
  changes = h("div", { class: "pane" });
  element = h("div", { class: "panes" });
  #tabs = new Tabs();
  #count = h("span", { class: "badge warning" });
  #mark = h("span");
  #conversationTab;
  #changesTab;
  /** Beside the conversation, until the user chooses: this while there are no changes, and then the changes. */
  idleTab = "Changes";
  #chosen = false;

  /**
   * @param {HTMLElement} host
   * @param {HTMLElement} conversation
   */
  constructor(host, conversation) {
    conversation.className = "pane main";
    this.#conversationTab = this.#tabs.add("Conversation", conversation);
    this.#conversationTab.prepend(this.#mark);
    this.#changesTab = this.#tabs.add("Changes", this.changes);
    this.#changesTab.append(this.#count);
    this.element.append(this.#tabs.list, conversation, this.changes);
    this.element.addEventListener("focusin", ({ target }) => {
      this.#chosen ||= !conversation.contains(/** @type {Node} */ (target));
    });
    new ResizeObserver(() => this.#arrange(host.clientWidth >= SIDE_BY_SIDE_PIXELS)).observe(host);
  }

  /**
   * Adds a tab, and gives its button.
   *
   * @param {string} name
   * @param {HTMLElement} content
   * @param {() => Promise<unknown>} load Called when the tab is first shown and, if it fails, the next time too.
   */
  add(name, content, load) {
    const pane = this.element.appendChild(h("div", { class: "pane" }, content));
    const problem = errorNote(`${name} did not load. Check the network, then reload.`);
    let needsLoading = true;
    return this.#tabs.add(name, pane, () => {
      if (!needsLoading) return;
      needsLoading = false;
      problem.remove();
      load().catch(() => {
        needsLoading = true;
        pane.prepend(problem);
      });
    });
  }

  /** @param {string} name */
  select(name) {
    if (!(name === "Conversation" && this.#conversationTab.hidden)) this.#tabs.select(name);
  }

  /** Shows the changes, and takes the focus along, since the button that asked may be hidden by them. */
  goToChanges() {
    this.#tabs.select("Changes");
    this.#changesTab.focus();
  }

  /** @param {number} changed */
  set count(changed) {
    if (changed > 0 && this.#conversationTab.hidden && !this.#chosen) this.#tabs.select("Changes");
    this.#count.hidden = changed === 0;
    this.#count.textContent = String(changed);
  }

  /**
   * On a narrow screen another tab hides the run, so its own tab shows that it works or waits.
   *
   * @param {import("./session.js").Phase | undefined} phase
   */
  set phase(phase) {
    if (this.#mark.dataset.phase === String(phase)) return;
    this.#mark.dataset.phase = phase;
    this.#mark.hidden = phase !== "running" && phase !== "waiting" && phase !== "failed";
    const [mark, tone] = PHASES[phase ?? "new"];
    fill(this.#mark, icon(mark)).className = `mark ${tone}`;
  }

  /** For a new run, which has no changes to show. */
  rest() {
    this.#chosen &&= this.#tabs.selected !== "Changes";
    if (this.#conversationTab.hidden && !this.#chosen) this.#tabs.select(this.idleTab);
  }

  /** @param {boolean} wide */
  #arrange(wide) {
    if (wide === this.#conversationTab.hidden) return;
    this.#conversationTab.hidden = this.element.classList.toggle("wide", wide);
    if (!wide) this.#tabs.select("Conversation");
    else if (this.#tabs.selected === "Conversation")
      this.#tabs.select(this.#count.hidden ? this.idleTab : "Changes");
  }
}

export function noChanges() {
  const text = h("p", {}, "What the agent changes waits here until you commit it.");
  return h("div", { class: "empty" }, icon("diff"), h("strong", {}, "No uncommitted changes"), text);
}
