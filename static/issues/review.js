import { fileChange } from "../review/file-change.js";
import { h } from "../ui/dom.js";
import { markdown } from "../ui/markdown.js";

/** Past this many files, the rest start folded. */
const OPEN_FILES = 10;

/**
 * The agent's account of its work, and the diff.
 * @param {string} summary
 * @param {import("../api/agent.js").Change[]} changes
 */
export function reviewOf(summary, changes) {
  const next =
    "The pull request opens as a draft. If its CI fails, the agent adds fixes to it without asking.";
  return [
    markdown(summary),
    ...changes.map((change, index) => fileChange(change, index < OPEN_FILES)),
    h("p", { class: "hint" }, next),
  ];
}
