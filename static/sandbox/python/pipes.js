// Descriptors that are not files: pipes and the standard streams, and the system calls that wait for them.

import { concat } from "../output.js";
import { engine, errno, memory, readInt, systemError, writeInt } from "./engine.js";
import { afterHearing, beforeTelling } from "./sharing.js";
import { blocking, nextTurn, noteWrite, Wait } from "./threads.js";

/** @import { Process } from "../process.js" */

/**
 * @typedef {object} Device What is behind such a descriptor. A method that would have to wait throws EAGAIN.
 * @property {(length: number) => Uint8Array} [read]
 * @property {(bytes: Uint8Array, mayWait: boolean) => number} [write]
 * @property {() => number} poll
 * @property {() => void} [close] When its last descriptor is closed.
 */

export const [POLLIN, POLLOUT, POLLERR, POLLHUP, POLLNVAL] = [1, 4, 8, 16, 32];
export const [O_RDONLY, O_WRONLY, O_RDWR, O_APPEND, O_NONBLOCK] = [0, 1, 2, 0o2000, 0o4000];
const [F_DUPFD, F_GETFD, F_SETFD, F_SETFL, F_DUPFD_CLOEXEC] = [0, 1, 2, 4, 1030];
const [FIONBIO, FIONCLEX, FIOCLEX] = [0x5421, 0x5450, 0x5451];
const S_IFIFO = 0o010000;

/** Bytes on their way. A writer that may wait never has to: the pipe grows. */
export class Pipe {
  /** @type {Uint8Array[]} */
  chunks = [];
  size = 0;
  hasWriter = true;
  hasReader = true;

  constructor(capacity = 65_536) {
    this.capacity = capacity;
  }

  /** @param {number} length */
  read(length) {
    if (this.size === 0 && this.hasWriter && length > 0) throw systemError("EAGAIN");
    const taken = [];
    while (length > 0 && this.chunks.length > 0) {
      const part = this.chunks[0].subarray(0, length);
      if (part.length === this.chunks[0].length) this.chunks.shift();
      else this.chunks[0] = this.chunks[0].subarray(length);
      taken.push(part);
      length -= part.length;
      this.size -= part.length;
    }
    return concat(taken);
  }

  /** @param {Uint8Array} bytes */
  write(bytes, mayWait = true) {
    if (!this.hasReader || !this.hasWriter) throw systemError("EPIPE");
    if (!mayWait && this.size >= this.capacity) throw systemError("EAGAIN");
    const part = bytes.slice(0, mayWait ? undefined : this.capacity - this.size);
    this.chunks.push(part);
    this.size += part.length;
    return part.length;
  }
}

/**
 * Gives a new descriptor.
 * @param {Device} device
 * @param {number} flags
 * @returns {number}
 */
export function openDevice(device, flags, type = S_IFIFO) {
  const { FS } = engine;
  const node = new FS.FSNode(null, "pipe", type | 0o600, 0);
  Object.assign(node, { device, descriptors: 1, node_ops: { getattr: engine.MEMFS.node_ops.getattr } });
  return FS.createStream({ path: `pipe:[${node.id}]`, node, flags, seekable: false, stream_ops }).fd;
}

/** @typedef {(stream: any, heap: Int8Array, at: number, length: number) => number} Transfer */

const stream_ops = {
  /** @type {Transfer} */
  read({ node }, heap, at, length) {
    const bytes = node.device.read(length);
    heap.set(bytes, at);
    return bytes.length;
  },
  /** @type {Transfer} */
  write: ({ node, flags }, heap, at, length) =>
    node.device.write(new Uint8Array(heap.buffer, heap.byteOffset + at, length), !(flags & O_NONBLOCK)),
  poll: (/** @type {any} */ { node }) => node.device.poll(),
  dup: (/** @type {any} */ { node }) => node.descriptors++,
  close: (/** @type {any} */ { node }) => --node.descriptors || node.device.close?.(),
  fsync: () => errno("EINVAL"),
};

/** @param {Pipe} pipe @returns {Device} */
function readingEnd(pipe) {
  return {
    read: (length) => pipe.read(length),
    poll: () => (pipe.size > 0 ? POLLIN : 0) | (pipe.hasWriter ? 0 : POLLHUP),
    close: () => Object.assign(pipe, { hasReader: false }),
  };
}

/** @param {Pipe} pipe @returns {Device} */
function writingEnd(pipe) {
  return {
    write: (bytes, mayWait) => pipe.write(bytes, mayWait),
    poll: () => (pipe.size < pipe.capacity ? POLLOUT : 0) | (pipe.hasReader ? 0 : POLLERR),
    close: () => Object.assign(pipe, { hasWriter: false }),
  };
}

/** What has arrived of the process's standard input. */
export const standardInput = new Pipe();

/** Opens descriptors 0, 1 and 2. @param {Process} process */
export function openStandardStreams(process) {
  openDevice(readingEnd(standardInput), O_RDONLY);
  for (const fd of [1, 2]) {
    const write = (/** @type {Uint8Array} */ bytes) => {
      beforeTelling(process);
      process.write(fd, bytes.slice());
      return bytes.length;
    };
    openDevice({ write, poll: () => POLLOUT }, O_WRONLY);
  }
  for (const fd of [0, 1, 2]) {
    const stream = engine.FS.getStream(fd);
    [stream.isInherited, stream.node.standard] = [true, fd];
  }
}

/** Resolves at the end of the standard input. @param {Process} process */
export async function receiveInput(process) {
  for (let bytes = await process.read(); bytes; bytes = await process.read()) {
    await afterHearing(process);
    if (standardInput.hasReader) standardInput.write(bytes);
    nextTurn();
  }
  standardInput.hasWriter = false;
  nextTurn();
}

/** @param {number} fd @returns {number} */
function eventsOf(fd) {
  const stream = engine.FS.getStream(fd);
  return stream ? (stream.stream_ops.poll?.(stream) ?? POLLIN | POLLOUT) : POLLNVAL;
}

/**
 * Makes a system call wait for its descriptor to be readable, where it would fail with EAGAIN.
 * @param {number} count Of its arguments. The first is the descriptor.
 * @param {(...args: number[]) => number} call
 * @param {number} sign Of its error codes.
 */
export function whenReadable(count, call, sign = -1) {
  return blocking(count, (fd, ...rest) => {
    const result = call(fd, ...rest);
    if (result !== sign * errno("EAGAIN") || engine.FS.getStream(fd).flags & O_NONBLOCK) return result;
    const finish = (/** @type {boolean} */ interrupted) =>
      interrupted ? sign * errno("EINTR") : call(fd, ...rest);
    return new Wait(() => (eventsOf(fd) & ~POLLOUT) !== 0, Infinity, finish);
  });
}

/** @type {(list: number, count: number, milliseconds: number) => Wait} */
function poll(list, count, milliseconds) {
  const countReady = () => {
    const view = memory();
    let ready = 0;
    for (let at = list >>> 0, left = count; left > 0; at += 8, left--) {
      const wanted = view.getInt16(at + 4, true) | POLLERR | POLLHUP | POLLNVAL;
      const events = readInt(at) < 0 ? 0 : eventsOf(readInt(at)) & wanted;
      view.setInt16(at + 6, events, true);
      if (events) ready++;
    }
    return ready;
  };
  const finish = (/** @type {boolean} */ interrupted) => countReady() || (interrupted ? -errno("EINTR") : 0);
  return new Wait(() => countReady() > 0, milliseconds < 0 ? Infinity : milliseconds, finish);
}

/** @param {any} stock Emscripten's system calls. */
export function pipeCalls(stock) {
  return {
    fd_read: whenReadable(4, stock.fd_read, 1),
    /** @param {number[]} args */
    fd_write(...args) {
      noteWrite();
      return stock.fd_write(...args);
    },
    __syscall_poll: blocking(3, poll),
    /** @param {number} pair */
    __syscall_pipe(pair) {
      const pipe = new Pipe();
      writeInt(pair, openDevice(readingEnd(pipe), O_RDONLY));
      writeInt(pair + 4, openDevice(writingEnd(pipe), O_WRONLY));
      return 0;
    },
    /** @type {(fd: number, command: number, rest: number) => number} */
    __syscall_fcntl64(fd, command, rest) {
      const stream = engine.FS.getStream(fd);
      if (stream && command === F_GETFD) return stream.isInherited ? 0 : 1;
      if (stream && command === F_SETFD) stream.isInherited = !readInt(rest);
      if (stream && command === F_SETFL) stream.flags &= ~(O_APPEND | O_NONBLOCK);
      if (command !== F_DUPFD_CLOEXEC) return stock.__syscall_fcntl64(fd, command, rest);
      const copy = stock.__syscall_fcntl64(fd, F_DUPFD, rest);
      if (copy >= 0) engine.FS.getStream(copy).isInherited = false;
      return copy;
    },
    /** @type {(fd: number, copy: number, flags: number) => number} */
    __syscall_dup3(fd, copy, flags) {
      const result = stock.__syscall_dup3(fd, copy, flags);
      if (result >= 0) engine.FS.getStream(copy).isInherited = flags === 0;
      return result;
    },
    /** @type {(fd: number, request: number, rest: number) => number} */
    __syscall_ioctl(fd, request, rest) {
      const stream = engine.FS.getStream(fd);
      if (!stream) return -errno("EBADF");
      if (request === FIONBIO)
        stream.flags = (stream.flags & ~O_NONBLOCK) | (readInt(readInt(rest)) ? O_NONBLOCK : 0);
      else if (request === FIOCLEX || request === FIONCLEX) stream.isInherited = request === FIONCLEX;
      else return -errno("ENOTTY");
      return 0;
    },
  };
}
