// The `stream` modules. The library is Node's own code, less the bridges to web streams.

import { toBuffer } from "./buffer.js";

/** @import { Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

/** @param {NodeRuntime} node */
export function createStream(node) {
  const Stream = node.library("readable-stream");
  const { Readable, Writable, Duplex } = Stream;
  Stream.setDefaultHighWaterMark(false, 64 * 1024);

  /** @type {Functions} */
  const readable = {
    fromWeb: (stream, options) => Readable.from(stream, { objectMode: false, ...options }),
    toWeb(stream) {
      const chunks = stream[Symbol.asyncIterator]();
      return new ReadableStream({
        async pull(controller) {
          const { done, value } = await chunks.next();
          if (done) controller.close();
          else controller.enqueue(value instanceof Uint8Array ? new Uint8Array(value) : value);
        },
        cancel: (reason) => void stream.destroy(reason),
      });
    },
  };
  /** @type {Functions} */
  const writable = {
    fromWeb(stream, options) {
      const writer = stream.getWriter();
      /** @type {Functions} */
      const methods = {
        write: (chunk, _, done) => void writer.write(chunk).then(() => done(), done),
        final: (done) => void writer.close().then(() => done(), done),
      };
      return new Writable({ ...options, ...methods });
    },
    toWeb(stream) {
      const { promisify } = node.builtin("util");
      return new WritableStream({
        write: (chunk) => promisify(stream.write).call(stream, chunk),
        close: () => promisify(stream.end).call(stream),
        abort: (reason) => void stream.destroy(reason),
      });
    },
  };
  /** @type {Functions} */
  const duplex = {
    fromWeb: (pair, options) =>
      Duplex.from({
        readable: readable.fromWeb(pair.readable, options),
        writable: writable.fromWeb(pair.writable, options),
      }),
    toWeb: (stream) => ({ readable: readable.toWeb(stream), writable: writable.toWeb(stream) }),
  };
  Object.assign(Readable, readable);
  Object.assign(Writable, writable);
  Object.assign(Duplex, duplex);
  return Stream;
}

export function createWebStreams() {
  const names = Object.getOwnPropertyNames(globalThis).filter((name) => /Stream|QueuingStrategy$/.test(name));
  return Object.fromEntries(names.map((name) => [name, Reflect.get(globalThis, name)]));
}

/** @param {NodeRuntime} node */
export function createConsumers(node) {
  /** @param {AsyncIterable<unknown>} stream */
  const buffer = async (stream) =>
    node.builtin("buffer").Buffer.concat(await Array.fromAsync(stream, (chunk) => toBuffer(node, chunk)));
  /** @type {Functions} */
  const consumers = {
    buffer,
    arrayBuffer: async (stream) => new Uint8Array(await buffer(stream)).buffer,
    blob: async (stream) => new Blob([await buffer(stream)]),
    text: async (stream) => (await buffer(stream)).toString(),
    json: async (stream) => JSON.parse(await consumers.text(stream)),
  };
  return consumers;
}
