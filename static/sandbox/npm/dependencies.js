// `install`, `ci`, `add` and `remove`: what they change in the project's files, and what they report.

import { join } from "../paths.js";
import { install } from "./install.js";
import { link } from "./layout.js";
import { semver } from "./libraries.js";
import { updatedLock } from "./lock-update.js";
import { FIELDS, parseSpec, readJson, rewriteJson, sortedByKey, splitAtVersion } from "./manifest.js";
import { lockFilesIn, memberAt } from "./project.js";
import { NpmRegistry } from "./registry.js";
import { installTools } from "./tools.js";
import { selectedMembers } from "./workspaces.js";

/** @import { Process } from "../process.js" */
/** @import { Call } from "./arguments.js" */
/** @import { Asked } from "./install.js" */
/** @import { Manifest } from "./manifest.js" */
/** @import { Project } from "./project.js" */

const FIELD_OPTIONS = {
  "save-dev": "devDependencies",
  "save-optional": "optionalDependencies",
  "save-peer": "peerDependencies",
  "save-prod": "dependencies",
};

/**
 * No file is written unless every step has worked.
 * @param {Process} process
 * @param {Project} project
 * @param {Call} call
 */
export async function changeDependencies(process, project, call) {
  const { command, words, options } = call;
  if (command === "ci" && !project.lockFile) throw new Error("`ci` needs a lock file. Use `install`.");
  const registry = new NpmRegistry(process);
  const isSaved = !options.has("no-save") && options.get("save")?.[0] !== "false";
  const added =
    command === "install"
      ? await Promise.all(words.map((word) => toSave(process, project, call, registry, word)))
      : [];
  const selected = words.length > 0 ? selectedMembers(project, call, process.cwd) : [];
  const exact = Object.fromEntries(added.map(({ alias, spec, exact = spec }) => [alias, exact]));
  const asked = new Map(selected.map(({ folder }) => [folder, exact]));
  const edited = isSaved ? selected : [];
  for (const { manifest } of edited) {
    for (const { alias, spec } of added) add(manifest, alias, spec, options);
    if (command === "remove") for (const alias of words) remove(manifest, alias);
  }
  const locks =
    edited.length > 0 || options.has("package-lock-only") ? lockFilesIn(process.fs, project.root) : [];
  const updates = await Promise.all(
    locks.map((file) => update(process, project, call, registry, file, asked)),
  );
  if (options.has("dry-run")) return say(process, "Nothing was changed, as this is a dry run.");

  for (const { folder, manifest } of edited) rewriteJson(process.fs, join(folder, "package.json"), manifest);
  for (const [at, file] of locks.entries()) {
    if (updates[at]) rewriteJson(process.fs, join(project.root, file), updates[at]);
    else
      warn(
        process,
        `${file} cannot be updated in the sandbox, and no longer matches package.json. Tell the user to run \`${installCommand(file)}\` and commit it.`,
      );
  }
  const frozen = command === "ci" || options.get("frozen-lockfile")?.[0] === "true";
  const plan = await install(process, project, { frozen, asked });
  if (plan.unlocked.length > 0 && words.length === 0 && locks.length === 0) {
    const cure = project.lockFile?.endsWith(".json")
      ? "`npm install --package-lock-only` updates it."
      : "It cannot be updated in the sandbox.";
    warn(
      process,
      `${project.lockFile} lacks ${plan.unlocked.join(", ")}, so the newest that fit were taken. ${cure}`,
    );
  }
  for (const each of plan.unavailable())
    warn(process, `${each} is not available in the sandbox, which has only what the registry has.`);
  if (
    project.settings.patchedDependencies ||
    Object.values(project.members[0].manifest.resolutions ?? {}).some((spec) => /^patch:/.test(spec))
  ) {
    warn(process, "Patches to dependencies are not applied in the sandbox.");
  }
  if (options.has("silent")) return 0;
  for (const { alias, spec } of added) say(process, `+ ${alias}@${spec}`);
  const source = project.lockFile ? ` from ${project.lockFile}` : "";
  return say(
    process,
    `Installed${source}. Each package is downloaded when it is first used. No install script is run.`,
  );
}

/** `install -g`. @param {Process} process @param {Call} call */
export async function installGlobally(process, { words }) {
  const { commands } = await installTools(process, words);
  for (const [name, path] of Object.entries(commands)) {
    if (process.fs.find(`/usr/local/bin/${name}`, false)) process.fs.remove(`/usr/local/bin/${name}`);
    link(process.fs, path, `/usr/local/bin/${name}`);
  }
  return say(process, `Installed. New commands: ${Object.keys(commands).join(", ") || "none"}.`);
}

/**
 * The alias and the spec that package.json gets for a word of the command line.
 * @param {Process} process
 * @param {Project} project
 * @param {Call} call
 * @param {NpmRegistry} registry
 * @param {string} word
 * @returns {Promise<{alias: string, spec: string, exact?: string}>}
 */
async function toSave(process, { members, current, settings }, { manager, options }, registry, word) {
  const { path } = parseSpec("", word);
  const local = path && memberAt(process.fs, join(current.folder, path)).manifest.name;
  if (local) return { alias: local, spec: `file:${path}` };
  const [alias, given] = splitAtVersion(word);
  const declared = FIELDS.map((field) => current.manifest[field]?.[alias]).findLast(Boolean);
  const spec = given || declared || "";
  const { name, range, path: folder, workspace } = parseSpec(alias, spec);
  if (workspace || folder || spec.startsWith("catalog:")) return { alias, spec };
  if (!range || /:|^[^@].*\//.test(alias))
    throw new Error(`${word} is not available in the sandbox, which has only what the registry has.`);
  const sibling = members.slice(1).find(({ manifest }) => manifest.name === name);
  if (sibling && !spec)
    return { alias, spec: manager === "pnpm" ? "workspace:*" : `^${sibling.manifest.version}` };
  const { version } = await registry.choose(name, range);
  const isExact =
    options.has("save-exact") ||
    `${settings.saveExact}` === "true" ||
    (range === version && manager !== "npm") ||
    declared === version;
  const usual = isExact ? version : `^${version}`;
  // A range that `^` would widen is kept.
  const isNarrow = /^[~<>=]|^\d+\.\d+(\.[x*])?$/.test(range) && semver.validRange(range) && !isExact;
  const prefix = name === alias ? "" : `npm:${name}@`;
  return { alias, spec: prefix + (isNarrow ? range : usual), exact: prefix + version };
}

/**
 * @param {Manifest} manifest
 * @param {string} alias
 * @param {string} spec
 * @param {Call["options"]} options
 */
function add(manifest, alias, spec, options) {
  const asked = Object.entries(FIELD_OPTIONS).find(([option]) => options.has(option))?.[1];
  const field = asked ?? FIELDS.findLast((each) => manifest[each]?.[alias]) ?? "dependencies";
  if (field !== FIELDS[0])
    remove(
      manifest,
      alias,
      FIELDS.slice(1).filter((other) => other !== field),
    );
  manifest[field] = sortedByKey({ ...manifest[field], [alias]: spec });
}

/**
 * @param {Manifest} manifest
 * @param {string} alias
 */
function remove(manifest, alias, fields = FIELDS) {
  for (const field of fields.filter((each) => manifest[each]?.[alias] !== undefined)) {
    delete manifest[field][alias];
    if (Object.keys(manifest[field]).length === 0) delete manifest[field];
  }
}

/**
 * The new content of a lock file, if it is of a kind that can be updated.
 * @param {Process} process
 * @param {Project} project
 * @param {Call} call
 * @param {NpmRegistry} registry
 * @param {string} file
 * @param {Asked} asked
 */
async function update({ fs }, project, { options }, registry, file, asked) {
  const lock = file.endsWith(".json") ? readJson(fs, join(project.root, file)) : undefined;
  const withPeers =
    !options.has("legacy-peer-deps") && !options.has("force") && project.settings.legacyPeerDeps !== "true";
  return lock?.packages && updatedLock(lock, project, registry, { asked, withPeers });
}

/** @param {string} lockFile */
function installCommand(lockFile) {
  return `${lockFile.match(/^(pnpm|yarn)/)?.[0] ?? "npm"} install`;
}

/** @param {Process} process @param {string} line */
function say(process, line) {
  process.write(1, `${line}\n`);
  return 0;
}

/** @param {Process} process @param {string} line */
function warn(process, line) {
  process.write(2, `warning: ${line}\n`);
}
