// File contents travel between workers in Blobs: those are passed without a copy, and can be read synchronously.

// Taken now, because a program may replace or hide its globals.
const { Blob, FileReaderSync } = /** @type {any} */ (globalThis);

// A read costs a millisecond whatever its size, so small files share a pack, which is read whole.
const PACK_BYTES = 1_000_000;

// In WebKit, no worker of the frame can read a Blob. There a pack is plain bytes, and is copied when it is passed.
const CAN_READ_BLOBS = canReadBlobs();

/** @typedef {{pack: Blob | Uint8Array, start: number}} Packed */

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
    const whole = CAN_READ_BLOBS ? new Blob([bytes]) : bytes;
    for (const start of starts) places.push({ pack: whole, start });
  }
  return places;
}

/**
 * @param {Packed | Uint8Array} content
 * @param {number} size
 */
export function unpack(content, size) {
  if (!("pack" in content)) return content.subarray(0, size);
  const bytes = "subarray" in content.pack ? content.pack : open(content.pack);
  return bytes.subarray(content.start, content.start + size);
}

/** @param {Blob} blob */
function open(blob) {
  const bytes = opened.get(blob) ?? new Uint8Array(new FileReaderSync().readAsArrayBuffer(blob));
  opened.set(blob, bytes);
  return bytes;
}

function canReadBlobs() {
  try {
    return new FileReaderSync().readAsText(new Blob(["yes"])) === "yes";
  } catch {
    return false;
  }
}
