// What ruff learns from the files around one: which package it is in, and which of its imports are the project's.

import { basename, dirname } from "../paths.js";

/** @import { FileSystem } from "../files.js" */
/** @import { Table } from "./settings.js" */

const IMPORT = /^[ \t]*(?:from[ \t]+(\w[\w.]*)|import[ \t]+(\w[^#;\n]*))/gm;

/**
 * The names of the packages that a file is in, outermost first.
 * @param {FileSystem} fs
 * @param {string} path
 * @returns {string[]}
 */
export function packagesOf(fs, path) {
  const folder = dirname(path);
  return folder !== "/" && fs.find(`${folder}/__init__.py`)
    ? [...packagesOf(fs, folder), basename(folder)]
    : [];
}

/**
 * The isort settings, with the file's imports listed under the sections that ruff would find for them.
 * @param {FileSystem} fs
 * @param {{path: string, text: string, settings: Table}} file
 * @param {(name: string) => boolean} isStandard
 */
export function isortSettings(fs, { path, text, settings }, isStandard) {
  const { isort = {} } = settings.lint;
  const lists = Object.keys(isort).filter((key) => /^(known-|extra-standard)/.test(key));
  /** @type {string[]} */
  const listed = [...lists.map((key) => isort[key]), ...Object.values(isort.sections ?? {})].flat();
  const prefixes = listed.map((pattern) => (pattern.includes("*") ? pattern.split("*")[0] : `${pattern}.`));
  const imported = [...text.matchAll(IMPORT)]
    .flatMap(([, from, names]) => from ?? names.split(","))
    .flatMap((each) => each.trim().match(/^\w[\w.]*/) ?? [])
    .filter((name) => !prefixes.some((prefix) => `${name}.`.startsWith(prefix)));

  const folders = settings.src.flatMap((/** @type {string} */ folder) => expand(fs, folder));
  const ownPackage = isort["detect-same-package"] === false ? undefined : packagesOf(fs, path)[0];
  const isOwn = (/** @type {string} */ name) =>
    name.split(".")[0] === ownPackage ||
    folders.some((/** @type {string} */ folder) => hasModule(fs, folder, name));
  const own = [...new Set(imported)].filter((name) => isOwn(name) && !isStandard(name)).sort();
  // A listed module stands for those inside it too, which ruff's own search does not assume.
  const others = imported.filter((name) => !isOwn(name) && own.some((each) => name.startsWith(`${each}.`)));
  return {
    ...isort,
    "known-first-party": [...(isort["known-first-party"] ?? []), ...own],
    "known-third-party": [...(isort["known-third-party"] ?? []), ...new Set(others)],
  };
}

/**
 * @param {FileSystem} fs
 * @param {string} folder
 * @param {string} name
 */
function hasModule(fs, folder, name) {
  const stem = `${folder}/${name.replaceAll(".", "/")}`;
  return fs.find(stem)?.kind === "folder" || Boolean(fs.find(`${stem}.py`) ?? fs.find(`${stem}.pyi`));
}

/**
 * The folders that a path stands for, in which a name may be `*`.
 * @param {FileSystem} fs
 * @param {string} path
 * @returns {string[]}
 */
function expand(fs, path) {
  const [, parent, rest] = /^(.*?)\/\*(\/.*|)$/.exec(path) ?? [];
  if (parent === undefined) return [path];
  const names = fs.find(parent)?.kind === "folder" ? fs.list(parent) : [];
  return names.flatMap((name) => expand(fs, `${parent}/${name}${rest}`));
}
