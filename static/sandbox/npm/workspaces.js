// The members of a project that a command is for: `-w`, `--filter` and `-r`.

import { resolve } from "../paths.js";
import { needsOf } from "./manifest.js";
import { wildcard } from "./project.js";

/** @import { Call } from "./arguments.js" */
/** @import { Member, Project } from "./project.js" */

/**
 * Each comes after those that it depends on.
 * @param {Project} project
 * @param {Call} call
 * @param {string} cwd
 */
export function selectedMembers({ members, current }, { options, manager }, cwd) {
  const filters = options.get("filter") ?? (options.has("foreach") ? options.get("include") : undefined);
  if (!filters && !options.has("recursive")) return [options.has("workspace-root") ? members[0] : current];
  const withRoot = members.length === 1 || options.has("include-workspace-root");
  const matching = (/** @type {string} */ filter) => matches(members, filter, cwd, manager);
  const wanted = filters?.filter((filter) => !filter.startsWith("!")) ?? [];
  const unwanted = filters
    ?.filter((filter) => filter.startsWith("!"))
    .flatMap((filter) => matching(filter.slice(1)));
  const chosen = wanted.length > 0 ? wanted.flatMap(matching) : members.slice(withRoot ? 0 : 1);
  const selected = withDependencies(members, chosen).filter(
    (each) => chosen.includes(each) && !unwanted?.includes(each),
  );
  if (selected.length === 0) {
    const names = members.slice(1).map(({ manifest }) => manifest.name);
    throw new Error(`No workspace matches ${filters?.join(", ")}. There are: ${names.join(", ") || "none"}.`);
  }
  return selected;
}

/**
 * @param {Member[]} members
 * @param {string} filter A name or a folder. pnpm's `name...` adds its dependencies, and `...name` its dependents.
 * @param {string} cwd
 * @param {string} manager
 */
function matches(members, filter, cwd, manager) {
  const [, up, pattern, down] = /** @type {string[]} */ (filter.match(/^(\.{3}\^?)?\{?(.*?)\}?(\^?\.{3})?$/));
  const byName = wildcard(pattern);
  const byFolder = wildcard(resolve(cwd, pattern));
  const named = members.filter(({ folder, manifest: { name = "" } }) => {
    const isInFolder =
      byFolder.test(folder) || (manager === "npm" && folder.startsWith(`${resolve(cwd, pattern)}/`));
    return isInFolder || byName.test(name) || (manager === "pnpm" && byName.test(name.replace(/.*\//, "")));
  });
  const dependents = members.filter((each) =>
    withDependencies(members, [each]).some((other) => named.includes(other)),
  );
  const found = [...named, ...(down ? withDependencies(members, named) : []), ...(up ? dependents : [])];
  return filter.includes("^") ? found.filter((each) => !named.includes(each)) : found;
}

/**
 * These members, each after the workspaces that it depends on.
 * @param {Member[]} members
 * @param {Member[]} starts
 */
function withDependencies(members, starts) {
  const seen = new Set();
  /** @param {Member} member @returns {Member[]} */
  const visit = (member) => {
    if (seen.has(member)) return [];
    seen.add(member);
    const names = needsOf(member.manifest, true).map(({ alias }) => alias);
    return [...members.filter(({ manifest }) => names.includes(manifest.name)).flatMap(visit), member];
  };
  return starts.flatMap(visit);
}
