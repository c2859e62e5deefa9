import { exactInput, form } from "../setup/fields.js";
import { Outcome } from "../setup/outcome.js";
import { field, openDialog } from "../ui/controls.js";
import { h } from "../ui/dom.js";

/**
 * Asks until `begin` accepts a path. If the user gives up, it never resolves.
 * @template T
 * @param {ParentNode} parent
 * @param {(path: string) => Promise<T>} begin
 * @returns {Promise<T>}
 */
export function askForPath(parent, begin) {
  const { promise, resolve } = /** @type {PromiseWithResolvers<T>} */ (Promise.withResolvers());
  const path = exactInput({ placeholder: "notes/idea.md" });
  const outcome = new Outcome();
  const create = () =>
    outcome.of("Checking…", async () => {
      resolve(await begin(path.value.trim()));
      dialog.close();
    });
  const parts = [
    field("Path", path, "Folders are made as needed."),
    h("button", { class: "primary" }, "Create"),
  ];
  const dialog = openDialog(parent, "New file", form(create, outcome, parts));
  path.focus();
  return promise;
}
