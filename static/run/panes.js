import { h } from "../ui/dom.js";
import { Tabs } from "../ui/tabs.js";

const SIDE_BY_SIDE_PIXELS = 900;

/** The conversation, the changes and whatever a page adds: tabs on a narrow screen, two columns on a wide one. */
export class Panes {
  changes = h("div", { class: "pane" });
  element = h("div", { class: "panes" });
  #tabs = new Tabs();
  #count = h("span", { class: "badge warning" });
  #conversationTab;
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
    this.#tabs.add("Changes", this.changes).append(this.#count);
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
   * @param {() => unknown} load Called when the tab is first shown.
   */
  add(name, content, load) {
    const pane = this.element.appendChild(h("div", { class: "pane" }, content));
    return this.#tabs.add(name, pane, load);
  }

  /** @param {string} name */
  select(name) {
    if (!(name === "Conversation" && this.#conversationTab.hidden)) this.#tabs.select(name);
  }

  /** @param {number} changed */
  set count(changed) {
    if (changed > 0 && this.#conversationTab.hidden && !this.#chosen) this.#tabs.select("Changes");
    this.#count.hidden = changed === 0;
    this.#count.textContent = String(changed);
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
