// What one visit keeps so that the next starts sooner: Python's bytecode, and a snapshot of its memory.

import { keep, pyodideVersion, ROOT } from "./vendor.js";

/** What earlier visits compiled. The Python half is hosts/browser/bytecode.py. */
export async function loadBytecode() {
  const saved = await find("bytecode", pyodideVersion());
  return saved && read(saved);
}

/** @param {Uint8Array<ArrayBuffer>} bytes */
export async function saveBytecode(bytes) {
  await save("bytecode", await pyodideVersion(), bytes.slice().buffer);
}

/**
 * What was saved for this version, still unread.
 * @param {"bytecode" | "snapshot"} name
 * @param {Promise<string>} version
 */
export async function find(name, version) {
  try {
    const [saved, wanted] = await Promise.all([
      caches.match(new URL(name, ROOT), { cacheName: "tabloop" }),
      version,
    ]);
    return saved?.headers.get("ETag")?.startsWith(`${wanted} `) ? saved : undefined;
  } catch {
    return undefined;
  }
}

/** The bytes, unless they are damaged. @param {Response} saved */
export async function read(saved) {
  const bytes = await saved.arrayBuffer().catch(() => undefined);
  return bytes && saved.headers.get("ETag")?.endsWith(` ${checksum(bytes)}`) ? bytes : undefined;
}

/**
 * @param {"bytecode" | "snapshot"} name
 * @param {string} version
 * @param {ArrayBuffer} bytes
 */
export async function save(name, version, bytes) {
  await keep(
    new URL(name, ROOT),
    new Response(bytes, { headers: { ETag: `${version} ${checksum(bytes)}` } }),
  );
}

/** FNV-1a by words, to notice damage. SHA-256 would copy 25 MB at every start. @param {ArrayBuffer} bytes */
function checksum(bytes) {
  const words = new Int32Array(bytes, 0, bytes.byteLength >>> 2);
  let sum = 0x811c9dc5 | 0;
  for (let at = 0; at < words.length; at++) sum = Math.imul(sum ^ words[at], 0x01000193);
  return `${bytes.byteLength} ${sum} ${new Uint8Array(bytes, words.byteLength).join("-")}.`;
}
