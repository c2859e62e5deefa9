// Which runs need the user, and for what. The title, the menu button, the list and notifications all say it.

import { runTitle } from "../run/labels.js";
import { loadPreferences } from "../run/preferences.js";

/** @import { TabloopAgent } from '../components/tabloop-agent.js' */
/** @import { IconName } from '../ui/icons.js' */
/** @import { StoredRuns, Summary } from './stored-runs.js' */
/** @typedef {keyof typeof NEEDS} Need */

/** @satisfies {Record<string, [mark: IconName, tone: string, label: string]>} */
export const NEEDS = {
  approval: ["shield", "warning", "Approval needed"],
  question: ["info", "warning", "Answer needed"],
  plan: ["plan", "warning", "Plan ready"],
  failed: ["failed", "danger", "Failed"],
  limit: ["pause", "warning", "Paused"],
  done: ["done", "accent", "Finished"],
};

// Not "tabloop-", which marks settings.
const UNSEEN = "tabloop:unseen:";
/** After this long only the list marks a run, or one that was given up would be in the title for good. */
const URGENT_SECONDS = 24 * 60 * 60;

/** Fires "change" when the runs or their needs may have changed. */
export class Attention extends EventTarget {
  /**
   * The runs that this tab has driven, until their summary shows them at rest. `told` is the time of the last
   * thing that the user was told of, and `wasSeen` says that the run came to rest before their eyes.
   *
   * @type {Map<string, {told?: number, wasSeen?: boolean}>}
   */
  #followed = new Map();
  /** What takes back each run's notification. @type {Map<string, Promise<(() => void) | undefined>>} */
  #notified = new Map();
  #runs;
  #agent;

  /**
   * @param {StoredRuns} runs
   * @param {TabloopAgent} agent
   */
  constructor(runs, agent) {
    super();
    this.#runs = runs;
    this.#agent = agent;
    runs.addEventListener("change", () => this.#update());
    document.addEventListener("visibilitychange", () => this.#update());
    addEventListener("storage", ({ key }) => key?.startsWith(UNSEEN) && this.#update());
    agent.addEventListener("run-changed", () => this.#follow());
    agent.addEventListener("run-seen", (event) =>
      this.#markSeen(/** @type {CustomEvent} */ (event).detail.id),
    );
  }

  /** A question or a plan waits until it is answered, and an end only until it is seen. @param {Summary} run */
  needOf(run) {
    const need = standing(run);
    const isEnd = need === "done" || need === "limit" || need === "failed";
    const failedOnScreen = need === "failed" && run.id === this.#runs.current;
    return isEnd && !failedOnScreen && !isUnseen(run.id) ? undefined : need;
  }

  /** The runs that are not on screen and need the user. */
  get elsewhere() {
    const since = Date.now() / 1000 - URGENT_SECONDS;
    return (this.#runs.all ?? []).filter(
      (run) => run.id !== this.#runs.current && run.updated > since && this.needOf(run),
    );
  }

  /** For the start of the page's title. Empty if no run needs the user. */
  get headline() {
    const shown = this.#runs.all?.find((run) => run.id === this.#runs.current);
    const [here, others] = [shown && this.needOf(shown), this.elsewhere];
    const count = others.length + (here ? 1 : 0);
    if (count > 1) return `${count} runs need you`;
    const need = here ?? (others[0] && this.needOf(others[0]));
    return need ? NEEDS[need][2] + (here ? "" : " in another run") : "";
  }

  #follow() {
    const { driven, session } = this.#agent;
    for (const { agent } of driven)
      this.#followed.set(agent.id, { told: this.#followed.get(agent.id)?.told });
    const shown = session && !session.driving && this.#followed.get(session.agent.id);
    if (shown && !document.hidden) shown.wasSeen = true;
  }

  /** What the run came to was shown somewhere else than in its conversation. @param {string} id */
  #markSeen(id) {
    const followed = this.#followed.get(id);
    if (followed) followed.wasSeen = true;
    setUnseen(id, false);
    this.#update();
  }

  #update() {
    const { all, current, isFresh } = this.#runs;
    for (const run of isFresh ? (all ?? []) : []) if (this.#followed.has(run.id)) this.#takeUp(run);
    if (current && !document.hidden) setUnseen(current, false);
    for (const [id, shown] of this.#notified) {
      const run = all?.find((each) => each.id === id);
      if (run && this.#isNews(run)) continue;
      shown.then((takeBack) => takeBack?.());
      this.#notified.delete(id);
    }
    this.dispatchEvent(new Event("change"));
  }

  /** Only the tab that drives a run tells of it, so that it is told once. @param {Summary} run */
  #takeUp(run) {
    const need = standing(run);
    const isDriven = this.#agent.driven.some((session) => session.agent.id === run.id);
    // A run that waits for its pull request's checks is "done" meanwhile.
    if (isDriven && run.status !== "waiting") return;
    const { told, wasSeen } = this.#followed.get(run.id) ?? {};
    if (isDriven) this.#followed.set(run.id, { told: run.updated });
    else this.#followed.delete(run.id);
    if (!need || told === run.updated) return;
    if (!isDriven) setUnseen(run.id, !wasSeen);
    if (notifies() && !isLookedAt()) {
      const shown = import("./notify.js").then(({ notify }) => notify(run.id, NEEDS[need][2], runTitle(run)));
      this.#notified.set(
        run.id,
        shown.catch(() => undefined),
      );
    }
  }

  /** Whether the run's notification still has something to say. @param {Summary} run */
  #isNews(run) {
    if (run.id !== this.#runs.current) return Boolean(this.needOf(run));
    return !isLookedAt() && Boolean(standing(run));
  }
}

/** Whether the user has allowed notifications, and has not turned them off. */
export function notifies() {
  return window.Notification?.permission === "granted" && loadPreferences().notify;
}

function isLookedAt() {
  return !document.hidden && document.hasFocus();
}

/**
 * What the run has come to, seen or not.
 *
 * @param {Summary} run
 * @returns {Need | undefined}
 */
function standing({ status, question, has_plan }) {
  if (status === "waiting") return question === "ask_user" ? "question" : "approval";
  if (status === "done" && has_plan) return "plan";
  return status === "done" || status === "limit" || status === "failed" ? status : undefined;
}

/** @param {string} id */
function isUnseen(id) {
  try {
    return localStorage.getItem(UNSEEN + id) !== null;
  } catch {
    return false;
  }
}

/**
 * @param {string} id
 * @param {boolean} unseen
 */
export function setUnseen(id, unseen) {
  try {
    if (unseen) localStorage.setItem(UNSEEN + id, "");
    else localStorage.removeItem(UNSEEN + id);
  } catch {
    // Storage is full or blocked. The list still shows the run's status.
  }
}
