import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** @import { Tests } from "./source.js" */

/** @satisfies {Record<Tests["outcome"], [import("../ui/icons.js").IconName, string, string, string]>} */
const OUTCOMES = {
  passed: ["done", "success", "Tests passed", "They passed before it."],
  failed: ["failed", "danger", "Tests failed", "They failed before it."],
  unknown: ["info", "muted", "Tests ran, but a pipe hid their result", ""],
  unfinished: ["alert", "warning", "Tests did not finish", ""],
};

/** Whether the tests have run on the files as they are now. @param {Tests | null} tests */
export function testStatus(tests) {
  if (!tests) return line("circle", "muted", "No tests have run");
  const [mark, tone, current, earlier] = OUTCOMES[tests.outcome];
  if (!tests.is_current)
    return line("alert", "warning", `No tests have run since the last change. ${earlier}`);
  return line(mark, tone, current, tests.command);
}

/**
 * @param {import("../ui/icons.js").IconName} mark
 * @param {string} tone
 * @param {string} text
 * @param {string} [command]
 */
function line(mark, tone, text, command) {
  const which = command && h("code", { class: "truncate grow muted", title: command }, command);
  return h("p", { class: `row small ${tone}` }, icon(mark), h("span", {}, text), which);
}
