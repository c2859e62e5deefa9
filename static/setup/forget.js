import { forgetSettings } from "../runtime/settings.js";
import { confirmAction } from "../ui/controls.js";

/**
 * Asks, and then removes every key and setting.
 * @param {ParentNode} parent Holds the forms, and shows the question.
 * @param {Element} status Says that it is done, until something new is typed.
 */
export async function forgetAllKeys(parent, status) {
  const text =
    "Every token, key and sign-in is removed from this browser, with your MCP servers and other settings.";
  if (!(await confirmAction(parent, { title: "Forget all keys?", text, action: "Forget" }))) return;
  forgetSettings();
  status.textContent = "All keys and settings are forgotten. Runs and files are kept.";
  parent.addEventListener("input", () => status.replaceChildren(), { once: true });
}
