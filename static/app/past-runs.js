import { PHASES, placeName, repositoryKey, runTitle } from "../run/labels.js";
import { call } from "../runtime/bridge.js";
import { button, errorNote, iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { ago, plural } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { NEEDS } from "./attention.js";
import { address } from "./stored-runs.js";

/** @import { Attention } from './attention.js' */
/** @import { StoredRuns, Summary } from './stored-runs.js' */
/** @typedef {{excerpts: Map<string, string>, stopper: AbortController, isOver: boolean, failure?: unknown}} Search */

/** How many of a repository's runs are shown at first, if it shares the list; and how many more at a time. */
const [FIRST_RUNS, PAGE_RUNS] = [8, 50];
const TYPING_MILLISECONDS = 200;
const COPIES = { fork: "Fork", import: "Imported" };

/** The list of stored runs by repository, its search, and the reminder of runs with uncommitted changes. */
export class PastRuns {
  #field = h("input", { type: "search", placeholder: "Search runs", ariaLabel: "Search runs", hidden: true });
  #remark = h("div", { role: "status" });
  #list = h("div", { class: "groups" });
  elements = [this.#field, this.#remark, this.#list];
  reminder = h("div", { class: "row reminder", hidden: true });
  /** By repository, how many runs were asked for. @type {Map<string, number>} */
  #shown = new Map();
  /** @type {Search | undefined} */
  #search;
  #drawn = "";
  #redraw = 0;
  #runs;
  #attention;
  #manage;

  /**
   * @param {StoredRuns} runs
   * @param {Attention} attention
   * @param {(run: Summary) => void} manage Offers to rename or delete it.
   */
  constructor(runs, attention, manage) {
    this.#runs = runs;
    this.#attention = attention;
    this.#manage = manage;
    attention.addEventListener("change", () => this.#draw());
    this.#field.addEventListener("input", () => this.#startSearch());
    this.#field.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing) this.#list.querySelector("a")?.click();
      if (event.key === "Escape" && this.#field.value) event.stopPropagation(); // It only empties the field.
    });
  }

  /** Titles are matched here, at once. Python adds the runs in which the words were said. */
  async #startSearch() {
    this.#search?.stopper.abort();
    const query = this.#field.value.trim();
    /** @type {Search} */
    const search = { excerpts: new Map(), stopper: new AbortController(), isOver: false };
    const { signal } = search.stopper;
    this.#search = query ? search : undefined;
    this.#draw();
    await new Promise((resolve) => setTimeout(resolve, TYPING_MILLISECONDS));
    if (!query || signal.aborted) return;
    const onEvent = (/** @type {[string, string]} */ [id, excerpt]) => {
      search.excerpts.set(id, excerpt);
      this.#redraw ||= setTimeout(() => this.#draw(), TYPING_MILLISECONDS);
    };
    search.failure = await call("past.search", { query }, { onEvent, signal }).catch((error) => error);
    search.isOver = true;
    this.#draw();
  }

  get #matching() {
    const [all, search] = [this.#runs.all ?? [], this.#search];
    if (!search) return all;
    const words = this.#field.value.toLowerCase().split(/\s+/);
    return all.filter((run) => {
      const title = `${runTitle(run)} ${run.place?.repo ? placeName(run.place) : ""}`.toLowerCase();
      return search.excerpts.has(run.id) || words.every((word) => title.includes(word));
    });
  }

  #draw() {
    this.#redraw = 0;
    const matching = this.#matching;
    this.#field.hidden = !this.#runs.all?.length && !this.#field.value;
    this.#drawRemark(matching.length);
    this.#remind();
    const byPlace = Map.groupBy(matching, (run) => repositoryKey(run.place ?? {}));
    const names = [...byPlace.values()].map(([{ place }]) => (place ? placeName(place) : "No repository"));
    const groups = [...byPlace].map(([key, runs], index) => {
      const count = this.#shown.get(key) ?? (byPlace.size > 1 ? FIRST_RUNS : PAGE_RUNS);
      const shown = runs.filter(
        (run, at) =>
          at < count ||
          run.id === this.#runs.current ||
          run.status === "running" ||
          this.#attention.needOf(run),
      );
      const name = names[index];
      // The same name on two servers.
      const server = names.indexOf(name) !== names.lastIndexOf(name) && URL.parse(key)?.host;
      const heading = server ? `${name} · ${server}` : name;
      return {
        key,
        heading,
        count,
        older: runs.length - shown.length,
        rows: shown.map((run) => this.#row(run)),
      };
    });
    const state = JSON.stringify(groups);
    if (state === this.#drawn) return;
    this.#drawn = state;
    this.#keepingFocus(() =>
      fill(
        this.#list,
        groups.flatMap(({ key, heading, count, older, rows }) => [
          h("h2", { class: "muted small truncate", title: heading }, heading),
          h(
            "ul",
            { ariaLabel: heading },
            rows.map((row) => this.#item(row)),
          ),
          older > 0 && this.#olderButton(key, count, older),
        ]),
      ),
    );
  }

  /** @param {number} count How many runs match. */
  #drawRemark(count) {
    const [search, { all }] = [this.#search, this.#runs];
    const failure = this.#runs.failure ?? search?.failure;
    let text = all?.length === 0 ? "Your runs will be listed here." : "";
    if (search) text = search.isOver ? `${count > 0 ? plural(count, "run") : "No run"} found.` : "Searching…";
    if (failure) fill(this.#remark, errorNote(failure));
    else if (text !== this.#remark.textContent)
      fill(this.#remark, text && h("p", { class: "muted small" }, text));
  }

  /** All that is drawn of a run. @param {Summary} run */
  #row(run) {
    const need = this.#attention.needOf(run);
    const { id, origin, staged } = run;
    return {
      id,
      staged,
      title: runTitle(run),
      mark: need ? NEEDS[need] : PHASES[run.status],
      need,
      when: [origin && COPIES[origin.how], ago(run.updated)].filter(Boolean).join(" · "),
      quote: this.#search?.excerpts.get(id) || (origin?.how === "fork" && origin.first_message),
      isCurrent: id === this.#runs.current,
    };
  }

  /**
   * @param {{id: string, staged: number, title: string, mark: (typeof PHASES)["new"], need?: string, when: string, quote: string | false, isCurrent: boolean}} row
   */
  #item({ id, staged, title, mark: [mark, tone, status], need, when, quote, isCurrent }) {
    const open = h(
      "a",
      { class: "row grow", href: address(id), title, "aria-current": isCurrent || undefined, "data-key": id },
      h("span", { class: `mark ${tone}` }, icon(mark, need ? undefined : status)),
      h(
        "span",
        { class: "grow" },
        h("span", { class: "truncate" }, title),
        need && h("strong", { class: `small truncate ${tone}` }, status),
        quote && h("span", { class: "muted small quote" }, quote),
        h(
          "span",
          { class: "muted small" },
          when,
          staged > 0 && [" · ", h("span", { class: "warning count" }, `${staged} uncommitted`)],
        ),
      ),
    );
    const more = iconButton("more", `Rename or delete: ${title}`, () => {
      const run = this.#runs.all?.find((each) => each.id === id);
      if (run) this.#manage(run);
    });
    more.dataset.key = `more ${id}`;
    return h("li", { class: "row run" }, open, more);
  }

  /**
   * @param {string} key
   * @param {number} count
   * @param {number} older
   */
  #olderButton(key, count, older) {
    const show = () => {
      const before = new Set([...this.#list.querySelectorAll("a")].map((link) => link.hash));
      this.#shown.set(key, count + PAGE_RUNS);
      this.#draw();
      [...this.#list.querySelectorAll("a")].find((link) => !before.has(link.hash))?.focus();
    };
    const element = button(`Show older runs (${older})`, show, { class: "quiet small muted" });
    element.dataset.key = `older ${key}`;
    return element;
  }

  /** @param {() => void} redraw */
  #keepingFocus(redraw) {
    const key = this.#list.querySelector(":focus")?.getAttribute("data-key");
    redraw();
    if (key) this.focus(key);
  }

  /** @param {string} key A run's id, or "more " and the id for its button. */
  focus(key) {
    const found = this.#list.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (found instanceof HTMLElement) found.focus({ preventScroll: true });
  }

  #remind() {
    const { all = [], current } = this.#runs;
    // Whoever rewinds a run leaves its changes behind on purpose. The latest fork comes last, and counts.
    const forkedAt = new Map(all.toReversed().map((run) => [run.origin?.run, run.started]));
    const waiting = all.filter(
      ({ id, staged, status, updated }) =>
        staged > 0 && id !== current && status !== "running" && updated > (forkedAt.get(id) ?? 0),
    );
    this.reminder.hidden = waiting.length === 0;
    this.reminder.classList.toggle("over-a-run", Boolean(current));
    const state = `${waiting.length} ${waiting[0]?.id}`;
    if (waiting.length === 0 || state === this.reminder.dataset.state) return;
    this.reminder.dataset.state = state;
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
}
