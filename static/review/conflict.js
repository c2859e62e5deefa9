import { outputBlock } from "../run/approval.js";
import { button } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { diffView } from "./diff.js";
import { pathLabel } from "./path.js";

/** @typedef {{diff: string, deletes: boolean, loses: string | null}} Side `loses` is null for the other's whole file. */
/** @typedef {{id: string, path: string, ours: Side, theirs: Side, combined: Uint8Array | null}} ConflictedFile */

/**
 * What each side did to a file, and the ways to settle it.
 *
 * @param {ConflictedFile} file
 * @param {{keep: (side: 'ours' | 'theirs') => void, combine: (data: Uint8Array) => void}} actions
 * @param {'branch' | 'base'} [source] Where their side is from.
 */
export function conflictCard({ path, ours, theirs, combined }, { keep, combine }, source = "branch") {
  /**
   * @param {string} title
   * @param {'ours' | 'theirs'} name
   * @param {Side} side
   */
  function column(title, name, { diff, deletes, loses }) {
    const [own, other] = name === "ours" ? ["mine", "their"] : ["theirs", "my"];
    const choose = button(`Keep ${own}`, () => keep(name), { class: "small" });
    const heading = h("div", { class: "row side-header" }, h("strong", { class: "grow" }, title), choose);
    const what =
      loses === null
        ? `${other} whole change to this file.`
        : loses
          ? `${other} lines:`
          : `${other} removal of the lines in dispute.`;
    const lines = loses && h("div", { role: "group", ariaLabel: `Keeping ${own} loses` }, outputBlock(loses));
    const cost = h("div", { class: "loses small" }, h("p", {}, `Loses ${what}`), lines);
    const summary = deletes ? "Deletes the file." : !diff.includes("@@") && "No changed lines to show.";
    return h(
      "div",
      {},
      heading,
      cost,
      summary ? h("p", { class: "no-diff muted" }, summary) : diffView(diff),
    );
  }

  const header = h(
    "div",
    { class: "row file-header" },
    icon("alert"),
    pathLabel(path),
    combined && button("Combine by hand", () => combine(combined), { icon: "edit", class: "small" }),
  );
  const sides = [column("Mine", "ours", ours), column(`Theirs, on the ${source}`, "theirs", theirs)];
  const properties = { class: "file conflict", role: "group", ariaLabel: `Conflict in ${path}` };
  return h("div", properties, header, h("div", { class: "sides" }, sides));
}
