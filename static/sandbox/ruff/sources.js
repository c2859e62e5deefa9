// Which files a command is about.

import { dirname, resolve } from "../paths.js";
import { matches } from "./settings.js";

/** @import { Process } from "../process.js" */
/** @import { Projects } from "./settings.js" */

const REPOSITORY = "/repository/";

/**
 * The files that were named, and those in the named folders that the settings and .gitignore let through.
 * @param {Process} process
 * @param {Projects} projects
 * @param {string[]} words
 * @param {"lint" | "format"} section
 */
export async function findSources(process, projects, words, section) {
  const { fs, cwd } = process;

  /** @param {string} path */
  function isExcluded(path) {
    const settings = projects.settingsIn(dirname(path));
    return [settings.exclude, settings["extend-exclude"], settings[section].exclude].some((each) =>
      matches(each, path),
    );
  }

  /**
   * @param {string} folder
   * @returns {string[]}
   */
  function walk(folder) {
    const settings = projects.settingsIn(folder);
    return fs.list(folder).flatMap((name) => {
      const path = resolve(folder, name);
      if (name === "node_modules" || isExcluded(path)) return [];
      if (fs.lookup(path, false).kind === "folder") return walk(path);
      const isIncluded = matches(settings.include, path) || matches(settings["extend-include"], path);
      return isIncluded && !/\.(toml|md)$/.test(name) && fs.find(path)?.kind === "file" ? [path] : [];
    });
  }

  /** @param {string} path @returns {boolean} */
  const isInExcluded = (path) =>
    path !== cwd && path !== "/" && (isExcluded(path) || isInExcluded(dirname(path)));

  const settings = projects.settingsIn(cwd);
  const paths = words
    .map((word) => resolve(cwd, word))
    .filter((path) => !(settings["force-exclude"] && isInExcluded(path)));
  const named = paths.filter((path) => fs.find(path)?.kind !== "folder");
  const folders = paths.filter((path) => !named.includes(path));
  const found = folders.flatMap(walk);
  const ignored =
    settings["respect-gitignore"] === false ? new Set() : await ignoredOf(process, found, folders);
  return [...new Set([...named, ...found.filter((path) => !ignored.has(path))])].sort();
}

/**
 * Those of the files that .gitignore lists, except in a folder that it lists and that was asked for.
 * @param {Process} process
 * @param {string[]} files
 * @param {string[]} folders
 */
async function ignoredOf(process, files, folders) {
  const asked = [...files, ...folders.map((folder) => `${folder}/`)].filter(
    (path) => path.startsWith(REPOSITORY) && path !== REPOSITORY,
  );
  if (asked.length === 0) return new Set();
  const { stdout } = await process.capture(["git", "check-ignore", "--no-index", "-z", "--", ...asked], {
    cwd: REPOSITORY,
  });
  const ignored = new TextDecoder().decode(stdout).split("\0");
  const wanted = ignored.filter((path) => path.endsWith("/"));
  return new Set(ignored.filter((path) => !wanted.some((folder) => path.startsWith(folder))));
}
