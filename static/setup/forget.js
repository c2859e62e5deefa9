import { forgetSettings } from "../runtime/settings.js";
import { confirmAction } from "../ui/controls.js";

/**
 * Asks, and then removes every key and setting.
 * @param {ParentNode} parent Where the question is shown.
 * @param {Element} status Says when it is done.
 */
export async function forgetAllKeys(parent, status) {
  const text =
    "Every token, key and sign-in is removed from this browser, with your MCP servers and other settings.";
  if (!(await confirmAction(parent, { title: "Forget all keys?", text, action: "Forget" }))) return;
  forgetSettings();
  status.textContent = "All keys and settings are forgotten. Runs and files are kept.";
}
