// What `add` and `remove` do to package.json.

import { resolve } from "../paths.js";
import { FIELDS, parseSpec, sortedByKey, splitAtVersion } from "./manifest.js";
import { memberAt } from "./project.js";

/** @import { FileSystem } from "../files.js" */
/** @import { Call } from "./arguments.js" */
/** @import { Manifest } from "./manifest.js" */
/** @import { Project } from "./project.js" */
/** @import { NpmRegistry } from "./registry.js" */

/**
 * @typedef {object} Addition
 * @property {string} alias
 * @property {string} spec What package.json gets.
 * @property {string} [exact] The version to install, where that is a range.
 */

const FIELD_OPTIONS = {
  "save-dev": "devDependencies",
  "save-optional": "optionalDependencies",
  "save-peer": "peerDependencies",
  "save-prod": "dependencies",
};

/** A range that `^` would widen. */
const NARROW = /^[~<>=]|^\d+\.\d+(\.[x*])?$/;

/**
 * What a word of the command line, such as `name@2`, adds.
 * @param {FileSystem} fs
 * @param {Project} project
 * @param {Call} call
 * @param {NpmRegistry} registry
 * @param {string} word
 * @returns {Promise<Addition>}
 */
export async function additionFor(fs, { members, current, settings }, { manager, options }, registry, word) {
  const { path } = parseSpec("", word);
  const local = path && memberAt(fs, resolve(current.folder, path)).manifest.name;
  if (local) return { alias: local, spec: `file:${path}` };

  const [alias, given] = splitAtVersion(word);
  const declared = FIELDS.map((field) => current.manifest[field]?.[alias]).findLast(Boolean);
  const spec = given || declared || "";
  const { name, range, path: folder, workspace } = parseSpec(alias, spec);
  if (workspace || folder || spec.startsWith("catalog:")) return { alias, spec };
  if (!range || /:|^[^@].*\//.test(alias)) {
    throw new Error(`${word} is not available in the sandbox, which has only what the registry has.`);
  }
  const sibling = !spec && members.slice(1).find(({ manifest }) => manifest.name === name);
  if (sibling) return { alias, spec: manager === "pnpm" ? "workspace:*" : `^${sibling.manifest.version}` };

  const { version } = await registry.choose(name, range);
  const savesExact = options.has("save-exact") || `${settings.saveExact}` === "true";
  const isExact = savesExact || declared === version || (range === version && manager !== "npm");
  const widest = NARROW.test(range) ? range : `^${version}`;
  const prefix = name === alias ? "" : `npm:${name}@`;
  return { alias, spec: prefix + (isExact ? version : widest), exact: prefix + version };
}

/**
 * Puts it in the field that the options name, or else where it was.
 * @param {Manifest} manifest
 * @param {Addition} addition
 * @param {Call["options"]} options
 */
export function addDependency(manifest, { alias, spec }, options) {
  const asked = Object.entries(FIELD_OPTIONS).find(([option]) => options.has(option))?.[1];
  const field = asked ?? FIELDS.findLast((each) => manifest[each]?.[alias]) ?? "dependencies";
  // A peer may be listed a second time. Any other is in one field.
  const others = FIELDS.filter((other) => other !== field && ![field, other].includes("peerDependencies"));
  removeDependency(manifest, alias, others);
  manifest[field] = sortedByKey({ ...manifest[field], [alias]: spec });
}

/**
 * @param {Manifest} manifest
 * @param {string} alias
 */
export function removeDependency(manifest, alias, fields = FIELDS) {
  for (const field of fields.filter((each) => manifest[each]?.[alias] !== undefined)) {
    delete manifest[field][alias];
    if (Object.keys(manifest[field]).length === 0) delete manifest[field];
  }
}
