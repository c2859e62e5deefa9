// Finds files by globs.

import { join, resolve } from "../../paths.js";

/** @import { NodeRuntime } from "../../node/runtime.js" */

/**
 * The paths of the files and folders that match, in order. It looks into no node_modules folder.
 * @param {NodeRuntime} node
 * @param {string} folder What the globs are relative to.
 * @param {string[]} globs One that starts with "!" leaves out.
 * @param {string[]} [exclude]
 */
export function findPaths(node, folder, globs, exclude = []) {
  const { fs } = node.system;
  const picomatch = node.library("picomatch");
  const isNegated = (/** @type {string} */ glob) => /^!(?!\()/.test(glob);
  const absolute = (/** @type {string} */ glob) =>
    glob.startsWith("/") ? join(glob) : join(folder.replace(/[()[\]{}*?+@!]/g, "\\$&"), glob);
  const unwanted = [...exclude, ...globs.filter(isNegated).map((glob) => glob.slice(1))];
  const isExcluded = picomatch(unwanted.map(absolute), { dot: true });
  /** @type {Set<string>} */
  const found = new Set();
  for (const glob of globs.filter((each) => !isNegated(each))) {
    const matches = picomatch(absolute(glob), { dot: true });
    const visit = (/** @type {string} */ path) => {
      const entry = fs.find(path, false);
      if (!entry || isExcluded(path)) return;
      if (matches(path)) found.add(path);
      if (entry.kind !== "folder") return;
      for (const name of fs.list(path)) if (name !== "node_modules") visit(join(path, name));
    };
    visit(resolve(folder, picomatch.scan(glob, { unescape: true }).base));
  }
  return [...found].sort();
}
