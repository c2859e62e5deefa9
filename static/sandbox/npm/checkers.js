// `tsc` and `eslint`: the project's own, once what they will load by computed names has been downloaded.

import { join } from "../paths.js";
import { ensureInstalled, fetchingFor, fetchPackages } from "./fetch.js";
import { needsOf, upwards } from "./manifest.js";
import { findProject } from "./project.js";
import { runChild } from "./scripts.js";
import { installTools } from "./tools.js";
import { fetchDeclarations } from "./types.js";

/** @import { Process } from "../process.js" */
/** @import { Project } from "./project.js" */

export const reusable = true;

/** TypeScript 7 is a native program. */
const NEWEST_IN_JAVASCRIPT = "typescript@6";

/** @param {Process} process */
export async function main(process) {
  const [name, ...args] = process.argv;
  await ensureInstalled(process, process.cwd);
  const project = await findProject(process, process.cwd);
  const isInquiry = args.some((word) => /^(-v|--version|-h|--help|--init)$/.test(word));
  const [script] = await Promise.all([
    scriptFor(process, name),
    project &&
      !isInquiry &&
      (name === "eslint" ? fetchForLinting(process, project) : fetchDeclarations(process, project.root)),
  ]);
  return runChild(process, ["node", script, ...args]);
}

/** The file of the installed command, or else of one that stands in. @param {Process} process @param {string} name */
async function scriptFor(process, name) {
  const { fs, env, cwd } = process;
  const bins = [
    ...(env.PATH ?? "").split(":").filter((bin) => bin.startsWith("/var/cache/")),
    ...upwards(cwd).map((each) => join(each, "node_modules/.bin")),
  ];
  let path = bins.map((bin) => join(bin, name)).find((each) => fs.find(each, false));
  if (!path || fs.lookup(path, false).kind !== "link") {
    const spec = name === "eslint" ? name : NEWEST_IN_JAVASCRIPT;
    const reason = path
      ? `The project's ${name} is a native program, which this sandbox cannot run`
      : `The project has no ${name}`;
    process.write(2, `${reason}. ${spec} stands in.\n`);
    path = (await installTools(process, [spec])).commands[name === "eslint" ? name : "tsc"];
  }
  const command = path;
  return fetchingFor(process, () => fs.realpath(command));
}

/**
 * ESLint's plugins and shared settings, and for rules that use types, the declarations.
 * @param {Process} process
 * @param {Project} project
 */
async function fetchForLinting(process, { root, current, members }) {
  const { fs } = process;
  const folders = [...new Set([current, members[0]])];
  const settings = folders
    .flatMap(({ folder }) =>
      fs
        .list(folder)
        .filter((file) => /^(\.eslintrc|eslint\.config\.)/.test(file))
        .map((file) => join(folder, file)),
    )
    .map((path) => fs.readText(path))
    .join("\n");
  // Settings name `eslint-plugin-x` as `x`, and `@x/eslint-config` as `@x`.
  const isNamed = (/** @type {string} */ alias) =>
    settings.includes(alias.replace(/\/?eslint-(plugin|config)-?/, "/").replace(/^\/|\/$/g, ""));
  const plugins = folders.flatMap(({ folder, manifest }) =>
    needsOf(manifest, true)
      .filter(({ alias }) => alias.includes("eslint") && isNamed(alias))
      .map(({ alias }) => join(folder, "node_modules", alias)),
  );
  await fetchPackages(process, plugins, { deep: true });
  if (/\bproject(Service)?["']?\s*:/.test(settings)) await fetchDeclarations(process, root);
}
