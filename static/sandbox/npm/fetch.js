// Downloading packages when they are first used. This is what other programs call.

import { NotFetched } from "../files.js";
import { dirname, join, resolve } from "../paths.js";
import { install, isInstalled } from "./install.js";
import { findPackage, link, linkCommands, noteAt, RECORD, reserve, storeFolder } from "./layout.js";
import { loadSemver, unpackPackage } from "./libraries.js";
import { describe } from "./locks.js";
import { commandsOf, fits, isPlatformBinary, needsOf, overridden, parseSpec, readJson } from "./manifest.js";
import { findProject } from "./project.js";
import { NpmRegistry } from "./registry.js";
import { refusal, replaceNativeCode } from "./stand-ins.js";

/** @import { Process } from "../process.js" */
/** @import { PackageNote } from "./layout.js" */
/** @import { Manifest, Need } from "./manifest.js" */

/** The downloads that are under way, by folder. @type {Map<string, Promise<string[]>>} */
const downloads = new Map();

/**
 * Installs the nearest project, unless it is installed as its files now ask. Gives whether it did.
 * @param {Process} process
 * @param {string} cwd
 */
export async function ensureInstalled(process, cwd) {
  const project = await findProject(process, cwd);
  if (!project || isInstalled(process.fs, project)) return false;
  await install(process, project);
  return true;
}

/**
 * Downloads the packages that these folders are reserved for. Other folders are passed over.
 * @param {Process} process
 * @param {Iterable<string>} folders
 * @param {{deep?: boolean}} [options] With `deep`, also all that they depend on.
 */
export async function fetchPackages(process, folders, { deep = false } = {}) {
  const registry = new NpmRegistry(process);
  const seen = new Set();
  /** @param {string} path */
  const fetchOne = async (path) => {
    const note = noteAt(process.fs, path);
    const folder = note && process.fs.realpath(path);
    if (!folder || seen.has(folder)) return;
    seen.add(folder);
    const download =
      downloads.get(folder) ?? mount(process, registry, folder, note).finally(() => downloads.delete(folder));
    downloads.set(folder, download);
    const dependencies = await download;
    if (deep) await Promise.all(dependencies.map(fetchOne));
  };
  await Promise.all([...folders].map(fetchOne));
}

/**
 * Does something with files, after downloading each package that it reaches into.
 * @template T
 * @param {Process} process
 * @param {() => T} operation
 * @returns {Promise<T>}
 */
export async function fetchingFor(process, operation) {
  for (;;) {
    try {
      return operation();
    } catch (error) {
      if (!(error instanceof NotFetched)) throw error;
      await fetchPackages(process, [error.path]);
    }
  }
}

/**
 * Downloads the package that Node would find for this name from a folder. Gives its own folder, if it is installed.
 * @param {Process} process
 * @param {string} from
 * @param {string} name
 */
export async function fetchByName(process, from, name) {
  const { fs } = process;
  const path = findPackage(fs, from, name);
  if (!path) return undefined;
  await fetchPackages(process, [path]);
  return fs.realpath(path);
}

/**
 * Fills a reserved folder, and links its dependencies. Gives the folders of those that it always needs.
 * @param {Process} process
 * @param {NpmRegistry} registry
 * @param {string} folder
 * @param {PackageNote} note
 */
async function mount(process, registry, folder, note) {
  const { fs } = process;
  await loadSemver(process);
  const files = await filesOf(process, registry, note);
  const text = new TextDecoder().decode(files.get("package.json")?.bytes);
  const manifest = JSON.parse(text || "{}");
  const isBundled = (/** @type {Need} */ { alias }) => files.has(`node_modules/${alias}/package.json`);
  const declared = needsOf(manifest, false).filter((need) => !isBundled(need));
  const further = needsOf({ dependencies: replaceNativeCode(files, manifest) }, false);
  const needs = [...declared, ...further];
  const links = {
    ...note.links,
    ...(await chooseDependencies(process, registry, note, note.links ? further : needs)),
  };
  const commands = Object.values(commandsOf(manifest));
  fs.mount(
    folder,
    [...files].map(([path, { bytes, mode }]) => [path, bytes, commands.includes(path) ? 0o755 : mode]),
  );
  for (const [alias, target] of Object.entries(links)) {
    // A package at the top is found with no link, and a folder with no link in it is cheaper to hand to a process.
    const isFound = findPackage(fs, dirname(folder), alias) === target;
    if (!isFound) link(fs, target, join(folder, "node_modules", alias));
  }
  return needs.filter(({ alias, optional }) => !optional && links[alias]).map(({ alias }) => links[alias]);
}

/**
 * @param {Process} process
 * @param {NpmRegistry} registry
 * @param {PackageNote} note
 */
async function filesOf(process, registry, { name, version, integrity, origin, root }) {
  if (!origin) {
    integrity ??= (await registry.choose(name, version)).integrity;
    return unpackPackage(process, await process.request("npm_file", { name, version, integrity }));
  }
  const { path } = parseSpec(name, origin);
  const local = path && /** @type {BufferSource} */ (process.fs.read(resolve(root, path)));
  if (local) return unpackPackage(process, local);
  return refusal(`${name}@${origin} is not available in the sandbox, which has only what the registry has.`);
}

/**
 * Chooses and reserves dependencies that no lock file has. Gives their folders, by alias.
 * @param {Process} process
 * @param {NpmRegistry} registry
 * @param {PackageNote} note
 * @param {Need[]} needs
 */
async function chooseDependencies({ fs }, registry, { name: parent, root }, needs) {
  if (needs.length === 0) return {};
  const { overrides, top } = readJson(fs, join(root, RECORD));
  const modules = join(root, "node_modules");
  /** @param {Need} need @returns {Promise<string | undefined>} */
  const choose = async (need) => {
    const { alias, optional, peer } = need;
    const spec = overridden(overrides, parent, need);
    if (Object.hasOwn(top, alias) && (peer || fits(top[alias], alias, spec))) return top[alias].folder;
    // An optional peer, or one that another package has brought, is found at the top.
    if (peer ? optional || fs.find(join(modules, alias), false) : optional && isPlatformBinary(alias))
      return undefined;
    const { name, range } = parseSpec(alias, spec);
    const manifest = range && (await registry.find(name, range));
    const pack = manifest ? describe(manifest) : { name, version: "0.0.0", origin: spec };
    if (spec === "-" || (optional && (pack.isForeign || pack.origin))) return undefined;
    const folder = storeFolder(root, pack);
    if (!fs.find(folder)) reserve(fs, folder, root, pack);
    link(fs, folder, join(modules, alias));
    linkCommands(fs, modules, folder, pack);
    return folder;
  };
  const folders = await Promise.all(needs.map(choose));
  return /** @type {Record<string, string>} */ (
    Object.fromEntries(needs.map(({ alias }, at) => [alias, folders[at]]).filter(([, folder]) => folder))
  );
}
