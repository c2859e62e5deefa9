import { call } from "../runtime/bridge.js";
import { MODEL, readSetting, writeSetting } from "../runtime/settings.js";
import { button, errorNote } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { plural, spending } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { LIMITS, PHASES } from "./labels.js";
import { checklist } from "./tool-card.js";

/** @import { Session } from './session.js' */
/** @import { Todo } from './tool-card.js' */

/**
 * @typedef {object} Actions
 * @property {() => void} review
 * @property {() => void} chooseModel
 * @property {() => void} givePrice
 * @property {() => void} raiseLimit
 * @property {(page: 'model' | 'repository', place?: import('../runtime/settings.js').RepositoryConfig) => void} openSettings
 */

/** What a run is busy with on its pull request, while the model is not at work. */
const ERRANDS = { checks: "Waiting for the checks", comments: "Reading the comments" };

/** What the agent is doing, what it has cost, what it has changed, and how to stop it or go on. */
export class StatusBar {
  #problem = h("div");
  #todoTitle = h("span", { class: "truncate grow" });
  #todoList = h("div");
  #todos = h(
    "details",
    { class: "todos" },
    h("summary", { class: "row" }, icon("chevron"), this.#todoTitle),
    this.#todoList,
  );
  #mark = h("span");
  #label = h("p", { class: "truncate", role: "status" });
  #totals = h("p", { class: "totals muted small" });
  #buttons = h("div", { class: "row wrap" });
  #retry = button("Try again now", () => this.#session?.retry());
  /** @type {Session | undefined} */
  #session;
  #tick = 0;
  #review;
  #actions;
  /** @type {{state?: string, problem?: unknown, todos?: Todo[]}} Redrawing these would lose focus or restart a spinner. */
  #drawn = {};

  /** @param {Actions} actions */
  constructor(actions) {
    this.#actions = actions;
    this.#review = button("", actions.review, { class: "uncommitted" });
    const words = h("div", { class: "grow" }, this.#label, this.#totals);
    const controls = h("div", { class: "row wrap" }, this.#retry, this.#review, this.#buttons);
    this.element = h(
      "div",
      { class: "status" },
      this.#problem,
      this.#todos,
      h("div", { class: "row state" }, this.#mark, words, controls),
    );
  }

  /**
   * @param {Session} session
   * @param {number} changed How many files are staged.
   */
  show(session, changed) {
    const { phase, activity, problem, agent } = session;
    const [now, running] = [Date.now() / 1000, phase === "running"];
    const ticking = running && activity.start && !activity.end;
    this.#session = session;
    const hadFocus = this.#retry.matches(":focus");
    this.#retry.hidden = !(running && activity.isStalled(now));
    // The focus would be lost with the button.
    if (hadFocus && this.#retry.hidden) this.#buttons.querySelector("button")?.focus();
    const seconds = agent.totals.seconds + (ticking ? Math.max(0, now - activity.time) : 0);
    this.#totals.textContent = `${plural(agent.totals.steps, "step")} · ${spending({ ...agent.totals, seconds })}`;
    clearTimeout(this.#tick);
    if (running) this.#tick = setTimeout(() => this.show(session, changed), 500);
    const label = describe(session, now);
    if (label !== this.#label.textContent) this.#label.textContent = label;
    this.#review.hidden = changed === 0;
    this.#review.textContent = `Review ${plural(changed, "file")}`;

    const state = `${agent.id} ${phase} ${session.driving} ${activity.hasPlan}`;
    if (state !== this.#drawn.state) this.#drawState(session);
    if (problem !== this.#drawn.problem) fill(this.#problem, Boolean(problem) && errorNote(problem));
    if (activity.todos !== this.#drawn.todos) this.#drawTodos(activity.todos);
    this.#drawn = { state, problem, todos: activity.todos };
  }

  /** @param {Session} session */
  #drawState(session) {
    const [mark, tone] = PHASES[session.phase];
    fill(this.#mark, icon(mark)).className = `mark ${tone}`;
    const hadFocus = this.#buttons.matches(":focus-within");
    fill(this.#buttons, this.#choices(session));
    if (hadFocus) this.#buttons.querySelector("button")?.focus();
  }

  /** @param {Session} session */
  #choices(session) {
    const { end } = session.activity;
    const primary = { class: "primary" };
    if (session.driving) return [button("Stop", () => session.stop(), { icon: "stop" })];
    if (session.activity.hasPlan && session.phase !== "elsewhere")
      return [button("Accept the plan", () => session.acceptPlan(), primary)];
    if (["done", "elsewhere", "waiting"].includes(session.phase)) return [];
    if (session.activity.isRewound && !session.agent.log.some(({ type }) => type === "user_message"))
      return [];
    if (end?.reason === "cost") return [button("Raise the limit", this.#actions.raiseLimit, primary)];
    if (end?.reason === "price") {
      const { givePrice, raiseLimit } = this.#actions;
      return [button("Give the price", givePrice, primary), button("Change the limit", raiseLimit)];
    }
    const resume = () => session.drive();
    if (end?.error?.kind !== "quota") {
      return [button("Resume", resume, { icon: "play", ...primary }), this.#settingsButton(session)];
    }
    const choose = button("Go on with another model", this.#actions.chooseModel, primary);
    this.#offerSpareModel(session, choose);
    return [button("Resume", resume), choose];
  }

  /** Leads to the form of the service that refused, if another key may help. @param {Session} session */
  #settingsButton({ activity, home }) {
    const { kind, details } = activity.end?.error ?? {};
    // A forge hides a private repository from a token that lacks it.
    const isHidden = kind === "not_found" && home.repo && !activity.start?.base && !activity.start?.system;
    // An earlier release did not store who refused.
    if (!isHidden && (kind !== "denied" || details?.service === null)) return undefined;
    const { openSettings } = this.#actions;
    const onForge = isHidden || details?.service === "forge";
    return button("Open the settings", () =>
      onForge ? openSettings("repository", home) : openSettings("model"),
    );
  }

  /**
   * Where the same key has another model with a quota of its own, going on takes one click.
   *
   * @param {Session} session
   * @param {HTMLElement} choose
   */
  async #offerSpareModel(session, choose) {
    const model = await call("runs.spare_model", { spent: session.activity.spent }).catch(() => null);
    if (!model) return;
    const goOn = () => {
      writeSetting(MODEL, { ...readSetting(MODEL), model });
      session.drive();
    };
    const spare = button(`Go on with ${model.replace(/^[^:]*:/, "")}`, goOn, { class: "primary" });
    choose.replaceWith(button("Choose a model", this.#actions.chooseModel), spare);
  }

  /** @param {Todo[]} todos */
  #drawTodos(todos) {
    const open = todos.filter((todo) => todo.status !== "done");
    const current = open.find((todo) => todo.status === "in_progress") ?? open[0];
    this.#todos.hidden = todos.length === 0;
    const count = h("strong", {}, `Checklist ${todos.length - open.length}/${todos.length}`);
    fill(this.#todoTitle, count, current && h("span", { class: "muted" }, ` · ${current.text}`));
    fill(this.#todoList, checklist(todos));
  }
}

/**
 * @param {Session} session
 * @param {number} now
 */
function describe({ phase, activity, errand }, now) {
  if (phase === "running" && errand && activity.end && !activity.committingSince)
    return `${ERRANDS[errand]}…`;
  if (phase === "running") return `${activity.doing(now).trim()}…`;
  if (phase === "waiting" && activity.asksUser) return "Waiting for your answer";
  if (activity.hasPlan && (phase === "done" || phase === "stopped")) return "The plan is ready";
  if (activity.isRewound && phase === "stopped") return "Rewound";
  if (phase === "stopped" && !activity.end) return "Interrupted. Nothing is lost.";
  return (phase === "limit" && activity.end?.reason && LIMITS[activity.end.reason]) || PHASES[phase][2];
}
