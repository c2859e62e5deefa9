// A message that is an issue's address: work on that issue begins.

import { call } from "../runtime/bridge.js";
import { button, openDialog, whenClosed } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { plural } from "../ui/format.js";

/** @import { IssuesPanel } from '../components/issues-panel.js' */
/** @import { TabloopAgent } from '../components/tabloop-agent.js' */

/**
 * As `TabloopAgent.intercept`. It throws if the issue cannot be read, which keeps the text in the field.
 *
 * @param {TabloopAgent} agent
 * @param {IssuesPanel} panel
 * @param {Parameters<TabloopAgent["intercept"]>} message
 * @returns {Promise<boolean | "cancelled">}
 */
export async function takeIssue(agent, panel, ...[text, { attachments }]) {
  const [found] = await Promise.all([
    call("issues.linked", { text }),
    import("../components/issues-panel.js"),
  ]);
  if (!found) return false;
  const choice = attachments.length > 0 ? await chooseWithAttachments(agent, attachments.length) : "issue";
  if (choice !== "issue") return choice !== "message" && "cancelled";
  panel.take(found.place, found.issue);
  return true;
}

/**
 * @param {TabloopAgent} agent
 * @param {number} count
 * @returns {Promise<string>} "issue", "message", or "" for neither.
 */
function chooseWithAttachments(agent, count) {
  const files = plural(count, "attachment");
  const text = `Work on an issue reads only the issue, and not your ${files}. To have both read, send an ordinary message, or add yours to the issue first.`;
  const choices = h(
    "div",
    { class: "row wrap" },
    button("Send as an ordinary message", () => dialog.close("message"), { class: "primary" }),
    button(`Work on the issue, and drop ${files}`, () => dialog.close("issue"), { class: "always" }),
  );
  const dialog = openDialog(agent.root, "An issue with attachments", h("p", {}, text), choices);
  return whenClosed(dialog);
}
