// `install`, `ci`, `add` and `remove`: what they change in the project's files, and what they report.

import { join } from "../paths.js";
import { addDependency, additionFor, removeDependency } from "./edits.js";
import { install } from "./install.js";
import { link } from "./layout.js";
import { updatedLock } from "./lock-update.js";
import { readJson, rewriteJson } from "./manifest.js";
import { lockFilesIn } from "./project.js";
import { NpmRegistry } from "./registry.js";
import { installTools } from "./tools.js";
import { selectedMembers } from "./workspaces.js";

/** @import { Process } from "../process.js" */
/** @import { Call } from "./arguments.js" */
/** @import { Asked } from "./install.js" */
/** @import { Project } from "./project.js" */

/**
 * @param {Process} process
 * @param {Project} project
 * @param {Call} call
 */
export async function changeDependencies(process, project, call) {
  const { command, words, options } = call;
  const { lockFile } = project;
  if (command === "ci" && !lockFile) throw new Error("`ci` needs a lock file. Use `install`.");
  if (options.has("dry-run")) throw new Error("--dry-run is not available in the sandbox.");
  const isEdit = command !== "ci" && (words.length > 0 || options.has("package-lock-only"));
  const asked = isEdit ? await edit(process, project, call) : undefined;
  const frozen = !isEdit && (command === "ci" || options.get("frozen-lockfile")?.[0] === "true");
  const plan = await install(process, project, { frozen, asked });

  if (plan.unlocked.length > 0 && !isEdit) {
    const isUpdatable = lockFile?.endsWith(".json");
    const cure = isUpdatable ? "`npm install --package-lock-only` updates it" : "It cannot be updated here";
    warn(process, `${lockFile} lacks ${plan.unlocked.join(", ")}, so the newest were taken. ${cure}.`);
  }
  for (const each of plan.unavailable()) {
    warn(process, `${each} is not available in the sandbox, which has only what the registry has.`);
  }
  if (hasPatches(project)) warn(process, "Patches to dependencies are not applied in the sandbox.");
  const source = lockFile ? ` from ${lockFile}` : "";
  const report = `Installed${source}. Each package is downloaded when it is first used. No install script is run.`;
  if (!options.has("silent")) process.write(1, `${report}\n`);
  return 0;
}

/** `install -g`. @param {Process} process @param {Call} call */
export async function installGlobally(process, { words }) {
  const { commands } = await installTools(process, words);
  for (const [name, path] of Object.entries(commands)) {
    if (process.fs.find(`/usr/local/bin/${name}`, false)) process.fs.remove(`/usr/local/bin/${name}`);
    link(process.fs, path, `/usr/local/bin/${name}`);
  }
  process.write(1, `Installed. New commands: ${Object.keys(commands).join(", ") || "none"}.\n`);
  return 0;
}

/**
 * Adds or removes the packages that are named. No file is written unless every step has worked.
 * @param {Process} process
 * @param {Project} project
 * @param {Call} call
 * @returns {Promise<Asked>}
 */
async function edit(process, project, call) {
  const { fs } = process;
  const { command, words, options } = call;
  const registry = new NpmRegistry(process);
  const [toAdd, toRemove] = command === "remove" ? [[], words] : [words, []];
  const added = await Promise.all(toAdd.map((word) => additionFor(fs, project, call, registry, word)));
  const members = words.length > 0 ? selectedMembers(project, call, process.cwd) : [];
  const exact = Object.fromEntries(added.map(({ alias, spec, exact = spec }) => [alias, exact]));
  const asked = new Map(members.map(({ folder }) => [folder, exact]));
  if (options.has("no-save") || options.get("save")?.[0] === "false") return asked;

  for (const { manifest } of members) {
    for (const addition of added) addDependency(manifest, addition, options);
    for (const alias of toRemove) removeDependency(manifest, alias);
  }
  const withPeers =
    !["legacy-peer-deps", "force"].some((option) => options.has(option)) &&
    project.settings.legacyPeerDeps !== "true";
  const locks = new Map();
  for (const file of lockFilesIn(fs, project.root)) {
    const lock = file.endsWith(".json") ? readJson(fs, join(project.root, file)) : undefined;
    locks.set(file, lock?.packages && (await updatedLock(lock, project, registry, { asked, withPeers })));
  }

  for (const { folder, manifest } of members) rewriteJson(fs, join(folder, "package.json"), manifest);
  for (const [file, lock] of locks) {
    const cure = `Tell the user to run \`${file.match(/^(pnpm|yarn)/)?.[0] ?? "npm"} install\` and commit it.`;
    if (lock) rewriteJson(fs, join(project.root, file), lock);
    else warn(process, `${file} cannot be updated in the sandbox, so it may not match package.json. ${cure}`);
  }
  for (const { alias, spec } of options.has("silent") ? [] : added) process.write(1, `+ ${alias}@${spec}\n`);
  return asked;
}

/** @param {Project} project */
function hasPatches({ settings, members: [{ manifest }] }) {
  const specs = Object.values({ ...manifest.dependencies, ...manifest.resolutions });
  const isPatchedLater = /\bpatch-package\b/.test(manifest.scripts?.postinstall ?? "");
  return settings.patchedDependencies || isPatchedLater || specs.some((spec) => /^patch:/.test(spec));
}

/** @param {Process} process @param {string} line */
function warn(process, line) {
  process.write(2, `warning: ${line}\n`);
}
