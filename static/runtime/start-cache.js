// What one visit keeps so that the next starts sooner: Python's bytecode, and a snapshot of its memory.

import { keep, pyodideVersion, ROOT } from "./vendor.js";

/** What earlier visits compiled. The Python half is hosts/browser/bytecode.py. */
export function loadBytecode() {
  return load("bytecode", pyodideVersion());
}

/** @param {Uint8Array<ArrayBuffer>} bytes */
export async function saveBytecode(bytes) {
  await save("bytecode", await pyodideVersion(), bytes.slice().buffer);
}

/**
 * The bytes, unless they are damaged or were saved for another version.
 * @param {"bytecode" | "snapshot"} name
 * @param {Promise<string>} version
 */
export async function load(name, version) {
  const read = async () => {
    const response = await caches.match(new URL(name, ROOT), { cacheName: "tabloop" });
    const bytes = await response?.arrayBuffer();
    return { bytes, seal: response?.headers.get("ETag"), sum: bytes && checksum(bytes) };
  };
  try {
    const [{ bytes, seal, sum }, wanted] = await Promise.all([read(), version]);
    return seal === `${wanted} ${sum}` ? bytes : undefined;
  } catch {
    return undefined;
  }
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
