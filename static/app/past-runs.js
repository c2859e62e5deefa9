import { forgetDraft } from "../run/drafts.js";
import { PHASES, runTitle } from "../run/labels.js";
import { lookAgainLater } from "../run/landing.js";
import { call } from "../runtime/bridge.js";
import { button, confirmAction, errorNote, iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { ago, plural } from "../ui/format.js";
import { icon } from "../ui/icons.js";

/** @import { Status } from '../api/events.js' */
/** @typedef {{id: string, goal: string, title: string | null, committing: boolean, status: Status, updated: number, staged: number}} Summary */

const PAGE_RUNS = 50;

/** The list of stored runs, and the reminder of those with uncommitted changes. */
export class PastRuns {
  #list = h("ul");
  #remark = h("div");
  elements = [this.#remark, this.#list];
  reminder = h("div", { class: "row reminder", hidden: true });
  /** @type {Summary[]} */
  #runs = [];
  #shown = PAGE_RUNS;
  #drawn = "";
  #current = "";
  /** The runs whose commit is being looked into, or was until it could no longer land. @type {Set<string>} */
  #recovering = new Set();
  #onDeleted;

  /** @param {(id: string) => void} onDeleted */
  constructor(onDeleted) {
    this.#onDeleted = onDeleted;
  }

  /** @param {string} current The id of the run on screen. */
  async refresh(current = this.#current) {
    this.#current = current;
    try {
      this.#runs = await call("runs.past");
      fill(
        this.#remark,
        this.#runs.length === 0 && h("p", { class: "muted small" }, "Your runs will be listed here."),
      );
      this.#draw();
      for (const run of this.#runs) this.#recover(run);
    } catch (error) {
      fill(this.#remark, errorNote(error));
    }
  }

  /** Finds out whether a commit landed after its tab had gone. The run on screen does so itself. @param {Summary} run */
  async #recover({ id, committing, status, updated }) {
    const key = `${id} ${updated}`;
    if (!committing || status === "running" || id === this.#current || this.#recovering.has(key)) return;
    this.#recovering.add(key);
    // A failure, such as a missing token, shows when the run is opened.
    await call("runs.recover", { id }).catch(() => {});
    await this.refresh();
    lookAgainLater(updated, () => {
      this.#recovering.delete(key);
      this.refresh();
    });
  }

  #draw() {
    const runs = this.#runs.slice(0, this.#shown);
    const state = JSON.stringify([this.#current, this.#runs, runs.map((run) => ago(run.updated))]);
    if (state === this.#drawn) return;
    this.#drawn = state;
    const focused = this.#list.querySelector(":focus")?.closest("li")?.dataset.id;
    const more = () => {
      this.#shown += PAGE_RUNS;
      this.#draw();
    };
    const older =
      this.#runs.length > runs.length && h("li", {}, button("Show older runs", more, { class: "quiet" }));
    const items = runs.map((run) => this.#item(run));
    fill(this.#list, items, older);
    items
      .find((item) => item.dataset.id === focused)
      ?.querySelector("a")
      ?.focus();
    this.#remind();
  }

  /** @param {Summary} run */
  #item(run) {
    const [mark, tone, status] = PHASES[run.status];
    const goal = runTitle(run);
    const uncommitted = run.staged > 0 && h("span", { class: "warning" }, ` · ${run.staged} uncommitted`);
    const open = h(
      "a",
      {
        class: "row grow",
        href: address(run.id),
        title: goal,
        "aria-current": run.id === this.#current || undefined,
      },
      h("span", { class: `mark ${tone}` }, icon(mark, status)),
      h(
        "span",
        { class: "grow" },
        h("span", { class: "truncate" }, goal),
        h("span", { class: "muted small truncate" }, ago(run.updated), uncommitted),
      ),
    );
    return h(
      "li",
      { class: "row run", "data-id": run.id },
      open,
      run.status !== "running" && iconButton("trash", `Delete: ${goal}`, () => this.#delete(run)),
    );
  }

  #remind() {
    const waiting = this.#runs.filter(
      (run) => run.staged > 0 && run.id !== this.#current && run.status !== "running",
    );
    this.reminder.hidden = waiting.length === 0;
    if (waiting.length === 0) return;
    const who = waiting.length === 1 ? "An earlier run has" : `${waiting.length} earlier runs have`;
    const text = h(
      "p",
      { class: "grow small" },
      h("strong", {}, `${who} uncommitted changes.`),
      h("span", { class: "why" }, " Only this browser has them, and it may erase them."),
    );
    fill(
      this.reminder,
      icon("alert"),
      text,
      h("a", { class: "button small", href: address(waiting[0].id) }, "Review"),
    );
  }

  /** @param {Summary} run */
  async #delete(run) {
    const { id, staged } = run;
    const lost = staged > 0 ? `, with its uncommitted changes to ${plural(staged, "file")}` : "";
    const text = `“${runTitle(run)}” will be deleted${lost}. Its commits stay.`;
    if (!(await confirmAction(document.body, { title: "Delete this run?", text, action: "Delete" }))) return;
    try {
      await call("runs.delete", { id });
      forgetDraft(id);
      this.#onDeleted(id);
      await this.refresh();
    } catch (error) {
      fill(this.#remark, errorNote(error));
    }
  }
}

/** @param {string} id */
export function address(id) {
  return `#${new URLSearchParams({ run: id })}`;
}
