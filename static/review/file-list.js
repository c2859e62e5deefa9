import { loadDraft, saveDraft } from "../run/drafts.js";
import { button } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { Slices } from "../ui/slices.js";
import { PAGE_LINES } from "./diff.js";
import { fileChange } from "./file-change.js";

/** @import { Change } from "../api/agent.js" */
/** @typedef {{edit: (path: string) => void, discard: (path: string) => void}} Actions */

/** Past this many lines in all, files start folded. */
const OPEN_LINES = 1500;
const PAGE_FILES = 100;

/** The changed files, a page at a time. One that has not changed again stays as the user left it. */
export class FileList {
  /** How far the review has come. A file that changes again counts as not viewed. */
  progress = h("span", { class: "muted small truncate" });
  #files = h("div", { class: "files stack" });
  #more = button("Show more files", () => this.show(this.#changes, this.#shown + PAGE_FILES));
  elements = [this.#files, this.#more];
  /** @type {Change[]} */
  #changes = [];
  /** @type {Map<string, {change: Change, element: HTMLElement}>} */
  #drawn = new Map();
  #slices = new Slices();
  #shown = PAGE_FILES;
  #actions;
  #run;
  /** By path, the id of the change that was viewed. */
  #viewed;

  /**
   * @param {string} run The id under which the ticks are kept.
   * @param {Actions} actions
   */
  constructor(run, actions) {
    this.#run = run;
    this.#actions = actions;
    this.#viewed = new Map(Object.entries(loadDraft(run).viewed ?? {}));
  }

  /** Forgets the ticks: the changes that they were for are gone. */
  clear() {
    this.#viewed.clear();
    saveDraft(this.#run, { viewed: undefined });
  }

  /** @param {Change[]} changes In the order of their paths. */
  show(changes, count = this.#shown) {
    [this.#changes, this.#shown] = [changes, count];
    this.#more.hidden = changes.length <= count;
    const wanted = new Map(changes.slice(0, count).map((change) => [change.path, change]));
    for (const [path, { change, element }] of this.#drawn) {
      const now = wanted.get(path);
      if (now?.id === change.id && now.moved_from === change.moved_from) continue;
      element.remove();
      this.#drawn.delete(path);
    }
    this.#count();
    this.#slices.clear();
    let lines = 0;
    for (const [index, change] of changes.slice(0, count).entries()) {
      const open = lines < OPEN_LINES;
      lines += Math.min(change.added + change.removed + 10, PAGE_LINES);
      if (!this.#drawn.has(change.path)) this.#slices.push(() => this.#draw(change, index, open));
    }
  }

  /** @param {Change} change */
  #isViewed(change) {
    return this.#viewed.get(change.path) === change.id;
  }

  /**
   * @param {Change} change
   * @param {boolean} viewed
   */
  #setViewed(change, viewed) {
    if (viewed) this.#viewed.set(change.path, change.id);
    else this.#viewed.delete(change.path);
    saveDraft(this.#run, { viewed: Object.fromEntries(this.#viewed) });
    this.#count();
  }

  #count() {
    const viewed = this.#changes.filter((change) => this.#isViewed(change)).length;
    this.progress.textContent = viewed > 0 ? `${viewed} of ${this.#changes.length} viewed` : "";
  }

  /**
   * @param {Change} change
   * @param {number} index
   * @param {boolean} open
   */
  #draw(change, index, open) {
    const { edit, discard } = this.#actions;
    const { path } = change;
    const element = fileChange(change, open, {
      edit: () => edit(path),
      discard: () => discard(path),
      viewed: this.#isViewed(change),
      setViewed: (viewed) => this.#setViewed(change, viewed),
    });
    this.#drawn.set(path, { change, element });
    this.#files.insertBefore(element, this.#files.children[index] ?? null);
  }
}
