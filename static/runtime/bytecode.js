// Keeps what Python compiled, for the next visit. The Python half is hosts/browser/bytecode.py.

import { digest, keep, pyodideVersion, ROOT } from "./vendor.js";

const KEY = new URL("bytecode", ROOT);

/** What an earlier visit compiled, unless it is damaged or is another Pyodide's. */
export async function loadBytecode() {
  try {
    const response = await caches.match(KEY);
    const bytes = await response?.arrayBuffer();
    return bytes && response?.headers.get("ETag") === (await seal(bytes)) ? bytes : undefined;
  } catch {
    return undefined;
  }
}

/** @param {Uint8Array<ArrayBuffer>} bytes */
export async function saveBytecode(bytes) {
  await keep(KEY, new Response(bytes, { headers: { ETag: await seal(bytes) } }));
}

/** @param {BufferSource} bytes */
async function seal(bytes) {
  return `${await pyodideVersion()} ${await digest(bytes)}`;
}
