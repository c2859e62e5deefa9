import { randomId } from "../runtime/ids.js";
import { MODEL, readSetting } from "../runtime/settings.js";
import { button, iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { money } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { Attachments } from "./attachments.js";
import { loadDraft, NEW_RUN, saveDraft, saveMode } from "./drafts.js";
import { loadPreferences } from "./preferences.js";

/** @import { Mode } from '../api/events.js' */

/**
 * @typedef {object} Actions
 * @property {() => void} submit
 * @property {() => void} chooseModel
 * @property {() => void} editLimits
 * @property {(files: File[]) => Promise<boolean>} stage Adds files to the changes.
 * @property {(mode: Mode) => void} chooseMode
 */

/** @typedef {{id: string, run: string, draft: string, text: string, files: File[]}} Sent Not stored by its run yet. */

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
  #plan;
  #submit = h("button", { class: "primary" });

  /**
   * @param {HTMLTextAreaElement} input
   * @param {Actions} actions
   */
  constructor(input, { submit, chooseModel, editLimits, stage, chooseMode }) {
    this.input = input;
    this.#typedEarly = input.value;
    if (input.value) addEventListener("pagehide", () => this.#typedEarly && this.#keep());
    input.addEventListener("input", () => this.#keep());
    this.#model = button("", chooseModel, { class: "quiet chip" });
    this.#limits = button("", editLimits, { class: "quiet chip limits" });
    const flipMode = () => chooseMode(this.#plan.ariaPressed === "true" ? "edit" : "plan");
    this.#plan = button("", flipMode, { icon: "plan", class: "quiet chip plan" });
    this.#plan.append(h("span", {}, "Plan"));
    this.#plan.title = "The agent changes nothing until you accept its plan";
    this.attachments = new Attachments(stage, () => input.focus());
    const picker = h("input", { type: "file", multiple: true, hidden: true });
    picker.addEventListener("change", () => {
      this.attach([...(picker.files ?? [])]);
      picker.value = "";
    });
    const attach = iconButton("attach", "Add files", () => picker.click());
    const controls = h(
      "div",
      { class: "row" },
      attach,
      picker,
      this.#plan,
      this.#model,
      this.#limits,
      h("span", { class: "grow" }),
      this.#submit,
    );
    this.element = h("form", { class: "composer" }, this.attachments.element, input, controls);
    input.addEventListener("paste", (event) => {
      const { files, types = [] } = event.clipboardData ?? {};
      // A word processor or a spreadsheet copies a picture of the text along with it.
      if (!files?.length || (types.includes("text/html") && types.includes("text/plain"))) return;
      event.preventDefault();
      this.attach([...files]);
    });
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

  /** @param {File[]} files */
  attach(files) {
    this.attachments.add(files);
    this.input.focus();
  }

  /** Puts a message into the field, ahead of what is there. @param {{text: string, files: File[]}} message */
  offer({ text, files }) {
    this.input.value = [text, this.input.value].filter(Boolean).join("\n");
    this.#keep();
    this.attach(files);
  }

  /** The message. Files that are sent without a word get one. */
  get text() {
    const names = this.attachments.files.map((file) => file.name).join(", ");
    return this.input.value.trim() || (names && `Look at ${names}.`);
  }

  clear() {
    this.input.value = "";
    this.#keep();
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
    this.attachments.open(draft, sameRun);
    if (sameRun) {
      saveDraft(before, { message: "" });
      saveMode(before, undefined);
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
    const sent = { id: randomId(), run, draft: this.#draft, text: this.text, files: this.attachments.take() };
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
    this.attachments.settle(sent.draft, sent.files, stored);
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

  /** @param {Mode | undefined} mode Undefined for a run that has no choice of mode. */
  set mode(mode) {
    this.#plan.hidden = !mode;
    this.#plan.ariaPressed = String(mode === "plan");
  }

  /** @param {'goal' | 'running' | 'waiting' | 'asked' | 'planned' | 'idle'} purpose */
  set purpose(purpose) {
    if (this.element.dataset.purpose === purpose) return;
    this.element.dataset.purpose = purpose;
    this.input.ariaLabel = purpose === "goal" ? "Goal" : "Message";
    this.input.placeholder = {
      goal: "Describe a goal, or ask a question",
      running: "Add something for its next step",
      waiting: "Deny, and say what to do instead",
      asked: "Type your answer",
      planned: "Say what to change in the plan",
      idle: "Send a follow-up",
    }[purpose];
    fill(this.#submit, icon("send"), h("span", {}, purpose === "goal" ? "Run" : "Send"));
  }

  showSettings() {
    const model = String(readSetting(MODEL)?.model ?? "").replace(/^[^:]*:/, "");
    const { maxCost } = loadPreferences();
    fill(this.#model, icon("model"), h("span", { class: "truncate" }, model || "Choose a model"));
    this.#model.title = "Change the model";
    fill(
      this.#limits,
      icon("settings"),
      h("span", {}, maxCost === null ? "Limits" : `Limit ${money(maxCost)}`),
    );
  }
}
