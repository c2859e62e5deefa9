// Paths in the sandbox, which are those of Linux.

/** Where the worktree's copy lies. */
export const REPOSITORY = "/repository";

/** Joins the parts and takes out `.`, `..` and doubled slashes. @param {...string} parts */
export function join(...parts) {
  const path = parts.filter(Boolean).join("/");
  const isAbsolute = path.startsWith("/");
  /** @type {string[]} */
  const names = [];
  for (const name of path.split("/")) {
    if (name === ".." && names.length > 0 && names.at(-1) !== "..") names.pop();
    else if (name && name !== "." && !(name === ".." && isAbsolute)) names.push(name);
  }
  return (isAbsolute ? "/" : "") + names.join("/") || ".";
}

/**
 * @param {string} folder
 * @param {string} path Absolute, or relative to `folder`.
 */
export function resolve(folder, path) {
  return path.startsWith("/") ? join(path) : join(folder, path);
}

/** @param {string} path */
export function dirname(path) {
  const slash = path.lastIndexOf("/");
  return slash < 0 ? "." : path.slice(0, slash) || "/";
}

/** @param {string} path */
export function basename(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
