// The `npm`, `npx`, `pnpm` and `yarn` commands. They differ in their words and lock files, and share all else.

import { basename, join, resolve } from "../paths.js";
import { parseCall } from "./arguments.js";
import { changeDependencies, installGlobally } from "./dependencies.js";
import { ensureInstalled } from "./fetch.js";
import { findPackage, noteAt } from "./layout.js";
import { loadSemver } from "./libraries.js";
import { needsOf, splitAtVersion } from "./manifest.js";
import { findProject, memberAt } from "./project.js";
import { NpmRegistry } from "./registry.js";
import { runCommand, runScript, VERSIONS } from "./scripts.js";
import { selectedMembers } from "./workspaces.js";

/** @import { Process } from "../process.js" */
/** @import { Call } from "./arguments.js" */
/** @import { Project } from "./project.js" */

export const reusable = true;

const COMMANDS = "install, ci, add, remove, run, test, exec, dlx, ls, view and init";

/** Commands of pnpm and Yarn that must not be taken for scripts. */
const LACKING =
  /^(audit|cache|config|create|dedupe|init|link|login|outdated|pack|patch|prune|publish|rebuild|store|up|update|upgrade|version|why)$/;

/** @param {Process} process */
export async function main(process) {
  const call = parseCall(process.argv);
  const { manager, command, options, words } = call;
  if (options.has("version") && words.length === 0) return print(process, [VERSIONS[manager]]);
  if (!command || command === "help" || options.has("help")) {
    return print(process, [`In the sandbox, ${manager} has ${COMMANDS}.`]);
  }
  await loadSemver(process);
  process.cwd = resolve(process.cwd, options.get("prefix")?.at(-1) ?? ".");
  if (command === "view") return view(process, call);
  if (command === "init" && words.length === 0)
    return startManifest(process, { name: basename(process.cwd), version: "1.0.0" });
  if (command === "install" && options.has("global")) return installGlobally(process, call);

  if (command === "install" && words.length > 0 && !(await findProject(process, process.cwd))) {
    // First, so that a refusal leaves no empty manifest.
    if (/^[@\w]/.test(words[0]) && !words[0].includes(":"))
      await new NpmRegistry(process).list(splitAtVersion(words[0])[0]);
    startManifest(process, {});
  }
  const project = await findProject(process, process.cwd);
  if (command === "exec" || command === "dlx") return runCommand(process, project, call);
  if (!project) throw new Error(`There is no package.json in ${process.cwd} or above it.`);
  if (/^(install|ci|remove)$/.test(command)) return changeDependencies(process, project, call);
  if (command === "ls") return list(process, project, call);
  if (command === "prefix") return print(process, [project.root]);
  if (command === "root") return print(process, [join(project.root, "node_modules")]);
  if (command === "run") return runScript(process, project, call);
  const isScript = manager === "npm" ? /^(test|start|stop|restart)$/.test(command) : !LACKING.test(command);
  if (isScript) return runScript(process, project, { ...call, words: [command, ...words] });
  const hint = project.current.manifest.scripts?.[command]
    ? `For the script, use \`${manager} run ${command}\`.`
    : `It has ${COMMANDS}.`;
  throw new Error(`\`${manager} ${command}\` is not available in the sandbox. ${hint}`);
}

/**
 * `ls`: the direct dependencies, or the packages that are named.
 * @param {Process} process
 * @param {Project} project
 * @param {Call} call
 */
async function list(process, project, call) {
  const { fs } = process;
  await ensureInstalled(process, project.root);
  let count = 0;
  for (const { folder, manifest } of selectedMembers(project, call, process.cwd)) {
    const aliases = call.words.length > 0 ? call.words : needsOf(manifest, true).map(({ alias }) => alias);
    const rows = aliases.sort().flatMap((alias) => {
      const path = findPackage(fs, folder, alias);
      return path ? [`${alias}@${(noteAt(fs, path) ?? memberAt(fs, path).manifest).version}`] : [];
    });
    count += rows.length;
    const lines = (rows.length > 0 ? rows : ["(empty)"]).map(
      (row, at, all) => `${at < all.length - 1 ? "├" : "└"}── ${row}`,
    );
    print(process, [`${manifest.name ?? basename(folder)}@${manifest.version ?? ""} ${folder}`, ...lines]);
  }
  return count === 0 && call.words.length > 0 ? 1 : 0;
}

/** `view`: what the registry's short list says of one version. @param {Process} process @param {Call} call */
async function view(process, { words: [spec, field] }) {
  if (!spec) throw new Error("Name a package.");
  const [name, range] = splitAtVersion(spec);
  const registry = new NpmRegistry(process);
  const { dist, ...manifest } = await registry.choose(name, range || "*");
  const { versions, "dist-tags": tags } = await registry.list(name);
  const value = field ? { ...manifest, versions: Object.keys(versions), "dist-tags": tags }[field] : manifest;
  if (value === undefined) throw new Error(`The field ${field} of ${name} is not available in the sandbox.`);
  return print(process, [typeof value === "string" ? value : JSON.stringify(value, null, 2)]);
}

/** Writes a package.json, where there is none. @param {Process} process @param {object} manifest */
function startManifest({ fs, cwd }, manifest) {
  const path = join(cwd, "package.json");
  if (!fs.find(path)) fs.put(path, `${JSON.stringify(manifest, null, 2)}\n`);
  return 0;
}

/** @param {Process} process @param {string[]} lines */
function print(process, lines) {
  process.write(1, `${lines.join("\n")}\n`);
  return 0;
}
