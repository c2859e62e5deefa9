// File contents travel between workers in Blobs: those are passed without a copy, and can be read synchronously.

// Taken now, because a program may replace or hide its globals.
const { Blob, FileReaderSync } = /** @type {any} */ (globalThis);

// A read costs a millisecond whatever its size, so small files share a pack, which is read whole.
const PACK_BYTES = 1_000_000;

/** @typedef {{pack: Blob, start: number}} Packed */

/** @type {WeakMap<Blob, Uint8Array>} */
const opened = new WeakMap();

/**
 * Where each of the contents now lies.
 * @param {Uint8Array[]} contents
 * @returns {Packed[]}
 */
export function pack(contents) {
  /** @type {Packed[]} */
  const places = [];
  for (let first = 0; first < contents.length; first = places.length) {
    const starts = [0];
    let size = contents[first].length;
    for (let next = first + 1; next < contents.length && size + contents[next].length <= PACK_BYTES; next++) {
      starts.push(size);
      size += contents[next].length;
    }
    const bytes = new Uint8Array(size);
    for (const [index, start] of starts.entries()) bytes.set(contents[first + index], start);
    const blob = new Blob([bytes]);
    for (const start of starts) places.push({ pack: blob, start });
  }
  return places;
}

/**
 * @param {Packed | Uint8Array} content
 * @param {number} size
 */
export function unpack(content, size) {
  if (!("pack" in content)) return content.subarray(0, size);
  let bytes = opened.get(content.pack);
  if (!bytes) {
    bytes = new Uint8Array(new FileReaderSync().readAsArrayBuffer(content.pack));
    opened.set(content.pack, bytes);
  }
  return bytes.subarray(content.start, content.start + size);
}
