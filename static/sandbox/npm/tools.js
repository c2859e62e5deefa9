// Packages that are installed for their commands, outside the repository.

import { join } from "../paths.js";
import { ensureInstalled, fetchByName } from "./fetch.js";
import { noteAt } from "./layout.js";
import { commandsOf, readJson, splitAtVersion } from "./manifest.js";

/** @import { Process } from "../process.js" */

/**
 * Gives them a project of their own, which lasts for the run.
 * @param {Process} process
 * @param {string[]} specs Such as `name@^2`.
 * @returns {Promise<{root: string, commands: Record<string, string>}>} The commands' paths, by their names.
 */
export async function installTools(process, specs) {
  const root = join(
    "/var/cache/npx",
    specs.join("+").replace(/[^\w@.+-]/g, (sign) => `%${sign.charCodeAt(0).toString(16)}`),
  );
  const dependencies = Object.fromEntries(specs.map(splitAtVersion));
  process.fs.put(join(root, "package.json"), JSON.stringify({ dependencies }));
  await ensureInstalled(process, root);
  /** @type {Record<string, string>} */
  const commands = {};
  for (const name of Object.keys(dependencies)) {
    const isMissing = noteAt(process.fs, join(root, "node_modules", name))?.origin;
    const folder = isMissing ? undefined : await fetchByName(process, root, name);
    if (!folder) throw new Error(`The registry has no ${name}@${dependencies[name] || "latest"}.`);
    for (const command of Object.keys(commandsOf(readJson(process.fs, join(folder, "package.json"))))) {
      commands[command] = join(root, "node_modules/.bin", command);
    }
  }
  return { root, commands };
}
