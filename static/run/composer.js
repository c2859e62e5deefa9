import { randomId } from "../runtime/ids.js";
import { readSetting } from "../runtime/settings.js";
import { button, iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { money } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { loadDraft, NEW_RUN, saveDraft } from "./drafts.js";
import { loadPreferences } from "./preferences.js";

/**
 * @typedef {object} Actions
 * @property {() => void} submit
 * @property {() => void} chooseModel
 * @property {() => void} editLimits
 * @property {(files: File[]) => void} addFiles
 */

/** @typedef {{id: string, run: string, draft: string, text: string}} Sent A message that its run has not stored yet. */

/** Where goals and messages are typed. It keeps each as a draft until a run has stored it. */
export class Composer {
  /** The messages that are on their way to the run on screen. */
  sending = h("div", { class: "sending" });
  /** @type {Set<Sent>} */
  #sent = new Set();
  /** @type {string | undefined} */
  #run;
  #draft = "";
  /** Text from before this script loaded. It stays in the field, whichever run opens, until a draft has it. */
  #typedEarly;
  #model;
  #limits;
  #submit = h("button", { class: "primary" });

  /**
   * @param {HTMLTextAreaElement} input
   * @param {Actions} actions
   */
  constructor(input, { submit, chooseModel, editLimits, addFiles }) {
    this.input = input;
    this.#typedEarly = input.value;
    input.addEventListener("input", () => this.#keep());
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

  /**
   * Shows a run's draft.
   *
   * @param {string | undefined} run
   * @param {boolean} stored Until a run is stored, it shares the draft of the screen for a new one.
   */
  open(run, stored) {
    const draft = run && stored ? run : NEW_RUN;
    const [before, sameRun] = [this.#draft, run !== undefined && run === this.#run];
    if (run === this.#run && draft === before) return;
    [this.#run, this.#draft] = [run, draft];
    this.#drawSending();
    if (draft === before) return;
    if (sameRun) {
      saveDraft(before, { message: "" });
      return this.#keep();
    }
    // A message that was sent and never stored, because the page went away, comes back into the field.
    const { message, sent = {} } = loadDraft(draft);
    const lost = Object.entries(sent).filter(([id]) => !this.#isSending(id));
    const typed = [...lost.map(([, text]) => text), message].filter(Boolean).join("\n");
    const value = [...new Set([typed, this.#typedEarly])].filter(Boolean).join("\n");
    if (value !== this.input.value) this.input.value = value;
  }

  /**
   * Empties the field, and shows its text as on its way until `settle` is called.
   *
   * @param {string} run
   * @returns {Sent}
   */
  take(run) {
    const sent = { id: randomId(), run, draft: this.#draft, text: this.input.value.trim() };
    this.#sent.add(sent);
    this.input.value = "";
    this.#keep({ [sent.id]: sent.text });
    this.#drawSending();
    return sent;
  }

  /** A run has stored a message: the oldest that was sent to it. @param {string} run */
  arrived(run) {
    const sent = [...this.#sent].find((each) => each.run === run);
    if (sent) this.settle(sent, true);
  }

  /**
   * @param {Sent} sent
   * @param {boolean} stored If not, the text goes back into the field that it came from.
   */
  settle(sent, stored) {
    if (!this.#sent.delete(sent)) return;
    this.#drawSending();
    const { message, sent: { [sent.id]: _, ...others } = {} } = loadDraft(sent.draft);
    saveDraft(sent.draft, { sent: others });
    if (stored) return;
    const before = (/** @type {string=} */ rest) => [sent.text, rest].filter(Boolean).join("\n");
    if (sent.draft !== this.#draft) return saveDraft(sent.draft, { message: before(message) });
    this.input.value = before(this.input.value);
    this.#keep();
  }

  /** Saves the field. Lost messages are part of its text by now. @param {Record<string, string>} [newlySent] */
  #keep(newlySent) {
    const sent = Object.entries(loadDraft(this.#draft).sent ?? {}).filter(([id]) => this.#isSending(id));
    saveDraft(this.#draft, {
      message: this.input.value,
      sent: { ...Object.fromEntries(sent), ...newlySent },
    });
    this.#typedEarly = "";
  }

  /** @param {string} id */
  #isSending(id) {
    return [...this.#sent].some((sent) => sent.id === id);
  }

  #drawSending() {
    const shown = [...this.#sent].filter((sent) => sent.run === this.#run);
    fill(
      this.sending,
      shown.map(({ text }) => h("p", { class: "message" }, text)),
    );
  }

  /** @param {'goal' | 'running' | 'waiting' | 'idle'} mode */
  set mode(mode) {
    if (this.element.dataset.mode === mode) return;
    this.element.dataset.mode = mode;
    this.input.ariaLabel = mode === "goal" ? "Goal" : "Message";
    this.input.placeholder = {
      goal: "Describe a goal, or ask a question",
      running: "Add something for its next step",
      waiting: "Deny, and say what to do instead",
      idle: "Send a follow-up",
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
