import { exactInput } from "../setup/fields.js";
import { openDialog, whenClosed } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { Slices } from "../ui/slices.js";
import { lineCounts } from "./diff.js";
import { statusBadge } from "./file-change.js";
import { pathLabel } from "./path.js";

/** @import { ChangedFile } from "./source.js" */

const SLICE_FILES = 25;
const PAGE_KEY_FILES = 10;

/**
 * Lists the changed files, and narrows the list to the paths that hold each typed word.
 *
 * @param {ParentNode} parent
 * @param {ChangedFile[]} files
 * @param {(file: ChangedFile) => boolean} isViewed
 * @returns {Promise<string>} The chosen path, or "" if none was chosen.
 */
export function chooseFile(parent, files, isViewed) {
  let [matches, at] = [files, 0];
  const slices = new Slices();
  const list = h("div", { id: "file-index", role: "listbox", ariaLabel: "Changed files", tabIndex: -1 });
  const nothing = h("p", { class: "empty" }, "No changed file's path matches.");
  const query = exactInput({
    role: "combobox",
    ariaLabel: "Filter the files",
    placeholder: "Filter the files",
    ariaExpanded: "true",
    "aria-controls": list.id,
    oninput: filter,
    onkeydown: onKey,
  });

  function filter() {
    const words = query.value.toLowerCase().split(/\s+/);
    matches = files.filter(({ path }) => words.every((word) => path.toLowerCase().includes(word)));
    nothing.hidden = matches.length > 0;
    slices.clear();
    fill(list).hidden = matches.length === 0;
    drawMore();
    for (let drawn = SLICE_FILES; drawn < matches.length; drawn += SLICE_FILES) slices.push(drawMore);
    select(0);
  }

  function drawMore() {
    const start = list.childElementCount;
    for (const [offset, file] of matches.slice(start, start + SLICE_FILES).entries()) {
      const row = h(
        "div",
        {
          id: `file-${start + offset}`,
          class: "row",
          role: "option",
          onclick: () => dialog.close(file.path),
        },
        pathLabel(file.path),
        isViewed(file) && icon("done", "viewed"),
        statusBadge(file),
        !file.binary && lineCounts(file.added, file.removed),
      );
      list.append(row);
    }
  }

  /** @param {number} index */
  function select(index) {
    list.children[at]?.removeAttribute("aria-selected");
    at = Math.max(0, Math.min(index, list.childElementCount - 1));
    const row = list.children[at];
    row?.setAttribute("aria-selected", "true");
    if (index > 0 || list.scrollTop > 0) row?.scrollIntoView({ block: "nearest" });
    query.setAttribute("aria-activedescendant", row?.id ?? "");
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: PAGE_KEY_FILES, PageUp: -PAGE_KEY_FILES }[event.key];
    if (event.isComposing) return;
    if (step) select(at + step);
    else if (event.key === "Enter" && matches[at]) dialog.close(matches[at].path);
    else return;
    event.preventDefault();
  }

  const dialog = openDialog(parent, "File index", query, list, nothing);
  dialog.classList.add("file-index");
  filter();
  // On a phone, the keyboard would cover the list.
  if (matchMedia("(pointer: fine)").matches) query.focus();
  return whenClosed(dialog);
}
