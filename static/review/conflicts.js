import { button, note } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { conflictCard } from "./conflict.js";
import { editFile, MARKERS_HINT } from "./edit-dialog.js";

/** @import { AgentLoopGitHub } from "../api/agent.js" */
/** @import { ConflictedFile } from "./conflict.js" */

/** What keeps a run's commit, or its undo of one, from going in. Python is asked each time, so cards never go stale. */
export class Conflicts {
  element = h("div", { class: "stack", tabIndex: -1 });
  #agent;
  #attempt;
  #drawn = "";
  #hasSettled = false;

  /**
   * @param {AgentLoopGitHub} agent
   * @param {(action: () => Promise<unknown>) => Promise<unknown>} attempt Shows a failure, and reads the run again.
   */
  constructor(agent, attempt) {
    this.#agent = agent;
    this.#attempt = attempt;
  }

  /**
   * @param {ConflictedFile[]} files
   * @param {boolean} staged Whether anything is left to commit.
   */
  show(files, staged) {
    const { undoing } = this.#agent;
    this.#hasSettled &&= staged && !undoing;
    const state = JSON.stringify([undoing, this.#hasSettled, files.map(({ path, id }) => [path, id])]);
    if (state === this.#drawn) return;
    this.#drawn = state;
    const hadFocus = this.element.matches(":focus-within");
    const heading = undoing ? this.#undoNote(undoing, files.length > 0) : this.#commitNote(files.length > 0);
    fill(this.element, heading, ...files.map((file) => this.#card(file)));
    if (hadFocus) this.element.focus();
  }

  /** @param {boolean} unsettled */
  #commitNote(unsettled) {
    if (!unsettled)
      return this.#hasSettled && note("success", "All settled. Check the changes below, then commit.");
    return warning(
      "Someone else changed the same lines, so nothing was committed. Settle each file, then commit again.",
    );
  }

  /**
   * @param {string} sha
   * @param {boolean} unsettled
   */
  #undoNote(sha, unsettled) {
    const short = sha.slice(0, 7);
    const finish = () => this.#attempt(() => this.#agent.revert(sha));
    const choices = h(
      "div",
      { class: "row wrap" },
      !unsettled && button("Finish the undo", finish, { class: "primary" }),
      button("Cancel the undo", () => this.#attempt(() => this.#agent.cancelUndo())),
    );
    const text = unsettled
      ? warning(
          `Later commits changed the same lines as ${short}, so it is not undone yet. “Mine” is the undo.`,
        )
      : note("info", `Nothing is in the way of undoing ${short} now.`);
    return h("div", { class: "stack" }, text, choices);
  }

  /** @param {ConflictedFile} file */
  #card({ path, id, ...file }) {
    const settled = async (/** @type {Promise<void>} */ settling) => {
      await settling;
      this.#hasSettled = true;
    };
    const resolve = async (/** @type {Uint8Array} */ data) => {
      await settled(this.#agent.resolve(path, data, id));
      this.#attempt(async () => {});
    };
    return conflictCard(
      { path, id, ...file },
      {
        keep: (side) => this.#attempt(() => settled(this.#agent.settle(path, side))),
        combine: (data) =>
          editFile(
            /** @type {ShadowRoot} */ (this.element.getRootNode()),
            { path, data, hint: MARKERS_HINT },
            resolve,
          ),
      },
    );
  }
}

/** @param {string} text */
function warning(text) {
  return Object.assign(note("warning", text), { role: "alert" });
}
