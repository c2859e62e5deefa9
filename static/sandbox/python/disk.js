// The sandbox's files as Emscripten's root file system. Only /dev and /proc stay Emscripten's own.

import { FileError, NotFetched } from "../files.js";
import { engine, errno, systemError } from "./engine.js";

/** @import { FileSystem } from "../files.js" */
/** @import { FileNode, Node } from "../nodes.js" */

/** @typedef {{file: any, parent: Entry, name: string, mode: number, id: number, atime?: number}} Entry Emscripten's node for `file`. */

const TYPES = { file: 0o100000, folder: 0o040000, link: 0o120000 };
const USER = 1000;
const STANDARD_STREAMS = ["/dev/stdin", "/dev/stdout", "/dev/stderr"];

let mask = 0o022;

/** @param {any} stock Emscripten's system calls. */
export function diskCalls(stock) {
  return {
    /** @param {number} next */
    __syscall_umask_js(next) {
      const old = mask;
      mask = next & 0o777;
      return old;
    },
    /** @param {number[]} args */
    __syscall_getcwd: (...args) =>
      engine.FS.analyzePath(engine.FS.cwd()).exists ? stock.__syscall_getcwd(...args) : -errno("ENOENT"),
  };
}

/** @param {FileSystem} fs */
export function mountDisk(fs) {
  const { FS } = engine;
  const special = new Map(["dev", "proc"].map((name) => [name, FS.lookupPath(`/${name}`).node]));
  /** @type {WeakMap<Node, Entry>} */
  const entries = new WeakMap();
  const missing = systemError("ENOENT");

  /**
   * @param {Entry | null} parent
   * @param {string} name
   * @param {Node} file
   */
  function entryFor(parent, name, file) {
    const entry = entries.get(file) ?? Object.assign(new FS.FSNode(parent), { file, node_ops, stream_ops });
    entries.set(file, entry);
    return Object.assign(entry, {
      parent: parent ?? entry,
      name,
      id: file.inode,
      mode: TYPES[file.kind] | file.mode,
    });
  }

  /**
   * Changes the files, with errors as Emscripten knows them.
   * @param {Entry} parent
   * @param {string} name
   * @param {(path: string) => void} change
   */
  function at(parent, name, change) {
    if (new TextEncoder().encode(name).length > 255) throw systemError("ENAMETOOLONG");
    try {
      change(`${FS.getPath(parent)}/${name}`);
    } catch (error) {
      if (error instanceof NotFetched) throw systemError("EACCES");
      throw error instanceof FileError ? systemError(error.code) : error;
    }
  }

  const node_ops = {
    /** @type {(parent: Entry, name: string) => Entry} */
    lookup(parent, name) {
      if (parent === FS.root && special.has(name)) return Object.assign(special.get(name), { parent });
      const file = parent.file.children.get(name);
      if (!file) throw name.length > 255 ? systemError("ENAMETOOLONG") : missing;
      return entryFor(parent, name, file);
    },
    /** @param {Entry} entry */
    getattr({ file, atime = file.mtime }) {
      const { inode, size } = file;
      const mtime = new Date(file.mtime);
      const mode = TYPES[/** @type {Node} */ (file).kind] | file.mode;
      const owner = { uid: USER, gid: USER };
      const times = { atime: new Date(atime), mtime, ctime: mtime };
      return {
        dev: 1,
        rdev: 0,
        ino: inode,
        nlink: 1,
        mode,
        size,
        blocks: Math.ceil(size / 512),
        ...owner,
        ...times,
      };
    },
    /** @type {(entry: Entry, changes: {mode?: number, size?: number, atime?: number, mtime?: number}) => void} */
    setattr(entry, { mode, size, atime, mtime }) {
      if (size !== undefined) entry.file.truncate(size);
      entry.file.touch({ mode, mtime: mtime ?? undefined });
      Object.assign(entry, { mode: mode ?? entry.mode, atime: atime ?? entry.atime });
    },
    /** @type {(parent: Entry, name: string, mode: number) => Entry} */
    mknod(parent, name, mode) {
      if (!FS.isDir(mode) && !FS.isFile(mode)) throw systemError("EPERM");
      at(parent, name, (path) => (FS.isDir(mode) ? fs.mkdir(path) : fs.write(path, "")));
      parent.file.children.get(name).touch({ mode: mode & ~mask });
      return node_ops.lookup(parent, name);
    },
    /** @type {(parent: Entry, name: string, target: string) => void} */
    symlink: (parent, name, target) => at(parent, name, (path) => fs.symlink(target, path)),
    /** @type {(entry: Entry, parent: Entry, name: string) => void} */
    rename(entry, parent, name) {
      at(parent, name, (path) => fs.rename(FS.getPath(entry), path));
      entryFor(parent, name, entry.file);
      const stamp = sourceStamp(entry);
      if (stamp) entry.file.touch({ mtime: stamp });
    },
    /** @type {(parent: Entry, name: string) => void} */
    unlink: (parent, name) => at(parent, name, (path) => fs.remove(path)),
    /** @type {(parent: Entry, name: string) => void} */
    rmdir(parent, name) {
      if (parent.file.children.get(name).children.size > 0) throw systemError("ENOTEMPTY");
      node_ops.unlink(parent, name);
    },
    /** @param {Entry} entry */
    readdir({ file }) {
      if (file.kind !== "folder") throw systemError("ENOTDIR");
      return [".", "..", ...[...file.children.keys()].sort()];
    },
    /** @param {Entry} entry */
    readlink({ file }) {
      if (file.kind !== "link") throw systemError("EINVAL");
      return file.target;
    },
  };

  FS.root = null;
  FS.mount({ mount: () => entryFor(null, "/", fs.root) }, {}, "/");
  amendRules(FS);
}

/** Where Emscripten's file system differs from Linux's. @param {any} FS */
function amendRules(FS) {
  const { hashAddNode, lookupPath, mayDelete, open } = FS;
  // Other processes change the files too, so it must not remember what it has looked up.
  FS.hashAddNode = (/** @type {Entry} */ entry) => entry.file || hashAddNode(entry);
  FS.lookupPath = (/** @type {string} */ path, /** @type {any} */ options) => {
    const found = lookupPath(path, options);
    if (path.endsWith("/") && FS.isFile(found.node?.mode)) throw systemError("ENOTDIR");
    return found;
  };
  // The current folder can be removed.
  FS.mayDelete = (/** @type {unknown[]} */ ...args) => {
    const refusal = mayDelete(...args);
    return refusal === errno("EBUSY") ? 0 : refusal;
  };
  FS.open = (/** @type {string} */ path, /** @type {number} */ flags, mode = 0o666) => {
    const fd = /^\/dev\/fd\/\d+$/.test(path) ? Number(path.split("/")[3]) : STANDARD_STREAMS.indexOf(path);
    return fd < 0 ? open(path, flags, mode & ~mask) : FS.dupStream(FS.getStreamChecked(fd));
  };
  for (const path of STANDARD_STREAMS) FS.mkdev(path, FS.stat("/dev/null").rdev);
  FS.createDevice("/dev", "zero", () => 0);
  FS.unlink("/dev/tty");
}

/** @typedef {{node: Entry, position: number, shared: {copies?: number}}} Stream Its `shared` is common to all duplicates. */
/** @typedef {(stream: Stream, heap: Int8Array, at: number, length: number, position: number) => number} Transfer */

const stream_ops = {
  /** @param {Stream} stream */
  open({ node }) {
    const stamp = sourceStamp(node);
    if (stamp && stamp !== node.file.mtime) outdate(node.file);
  },
  /** @param {Stream} stream */
  dup({ shared }) {
    shared.copies = (shared.copies ?? 0) + 1;
  },
  /** @param {Stream} stream */
  close({ node, shared }) {
    if (shared.copies) shared.copies--;
    else locks.get(node)?.delete(shared);
  },
  /** @type {Transfer} */
  read({ node }, heap, at, length, position) {
    const bytes = node.file.bytes.subarray(position, position + length);
    heap.set(bytes, at);
    return bytes.length;
  },
  /** @type {Transfer} */
  write({ node }, heap, at, length, position) {
    if (length > 0) node.file.writeAt(new Uint8Array(heap.buffer, heap.byteOffset + at, length), position);
    return length;
  },
  /** @type {(stream: Stream, offset: number, whence: number) => number} */
  llseek({ node, position }, offset, whence) {
    const target = offset + [0, position, node.file.size][whence];
    if (target < 0) throw systemError("EINVAL");
    return target;
  },
  /** @type {(stream: Stream, length: number, position: number) => object} */
  mmap(stream, length, position) {
    const ptr = engine.mmapAlloc(length);
    if (!ptr) throw systemError("ENOMEM");
    stream_ops.read(stream, engine.HEAP8, ptr, length, position);
    return { ptr, allocated: true };
  },
  /** @type {(stream: Stream, bytes: Int8Array, position: number, length: number) => void} */
  msync: (stream, bytes, position, length) => void stream_ops.write(stream, bytes, 0, length, position),
};

/** For each file, which of its openings hold a lock, and whether that is exclusive. @type {WeakMap<Entry, Map<object, boolean>>} */
const locks = new WeakMap();

/**
 * Takes or drops a lock as `flock` does, within this process. Gives false where that would have to wait.
 * @param {Stream} stream
 * @param {"shared" | "exclusive" | "none"} kind
 */
export function lockFile({ node, shared }, kind) {
  const holders = locks.get(node) ?? new Map();
  locks.set(node, holders);
  holders.delete(shared);
  if (kind === "none") return true;
  if ([...holders.values()].some((isExclusive) => isExclusive || kind === "exclusive")) return false;
  holders.set(shared, kind === "exclusive");
  return true;
}

/**
 * For a file of cached bytecode, a time that stands for the present state of its source.
 *
 * Python and pytest know a source by its size and its time in whole seconds, and so would miss a quick edit. They put
 * bytecode in place by renaming. It is given this time then, and is outdated as soon as the time no longer fits.
 * @param {Entry} entry
 */
function sourceStamp({ parent, name }) {
  if (parent.name !== "__pycache__" || !name.endsWith(".pyc")) return undefined;
  const source = parent.parent.file.children.get(name.replace(/\.cpython-.*/, ".py"));
  // A link's own time says nothing about its target, so that bytecode never counts.
  if (source?.kind === "link") return Date.now() + Math.random();
  return source && source.mtime + (source.inode % 997) / 1000;
}

/** Clears the source's time in the header of bytecode, unless that has a hash in its place. @param {FileNode} file */
function outdate(file) {
  if (file.size >= 16 && file.bytes[4] === 0) file.writeAt(new Uint8Array(4), 8);
}
