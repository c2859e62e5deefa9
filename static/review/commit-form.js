import { loadDraft, saveDraft } from "../run/drafts.js";
import { commitsAutomatically, setCommitsAutomatically } from "../run/preferences.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** @import { CommitTarget } from "../api/agent.js" */

/** The message, the choice between the branch and a pull request, and the button. */
export class CommitForm {
  #message = h("textarea", {
    rows: 2,
    required: true,
    ariaLabel: "Commit message",
    placeholder: "Commit message",
  });
  #direct = h("input", { type: "radio", name: "to", defaultChecked: true });
  #propose = h("input", { type: "radio", name: "to" });
  #branch = h("input", {
    class: "grow",
    required: true,
    pattern: "\\s*\\S+\\s*",
    title: "A branch's name, without spaces",
    spellcheck: false,
    ariaLabel: "New branch",
  });
  #automatic = h("input", { type: "checkbox" });
  #automaticRow = h(
    "label",
    { class: "row small muted" },
    this.#automatic,
    "Commit automatically in this repository",
  );
  #directLabel = h("span", { class: "target" });
  #proposeLabel = h("span");
  #choices = h(
    "div",
    { class: "choices", role: "radiogroup", ariaLabel: "Where to commit" },
    h("label", { class: "row" }, this.#direct, this.#directLabel),
    h(
      "div",
      { class: "row wrap" },
      h("label", { class: "row" }, this.#propose, this.#proposeLabel),
      this.#branch,
    ),
  );
  #submit = h("button", { class: "primary" });
  #busy = false;
  /** Stands for the changes and the branch on show. */
  reviewId = "";
  /** As it was when the button went down. The same click may focus the window, which updates the form.
   * @type {string | undefined}
   */
  #pressedOn;
  #run;
  element = h(
    "form",
    { class: "commit-form stack", onchange: () => this.#draw(), oninput: () => this.#keep() },
    this.#message,
    this.#choices,
    h("div", { class: "row wrap" }, h("div", { class: "grow" }, this.#automaticRow), this.#submit),
  );

  /**
   * @param {string} run The id under which what is typed is kept.
   * @param {(message: string, reviewed: string, newBranch?: string) => Promise<unknown>} commit
   */
  constructor(run, commit) {
    this.#run = run;
    const { message, branch, propose = false } = loadDraft(run).commit ?? {};
    if (message !== undefined) this.#message.value = message;
    if (branch !== undefined) this.#branch.value = branch;
    this.#propose.checked = propose;
    this.#direct.checked = !propose;
    this.#submit.onpointerdown = () => {
      this.#pressedOn = this.reviewId;
    };
    this.element.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (this.#busy) return;
      this.#busy = true;
      this.#draw();
      const branch = this.#propose.checked ? this.#branch.value.trim() : undefined;
      await commit(this.#message.value, this.#pressedOn ?? this.reviewId, branch);
      this.forgetPress();
      this.#busy = false;
      this.#draw();
    });
  }

  /**
   * Suggestions go in as default values, so they never replace what the user has typed.
   *
   * @param {CommitTarget} target
   * @param {import('../runtime/settings.js').RepositoryConfig} home Where the run began.
   */
  show({ repository, branch, can_push, pull_requests, automatic, new_branch, message, review_id }, home) {
    this.reviewId = review_id;
    // Setting one, even to what it was, moves the caret.
    if (this.#message.defaultValue !== message) this.#message.defaultValue = message;
    this.#branch.defaultValue ||= new_branch;
    this.#choices.hidden = !pull_requests;
    this.#direct.disabled = !can_push;
    this.#propose.checked ||= !can_push;
    this.#automatic.checked = commitsAutomatically(home);
    // Where it cannot be switched on, it can still be switched off.
    this.#automaticRow.hidden = !automatic && !this.#automatic.checked;
    this.#automatic.onchange = () => {
      setCommitsAutomatically(home, this.#automatic.checked);
      this.#automaticRow.hidden = !automatic;
    };
    fill(
      this.#directLabel,
      "Commit to ",
      h("code", {}, branch),
      ` in ${repository}`,
      !can_push && " (you have no write access)",
    );
    fill(this.#proposeLabel, can_push ? "New branch and pull request" : "Pull request from your fork");
    this.#draw();
  }

  forgetPress() {
    this.#pressedOn = undefined;
  }

  /** Forgets what was typed: the changes that it was for are gone. */
  clear() {
    this.element.reset();
    saveDraft(this.#run, { commit: undefined });
  }

  /** @param {boolean} locked The agent is still working. */
  set locked(locked) {
    this.#submit.disabled = locked;
    this.#submit.title = locked ? "The agent is still working. Let it finish, or stop it." : "";
  }

  #keep() {
    const typed = (/** @type {HTMLInputElement | HTMLTextAreaElement} */ { value, defaultValue }) =>
      value === defaultValue ? undefined : value;
    const commit = {
      message: typed(this.#message),
      branch: typed(this.#branch),
      propose: this.#propose.checked,
    };
    saveDraft(this.#run, { commit });
  }

  #draw() {
    const proposing = this.#propose.checked;
    this.#branch.hidden = this.#branch.disabled = !proposing;
    const mark = icon(this.#busy ? "spinner" : proposing ? "pull" : "commit");
    fill(this.#submit, mark, proposing ? "Open pull request" : "Commit");
  }
}
