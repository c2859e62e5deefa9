import { field, openDialog, whenClosed } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { loadPreferences, savePreferences } from "./preferences.js";

/**
 * Lets the user set the limits of every run.
 *
 * @param {ParentNode} parent
 * @returns {Promise<boolean>} Whether they were saved.
 */
export function editLimits(parent) {
  const { maxSteps, maxCost } = loadPreferences();
  const cost = h("input", { type: "number", min: 0, step: "any", value: maxCost ?? "", placeholder: "None" });
  const steps = h("input", { type: "number", min: 1, value: maxSteps, required: true });
  const onsubmit = () =>
    savePreferences({ maxSteps: steps.valueAsNumber, maxCost: cost.value ? cost.valueAsNumber : null });
  const form = h(
    "form",
    { method: "dialog", class: "stack", onsubmit },
    field(
      "Spending limit for a run, in US dollars",
      cost,
      "Checked before each request. If a model's price is unknown, the run pauses until you give it.",
    ),
    field("Steps before a run pauses", steps, "A paused run keeps its changes and can go on."),
    h("button", { class: "primary", value: "saved" }, "Save limits"),
  );
  const dialog = openDialog(parent, "Limits", form);
  cost.focus();
  return whenClosed(dialog).then((value) => value === "saved");
}
