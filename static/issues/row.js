import { loadPreferences } from "../run/preferences.js";
import { call } from "../runtime/bridge.js";
import { button, confirmAction, errorNote, field, note } from "../ui/controls.js";
import { fill, h, link } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { accountOf, contentOf } from "./result.js";
import { Task } from "./task.js";

/**
 * @typedef {object} Issue
 * @property {number} number
 * @property {string} title
 * @property {string} url
 * @property {string[]} labels
 * @property {string} status
 * @property {string | null} pr_url
 * @property {string | null} session_id
 */

/** @type {Record<string, Task["status"]>} */
const STATUS = {
  new: { words: "New" },
  planned: { words: "Planned" },
  review: { words: "Needs your review", tone: "warning" },
  pull_request: { words: "Pull request", tone: "success" },
  answered: { words: "Answered", tone: "success" },
  failed: { words: "Failed", tone: "danger" },
};

/** One issue: where it stands, and what can be done next. */
export class IssueRow {
  checkbox = h("input", { type: "checkbox" });
  #heading = h("div", { class: "grow" });
  #badge = h("span", { role: "status" });
  #activity = h("div", { class: "stack" });
  #result = h("div", { class: "stack" });
  #buttons = h("div", { class: "row wrap" });
  #plan = h("textarea", { class: "plan", rows: 8 });
  #postedPlan = "";
  /** @type {Task | undefined} */
  #task;
  /** @type {string | undefined} */
  #lastRun;
  #place;
  #emit;

  /**
   * @param {object} place
   * @param {Issue} issue
   * @param {(type: string, detail?: object) => void} emit
   */
  constructor(place, issue, emit) {
    this.#place = place;
    this.issue = issue;
    this.#emit = emit;
    this.checkbox.ariaLabel = `Select issue ${issue.number}`;
    this.element = h(
      "div",
      { class: "issue", role: "group", ariaLabel: `Issue ${issue.number}`, tabIndex: -1 },
      h("div", { class: "row top" }, this.checkbox, this.#heading, this.#badge),
      h("div", { class: "stack below" }, this.#result, this.#activity, this.#buttons),
    );
  }

  /** Whether dropping the row would drop work or typing. */
  get inUse() {
    return Boolean(this.#task) || this.#planIsEdited;
  }

  get #planIsEdited() {
    return this.#plan.value !== this.#postedPlan;
  }

  /** @param {Issue} issue */
  update(issue) {
    this.issue = issue;
    const number = h("span", { class: "muted" }, `#${issue.number}`);
    const labels = issue.labels.map((label) => h("span", { class: "badge label" }, label));
    fill(this.#heading, link(issue.url, issue.title), number, labels);
    this.#draw();
  }

  /** Does what comes next, short of anything that a person should look at first. */
  begin() {
    if (this.issue.status === "review") this.work("review");
    else if (this.issue.status === "planned") this.#do(() => this.#savePlan().then(() => this.#showPlan()));
    else if (!this.issue.pr_url) this.work("plan");
  }

  /** @param {"plan" | "implement" | "review" | "publish" | "fix_until_green"} step */
  work(step) {
    return this.#do(async (task) => {
      await this.#savePlan();
      const params = { step, max_cost: loadPreferences().maxCost };
      /** @type {import("./result.js").Result} */
      const result = await this.#ask("issues.work", params, task.callOptions);
      if (["failed", "claimed"].includes(result.metadata.status))
        throw new Error(result.error ?? result.output);
      const planned = step === "plan" && (await this.#showPlan());
      if (!planned) fill(this.#result, contentOf(result));
      return accountOf(result);
    });
  }

  /** @param {(task: Task) => Promise<unknown>} action It may give an element, to stay in the task's place. */
  async #do(action) {
    if (this.#task) return;
    const task = new Task(() => this.#draw());
    this.#task = task;
    fill(this.#activity, task.elements);
    this.#draw();
    const ending = await action(task).catch((error) =>
      error.kind === "cancelled" ? note("info", "Stopped. What was done so far is kept.") : errorNote(error),
    );
    fill(this.#activity, ending instanceof Element && ending);
    const issue = await this.#ask("issues.status").catch(() => this.issue);
    this.#lastRun = task.run ?? this.#lastRun;
    this.#task = undefined;
    this.update(issue);
    this.#emit("runs-changed");
  }

  /**
   * @param {string} operation
   * @param {object} [params]
   * @param {import("../runtime/bridge.js").CallOptions} [options]
   */
  #ask(operation, params, options) {
    return call(operation, { place: this.#place, number: this.issue.number, ...params }, options);
  }

  #draw() {
    const task = this.#task;
    const { words, tone = "", moving } = task?.status ?? STATUS[this.issue.status];
    fill(this.#badge, moving && icon("spinner"), words).className = `badge row ${tone}`;
    this.#result.inert = Boolean(task);

    const actions = task ? { Stop: () => task.stop() } : this.#actions();
    const run = task ? task.run : (this.issue.session_id ?? this.#lastRun);
    if (run) Object.assign(actions, { [task ? "Watch" : "Show the run"]: () => this.#watch(run) });
    // The button that has the focus is about to go.
    if (this.#buttons.matches(":focus-within")) this.element.focus({ preventScroll: true });
    fill(
      this.#buttons,
      Object.entries(actions).map(([label, action]) => button(label, action, { class: "small" })),
      this.issue.pr_url && link(this.issue.pr_url, "View the pull request"),
    );
  }

  /** @returns {Record<string, () => unknown>} */
  #actions() {
    const { status, pr_url } = this.issue;
    const implement = () => this.work("implement");
    if (status === "review") {
      const diffIsShown = this.#result.querySelector(".review");
      if (!diffIsShown) return { "Review the changes": () => this.begin() };
      return { "Open pull request": () => this.work("publish"), Discard: () => this.#discard() };
    }
    if (pr_url)
      return { "Fix until green": () => this.work("fix_until_green"), "Take up comments": implement };
    if (this.#result.contains(this.#plan)) {
      return { Implement: implement, "Save plan": () => this.#do(() => this.#savePlan()) };
    }
    if (status === "planned") return { Implement: implement, "Edit the plan": () => this.begin() };
    return { Plan: () => this.work("plan"), Implement: implement };
  }

  /** The run's changes can be edited there, so a diff shown here would go stale. @param {string} run */
  #watch(run) {
    this.#result.querySelector(".review")?.remove();
    this.#draw();
    this.#emit("run-selected", { id: run });
  }

  /** False if there is no plan, as for a question. */
  async #showPlan() {
    const plan = await this.#ask("issues.current_plan");
    if (!plan) return false;
    this.#plan.value = plan;
    this.#postedPlan = this.#plan.value;
    fill(this.#result, field("Plan", this.#plan, "It is a comment on the issue. Edit it as you like."));
    return true;
  }

  async #savePlan() {
    if (!this.#planIsEdited) return;
    await this.#ask("issues.save_plan", { text: this.#plan.value });
    this.#postedPlan = this.#plan.value;
  }

  async #discard() {
    const text = `The agent's changes for #${this.issue.number} will be lost.`;
    if (!(await confirmAction(this.element, { title: "Discard changes?", text, action: "Discard" }))) return;
    await this.#do(async () => {
      await this.#ask("issues.discard");
      fill(this.#result);
    });
  }
}
