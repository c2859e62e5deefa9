// HTTP/1.1 as bytes: what clients and servers share.

import { codedError } from "../errors.js";
import { toBuffer } from "./buffer.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

/** Of these, a repeat is dropped, and not joined to the first. */
const SINGLE = new Set(
  `age authorization content-length content-type etag expires from host if-modified-since
  if-unmodified-since last-modified location max-forwards proxy-authorization referer
  retry-after server user-agent`.split(/\s+/),
);

/** @param {unknown} name */
export function validateHeaderName(name) {
  if (typeof name === "string" && /^[\^`\w\-!#$%&'*+.|~]+$/.test(name)) return;
  throw codedError("ERR_INVALID_HTTP_TOKEN", `Header name must be a valid HTTP token ["${name}"]`, TypeError);
}

/** @type {(name: string, value: unknown) => void} */
export function validateHeaderValue(name, value) {
  if (value === undefined)
    throw codedError(
      "ERR_HTTP_INVALID_HEADER_VALUE",
      `Invalid value "undefined" for header "${name}"`,
      TypeError,
    );
  if (/[^\t\x20-\x7e\x80-\xff]/.test(`${value}`))
    throw codedError("ERR_INVALID_CHAR", `Invalid character in header content ["${name}"]`, TypeError);
}

/**
 * Makes a class as a function. Frameworks call these without `new`, and swap their objects' prototypes.
 * @param {any} Base
 * @param {Callback} Class
 * @param {Functions} methods
 * @returns {any}
 */
export function inherit(Base, Class, methods) {
  Object.setPrototypeOf(Class, Base);
  Object.setPrototypeOf(
    Object.defineProperties(Class.prototype, Object.getOwnPropertyDescriptors(methods)),
    Base.prototype,
  );
  return Class;
}

/** @param {NodeRuntime} node */
export function createIncomingMessage(node) {
  const { Readable } = node.builtin("stream");
  /** @type {Callback} */
  const IncomingMessage = function (socket) {
    Readable.call(this);
    Object.assign(this, {
      socket,
      connection: socket,
      headers: {},
      rawHeaders: [],
      trailers: {},
      rawTrailers: [],
      complete: false,
      aborted: false,
    });
    Object.assign(this, {
      httpVersion: "1.1",
      httpVersionMajor: 1,
      httpVersionMinor: 1,
      method: null,
      url: "",
      statusCode: null,
      statusMessage: null,
    });
  };
  return inherit(Readable, IncomingMessage, {
    _read() {},
    _destroy(error, done) {
      if (!this.complete) {
        this.aborted = true;
        this.emit("aborted");
        this.socket?.destroy?.();
      }
      done(this.listenerCount("error") > 0 ? error : null);
    },
    setTimeout(milliseconds, callback) {
      this.socket.setTimeout(milliseconds, callback);
      return this;
    },
  });
}

/**
 * What a request that is sent and a response that is sent share. A subclass has `_implicitHeader`, which
 * calls `_storeHeader` with its first line, and `_hasBody`.
 * @param {NodeRuntime} node
 */
export function createOutgoingMessage(node) {
  const Stream = node.builtin("stream");
  const FIELDS = Symbol("headers");
  const QUEUE = Symbol("queue");
  /** @type {Callback} */
  const OutgoingMessage = function () {
    Stream.call(this);
    Object.assign(this, {
      [FIELDS]: new Map(),
      [QUEUE]: [],
      socket: null,
      _header: null,
      _headerSent: false,
      _hasBody: true,
      _contentLength: null,
    });
    Object.assign(this, {
      writable: true,
      destroyed: false,
      finished: false,
      writableEnded: false,
      writableFinished: false,
      chunkedEncoding: false,
    });
  };
  /** @type {(message: any, verb: string) => void} */
  const checkOpen = (message, verb) => {
    if (message._header)
      throw codedError("ERR_HTTP_HEADERS_SENT", `Cannot ${verb} headers after they are sent to the client`);
  };
  /** @type {(message: any, data: Uint8Array | string, callback?: Callback) => void} */
  const send = (message, data, callback) => {
    if (!message._headerSent) message[QUEUE].push([toBuffer(node, message._header, "latin1")]);
    message._headerSent = true;
    message[QUEUE].push([data, callback]);
    message._flush();
  };
  /** @type {(message: any, data: unknown, encoding: any, callback?: Callback) => void} */
  const sendBody = (message, data, encoding, callback) => {
    const bytes = toBuffer(node, data, typeof encoding === "string" ? encoding : undefined);
    if (!message._header) message._implicitHeader();
    if (!message._hasBody || bytes.length === 0) return send(message, "", callback);
    const frame = message.chunkedEncoding ? [`${bytes.length.toString(16)}\r\n`, bytes, "\r\n"] : [bytes];
    send(message, node.builtin("buffer").Buffer.concat(frame.map((part) => toBuffer(node, part))), callback);
  };

  inherit(Stream, OutgoingMessage, {
    setHeader(name, value) {
      checkOpen(this, "set");
      validateHeaderName(name);
      validateHeaderValue(name, value);
      this[FIELDS].set(name.toLowerCase(), [name, value]);
      return this;
    },
    setHeaders(headers) {
      for (const [name, value] of headers) this.setHeader(name, value);
      return this;
    },
    appendHeader(name, value) {
      return this.setHeader(name, this.hasHeader(name) ? [this.getHeader(name), value].flat() : value);
    },
    removeHeader(name) {
      checkOpen(this, "remove");
      this[FIELDS].delete(name.toLowerCase());
    },
    getHeader(name) {
      return this[FIELDS].get(name.toLowerCase())?.[1];
    },
    hasHeader(name) {
      return this[FIELDS].has(name.toLowerCase());
    },
    getHeaderNames() {
      return [...this[FIELDS].keys()];
    },
    getRawHeaderNames() {
      return [...this[FIELDS].values()].map(([name]) => name);
    },
    getHeaders() {
      return Object.setPrototypeOf(
        Object.fromEntries([...this[FIELDS]].map(([key, [, value]]) => [key, value])),
        null,
      );
    },
    _storeHeader(firstLine, extra) {
      const fields = [
        ...this[FIELDS].values(),
        ...Object.entries(extra).filter(([name]) => !this.hasHeader(name)),
      ];
      this.chunkedEncoding = this._hasBody && /chunked/i.test(this.getHeader("transfer-encoding"));
      if (this._hasBody && !this.hasHeader("content-length") && !this.hasHeader("transfer-encoding")) {
        this.chunkedEncoding = this._contentLength === null;
        if (this.chunkedEncoding) fields.push(["Transfer-Encoding", "chunked"]);
        else if (this._contentLength > 0 || !/^(GET|HEAD|DELETE|OPTIONS|TRACE|CONNECT) /.test(firstLine))
          fields.push(["Content-Length", this._contentLength]);
      }
      const lines = fields.flatMap(([name, value]) => [value].flat().map((each) => `${name}: ${each}\r\n`));
      this._header = `${firstLine}\r\n${lines.join("")}\r\n`;
    },
    _flush() {
      for (const [data, callback] of this.socket ? this[QUEUE].splice(0) : [])
        if (this.socket.writable) this.socket.write(data, callback);
    },
    flushHeaders() {
      sendBody(this, "", undefined);
    },
    write(data, ...rest) {
      const callback = rest.find((each) => typeof each === "function");
      if (!this.finished) sendBody(this, data, rest[0], callback);
      else
        node.loop.nextTick(() =>
          (callback ?? this.emit.bind(this, "error"))(
            codedError("ERR_STREAM_WRITE_AFTER_END", "write after end"),
          ),
        );
      return true;
    },
    end(...args) {
      if (typeof args.at(-1) === "function") this.once("finish", args.pop());
      if (this.finished) return this;
      const bytes = toBuffer(node, args[0] ?? "", args[1] ?? undefined);
      if (!this._header) this._contentLength = bytes.length;
      sendBody(this, bytes, undefined);
      this.finished = this.writableEnded = true;
      send(this, this.chunkedEncoding ? "0\r\n\r\n" : "", () => {
        this.writableFinished = true;
        this.emit("finish");
      });
      return this;
    },
    destroy(error) {
      this.destroyed = true;
      this.socket?.destroy(error);
      return this;
    },
    setTimeout(milliseconds, callback) {
      const start = () => this.socket.setTimeout(milliseconds, () => this.emit("timeout"));
      if (callback) this.once("timeout", callback);
      if (this.socket) start();
      else this.once("socket", start);
      return this;
    },
    cork() {},
    uncork() {},
  });
  Object.defineProperties(OutgoingMessage.prototype, {
    headersSent: {
      get() {
        return Boolean(this._header);
      },
      configurable: true,
    },
    connection: {
      get() {
        return this.socket;
      },
      set(socket) {
        this.socket = socket;
      },
    },
  });
  return OutgoingMessage;
}

/**
 * Reads messages from a socket.
 * @param {NodeRuntime} node
 * @param {any} socket
 * @param {(words: string[]) => {message: any, length?: (headers: Record<string, any>) => number | undefined,
 *   start: (rest: Uint8Array) => boolean}} begin Gets the words of a first line. `length` gives the body's,
 *   where the headers do not decide it. `start` is called when the headers are in, and gives whether the
 *   socket still speaks HTTP.
 */
export function readMessages(node, socket, begin) {
  const { Buffer } = node.builtin("buffer");
  let pending = Buffer.alloc(0);
  let hasEnded = false;
  const take = (/** @type {number} */ count) => {
    const bytes = pending.subarray(0, count);
    pending = pending.subarray(bytes.length);
    return bytes;
  };
  /** Each `yield` waits for more bytes. @param {string} end @returns {Generator<void, string>} */
  function* textUntil(end) {
    while (!pending.includes(end)) yield;
    return take(pending.indexOf(end) + end.length)
      .toString("latin1")
      .slice(0, -end.length);
  }
  /** @type {(message: any, length: number) => Generator<void, void>} */
  function* pass(message, length) {
    for (let left = length; left > 0 && !(hasEnded && left === Infinity); ) {
      const bytes = take(left);
      left -= bytes.length;
      if (bytes.length > 0) message.push(bytes);
      else yield;
    }
  }
  function* read() {
    for (;;) {
      const [first, ...lines] = (yield* textUntil("\r\n\r\n")).split("\r\n");
      const { message, length, start } = begin(first.split(" "));
      for (const line of lines) addHeader(message, line);
      // Read first, because a listener may change the headers.
      const known = length?.(message.headers);
      const isChunked = known === undefined && /chunked/i.test(message.headers["transfer-encoding"]);
      const size = known ?? Number(message.headers["content-length"] ?? 0);
      if (!start(pending)) return void socket.off("data", receive);
      if (isChunked) {
        for (;;) {
          const part = Number.parseInt(yield* textUntil("\r\n"), 16);
          if (!(part > 0)) break;
          yield* pass(message, part);
          yield* textUntil("\r\n");
        }
        while ((yield* textUntil("\r\n")) !== "");
      } else yield* pass(message, size);
      message.complete = true;
      message.push(null);
    }
  }
  const reader = read();
  /** @param {Uint8Array} bytes */
  const receive = (bytes) => {
    pending = Buffer.concat([pending, bytes]);
    reader.next();
  };
  socket.on("data", receive).prependListener("end", () => {
    hasEnded = true;
    reader.next();
  });
}

/** @type {(message: any, line: string) => void} */
function addHeader({ headers, rawHeaders }, line) {
  const colon = line.indexOf(":");
  const [name, value] = [line.slice(0, colon), line.slice(colon + 1).trim()];
  const key = name.toLowerCase();
  rawHeaders.push(name, value);
  if (key === "set-cookie") headers[key] = [...(headers[key] ?? []), value];
  else if (!Object.hasOwn(headers, key)) headers[key] = value;
  else if (!SINGLE.has(key)) headers[key] += `${key === "cookie" ? ";" : ","} ${value}`;
}
