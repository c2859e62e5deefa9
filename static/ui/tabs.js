import { h } from "./dom.js";

/** @typedef {{button: HTMLButtonElement, panel: HTMLElement, onShow?: () => unknown}} Tab */

/** A tab list that the arrow keys move through. The owner places `list` and the panels. */
export class Tabs {
  list = h("div", { role: "tablist", class: "tabs", onkeydown: this.#move.bind(this) });
  selected = "";
  /** @type {Map<string, Tab>} */
  #tabs = new Map();

  /**
   * @param {string} name
   * @param {HTMLElement} panel
   * @param {() => unknown} [onShow]
   */
  add(name, panel, onShow) {
    const button = h("button", { role: "tab", id: `tab-${name}`, onclick: () => this.select(name) }, name);
    panel.role = "tabpanel";
    panel.setAttribute("aria-labelledby", button.id);
    this.#tabs.set(name, { button, panel, onShow });
    this.list.append(button);
    this.select(this.selected || name);
    return button;
  }

  /** @param {string} name */
  select(name) {
    this.selected = name;
    for (const [key, tab] of this.#tabs) {
      const selected = key === name;
      tab.button.ariaSelected = String(selected);
      tab.button.tabIndex = selected ? 0 : -1;
      tab.panel.classList.toggle("unselected", !selected);
      if (selected) tab.onShow?.();
    }
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    const buttons = [...this.#tabs.values()].map((tab) => tab.button).filter((button) => !button.hidden);
    const at = buttons.indexOf(/** @type {HTMLButtonElement} */ (event.target));
    const next = { ArrowLeft: at - 1, ArrowRight: (at + 1) % buttons.length, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    buttons.at(next)?.focus();
    buttons.at(next)?.click();
  }
}
