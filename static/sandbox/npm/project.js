// A project: its root, its workspaces, and the settings that decide what is installed.

import { join } from "../paths.js";
import { parseYaml } from "./libraries.js";
import { readJson, splitAtVersion, upwards } from "./manifest.js";

/** @import { FileSystem } from "../files.js" */
/** @import { Process } from "../process.js" */
/** @import { Manifest, Override } from "./manifest.js" */

/** @typedef {{folder: string, manifest: Manifest}} Member The root package, or a workspace. */

/**
 * @typedef {object} Project
 * @property {string} root
 * @property {Member[]} members The root's is first.
 * @property {Member} current The one that holds the working folder.
 * @property {string | undefined} lockFile Its name.
 * @property {Record<string, any>} settings From .npmrc, pnpm's and Yarn's files, with names in camel case.
 */

const LOCK_FILES = {
  "npm-shrinkwrap.json": "npm",
  "package-lock.json": "npm",
  "pnpm-lock.yaml": "pnpm",
  "yarn.lock": "yarn",
};

/**
 * The project of the nearest package.json, if there is one.
 * @param {Process} process
 * @param {string} cwd
 * @returns {Promise<Project | undefined>}
 */
export async function findProject(process, cwd) {
  const { fs } = process;
  const folders = upwards(cwd.replace(/\/node_modules(\/.*)?$/, "") || "/").filter((folder) =>
    ["package.json", "pnpm-workspace.yaml"].some((file) => fs.find(join(folder, file))),
  );
  let found;
  for (const root of folders) {
    const { manifest } = memberAt(fs, root);
    const settings = await readSettings(process, root, manifest);
    const patterns = settings.packages ?? manifest.workspaces?.packages ?? manifest.workspaces;
    const workspaces = workspaceFolders(fs, root, Array.isArray(patterns) ? patterns : []);
    if (root !== folders[0] && !workspaces.includes(folders[0])) continue;
    const members = [root, ...workspaces].map((folder) => memberAt(fs, folder));
    const current = members.find(({ folder }) => folder === folders[0]) ?? members[0];
    found = { root, members, current, settings, lockFile: lockFileOf(fs, members[0]) };
  }
  return found;
}

/**
 * @param {FileSystem} fs
 * @param {string} folder
 * @returns {Member}
 */
export function memberAt(fs, folder) {
  const path = join(folder, "package.json");
  return { folder, manifest: fs.find(path) ? readJson(fs, path) : {} };
}

/** The lock files that a folder has. @param {FileSystem} fs @param {string} folder */
export function lockFilesIn(fs, folder) {
  return Object.keys(LOCK_FILES).filter((file) => fs.find(join(folder, file)));
}

/**
 * A spec, or for `catalog:` the one that the catalog has.
 * @param {Project} project
 * @param {string} alias
 * @param {string} spec
 * @returns {string}
 */
export function fromCatalog({ settings }, alias, spec) {
  if (!spec.startsWith("catalog:")) return spec;
  const name = spec.slice("catalog:".length) || "default";
  const listed = (settings.catalogs?.[name] ?? (name === "default" ? settings.catalog : undefined))?.[alias];
  if (!listed) throw new Error(`The catalog "${name}" has no entry for ${alias}.`);
  return listed;
}

/** npm's and pnpm's overrides and Yarn's resolutions. @param {Project} project */
export function overridesOf(project) {
  const { manifest } = project.members[0];
  const own = { ...manifest.devDependencies, ...manifest.dependencies };
  /** @type {Override[]} */
  const found = [];
  /** @param {Record<string, any>} table @param {string} [outer] */
  const read = (table, outer) => {
    for (const [key, value] of Object.entries(table)) {
      // `a>b` is pnpm's way to say b under a, and `a/b` is Yarn's.
      const steps = key.replaceAll("**/", "").split(/(?<=[^ |@])>(?=[@a-z])|(?<!(?:^|[/>])@[^/]*)\//);
      const [name, range] = splitAtVersion(steps.at(-1) ?? "");
      const parent = steps.length > 1 ? splitAtVersion(steps.at(-2) ?? "")[0] : outer;
      const given = typeof value === "string" ? value : value?.["."];
      const spec = given?.startsWith("$") ? own[given.slice(1)] : given;
      if (spec)
        found.push({
          name,
          range: range.replace(/^npm:/, ""),
          parent,
          spec: fromCatalog(project, name, spec),
        });
      if (value && typeof value === "object") read(value, name);
    }
  };
  read({ ...manifest.resolutions, ...manifest.overrides, ...project.settings.overrides });
  return found;
}

/** A pattern in which `*` stands for any text. @param {string} pattern */
export function wildcard(pattern) {
  return new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replace(/\*+/g, ".*")}$`);
}

/** Of several, that of the package manager which the project names. @param {FileSystem} fs @param {Member} root */
function lockFileOf(fs, { folder, manifest }) {
  const files = /** @type {(keyof typeof LOCK_FILES)[]} */ (lockFilesIn(fs, folder));
  return files.find((file) => manifest.packageManager?.startsWith(`${LOCK_FILES[file]}@`)) ?? files[0];
}

/**
 * @param {Process} process
 * @param {string} root
 * @param {Manifest} manifest
 */
async function readSettings(process, root, manifest) {
  const read = (/** @type {string} */ file) =>
    process.fs.find(join(root, file)) ? process.fs.readText(join(root, file)) : "";
  const settings = { ...manifest.pnpm };
  for (const [, key, value] of read(".npmrc").matchAll(/^([a-z-]+) *= *(.*?)\s*$/gm)) {
    settings[key.replace(/-(.)/g, (_, letter) => letter.toUpperCase())] = value;
  }
  for (const text of [read(".yarnrc.yml"), read("pnpm-workspace.yaml")]) {
    if (text) Object.assign(settings, await parseYaml(process, text));
  }
  return settings;
}

/**
 * @param {FileSystem} fs
 * @param {string} root
 * @param {string[]} patterns
 */
function workspaceFolders(fs, root, patterns) {
  const folders = new Set();
  for (const pattern of patterns) {
    const names = join(pattern.replace(/^!/, "")).split("/");
    for (const folder of matchingFolders(fs, root, names)) {
      if (pattern.startsWith("!")) folders.delete(folder);
      else if (folder !== root && fs.find(join(folder, "package.json"))) folders.add(folder);
    }
  }
  return [...folders];
}

/**
 * @param {FileSystem} fs
 * @param {string} folder
 * @param {string[]} names What is left of a pattern.
 * @returns {string[]}
 */
function matchingFolders(fs, folder, [name, ...rest]) {
  if (fs.find(folder, false)?.kind !== "folder") return [];
  if (name === undefined) return [folder];
  if (!name.includes("*")) return matchingFolders(fs, join(folder, name), rest);
  const children = fs
    .list(folder)
    .filter((each) => !/^(\.|node_modules$)/.test(each) && wildcard(name).test(each));
  const below = children.flatMap((each) =>
    matchingFolders(fs, join(folder, each), name === "**" ? [name, ...rest] : rest),
  );
  return name === "**" ? [...matchingFolders(fs, folder, rest), ...below] : below;
}
