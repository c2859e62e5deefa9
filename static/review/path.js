// Paths where room is short. The folders give way, and never the file's name.

import { h } from "../ui/dom.js";

/**
 * On one line, cut at the end of its folders. A name that is itself too long wraps.
 *
 * @param {string} path
 */
export function pathLabel(path) {
  const name = path.lastIndexOf("/", path.length - 2);
  const folders = name > 0 && h("span", { class: "truncate" }, path.slice(0, name));
  return h("span", { class: "path", title: path }, folders, h("span", {}, path.slice(folders ? name : 0)));
}

/**
 * For a path inside a sentence: it loses folders from its start until it is short.
 *
 * @param {string} path
 */
export function shortPath(path, length = 32) {
  const names = path.split("/");
  while (names.length > 1 && names.join("/").length > length) names.shift();
  const rest = names.join("/");
  return rest === path ? path : `…/${rest}`;
}
