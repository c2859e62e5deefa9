// TCP and UDP over IPv4, between the sockets of one process. Nothing leaves it.

import { concat } from "../output.js";
import { engine, errno, readInt, systemError, writeInt } from "./engine.js";
import { O_NONBLOCK, O_RDWR, openDevice, Pipe, POLLERR, POLLIN, POLLOUT, whenReadable } from "./pipes.js";

/** @typedef {{addr: string, port: number}} Address */

const [AF_INET, SOCK_STREAM, SOCK_DGRAM, S_IFSOCK] = [2, 1, 2, 0o140000];
const [MSG_PEEK, SHUT_RD, SHUT_WR] = [2, 0, 1];
const [SO_TYPE, SO_ERROR, SO_SNDBUF, SO_RCVBUF, SO_ACCEPTCONN, SO_PROTOCOL, SO_DOMAIN] = [
  3, 4, 7, 8, 30, 38, 39,
];
const BUFFER_BYTES = 212_992;
const [ANY, LOOPBACK] = ["0.0.0.0", "127.0.0.1"];

/** The bound sockets, by type and port. @type {Map<string, LocalSocket>} */
const bound = new Map();
let lastPort = 32_768 + Math.floor(Math.random() * 10_000);

class LocalSocket {
  /** @type {Address} */
  address = { addr: ANY, port: 0 };
  /** @type {Address | undefined} */
  peer;
  /** Of a connected stream. @type {{inward: Pipe, outward: Pipe} | undefined} */
  pipes;
  /** Of a listening stream: the connections to accept. @type {LocalSocket[] | undefined} */
  backlog;
  /** @type {{from: Address, bytes: Uint8Array}[]} */
  datagrams = [];

  /** @param {number} type */
  constructor(type) {
    this.type = type;
  }

  /** @param {Address} address */
  bind({ addr, port }) {
    if (this.address.port) throw systemError("EINVAL");
    if (!isLocal(addr)) throw systemError("EADDRNOTAVAIL");
    if (this.#holder(port)) throw systemError("EADDRINUSE");
    while (!port || this.#holder(port)) port = lastPort = lastPort < 60_999 ? lastPort + 1 : 32_768;
    this.address = { addr, port };
    bound.set(`${this.type} ${port}`, this);
  }

  listen() {
    if (this.type !== SOCK_STREAM || this.pipes) throw systemError("EINVAL");
    if (!this.address.port) this.bind(this.address);
    this.backlog ??= [];
  }

  /** @param {Address} address */
  connect(address) {
    if (this.pipes) throw systemError("EISCONN");
    const listener = this.#reach(address);
    const peer = { addr: address.addr === ANY ? LOOPBACK : address.addr, port: address.port };
    if (this.type === SOCK_STREAM) {
      if (!listener?.backlog) throw systemError("ECONNREFUSED");
      const [inward, outward] = [new Pipe(BUFFER_BYTES), new Pipe(BUFFER_BYTES)];
      this.pipes = { inward, outward };
      const far = { address: peer, peer: this.address, pipes: { inward: outward, outward: inward } };
      listener.backlog.push(Object.assign(new LocalSocket(this.type), far));
    }
    this.peer = peer;
  }

  /** @param {number} length */
  receive(length, peek = false) {
    if (this.type === SOCK_DGRAM) {
      const datagram = peek ? this.datagrams[0] : this.datagrams.shift();
      if (!datagram) throw systemError("EAGAIN");
      return { from: datagram.from, bytes: datagram.bytes.subarray(0, length) };
    }
    const pipe = this.pipes?.inward;
    if (!pipe) throw systemError("ENOTCONN");
    return { bytes: peek && pipe.size > 0 ? concat(pipe.chunks).subarray(0, length) : pipe.read(length) };
  }

  /** @param {number} length */
  read(length) {
    return this.receive(length).bytes;
  }

  /**
   * @param {Uint8Array} bytes
   * @param {boolean} mayWait
   */
  write(bytes, mayWait, to = this.peer) {
    if (this.pipes) return this.pipes.outward.write(bytes, mayWait);
    if (this.type === SOCK_STREAM) throw systemError("EPIPE");
    if (!to) throw systemError("EDESTADDRREQ");
    this.#reach(to)?.datagrams.push({
      from: { addr: LOOPBACK, port: this.address.port },
      bytes: bytes.slice(),
    });
    return bytes.length;
  }

  poll() {
    if (this.backlog) return this.backlog.length > 0 ? POLLIN : 0;
    if (!this.pipes) return POLLOUT | (this.datagrams.length > 0 ? POLLIN : 0);
    const { inward, outward } = this.pipes;
    const isFull = outward.size >= outward.capacity;
    const writable = !isFull ? POLLOUT : outward.hasReader ? 0 : POLLOUT | POLLERR;
    return (inward.size > 0 || !inward.hasWriter ? POLLIN : 0) | writable;
  }

  /** @param {number} how */
  shutdown(how) {
    if (!this.pipes) throw systemError("ENOTCONN");
    if (how !== SHUT_RD) this.pipes.outward.hasWriter = false;
    if (how !== SHUT_WR) this.pipes.inward.hasWriter = false;
  }

  close() {
    if (this.#holder(this.address.port) === this) bound.delete(`${this.type} ${this.address.port}`);
    for (const connection of this.backlog ?? []) connection.close();
    if (this.pipes) this.pipes.inward.hasReader = this.pipes.outward.hasWriter = false;
  }

  /** @param {number} port */
  #holder(port) {
    return bound.get(`${this.type} ${port}`);
  }

  /** The socket at an address, if any. This one gets an address to be answered at. @param {Address} address */
  #reach({ addr, port }) {
    if (!isLocal(addr)) throw systemError("ENETUNREACH");
    if (!this.address.port) this.bind({ addr: LOOPBACK, port: 0 });
    return this.#holder(port);
  }
}

/** @param {string} addr */
function isLocal(addr) {
  return addr === ANY || addr.startsWith("127.");
}

/**
 * Where a program gave a host's name, Emscripten hands that on in place of a number.
 * @type {(at: number, size: number) => Address}
 */
const readAddress = (at, size) => {
  const address = engine.getSocketAddress(at >>> 0, size);
  return address.addr === "localhost" ? { ...address, addr: "127.0.0.1" } : address;
};

/** @type {(address: Address | undefined, at: number, sizeAt: number) => void} */
function writeAddress(address, at, sizeAt) {
  if (address && at) engine.writeSockaddr(at >>> 0, AF_INET, address.addr, address.port, sizeAt >>> 0);
  else if (sizeAt) writeInt(sizeAt, 0);
}

/**
 * A system call whose first argument is a socket.
 * @param {(socket: LocalSocket, args: number[], mayWait: boolean) => unknown} act Gives the result, unless that is 0.
 */
function onSocket(act) {
  return (/** @type {number} */ fd, /** @type {number[]} */ ...args) => {
    try {
      const { node, flags } = engine.FS.getStreamChecked(fd);
      if (!(node.device instanceof LocalSocket)) throw systemError("ENOTSOCK");
      return Number(act(node.device, args, !(flags & O_NONBLOCK)) ?? 0);
    } catch (error) {
      if (error instanceof engine.FS.ErrnoError) return -(/** @type {any} */ (error).errno);
      throw error;
    }
  };
}

export function socketCalls() {
  const shutdown = onSocket((socket, [how]) => socket.shutdown(how));
  const accept = onSocket(({ backlog }, [at, sizeAt, flags]) => {
    const connection = backlog?.shift();
    if (!connection) throw systemError(backlog ? "EAGAIN" : "EINVAL");
    writeAddress(connection.peer, at, sizeAt);
    return openDevice(connection, O_RDWR | (flags & O_NONBLOCK), S_IFSOCK);
  });
  const receive = onSocket((socket, [buffer, length, flags, at, sizeAt]) => {
    const { bytes, from } = socket.receive(length, Boolean(flags & MSG_PEEK));
    engine.HEAPU8.set(bytes, buffer >>> 0);
    writeAddress(from, at, sizeAt);
    return bytes.length;
  });
  const heapBytes = (/** @type {number} */ at, /** @type {number} */ length) =>
    new Uint8Array(engine.HEAPU8.buffer, at >>> 0, length);
  return {
    /** @type {(family: number, kind: number) => number} */
    __syscall_socket(family, kind) {
      const type = kind & 0xf;
      if (family !== AF_INET) return -errno("EAFNOSUPPORT");
      if (type !== SOCK_STREAM && type !== SOCK_DGRAM) return -errno("EPROTONOSUPPORT");
      return openDevice(new LocalSocket(type), O_RDWR | (kind & O_NONBLOCK), S_IFSOCK);
    },
    __syscall_bind: onSocket((socket, [at, size]) => socket.bind(readAddress(at, size))),
    __syscall_listen: onSocket((socket) => socket.listen()),
    __syscall_connect: onSocket((socket, [at, size]) => socket.connect(readAddress(at, size))),
    __syscall_accept4: whenReadable(6, accept),
    __syscall_recvfrom: whenReadable(6, receive),
    __syscall_recvmsg: () => -errno("EOPNOTSUPP"),
    __syscall_sendto: onSocket((socket, [buffer, length, , at, size], mayWait) =>
      socket.write(heapBytes(buffer, length), mayWait, at ? readAddress(at, size) : undefined),
    ),
    __syscall_sendmsg: onSocket((socket, [message], mayWait) => {
      const [at, size, list, count] = [0, 4, 8, 12].map((offset) => readInt(message + offset));
      const parts = Array.from({ length: count }, (_, n) =>
        heapBytes(readInt(list + 8 * n), readInt(list + 8 * n + 4)),
      );
      return socket.write(concat(parts), mayWait, at ? readAddress(at, size) : undefined);
    }),
    __syscall_getsockname: onSocket(({ address }, [at, sizeAt]) => writeAddress(address, at, sizeAt)),
    __syscall_getpeername: onSocket(({ peer }, [at, sizeAt]) => {
      if (!peer) throw systemError("ENOTCONN");
      writeAddress(peer, at, sizeAt);
    }),
    // Setting an option succeeds and does nothing.
    __syscall_getsockopt: onSocket(({ type, backlog }, [level, option, at, sizeAt]) => {
      const known = {
        [SO_TYPE]: type,
        [SO_ERROR]: 0,
        [SO_SNDBUF]: BUFFER_BYTES,
        [SO_RCVBUF]: BUFFER_BYTES,
        [SO_ACCEPTCONN]: backlog ? 1 : 0,
        [SO_PROTOCOL]: type === SOCK_STREAM ? 6 : 17,
        [SO_DOMAIN]: AF_INET,
      };
      writeInt(at, (level === 1 && known[option]) || 0);
      writeInt(sizeAt, 4);
    }),
    /** @type {(fd: number, how: number, resultAt: number) => boolean} */
    _try_shutdown(fd, how, resultAt) {
      writeInt(resultAt, shutdown(fd, how));
      return true;
    },
  };
}
