import { isRemembered } from "../runtime/settings.js";
import { originIsShared } from "../runtime/storage.js";
import { field } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";

/** @import { Child } from "../ui/dom.js" */

/**
 * For keys, names and addresses, which a phone must not correct.
 * @param {Record<string, unknown>} [properties]
 */
export function exactInput(properties = {}) {
  const exact = { autocomplete: "off", autocapitalize: "off", autocorrect: false, spellcheck: false };
  return h("input", { ...exact, ...properties });
}

/**
 * A key's field, which a password manager can fill and offer to save.
 * @param {string} name
 * @param {Record<string, unknown>} [properties]
 */
export function keyInput(name, properties = {}) {
  return exactInput({ type: "password", name, autocomplete: "current-password", ...properties });
}

/** The unseen user name under which a password manager files a key. It tells one key from another. */
export function keyOwner() {
  return h("input", { type: "text", name: "username", autocomplete: "username", hidden: true });
}

/** "GitHub", or the host of another server. @param {{api_url?: string}} place */
export function serverName({ api_url }) {
  const host = String(api_url ?? "").replace(/^\w+:\/\/|\/.*/g, "");
  return ["", "api.github.com", "github.com"].includes(host) ? "GitHub" : host;
}

/** The choice to have a setting's keys outlast the tab. It shows only where other sites share the origin. */
export class RememberChoice {
  /** Undefined until the user ticks or unticks the box. @type {boolean | undefined} */
  chosen;
  #setting;
  #box = h("input", { type: "checkbox", onchange: () => this.#choose() });

  /** @param {string} setting @param {string} [what] */
  constructor(setting, what = "key") {
    this.#setting = setting;
    const risk = `Your other pages on ${location.hostname} can then read it. If not, only this tab keeps it.`;
    const words = h("span", {}, `Remember the ${what} in this browser. `, h("span", { class: "hint" }, risk));
    this.element = h("label", { class: "row remember", hidden: !originIsShared }, this.#box, words);
  }

  #choose() {
    this.chosen = this.#box.checked;
  }

  /**
   * Show what saving will do.
   * @param {boolean} keyIsNew
   * @param {string} [setting] Where the saved key is, from now on.
   */
  update(keyIsNew, setting = this.#setting) {
    this.#setting = setting;
    this.#box.checked = this.chosen ?? (!keyIsNew && isRemembered(setting));
  }

  /** Drop the user's choice, which was for one key, and show how the saved key is kept. */
  reset() {
    this.chosen = undefined;
    this.update(false);
  }
}

/** A field that takes any text, and offers a list to pick from. */
export class Picker {
  /**
   * @param {string} label
   * @param {...Child} hint
   */
  constructor(label, ...hint) {
    this.list = h("datalist", { id: `${label.toLowerCase()}-list` });
    this.input = exactInput({ list: this.list.id });
    this.element = h("div", { class: "picker" }, field(label, this.input, ...hint), this.list);
  }

  /** @param {string[]} values */
  offer(values) {
    fill(this.list, ...values.map((value) => h("option", { value })));
  }
}

/**
 * A form with its outcome below it. Typing clears that, since it was about other values.
 * @param {() => unknown} submit
 * @param {import("./outcome.js").Outcome} outcome
 * @param {...(Child | Child[])} children
 */
export function form(submit, outcome, ...children) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    submit();
  };
  const oninput = () => outcome.show(null);
  return h("form", { class: "stack", noValidate: true, onsubmit, oninput }, ...children, outcome.element);
}
