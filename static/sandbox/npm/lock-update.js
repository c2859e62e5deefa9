// Bringing package-lock.json in line with the project's manifests. What need not change stays as it is.

import { join } from "../paths.js";
import { aliasAt, placeOf } from "./locks.js";
import { commandsOf, FIELDS, fits, needsOf, overridden, parseSpec, sortedByKey } from "./manifest.js";
import { overridesOf } from "./project.js";

/** @import { Asked } from "./install.js" */
/** @import { Manifest, Need } from "./manifest.js" */
/** @import { Project } from "./project.js" */
/** @import { NpmRegistry } from "./registry.js" */

/** @typedef {Record<string, Manifest>} Places The lock file's `packages`. */

/** What npm copies from a package's manifest. */
const COPIED = (
  "bundleDependencies cpu dependencies deprecated engines hasInstallScript libc license " +
  "optionalDependencies os peerDependencies peerDependenciesMeta"
).split(" ");

const FLAGS = ["dev", "optional", "devOptional", "peer"];

/**
 * @param {any} lock Of version 2 or 3.
 * @param {Project} project
 * @param {NpmRegistry} registry
 * @param {{asked: Asked, withPeers: boolean}} options
 */
export async function updatedLock(lock, project, registry, { asked, withPeers }) {
  /** @type {Places} */
  const packages = structuredClone(lock.packages);
  const members = project.members.map(({ folder }) => folder.slice(project.root.length + 1));
  for (const [at, { manifest }] of project.members.entries()) {
    if (!packages[members[at]])
      throw new Error(
        `The lock file lacks the workspace ${members[at]}, which cannot be added in the sandbox.`,
      );
    const dependencies = FIELDS.map((field) => [field, manifest[field] && sortedByKey(manifest[field])]);
    const { peerDependenciesMeta } = manifest;
    packages[members[at]] = inNpmOrder({
      ...packages[members[at]],
      ...Object.fromEntries(dependencies),
      peerDependenciesMeta,
    });
  }
  const overrides = overridesOf(project);
  const added = new Set();

  /** Gives the place of what meets a need, adding a package if none does. @param {string} place @param {Need} need */
  async function meet(place, need) {
    const { alias, peer, optional } = need;
    const exact = asked.get(join(project.root, place))?.[alias];
    const spec = exact ?? overridden(overrides, packages[place].name ?? aliasAt(place), need);
    const found = placeOf(packages, place, alias);
    const isMember = members.includes(place);
    const installed = found && {
      name: alias,
      version: "",
      ...packages[packages[found].link ? packages[found].resolved : found],
    };
    const { name, range, path } = parseSpec(alias, spec);
    if (installed && fits(installed, alias, spec)) return found;
    const isUntouched = !isMember && !added.has(place) && !added.has(found);
    if ((isUntouched && (found || optional || peer)) || (peer && (!withPeers || (optional && !found))))
      return found;
    if (peer && installed && !isMember) {
      throw new Error(
        `${aliasAt(place)} needs ${alias}@${spec} beside it, not ${installed.version}. Choose versions that agree, or pass --legacy-peer-deps.`,
      );
    }
    if (!range)
      throw new Error(
        `${alias}@${path ?? spec} is not from the registry, so it cannot be added to the lock file in the sandbox.`,
      );
    const entry =
      lockedEntry(lock.packages, alias, spec) ??
      entryFor(alias, await registry.choose(name, range), lock.packages);
    const target = join(found ? place : "", "node_modules", alias);
    for (const inner of Object.keys(packages)) if (inner.startsWith(`${target}/`)) delete packages[inner];
    packages[target] = entry;
    added.add(target);
    return target;
  }

  // Outer places come first, so a package is in its place before those that would find it are checked.
  const reached = new Set(members);
  for (const place of reached) {
    const entry = packages[place];
    if (entry.link) reached.add(entry.resolved);
    const needs = needsOf(entry, members.includes(place));
    for (const need of needs.filter(
      ({ alias }) => !added.has(place) || !entry.bundleDependencies?.includes(alias),
    )) {
      const target = await meet(place, need);
      if (target) reached.add(target);
    }
  }

  const [before, after] = [flagsOf(lock.packages, members), flagsOf(packages, members)];
  for (const [place, entry] of Object.entries(packages)) {
    const [old, flags] = [added.has(place) ? undefined : before.get(place), after.get(place)];
    // Releases of npm differ on some flags, so only those that this change affects are written.
    const changed = FLAGS.filter((flag) => flags?.[flag] !== old?.[flag]).map((flag) => [
      flag,
      flags?.[flag] || undefined,
    ]);
    if (!flags && (old || added.has(place))) delete packages[place];
    else if (changed.length > 0) packages[place] = inNpmOrder({ ...entry, ...Object.fromEntries(changed) });
  }
  const sorted = sortedByKey(packages);
  return { ...lock, packages: sorted, dependencies: lock.dependencies && nestedEntries(sorted, "") };
}

/**
 * An entry that the lock file has elsewhere and that fits, so that a package which has to move keeps its version.
 * @param {Places} packages
 * @param {string} alias
 * @param {string} spec
 */
function lockedEntry(packages, alias, spec) {
  const entries = Object.keys(packages)
    .filter((place) => aliasAt(place) === alias)
    .map((place) => packages[place]);
  return entries.find(
    (entry) => entry.integrity && fits({ name: alias, version: "", ...entry }, alias, spec),
  );
}

/**
 * @param {string} alias
 * @param {Manifest} manifest
 * @param {Places} packages The lock file's own entries tell the address of its registry. If they have none, none is written.
 */
function entryFor(alias, manifest, packages) {
  const { name, version, integrity, funding } = manifest;
  const scope = (/** @type {string} */ text) => text.match(/^@[^/]+/)?.[0];
  const bases = Object.entries(packages).flatMap(([place, { resolved }]) => {
    const [base, file] = resolved?.split(`/${aliasAt(place)}/-/`) ?? [];
    return file ? [{ base, scope: scope(aliasAt(place)) }] : [];
  });
  const { base } =
    bases.find((each) => each.scope === scope(name)) ?? bases.find((each) => !each.scope) ?? {};
  return inNpmOrder({
    ...Object.fromEntries(COPIED.map((field) => [field, manifest[field] || undefined])),
    name: name === alias ? undefined : name,
    version,
    resolved: base && `${base}/${name}/-/${name.replace(/.*\//, "")}-${version}.tgz`,
    integrity,
    bin: commandsOf(manifest),
    funding: typeof funding === "string" ? { url: funding } : funding,
  });
}

/**
 * The flags of every place that the members lead to. A package is `dev` if every way to it has a dev dependency.
 * @param {Places} packages
 * @param {string[]} members
 */
function flagsOf(packages, members) {
  const reachedWithout = (/** @type {("dev" | "optional" | "peer")[]} */ ...kinds) => {
    const links = Object.keys(packages).filter(
      (place) => packages[place].link && members.includes(packages[place].resolved),
    );
    const reached = new Set([...members, ...links]);
    for (const place of reached) {
      if (packages[place]?.link) reached.add(packages[place].resolved);
      for (const need of needsOf(packages[place] ?? {}, !place.includes("node_modules/"))) {
        const found = placeOf(packages, place, need.alias);
        if (found && !kinds.some((kind) => need[kind])) reached.add(found);
      }
    }
    return reached;
  };
  const [forUse, required, direct, both] = [
    reachedWithout("dev"),
    reachedWithout("optional"),
    reachedWithout("peer"),
    reachedWithout("dev", "optional"),
  ];
  /** @type {Map<string, Record<string, boolean>>} */
  const flags = new Map();
  for (const place of reachedWithout()) {
    const [dev, optional] = [!forUse.has(place), !required.has(place)];
    flags.set(place, {
      dev,
      optional,
      devOptional: !dev && !optional && !both.has(place),
      peer: !direct.has(place),
    });
  }
  return flags;
}

/**
 * The tree that a lock file of version 2 also holds, for npm 6.
 * @param {Places} packages
 * @param {string} parent
 * @returns {Record<string, Manifest>}
 */
function nestedEntries(packages, parent) {
  const places = Object.keys(packages).filter(
    (place) => place === join(parent, "node_modules", aliasAt(place)),
  );
  const entries = places.map((place) => {
    const { link, resolved, integrity, inBundle, dev, optional, devOptional, peer } = packages[place];
    const source = link ? resolved : place;
    const { name, version, dependencies, optionalDependencies, devDependencies } = packages[source] ?? {};
    const spec = link
      ? `file:${resolved}`
      : /^(git|file:)/.test(resolved)
        ? resolved
        : name
          ? `npm:${name}@${version}`
          : version;
    const entry = {
      version: spec,
      resolved: spec.includes(resolved) ? undefined : resolved,
      integrity,
      bundled: inBundle,
      dev,
      optional,
      devOptional,
      peer,
    };
    const requires = sortedByKey({ ...dependencies, ...optionalDependencies, ...devDependencies });
    return [
      aliasAt(place),
      withoutEmpty({ ...entry, requires, dependencies: nestedEntries(packages, source) }),
    ];
  });
  return Object.fromEntries(entries);
}

/** An entry with its keys as npm sorts them: a few well-known ones first, and objects last. @param {Manifest} entry */
function inNpmOrder(entry) {
  const first = ["name", "version", "resolved", "integrity", "dependencies"];
  const rank = (/** @type {[string, any]} */ [key, value]) =>
    (value?.constructor === Object ? 10 : 0) + (first.includes(key) ? first.indexOf(key) : first.length);
  return Object.fromEntries(
    Object.entries(sortedByKey(withoutEmpty(entry))).sort((a, b) => rank(a) - rank(b)),
  );
}

/** @param {Manifest} entry @returns {Manifest} */
function withoutEmpty(entry) {
  const isEmpty = (/** @type {any} */ value) =>
    value === undefined || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
  return Object.fromEntries(Object.entries(entry).filter(([, value]) => !isEmpty(value)));
}
