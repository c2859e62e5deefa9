// The `fs` module: each operation in its three forms, and the streams, handles and folders built on them.

import { NotFetched } from "../../files.js";
import { abortError, checkFunction, refusing } from "../errors.js";
import { defineLazily } from "../globals.js";
import { createOperations, Dirent, optionsOf, pathText, Stats, systemError } from "./fs-core.js";
import { RESULT_NAMES } from "./util.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

/** These take a descriptor, so a FileHandle has them, by the second name, and `fs.promises` does not. */
const OF_HANDLES = {
  fstat: "stat",
  fchmod: "chmod",
  fchown: "chown",
  futimes: "utimes",
  fsync: "sync",
  fdatasync: "datasync",
  ftruncate: "truncate",
};
const TRANSFERS = {
  read: ["bytesRead", "buffer"],
  readv: ["bytesRead", "buffers"],
  write: ["bytesWritten", "buffer"],
  writev: ["bytesWritten", "buffers"],
};

/** @param {NodeRuntime} node */
export function createFs(node) {
  const { loop, packages } = node;
  const operations = createOperations(node);
  operations.opendir = (path, options) =>
    new Dir(node, pathText(path), operations.readdir(path, { ...options, withFileTypes: true }));

  /**
   * Does an operation now, and gives its outcome in a later turn.
   * @type {(name: string, args: any[], done: Callback) => void}
   */
  const perform = (name, args, done) => {
    const signal = args.find((each) => each?.signal)?.signal;
    /** @param {unknown[]} outcome */
    const answer = (...outcome) => loop.defer(() => done(...outcome));
    if (signal?.aborted) return answer(abortError(signal));
    try {
      answer(null, operations[name](...args));
    } catch (error) {
      if (error instanceof NotFetched)
        packages.whenFetched(() => operations[name](...args)).then((value) => answer(null, value), answer);
      else if (error instanceof TypeError) throw error;
      else answer(error);
    }
  };

  /** @type {Record<string, any>} */
  const fs = {};
  /** @type {Functions} */
  const promised = {};
  for (const [name, operation] of Object.entries(operations)) {
    fs[`${name}Sync`] = (/** @type {unknown[]} */ ...args) => packages.orRestart(() => operation(...args));
    fs[name] = (/** @type {any[]} */ ...args) => {
      const callback =
        name === "close" && args.length < 2
          ? () => {}
          : args.splice(args.findLastIndex((each) => each !== undefined))[0];
      checkFunction(callback, "cb");
      if (name === "read") args = withBuffer(node, args);
      perform(name, args, (error, value) => {
        if (error || value === undefined) callback(error);
        else callback(null, value, ...(name in TRANSFERS ? [args[1]] : []));
      });
    };
    promised[name] = (...args) =>
      new Promise((resolve, reject) =>
        perform(name, args, (error, value) => (error ? reject(error) : resolve(value))),
      );
  }
  for (const [name, names] of Object.entries(TRANSFERS)) fs[name][RESULT_NAMES] = names;
  fs.realpath.native = fs.realpath;
  fs.realpathSync.native = fs.realpathSync;

  /** @type {Functions} */
  const others = {
    existsSync(path) {
      try {
        return fs.statSync(path, { throwIfNoEntry: false }) !== undefined;
      } catch {
        return false;
      }
    },
    exists: (path, callback) =>
      void promised.access(path).then(
        () => callback(true),
        () => callback(false),
      ),
    createReadStream: (path, options) => new fs.ReadStream(path, options),
    createWriteStream: (path, options) => new fs.WriteStream(path, options),
    openAsBlob: async (path, options) => new Blob([await promised.readFile(path)], options),
    unwatchFile() {},
    ...refusing("fs", "watch watchFile statfs statfsSync"),
  };
  Object.assign(others.exists, {
    [Symbol.for("nodejs.util.promisify.custom")]: async (/** @type {unknown} */ path) =>
      others.existsSync(path),
  });
  const constants = { ...node.library("unenv", "dist/runtime/node/internal/fs/constants.mjs") };
  const { F_OK, R_OK, W_OK, X_OK } = constants;
  defineLazily(fs, "ReadStream", () => createReadStreamClass(node, fs), true);
  defineLazily(fs, "WriteStream", () => createWriteStreamClass(node, fs), true);
  const promises = { ...createPromises(node, fs, promised), constants };
  return Object.assign(fs, others, { Stats, Dirent, Dir, constants, promises, F_OK, R_OK, W_OK, X_OK });
}

/**
 * The arguments of `read`, with a buffer in second place.
 * @type {(node: NodeRuntime, args: any[]) => any[]}
 */
function withBuffer(node, [fd, second, ...rest]) {
  if (ArrayBuffer.isView(second)) return [fd, second, ...rest];
  return [fd, second?.buffer ?? node.builtin("buffer").Buffer.alloc(16384), second];
}

/**
 * @param {NodeRuntime} node
 * @param {Record<string, any>} fs
 * @param {Functions} promised
 */
function createPromises(node, fs, promised) {
  class FileHandle {
    /** @param {number} fd */
    constructor(fd) {
      this.fd = fd;
    }
    async close() {
      const { fd } = this;
      this.fd = -1;
      if (fd >= 0) await promised.close(fd);
    }
    [Symbol.asyncDispose]() {
      return this.close();
    }
    /** @param {object} [options] */
    createReadStream(options) {
      return fs.createReadStream(undefined, { ...options, fd: this });
    }
    /** @param {object} [options] */
    createWriteStream(options) {
      return fs.createWriteStream(undefined, { ...options, fd: this });
    }
    /** @param {object} [options] */
    readLines(options) {
      return node.builtin("readline").createInterface({ input: this.createReadStream(options) });
    }
  }
  const methods = /** @type {Functions} */ (/** @type {unknown} */ (FileHandle.prototype));
  for (const [name, method] of Object.entries({
    ...OF_HANDLES,
    readFile: "readFile",
    writeFile: "writeFile",
    appendFile: "appendFile",
  })) {
    methods[method] = function (...args) {
      return this.fd < 0 ? Promise.reject(systemError("EBADF", name)) : promised[name](this.fd, ...args);
    };
  }
  for (const [name, [count, data]] of Object.entries(TRANSFERS)) {
    methods[name] = async function (...given) {
      const args = name === "read" ? withBuffer(node, [this.fd, ...given]) : [this.fd, ...given];
      return { [count]: await promised[name](...args), [data]: args[1] };
    };
  }

  /** @type {Functions} */
  const special = {
    open: async (...args) => new FileHandle(await promised.open(...args)),
    async writeFile(file, data, options) {
      const isStream =
        typeof data === "object" &&
        !ArrayBuffer.isView(data) &&
        (data?.[Symbol.asyncIterator] || data?.[Symbol.iterator]);
      return promised.writeFile(
        file,
        isStream ? await node.builtin("stream/consumers").buffer(data) : data,
        options,
      );
    },
    async *glob(...args) {
      yield* await promised.glob(...args);
    },
    ...refusing("fs.promises", "watch statfs"),
  };
  const byPath = Object.entries(promised).filter(
    ([name]) => !(name in OF_HANDLES || name in TRANSFERS || name === "close"),
  );
  return { ...Object.fromEntries(byPath), ...special };
}

/** An open folder. */
class Dir {
  #node;
  #entries;

  /**
   * @param {NodeRuntime} node
   * @param {string} path
   * @param {Dirent[]} entries
   */
  constructor(node, path, entries) {
    this.#node = node;
    this.#entries = entries;
    this.path = path;
  }
  readSync() {
    return this.#entries.shift() ?? null;
  }
  closeSync() {
    this.#entries = [];
  }
  /** @param {Callback} [callback] */
  read(callback) {
    return this.#answer(this.readSync(), callback);
  }
  /** @param {Callback} [callback] */
  close(callback) {
    return this.#answer(this.closeSync(), callback);
  }
  async *[Symbol.asyncIterator]() {
    yield* this.#entries.splice(0);
  }
  /** @type {(value: unknown, callback?: Callback) => unknown} */
  #answer(value, callback) {
    return callback ? this.#node.loop.defer(() => callback(null, value)) : Promise.resolve(value);
  }
}

/**
 * A class of file streams. It is a function, because packages that patch `fs` call it without `new`.
 * @param {Record<string, any>} fs
 * @param {any} Base
 * @param {string} defaultFlags
 * @param {Functions} own Its methods for reading or writing.
 */
function createStreamClass(fs, Base, defaultFlags, own) {
  /** @type {Callback} */
  const FileStream = function (path, given) {
    if (!(this instanceof FileStream)) return Reflect.construct(FileStream, [path, given]);
    const options = optionsOf(given);
    const {
      fd = null,
      flags = defaultFlags,
      mode = 0o666,
      start,
      end = Infinity,
      autoClose = true,
      encoding,
    } = options;
    Object.assign(this, {
      fd: fd?.fd ?? fd,
      flags,
      mode,
      start,
      end: Base.prototype.end ?? end,
      pos: start,
      bytesRead: 0,
      bytesWritten: 0,
    });
    if (fd === null) Object.assign(this, { path: pathText(path) });
    Object.defineProperties(this, { handle: { value: fd?.close && fd }, fs: { value: options.fs ?? fs } });
    Base.call(this, { ...options, defaultEncoding: encoding ?? undefined, autoDestroy: autoClose });
  };
  /** @type {Functions} */
  const shared = {
    _construct(done) {
      if (this.fd !== null) return done();
      this.fs.open(
        this.path,
        this.flags,
        this.mode,
        (/** @type {unknown} */ error, /** @type {number} */ fd) => {
          if (error) return done(error);
          this.fd = fd;
          done();
          this.emit("open", fd);
          this.emit("ready");
        },
      );
    },
    _destroy(error, done) {
      const { fd } = this;
      this.fd = null;
      if (this.handle) this.handle.close().then(() => done(error), done);
      else if (fd === null) done(error);
      else this.fs.close(fd, (/** @type {unknown} */ failure) => done(error ?? failure));
    },
    close(callback) {
      if (callback) this.closed ? queueMicrotask(callback) : this.once("close", callback);
      if (this.writable) this.end();
      else if (!this.writableEnded) this.destroy();
    },
  };
  Object.setPrototypeOf(FileStream, Base);
  Object.setPrototypeOf(Object.assign(FileStream.prototype, shared, own), Base.prototype);
  return Object.defineProperty(FileStream, "name", {
    value: defaultFlags === "r" ? "ReadStream" : "WriteStream",
  });
}

/** @type {(node: NodeRuntime, fs: Record<string, any>) => unknown} */
function createReadStreamClass(node, fs) {
  return createStreamClass(fs, node.builtin("stream").Readable, "r", {
    _read(size) {
      const length = Math.min(size, this.end - (this.pos ?? this.bytesRead) + 1);
      if (length <= 0) return this.push(null);
      const buffer = node.builtin("buffer").Buffer.alloc(length);
      this.fs.read(
        this.fd,
        buffer,
        0,
        length,
        this.pos ?? null,
        (/** @type {unknown} */ error, /** @type {number} */ count) => {
          if (error) return this.destroy(error);
          this.bytesRead += count;
          if (this.pos !== undefined) this.pos += count;
          this.push(count > 0 ? buffer.subarray(0, count) : null);
        },
      );
    },
  });
}

/** @type {(node: NodeRuntime, fs: Record<string, any>) => unknown} */
function createWriteStreamClass(node, fs) {
  return createStreamClass(fs, node.builtin("stream").Writable, "w", {
    _write(bytes, _, done) {
      this.fs.write(this.fd, bytes, 0, bytes.length, this.pos ?? null, (/** @type {unknown} */ error) => {
        if (!error) this.bytesWritten += bytes.length;
        done(error);
      });
      if (this.pos !== undefined) this.pos += bytes.length;
    },
  });
}
