// The `net` and `dns` modules. There is no network: a client reaches only the servers of its own process, in
// memory.

import { codedError, refusing, unavailable } from "../errors.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

const LOOPBACK = /^(localhost|127\.\d+\.\d+\.\d+|0\.0\.0\.0|\[?::(1|ffff:127\.0\.0\.1)?\]?)$/;
const IPV4 = /^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/;
const FIRST_FREE_PORT = 40000;

/** @param {NodeRuntime} node */
export function createNet(node) {
  const { loop } = node;
  const { Duplex } = node.builtin("stream");
  const { setTimeout, clearTimeout } = node.builtin("timers");
  /** The servers that listen, by port or path. @type {Map<string, Server>} */
  const servers = new Map();
  let nextPort = FIRST_FREE_PORT;

  // A server keeps nothing alive: once all else is done, no client can ever come.
  node.process.on("beforeExit", () => {
    const [key] = [...servers].find(([, server]) => server.hasRef) ?? [];
    if (key)
      node.write(
        2,
        `node: The server on ${key} is stopped: only its own process can reach it in the sandbox.\n`,
      );
    for (const server of servers.values()) server.unref();
  });

  class Socket extends Duplex {
    connecting = false;
    bytesRead = 0;
    bytesWritten = 0;
    /** @type {Socket | undefined} */
    #peer;
    /** @type {any} */
    #timer;

    /** @param {object} [options] */
    constructor(options) {
      super({ allowHalfOpen: false, ...options });
    }

    /** @param {any[]} args */
    connect(...args) {
      const { key, host, port, callback } = addressOf(args);
      if (callback) this.once("connect", callback);
      this.connecting = true;
      loop.defer(() => {
        const server = servers.get(key);
        if (this.destroyed) return;
        if (!LOOPBACK.test(host)) return this.destroy(unavailable(`The network, and so ${host},`));
        if (!server) {
          const error = codedError("ECONNREFUSED", `connect ECONNREFUSED 127.0.0.1:${key}`);
          error.stack += "\n    A client reaches only the servers of its own process in the sandbox.";
          return this.destroy(
            Object.assign(error, { errno: -111, syscall: "connect", address: "127.0.0.1", port }),
          );
        }
        const [other, localPort] = [new Socket({ allowHalfOpen: server.allowHalfOpen }), nextPort++];
        this.#join(other, localPort, port, "127.0.0.1");
        other.#join(
          this,
          port,
          localPort,
          server.address()?.address === "::" ? "::ffff:127.0.0.1" : "127.0.0.1",
        );
        server.accept(other);
        this.emit("connect");
        this.emit("ready");
      });
      return this;
    }

    get readyState() {
      return this.connecting ? "opening" : this.readable && this.writable ? "open" : "closed";
    }

    address() {
      return { address: this.localAddress, family: "IPv4", port: this.localPort };
    }

    /** @type {(milliseconds: number, callback?: Callback) => this} */
    setTimeout(milliseconds, callback) {
      clearTimeout(this.#timer);
      this.timeout = milliseconds;
      this.#timer = milliseconds > 0 ? setTimeout(() => this.emit("timeout"), milliseconds) : undefined;
      return callback ? this.once("timeout", callback) : this;
    }

    destroySoon() {
      this.end(() => this.destroy());
    }

    _read() {}

    /** @type {(bytes: Uint8Array, encoding: string, done: Callback) => void} */
    _write(bytes, _, done) {
      this.bytesWritten += bytes.length;
      this.#send(node.builtin("buffer").Buffer.from(bytes), done);
    }

    /** @param {Callback} done */
    _final(done) {
      this.#send(null, done);
    }

    /** @type {(error: Error | null, done: Callback) => void} */
    _destroy(error, done) {
      clearTimeout(this.#timer);
      if (this.#peer) this.#send(null, () => {});
      loop.defer(() => done(error));
    }

    /** @type {(peer: Socket, localPort: number, remotePort: number, address: string) => void} */
    #join(peer, localPort, remotePort, address) {
      this.#peer = peer;
      Object.assign(this, {
        connecting: false,
        localPort,
        remotePort,
        localAddress: address,
        remoteAddress: address,
        remoteFamily: address.includes(":") ? "IPv6" : "IPv4",
      });
    }

    /** @type {(bytes: Uint8Array | null, done: Callback) => void} */
    #send(bytes, done) {
      const peer = this.#peer;
      if (!peer) return void this.once("connect", () => this.#send(bytes, done));
      this.#timer?.refresh();
      loop.defer(() => {
        if (peer.destroyed || peer._readableState.ended) return;
        peer.#timer?.refresh();
        peer.bytesRead += bytes?.length ?? 0;
        peer.push(bytes);
        if (!bytes) peer.read(0);
      });
      done();
    }
  }
  // A connection keeps nothing alive by itself: its other end is in this process too.
  for (const name of ["setNoDelay", "setKeepAlive", "ref", "unref"]) {
    Socket.prototype[name] = function () {
      return this;
    };
  }

  class Server extends node.builtin("events") {
    listening = false;
    hasRef = true;
    /** @type {Set<Socket>} */
    sockets = new Set();
    /** @type {ReturnType<typeof addressOf> | undefined} */
    #address;

    /** @param {any[]} args Options, a listener, or both. */
    constructor(...args) {
      super();
      this.allowHalfOpen = Boolean(args[0]?.allowHalfOpen);
      if (typeof args.at(-1) === "function") this.on("connection", args.at(-1));
    }

    /** @param {any[]} args */
    listen(...args) {
      const address = addressOf(args);
      if (address.key === "0") Object.assign(address, { key: `${nextPort}`, port: nextPort++ });
      if (address.callback) this.once("listening", address.callback);
      if (servers.has(address.key)) {
        const error = codedError("EADDRINUSE", `listen EADDRINUSE: address already in use :::${address.key}`);
        loop.nextTick(() =>
          this.emit("error", Object.assign(error, { syscall: "listen", port: address.port })),
        );
        return this;
      }
      servers.set(address.key, this);
      this.#address = address;
      this.listening = true;
      loop.nextTick(() => this.emit("listening"));
      return this.ref();
    }

    /** Packages tell by this whether it needs closing. */
    get _handle() {
      return this.#address ?? null;
    }

    /** @returns {any} */
    address() {
      if (!this.#address) return null;
      const { key, port, host, hasHost } = this.#address;
      const address = !hasHost ? "::" : host === "localhost" ? "127.0.0.1" : host;
      return Number.isNaN(port) ? key : { address, family: address.includes(":") ? "IPv6" : "IPv4", port };
    }

    /** @param {Socket} socket */
    accept(socket) {
      this.sockets.add(Object.assign(socket, { server: this }));
      socket.on("close", () => this.sockets.delete(socket) && this.#closeIfDone());
      this.emit("connection", socket);
    }

    /** @param {Callback} [callback] */
    close(callback) {
      const error = this.listening
        ? undefined
        : codedError("ERR_SERVER_NOT_RUNNING", "Server is not running.");
      if (callback) this.once("close", () => callback(error));
      servers.delete(this.#address?.key ?? "");
      this.#address = undefined;
      this.listening = false;
      this.#closeIfDone();
      return this.unref();
    }

    /** @param {Callback} callback */
    getConnections(callback) {
      loop.nextTick(() => callback(null, this.sockets.size));
    }

    ref() {
      this.hasRef = true;
      return this;
    }

    unref() {
      this.hasRef = false;
      return this;
    }

    #closeIfDone() {
      if (!this.listening && this.sockets.size === 0) loop.nextTick(() => this.emit("close"));
    }
  }

  /** @type {Functions} */
  const functions = {
    createServer: (...args) => new Server(...args),
    connect: (...args) =>
      new Socket(
        typeof args[0] === "object" ? { allowHalfOpen: args[0].allowHalfOpen ?? false } : {},
      ).connect(...args),
    isIPv4: (text) => IPV4.test(text),
    isIPv6: (text) => /^[\da-f:.]+(%.+)?$/i.test(text) && URL.canParse(`http://[${`${text}`.split("%")[0]}]`),
    isIP: (text) => (functions.isIPv4(text) ? 4 : functions.isIPv6(text) ? 6 : 0),
    getDefaultAutoSelectFamily: () => false,
    setDefaultAutoSelectFamily() {},
  };
  return {
    ...functions,
    createConnection: functions.connect,
    Server,
    Socket,
    Stream: Socket,
    ...refusing("net", "BlockList SocketAddress"),
  };
}

/** Sorts out the arguments of `listen` and `connect`. @param {any[]} args */
function addressOf(args) {
  const [first, second] = args;
  const options =
    typeof first === "object" && first
      ? first
      : {
          port: typeof first === "function" ? 0 : first,
          host: typeof second === "string" ? second : undefined,
        };
  const key = `${options.path ?? options.port ?? 0}`;
  /** @type {Callback | undefined} */
  const callback = args.find((each) => typeof each === "function");
  return {
    key,
    port: Number(key),
    host: options.host || "localhost",
    hasHost: Boolean(options.host),
    callback,
  };
}

/** It knows only this machine's own name. @param {NodeRuntime} node */
export function createDns({ loop }) {
  /** @type {(host: string, options?: {all?: boolean}) => Promise<any>} */
  const find = async (host, options) => {
    if (!LOOPBACK.test(host)) throw unavailable(`The network, and so ${host},`);
    const found = { address: "127.0.0.1", family: 4 };
    return options?.all ? [found] : found;
  };
  /** @type {Functions} */
  const functions = {
    lookup(host, ...rest) {
      const answer = (/** @type {unknown[]} */ ...results) => loop.defer(() => rest.at(-1)(...results));
      find(host, rest[0]).then((found) => answer(null, found.address ?? found, found.family), answer);
    },
    getDefaultResultOrder: () => "verbatim",
    setDefaultResultOrder() {},
    getServers: () => [],
    ...refusing(
      "dns",
      "resolve resolve4 resolve6 resolveMx resolveSrv resolveTxt reverse lookupService Resolver",
    ),
  };
  return { ...functions, ADDRCONFIG: 32, V4MAPPED: 8, ALL: 16, promises: { ...functions, lookup: find } };
}
