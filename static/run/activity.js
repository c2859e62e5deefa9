import { shortPath } from "../review/path.js";
import { subject } from "./tool-card.js";

/** @import { RunEnd, RunEvent, RunStart, ToolStart } from '../api/events.js' */
/** @import { Todo } from './tool-card.js' */

/** @type {Record<string, string>} */
const VERBS = {
  fs_read: "Reading",
  fs_write: "Writing",
  fs_edit: "Editing",
  fs_copy: "Copying",
  fs_move: "Moving",
  fs_delete: "Deleting",
  fs_search: "Searching for",
  git: "Running git",
  propose: "Proposing:",
  ask_user: "Asking:",
  forge_checks: "Reading the checks",
  shell: "Running a command",
  run_tests: "Running the tests",
  web_fetch: "Fetching",
  web_search: "Searching the web for",
  task: "Delegating:",
};

/** How long a model may be silent before the user is offered to ask it again. */
const SILENT_SECONDS = 10;

/** What the bar under the conversation says, as a fold over the run's events. Times are seconds since 1970. */
export class Activity {
  /** @type {RunStart | undefined} The latest. */
  start;
  /** @type {RunEnd | undefined} The one that belongs to it. */
  end;
  /** @type {Todo[]} */
  todos = [];
  /** @type {string[]} The models whose quota ended in this run. */
  spent = [];
  /** When the totals were last brought up to date. Deltas do not move them. */
  time = 0;
  /** @type {number | undefined} When a commit was announced that is not known to have landed. */
  committingSince;
  /** Whether the last answer is a plan, which waits to be accepted. */
  hasPlan = false;
  /** Whether the latest question is from `ask_user`. */
  asksUser = false;
  /** Whether it was forked, and has not gone on since. */
  isRewound = false;
  /** Whether a rewind has staged the opposite of commits, and the user has not committed since. */
  reverts = false;
  /** @type {import('../api/events.js').Mode} The one that the log has. */
  mode = "edit";
  #doing = "Starting";
  /** @type {number | undefined} When the request left, while the model has not begun to reply to it. */
  #askedAt;
  #streaming = false;
  /** @type {number | undefined} When a failed request is, or was, tried again. */
  #retryAt;
  /** @type {Map<string, string | undefined>} The calls without a result, each with its sub-agent. */
  #open = new Map();

  /** @param {number} now */
  doing(now) {
    if (now < (this.#retryAt ?? 0)) return "Waiting to try again";
    return this.#askedAt === undefined ? this.#doing : "Waiting for the model";
  }

  /** Whether the request to the model has failed, or has been silent for long. @param {number} now */
  isStalled(now) {
    return (
      this.#askedAt !== undefined && (this.#retryAt !== undefined || now > this.#askedAt + SILENT_SECONDS)
    );
  }

  /** The run is made to go on. Whatever its log ends with, no request has left yet. */
  starting() {
    this.#do("Starting");
  }

  /** A request that was waiting has been sent anew. No event tells of that. */
  retried() {
    if (this.#askedAt !== undefined) [this.#askedAt, this.#retryAt] = [Date.now() / 1000, undefined];
  }

  /** @param {RunEvent} event */
  add(event) {
    const { type, data, time, parent } = event;
    if (type === "tool_output") return;
    const ask = () => {
      if (![...this.#open.values()].includes(parent)) this.#askedAt ??= time;
    };
    if (type !== "delta") this.time = time;
    if (!parent) this.#followPlan(event);
    if (type === "commit") this.reverts &&= Boolean(data.reverts);
    else if (type === "notice" && data.kind === "forked") this.reverts ||= Boolean(data.reverts);
    if (type === "approval") this.asksUser = data.name === "ask_user";
    if (type === "run_start") this.isRewound = false;
    // An import ends with that notice too, and names no original.
    else if (type === "notice" && data.kind === "forked") this.isRewound = data.run !== "";
    if (type === "delta") this.#do(data.kind === "thought" ? "Thinking" : "Writing", true);
    else if (type === "run_start") {
      [this.start, this.end] = [data, undefined];
      this.#do("Starting");
      ask();
    } else if (type === "run_end") {
      if (data.error?.kind === "quota" && this.start) this.spent.push(this.start.model);
      this.end = data;
      this.#do("Working");
    } else if (type === "model_reply") {
      for (const call of data.calls) this.#open.set(call.id, parent);
      this.#do("Working");
      if (data.correction) ask();
    } else if (type === "tool_start") this.#do(describe(data));
    else if (type === "tool_result") {
      this.#open.delete(data.id);
      this.todos = data.details.todos ?? this.todos;
      ask();
    } else if (type === "user_message" && !this.#streaming) ask();
    else if (type === "commit") {
      this.committingSince = undefined;
      if (this.start?.commit === "each") ask();
    } else if (type === "notice" && data.kind === "intent") {
      this.committingSince = time;
      this.#do("Committing");
    } else if (type === "notice" && data.kind === "offline") {
      this.#do("Waiting for the network to commit");
    } else if (type === "notice" && data.kind === "retry") {
      if (this.#streaming) [this.#askedAt, this.#streaming] = [time, false];
      this.#retryAt = time + data.seconds;
    }
  }

  /** @param {RunEvent} event */
  #followPlan({ type, data }) {
    if (type === "notice" && data.kind === "mode") [this.mode, this.hasPlan] = [data.mode, false];
    else if (type === "model_reply")
      this.hasPlan = this.mode === "plan" && data.calls.length === 0 && !data.stopped && !data.correction;
    else if (type === "user_message" && data.for_model !== "") this.hasPlan = false;
  }

  /** The run is busy with something other than waiting for the model. @param {string} doing */
  #do(doing, streaming = false) {
    [this.#doing, this.#streaming] = [doing, streaming];
    this.#askedAt = this.#retryAt = undefined;
  }
}

/** @param {ToolStart} call */
function describe(call) {
  const about = subject(call) === call.params.path ? shortPath(subject(call)) : subject(call);
  return call.name in VERBS ? `${VERBS[call.name]} ${about}` : `Running ${call.name}`;
}
