// The question about `forge_review`: the agent's draft, which a person edits and posts, or sends back.

import { diffView } from "../review/diff.js";
import { call } from "../runtime/bridge.js";
import { button, errorNote, field, note } from "../ui/controls.js";
import { fill, h, link } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { loadDraft, saveDraft } from "./drafts.js";

/** @import { Answer } from './approval.js' */
/** @typedef {{path: string, line: number, body: string}} LineComment */
/** @typedef {{number: number, verdict: string, body: string, comments?: LineComment[]}} ReviewParams */

/**
 * @typedef {object} ReviewEdits
 * @property {string} question The id of the approval that they are for.
 * @property {string} verdict
 * @property {string} body
 * @property {{body: string, removed: boolean}[]} comments One for each of the agent's.
 */

const VERDICTS = { comment: "Comment", approve: "Approve", request_changes: "Request changes" };

export class ReviewEditor {
  #heading = h("strong", { class: "grow" });
  #remark = h("div");
  #problem = h("div");
  #post = button("Post review", () => this.#submit(), { class: "primary" });
  /** @type {HTMLInputElement[]} */
  #verdicts = [];
  /** Where each comment's lines of the diff go. @type {HTMLElement[]} */
  #excerpts = [];
  #run;
  #params;
  #answer;
  /** @type {ReviewEdits} */
  #edits;

  /**
   * @param {string} run
   * @param {string} question
   * @param {ReviewParams} params
   * @param {(answer: Answer) => void} answer
   */
  constructor(run, question, params, answer) {
    this.#run = run;
    this.#params = params;
    this.#answer = answer;
    const { number, verdict, body, comments = [] } = params;
    const saved = loadDraft(run).review;
    const untouched = comments.map(({ body }) => ({ body, removed: false }));
    this.#edits = saved?.question === question ? saved : { question, verdict, body, comments: untouched };
    this.#heading.textContent = `Draft review of #${number}`;
    this.elements = [
      h("div", { class: "row" }, icon("shield"), this.#heading),
      this.#verdictChoice(),
      field("Summary", this.#textarea(this.#edits)),
      ...comments.map((comment, index) => this.#comment(comment, this.#edits.comments[index])),
      this.#remark,
      this.#problem,
      h("div", { class: "row wrap" }, this.#post, this.#sendBack()),
    ];
    fill(this.#remark).hidden = fill(this.#problem).hidden = true;
    this.#showContext();
  }

  #verdictChoice() {
    const choices = Object.entries(VERDICTS).map(([value, label]) => {
      const onchange = () => this.#change(this.#edits, { verdict: value });
      const checked = value === this.#edits.verdict;
      const input = h("input", { type: "radio", name: "verdict", value, checked, onchange });
      this.#verdicts.push(input);
      return h("label", { class: "row" }, input, label);
    });
    return h("div", { class: "row wrap verdicts", role: "radiogroup", ariaLabel: "Verdict" }, choices);
  }

  /**
   * @param {LineComment} comment
   * @param {ReviewEdits["comments"][number]} edit
   */
  #comment({ path, line }, edit) {
    const name = `${path}:${line}`;
    const excerpt = h("div");
    const text = Object.assign(this.#textarea(edit), { ariaLabel: `Comment on ${name}` });
    const draw = () => {
      toggle.textContent = edit.removed ? "Restore" : "Remove";
      excerpt.hidden = text.hidden = edit.removed;
      element.classList.toggle("removed", edit.removed);
    };
    const flip = () => {
      this.#change(edit, { removed: !edit.removed });
      draw();
    };
    const toggle = button("", flip, { class: "quiet small" });
    const header = h("div", { class: "row place" }, h("code", { class: "grow" }, name), toggle);
    const element = h(
      "div",
      { class: "line-comment", role: "group", ariaLabel: name },
      header,
      excerpt,
      text,
    );
    this.#excerpts.push(excerpt);
    draw();
    return element;
  }

  /** @param {{body: string}} part */
  #textarea(part) {
    const rows = part.body.split("\n").reduce((sum, line) => sum + Math.ceil((line.length + 1) / 70), 1);
    const oninput = () => this.#change(part, { body: area.value });
    /** @type {HTMLTextAreaElement} */
    const area = h("textarea", { value: part.body, rows, oninput });
    return area;
  }

  #sendBack() {
    const words = "What to change";
    const reason = h("input", { class: "grow", placeholder: words, ariaLabel: words });
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#answer({ allowed: false, reason: reason.value.trim() });
    };
    return h("form", { class: "row deny", onsubmit }, reason, h("button", {}, "Send back"));
  }

  /**
   * @template {object} Part
   * @param {Part} part
   * @param {Partial<Part>} changed
   */
  #change(part, changed) {
    Object.assign(part, changed);
    saveDraft(this.#run, { review: this.#edits });
  }

  async #showContext() {
    try {
      const draft = await call("pulls.draft", {
        run: this.#run,
        params: { ...this.#params, verdict: "comment" },
      });
      fill(this.#heading, "Draft review of ", link(draft.url, `#${this.#params.number}: ${draft.title}`));
      for (const [index, slot] of this.#excerpts.entries()) fill(slot, diffView(draft.excerpts[index]));
      for (const input of this.#verdicts) input.disabled = !draft.verdicts.includes(input.value);
      const outdated = `It has new commits. This review is posted on ${draft.commit.slice(0, 7)}, which was read.`;
      fill(this.#remark, note("warning", outdated)).hidden = !draft.is_outdated;
    } catch (error) {
      fill(this.#remark, errorNote(error)).hidden = false;
    }
  }

  /** The edits are checked first: a refusal after the answer would go to the model, and take them with it. */
  async #submit() {
    const { verdict, body, comments: edits } = this.#edits;
    const comments = this.#params.comments?.flatMap((comment, index) =>
      edits[index].removed ? [] : { ...comment, body: edits[index].body },
    );
    const params = { ...this.#params, verdict, body, ...(comments && { comments }) };
    this.#post.disabled = this.#problem.hidden = true;
    try {
      await call("pulls.draft", { run: this.#run, params });
      this.#answer({ allowed: true, params });
    } catch (error) {
      fill(this.#problem, errorNote(error)).hidden = false;
    }
    this.#post.disabled = false;
  }
}
