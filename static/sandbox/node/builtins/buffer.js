// The `buffer` and `string_decoder` modules: the libraries, with base64url and with the browser's quick
// UTF-8.

import { invalidType } from "../errors.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

const { Blob, File } = globalThis;
const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

const isUtf8 = (/** @type {unknown} */ encoding) => encoding === undefined || /^utf-?8$/i.test(`${encoding}`);
const isBase64Url = (/** @type {unknown} */ encoding) =>
  typeof encoding === "string" && /^base64url$/i.test(encoding);
/** The library reads both alphabets of base64. @param {unknown} encoding */
const known = (encoding) => (isBase64Url(encoding) ? "base64" : encoding);

/** @param {NodeRuntime} node */
export function createBuffer(node) {
  const library = node.library("buffer");
  const { Buffer } = library;
  const { from, byteLength, isEncoding } = Buffer;
  const { toString: decode, write, fill } = Buffer.prototype;

  /** @type {Functions} */
  const statics = {
    from(value, encoding, length) {
      if (typeof value === "string" && isUtf8(encoding))
        return Object.setPrototypeOf(encoder.encode(value), Buffer.prototype);
      if (typeof value === "string" || (typeof value === "object" && value !== null))
        return from(value, known(encoding), length);
      throw invalidType(
        "first",
        "of type string or an instance of Buffer, ArrayBuffer, or Array or an Array-like Object",
        value,
      );
    },
    byteLength: (value, encoding) =>
      byteLength(
        typeof value === "string" && /^base64/i.test(encoding) ? statics.from(value, encoding) : value,
        encoding,
      ),
    isEncoding: (encoding) => typeof encoding === "string" && isEncoding(known(encoding)),
    isBuffer: (value) => value instanceof Buffer,
    copyBytesFrom(view, offset = 0, length = view.length) {
      return from(view.slice(offset, offset + length).buffer);
    },
  };

  /** @type {Callback} */
  const toText = function (encoding, start, end) {
    if (isBase64Url(encoding)) return toUrlAlphabet(decode.call(this, "base64", start, end));
    if (!isUtf8(encoding) || !(this.buffer instanceof ArrayBuffer))
      return decode.call(this, encoding, start, end);
    return decoder.decode(
      start || end !== undefined
        ? this.subarray(Math.max(start ?? 0, 0), Math.max(end ?? this.length, 0))
        : this,
    );
  };

  /** @type {Functions} */
  const methods = {
    write(text, ...rest) {
      return write.call(this, text, ...rest.map(known));
    },
    fill(value, ...rest) {
      return fill.call(this, value, ...rest.map(known));
    },
  };
  for (const encoding of ["ascii", "base64", "base64url", "hex", "latin1", "ucs2", "utf8"]) {
    methods[`${encoding}Slice`] = function (start, end) {
      return toText.call(this, encoding, start, end);
    };
    methods[`${encoding}Write`] = function (text, offset = 0, length = undefined) {
      return methods.write.call(this, text, offset, length ?? this.length - offset, encoding);
    };
  }
  Object.assign(Buffer, statics);
  // Packages tell the library from Node's own by this.
  delete Buffer.TYPED_ARRAY_SUPPORT;
  Object.assign(Buffer.prototype, methods, { toString: toText, toLocaleString: toText });
  Buffer.prototype[Symbol.for("nodejs.util.inspect.custom")] = function () {
    const shown = this.toString("hex", 0, library.INSPECT_MAX_BYTES).replace(/../g, " $&");
    const more = this.length - library.INSPECT_MAX_BYTES;
    return `<Buffer${shown || " "}${more > 0 ? ` ... ${more} more byte${more > 1 ? "s" : ""}` : ""}>`;
  };

  /** @type {Functions} */
  const functions = {
    atob: (text) => atob(text),
    btoa: (text) => btoa(text),
    isAscii: (bytes) => from(bytes).every((/** @type {number} */ byte) => byte < 128),
    isUtf8: (bytes) => statics.from(from(bytes).toString()).equals(from(bytes)),
    transcode: (bytes, source, target) => statics.from(from(bytes).toString(source), target),
  };
  const constants = { MAX_LENGTH: library.kMaxLength, MAX_STRING_LENGTH: 2 ** 29 - 24 };
  return Object.assign(library, functions, {
    Blob,
    File,
    constants,
    kStringMaxLength: constants.MAX_STRING_LENGTH,
  });
}

/** @param {NodeRuntime} node */
export function createStringDecoder(node) {
  const { StringDecoder } = node.library("string_decoder");
  const { write } = StringDecoder.prototype;
  StringDecoder.prototype.write = function (/** @type {any} */ data) {
    return typeof data === "string" ? data : write.call(this, toBuffer(node, data));
  };
  return { StringDecoder };
}

/**
 * Text or bytes as a Buffer, with no copy of the bytes.
 * @param {NodeRuntime} node
 * @param {any} data
 * @param {string} [encoding]
 */
export function toBuffer(node, data, encoding) {
  const { Buffer } = node.builtin("buffer");
  if (ArrayBuffer.isView(data)) return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  if (typeof data === "string")
    return Buffer.from(data, encoding && encoding !== "buffer" ? encoding : undefined);
  if (data instanceof ArrayBuffer) return Buffer.from(data);
  throw invalidType("data", "of type string or an instance of Buffer, TypedArray, or DataView", data);
}

/** @param {string} base64 */
function toUrlAlphabet(base64) {
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
