// What a step of the workflow came to.

import { fileChange } from "../review/file-change.js";
import { h } from "../ui/dom.js";
import { duration, money } from "../ui/format.js";
import { markdown } from "../ui/markdown.js";

/**
 * @typedef {object} Result
 * @property {string} output
 * @property {string | null} error
 * @property {string | null} session_id
 * @property {{status: string, cost: number | null, seconds: number, changes?: Change[]}} metadata
 *
 * @typedef {import("../api/agent.js").Change} Change
 */

/** Past this many files, the rest start folded. */
const OPEN_FILES = 10;

const NEXT = "The pull request opens as a draft. If its CI fails, the agent adds fixes to it without asking.";

/** The agent's words and, if they wait for review, its changes. @param {Result} result */
export function contentOf({ output, metadata: { changes } }) {
  if (!changes) return output && markdown(output);
  const files = changes.map((change, index) => fileChange(change, index < OPEN_FILES));
  return h("div", { class: "review stack" }, markdown(output), files, h("p", { class: "hint" }, NEXT));
}

/** What it took, if an agent worked at all. @param {Result} result */
export function accountOf({ session_id, metadata: { cost, seconds } }) {
  const spent = cost === null ? "Cost unknown" : money(cost);
  return session_id && h("p", { class: "hint" }, `${spent} · ${duration(seconds)}`);
}
