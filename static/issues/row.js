import { approvalCard } from "../run/approval.js";
import { loadPreferences } from "../run/preferences.js";
import { call } from "../runtime/bridge.js";
import { button, confirmAction, errorNote, field, note } from "../ui/controls.js";
import { fill, h, link } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { markdown } from "../ui/markdown.js";
import { reviewOf } from "./review.js";

/**
 * @typedef {object} Issue
 * @property {number} number
 * @property {string} title
 * @property {string} url
 * @property {string[]} labels
 * @property {keyof typeof STATUS} status
 * @property {string | null} pr_url
 * @property {string | null} session_id
 *
 * @typedef {{output: string, error: string | null, pr_url: string | null, metadata: Record<string, any>}} Result
 */

/** Each status, with its words and its tone. */
const STATUS = {
  new: ["New", ""],
  planned: ["Planned", ""],
  review: ["Needs your review", "warning"],
  pull_request: ["Pull request", "success"],
  answered: ["Answered", "success"],
  failed: ["Failed", "danger"],
};

const DOING = {
  plan: "Planning",
  implement: "Implementing",
  review: "Loading the changes",
  publish: "Opening the pull request",
  fix_until_green: "Waiting for CI",
};

/** One issue: where it stands, what can be done next, and the work in progress. */
export class IssueRow {
  checkbox = h("input", { type: "checkbox" });
  #heading = h("div", { class: "grow" });
  #badge = h("span", { role: "status" });
  #progress = h("p", { class: "muted small truncate" });
  #questions = h("div", { class: "stack" });
  #problem = h("div");
  #result = h("div", { class: "stack" });
  #buttons = h("div", { class: "row wrap" });
  #plan = h("textarea", { class: "plan", rows: 8 });
  #postedPlan = "";
  /** @type {{label: string, stop: AbortController, queued?: boolean} | undefined} */
  #task;
  /** @type {string | null} */
  #run = null;
  #place;
  #showRun;

  /**
   * @param {object} place
   * @param {Issue} issue
   * @param {(id: string) => void} showRun
   */
  constructor(place, issue, showRun) {
    this.#place = place;
    this.issue = issue;
    this.#showRun = showRun;
    this.checkbox.ariaLabel = `Select issue ${issue.number}`;
    const top = h("div", { class: "row top" }, this.checkbox, this.#heading, this.#badge);
    const below = [this.#progress, this.#questions, this.#problem, this.#result, this.#buttons];
    const properties = { class: "issue", role: "group", ariaLabel: `Issue ${issue.number}`, tabIndex: -1 };
    this.element = h("div", properties, top, h("div", { class: "stack below" }, below));
    this.update(issue);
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
    const labels = issue.labels.map((label) => h("span", { class: "badge label" }, label));
    fill(
      this.#heading,
      link(issue.url, issue.title),
      h("span", { class: "muted" }, `#${issue.number}`),
      labels,
    );
    this.#draw();
  }

  /** Does what comes next, short of anything that a person should look at first. */
  begin() {
    if (this.issue.status === "review") this.#do(() => this.#step("review"));
    else if (this.issue.status === "planned") this.#editPlan();
    else if (!this.issue.pr_url) this.plan();
  }

  plan() {
    return this.#do(async () => {
      await this.#savePlan();
      await this.#step("plan");
    });
  }

  implement() {
    return this.#do(async () => {
      await this.#savePlan();
      await this.#step("implement");
    });
  }

  #draw() {
    const task = this.#task;
    const [words, tone] = STATUS[this.issue.status];
    const asking = this.#questions.childElementCount > 0;
    const doing = asking ? "Needs your approval" : task?.queued ? "Queued" : task?.label;
    this.#badge.className = `badge row ${asking ? "warning" : task ? "" : tone}`;
    fill(this.#badge, task && !task.queued && !asking && icon("spinner"), doing ?? words);
    this.#result.inert = Boolean(task);
    // The button that had the focus is about to go.
    if (this.#buttons.matches(":focus-within")) this.element.focus({ preventScroll: true });
    const run = this.#run ?? this.issue.session_id;
    const small = (/** @type {string} */ label, /** @type {() => unknown} */ action) =>
      button(label, action, { class: "small" });
    fill(
      this.#buttons,
      Object.entries(task ? { Stop: () => task.stop.abort() } : this.#actions()).map((entry) =>
        small(...entry),
      ),
      run && small(task ? "Watch" : "Show the run", () => this.#watch(run)),
      this.issue.pr_url && link(this.issue.pr_url, "View the pull request"),
    );
  }

  /** @returns {Record<string, () => unknown>} */
  #actions() {
    const { status, pr_url } = this.issue;
    const implement = () => this.implement();
    if (status === "review") {
      if (!this.#result.firstChild) return { "Review the changes": () => this.begin() };
      return { "Open pull request": () => this.#publish(), Discard: () => this.#discard() };
    }
    if (pr_url)
      return {
        "Fix until green": () => this.#do(() => this.#step("fix_until_green")),
        "Take up new comments": implement,
      };
    if (this.#result.contains(this.#plan))
      return { Implement: implement, "Save plan": () => this.#do(() => this.#savePlan()) };
    if (status === "planned") return { Implement: implement, "Edit the plan": () => this.#editPlan() };
    return { Plan: () => this.plan(), Implement: implement };
  }

  /** The run's changes can be edited there, so a diff that is shown here would go stale. @param {string} run */
  #watch(run) {
    if (this.issue.status === "review") fill(this.#result);
    this.#draw();
    this.#showRun(run);
  }

  /** @param {() => Promise<unknown>} action */
  async #do(action) {
    if (this.#task) return;
    this.#task = { label: "Working", stop: new AbortController() };
    fill(this.#problem);
    this.#draw();
    try {
      await action();
    } catch (error) {
      const stopped = Object(error).kind === "cancelled";
      fill(
        this.#problem,
        stopped ? note("info", "Stopped. What was done so far is kept.") : errorNote(error),
      );
    }
    fill(this.#progress);
    fill(this.#questions);
    const issue = await this.#ask("issues.status").catch(() => this.issue);
    this.#task = undefined;
    this.update(issue);
  }

  /**
   * @param {string} operation
   * @param {object} [params]
   * @param {import("../runtime/bridge.js").CallOptions} [options]
   */
  #ask(operation, params, options) {
    return call(operation, { place: this.#place, number: this.issue.number, ...params }, options);
  }

  /** @param {keyof typeof DOING} step */
  async #step(step) {
    const task = Object.assign(this.#task ?? {}, { label: DOING[step] });
    this.#draw();
    /** @param {{text?: string, run?: string, queued?: boolean}} news */
    const onEvent = ({ text, run = this.#run ?? undefined, queued }) => {
      if (text) return void fill(this.#progress, text);
      this.#run = run ?? null;
      Object.assign(task, { queued });
      this.#draw();
    };
    const options = {
      onEvent,
      callbacks: { approve: this.#approve.bind(this) },
      signal: this.#task?.stop.signal,
    };
    /** @type {Result} */
    const result = await this.#ask("issues.work", { step, max_cost: loadPreferences().maxCost }, options);
    const { status, changes } = result.metadata;
    if (status === "failed" || status === "claimed") throw new Error(result.error ?? result.output);
    if (status === "review") fill(this.#result, reviewOf(result.output, changes));
    else if (step === "plan" && status !== "answered") await this.#loadPlan(result.output);
    else
      fill(
        this.#result,
        step === "fix_until_green"
          ? note("success", "No check fails. The pull request is ready for review.")
          : markdown(result.output),
      );
    return result;
  }

  /** @param {{name: string, params: Record<string, unknown>}} toolCall */
  async #approve(toolCall) {
    const { promise, resolve } = Promise.withResolvers();
    const card = this.#questions.appendChild(approvalCard(toolCall, resolve));
    this.#draw();
    const answer = await promise;
    card.remove();
    this.#draw();
    return answer;
  }

  #editPlan() {
    return this.#do(() => this.#loadPlan(""));
  }

  /** @param {string} otherwise What to show if there is no plan, as for a question. */
  async #loadPlan(otherwise) {
    const plan = await this.#ask("issues.current_plan");
    if (!this.#planIsEdited) {
      this.#plan.value = plan ?? "";
      this.#postedPlan = this.#plan.value;
    }
    fill(
      this.#result,
      plan
        ? field("Plan", this.#plan, "It is a comment on the issue. Edit it as you like.")
        : markdown(otherwise),
    );
  }

  async #savePlan() {
    if (!this.#planIsEdited) return;
    await this.#ask("issues.save_plan", { text: this.#plan.value });
    this.#postedPlan = this.#plan.value;
  }

  #publish() {
    return this.#do(async () => {
      const { pr_url } = await this.#step("publish");
      this.update(await this.#ask("issues.status"));
      // Where the token may not open one, the link is to the page on which a person can.
      if (pr_url && !pr_url.includes("/compare/")) await this.#step("fix_until_green");
    });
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
