// What the two checks share: a row for each thing that was tried, and when the rows are out of date.

import { MODEL, REPOSITORY } from "../runtime/settings.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** @typedef {{name: string, grade: keyof typeof MARKS, text: import("../ui/dom.js").Child}} Finding */

const MARKS = /** @type {const} */ ({
  passed: ["done", "Passed"],
  limited: ["alert", "Limited"],
  failed: ["failed", "Failed"],
  untried: ["circle", "Not tried"],
});

/** @param {Finding} finding */
export function findingRow({ name, grade, text }) {
  const [mark, label] = MARKS[grade];
  const words = h("span", {}, grade === "untried" && "Not tried. ", text);
  return h("li", {}, icon(mark, grade === "untried" ? undefined : label), h("strong", {}, name), words);
}

/** Whether a "change" of the settings is one of the repository or the model. @param {Event} event */
export function changesConnection(event) {
  return [null, REPOSITORY, MODEL].includes(/** @type {CustomEvent} */ (event).detail.key);
}
