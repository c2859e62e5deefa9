// Installing a project: choosing its packages' versions, and reserving their folders. Nothing is downloaded here.

import { join, resolve } from "../paths.js";
import { link, linkCommands, RECORD, reserve, STORE, storeFolder } from "./layout.js";
import { loadSemver } from "./libraries.js";
import { describe, readLock } from "./locks.js";
import { commandsOf, fits, isPlatformBinary, needsOf, overridden, parseSpec, readJson } from "./manifest.js";
import { fromCatalog, memberAt, overridesOf } from "./project.js";
import { NpmRegistry } from "./registry.js";

/** @import { FileSystem } from "../files.js" */
/** @import { Process } from "../process.js" */
/** @import { Lock, Package } from "./locks.js" */
/** @import { Need } from "./manifest.js" */
/** @import { Member, Project } from "./project.js" */

/** @typedef {Map<string, Package>} Chosen A member's dependencies, by alias. */

/** @typedef {Map<string, Record<string, string>>} Asked What a command line adds: exact specs, by a member's folder. */

/**
 * Whether the project is installed as its files now ask.
 * @param {FileSystem} fs
 * @param {Project} project
 */
export function isInstalled(fs, project) {
  const path = join(project.root, RECORD);
  return fs.find(path) !== undefined && readJson(fs, path).madeFrom === madeFrom(fs, project);
}

/**
 * @param {Process} process
 * @param {Project} project
 * @param {{frozen?: boolean, asked?: Asked}} [options] With `frozen`, the lock file must have every dependency.
 */
export async function install(process, project, { frozen = false, asked = new Map() } = {}) {
  await loadSemver(process);
  const { root, lockFile } = project;
  const lock = lockFile ? await readLock(process, join(root, lockFile)) : undefined;
  const plan = new InstallPlan(process, project, lock);
  await plan.choose(asked);
  if (frozen && plan.unlocked.length > 0) {
    throw new Error(`${lockFile} does not match package.json. It lacks ${plan.unlocked.join(", ")}.`);
  }
  for (const { folder } of project.members) clear(process.fs, join(folder, "node_modules"));
  plan.layOut();
  const record = {
    madeFrom: madeFrom(process.fs, project),
    overrides: plan.overrides,
    top: plan.topVersions(),
  };
  process.fs.put(join(root, RECORD), JSON.stringify(record));
  return plan;
}

class InstallPlan {
  /** By the folder of each member, and of each local package that they use. @type {Map<string, Chosen>} */
  chosen = new Map();
  /** Where each package lies. @type {Map<Package, string>} */
  folders = new Map();
  /** What the lock file should have, and has not. @type {string[]} */
  unlocked = [];
  /** The packages that every other finds, by alias. @type {Chosen} */
  #top = new Map();
  /** Those that no lock file has, by name and version. @type {Map<string, Package>} */
  #fresh = new Map();
  /** What these have as peers. @type {Need[]} */
  #peers = [];
  #fs;
  #project;
  #lock;
  #registry;

  /**
   * @param {Process} process
   * @param {Project} project
   * @param {Lock} [lock]
   */
  constructor(process, project, lock) {
    this.#fs = process.fs;
    this.#project = project;
    this.#lock = lock;
    this.#registry = new NpmRegistry(process);
    this.overrides = overridesOf(project);
  }

  /** Chooses the direct dependencies. @param {Asked} asked */
  async choose(asked) {
    const { members } = this.#project;
    await Promise.all(members.map((member) => this.#chooseFor(member, asked.get(member.folder) ?? {})));
    // npm installs peers beside those who need them, where the project's own code may use them too.
    const ofRoot = /** @type {Chosen} */ (this.chosen.get(members[0].folder));
    for (const peer of this.#peers.splice(0)) {
      const isChosen = [...this.chosen.values()].some((chosen) => chosen.has(peer.alias));
      if (isChosen || this.#lock?.find("", peer.alias, peer.spec)) continue;
      const spec = overridden(this.overrides, "", peer);
      ofRoot.set(peer.alias, await this.#fromSpec(members[0], peer.alias, spec));
    }
  }

  layOut() {
    const { root, members, lockFile, settings } = this.#project;
    const modules = join(root, "node_modules");
    // pnpm keeps indirect dependencies from the project's code, except for the plugins of linters.
    const isStrict =
      lockFile === "pnpm-lock.yaml" &&
      `${settings.shamefullyHoist}` !== "true" &&
      settings.nodeLinker !== "hoisted";
    this.#place(isStrict ? join(root, STORE, "node_modules") : modules);
    for (const [pack, folder] of this.folders) {
      if (this.#localFolder(pack)) continue;
      const links = pack.needs && needed(pack).map(([alias, other]) => [alias, this.folders.get(other)]);
      reserve(this.#fs, folder, root, pack, links && Object.fromEntries(links));
    }
    for (const [folder, chosen] of this.chosen) this.#expose(join(folder, "node_modules"), [...chosen]);
    const named = members.slice(1).filter(({ manifest }) => manifest.name && !isStrict);
    for (const member of named) this.#expose(modules, [[member.manifest.name, localPackage(member)]]);
    const hoisted = [...this.#top].filter(([alias]) => !isStrict || /eslint|prettier/.test(alias));
    this.#expose(modules, hoisted);
  }

  /** The packages that cannot be had, as `name@origin`. */
  unavailable() {
    const remote = [...this.folders.keys()].filter(({ origin }) => origin && !parseSpec("", origin).path);
    return remote.map(({ name, origin }) => `${name}@${origin}`);
  }

  /** The name, version and folder of each package at the top, by alias. */
  topVersions() {
    const entries = [...this.#top].map(([alias, pack]) => {
      return [alias, { name: pack.name, version: pack.version, folder: this.folders.get(pack) }];
    });
    return Object.fromEntries(entries);
  }

  /**
   * @param {Member} member
   * @param {Record<string, string>} [asked] Left out for a local package that is no workspace.
   */
  async #chooseFor(member, asked) {
    if (this.chosen.has(member.folder)) return;
    /** @type {Chosen} */
    const chosen = new Map();
    this.chosen.set(member.folder, chosen);
    const devDependencies = { ...member.manifest.devDependencies, ...asked };
    const needs = needsOf({ ...member.manifest, devDependencies }, asked !== undefined);
    const packs = await Promise.all(needs.map((need) => this.#chooseOne(member, need)));
    for (const [at, pack] of packs.entries()) {
      if (!pack || (needs[at].optional && pack.isForeign)) continue;
      chosen.set(needs[at].alias, pack);
      const folder = this.#localFolder(pack);
      const isMember = this.#project.members.some((each) => each.folder === folder);
      if (folder && !isMember && this.#fs.find(folder)) await this.#chooseFor(memberAt(this.#fs, folder));
    }
  }

  /**
   * @param {Member} member
   * @param {Need} need
   * @returns {Promise<Package | undefined>}
   */
  async #chooseOne(member, need) {
    const { alias, optional, peer } = need;
    if (optional && (peer || isPlatformBinary(alias))) return undefined;
    const asked = fromCatalog(this.#project, alias, need.spec);
    const spec = overridden(this.overrides, member.manifest.name, { ...need, spec: asked });
    const locked = this.#lock?.find(member.folder.slice(this.#project.root.length + 1), alias, spec);
    if (locked && !locked.origin && parseSpec(alias, spec).range && fits(locked, alias, spec)) {
      locked.commands ??= commandsOf((await this.#registry.find(locked.name, locked.version)) ?? {});
      return locked;
    }
    const pack = await this.#fromSpec(member, alias, spec);
    const isLocal = this.#localFolder(pack) !== undefined;
    if (this.#lock && !isLocal && !peer && !locked?.origin) this.unlocked.push(`${alias}@${asked}`);
    return pack;
  }

  /**
   * @param {Member} member
   * @param {string} alias
   * @param {string} spec
   * @returns {Promise<Package>}
   */
  async #fromSpec(member, alias, spec) {
    const { name, range, path, workspace } = parseSpec(alias, spec);
    const { members } = this.#project;
    if (path) return localPackage(memberAt(this.#fs, resolve(member.folder, path)), name);
    const named = members.findLast(({ manifest }) => manifest.name === name);
    const isSibling = named && named !== member && named !== members[0];
    if (named && (workspace || (isSibling && range && fits(localPackage(named), alias, spec)))) {
      return localPackage(named);
    }
    if (workspace) throw new Error(`No workspace is named ${name}.`);
    // One that cannot be had fails only the commands that load it.
    const manifest = range && (await this.#registry.find(name, range));
    if (!manifest) return { name, version: "0.0.0", origin: spec };
    const key = `${name}@${manifest.version}`;
    const pack = this.#fresh.get(key) ?? describe(manifest);
    this.#fresh.set(key, pack);
    this.#peers.push(...needsOf(manifest, false).filter(({ peer, optional }) => peer && !optional));
    return pack;
  }

  /** Gives each package its folder. The first to claim an alias lies in `top`. @param {string} top */
  #place(top) {
    const { root, members } = this.#project;
    const [ofRoot, ...ofOthers] = [...this.chosen.values()];
    const workspaces = new Set(members.slice(1).map(({ manifest }) => manifest.name));
    const waiting = [
      ...ofRoot,
      ...needed({ needs: () => this.#lock?.top ?? [] }),
      ...ofOthers.flatMap((each) => [...each]),
    ];
    const taken = new Set();
    for (const [alias, pack] of waiting) {
      const isTop = !this.#top.has(alias) && (!workspaces.has(alias) || pack === ofRoot.get(alias));
      if (isTop) this.#top.set(alias, pack);
      if (this.folders.has(pack)) continue;
      const local = this.#localFolder(pack);
      let folder = isTop ? join(top, alias) : storeFolder(root, pack);
      for (let copy = 1; taken.has(folder); copy++) folder = storeFolder(root, pack, copy);
      taken.add(folder);
      this.folders.set(pack, local ?? folder);
      if (!local) waiting.push(...needed(pack));
    }
  }

  /**
   * Lets these packages and their commands be found in a node_modules, where no other has the name.
   * @param {string} modules
   * @param {[string, Package][]} packs
   */
  #expose(modules, packs) {
    for (const [alias, pack] of packs) {
      const folder = this.#localFolder(pack) ?? /** @type {string} */ (this.folders.get(pack));
      link(this.#fs, folder, join(modules, alias));
      linkCommands(this.#fs, modules, folder, pack);
    }
  }

  /** The folder of a package that is used where it lies in the repository. @param {Package} pack */
  #localFolder({ origin }) {
    const path = origin && parseSpec("", origin).path;
    return path && !isArchive(path) ? resolve(this.#project.root, path) : undefined;
  }
}

/** @param {Member} member Or an archive's path, with no manifest. @returns {Package} */
function localPackage({ folder, manifest }, name = "") {
  return { ...describe({ name, version: "0.0.0", ...manifest }), isNative: false, origin: `file:${folder}` };
}

/** @param {string} path */
function isArchive(path) {
  return /\.(tgz|tar\.gz)$/.test(path);
}

/** A locked package's dependencies, without binaries and what is for other platforms. @param {Pick<Package, "needs">} pack */
function needed({ needs }) {
  const kept = needs?.().filter(([alias, pack]) => pack && !pack.isForeign && !isPlatformBinary(alias));
  return /** @type {[string, Package][]} */ (kept ?? []);
}

/** All that decides what is installed. @param {FileSystem} fs @param {Project} project */
function madeFrom(fs, { root, members, lockFile, settings }) {
  const lock = lockFile ? fs.lookup(join(root, lockFile)) : undefined;
  const { overrides, resolutions } = members[0].manifest;
  const asked = members.map(({ folder, manifest }) => [
    folder,
    manifest.name,
    manifest.bin,
    needsOf(manifest, true),
  ]);
  return JSON.stringify([asked, overrides, resolutions, settings, lock?.size, lock?.mtime]);
}

/**
 * Removes what an install has put into a node_modules. Plain files stay, since the repository may have them.
 * @param {FileSystem} fs
 * @param {string} modules
 */
function clear(fs, modules) {
  if (fs.find(modules)?.kind !== "folder") return;
  for (const name of fs.list(modules)) {
    const path = join(modules, name);
    const node = fs.lookup(path, false);
    const isOurs =
      node.kind === "link" || (node.kind === "folder" && node.source) || [".bin", ".store"].includes(name);
    if (isOurs) fs.remove(path);
    else if (name.startsWith("@")) clear(fs, path);
  }
}
