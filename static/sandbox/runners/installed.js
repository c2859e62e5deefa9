// Finds the project's own copy of a test runner.

import { ensureInstalled, fetchByName } from "../npm/fetch.js";

/** @import { Process } from "../process.js" */

/**
 * The folder of a package, as seen from the working directory. Installs the project's packages first if need be.
 * @param {Process} system
 * @param {string} name
 */
export async function installedPackage(system, name) {
  await ensureInstalled(system, system.cwd);
  const folder = await fetchByName(system, system.cwd, name);
  if (!folder)
    throw new Error(`This project does not depend on ${name}. Run \`npm install -D ${name}\` first.`);
  return folder;
}
