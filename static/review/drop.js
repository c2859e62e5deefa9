// Files and folders dropped on the page, or picked, as paths and bytes.

import { field, openDialog, whenClosed } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { pathLabel } from "./path.js";

/** @typedef {{path: string, file: File}} Dropped */

const LISTED = 8;

/**
 * @param {HTMLElement} zone Has the class "dropping" while files are held over it.
 * @param {(dropped: Dropped[]) => void} take
 */
export function acceptDrops(zone, take) {
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    zone.addEventListener(type, (event) => {
      if (event.defaultPrevented || !event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("dropping", type === "dragover");
      if (type === "drop") droppedFiles(event.dataTransfer).then(take);
    });
  }
}

/**
 * @param {DataTransfer} transfer
 * @returns {Promise<Dropped[]>}
 */
async function droppedFiles(transfer) {
  const found = [...transfer.items].map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry ? walk(entry) : file ? [{ path: file.name, file }] : [];
  });
  return (await Promise.all(found)).flat();
}

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<Dropped[]>}
 */
async function walk(entry) {
  if (entry.name === ".git") return [];
  if (entry.isFile) {
    const file = await new Promise((...settle) => /** @type {FileSystemFileEntry} */ (entry).file(...settle));
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  /** @type {FileSystemEntry[]} */
  const entries = [];
  // A folder is read about a hundred entries at a time.
  for (;;) {
    const batch = await new Promise((...settle) => reader.readEntries(...settle));
    if (batch.length === 0) return (await Promise.all(entries.map(walk))).flat();
    entries.push(...batch);
  }
}

/**
 * Asks which folder the files go to.
 *
 * @param {ParentNode} parent
 * @param {Dropped[]} dropped
 * @returns {Promise<Record<string, Uint8Array> | undefined>} By path. Undefined if the user cancels.
 */
export async function placeFiles(parent, dropped) {
  const names = dropped.slice(0, LISTED).map(({ path }) => pathLabel(path));
  const rest = dropped.length > LISTED && h("p", { class: "muted" }, `and ${dropped.length - LISTED} more`);
  const folder = h("input", { placeholder: "The top of the repository", spellcheck: false });
  const form = h(
    "form",
    { method: "dialog", class: "stack" },
    h("div", {}, names, rest),
    field("Folder", folder, "They join the changes under review. Nothing is committed yet."),
    h("button", { class: "primary", value: "add" }, "Add to changes"),
  );
  const dialog = openDialog(parent, `Add ${plural(dropped.length, "file")}`, form);
  folder.focus();
  await whenClosed(dialog);
  if (dialog.returnValue !== "add") return undefined;
  const read = async (/** @type {Dropped} */ { path, file }) => [
    `${folder.value.trim()}/${path}`,
    new Uint8Array(await file.arrayBuffer()),
  ];
  return Object.fromEntries(await Promise.all(dropped.map(read)));
}
