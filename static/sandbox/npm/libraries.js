// The pinned libraries that read version ranges, YAML and archives.

import { importText } from "../process.js";

/** @import { Process } from "../process.js" */

/**
 * @typedef {object} Semver
 * @property {(version: string, range: string, loose?: boolean) => boolean} satisfies
 * @property {(versions: string[], range: string, loose?: boolean) => string | null} maxSatisfying
 * @property {(range: string, loose?: boolean) => string | null} validRange
 * @property {(a: string, b: string, loose?: boolean) => boolean} intersects
 */

// Taken now, because a program may replace or hide its globals.
const { DecompressionStream, Response } = globalThis;

/** Empty until `loadSemver`. */
export const semver = /** @type {Semver} */ ({});

/** @type {Promise<any> | undefined} */
let yaml;
/** @type {Promise<any> | undefined} */
let tar;

/** @param {Process} process */
export async function loadSemver(process) {
  if ("satisfies" in semver) return;
  Object.assign(semver, await process.requireLibrary("semver"));
}

/**
 * The last document of a YAML text. Every scalar is a string, so that version 1.10 is not 1.1.
 * @param {Process} process
 * @param {string} text
 * @returns {Promise<any>}
 */
export async function parseYaml(process, text) {
  yaml ??= process.importLibrary("js-yaml");
  const { loadAll, FAILSAFE_SCHEMA } = await yaml;
  return loadAll(text, { schema: FAILSAFE_SCHEMA }).at(-1) ?? {};
}

/**
 * The files of a package's .tgz, without the folder that they share. Links are left out, as npm leaves them.
 * @param {Process} process
 * @param {BufferSource} archive
 * @returns {Promise<Map<string, {bytes: Uint8Array, mode: number}>>}
 */
export async function unpackPackage(process, archive) {
  tar ??= importTar(process);
  const plain = new Response(new Response(archive).body?.pipeThrough(new DecompressionStream("gzip")));
  const files = new Map();
  for (const { header, data } of await (await tar).unpackTar(await plain.arrayBuffer())) {
    const names = header.name.split("/").filter((/** @type {string} */ name) => name && name !== ".");
    if (header.type !== "file" || names.length < 2 || names.includes("..")) continue;
    files.set(names.slice(1).join("/"), { bytes: data, mode: header.mode & 0o100 ? 0o755 : 0o644 });
  }
  return files;
}

/** The library is two modules, so the one is put into the other's import. @param {Process} process */
async function importTar(process) {
  const folder = `${await process.library("modern-tar")}/dist`;
  const text = process.fs.readText(`${folder}/web/index.js`).replace(/ from "\.\.\/(.+)"/, (_, file) => {
    return ` from "data:text/javascript,${encodeURIComponent(process.fs.readText(`${folder}/${file}`))}"`;
  });
  return importText(text, `${folder}/web/index.js`);
}
