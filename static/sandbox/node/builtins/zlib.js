// The `zlib` module, over pako, which is a port of zlib itself and gives the same bytes.

import { checkFunction, codedError, refusing } from "../errors.js";
import { toBuffer } from "./buffer.js";

/** @import { Callback } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

/**
 * For each format: whether it compresses, and what is added to the window's bits to choose its header.
 * @type {Record<string, [boolean, (bits: number) => number]>}
 */
const FORMATS = {
  Deflate: [true, (bits) => bits],
  DeflateRaw: [true, (bits) => -bits],
  Gzip: [true, (bits) => bits + 16],
  Inflate: [false, (bits) => bits],
  InflateRaw: [false, (bits) => -bits],
  Gunzip: [false, (bits) => bits + 16],
  Unzip: [false, (bits) => bits + 32],
};

const CHUNK_BYTES = 16384;

/** @param {NodeRuntime} node */
export function createZlib(node) {
  const pako = node.library("pako");
  const { Buffer } = node.builtin("buffer");
  const constants = { ...node.library("unenv", "dist/runtime/node/internal/zlib/constants.mjs") };
  const { Z_NO_FLUSH, Z_FULL_FLUSH, Z_FINISH, Z_OK, Z_STREAM_END, Z_BUF_ERROR, Z_NEED_DICT } = constants;

  /**
   * Gives a function that takes the next bytes, and gives what comes out.
   * @type {(format: string, options?: any) => (bytes: Uint8Array, flush: number) => Uint8Array}
   */
  function createCodec(
    format,
    { level = -1, windowBits = 15, memLevel = 8, strategy = 0, dictionary, finishFlush = Z_FINISH } = {},
  ) {
    const [compresses, withHeader] = FORMATS[format];
    const stream = new pako.ZStream();
    if (compresses) pako.zlibDeflateInit2(stream, level, 8, withHeader(windowBits), memLevel, strategy);
    else pako.zlibInflateInit2(stream, withHeader(windowBits));
    if (dictionary && compresses) pako.zlibDeflateSetDictionary(stream, dictionary);
    if (dictionary && format === "InflateRaw") pako.zlibInflateSetDictionary(stream, dictionary);
    let status = Z_OK;
    return (input, given) => {
      const flush = given === Z_FINISH ? finishFlush : given;
      const chunks = [];
      Object.assign(stream, { input, next_in: 0, avail_in: input.length });
      do {
        // One gzip file may follow another.
        if (status === Z_STREAM_END && /^(Gunzip|Unzip)$/.test(format) && input[stream.next_in] === 0x1f)
          pako.zlibInflateReset(stream);
        else if (status === Z_STREAM_END) break;
        Object.assign(stream, { output: new Uint8Array(CHUNK_BYTES), next_out: 0, avail_out: CHUNK_BYTES });
        status = compresses ? pako.zlibDeflate(stream, flush) : pako.zlibInflate(stream, Z_NO_FLUSH);
        if (status === Z_NEED_DICT && dictionary) status = pako.zlibInflateSetDictionary(stream, dictionary);
        if (![Z_OK, Z_STREAM_END, Z_BUF_ERROR].includes(status))
          throw zlibError(status, stream.msg || "Missing dictionary");
        chunks.push(stream.output.subarray(0, stream.next_out));
      } while (stream.avail_out === 0 || stream.avail_in > 0);
      if (flush === Z_FINISH && status !== Z_STREAM_END)
        throw zlibError(Z_BUF_ERROR, "unexpected end of file");
      return Buffer.concat(chunks);
    };
  }

  /** @type {(errno: number, message: string) => Error} */
  const zlibError = (errno, message) =>
    Object.assign(codedError({ 2: "Z_NEED_DICT", "-5": "Z_BUF_ERROR" }[errno] ?? "Z_DATA_ERROR", message), {
      errno,
    });

  class ZlibStream extends node.builtin("stream").Transform {
    bytesWritten = 0;
    /**
     * The empty chunks that stand for a flush, which must keep its place among the writes.
     * @type {WeakMap<object, number>}
     */
    #flushes = new WeakMap();
    #codec;
    #flush;

    /**
     * @param {string} format
     * @param {any} [options]
     */
    constructor(format, { flush = Z_NO_FLUSH, ...options } = {}) {
      super(options);
      this.#codec = createCodec(format, options);
      this.#flush = flush;
    }
    /** @param {any[]} args A kind of flush, a callback, or both. */
    flush(...args) {
      const [marker, callback] = [Buffer.alloc(0), args.find((each) => typeof each === "function")];
      this.#flushes.set(marker, typeof args[0] === "number" ? args[0] : Z_FULL_FLUSH);
      if (!this.writableEnded) this.write(marker, callback);
      else if (callback) node.loop.nextTick(callback);
    }
    /** @param {Callback} [callback] */
    close(callback) {
      if (callback) this.once("close", callback);
      this.destroy();
    }
    /** @type {(bytes: Uint8Array, encoding: string, done: Callback) => void} */
    _transform(bytes, _, done) {
      this.bytesWritten += bytes.length;
      this.#process(bytes, this.#flushes.get(bytes) ?? this.#flush, done);
    }
    /** @param {Callback} done */
    _flush(done) {
      this.#process(new Uint8Array(), Z_FINISH, done);
    }
    /** @type {(bytes: Uint8Array, flush: number, done: Callback) => void} */
    #process(bytes, flush, done) {
      answer(
        () => this.#codec(bytes, flush),
        (error, output) => done(error, output?.length ? output : undefined),
      );
    }
  }

  /** @type {(compute: () => unknown, callback: Callback) => void} */
  const answer = (compute, callback) => {
    try {
      const value = compute();
      node.loop.defer(() => callback(null, value));
    } catch (error) {
      node.loop.defer(() => callback(error));
    }
  };

  /** @type {Record<string, any>} */
  const zlib = { ...constants, constants, crc32 };
  for (const format of Object.keys(FORMATS)) {
    const name = format[0].toLowerCase() + format.slice(1);
    /** @type {Callback} */
    const whole = (data, options) =>
      createCodec(format, options ?? undefined)(toBuffer(node, data), Z_FINISH);
    zlib[format] = class extends ZlibStream {
      /** @param {object} [options] */
      constructor(options) {
        super(format, options ?? undefined);
      }
    };
    zlib[`create${format}`] = (/** @type {object} */ options) => new zlib[format](options);
    zlib[`${name}Sync`] = whole;
    zlib[name] = (/** @type {any[]} */ ...args) => {
      const callback = args.pop();
      checkFunction(callback);
      answer(() => whole(...args), callback);
    };
  }

  /** @param {unknown} data */
  function crc32(data, start = 0) {
    let crc = ~start;
    for (const byte of toBuffer(node, data)) {
      crc ^= byte;
      for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return ~crc >>> 0;
  }

  const brotli =
    "brotliCompress brotliCompressSync brotliDecompress brotliDecompressSync createBrotliCompress createBrotliDecompress";
  const zstd = brotli.replaceAll("brotli", "zstd").replaceAll("Brotli", "Zstd");
  return { ...zlib, ...refusing("zlib", `${brotli} ${zstd}`) };
}
