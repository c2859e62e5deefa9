import { progress, restart, status } from "../runtime/bridge.js";
import { button, errorNote } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";

/** @import { Component } from '../ui/component.js' */

const DOWNLOAD_SHARE = 0.8;

/** Python's progress while it loads. It takes no room once Python is up. */
export class Loading {
  #label = h("span", { role: "status" });
  #bar = h("progress", { ariaLabel: "Loading Python" });
  #line = h("div", { class: "row muted small" }, this.#bar, this.#label);
  element = h("div", { class: "loading" });

  /** @param {Component} owner */
  follow(owner) {
    owner.listen(progress, "progress", () => this.#draw());
    this.#draw();
  }

  #draw() {
    const { stage, fraction, message } = status;
    if (stage === "ready") fill(this.element);
    else if (stage === "failed")
      fill(
        this.element,
        errorNote(message),
        button("Try again", () => restart().catch(() => {})),
      );
    else {
      if (!this.#line.isConnected) fill(this.element, this.#line);
      // Never indeterminate: drawing that animation takes CPU from Python's start.
      this.#bar.value = DOWNLOAD_SHARE * fraction;
      const label = `${stage === "download" ? "Loading" : "Starting"} Python. You can type already.`;
      if (label !== this.#label.textContent) this.#label.textContent = label;
    }
  }
}
