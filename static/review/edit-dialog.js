import { button, confirmAction, errorNote, openDialog } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";

/**
 * Opens a file in the editor. If saving fails, the dialog stays open with what was typed.
 *
 * @param {ParentNode} parent
 * @param {{path: string, data: Uint8Array, hint?: string}} file
 * @param {(data: Uint8Array) => Promise<unknown>} save
 */
export async function editFile(parent, { path, data, hint }, save) {
  const { CodeEditor } = await import("../components/code-editor.js");
  const editor = new CodeEditor();
  const problem = h("div");

  async function keep() {
    try {
      await save(await editor.bytes());
      dialog.close();
    } catch (error) {
      fill(problem, errorNote(error));
    }
  }

  /** @param {Event} event */
  async function askFirst(event) {
    if (!editor.dirty) return;
    event.preventDefault();
    const question = {
      title: "Close without saving?",
      text: `Your edits to ${path} will be lost.`,
      action: "Close",
    };
    if (await confirmAction(parent, question)) dialog.close();
  }

  const footer = h(
    "div",
    { class: "row" },
    h("p", { class: "grow hint" }, hint),
    button("Save", keep, { class: "primary" }),
  );
  const dialog = openDialog(parent, `Edit ${path}`, editor, problem, footer);
  dialog.classList.add("wide");
  dialog.addEventListener("cancel", askFirst);
  editor.addEventListener("save", keep);
  editor.open({ path, data });
  editor.focus();
}
