// What the forge says of a run's pull request, kept fresh with few requests.

/** @import { AgentLoopGitHub, PullRequestState } from "../api/agent.js" */
/** @import { Session } from "./session.js" */

const BUSY_SECONDS = 15;
const QUIET_SECONDS = 90;
/** How long after a push its checks may still be starting. */
const STARTING_SECONDS = 120;
/** How long a new branch's pull request may take to open before the bar says that it has none. */
const OPENING_SECONDS = 4;

/** The notices after which the forge may say something else. */
const NEWS = ["pull_request", "checks", "on_branch", "branch_gone"];

/** Fires "change" after each reading. It asks the forge only while its run is on screen in a visible tab. */
export class PullRequestWatch extends EventTarget {
  /** @type {PullRequestState | null} As last read. */
  state = null;
  /** @type {unknown} Why the last reading failed, if it did. */
  failure;
  /** When `state` was read, in seconds since 1970. */
  readAt = 0;
  #pushedAt = 0;
  #shown = AbortSignal.abort();
  #reading = false;
  #stale = false;
  #timer = 0;

  /**
   * @param {Session} session
   * @param {AgentLoopGitHub} agent Its agent.
   */
  constructor(session, agent) {
    super();
    this.agent = agent;
    agent.watch(({ type, data }) => {
      if (type === "commit" && !this.state?.is_current) this.#refreshIn(OPENING_SECONDS);
      else if (type === "commit" || type === "run_end" || (type === "notice" && NEWS.includes(data.kind)))
        this.refresh();
    });
    session.addEventListener("rest", () => this.refresh());
  }

  /** @param {AbortSignal} signal Aborted when the run leaves the screen. */
  start(signal) {
    this.#shown = signal;
    addEventListener("focus", () => this.refresh(), { signal });
    document.addEventListener("visibilitychange", () => this.refresh(), { signal });
    this.refresh();
  }

  /** However often it is called, one reading is in flight, and the last one sees the latest state. */
  async refresh() {
    clearTimeout(this.#timer);
    if (this.#shown.aborted || document.hidden || !this.#mayHaveOne) return;
    this.#stale = this.#reading;
    if (this.#reading) return;
    this.#reading = true;
    await this.#read();
    this.#reading = false;
    this.dispatchEvent(new Event("change"));
    if (this.#stale) this.refresh();
    else if (this.failure || this.state?.state === "open" || this.#isLeftBehind)
      this.#refreshIn(this.#isBusy || this.#isLeftBehind ? BUSY_SECONDS : QUIET_SECONDS);
  }

  /** @param {number} seconds */
  #refreshIn(seconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.refresh(), 1000 * seconds);
  }

  async #read() {
    try {
      const state = await this.agent.pullRequest();
      this.readAt = Date.now() / 1000;
      if (state?.head_sha !== this.state?.head_sha) this.#pushedAt = this.readAt;
      [this.state, this.failure] = [state, undefined];
    } catch (error) {
      this.failure = error;
    }
  }

  get #mayHaveOne() {
    return this.agent.log.some(
      ({ type, data }) =>
        type === "notice" && (NEWS.includes(data.kind) || (data.kind === "intent" && data.proposal?.wording)),
    );
  }

  /** A reading takes the run off the branch of an ended pull request, unless another tab holds the run just then. */
  get #isLeftBehind() {
    const { state, head, base } = this.state ?? {};
    const branch = this.agent.fs?.location?.branch;
    return state !== "open" && branch !== base && head?.split(":").at(-1) === branch;
  }

  get #isBusy() {
    if (this.failure || !this.state) return false;
    const { checks, mergeable } = this.state;
    const starting =
      (checks.length === 0 || mergeable === null) && this.readAt < this.#pushedAt + STARTING_SECONDS;
    return starting || checks.some(({ state }) => state === "pending");
  }
}
