import { subject } from "./tool-card.js";

/** @import { RunEvent } from '../api/run-handle.js' */
/** @import { Call, Todo } from './tool-card.js' */

/** @type {Record<string, string>} */
const VERBS = {
  fs_read: "Reading",
  fs_write: "Writing",
  fs_edit: "Editing",
  fs_copy: "Copying",
  fs_move: "Moving",
  fs_delete: "Deleting",
  fs_search: "Searching for",
  run_tests: "Running the tests",
  web_fetch: "Fetching",
  task: "Delegating:",
};

/** What the bar under the conversation says, as a fold over the run's events. */
export class Activity {
  doing = "Starting";
  /** @type {RunEvent['data'] | undefined} The latest `run_start`. */
  start;
  /** @type {RunEvent['data'] | undefined} The `run_end` that belongs to it. */
  end;
  /** @type {Todo[]} */
  todos = [];
  /** @type {string[]} The models whose quota ended in this run. */
  spent = [];
  /** Since when the clock has run on from the totals, which deltas do not move. In seconds since 1970. */
  time = 0;

  /** @param {RunEvent} event */
  add({ type, data, time }) {
    if (type !== "delta") this.time = time;
    if (type === "run_end" && data.error?.kind === "quota") this.spent.push(this.start?.model);
    if (type === "delta") this.doing = data.kind === "thought" ? "Thinking" : "Writing";
    else if (type === "run_start")
      Object.assign(this, { start: data, end: undefined, doing: "Waiting for the model" });
    else if (type === "run_end") Object.assign(this, { end: data, doing: "Starting" });
    else if (type === "tool_start") this.doing = describe(/** @type {Call} */ (data));
    else if (type === "tool_result") {
      this.doing = "Waiting for the model";
      this.todos = data.details?.todos ?? this.todos;
    } else if (type === "notice" && data.kind === "retry") this.doing = "Waiting to try again";
  }
}

/** @param {Call} call */
function describe(call) {
  return call.name in VERBS ? `${VERBS[call.name]} ${subject(call)}` : `Running ${call.name}`;
}
