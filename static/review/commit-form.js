import { loadDraft, saveDraft } from "../run/drafts.js";
import { placeName } from "../run/labels.js";
import { commitsAutomatically, setCommitsAutomatically } from "../run/preferences.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** @import { AgentLoopGitHub, CommitTarget } from "../api/agent.js" */

/**
 * @typedef {object} Choice What the user asked for.
 * @property {boolean} propose A new branch and a pull request, and not where the run commits by itself.
 * @property {string} message
 * @property {string} reviewed The review id when the button was pressed.
 * @property {string} [branch] Only if the user typed one.
 * @property {boolean} fix Go on with Fix until green.
 */

/** The title and the body, the choice between the branch and a pull request, and the button. */
export class CommitForm {
  #title = h("input", {
    class: "title",
    required: true,
    ariaLabel: "Commit message",
    placeholder: "Commit message",
    oninput: () => this.#nameBranch(),
    // Enter would commit before the rest of the form has been looked at.
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      this.#body.focus();
    },
  });
  #body = h("textarea", { rows: 4, ariaLabel: "Description", placeholder: "Description (optional)" });
  #direct = h("input", { type: "radio", name: "to" });
  #propose = h("input", { type: "radio", name: "to" });
  /** The user's choice, and the branch that the run was on. After a merge it is on another, so they choose again.
   * @type {{propose: boolean, on?: string} | undefined}
   */
  #chosen;
  #branch = h("input", {
    class: "grow",
    pattern: "\\s*\\S+\\s*",
    title: "A branch's name, without spaces. A suggested one that is taken gets a number.",
    placeholder: "Named after the title",
    spellcheck: false,
    ariaLabel: "New branch",
  });
  #automatic = h("input", { type: "checkbox" });
  #automaticRow = option(this.#automatic, "Commit automatically in this repository");
  #fix = h("input", { type: "checkbox", defaultChecked: true });
  #fixRow = option(this.#fix, "Then fix until green, without review");
  #directLabel = h("span", { class: "target" });
  #proposeLabel = h("span");
  #choices = h(
    "div",
    {
      class: "choices",
      role: "radiogroup",
      ariaLabel: "Where to commit",
      oninput: () => {
        this.#chosen = { propose: this.#propose.checked, on: this.#shown?.branch };
      },
    },
    h("label", { class: "row" }, this.#direct, this.#directLabel),
    h(
      "div",
      { class: "row wrap" },
      h("label", { class: "row" }, this.#propose, this.#proposeLabel),
      this.#branch,
    ),
  );
  /** Where a run with a target commits. It has no choice. */
  #destination = h("p", { class: "target" });
  #submit = h("button", { class: "primary" });
  #busy = false;
  /** @type {CommitTarget | undefined} */
  #shown;
  /** As it was when the button went down. The same click may focus the window, which updates the form.
   * @type {string | undefined}
   */
  #pressedOn;
  #agent;
  #commit;
  element = h(
    "form",
    { class: "commit-form stack", onchange: () => this.#draw(), oninput: () => this.#keep() },
    this.#title,
    this.#body,
    this.#choices,
    this.#destination,
    h(
      "div",
      { class: "row wrap" },
      h("div", { class: "grow" }, this.#automaticRow, this.#fixRow),
      this.#submit,
    ),
  );

  /**
   * @param {AgentLoopGitHub} agent
   * @param {(choice: Choice) => Promise<unknown>} commit
   */
  constructor(agent, commit) {
    this.#agent = agent;
    this.#commit = commit;
    const { message, branch, propose, on } = loadDraft(agent.id).commit ?? {};
    if (message !== undefined) [this.#title.value, this.#body.value] = titleAndBody(message);
    if (branch !== undefined) this.#branch.value = branch;
    if (propose !== undefined) this.#chosen = { propose, on };
    this.#submit.onpointerdown = () => {
      this.#pressedOn = this.reviewId;
    };
    this.element.addEventListener("submit", (event) => {
      event.preventDefault();
      this.submit({
        propose: this.#propose.checked,
        message: this.#message,
        reviewed: this.#pressedOn ?? this.reviewId,
        branch: typed(this.#branch)?.trim() || undefined,
        fix: !this.#fixRow.hidden && this.#fix.checked,
      });
    });
  }

  /** @param {Choice} choice */
  async submit(choice) {
    if (this.#busy) return;
    this.#busy = true;
    this.#draw();
    await this.#commit(choice);
    this.forgetPress();
    this.#busy = false;
    this.#draw();
  }

  /** Stands for the changes and the branch on show. */
  get reviewId() {
    return this.#shown?.review_id ?? "";
  }

  get #message() {
    return `${this.#title.value}\n\n${this.#body.value}`;
  }

  /**
   * @param {CommitTarget} shown
   * @param {import('../runtime/settings.js').RepositoryConfig} home Where the run began.
   */
  show(shown, home) {
    this.#shown = shown;
    const { repository, branch, can_push, pull_requests, automatic, target, pull } = shown;
    const [title, body] = titleAndBody(shown.message);
    suggest(this.#title, title);
    suggest(this.#body, body);
    this.#nameBranch();
    this.#choices.hidden = !pull_requests || Boolean(target);
    this.#direct.disabled = !can_push;
    const chosen = (this.#chosen?.on ?? branch) === branch ? this.#chosen?.propose : undefined;
    this.#propose.checked = !this.#choices.hidden && (!can_push || (chosen ?? shown.propose));
    this.#direct.checked = !this.#propose.checked;
    this.#automatic.checked = commitsAutomatically(home);
    // Where it cannot be switched on, it can still be switched off.
    this.#automaticRow.hidden = Boolean(target) || (!automatic && !this.#automatic.checked);
    this.#automatic.onchange = () => {
      setCommitsAutomatically(home, this.#automatic.checked);
      this.#automaticRow.hidden = !automatic;
    };
    this.#fixRow.hidden = !target || Boolean(pull);
    fill(
      this.#directLabel,
      pull ? `Commit to pull request #${pull}, on ` : "Commit to ",
      h("code", {}, branch),
      ` in ${repository}`,
      !can_push && " (you have no write access)",
    );
    fill(this.#proposeLabel, shown.forks ? "Pull request from your fork" : "New branch and pull request");
    fill(
      this.#destination,
      target && [
        "From ",
        h("code", {}, target.branch),
        " into ",
        h("code", {}, target.base),
        ` in ${placeName(home)}`,
      ],
    ).hidden = !target;
    this.#draw();
  }

  focus() {
    this.#title.focus({ preventScroll: true });
    this.element.scrollIntoView({ block: "nearest" });
  }

  forgetPress() {
    this.#pressedOn = undefined;
  }

  /** Forgets what was typed: the changes that it was for are gone. */
  clear() {
    this.element.reset();
    this.#chosen = undefined;
    saveDraft(this.#agent.id, { commit: undefined });
  }

  /** @param {boolean} locked The agent is still working. */
  set locked(locked) {
    this.#submit.disabled = locked;
    this.#submit.title = locked ? "The agent is still working. Let it finish, or stop it." : "";
  }

  /** Suggests the branch that Python would make of the title. */
  async #nameBranch() {
    const title = typed(this.#title);
    const target = title ? await this.#agent.commitTarget(title).catch(() => undefined) : this.#shown;
    if (title === typed(this.#title)) suggest(this.#branch, target?.new_branch ?? "");
  }

  #keep() {
    const edited = (typed(this.#title) ?? typed(this.#body)) !== undefined;
    const message = edited ? this.#message : undefined;
    saveDraft(this.#agent.id, { commit: { message, branch: typed(this.#branch), ...this.#chosen } });
  }

  #draw() {
    const { target, pull } = this.#shown ?? {};
    this.#branch.hidden = this.#branch.disabled = !this.#propose.checked;
    const opens = this.#propose.checked || (target && !pull);
    const label = opens ? "Open pull request" : pull ? `Commit to pull request #${pull}` : "Commit";
    fill(this.#submit, icon(this.#busy ? "spinner" : opens ? "pull" : "commit"), label);
  }
}

/**
 * @param {HTMLInputElement} checkbox
 * @param {string} label
 */
function option(checkbox, label) {
  return h("label", { class: "row small muted" }, checkbox, label);
}

/** @param {string} message */
function titleAndBody(message) {
  const [title, ...rest] = message.split("\n");
  return [title, rest.join("\n").replace(/^\n/, "")];
}

/**
 * A suggestion goes in as the default value, so it never replaces what the user has typed.
 *
 * @param {HTMLInputElement | HTMLTextAreaElement} field
 * @param {string} text
 */
function suggest(field, text) {
  // Setting it, even to what it was, moves the caret.
  if (field.defaultValue !== text) field.defaultValue = text;
}

/** @param {HTMLInputElement | HTMLTextAreaElement} field */
function typed({ value, defaultValue }) {
  return value === defaultValue ? undefined : value;
}
