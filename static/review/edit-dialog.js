import { isConflict } from "../runtime/errors.js";
import { button, confirmAction, errorNote, note, openDialog } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { shortPath } from "./path.js";

export const MARKERS_HINT =
  "Keep what you want of each part between <<<<<<< and >>>>>>>, and remove the marker lines.";

/**
 * Shows a file to read, with some of its lines selected.
 *
 * @param {ParentNode} parent
 * @param {{path: string, data: Uint8Array}} file
 * @param {import("./source.js").Range} lines
 */
export async function showLines(parent, { path, data }, [first, last]) {
  const { CodeEditor, viewFile } = await import("../components/code-editor.js");
  const editor = new CodeEditor();
  editor.toggleAttribute("readonly", true);
  editor.open(await viewFile(path, data));
  openDialog(parent, shortPath(path), editor).classList.add("wide");
  if (editor.editable && !editor.select(first, last))
    editor.before(note("info", `The file ends before line ${first}. It may have changed since.`));
}

/**
 * Opens a file in the editor. If saving fails, the dialog stays open with what was typed.
 *
 * @param {ParentNode} parent
 * @param {{path: string, data: Uint8Array, version?: string, hint?: string}} file
 * @param {(data: Uint8Array, version: string) => Promise<unknown>} save
 */
export async function editFile(parent, { path, data, version = "", hint }, save) {
  const { CodeEditor, viewFile } = await import("../components/code-editor.js");
  const file = await viewFile(path, data);
  const editor = new CodeEditor();
  const problem = h("div");
  const advice = h("p", { class: "grow hint" }, hint);
  let combining = false;

  async function keep() {
    try {
      await save(await editor.bytes(), version);
      dialog.close();
    } catch (error) {
      const clashed = isConflict(error) && error.details.version;
      fill(problem, clashed ? await clash(error.details).catch(errorNote) : errorNote(error));
    }
  }

  /** @param {Record<string, any>} newer Its `version`, and both texts `combined` where they have lines. */
  async function clash(newer) {
    const combined = newer.combined && (await viewFile(path, newer.combined));
    const goOn = () => {
      version = newer.version;
      if (!combined) return keep();
      combining = true;
      editor.open(combined);
      fill(advice, MARKERS_HINT);
      fill(problem);
      editor.focus();
    };
    const choice = button(combined ? "Combine by hand" : "Replace it with mine", goOn, {
      class: "small",
    });
    // The combined text is made from what was sent, so the offer goes when that changes.
    editor.addEventListener("input", () => choice.isConnected && fill(problem), { once: true });
    const text = h(
      "p",
      { class: "grow" },
      "The same lines were changed while you were editing, so nothing was saved.",
    );
    return Object.assign(note("warning", h("div", { class: "row wrap" }, text, choice)), { role: "alert" });
  }

  /** @param {Event} event */
  async function askFirst(event) {
    if (!editor.dirty && !combining) return;
    event.preventDefault();
    const question = {
      title: "Close without saving?",
      text: `Your edits to ${path} will be lost.`,
      action: "Close",
    };
    if (await confirmAction(parent, question)) dialog.close();
  }

  const footer = h("div", { class: "row" }, advice, button("Save", keep, { class: "primary" }));
  const dialog = openDialog(parent, `Edit ${shortPath(path)}`, editor, problem, footer);
  dialog.classList.add("wide");
  dialog.addEventListener("cancel", askFirst);
  editor.addEventListener("save", keep);
  editor.open(file);
  editor.focus();
}
