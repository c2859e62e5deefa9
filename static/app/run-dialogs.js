// Renaming, deleting and importing runs.

import { AgentLoop } from "../api/agent.js";
import { forgetDraft } from "../run/drafts.js";
import { runTitle } from "../run/labels.js";
import { call } from "../runtime/bridge.js";
import { Outcome } from "../setup/outcome.js";
import { button, confirmAction, field, openDialog, whenClosed } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { setUnseen } from "./attention.js";

/** @import { Summary } from './stored-runs.js' */

/**
 * @param {Summary} run
 * @returns {Promise<string>} Once the dialog has closed: "renamed", "deleted", or "" for neither.
 */
export function renameOrDelete(run) {
  const { id, staged } = run;
  const outcome = new Outcome();
  const input = h("input", {
    value: runTitle(run),
    placeholder: runTitle({ ...run, name: null }),
    maxLength: 120,
    autofocus: true,
  });

  /** @param {Event} event */
  async function rename(event) {
    event.preventDefault();
    const name = input.value === input.placeholder ? "" : input.value;
    if (await outcome.of("Renaming…", () => call("past.rename", { id, name }))) dialog.close("renamed");
  }

  async function remove() {
    const lost = staged > 0 ? `, with its uncommitted changes to ${plural(staged, "file")}` : "";
    const text = `“${runTitle(run)}” will be deleted${lost}. Its commits stay.`;
    if (!(await confirmAction(document.body, { title: "Delete this run?", text, action: "Delete" }))) return;
    await outcome.of("Deleting…", async () => {
      await call("runs.delete", { id }).catch((error) => {
        throw error.kind === "busy" ? new Error("This run is still going. Stop it, then delete it.") : error;
      });
      forgetDraft(id);
      setUnseen(id, false);
      dialog.close("deleted");
    });
  }

  const buttons = h(
    "div",
    { class: "row" },
    button("Delete…", remove, { icon: "trash", class: "danger" }),
    h("span", { class: "grow" }),
    h("button", { class: "primary" }, "Rename"),
  );
  const form = h(
    "form",
    { class: "stack", onsubmit: rename },
    field("Name", input),
    buttons,
    outcome.element,
  );
  const dialog = openDialog(document.body, "Rename or delete", form);
  input.select();
  return whenClosed(dialog);
}

/**
 * @param {File} file
 * @returns {Promise<string | undefined>} The new run's id. Undefined if the dialog shows why there is none.
 */
export async function importRun(file) {
  const outcome = new Outcome();
  const dialog = openDialog(document.body, "Import a run", outcome.element);
  let id;
  await outcome.of(`Checking ${file.name}…`, async () => {
    id = await AgentLoop.importRun(file);
    dialog.close();
  });
  return id;
}
