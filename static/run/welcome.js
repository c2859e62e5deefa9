import { loadGitHubFSConfig, MODEL, readSetting, WORKSPACE } from "../runtime/settings.js";
import { button } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { placeName } from "./labels.js";
import { commitsAutomatically, setCommitsAutomatically } from "./preferences.js";

/** @typedef {HTMLElement & {save(): Promise<boolean>}} ModelForm */

/** The screen before a run: where the agent will work, the key it needs, and the demo. */
export class Welcome {
  #place = h("p", { class: "muted lead" });
  #form = /** @type {ModelForm} */ (document.createElement("model-form"));
  #setUp;
  #demo;
  #connect;
  #review = button("Review before committing", () => setCommitsAutomatically(savedPlace(), false));

  /** @param {{playDemo: () => void, chooseRepository: () => void}} actions */
  constructor({ playDemo, chooseRepository }) {
    this.#form.setAttribute("compact", "");
    this.#setUp = h(
      "div",
      { class: "card stack" },
      h("div", { class: "row" }, icon("key"), h("h3", {}, "Give it a model")),
      this.#form,
    );
    this.#demo = choice(
      "play",
      "Watch the scripted demo",
      "No key needed. Prepared replies drive the real tools.",
      playDemo,
    );
    this.#connect = choice(
      "repository",
      "Connect a repository",
      "Work on your own code on GitHub or Gitea.",
      chooseRepository,
    );
    const content = [
      h("div", {}, h("h2", {}, "What should the agent do?"), this.#place),
      this.#review,
      this.#setUp,
      h("div", { class: "offers" }, this.#demo, this.#connect),
    ];
    this.element = h("div", { class: "welcome" }, h("div", { class: "column stack" }, content));
    this.showSettings();
  }

  showSettings() {
    const config = loadGitHubFSConfig();
    this.#setUp.hidden = hasModel();
    this.#connect.hidden = Boolean(config);
    this.#demo.hidden = hasModel() && Boolean(config);
    if (!hasModel()) import("../components/model-form.js");
    const place = config ? h("strong", {}, placeName(config)) : "a sample project in this browser";
    const automatic = commitsAutomatically(savedPlace());
    const then = automatic ? ", and commits without your review." : ", and you review what it changed.";
    const hint = config && " To work on an issue, paste its address.";
    fill(this.#place, "It reads, edits and tests ", place, then, hint);
    this.#review.hidden = !automatic;
  }

  /** Saves a key that is pasted but not saved yet. Without one, the key field gets the focus. */
  async saveKey() {
    await import("../components/model-form.js");
    const saved = await this.#form.save();
    if (!saved) this.#form.focus();
    return saved;
  }
}

function savedPlace() {
  return loadGitHubFSConfig() ?? WORKSPACE;
}

export function hasModel() {
  return Boolean(readSetting(MODEL));
}

/**
 * @param {import('../ui/icons.js').IconName} mark
 * @param {string} title
 * @param {string} text
 * @param {() => void} action
 */
function choice(mark, title, text, action) {
  const words = h("span", { class: "grow" }, h("strong", {}, title), h("span", { class: "hint" }, text));
  return fill(button("", action, { class: "offer" }), icon(mark), words);
}
