import { note } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { conflictCard } from "./conflict.js";
import { editFile } from "./edit-dialog.js";

/** @import { AgentLoopGitHub } from "../api/agent.js" */
/** @import { ConflictedFile } from "./conflict.js" */

const CAUSE = "Someone else changed the same lines, so nothing was committed.";
const HINT = "Keep what you want of each part between <<<<<<< and >>>>>>>, and remove the marker lines.";

/** The files of a run's last conflict, each until it is settled. */
export class Conflicts {
  element = h("div", { class: "stack", tabIndex: -1 });
  #agent;
  #attempt;

  /**
   * @param {AgentLoopGitHub} agent
   * @param {(action: () => Promise<unknown>) => void} attempt Shows a failure.
   */
  constructor(agent, attempt) {
    this.#agent = agent;
    this.#attempt = attempt;
  }

  async show() {
    const files = await this.#agent.conflicts();
    const warning = note("warning", `${CAUSE} Settle each file, then commit again.`);
    fill(this.element, Object.assign(warning, { role: "alert" }), ...files.map((file) => this.#card(file)));
    this.element.focus();
  }

  clear() {
    fill(this.element);
  }

  /** @param {ConflictedFile} file */
  #card(file) {
    const settle = async (/** @type {Uint8Array | null} */ data) => {
      await this.#agent.resolve(file.path, data);
      card.remove();
      if (!this.element.querySelector(".conflict")) {
        fill(this.element, note("success", "All settled. Check the changes below, then commit."));
      }
      this.element.focus();
    };
    const saveCombined = async (/** @type {Uint8Array} */ data) => {
      if (/^(<{7} mine|>{7} theirs)/m.test(new TextDecoder().decode(data))) throw new Error(HINT);
      await settle(data);
    };
    const card = conflictCard(file, {
      keep: (data) => this.#attempt(() => settle(data)),
      combine: (data) =>
        editFile(
          /** @type {ShadowRoot} */ (card.getRootNode()),
          { path: file.path, data, hint: HINT },
          saveCombined,
        ),
    });
    return card;
  }
}
