import { note } from "../ui/controls.js";
import { h } from "../ui/dom.js";

/**
 * The changes that a run's policy dropped.
 *
 * @param {Record<string, string>} reasons By path. What is between backticks is drawn as code.
 */
export function leftOutNote(reasons) {
  const items = Object.entries(reasons).map(([path, why]) => {
    const words = why.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
    return h("li", {}, h("code", {}, path), ": ", words);
  });
  return note("warning", "Left out of the commit:", h("ul", { class: "left-out" }, items));
}
