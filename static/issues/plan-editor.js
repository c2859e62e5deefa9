import { MARKERS_HINT } from "../review/edit-dialog.js";
import { loadDraft, saveDraft } from "../run/drafts.js";
import { TabloopError } from "../runtime/errors.js";
import { field } from "../ui/controls.js";
import { h } from "../ui/dom.js";

const MARKER = /^(<{7} mine|>{7} theirs)$/m;

/** An issue's plan, which is a comment that others can edit too. What is typed is kept until it is saved. */
export class PlanEditor {
  #text = h("textarea", { class: "plan", rows: 8, oninput: () => this.#keep() });
  element = field("Plan", this.#text, "It is a comment on the issue. Edit it as you like.");
  /** The plan that the text started from. */
  #before = "";
  #draft;
  #ask;

  /**
   * @param {string} url The issue's.
   * @param {(operation: string, params?: object) => Promise<any>} ask Calls Python about the issue.
   */
  constructor(url, ask) {
    this.#draft = `plan/${url}`;
    this.#ask = ask;
    const { plan } = loadDraft(this.#draft);
    this.element.hidden = !plan;
    if (plan) [this.#text.value, this.#before] = [plan.text, plan.before];
  }

  get isOpen() {
    return !this.element.hidden;
  }

  get isEdited() {
    return this.#text.value !== this.#before;
  }

  /** Shows the plan as it is now, if there is one. It never replaces what is typed. */
  async open() {
    const plan = await this.#ask("issues.current_plan");
    if (!this.isEdited) this.#show(plan ?? "");
    this.element.hidden = !plan && !this.isEdited;
  }

  /** Drops what is typed. */
  close() {
    this.#show("");
    this.element.hidden = true;
  }

  /**
   * Merges with what others have edited meanwhile.
   *
   * @returns {Promise<void>}
   */
  async save() {
    if (!this.isEdited) return;
    const text = this.#text.value;
    if (MARKER.test(text) && !MARKER.test(this.#before)) throw new TabloopError(MARKERS_HINT);
    try {
      const saved = await this.#ask("issues.save_plan", { text, before: this.#before });
      if (this.#text.value === text) return this.#show(saved);
      this.#before = text;
    } catch (error) {
      if (!(error instanceof TabloopError && error.kind === "plan_conflict")) throw error;
      // The combined text lacks what was typed meanwhile.
      if (this.#text.value !== text) return await this.save();
      this.#show(error.details.theirs);
      this.#text.value = error.details.combined;
      throw new TabloopError(`Someone else changed the same lines, so nothing is saved yet. ${MARKERS_HINT}`);
    } finally {
      this.#keep();
    }
  }

  /** @param {string} plan */
  #show(plan) {
    if (this.#text.value !== plan) this.#text.value = plan;
    this.#before = this.#text.value; // which has the field's own line ends
    this.#keep();
  }

  #keep() {
    const plan = this.isEdited ? { text: this.#text.value, before: this.#before } : undefined;
    saveDraft(this.#draft, { plan });
  }
}
