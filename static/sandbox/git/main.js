// `git`. The host has the branch's files and does the work: see tools/workbench/git.

import { dirname, REPOSITORY } from "../paths.js";

/** @import { FileSystem } from "../files.js" */
/** @import { Process } from "../process.js" */

export const reusable = true;

const [EXECUTABLE, SYMLINK] = ["100755", "120000"];

/** @param {Process} process */
export async function main(process) {
  const { fs, argv, cwd } = process;
  await process.sync();
  const result = await process.request("git", {
    args: argv.slice(1),
    cwd: fs.realpath(cwd),
    root: REPOSITORY,
  });
  for (const [from, to] of result.moved) {
    fs.mkdir(dirname(`${REPOSITORY}/${to}`), true);
    fs.rename(`${REPOSITORY}/${from}`, `${REPOSITORY}/${to}`);
  }
  for (const path of result.deleted) remove(fs, `${REPOSITORY}/${path}`, cwd);
  for (const [name, mode, bytes] of result.written) {
    const path = `${REPOSITORY}/${name}`;
    makeFolder(fs, dirname(path));
    if (fs.find(path, false)) fs.remove(path);
    if (mode === SYMLINK) fs.symlink(new TextDecoder().decode(bytes), path);
    else fs.write(path, bytes, mode === EXECUTABLE ? 0o755 : 0o644);
  }
  process.write(1, result.stdout);
  process.write(2, result.stderr);
  return result.status;
}

/**
 * Removes a file, and the folders that this leaves empty.
 * @param {FileSystem} fs
 * @param {string} path
 * @param {string} cwd
 */
function remove(fs, path, cwd) {
  fs.remove(path);
  const folder = dirname(path);
  if (folder !== REPOSITORY && folder !== cwd && fs.list(folder).length === 0) remove(fs, folder, cwd);
}

/**
 * Makes a folder, in place of any file or link that is in the way.
 * @param {FileSystem} fs
 * @param {string} path
 */
function makeFolder(fs, path) {
  if (path !== REPOSITORY) makeFolder(fs, dirname(path));
  const node = fs.find(path, false);
  if (node?.kind === "folder") return;
  if (node) fs.remove(path);
  fs.mkdir(path);
}
