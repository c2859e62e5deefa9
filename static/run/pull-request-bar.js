import { messageOf } from "../runtime/errors.js";
import { button, iconButton } from "../ui/controls.js";
import { fill, h, link } from "../ui/dom.js";
import { ago } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { CI } from "./labels.js";

/** @import { Check, PullRequestState } from "../api/agent.js" */
/** @import { Child } from "../ui/dom.js" */
/** @import { IconName } from "../ui/icons.js" */
/** @import { PullRequestWatch } from "./pull-request-watch.js" */
/** @import { Session } from "./session.js" */

/** @type {Record<Check["state"], [mark: IconName, tone: string, label: string]>} */
const CHECKS = {
  failed: ["failed", "danger", "Failed"],
  needs_approval: ["shield", "warning", "Waiting for approval"],
  cancelled: ["stop", "warning", "Cancelled"],
  pending: ["circle", "warning", "Pending"],
  passed: ["done", "success", "Passed"],
};

/** @type {Record<string, [mark: IconName, tone: string, label: string]>} */
const VERDICTS = {
  approved: ["done", "success", "Approved"],
  changes_requested: ["failed", "danger", "Changes requested"],
  commented: ["info", "muted", "Commented"],
};

/** A run's pull request as the forge shows it, and what can be done about it. */
export class PullRequestBar {
  element = h("div", { class: "pull-request", role: "group", ariaLabel: "Pull request", tabIndex: -1 });
  #unfolded = false;
  /** An action of the bar's own is under way. */
  #busy = false;
  /** What the last action came to, until the conversation goes on. */
  #outcome = { text: "", events: 0 };
  #drawn = "";
  #session;
  #agent;
  #watch;

  /**
   * @param {Session} session
   * @param {PullRequestWatch} watch
   * @param {AbortSignal} signal Aborted when the run leaves the screen.
   */
  constructor(session, watch, signal) {
    this.#session = session;
    this.#agent = watch.agent;
    this.#watch = watch;
    for (const source of [watch, session]) source.addEventListener("change", () => this.#draw(), { signal });
    this.#draw();
  }

  get #locked() {
    return this.#busy || this.#session.driving || this.#session.phase === "elsewhere";
  }

  #draw() {
    const { state, failure, readAt } = this.#watch;
    const outcome = this.#outcome.events === this.#agent.log.length && this.#outcome.text;
    const since = state ? `This is how it stood ${ago(readAt)}. ` : "";
    const problem = Boolean(failure) && `The pull request could not be read. ${since}${messageOf(failure)}`;
    const drawn = JSON.stringify([state, problem, outcome, this.#locked, this.#unfolded]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    const focused = this.element.querySelector(":focus")?.textContent;
    this.element.hidden = !state && !problem;
    fill(
      this.element,
      state && (state.number === null ? this.#notOpened(state) : this.#opened(state)),
      outcome && h("p", { class: "muted", role: "status" }, outcome),
      problem &&
        h(
          "div",
          { class: "row" },
          h("p", { class: "grow danger", role: "alert" }, problem),
          button("Read it again", () => this.#watch.refresh(), { class: "small" }),
        ),
    );
    if (focused === undefined) return;
    const controls = [...this.element.querySelectorAll("a"), ...this.element.querySelectorAll("button")];
    (
      controls.find((each) => each.textContent === focused && each.matches(":not(:disabled)")) ?? this.element
    ).focus();
  }

  /** @param {PullRequestState} pull */
  #notOpened({ url, note }) {
    const words = [h("strong", { class: "warning" }, "Pushed, with no pull request."), ` ${note}`];
    return h(
      "div",
      { class: "row wrap" },
      h("p", { class: "grow about" }, words),
      link(url, "Open it on the compare page"),
      this.#action("Try again", async () => {
        await this.#session.attempt(() => this.#agent.openPullRequest());
      }),
    );
  }

  /** @param {PullRequestState} pull */
  #opened(pull) {
    const [tone, label] = standing(pull);
    const name = Object.assign(link(pull.url, `#${pull.number} ${pull.title}`), { className: "truncate" });
    const about = h("div", { class: "row grow about" }, h("span", { class: `badge ${tone}` }, label), name);
    if (pull.state !== "open") {
      const next = this.#agent.fs?.location?.branch === pull.base;
      const words = next && h("p", { class: "muted" }, "A follow-up starts from ", code(pull.base), ".");
      return h("div", { class: "row wrap" }, about, words);
    }
    const unfold = () => {
      this.#unfolded = !this.#unfolded;
      this.#draw();
    };
    const toggle = fill(button("", unfold, { class: "quiet small toggle" }), icon("chevron"), summary(pull));
    toggle.ariaExpanded = String(this.#unfolded);
    const actions = h("div", { class: "row actions" }, pull.is_current && this.#actions(pull));
    return [h("div", { class: "row wrap" }, about, toggle, actions), this.#unfolded && this.#details(pull)];
  }

  /** The buttons that have work to do. @param {PullRequestState} pull */
  #actions({ ci, draft, unread, behind, mergeable }) {
    const session = this.#session;
    return [
      (ci !== "passed" || draft) && this.#action("Fix until green", () => session.seeTo("checks")),
      unread > 0 && this.#action(`Take up comments (${unread})`, () => session.seeTo("comments")),
      (behind || mergeable === false) &&
        this.#action("Update from base", () => session.attempt(() => this.#agent.updateFromBase())),
    ];
  }

  /**
   * @param {string} label
   * @param {() => Promise<unknown>} work If it gives a sentence, and the run logs nothing, the bar shows that.
   */
  #action(label, work) {
    const press = async () => {
      const events = this.#agent.log.length;
      [this.#busy, this.#outcome] = [true, { text: "", events }];
      this.#draw();
      const text = await work();
      [this.#busy, this.#outcome] = [false, { text: typeof text === "string" ? text : "", events }];
      this.#draw();
      this.#watch.refresh();
    };
    return Object.assign(button(label, press, { class: "small" }), { disabled: this.#locked });
  }

  /** @param {PullRequestState} pull */
  #details({ head, base, checks, checks_error, reviews }) {
    const order = Object.keys(CHECKS);
    const items = [
      ...checks
        .toSorted((one, other) => order.indexOf(one.state) - order.indexOf(other.state))
        .map(({ name, state, url, summary }) => item(CHECKS[state], link(url, name), summary)),
      ...reviews.map(({ author, verdict }) => item(VERDICTS[verdict], author)),
    ];
    return h(
      "div",
      { class: "details", tabIndex: 0 },
      h(
        "div",
        { class: "row" },
        h("p", { class: "grow muted" }, code(head), " into ", code(base)),
        iconButton("loop", "Refresh the pull request", () => this.#watch.refresh()),
      ),
      checks_error && h("p", { class: "warning" }, checks_error),
      items.length > 0 && h("ul", {}, items),
    );
  }
}

/** @param {PullRequestState} pull */
function standing({ state, draft }) {
  if (state === "open") return draft ? ["", "Draft"] : ["success", "Open"];
  return state === "merged" ? ["accent", "Merged"] : ["danger", "Closed"];
}

/** The checks, the reviews and the base, each in a few words. @param {PullRequestState} pull */
function summary({ ci, checks, reviews, mergeable, behind, base }) {
  const counts = Object.entries(CHECKS).flatMap(([state, [, , label]]) => {
    const count = checks.filter((check) => check.state === state).length;
    return count > 0 ? `${count} ${label.toLowerCase()}` : [];
  });
  const [tone, words] = CI[ci];
  const verdict = ["changes_requested", "approved"].find((each) => reviews.some((r) => r.verdict === each));
  const parts = [
    [tone, counts.length > 0 ? `Checks: ${counts.join(", ")}` : words],
    verdict && VERDICTS[verdict].slice(1),
    mergeable === false ? ["danger", `Conflicts with ${base}`] : behind && ["muted", `Behind ${base}`],
  ].filter(Array.isArray);
  return h(
    "span",
    {},
    parts.flatMap(([tone, words], index) => [index > 0 && " · ", h("span", { class: tone }, words)]),
  );
}

/**
 * @param {[mark: IconName, tone: string, label: string]} looks
 * @param {Child} name
 * @param {string} [more]
 */
function item([mark, tone, label], name, more) {
  const words = h(
    "span",
    { class: "muted" },
    ` ${label}`,
    more && !["success", "failure"].includes(more) && ` · ${more}`,
  );
  return h("li", { class: "row" }, h("span", { class: `mark ${tone}` }, icon(mark)), h("p", {}, name, words));
}

/** @param {string} text */
function code(text) {
  return h("code", {}, text);
}
