import { ready, status } from "../runtime/bridge.js";
import { errorNote } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** The place under a form that says what is going on, and then how it went. */
export class Outcome {
  element = h("div", { class: "outcome", role: "status" });
  #latest = 0;

  /**
   * Shows `label` while `work` runs, then what it returns or throws, unless something newer has been shown.
   * @param {string} label
   * @param {() => Promise<Node | null | void>} work
   * @returns {Promise<boolean>} False if it threw.
   */
  async of(label, work) {
    const waiting = new Text(status.stage === "ready" ? label : "Waiting for Python to load…");
    const relabel = () => Object.assign(waiting, { data: label });
    ready.then(relabel, relabel);
    const turn = this.show(h("p", { class: "row muted" }, icon("spinner"), waiting));
    try {
      const result = await work();
      if (turn === this.#latest) this.show(result ?? null);
      return true;
    } catch (error) {
      if (turn === this.#latest) this.show(errorNote(error));
      return false;
    }
  }

  /** @param {Node | null} content */
  show(content) {
    fill(this.element, content);
    // The end of a long form may be out of view.
    if (content && this.element.closest("form")) this.element.scrollIntoView({ block: "nearest" });
    return ++this.#latest;
  }
}
