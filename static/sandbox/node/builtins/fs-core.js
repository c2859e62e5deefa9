// The synchronous half of `fs`, over the sandbox's file system. The other forms are made from these
// functions.

import { FileError } from "../../files.js";
import { FileNode } from "../../nodes.js";
import { concat } from "../../output.js";
import { basename, dirname, join, resolve } from "../../paths.js";
import { codedError, invalidType } from "../errors.js";
import { toBuffer } from "./buffer.js";

/** @import { Node } from "../../nodes.js" */
/** @import { Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

/** @typedef {{node: Node, position: number, flags: number}} OpenFile */

// Taken now, because fake timers replace it.
const RealDate = Date;

/** @type {Record<string, [number, string]>} */
const ERRORS = {
  EPERM: [1, "operation not permitted"],
  ENOENT: [2, "no such file or directory"],
  EBADF: [9, "bad file descriptor"],
  EAGAIN: [11, "resource temporarily unavailable"],
  EACCES: [13, "permission denied"],
  EEXIST: [17, "file already exists"],
  ENOTDIR: [20, "not a directory"],
  EISDIR: [21, "illegal operation on a directory"],
  EINVAL: [22, "invalid argument"],
  ENAMETOOLONG: [36, "name too long"],
  ENOTEMPTY: [39, "directory not empty"],
  ELOOP: [40, "too many symbolic links encountered"],
};

const [O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND] = [1, 2, 64, 128, 512, 1024];
const TYPE_BITS = { file: 0o100000, folder: 0o040000, link: 0o120000 };
const STANDARD_FILES = ["/dev/stdin", "/dev/stdout", "/dev/stderr"];

/**
 * The system call that an error names, where that is not the function's name.
 * @type {Record<string, string>}
 */
const SYSTEM_CALLS = {
  readFile: "open",
  writeFile: "open",
  appendFile: "open",
  truncate: "open",
  readdir: "scandir",
  rm: "lstat",
  cp: "lstat",
  copyFile: "copyfile",
  utimes: "utime",
};
const WITH_TWO_PATHS = new Set(["rename", "copyFile", "symlink", "link"]);

/**
 * @param {string} code
 * @param {string} syscall
 * @param {string} [path]
 * @param {string} [dest]
 */
export function systemError(code, syscall, path, dest) {
  const [number, cause] = ERRORS[code];
  const error = new Error(
    `${code}: ${cause}, ${syscall}${path === undefined ? "" : ` '${path}'`}${dest ? ` -> '${dest}'` : ""}`,
  );
  return Object.assign(
    error,
    { errno: -number, code, syscall },
    path !== undefined && { path },
    dest && { dest },
  );
}

/** What Stats and Dirent share. */
class FileType {
  mode = 0;
  isFile() {
    return this.#is(TYPE_BITS.file);
  }
  isDirectory() {
    return this.#is(TYPE_BITS.folder);
  }
  isSymbolicLink() {
    return this.#is(TYPE_BITS.link);
  }
  isBlockDevice() {
    return false;
  }
  isCharacterDevice() {
    return false;
  }
  isFIFO() {
    return false;
  }
  isSocket() {
    return false;
  }
  /** @param {number} type */
  #is(type) {
    return (Number(this.mode) & 0o170000) === type;
  }
}

export class Stats extends FileType {
  /**
   * @param {Node} [node]
   * @param {{bigint?: boolean}} [options]
   */
  constructor(node, options) {
    super();
    if (!node) return;
    const { size, mtime } = node;
    const mode = TYPE_BITS[node.kind] | node.mode;
    const numbers = {
      dev: 1,
      mode,
      nlink: 1,
      uid: 0,
      gid: 0,
      rdev: 0,
      blksize: 4096,
      ino: node.inode,
      size,
      blocks: Math.ceil(size / 512),
    };
    const convert = options?.bigint ? (/** @type {number} */ number) => BigInt(Math.floor(number)) : Number;
    /** @type {Record<string, unknown>} */
    const stats = {};
    for (const [name, number] of Object.entries(numbers)) stats[name] = convert(number);
    for (const name of ["atime", "mtime", "ctime", "birthtime"]) {
      stats[`${name}Ms`] = convert(mtime);
      stats[name] = new RealDate(mtime);
      if (options?.bigint) stats[`${name}Ns`] = convert(mtime * 1e6);
    }
    Object.assign(this, stats);
  }
}

export class Dirent extends FileType {
  /**
   * @param {string} name
   * @param {Node["kind"]} kind
   * @param {string} parentPath
   */
  constructor(name, kind, parentPath) {
    super();
    Object.defineProperty(this, "mode", { value: TYPE_BITS[kind], enumerable: false });
    this.name = name;
    this.parentPath = this.path = parentPath;
  }
}

/**
 * An argument that is an encoding or an object, as an object.
 * @param {any} options
 * @returns {Record<string, any>}
 */
export function optionsOf(options) {
  return typeof options === "string" ? { encoding: options } : (options ?? {});
}

/** @param {any} path A string, a Buffer or a URL. @returns {string} */
export function pathText(path) {
  if (typeof path === "string" && !path.includes("\0")) return path;
  if (path instanceof Uint8Array) return new TextDecoder().decode(path);
  if (path?.protocol === "file:") return decodeURIComponent(path.pathname);
  if (typeof path !== "string")
    throw invalidType("path", "of type string or an instance of Buffer or URL", path);
  throw codedError(
    "ERR_INVALID_ARG_VALUE",
    "The argument 'path' must be a string, Uint8Array, or URL without null bytes.",
    TypeError,
  );
}

/**
 * The functions by their names without "Sync". They throw Node's errors, or NotFetched.
 * @param {NodeRuntime} node
 * @returns {Functions}
 */
export function createOperations(node) {
  const files = new OpenFiles(node);
  /** @type {Functions} */
  const operations = { ...pathOperations(node), ...contentOperations(node, files) };
  const named = Object.entries(operations).map(([name, operation]) => [
    name,
    (/** @type {any[]} */ ...args) => {
      try {
        return operation(...args);
      } catch (error) {
        if (!(error instanceof FileError)) throw error;
        const paths = args
          .slice(0, WITH_TWO_PATHS.has(name) ? 2 : 1)
          .filter((each) => typeof each !== "number");
        throw systemError(error.code, SYSTEM_CALLS[name] ?? name, ...paths.map(pathText));
      }
    },
  ]);
  return Object.fromEntries(named);
}

/**
 * @param {NodeRuntime} node
 * @param {unknown} path
 */
function absolute({ system }, path) {
  const text = pathText(path);
  if (text === "") throw new FileError("ENOENT", text);
  if (text.length > 4095 || /[^/]{256}/.test(text)) throw systemError("ENAMETOOLONG", "open", text);
  const result = resolve(system.cwd, text);
  if (text.endsWith("/") && system.fs.find(result)?.kind === "file") throw new FileError("ENOTDIR", text);
  return result;
}

/** @param {any} mode A number, or octal digits. */
function modeOf(mode) {
  return typeof mode === "string" ? Number.parseInt(mode, 8) : mode;
}

/** @param {any} time A Date, or seconds. */
function millisecondsOf(time) {
  return typeof time === "object" ? time.getTime() : Number(time) * 1000;
}

/** What works on names, and not on contents. @param {NodeRuntime} node */
function pathOperations(node) {
  const { fs } = node.system;
  const at = (/** @type {unknown} */ path) => absolute(node, path);
  /** @type {(text: string, options: unknown) => unknown} */
  const encoded = (text, options) => (optionsOf(options).encoding === "buffer" ? toBuffer(node, text) : text);
  /** @type {(follow: boolean) => Functions[string]} */
  const stat = (follow) => (path, options) => {
    if (options?.throwIfNoEntry === false && (path === "" || !fs.find(at(path), follow))) return undefined;
    return new Stats(fs.lookup(at(path), follow), options);
  };

  /** @type {Functions} */
  const operations = {
    stat: stat(true),
    lstat: stat(false),
    access(path, mode = 0) {
      if (mode & 1 & ~(fs.lookup(at(path)).mode >> 6)) throw systemError("EACCES", "access", pathText(path));
    },
    realpath: (path, options) => encoded(fs.realpath(at(path || ".")), options),
    readdir(path, options) {
      const { withFileTypes, recursive } = optionsOf(options);
      const [root, given] = [at(path), pathText(path)];
      const [folders, entries] = [[""], /** @type {unknown[]} */ ([])];
      for (const folder of folders) {
        for (const name of fs.list(join(root, folder))) {
          const kind = withFileTypes || recursive ? fs.lookup(join(root, folder, name), false).kind : "file";
          entries.push(
            withFileTypes
              ? new Dirent(name, kind, folder ? join(given, folder) : given)
              : encoded(join(folder, name), options),
          );
          if (recursive && kind === "folder") folders.push(join(folder, name));
        }
      }
      return entries;
    },
    mkdir(path, options) {
      const { recursive = false, mode = 0o777 } =
        typeof options === "object" && options ? options : { mode: options ?? undefined };
      let first;
      for (let folder = at(path); !fs.find(folder); folder = dirname(folder)) first = folder;
      fs.mkdir(at(path), recursive);
      if (first) fs.lookup(at(path)).touch({ mode: modeOf(mode) & ~node.process.umask() });
      return recursive ? first : undefined;
    },
    mkdtemp(prefix, options) {
      const path = pathText(prefix) + node.replay.remember(() => crypto.randomUUID().slice(0, 6));
      operations.mkdir(path, 0o700);
      return encoded(path, options);
    },
    rmdir(path, options) {
      if (fs.lookup(at(path), false).kind !== "folder") throw new FileError("ENOTDIR", path);
      if (!options?.recursive && fs.list(at(path)).length > 0) throw new FileError("ENOTEMPTY", path);
      fs.remove(at(path));
    },
    rm(path, { force = false, recursive = false } = {}) {
      if (force && !fs.find(at(path), false)) return;
      if (!recursive && fs.lookup(at(path), false).kind === "folder") {
        throw codedError("ERR_FS_EISDIR", `Path is a directory: rm returned EISDIR (is a directory) ${path}`);
      }
      fs.remove(at(path));
    },
    unlink(path) {
      if (fs.lookup(at(path), false).kind === "folder") throw new FileError("EISDIR", path);
      fs.remove(at(path));
    },
    rename: (path, newPath) => void fs.rename(at(path), at(newPath)),
    symlink: (target, path) => void fs.symlink(pathText(target), at(path)),
    readlink(path, options) {
      const link = fs.lookup(at(path), false);
      if (link.kind !== "link") throw new FileError("EINVAL", path);
      return encoded(link.target, options);
    },
    // A file has one name here, so a hard link is a copy.
    link: (path, newPath) => operations.copyFile(path, newPath, 1),
    copyFile(path, newPath, mode = 0) {
      const bytes = fs.read(at(path));
      if (mode & 1 && fs.find(at(newPath), false)) throw new FileError("EEXIST", newPath);
      fs.write(at(newPath), bytes, fs.lookup(at(path)).mode);
    },
    cp(path, newPath, options = {}) {
      const [from, to] = [path, newPath].map(pathText);
      if (options.filter && !options.filter(from, to)) return;
      const source = fs.lookup(at(from), Boolean(options.dereference));
      if (`${at(to)}/`.startsWith(`${at(from)}/`))
        throw codedError("ERR_FS_CP_EINVAL", `Cannot copy ${from} to itself or into itself: ${to}`);
      if (source.kind === "folder") {
        if (!options.recursive)
          throw codedError("ERR_FS_EISDIR", `Recursive option is required to copy a directory: ${from}`);
        fs.mkdir(at(to), true);
        for (const name of fs.list(at(from))) operations.cp(join(from, name), join(to, name), options);
        return;
      }
      if (fs.find(at(to), false) && options.force === false) {
        if (options.errorOnExist) throw codedError("ERR_FS_CP_EEXIST", `Target already exists: ${to}`);
        return;
      }
      fs.mkdir(dirname(at(to)), true);
      if (source.kind === "link") {
        operations.rm(to, { force: true });
        fs.symlink(
          options.verbatimSymlinks ? source.target : resolve(dirname(at(from)), source.target),
          at(to),
        );
      } else operations.copyFile(from, to);
      if (options.preserveTimestamps) fs.lookup(at(to), false).touch({ mtime: source.mtime });
    },
    glob(patterns, { cwd = ".", exclude = [], withFileTypes = false } = {}) {
      const root = at(cwd);
      const isExcluded = typeof exclude === "function" ? exclude : node.library("picomatch")(exclude);
      const paths = [patterns].flat().flatMap((pattern) => findByGlob(node, root, pattern, isExcluded));
      const toEntry = (/** @type {string} */ path) =>
        new Dirent(basename(path), fs.lookup(resolve(root, path), false).kind, dirname(resolve(root, path)));
      return withFileTypes ? [...new Set(paths)].map(toEntry) : [...new Set(paths)];
    },
    chmod: (path, mode) => fs.lookup(at(path)).touch({ mode: modeOf(mode) }),
    chown: (path) => void fs.lookup(at(path)),
    lchown: (path) => void fs.lookup(at(path), false),
    utimes: (path, _, time) => fs.lookup(at(path)).touch({ mtime: millisecondsOf(time) }),
    lutimes: (path, _, time) => fs.lookup(at(path), false).touch({ mtime: millisecondsOf(time) }),
  };
  return operations;
}

/**
 * The paths that match, relative to the root unless the pattern is absolute.
 * @param {NodeRuntime} node
 * @param {string} root
 * @param {string} pattern
 * @param {(path: string) => boolean} isExcluded
 */
export function findByGlob(node, root, pattern, isExcluded) {
  const { fs } = node.system;
  const picomatch = node.library("picomatch");
  const { base, glob, isGlob } = picomatch.scan(pattern);
  if (!isGlob) return fs.find(resolve(root, pattern), false) ? [join(pattern)] : [];
  const matches = picomatch(glob.replace(/\/$/, ""));
  const depth = glob.includes("**") ? Infinity : glob.split("/").length;
  /** @type {(folder: string, level: number) => string[]} */
  const walk = (folder, level) =>
    fs.list(resolve(root, join(base, folder))).flatMap((name) => {
      const [inner, path] = [join(folder, name), join(base, folder, name)];
      if (isExcluded(path)) return [];
      const opens = level < depth && fs.lookup(resolve(root, path), false).kind === "folder";
      return [...(matches(inner) ? [path] : []), ...(opens ? walk(inner, level + 1) : [])];
    });
  return fs.find(resolve(root, base))?.kind === "folder" ? walk("", 1) : [];
}

/** The process's file descriptors. */
class OpenFiles {
  /** @type {Map<number, OpenFile>} */
  #open = new Map();
  #last = 16;
  #node;

  /** @param {NodeRuntime} node */
  constructor(node) {
    this.#node = node;
  }

  /**
   * @param {unknown} name
   * @param {string | number} how
   * @param {string | number} [mode]
   */
  open(name, how, mode) {
    const { fs } = this.#node.system;
    const path = absolute(this.#node, name);
    if (STANDARD_FILES.includes(path)) return STANDARD_FILES.indexOf(path);
    const flags = typeof how === "number" ? how : flagsOf(how);
    const existing = path === "/dev/null" ? new FileNode({ mode: 0o666 }) : fs.find(path);
    if (existing && flags & O_CREAT && flags & O_EXCL) throw new FileError("EEXIST", path);
    if (existing?.kind === "folder" && flags & (O_WRONLY | O_RDWR)) throw new FileError("EISDIR", path);
    const create = () => fs.write(path, "", modeOf(mode ?? 0o666) & ~this.#node.process.umask());
    const node = existing ?? (flags & O_CREAT ? create() : fs.lookup(path));
    if (flags & O_TRUNC && node.kind === "file") node.truncate(0);
    this.#open.set(++this.#last, { node, position: 0, flags });
    return this.#last;
  }

  /** @param {number} fd */
  close(fd) {
    if (!isStandard(fd) && this.get(fd, "close")) this.#open.delete(fd);
  }

  /**
   * @param {number} fd
   * @param {string} syscall
   * @returns {OpenFile}
   */
  get(fd, syscall) {
    if (typeof fd !== "number") throw invalidType("fd", "of type number", fd);
    const file = isStandard(fd)
      ? { node: new FileNode({ mode: 0o600 }), position: 0, flags: 0 }
      : this.#open.get(fd);
    if (!file) throw systemError("EBADF", syscall);
    return file;
  }

  /**
   * @param {number} fd
   * @param {number} length
   * @param {number} [position] Left out, the file's own is used and moved.
   */
  read(fd, length, position) {
    if (fd === 0) return this.#readInput(length);
    const file = this.get(fd, "read");
    if (file.node.kind !== "file") throw systemError("EISDIR", "read");
    if (file.flags & O_WRONLY) throw systemError("EBADF", "read");
    const start = position ?? file.position;
    const bytes = file.node.bytes.subarray(start, start + length);
    if (position === undefined) file.position += bytes.length;
    return bytes;
  }

  /**
   * @param {number} fd
   * @param {Uint8Array} bytes
   * @param {number} [position]
   */
  write(fd, bytes, position) {
    if (fd === 1 || fd === 2) return this.#node.write(fd, new Uint8Array(bytes));
    const file = this.get(fd, "write");
    if (file.node.kind !== "file" || !(file.flags & (O_WRONLY | O_RDWR))) throw systemError("EBADF", "write");
    const start = file.flags & O_APPEND ? file.node.size : (position ?? file.position);
    file.node.writeAt(bytes, start);
    if (position === undefined) file.position = start + bytes.length;
  }

  /** @param {number} length */
  #readInput(length) {
    const { input, inputEnded } = this.#node.system;
    if (input.length === 0 && !inputEnded) throw systemError("EAGAIN", "read");
    const bytes = concat(input.splice(0));
    if (bytes.length > length) input.push(bytes.subarray(length));
    return bytes.subarray(0, length);
  }
}

/** @param {number} fd */
function isStandard(fd) {
  return fd === 0 || fd === 1 || fd === 2;
}

/** @param {string} text Such as "r" or "wx+". */
function flagsOf(text) {
  if (!/^[rwa]s?x?\+?$/.test(text))
    throw codedError(
      "ERR_INVALID_ARG_VALUE",
      `The argument 'flags' is invalid. Received '${text}'`,
      TypeError,
    );
  const access = text.includes("+") ? O_RDWR : text[0] === "r" ? 0 : O_WRONLY;
  return (
    access |
    ({ w: O_CREAT | O_TRUNC, a: O_CREAT | O_APPEND }[text[0]] ?? 0) |
    (text.includes("x") ? O_EXCL : 0)
  );
}

/**
 * What reads and writes files.
 * @param {NodeRuntime} node
 * @param {OpenFiles} files
 */
function contentOperations(node, files) {
  const positionOf = (/** @type {any} */ value) =>
    value === null || !(value >= 0) ? undefined : Number(value);
  /** @type {<T>(file: any, flags: string, mode: any, action: (fd: number) => T) => T} */
  const using = (file, flags, mode, action) => {
    const given = typeof file === "number" ? file : file?.fd;
    const fd = given ?? files.open(file, flags, mode);
    try {
      return action(fd);
    } finally {
      if (given === undefined) files.close(fd);
    }
  };

  /** @type {Functions} */
  const operations = {
    open: (path, flags, mode) => files.open(path, flags ?? "r", mode),
    close: (fd) => files.close(fd),
    read(fd, buffer, ...rest) {
      const given =
        typeof rest[0] === "object" && rest[0]
          ? rest[0]
          : { offset: rest[0] ?? 0, length: rest[1], position: rest[2] };
      const { offset = 0, length = buffer.byteLength - offset, position } = given;
      const bytes = files.read(fd, length, positionOf(position));
      toBuffer(node, buffer).set(bytes, offset);
      return bytes.length;
    },
    write(fd, data, ...rest) {
      const isText = typeof data === "string";
      const given =
        typeof rest[0] === "object" && rest[0]
          ? rest[0]
          : { offset: rest[0] ?? 0, length: rest[1] ?? undefined, position: rest[2] };
      const { offset = 0, length = Infinity, position } = isText ? { position: rest[0] } : given;
      const bytes = toBuffer(node, data, rest[1]).subarray(offset, offset + length);
      files.write(fd, bytes, positionOf(position));
      return bytes.length;
    },
    readv(fd, buffers, position) {
      let count = 0;
      for (const buffer of buffers)
        count += operations.read(fd, buffer, { position: (positionOf(position) ?? NaN) + count });
      return count;
    },
    writev: (fd, buffers, position) => operations.write(fd, concat(buffers), { position }),
    readFile(file, options) {
      const { encoding, flag = "r" } = optionsOf(options);
      const bytes = toBuffer(
        node,
        using(file, flag, undefined, (fd) => files.read(fd, Infinity)),
      );
      return encoding && encoding !== "buffer"
        ? bytes.toString(encoding)
        : node.builtin("buffer").Buffer.from(bytes);
    },
    writeFile(file, data, options) {
      const { encoding, flag = "w", mode } = optionsOf(options);
      const bytes = toBuffer(node, data, encoding);
      using(file, flag, mode, (fd) => files.write(fd, bytes));
    },
    appendFile: (file, data, options) =>
      operations.writeFile(file, data, { flag: "a", ...optionsOf(options) }),
    truncate: (path, size) => using(path, "r+", undefined, (fd) => operations.ftruncate(fd, size)),
    ftruncate(fd, size = 0) {
      const file = files.get(fd, "ftruncate").node;
      if (file.kind !== "file") throw systemError("EINVAL", "ftruncate");
      file.truncate(size);
    },
    fstat: (fd, options) => new Stats(files.get(fd, "fstat").node, options),
    fchmod: (fd, mode) => files.get(fd, "fchmod").node.touch({ mode: modeOf(mode) }),
    futimes: (fd, _, time) => files.get(fd, "futime").node.touch({ mtime: millisecondsOf(time) }),
    fchown: (fd) => void files.get(fd, "fchown"),
    fsync: (fd) => void files.get(fd, "fsync"),
    fdatasync: (fd) => void files.get(fd, "fdatasync"),
  };
  return operations;
}
