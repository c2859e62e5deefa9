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
