// What crosses between the page and Python: JSON, with bytes carried beside it. The Python half is
// hosts/browser/page.py. Bytes leave `{[marker]: index}` behind; the marker is random, so no data has it.

/** @typedef {{json: string, marker: string, buffers: Uint8Array<ArrayBuffer>[]}} Packet */

const MARKER = `bytes ${Math.random()}`;

/** @param {unknown} message @returns {Packet} */
export function pack(message) {
  /** @type {Uint8Array<ArrayBuffer>[]} */
  const buffers = [];
  const json = JSON.stringify(message, (_, value) => {
    const bytes = bytesOf(value);
    return bytes ? { [MARKER]: buffers.push(bytes.slice()) - 1 } : value;
  });
  return { json, marker: MARKER, buffers };
}

/** @param {Packet} packet */
export function unpack({ json, marker, buffers }) {
  if (!buffers.length) return JSON.parse(json);
  return JSON.parse(json, (_, value) => (value?.[marker] === undefined ? value : buffers[value[marker]]));
}

/** @param {unknown} value */
function bytesOf(value) {
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  return ArrayBuffer.isView(value) && new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
}
