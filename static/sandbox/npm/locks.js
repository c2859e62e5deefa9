// Reading the lock files of npm, pnpm and Yarn, each as the same graph of packages.

import { join } from "../paths.js";
import { parseYaml } from "./libraries.js";
import {
  commandsOf,
  fits,
  isForOtherPlatform,
  isPlatformBinary,
  needsOf,
  parseSpec,
  readJson,
  splitAtVersion,
} from "./manifest.js";
import { sha1Integrity } from "./registry.js";

/** @import { Process } from "../process.js" */
/** @import { Manifest } from "./manifest.js" */

/**
 * @typedef {object} Package
 * @property {string} name
 * @property {string} version
 * @property {string} [integrity]
 * @property {string} [origin] Where it comes from, if not from the registry: an address, or a path from the root.
 * @property {Record<string, string>} [commands] Absent where the lock file does not tell them.
 * @property {boolean} [isNative] Its work is done by a binary for each platform.
 * @property {boolean} [isForeign] It is for another platform.
 * @property {() => [alias: string, Package | undefined][]} [needs] Absent if no lock file has the package.
 */

/**
 * @typedef {object} Lock
 * @property {(member: string, alias: string, spec: string) => Package | undefined} find A dependency of the
 *   member that has this path from the root.
 * @property {[alias: string, Package | undefined][]} [top] What lies at the top of node_modules.
 */

/**
 * @param {Process} process
 * @param {string} path
 * @returns {Promise<Lock>}
 */
export async function readLock(process, path) {
  if (path.endsWith(".json")) return npmLock(readJson(process.fs, path));
  const text = process.fs.readText(path).replaceAll("\r\n", "\n");
  const isClassic = path.endsWith("yarn.lock") && !/^__metadata:/m.test(text);
  const data = await parseYaml(process, isClassic ? classicAsYaml(text) : text).catch((error) => {
    throw new Error(`${path} cannot be read: ${error.message}`);
  });
  return path.endsWith("yarn.lock") ? yarnLock(data) : pnpmLock(data);
}

/** What a registry's or a lock file's entry says of any package. @param {Manifest} entry @returns {Package} */
export function describe(entry) {
  const { name, version, integrity, optionalDependencies = {} } = entry;
  const isNative = Object.keys(optionalDependencies).some(isPlatformBinary);
  return {
    name,
    version,
    integrity,
    commands: commandsOf(entry),
    isNative,
    isForeign: isForOtherPlatform(entry),
  };
}

/**
 * Where in package-lock.json Node would find `alias`, from the package at `place`.
 * @param {Record<string, Manifest>} packages
 * @param {string} place
 * @param {string} alias
 */
export function placeOf(packages, place, alias) {
  for (const names = place.split("/"); ; names.pop()) {
    const candidate = join(...names, "node_modules", alias);
    if (Object.hasOwn(packages, candidate)) return candidate;
    if (names.length === 0) return undefined;
  }
}

/** The name that a place in package-lock.json is imported by. @param {string} place */
export function aliasAt(place) {
  return place.replace(/^.*node_modules\//, "");
}

/** @param {any} data @returns {Lock} */
function npmLock(data) {
  /** @type {Record<string, Manifest>} */
  const packages = data.packages ?? Object.fromEntries(flattened(data.dependencies, ""));
  const at = remembered((place) => {
    const entry = { name: aliasAt(place), ...packages[place] };
    if (packages[place].inBundle) return undefined;
    return {
      ...describe(entry),
      ...(data.packages ? {} : { commands: undefined }),
      origin: packages[place].link ? `file:${packages[place].resolved}` : originOf(packages[place].resolved),
      needs: () => needsOf(entry, false).map(({ alias }) => [alias, find(place, alias)]),
    };
  });
  /** @type {(place: string, alias: string) => Package | undefined} */
  const find = (place, alias) => at(placeOf(packages, place, alias));
  const top = Object.keys(packages).filter((place) => place === `node_modules/${aliasAt(place)}`);
  return { find, top: top.map((place) => [aliasAt(place), at(place)]) };
}

/**
 * The nested entries of version 1, as later versions have them.
 * @param {Record<string, Manifest> | undefined} entries
 * @param {string} parent
 * @returns {[string, Manifest][]}
 */
function flattened(entries, parent) {
  return Object.entries(entries ?? {}).flatMap(([alias, entry]) => {
    const place = join(parent, "node_modules", alias);
    const { name, range: version } = parseSpec(alias, entry.version ?? "");
    const resolved = version ? entry.resolved : entry.version;
    const flat = { ...entry, name, version, resolved, inBundle: entry.bundled, dependencies: entry.requires };
    return [[place, flat], ...flattened(entry.dependencies, place)];
  });
}

/** @param {any} data @returns {Lock} */
function pnpmLock(data) {
  const { packages = {}, snapshots = packages, importers = { ".": data } } = data;
  const at = remembered((key) => {
    // `/name/1.0.0_peers` in version 5, `/name@1.0.0(peers)` in 6, `name@1.0.0(peers)` in 9.
    const [, name, version] = key.match(/^\/?((?:@[^/]+\/)?[^/@]+)[@/]([^_(]+)/) ?? [];
    const entry = { name, version, ...packages[key.replace(/\(.*/, "")], ...snapshots[key] };
    const { integrity, tarball, repo, directory } = entry.resolution ?? {};
    const needs = Object.entries({ ...entry.dependencies, ...entry.optionalDependencies });
    return {
      ...describe({ ...entry, integrity }),
      commands: entry.hasBin ? undefined : {},
      origin: directory ? `file:${directory}` : (repo ?? originOf(tarball)),
      needs: () => needs.map(([alias, reference]) => [alias, referredTo(alias, reference)]),
    };
  });
  /** @type {(alias: string, reference: string) => Package | undefined} */
  const referredTo = (alias, reference) => {
    if (reference.startsWith("link:")) return { name: alias, version: "", origin: reference };
    const keys = [`${alias}@${reference}`, `/${alias}@${reference}`, `/${alias}/${reference}`, reference];
    return at(keys.find((key) => Object.hasOwn(snapshots, key)));
  };
  return {
    find(member, alias) {
      const { dependencies, devDependencies, optionalDependencies } = importers[member || "."] ?? {};
      const entry = { ...dependencies, ...devDependencies, ...optionalDependencies }[alias];
      return entry && referredTo(alias, entry.version ?? entry);
    },
  };
}

/** @param {Record<string, Manifest>} data @returns {Lock} */
function yarnLock(data) {
  /** Each entry's key, by the requests that it answers. */
  const keys = new Map(Object.keys(data).flatMap((key) => key.split(/, */).map((request) => [request, key])));
  const keysByAlias = Map.groupBy(Object.keys(data), (key) => splitAtVersion(key)[0]);
  const at = remembered((key) => {
    const entry = data[key];
    const [alias, spec] = splitAtVersion(entry.resolution ?? key.split(",")[0]);
    const { name, range } = parseSpec(alias, spec);
    // Berry's checksum is that of its own zip, so the registry's hash is used.
    const integrity = entry.integrity ?? sha1Integrity(entry.resolved?.match(/#([\da-f]{40})$/)?.[1]);
    const needs = { ...entry.dependencies, ...entry.optionalDependencies };
    const optional = entry.optionalDependencies ?? entry.dependenciesMeta;
    return {
      ...describe({ ...entry, name, integrity, optionalDependencies: optional }),
      ...(entry.resolution
        ? { isForeign: /cpu=|os=(?!linux)/.test(entry.conditions ?? "") }
        : { commands: undefined }),
      origin:
        range === undefined ? spec.replace(/^workspace:/, "link:").replace(/(#\.|::).*/, "") : undefined,
      needs: () => Object.entries(needs).map(([alias, spec]) => [alias, find(alias, spec)]),
    };
  });
  /** A request that `resolutions` has replaced is not listed. @type {(alias: string, spec: string) => Package | undefined} */
  const find = (alias, spec) => {
    const listed = at(keys.get(`${alias}@${spec}`) ?? keys.get(`${alias}@npm:${spec}`));
    if (listed) return listed;
    const others = keysByAlias.get(alias)?.map(at) ?? [];
    return others.find((other) => other && fits(other, alias, spec)) ?? others[0];
  };
  return { find: (_, alias, spec) => find(alias, spec) };
}

/** Yarn 1's format differs from YAML in its lists of keys, and in having no colon before a value. @param {string} text */
function classicAsYaml(text) {
  return text
    .replace(/^([^\s#].*):$/gm, (_, requests) => `"${requests.replaceAll('"', "")}":`)
    .replace(/^( +(?:"[^"]+"|[^\s"]+)) (?=\S)/gm, "$1: ");
}

/** An address, unless it has the form of a registry's. @param {string | undefined} address */
function originOf(address) {
  return address && !/^https?:.*\/(-|download)\/./.test(address) ? address : undefined;
}

/**
 * Makes each key's package once, so that packages can be compared by identity.
 * @param {(key: string) => Package | undefined} make
 */
function remembered(make) {
  /** @type {Map<string, Package | undefined>} */
  const made = new Map();
  return (/** @type {string | undefined} */ key) => {
    if (key === undefined) return undefined;
    if (!made.has(key)) made.set(key, make(key));
    return made.get(key);
  };
}
