import { IssueRow } from "../issues/row.js";
import { call } from "../runtime/bridge.js";
import { loadGitHubFSConfig, settings } from "../runtime/settings.js";
import { Outcome } from "../setup/outcome.js";
import { Component } from "../ui/component.js";
import { button, iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";

/** @import { Issue } from "../issues/row.js" */
/** @import { TabloopAgent } from "./tabloop-agent.js" */

/** The saved repository's open issues. It is a pane of a <tabloop-agent>, whose runs do the work. */
export class IssuesPanel extends Component {
  /** By address. @type {Map<string, IssueRow>} */
  #rows = new Map();
  /** Rows that came from a pasted address, which no filter hides. @type {Set<IssueRow>} */
  #pasted = new Set();
  /** @type {IssueRow[]} */
  #listed = [];
  /** Whether `#listed` is every open issue, so that filtering it needs no request. */
  #complete = false;
  /** Each label that was seen, and whether it filters. @type {Map<string, boolean>} */
  #labels = new Map();
  #shownConfig = "";
  #outcome = new Outcome();
  #filters = h("div", { class: "row wrap grow", role: "group", ariaLabel: "Filter by label" });
  #list = h("div", { onchange: () => this.#drawSelection() });
  #nothing = h("p", { class: "empty", hidden: true });
  #selection = h("div", { class: "row wrap selection", hidden: true });

  constructor() {
    super(import.meta.resolve("./issues-panel.css"));
    const header = h(
      "div",
      { class: "row filters" },
      this.#filters,
      iconButton("loop", "Refresh", () => this.#load()),
    );
    const body = h("div", { class: "issues" }, this.#outcome.element, this.#list, this.#nothing);
    fill(this.root, header, body, this.#selection);
  }

  get #agent() {
    return /** @type {TabloopAgent} */ (/** @type {ShadowRoot} */ (this.getRootNode()).host);
  }

  connectedCallback() {
    this.listen(this.#agent, "run-changed", () => {
      for (const row of this.#rows.values()) row.draw();
    });
    this.listen(this.#agent, "run-news", ({ detail: { id, issue } }) => {
      for (const row of this.#shown) {
        if (row.issue.run === id || row.issue.number === issue) row.followRun();
      }
    });
    this.listen(settings, "change", () => this.#followSettings());
    this.listen(window, "online", () => this.#load());
    this.listen(window, "beforeunload", (event) => {
      if ([...this.#rows.values()].some((row) => row.isWorking)) event.preventDefault();
    });
    this.#followSettings();
  }

  /**
   * Starts on an issue whose address was pasted. It plans first, so nothing is implemented unasked.
   *
   * @param {IssueRow["place"]} place
   * @param {Issue} issue
   */
  take(place, issue) {
    const row = this.#rowFor(place, issue);
    this.#pasted.add(row);
    this.#draw();
    this.emit("issue-taken");
    row.begin();
  }

  #followSettings() {
    const config = JSON.stringify(loadGitHubFSConfig());
    if (config === this.#shownConfig) return;
    this.#shownConfig = config;
    this.#listed = [];
    this.#labels.clear();
    for (const [url, row] of this.#rows) if (!row.inUse && !this.#pasted.has(row)) this.#rows.delete(url);
    for (const row of this.#rows.values()) row.draw();
    this.#draw();
    this.#load();
  }

  get #chosenLabels() {
    return [...this.#labels].filter(([, chosen]) => chosen).map(([label]) => label);
  }

  async #load() {
    const [config, labels] = [this.#shownConfig, this.#complete ? [] : this.#chosenLabels];
    for (const row of this.#pasted) this.#relink(row);
    for (const row of this.#rows.values()) row.refreshPlan();
    if (!loadGitHubFSConfig()) return;
    this.#nothing.hidden = true;
    await this.#outcome.of("Loading the issues…", async () => {
      const { place, issues, complete } = await call("issues.listed", { labels });
      if (config !== this.#shownConfig) return;
      this.#complete = complete && labels.length === 0;
      this.#listed = issues.map((/** @type {Issue} */ issue) => this.#rowFor(place, issue));
      for (const label of this.#listed.flatMap((row) => row.issue.labels)) {
        this.#labels.set(label, this.#labels.get(label) ?? false);
      }
      this.#draw();
      return complete
        ? null
        : h("p", { class: "hint" }, `The newest ${issues.length}. Paste an older one's address as the goal.`);
    });
  }

  /** A pasted issue's new work starts from the branch that is saved now. @param {IssueRow} row */
  async #relink(row) {
    const found = await call("issues.linked", { text: row.issue.url }).catch(() => null);
    if (found) this.#rowFor(found.place, found.issue);
    else row.refresh();
  }

  /**
   * @param {IssueRow["place"]} place
   * @param {Issue} issue
   */
  #rowFor(place, issue) {
    const row = this.#rows.get(issue.url) ?? new IssueRow(place, issue, this.#agent);
    row.place = place;
    row.update(issue);
    this.#rows.set(issue.url, row);
    return row;
  }

  get #shown() {
    const matching = this.#listed.filter(({ issue }) =>
      this.#chosenLabels.every((label) => issue.labels.includes(label)),
    );
    return [
      ...new Set([...this.#pasted, ...matching, ...[...this.#rows.values()].filter((row) => row.inUse)]),
    ];
  }

  #draw() {
    fill(this.#filters, ...[...this.#labels.keys()].sort().map((label) => this.#filter(label)));
    this.#drawRows();
  }

  #drawRows() {
    // Rows that stay are left in place: one that is put back loses the focus, and so what is typed next.
    const [list, rows] = [this.#list, this.#shown.map((row) => /** @type {Element} */ (row.element))];
    for (const row of [...list.children]) if (!rows.includes(row)) row.remove();
    for (const [index, row] of rows.entries()) {
      if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
    }
    this.#nothing.hidden = this.#list.childElementCount > 0;
    const none = this.#chosenLabels.length > 0 ? "No open issue has all of these labels." : "No open issues.";
    this.#nothing.textContent = loadGitHubFSConfig() ? none : "Connect a repository to see its issues.";
    this.#drawSelection();
  }

  /** @param {string} label */
  #filter(label) {
    const toggle = button(
      label,
      () => {
        this.#labels.set(label, !this.#labels.get(label));
        toggle.ariaPressed = String(this.#labels.get(label));
        this.#drawRows();
        if (!this.#complete) this.#load();
      },
      { class: "small" },
    );
    toggle.ariaPressed = String(this.#labels.get(label));
    return toggle;
  }

  #drawSelection() {
    const rows = this.#shown.filter((row) => row.checkbox.checked);
    const startAll = (/** @type {"plan" | "implement"} */ step) => () =>
      this.#agent.withModel(() => {
        for (const row of rows) {
          row.checkbox.checked = false;
          row.work(step);
        }
        rows[0].element.focus();
        this.#drawSelection();
      });
    fill(
      this.#selection,
      h("span", { class: "grow" }, `${rows.length} selected`),
      button("Plan selected", startAll("plan")),
      button("Implement selected", startAll("implement"), { class: "primary" }),
    ).hidden = rows.length === 0;
  }
}

customElements.define("issues-panel", IssuesPanel);
