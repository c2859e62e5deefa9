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
  #branch = h("input", { class: "grow", required: true, spellcheck: false, ariaLabel: "New branch" });
  #automatic = h("input", { type: "checkbox" });
  #directLabel = h("span", { class: "truncate" });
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
  element = h(
    "form",
    { class: "commit-form stack", onchange: () => this.#draw() },
    this.#message,
    this.#choices,
    h(
      "div",
      { class: "row wrap" },
      h(
        "label",
        { class: "row grow small muted" },
        this.#automatic,
        "Commit automatically in this repository",
      ),
      this.#submit,
    ),
  );

  /** @param {(message: string, newBranch?: string) => Promise<unknown>} commit */
  constructor(commit) {
    this.element.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (this.#busy) return;
      this.#busy = true;
      this.#draw();
      await commit(this.#message.value, this.#propose.checked ? this.#branch.value.trim() : undefined);
      this.#busy = false;
      this.#draw();
    });
  }

  /**
   * Suggestions go in as default values, so they never replace what the user has typed.
   *
   * @param {CommitTarget} target
   * @param {Record<string, string>} place
   */
  show({ branch, can_push, pull_requests, new_branch, message }, place) {
    // Setting one, even to what it was, moves the caret.
    if (this.#message.defaultValue !== message) this.#message.defaultValue = message;
    this.#branch.defaultValue ||= new_branch;
    this.#choices.hidden = !pull_requests;
    this.#direct.disabled = !can_push;
    this.#propose.checked ||= !can_push;
    this.#automatic.disabled = !can_push;
    this.#automatic.checked = commitsAutomatically(place);
    this.#automatic.onchange = () => setCommitsAutomatically(place, this.#automatic.checked);
    fill(this.#directLabel, "Commit to ", h("code", {}, branch), !can_push && " (you have no write access)");
    fill(this.#proposeLabel, can_push ? "New branch and pull request" : "Pull request from your fork");
    this.#draw();
  }

  /** @param {boolean} locked The agent is still working. */
  set locked(locked) {
    this.#submit.disabled = locked;
    this.#submit.title = locked ? "The agent is still working. Let it finish, or stop it." : "";
  }

  #draw() {
    const proposing = this.#propose.checked;
    this.#branch.hidden = this.#branch.disabled = !proposing;
    const mark = icon(this.#busy ? "spinner" : proposing ? "pull" : "commit");
    fill(this.#submit, mark, proposing ? "Open pull request" : "Commit");
  }
}
