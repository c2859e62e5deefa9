import { button } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { diffView } from "./diff.js";

/** @typedef {{data: Uint8Array | null, diff: string}} Side */
/** @typedef {{path: string, ours: Side, theirs: Side, combined: Uint8Array | null}} ConflictedFile */

/**
 * What each side did to a file, and the ways to settle it.
 *
 * @param {ConflictedFile} file
 * @param {{keep: (data: Uint8Array | null) => void, combine: (data: Uint8Array) => void}} actions
 */
export function conflictCard({ path, ours, theirs, combined }, { keep, combine }) {
  /**
   * @param {string} title
   * @param {string} choice
   * @param {Side} side
   */
  function column(title, choice, { data, diff }) {
    const choose = button(choice, () => keep(data), { class: "small" });
    const heading = h("div", { class: "row side-header" }, h("strong", { class: "grow" }, title), choose);
    const summary = data === null ? "Deletes the file." : !diff.includes("@@") && "A binary or empty file.";
    return h("div", {}, heading, summary ? h("p", { class: "no-diff muted" }, summary) : diffView(diff));
  }

  const header = h(
    "div",
    { class: "row file-header" },
    icon("alert"),
    h("code", { class: "truncate grow" }, path),
    combined && button("Combine by hand", () => combine(combined), { icon: "edit", class: "small" }),
  );
  const sides = [column("Mine", "Keep mine", ours), column("Theirs, on the branch", "Keep theirs", theirs)];
  const properties = { class: "file conflict", role: "group", ariaLabel: `Conflict in ${path}` };
  return h("div", properties, header, h("div", { class: "sides" }, sides));
}
