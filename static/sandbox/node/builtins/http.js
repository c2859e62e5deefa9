// The `http` and `https` modules and `fetch`, over the sockets of net.js. A client uses a connection once.

import { abortError, codedError, refusing, unavailable } from "../errors.js";
import {
  createIncomingMessage,
  createOutgoingMessage,
  inherit,
  readMessages,
  validateHeaderName,
  validateHeaderValue,
} from "./http-messages.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

const METHODS = `ACL BIND CHECKOUT CONNECT COPY DELETE GET HEAD LINK LOCK M-SEARCH MERGE MKACTIVITY
  MKCALENDAR MKCOL MOVE NOTIFY OPTIONS PATCH POST PROPFIND PROPPATCH PURGE PUT QUERY REBIND
  REPORT SEARCH SOURCE SUBSCRIBE TRACE UNBIND UNLINK UNLOCK UNSUBSCRIBE`.split(/\s+/);

/** The reasons of consecutive statuses, by the first. */
const REASONS = {
  100: "Continue|Switching Protocols|Processing|Early Hints",
  200: "OK|Created|Accepted|Non-Authoritative Information|No Content|Reset Content|Partial Content",
  207: "Multi-Status|Already Reported",
  226: "IM Used",
  300: "Multiple Choices|Moved Permanently|Found|See Other|Not Modified|Use Proxy",
  307: "Temporary Redirect|Permanent Redirect",
  400: "Bad Request|Unauthorized|Payment Required|Forbidden|Not Found|Method Not Allowed|Not Acceptable",
  407: "Proxy Authentication Required|Request Timeout|Conflict|Gone|Length Required|Precondition Failed",
  413: "Payload Too Large|URI Too Long|Unsupported Media Type|Range Not Satisfiable|Expectation Failed",
  418: "I'm a Teapot",
  421: "Misdirected Request|Unprocessable Entity|Locked|Failed Dependency|Too Early|Upgrade Required",
  428: "Precondition Required|Too Many Requests",
  431: "Request Header Fields Too Large",
  451: "Unavailable For Legal Reasons",
  500: "Internal Server Error|Not Implemented|Bad Gateway|Service Unavailable|Gateway Timeout",
  505: "HTTP Version Not Supported|Variant Also Negotiates|Insufficient Storage|Loop Detected",
  509: "Bandwidth Limit Exceeded|Not Extended|Network Authentication Required",
};
const STATUS_CODES = Object.fromEntries(
  Object.entries(REASONS).flatMap(([first, reasons]) =>
    reasons.split("|").map((reason, at) => [Number(first) + at, reason]),
  ),
);

const MAX_REDIRECTS = 20;

/** @param {number} status */
const hasNoBody = (status) => status < 200 || status === 204 || status === 304;
/** @param {string} message */
const connectionReset = (message) => codedError("ECONNRESET", message);

/** @param {NodeRuntime} node */
export function createHttp(node) {
  const [IncomingMessage, OutgoingMessage] = [createIncomingMessage(node), createOutgoingMessage(node)];
  const ServerResponse = createServerResponse(OutgoingMessage);
  const Server = createServerClass(node, IncomingMessage, ServerResponse);
  const ClientRequest = createClientRequest(node, IncomingMessage, OutgoingMessage);
  const Agent = createAgent(node);
  /** @type {Functions} */
  const functions = {
    createServer: (...args) => new Server(...args),
    request: (...args) => new ClientRequest(...args),
    get: (...args) => new ClientRequest(...args).end(),
    setMaxIdleHTTPParsers() {},
  };
  const classes = { Agent, ClientRequest, IncomingMessage, OutgoingMessage, Server, ServerResponse };
  return {
    ...functions,
    ...classes,
    validateHeaderName,
    validateHeaderValue,
    METHODS,
    STATUS_CODES,
    globalAgent: new Agent(),
    maxHeaderSize: 16384,
  };
}

/** @param {NodeRuntime} node */
export function createHttps(node) {
  const { Agent, ClientRequest } = node.builtin("http");
  /** A request that fails, but which a mock may take over. @type {Callback} */
  const request = (...args) => new ClientRequest(...args).destroy(unavailable("HTTPS"));
  return {
    Agent,
    globalAgent: new Agent(),
    request,
    get: request,
    ...refusing("https", "createServer Server"),
  };
}

/** @param {NodeRuntime} node */
function createAgent(node) {
  const EventEmitter = node.builtin("events");
  /** @type {Callback} */
  const Agent = function (options = {}) {
    EventEmitter.call(this);
    Object.assign(this, {
      options,
      keepAlive: Boolean(options.keepAlive),
      maxSockets: Infinity,
      defaultPort: 80,
      protocol: "http:",
      sockets: {},
      freeSockets: {},
      requests: {},
    });
  };
  return inherit(EventEmitter, Agent, {
    createConnection: (...args) => node.builtin("net").connect(...args),
    destroy() {},
  });
}

/** @param {any} OutgoingMessage */
function createServerResponse(OutgoingMessage) {
  /** @type {Callback} */
  const ServerResponse = function (req) {
    OutgoingMessage.call(this);
    Object.assign(this, {
      req,
      statusCode: 200,
      statusMessage: undefined,
      sendDate: true,
      _hasBody: req.method !== "HEAD",
    });
  };
  return inherit(OutgoingMessage, ServerResponse, {
    writeHead(status, ...rest) {
      if (this._header)
        throw codedError("ERR_HTTP_HEADERS_SENT", "Cannot write headers after they are sent to the client");
      if (!((status | 0) >= 100 && (status | 0) <= 999))
        throw codedError("ERR_HTTP_INVALID_STATUS_CODE", `Invalid status code: ${status}`, RangeError);
      this.statusCode = status | 0;
      this.statusMessage =
        typeof rest[0] === "string"
          ? rest[0]
          : this.statusMessage || (STATUS_CODES[this.statusCode] ?? "unknown");
      setAll(
        this,
        rest.find((each) => typeof each === "object"),
      );
      if (hasNoBody(this.statusCode)) this._hasBody = false;
      const connection = /close/i.test(this.req.headers?.connection) ? "close" : "keep-alive";
      this._storeHeader(`HTTP/1.1 ${this.statusCode} ${this.statusMessage}`, {
        ...(this.sendDate && { Date: new Date().toUTCString() }),
        Connection: connection,
      });
      return this;
    },
    _implicitHeader() {
      this.writeHead(this.statusCode);
    },
    writeContinue() {
      this.socket.write("HTTP/1.1 100 Continue\r\n\r\n");
    },
    assignSocket(socket) {
      this.socket = socket;
      this._flush();
    },
    detachSocket() {
      this.socket = null;
    },
  });
}

/** @type {(node: NodeRuntime, IncomingMessage: any, ServerResponse: any) => any} */
function createServerClass(node, IncomingMessage, ServerResponse) {
  class HttpServer extends node.builtin("net").Server {
    /** The connections that have a request under way. */
    #busy = new Set();
    timeout = 0;

    /** @param {any[]} args Options, a listener, or both. */
    constructor(...args) {
      super();
      if (typeof args.at(-1) === "function") this.on("request", args.at(-1));
      this.on("connection", (/** @type {any} */ socket) => {
        socket.on("error", () => {});
        readMessages(node, socket, ([method, url]) => {
          const message = Object.assign(new IncomingMessage(socket), { method, url });
          return { message, start: (rest) => this.#answer(message, rest) };
        });
      });
    }

    /** @type {(milliseconds: number, callback?: Callback) => this} */
    setTimeout(milliseconds, callback) {
      this.timeout = milliseconds;
      return callback ? this.on("timeout", callback) : this;
    }

    closeAllConnections() {
      for (const socket of this.sockets) socket.destroy();
    }

    closeIdleConnections() {
      for (const socket of this.sockets) if (!this.#busy.has(socket)) socket.destroySoon();
    }

    /** @param {Callback} [callback] */
    close(callback) {
      this.closeIdleConnections();
      return super.close(callback);
    }

    /** @type {(request: any, rest: Uint8Array) => boolean} */
    #answer(request, rest) {
      const { socket, headers } = request;
      this.#busy.add(socket);
      if (headers.upgrade && this.emit("upgrade", request, socket, rest)) return false;
      const response = Object.assign(new ServerResponse(request), { socket });
      const close = () => {
        socket.off("close", abort);
        this.#busy.delete(socket);
        Object.assign(response, { destroyed: true, closed: true }).emit("close");
      };
      const abort = () => {
        request.destroy(connectionReset("aborted"));
        close();
      };
      socket.once("close", abort);
      response.once("finish", () => {
        if (request.readableFlowing === null) request.resume();
        if (/^connection: close/im.test(response._header)) socket.end();
        node.loop.nextTick(close);
      });
      if (/100-continue/i.test(headers.expect)) response.writeContinue();
      node.loop.call(() => this.emit("request", request, response));
      return true;
    }
  }
  // It may be called without `new`.
  return new Proxy(HttpServer, { apply: (_, __, args) => new HttpServer(...args) });
}

/** @type {(node: NodeRuntime, IncomingMessage: any, OutgoingMessage: any) => any} */
function createClientRequest(node, IncomingMessage, OutgoingMessage) {
  /** @type {Callback} */
  const ClientRequest = function (...args) {
    OutgoingMessage.call(this);
    const url = typeof args[0] === "string" || args[0] instanceof URL ? new URL(args.shift()) : undefined;
    const options = {
      ...(url && node.builtin("url").urlToHttpOptions(url)),
      ...(typeof args[0] === "object" && args[0]),
    };
    const [host, port] = [options.hostname || options.host || "localhost", options.port || 80];
    Object.assign(this, {
      host,
      method: (options.method || "GET").toUpperCase(),
      path: options.path || "/",
      protocol: "http:",
      agent: options.agent,
      aborted: false,
    });
    if (/[^\x21-\xff]/.test(this.path))
      throw codedError("ERR_UNESCAPED_CHARACTERS", "Request path contains unescaped characters", TypeError);
    if (typeof args.at(-1) === "function") this.once("response", args.at(-1));
    setAll(this, options.headers);
    if (!this.hasHeader("host") && options.setHost !== false)
      this.setHeader("Host", `${host.includes(":") ? `[${host}]` : host}${port === 80 ? "" : `:${port}`}`);
    if (options.auth && !this.hasHeader("authorization"))
      this.setHeader(
        "Authorization",
        `Basic ${node.builtin("buffer").Buffer.from(options.auth).toString("base64")}`,
      );
    options.signal?.addEventListener("abort", () => this.destroy(abortError(options.signal)));
    if (options.timeout) this.setTimeout(options.timeout);
    const address = { host, port, path: options.socketPath };
    this.socket =
      options.createConnection?.({ ...options, ...address }) ?? node.builtin("net").connect(address);
    node.loop.nextTick(() => this.emit("socket", this.socket));
    awaitResponse(this);
  };

  /** @param {any} request */
  function awaitResponse(request) {
    const { socket } = request;
    let hasFailed = false;
    const fail = (/** @type {Error} */ error) => {
      if (!hasFailed) request.emit("error", error);
      hasFailed = true;
    };
    const close = () => {
      if (!request.res) fail(connectionReset("socket hang up"));
      else if (!request.res.complete) request.res.destroy(connectionReset("aborted"));
      Object.assign(request, { destroyed: true }).emit("close");
    };
    socket.on("error", fail).on("close", close);
    readMessages(node, socket, ([, status, ...reason]) => {
      const message = Object.assign(new IncomingMessage(socket), {
        statusCode: Number(status),
        statusMessage: reason.join(" "),
        req: request,
      });
      /** @param {Record<string, any>} headers */
      const length = (headers) => {
        if (request.method === "HEAD" || hasNoBody(message.statusCode)) return 0;
        return "content-length" in headers || "transfer-encoding" in headers ? undefined : Infinity;
      };
      /** @param {Uint8Array} rest */
      const start = (rest) => {
        if (message.statusCode === 101 && request.listenerCount("upgrade") > 0) {
          request.emit("upgrade", message, socket.off("error", fail).off("close", close), rest);
          return false;
        }
        if (message.statusCode < 200 && message.statusCode !== 101) {
          request.emit(message.statusCode === 100 ? "continue" : "information", message);
          return true;
        }
        request.res = message.once("end", () => socket.destroy());
        node.loop.call(() => request.emit("response", message) || message.resume());
        return true;
      };
      return { message, length, start };
    });
  }

  return inherit(OutgoingMessage, ClientRequest, {
    _implicitHeader() {
      this._storeHeader(`${this.method} ${this.path} HTTP/1.1`, {
        Connection: this.agent === false ? "close" : "keep-alive",
      });
    },
    abort() {
      if (!this.aborted) node.loop.nextTick(() => this.emit("abort"));
      this.aborted = true;
      this.destroy();
    },
    setNoDelay() {},
    setSocketKeepAlive() {},
  });
}

/**
 * Sets headers from an object, a list of pairs, or a list of names and values.
 * @type {(message: any, headers: any) => void}
 */
function setAll(message, headers) {
  if (!Array.isArray(headers)) return void message.setHeaders(Object.entries(headers ?? {}));
  const flat = Array.isArray(headers[0]) ? headers.flat() : headers;
  for (let at = 0; at < flat.length; at += 2) message.removeHeader(flat[at]);
  for (let at = 0; at < flat.length; at += 2) message.appendHeader(flat[at], flat[at + 1]);
}

/** @param {NodeRuntime} node */
export function createFetch(node) {
  const { Readable } = node.builtin("stream");

  /**
   * @type {(url: URL, options: {method: string, headers: object, signal: AbortSignal}, body?: Uint8Array) =>
   *   Promise<any>}
   */
  const exchange = (url, options, body) =>
    new Promise((resolve, reject) => {
      const fail = (/** @type {any} */ cause) => {
        reject(
          options.signal.aborted
            ? options.signal.reason
            : new TypeError(`fetch failed${cause.code === "ERR_SANDBOX" ? `: ${cause.message}` : ""}`, {
                cause,
              }),
        );
      };
      if (options.signal.aborted || url.protocol !== "http:")
        return fail(unavailable(`The network, and so ${url.protocol}//${url.host},`));
      node.builtin("http").request(url, options, resolve).on("error", fail).end(body);
    });

  /** @type {(input: any, init?: any) => Promise<Response>} */
  return async function fetch(input, init) {
    const request = new Request(input, init);
    const headers = {
      accept: "*/*",
      "user-agent": "node",
      ...Object.fromEntries(request.headers),
    };
    const bytes = new Uint8Array(await request.arrayBuffer());
    let [url, method, body] = [new URL(request.url), request.method, bytes.length > 0 ? bytes : undefined];
    for (let redirects = 0; ; redirects++) {
      const message = await exchange(url, { method, headers, signal: request.signal }, body);
      const { statusCode: status, rawHeaders } = message;
      if (
        message.headers.location &&
        [301, 302, 303, 307, 308].includes(status) &&
        request.redirect !== "manual"
      ) {
        message.resume();
        if (request.redirect === "error" || redirects === MAX_REDIRECTS)
          throw new TypeError("fetch failed", { cause: new Error("unexpected redirect") });
        url = new URL(message.headers.location, url);
        if (status === 303 || (status < 303 && method === "POST")) [method, body] = ["GET", undefined];
        continue;
      }
      const received = new Headers();
      for (let at = 0; at < rawHeaders.length; at += 2) received.append(rawHeaders[at], rawHeaders[at + 1]);
      const isEmpty = hasNoBody(status) || status === 205 || method === "HEAD";
      const isPacked = !isEmpty && /^(gzip|deflate)$/.test(message.headers["content-encoding"]);
      const content = isPacked ? message.pipe(node.builtin("zlib").createUnzip()) : message;
      if (isEmpty) message.resume();
      const response = new Response(isEmpty ? null : Readable.toWeb(content), {
        status,
        statusText: message.statusMessage,
        headers: received,
      });
      return Object.defineProperties(response, {
        url: { value: url.href },
        redirected: { value: redirects > 0 },
      });
    }
  };
}
