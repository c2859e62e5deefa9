import { CI, LIMITS, placeName, repositoryKey } from "../run/labels.js";
import { loadPreferences } from "../run/preferences.js";
import { call } from "../runtime/bridge.js";
import { messageOf } from "../runtime/errors.js";
import { loadGitHubFSConfig } from "../runtime/settings.js";
import { button, confirmAction, errorNote, note } from "../ui/controls.js";
import { fill, h, link } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { PlanEditor } from "./plan-editor.js";
import { inTurn } from "./turns.js";

/** @import { TabloopAgent } from "../components/tabloop-agent.js" */
/** @import { Session } from "../run/session.js" */
/** @import { RepositoryConfig } from "../runtime/settings.js" */
/** @typedef {"plan" | "implement" | "resume"} Step */

/**
 * @typedef {object} Issue
 * @property {number} number
 * @property {string} title
 * @property {string} url
 * @property {string[]} labels
 * @property {keyof typeof STATUS} status
 * @property {string | null} pr_url
 * @property {string | null} run
 * @property {string | null} base
 * @property {keyof typeof CI | null} ci
 * @property {boolean} draft
 */

/** Each as a tone and a label. */
const STATUS = {
  new: ["", "New"],
  planned: ["", "Planned"],
  unfinished: ["warning", "Unfinished"],
  review: ["warning", "Needs your review"],
  pull_request: ["", "Pull request"],
  pushed: ["warning", "Pull request not open"],
  merged: ["success", "Merged"],
  closed: ["", "Pull request closed"],
  answered: ["success", "Answered"],
  failed: ["danger", "Failed"],
};

/** One issue: where it stands, and what can be done next. Its work is done by ordinary runs. */
export class IssueRow {
  checkbox = h("input", { type: "checkbox" });
  #heading = h("div", { class: "grow" });
  #badge = h("span", { role: "status" });
  #facts = h("p", { class: "muted small" });
  #remark = h("div");
  #buttons = h("div", { class: "row wrap" });
  /** @type {{stopper: AbortController, doing?: string} | undefined} The step in hand. It is queued until `doing`. */
  #work;
  #readings = 0;
  /** Why the forge may show something else by now. */
  #doubt = "";
  #drawn = "";
  #plan;
  #agent;

  /**
   * @param {RepositoryConfig} place
   * @param {Issue} issue
   * @param {TabloopAgent} agent
   */
  constructor(place, issue, agent) {
    this.place = place;
    this.issue = issue;
    this.#agent = agent;
    this.#plan = new PlanEditor(issue.url, this.#ask.bind(this));
    this.checkbox.ariaLabel = `Select issue ${issue.number}`;
    this.element = h(
      "div",
      { class: "issue", role: "group", ariaLabel: `Issue ${issue.number}`, tabIndex: -1 },
      h("div", { class: "row top" }, this.checkbox, this.#heading, this.#badge),
      h("div", { class: "stack below" }, this.#facts, this.#plan.element, this.#remark, this.#buttons),
    );
  }

  get isWorking() {
    return Boolean(this.#work);
  }

  /** Whether dropping the row would hide work or typing. */
  get inUse() {
    return this.isWorking || this.#plan.isEdited;
  }

  /** The issue's run that this tab drives, from here or from its conversation. */
  get #session() {
    return this.#agent.driven.find(
      ({ activity, home }) =>
        activity.start?.target?.issue === this.issue.number &&
        repositoryKey(home) === repositoryKey(this.place),
    );
  }

  /** @param {Issue} issue */
  update(issue) {
    this.#readings++;
    [this.issue, this.#doubt] = [issue, ""];
    this.draw();
  }

  /** Its run has moved on elsewhere, as in its conversation, so what the row said of the last step is old. */
  followRun() {
    if (this.#work) return;
    fill(this.#remark);
    this.refresh();
    this.refreshPlan();
  }

  /** Reads the issue again. If that fails, the row says that it may be out of date. */
  async refresh() {
    const reading = ++this.#readings;
    try {
      const issue = await this.#ask("issues.status");
      if (reading === this.#readings) this.update(issue);
    } catch (error) {
      if (reading === this.#readings) this.#showDoubt(error);
    }
  }

  /** @param {unknown} error */
  #showDoubt(error) {
    this.#doubt = `This may be out of date. ${messageOf(error)}`;
    this.draw();
  }

  /** Takes up what others have done to a plan that is on show. */
  refreshPlan() {
    if (this.#plan.isOpen && !this.#work)
      this.#plan.open().then(
        () => this.draw(),
        (error) => this.#showDoubt(error),
      );
  }

  /** Does what comes next, short of anything that a person should look at first. */
  begin() {
    const { status, run } = this.issue;
    if (status === "planned") this.#attempt(() => this.#plan.open());
    else if (status === "new" || status === "failed") this.#start("plan");
    else if (run) this.#agent.showRun(run);
  }

  /** @param {Step} step */
  #start(step) {
    this.#agent.withModel(() => this.work(step));
  }

  /** @param {Step} step */
  async work(step) {
    if (this.#work || this.#session) return;
    const work = { stopper: new AbortController(), doing: "" };
    const { signal } = work.stopper;
    this.#work = work;
    const inItsTurn = async () => {
      work.doing = step === "plan" ? "Planning" : "Working";
      this.draw();
      await this.#plan.save();
      this.#plan.close();
      if (this.issue.status === "planned") this.#planSeen(this.issue.run);
      await this.#driveRuns(step, signal);
    };
    await this.#attempt(() => inTurn(inItsTurn, signal));
    await this.refresh();
    if (step !== "implement" && this.issue.status === "planned") await this.#plan.open().catch(() => {});
    if (this.#plan.isOpen && this.element.offsetParent && !document.hidden) this.#planSeen(this.issue.run);
    this.#work = undefined;
    this.draw();
  }

  /** A plan that is on show here, or is acted on, need not be looked at in its run. @param {string | null} id */
  #planSeen(id) {
    if (id) this.#agent.emit("run-seen", { id });
  }

  /**
   * @param {Step} step
   * @param {AbortSignal} stopped
   */
  async #driveRuns(step, stopped) {
    while (!stopped.aborted) {
      const { run, drive, more, text } =
        step === "resume"
          ? { run: this.issue.run, drive: true }
          : await this.#ask("issues.next_run", { step, max_cost: loadPreferences().maxCost });
      if (!run) return void fill(this.#remark, note("info", text));
      if (!drive) return this.issue.status === "review" ? this.#review(run) : this.#agent.showRun(run);
      const session = await this.#agent.openSession(run);
      if (stopped.aborted) return;
      await session.drive();
      fill(this.#remark, ending(session));
      if (!more || session.problem || session.phase !== "done") return;
      this.#planSeen(run);
    }
  }

  #stop() {
    this.#work?.stopper.abort();
    this.#session?.stop();
  }

  /** @param {() => Promise<unknown>} action */
  async #attempt(action) {
    fill(this.#remark);
    const done = action().catch((error) => fill(this.#remark, errorNote(error)));
    this.draw();
    await done;
    this.draw();
  }

  /**
   * @param {string} operation
   * @param {object} [params]
   */
  #ask(operation, params) {
    return call(operation, { place: this.place, number: this.issue.number, ...params });
  }

  draw() {
    const { url, title, number, labels, status, base, ci, pr_url } = this.issue;
    const [[tone, words], actions] = [this.#status(), this.#actions()];
    this.#plan.element.inert = Boolean(this.#work);
    const isElsewhere = repositoryKey(this.place) !== repositoryKey(loadGitHubFSConfig() ?? {});
    // A run at work changes often, and a redrawn button would lose the focus.
    const drawn = JSON.stringify([this.issue, words, Object.keys(actions), this.#doubt, isElsewhere]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    if (this.element.querySelector(":is(a, button):focus")) this.element.focus({ preventScroll: true });
    fill(
      this.#heading,
      link(url, title),
      h("span", { class: "muted" }, `${isElsewhere ? placeName(this.place) : ""}#${number}`),
      labels.map((label) => h("span", { class: "badge label" }, label)),
    );
    fill(this.#badge, tone === "moving" && icon("spinner"), words).className = `badge row ${tone}`;
    const facts = [
      base && h("span", {}, "Based on ", h("code", {}, base)),
      status === "pull_request" && ci && h("span", { class: CI[ci][0] }, CI[ci][1]),
      this.#doubt && h("span", { class: "warning" }, this.#doubt),
    ].filter(Boolean);
    fill(
      this.#facts,
      facts.flatMap((fact, index) => [index > 0 && " · ", fact]),
    );
    const next = this.#plan.isOpen ? "Implement" : "Review the changes";
    fill(
      this.#buttons,
      Object.entries(actions).map(([label, action]) =>
        button(label, action, { class: label === next ? "small primary" : "small" }),
      ),
      pr_url && link(pr_url, status === "pushed" ? "Open it on the compare page" : "View the pull request"),
    );
  }

  /** A tone and a label. */
  #status() {
    const [session, { status, draft }] = [this.#session, this.issue];
    if (session?.phase === "waiting") return ["warning", "Needs your approval"];
    if (session) {
      const planning = session.activity.start?.target?.purpose === "plan";
      return [
        "moving",
        session.errand === "checks" ? "Fixing until green" : planning ? "Planning" : "Working",
      ];
    }
    if (this.#work) return this.#work.doing ? ["moving", this.#work.doing] : ["", "Queued"];
    return status === "pull_request" && draft ? ["", "Draft pull request"] : STATUS[status];
  }

  /** @returns {Record<string, () => unknown>} */
  #actions() {
    const [session, { status, run }] = [this.#session, this.issue];
    const show = () => this.#agent.showRun(this.#session?.agent.id ?? this.issue.run ?? undefined);
    if (session || this.#work) return { Stop: () => this.#stop(), ...(session && { "Open the run": show }) };
    const [plan, implement] = [() => this.#start("plan"), () => this.#start("implement")];
    const open = run && { "Open the run": show };
    if (this.#plan.isOpen) {
      const save = () => this.#savePlan();
      return { Implement: implement, "Save plan": save, "Hide the plan": () => this.#closePlan(), ...open };
    }
    if (status === "planned") return { Implement: implement, "Edit the plan": () => this.begin(), ...open };
    if (status === "unfinished") return { Resume: () => this.#start("resume"), ...open };
    if (status === "review")
      return { "Review the changes": run ? () => this.#review(run) : implement, ...open };
    if (status === "pull_request" || status === "pushed") return open || { "Work on it here": implement };
    return { Plan: plan, Implement: implement, ...open };
  }

  /** @param {string} run */
  async #review(run) {
    await this.#agent.showRun(run);
    this.#agent.panes.goToChanges();
  }

  #savePlan() {
    return this.#attempt(async () => {
      await this.#plan.save();
      const saved = h("p", { class: "hint" }, "The plan is saved.");
      fill(this.#remark, !this.#plan.isEdited && saved);
      this.#plan.element.addEventListener("input", () => saved.remove(), { once: true });
    });
  }

  async #closePlan() {
    const question = { title: "Discard your edits?", text: "They are not saved.", action: "Discard" };
    if (this.#plan.isEdited && !(await confirmAction(this.element, question))) return;
    this.#attempt(async () => this.#plan.close());
  }
}

/** Why a run ended without an answer, if it did. @param {Session} session */
function ending({ problem, activity: { end } }) {
  const failure = problem ?? end?.error?.message;
  if (failure) return errorNote(failure);
  return end?.reason && note("warning", `${LIMITS[end.reason]}.`);
}
