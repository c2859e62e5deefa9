// What node_modules is made of: reserved folders, links to them, and commands.
//
// One version of each package lies at the top, as with npm. Any other lies in `.store`, and whoever needs it has a link
// in its own node_modules. So no package lies inside another, and each can be downloaded alone.

import { dirname, join } from "../paths.js";
import { upwards } from "./manifest.js";

/** @import { FileSystem } from "../files.js" */
/** @import { Package } from "./locks.js" */

/**
 * @typedef {object} PackageNote What a reserved folder holds.
 * @property {string} name
 * @property {string} version
 * @property {string} [integrity]
 * @property {string} [origin]
 * @property {string} root The project's folder.
 * @property {Record<string, string>} [links] Its dependencies' folders, by alias. Without a lock file they are
 *   chosen when it is downloaded.
 * @property {string[]} dependencies The same folders, as a list.
 */

export const STORE = "node_modules/.store";

/** What the last install was made from, and its overrides. */
export const RECORD = "node_modules/.install.json";

/**
 * @param {string} root
 * @param {Package} pack
 * @param {number} [copy] A lock file may have a version several times, with different dependencies.
 */
export function storeFolder(root, { name, version }, copy = 0) {
  return join(
    root,
    STORE,
    `${name}@${version}${copy ? `_${copy}` : ""}`.replaceAll("/", "+"),
    "node_modules",
    name,
  );
}

/**
 * @param {FileSystem} fs
 * @param {string} folder
 * @param {string} root
 * @param {Package} pack
 * @param {Record<string, string>} [links]
 */
export function reserve(fs, folder, root, { name, version, integrity, origin }, links) {
  /** @type {PackageNote} */
  const note = { name, version, integrity, origin, root, links, dependencies: Object.values(links ?? {}) };
  fs.reserve(folder, note);
}

/**
 * The note of a folder that is not downloaded yet.
 * @param {FileSystem} fs
 * @param {string} folder
 * @returns {PackageNote | undefined}
 */
export function noteAt(fs, folder) {
  const node = fs.find(folder);
  return node?.kind === "folder" ? node.source?.note : undefined;
}

/**
 * Where Node would find a package from a folder.
 * @param {FileSystem} fs
 * @param {string} from
 * @param {string} alias
 */
export function findPackage(fs, from, alias) {
  const paths = upwards(from).map((folder) => join(folder, "node_modules", alias));
  return paths.find((path) => fs.find(path));
}

/**
 * Makes a link, unless something is there.
 * @param {FileSystem} fs
 * @param {string} target
 * @param {string} path
 */
export function link(fs, target, path) {
  if (fs.find(path, false)) return;
  fs.mkdir(dirname(path), true);
  fs.symlink(target, path);
}

/**
 * Puts a package's commands into `modules/.bin`. Those of a native tool only say that they cannot run.
 * @param {FileSystem} fs
 * @param {string} modules
 * @param {string} folder The package's.
 * @param {Package} pack
 */
export function linkCommands(fs, modules, folder, { commands = {}, isNative }) {
  for (const [command, file] of Object.entries(commands)) {
    const path = join(modules, ".bin", command);
    if (!isNative) link(fs, join(folder, file), path);
    else if (!fs.find(path, false)) fs.put(path, NATIVE_TOOL, 0o755);
  }
}

const NATIVE_TOOL = `#!/bin/sh
echo "$(basename "$0") is a native program, which cannot run in the sandbox. Run the project's other checks, and say that this one is left to its CI." >&2
exit 126
`;
