// The sandbox's files, as just-bash wants them.

import { FileError, NotFetched } from "../files.js";
import { concat, toBytes } from "../output.js";
import { dirname, resolve } from "../paths.js";

/** @import { FileNode, FolderNode, Node } from "../nodes.js" */
/** @import { Process } from "../process.js" */

/** @typedef {string | null | {encoding?: string | null}} Encoding */

const NULL = "/dev/null";

export class ShellFiles {
  resolvePath = resolve;
  /** While set, a folder lists only the files that pass. @type {((file: FileNode) => boolean) | undefined} */
  only;
  /** @type {Set<string>} */
  #listed = new Set();
  #process;
  #fs;

  /** @param {Process} process */
  constructor(process) {
    this.#process = process;
    this.#fs = process.fs;
  }

  /** @param {string} path */
  readFileBuffer(path) {
    return this.#fetching(() => this.#fs.read(path));
  }

  /**
   * @param {string} path
   * @param {Encoding} [encoding]
   */
  readFile(path, encoding) {
    return this.#fetching(() =>
      isBinary(encoding) ? toLatin1(this.#fs.read(path)) : decode(this.#fs.read(path)),
    );
  }

  /**
   * @param {string} path
   * @param {string | Uint8Array} content
   * @param {Encoding} [encoding]
   */
  async writeFile(path, content, encoding) {
    if (path !== NULL) await this.#fetching(() => this.#fs.write(path, encode(content, encoding)));
  }

  /** @type {ShellFiles["writeFile"]} */
  async appendFile(path, content, encoding) {
    const file = await this.#fetching(() => this.#fs.find(path));
    if (file?.kind === "file" && path !== NULL) file.writeAt(encode(content, encoding), file.size);
    else await this.writeFile(path, content, encoding);
  }

  /**
   * @param {string} path
   * @param {{mode: number, directory?: boolean}} options
   */
  async createExclusive(path, { mode, directory }) {
    if (this.#fs.find(path, false)) throw new FileError("EEXIST", path);
    if (directory) this.#fs.mkdir(path);
    else this.#fs.write(path, "");
    await this.chmod(path, mode);
  }

  /** @param {string} path */
  exists(path) {
    return this.#fetching(() => this.#fs.find(path) !== undefined);
  }

  /** @param {string} path */
  stat(path) {
    return this.#fetching(() => describe(this.#fs.lookup(path)));
  }

  /** @param {string} path */
  lstat(path) {
    return this.#fetching(() => describe(this.#fs.lookup(path, false)));
  }

  /**
   * @param {string} path
   * @param {{recursive?: boolean}} [options]
   */
  mkdir(path, options) {
    return this.#fetching(() => this.#fs.mkdir(path, options?.recursive));
  }

  /** @param {string} path */
  readdir(path) {
    this.#listed.add(path);
    return this.#fetching(() => {
      const node = this.#fs.lookup(path);
      // A walk over the whole tree, as by `grep -r`, must not download every package.
      const isPassedOver = node.kind === "folder" && node.source?.note && this.#listed.has(dirname(path));
      const names = isPassedOver ? [] : this.#fs.list(path);
      const { only } = this;
      return names.filter((name) => {
        const child = only && node.kind === "folder" ? node.children.get(name) : undefined;
        return child?.kind !== "file" || name.endsWith("ignore") || only?.(child);
      });
    });
  }

  /** @param {string} path */
  async readdirWithFileTypes(path) {
    const names = await this.readdir(path);
    const { children } = /** @type {FolderNode} */ (this.#fs.lookup(path));
    return names.map((name) => ({ name, ...kindOf(/** @type {Node} */ (children.get(name))) }));
  }

  /**
   * @param {string} path
   * @param {{recursive?: boolean, force?: boolean}} [options]
   */
  rm(path, { recursive, force } = {}) {
    return this.#fetching(() => {
      const node = this.#fs.find(path, false);
      if (node?.kind === "folder" && !recursive && node.children.size > 0)
        throw new FileError("ENOTEMPTY", path);
      if (node || !force) this.#fs.remove(path);
    });
  }

  /**
   * @param {string} path
   * @param {string} to
   * @param {{recursive?: boolean}} [options]
   */
  async cp(path, to, options) {
    const node = await this.#fetching(() => this.#fs.lookup(path, !options?.recursive));
    if (node.kind === "link") await this.symlink(node.target, to);
    else if (node.kind === "file") {
      await this.#fetching(
        () => to === NULL || this.#fs.write(to, node.bytes, this.#fs.find(to)?.mode ?? node.mode),
      );
    } else if (options?.recursive) {
      const names = await this.readdir(path);
      await this.mkdir(to, options);
      for (const name of names) await this.cp(`${path}/${name}`, `${to}/${name}`, options);
    } else throw new FileError("EISDIR", path);
  }

  /**
   * @param {string} path
   * @param {string} to
   */
  mv(path, to) {
    return this.#fetching(() => this.#fs.rename(path, to));
  }

  /**
   * @param {string} path
   * @param {number} mode
   */
  chmod(path, mode) {
    return this.#fetching(() => this.#fs.lookup(path).touch({ mode }));
  }

  /**
   * @param {string} path
   * @param {Date} _accessed
   * @param {Date} modified
   */
  utimes(path, _accessed, modified) {
    return this.#fetching(() => this.#fs.lookup(path).touch({ mtime: modified.getTime() }));
  }

  /**
   * @param {string} target
   * @param {string} path
   */
  symlink(target, path) {
    return this.#fetching(() => this.#fs.symlink(target, path));
  }

  async link() {
    throw new Error("Hard links are not available in the sandbox. Use cp.");
  }

  /** @param {string} path */
  readlink(path) {
    return this.#fetching(() => {
      const node = this.#fs.lookup(path, false);
      if (node.kind !== "link") throw new FileError("EINVAL", path);
      return node.target;
    });
  }

  /** @param {string} path */
  realpath(path) {
    return this.#fetching(() => this.#fs.realpath(path));
  }

  /**
   * Does it, after downloading any package that it reaches into.
   * @template T
   * @param {() => T} operation
   * @returns {Promise<T>}
   */
  async #fetching(operation) {
    try {
      return operation();
    } catch (error) {
      if (!(error instanceof NotFetched)) throw error;
      const { fetchPackages } = await import("../npm/fetch.js");
      await fetchPackages(this.#process, [error.path]).catch((failure) => {
        // The library reports every failure as a missing file.
        this.#process.write(2, `${failure.message}\n`);
        throw failure;
      });
      return this.#fetching(operation);
    }
  }
}

/** One character for each byte, which is how the library carries bytes. @param {Uint8Array} bytes */
export function toLatin1(bytes) {
  let text = "";
  for (let start = 0; start < bytes.length; start += 8192) {
    text += Reflect.apply(String.fromCharCode, null, bytes.subarray(start, start + 8192));
  }
  return text;
}

/** @param {string} text */
export function fromLatin1(text) {
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

/** @param {Encoding} [encoding] */
function isBinary(encoding) {
  return ["binary", "latin1"].includes((typeof encoding === "string" ? encoding : encoding?.encoding) ?? "");
}

/**
 * @param {string | Uint8Array} content
 * @param {Encoding} [encoding]
 */
function encode(content, encoding) {
  if (typeof content !== "string") return content;
  return isBinary(encoding) ? fromLatin1(content) : encodeText(content);
}

/** Where the bytes are not UTF-8, each high one becomes a lone surrogate, so that `sed -i` keeps it. @param {Uint8Array} bytes */
function decode(bytes) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return toLatin1(bytes).replace(/[\x80-\xff]/g, (byte) =>
      String.fromCharCode(0xdc00 + byte.charCodeAt(0)),
    );
  }
}

/** @param {string} text */
function encodeText(text) {
  const pieces = text.split(/([\udc80-\udcff])/u);
  return concat(pieces.map((piece, at) => (at % 2 ? Uint8Array.of(piece.charCodeAt(0)) : toBytes(piece))));
}

/** @param {Node} node */
function kindOf({ kind }) {
  return { isFile: kind === "file", isDirectory: kind === "folder", isSymbolicLink: kind === "link" };
}

/** @param {Node} node */
function describe(node) {
  const { mode, size, mtime, inode } = node;
  return { ...kindOf(node), mode, size, mtime: new Date(mtime), dev: 1, ino: inode };
}
