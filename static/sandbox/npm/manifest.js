// package.json, and the words in which it asks for a dependency.

import { basename, dirname, join } from "../paths.js";
import { semver } from "./libraries.js";

/** @import { FileSystem } from "../files.js" */

/** @typedef {Record<string, any>} Manifest A package.json, or a registry's or a lock file's copy of one. */

/**
 * @typedef {object} Need One dependency of a package.
 * @property {string} alias The name that it is imported by.
 * @property {string} spec
 * @property {boolean} dev
 * @property {boolean} optional
 * @property {boolean} peer
 */

/**
 * @typedef {object} Override
 * @property {string} name
 * @property {string} spec What is installed instead.
 * @property {string} [range] It applies only to those who ask for one of these versions.
 * @property {string} [parent] It applies only to this package's dependency.
 */

/** Where a name is in several, the last one counts. */
export const FIELDS = ["peerDependencies", "dependencies", "optionalDependencies", "devDependencies"];

const NAME = /^(@[\w~-][\w.~-]*\/)?[\w~-][\w.~-]*$/;
const SYSTEMS = "aix|android|darwin|freebsd|linux(-?musl)?|netbsd|openbsd|openharmony|sunos|win32|windows";
const PROCESSORS = "32|64|amd64|arm|ia32|loong|mips|ppc|riscv|s390|universal|x64|x86";
const PLATFORM = new RegExp(`[/-]((${SYSTEMS})-(${PROCESSORS})|wasm32)`);

/**
 * @param {FileSystem} fs
 * @param {string} path
 * @returns {any}
 */
export function readJson(fs, path) {
  try {
    return JSON.parse(fs.readText(path).trimStart());
  } catch (error) {
    throw error instanceof SyntaxError ? new Error(`${path} is not valid JSON: ${error.message}`) : error;
  }
}

/**
 * Rewrites a JSON file, with the indentation and the line ends that it has.
 * @param {FileSystem} fs
 * @param {string} path
 * @param {unknown} value
 */
export function rewriteJson(fs, path, value) {
  const old = fs.readText(path);
  const text =
    JSON.stringify(value, null, old.match(/^[ \t]+(?=")/m)?.[0] ?? 2) + (/\n$/.test(old) ? "\n" : "");
  fs.write(path, old.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text);
}

/** In npm's order. @template T @param {Record<string, T>} record */
export function sortedByKey(record) {
  return Object.fromEntries(Object.entries(record).sort(([a], [b]) => a.localeCompare(b, "en")));
}

/** A folder and those above it, nearest first. @param {string} folder @returns {string[]} */
export function upwards(folder) {
  return folder === "/" ? [folder] : [folder, ...upwards(dirname(folder))];
}

/**
 * @param {Manifest} manifest
 * @param {boolean} withDev
 * @returns {Need[]}
 */
export function needsOf(manifest, withDev) {
  const needs = new Map();
  for (const field of withDev ? FIELDS : FIELDS.slice(0, -1)) {
    const peer = field === "peerDependencies";
    for (const [alias, spec] of Object.entries(manifest[field] ?? {})) {
      const optional = peer
        ? !!manifest.peerDependenciesMeta?.[alias]?.optional
        : field.startsWith("optional");
      const need = { alias, spec: String(spec), dev: field === "devDependencies", optional, peer };
      if (NAME.test(alias)) needs.set(alias, need);
    }
  }
  return [...needs.values()];
}

/** A package's commands: their files by their names. @param {Manifest} manifest */
export function commandsOf({ name = "", bin }) {
  const commands = Object.entries(typeof bin === "string" ? { [name]: bin } : (bin ?? {}));
  return Object.fromEntries(commands.map(([command, file]) => [basename(command), join("/", file).slice(1)]));
}

/**
 * Whether a package is one platform's binary, by its name. None of those can run in a tab.
 * @param {string} name
 */
export function isPlatformBinary(name) {
  return PLATFORM.test(name);
}

/** Whether a package is made for some processors only, or not for Linux. @param {Manifest} manifest */
export function isForOtherPlatform({ os = [], cpu = [] }) {
  const allowed = [os].flat().filter((name) => !name.startsWith("!"));
  return cpu.length > 0 || (allowed.length > 0 && !allowed.includes("linux"));
}

/** `@scope/name@^1` as its name and the rest. @param {string} text */
export function splitAtVersion(text) {
  const at = text.indexOf("@", 1);
  return at < 0 ? [text, ""] : [text.slice(0, at), text.slice(at + 1)];
}

/**
 * Where a dependency comes from: a registry's `name` and `range` (or tag), a `path`, a `workspace`, or else none.
 * @param {string} alias
 * @param {string} spec
 * @returns {{name: string, range?: string, path?: string, workspace?: boolean}}
 */
export function parseSpec(alias, spec) {
  const [, protocol = "", rest] = /** @type {string[]} */ (spec.trim().match(/^(?:([a-z+]+):)?(.*)$/s));
  if (["file", "link", "portal"].includes(protocol) || /^\.{0,2}\/|^\.\.?$/.test(rest)) {
    return /^\/\//.test(rest) && protocol !== "file" ? { name: alias } : { name: alias, path: rest };
  }
  if (protocol === "workspace")
    return { name: /.@/.test(rest) ? splitAtVersion(rest)[0] : alias, workspace: true };
  if (protocol === "patch")
    return parseSpec(alias, splitAtVersion(decodeURIComponent(rest.split("#")[0]))[1]);
  if (protocol === "npm" && semver.validRange(rest, true) === null) {
    const [name, range] = splitAtVersion(rest);
    return { name, range: range || "*" };
  }
  const isRegistry = protocol === "npm" || (!protocol && !rest.includes("/"));
  return isRegistry ? { name: alias, range: rest || "*" } : { name: alias };
}

/**
 * Whether an installed version will do for a spec. Any version does for a tag or an address.
 * @param {{name: string, version: string}} installed
 * @param {string} alias
 * @param {string} spec
 */
export function fits(installed, alias, spec) {
  const { name, range } = parseSpec(alias, spec);
  if (range === undefined) return true;
  const isAny = range === "*" || semver.validRange(range, true) === null;
  return installed.name === name && (isAny || semver.satisfies(installed.version, range, true));
}

/**
 * The spec that counts for a need of the package `parent`.
 * @param {Override[]} overrides
 * @param {string} parent
 * @param {Need} need
 */
export function overridden(overrides, parent, { alias, spec }) {
  const applying = overrides.filter(({ name, range, parent: only = parent }) => {
    if (name !== alias || only !== parent) return false;
    return !range || (semver.validRange(range) && semver.validRange(spec) && semver.intersects(range, spec));
  });
  return (applying.find((each) => each.parent) ?? applying[0])?.spec ?? spec;
}
