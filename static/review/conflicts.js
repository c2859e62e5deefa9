import { button, note } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { conflictCard } from "./conflict.js";
import { editFile, MARKERS_HINT } from "./edit-dialog.js";

/** @import { AgentLoopGitHub } from "../api/agent.js" */
/** @import { ConflictedFile } from "./conflict.js" */
/** @typedef {{name: string, dispute: string, clear: string, finish: () => Promise<unknown>, cancel: () => Promise<void>}} Waiting */

/** What holds up a run's commit, undo or update. Python is asked each time, so cards never go stale. */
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
    const waiting = this.#waiting;
    this.#hasSettled &&= staged && !waiting;
    const state = JSON.stringify([waiting?.clear, this.#hasSettled, files.map(({ path, id }) => [path, id])]);
    if (state === this.#drawn) return;
    this.#drawn = state;
    const hadFocus = this.element.matches(":focus-within");
    const heading = waiting
      ? this.#waitingNote(waiting, files.length > 0)
      : this.#commitNote(files.length > 0);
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

  /** Whether an undo or an update waits here. It is finished or cancelled before anything is committed. */
  get holdsCommits() {
    return Boolean(this.#waiting);
  }

  /** @returns {Waiting | undefined} */
  get #waiting() {
    const agent = this.#agent;
    const { undoing, updating } = agent;
    if (updating) {
      return {
        name: "update",
        dispute:
          "The base changed the same lines as the pull request, so it is not updated yet. “Theirs” is the base.",
        clear: "Nothing is in the way of the update now.",
        finish: () => agent.updateFromBase(),
        cancel: () => agent.cancelUpdate(),
      };
    }
    if (!undoing) return undefined;
    const short = undoing.slice(0, 7);
    return {
      name: "undo",
      dispute: `Later commits changed the same lines as ${short}, so it is not undone yet. “Mine” is the undo.`,
      clear: `Nothing is in the way of undoing ${short} now.`,
      finish: () => agent.revert(undoing),
      cancel: () => agent.cancelUndo(),
    };
  }

  /**
   * @param {Waiting} waiting
   * @param {boolean} unsettled
   */
  #waitingNote({ name, dispute, clear, finish, cancel }, unsettled) {
    const choices = h(
      "div",
      { class: "row wrap" },
      !unsettled && button(`Finish the ${name}`, () => this.#attempt(finish), { class: "primary" }),
      button(`Cancel the ${name}`, () => this.#attempt(cancel)),
    );
    return h("div", { class: "stack" }, unsettled ? warning(dispute) : note("info", clear), choices);
  }

  /** @param {ConflictedFile} file */
  #card(file) {
    const { path, id } = file;
    const settled = async (/** @type {Promise<void>} */ settling) => {
      await settling;
      this.#hasSettled = true;
    };
    const resolve = async (/** @type {Uint8Array} */ data) => {
      await settled(this.#agent.resolve(path, data, id));
      this.#attempt(async () => {});
    };
    return conflictCard(
      file,
      {
        keep: (side) => this.#attempt(() => settled(this.#agent.settle(path, side))),
        combine: (data) =>
          editFile(
            /** @type {ShadowRoot} */ (this.element.getRootNode()),
            { path, data, hint: MARKERS_HINT },
            resolve,
          ),
      },
      this.#agent.updating ? "base" : "branch",
    );
  }
}

/** @param {string} text */
function warning(text) {
  return Object.assign(note("warning", text), { role: "alert" });
}
