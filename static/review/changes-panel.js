import { AgentLoopGitHub, HANDLE } from "../api/agent.js";
import { TabloopError } from "../runtime/errors.js";
import { button, confirmAction, errorNote, iconButton, note } from "../ui/controls.js";
import { download, fill, h } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { Slices } from "../ui/slices.js";
import { CommitForm } from "./commit-form.js";
import { conflictCard } from "./conflict.js";
import { lineCounts } from "./diff.js";
import { editFile } from "./edit-dialog.js";
import { fileChange } from "./file-change.js";

/** @import { Change } from '../api/agent.js' */
/** @import { Session } from '../run/session.js' */
/** @import { ConflictedFile } from './conflict.js' */

/** Past this many lines in all, files start folded. */
const OPEN_LINES = 1500;
const PAGE_FILES = 100;

/** Reviews one run's staged changes: diffs, edits, conflicts, and the ways to commit. */
export class ChangesPanel {
  /** @type {Change[]} */
  changes = [];
  #summary = h("div", { class: "row panel-header" });
  #conflicts = h("div", { class: "stack conflicts" });
  #files = h("div", { class: "stack" });
  #more = button("Show more files", () => this.#drawFiles(this.#shown + PAGE_FILES));
  #problem = h("div", { class: "panel-problem" });
  #form = new CommitForm((message, branch) => this.#commit(message, branch));
  #empty = noChanges();
  #body = h(
    "div",
    { class: "panel-body stack", tabIndex: -1 },
    this.#empty,
    this.#conflicts,
    this.#files,
    this.#more,
  );
  element = h("div", { class: "changes" }, this.#summary, this.#body, this.#problem, this.#form.element);
  /** @type {Map<string, {change: Change, element: HTMLElement}>} Kept while they are the same, folds and all. */
  #drawn = new Map();
  /** @type {Slices<() => void>} */
  #slices = new Slices((draw) => draw());
  #shown = PAGE_FILES;
  /** @type {'idle' | 'loading' | 'stale'} */
  #loading = "idle";
  #session;
  #agent;
  #onChange;

  /**
   * @param {Session} session
   * @param {() => void} onChange Called when `changes` has been read again.
   */
  constructor(session, onChange) {
    if (!(session.agent instanceof AgentLoopGitHub)) throw new TypeError("Only AgentLoopGitHub has changes.");
    this.#session = session;
    this.#agent = session.agent;
    this.#onChange = onChange;
    this.#agent.watch(({ type }) => ["tool_result", "commit", "notice"].includes(type) && this.refresh());
    session.addEventListener("change", () => this.#follow());
    this.#draw();
    if (this.#agent.log.length > 0) this.refresh();
  }

  /** However often it is called, one request is in flight, and the last one sees the latest state. */
  async refresh() {
    const idle = this.#loading === "idle";
    this.#loading = "stale";
    if (!idle) return;
    while (this.#loading === "stale") {
      this.#loading = "loading";
      await this.#load().catch((error) => this.#loadFailed(error));
    }
    this.#loading = "idle";
  }

  /** @param {{path: string, data: Uint8Array}[]} files */
  write(files) {
    return this.#agent[HANDLE].call("review.write", { files });
  }

  async #load() {
    const changes = await this.#agent.changes();
    if (changes.length > 0) {
      this.#form.show(await this.#agent[HANDLE].call("review.target"), this.#session.activity.start?.place);
    }
    this.changes = changes;
    this.#problem.querySelector(".load-failure")?.remove();
    this.#draw();
    this.#onChange();
  }

  /** @param {unknown} error */
  #loadFailed(error) {
    const retry = button("Try again", () => this.refresh());
    fill(this.#problem, h("div", { class: "load-failure stack" }, errorNote(error), retry));
    this.#empty.hidden = true;
  }

  #follow() {
    const { driving, phase, problem } = this.#session;
    this.#form.locked = driving || phase === "elsewhere";
    if (isConflict(problem) && !this.#conflicts.firstChild) this.#showConflicts();
  }

  #draw() {
    const { changes } = this;
    const total = (/** @type {'added' | 'removed'} */ key) =>
      changes.reduce((sum, each) => sum + each[key], 0);
    fill(
      this.#summary,
      h("h2", {}, `${plural(changes.length, "file")} changed`),
      lineCounts(total("added"), total("removed")),
      h("span", { class: "grow" }),
      iconButton("download", "Download patch", () => this.#try(() => this.#downloadPatch())),
      iconButton("trash", "Discard all changes", () => this.#discard()),
    );
    this.#empty.hidden = changes.length > 0;
    this.#summary.hidden = this.#form.element.hidden = changes.length === 0;
    if (changes.length === 0) this.#form.element.reset();
    this.#drawFiles(this.#shown);
  }

  /** @param {number} count */
  #drawFiles(count) {
    this.#shown = count;
    this.#more.hidden = this.changes.length <= count;
    const wanted = new Map(this.changes.slice(0, count).map((change) => [change.path, change]));
    for (const [path, { change, element }] of this.#drawn) {
      const now = wanted.get(path);
      if (now?.diff === change.diff && now.status === change.status) continue;
      element.remove();
      this.#drawn.delete(path);
    }
    this.#slices.clear();
    let lines = 0;
    [...wanted.values()].forEach((change, index) => {
      const open = lines < OPEN_LINES;
      lines += Math.min(change.added + change.removed + 10, 200);
      if (!this.#drawn.has(change.path)) this.#slices.push(() => this.#drawFile(change, index, open));
    });
  }

  /**
   * @param {Change} change
   * @param {number} index
   * @param {boolean} open
   */
  #drawFile(change, index, open) {
    const { path } = change;
    const edit = async () => {
      const data = await this.#agent[HANDLE].call("review.read", { path });
      await editFile(this.element, { path, data }, (edited) => this.write([{ path, data: edited }]));
    };
    const element = fileChange(change, open, {
      edit: () => this.#try(edit),
      discard: () => this.#discard(path),
    });
    this.#drawn.set(path, { change, element });
    this.#files.insertBefore(element, this.#files.children[index] ?? null);
  }

  /** @param {string} [path] */
  async #discard(path) {
    const text = `The changes to ${path ?? plural(this.changes.length, "file")} will be lost.`;
    if (!(await confirmAction(this.element, { title: "Discard changes?", text, action: "Discard" }))) return;
    await this.#try(() => this.#agent.discard(path));
    fill(this.#conflicts);
    this.#body.focus();
  }

  async #downloadPatch() {
    download(`tabloop-${this.#agent.id}.patch`, await this.#agent.patch());
  }

  /**
   * @param {string} message
   * @param {string} [branch]
   */
  async #commit(message, branch) {
    fill(this.#conflicts);
    await this.#try(() =>
      branch ? this.#agent.openPullRequest(message, branch) : this.#agent.commit(message),
    );
    await this.refresh();
  }

  async #showConflicts() {
    const text =
      "Someone else changed the same lines, so nothing was committed. Settle each file, then commit again.";
    fill(this.#conflicts, Object.assign(note("warning", text), { role: "alert" }));
    /** @type {ConflictedFile[]} */
    const files = await this.#agent[HANDLE].call("review.conflicts");
    this.#conflicts.append(...files.map((file) => this.#conflictCard(file)));
    this.#body.scrollTop = 0;
  }

  /** @param {ConflictedFile} file */
  #conflictCard(file) {
    const settle = async (/** @type {Uint8Array | null} */ data) => {
      this.#session.problem = undefined;
      await this.#agent.resolve(file.path, data);
      card.remove();
      if (!this.#conflicts.querySelector(".conflict")) fill(this.#conflicts);
      this.#body.focus();
    };
    const hint = "Keep what you want of each part between <<<<<<< and >>>>>>>, and remove the marker lines.";
    const saveCombined = async (/** @type {Uint8Array} */ data) => {
      if (/^(<{7} mine|>{7} theirs)/m.test(new TextDecoder().decode(data))) throw new Error(hint);
      await settle(data);
    };
    const card = conflictCard(file, {
      keep: (data) => this.#try(() => settle(data)),
      combine: (data) => editFile(this.element, { path: file.path, data, hint }, saveCombined),
    });
    return card;
  }

  /** @param {() => Promise<unknown>} action */
  async #try(action) {
    fill(this.#problem);
    try {
      await action();
    } catch (error) {
      if (isConflict(error)) await this.#showConflicts();
      else fill(this.#problem, errorNote(error));
    }
  }
}

export function noChanges() {
  const text = "What the agent changes waits here until you commit it.";
  return h(
    "div",
    { class: "empty" },
    icon("diff"),
    h("strong", {}, "No uncommitted changes"),
    h("p", {}, text),
  );
}

/** @param {unknown} error */
function isConflict(error) {
  return error instanceof TabloopError && error.kind === "conflict";
}
