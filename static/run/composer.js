import { readSetting } from "../runtime/settings.js";
import { button, iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { money } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { loadPreferences } from "./preferences.js";

/**
 * @typedef {object} Actions
 * @property {() => void} submit
 * @property {() => void} chooseModel
 * @property {() => void} editLimits
 * @property {(files: File[]) => void} addFiles
 */

/** Where goals and messages are typed. */
export class Composer {
  #model;
  #limits;
  #submit = h("button", { class: "primary" });

  /**
   * @param {HTMLTextAreaElement} input
   * @param {Actions} actions
   */
  constructor(input, { submit, chooseModel, editLimits, addFiles }) {
    this.input = input;
    this.#model = button("", chooseModel, { class: "quiet chip" });
    this.#limits = button("", editLimits, { class: "quiet chip limits" });
    const picker = h("input", { type: "file", multiple: true, hidden: true });
    picker.addEventListener("change", () => {
      addFiles([...(picker.files ?? [])]);
      picker.value = "";
    });
    const attach = iconButton("plus", "Add files", () => picker.click());
    const controls = h(
      "div",
      { class: "row" },
      attach,
      picker,
      this.#model,
      this.#limits,
      h("span", { class: "grow" }),
      this.#submit,
    );
    this.element = h("form", { class: "composer" }, input, controls);
    this.element.addEventListener("submit", (event) => {
      event.preventDefault();
      submit();
    });
    input.addEventListener("keydown", (event) => {
      // A phone's keyboard has no Shift+Enter, so there Enter makes a new line.
      if (
        event.key !== "Enter" ||
        event.shiftKey ||
        event.isComposing ||
        matchMedia("(hover: none) and (pointer: coarse)").matches
      )
        return;
      event.preventDefault();
      submit();
    });
    this.showSettings();
  }

  /** @param {'goal' | 'running' | 'idle' | 'issue'} mode */
  set mode(mode) {
    if (this.element.dataset.mode === mode) return;
    this.element.dataset.mode = mode;
    this.input.ariaLabel = mode === "goal" ? "Goal" : "Message";
    this.input.placeholder = {
      goal: "Describe a goal, or ask a question",
      running: "Add something for its next step",
      idle: "Send a follow-up",
      issue: "This run is for an issue. Steer it under Issues",
    }[mode];
    fill(this.#submit, icon("send"), mode === "goal" ? "Run" : "Send");
  }

  showSettings() {
    const model = String(readSetting("tabloop-model")?.model ?? "").replace(/^[^:]*:/, "");
    const { maxCost } = loadPreferences();
    fill(this.#model, icon("model"), h("span", { class: "truncate" }, model || "Choose a model"));
    this.#model.title = "Change the model";
    fill(this.#limits, icon("settings"), maxCost === null ? "Limits" : `Limit ${money(maxCost)}`);
  }
}
