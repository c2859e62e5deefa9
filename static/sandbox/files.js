// The sandbox's file system, by absolute paths. The kernel and every process each hold one.

import { FileNode, FolderNode, LinkNode, packedFolder, reservedFolder } from "./nodes.js";
import { basename, dirname } from "./paths.js";

/** @import { Node } from "./nodes.js" */

const MAX_LINKS = 40;

const CAUSES = {
  EEXIST: "file already exists",
  EINVAL: "invalid argument",
  EISDIR: "illegal operation on a directory",
  ELOOP: "too many symbolic links encountered",
  ENOENT: "no such file or directory",
  ENOTDIR: "not a directory",
  ENOTEMPTY: "directory not empty",
};

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export class FileError extends Error {
  /**
   * @param {keyof typeof CAUSES} code
   * @param {string} path
   */
  constructor(code, path) {
    super(`${code}: ${CAUSES[code]}, '${path}'`);
    this.code = code;
    this.path = path;
  }
}

/** A path leads into a folder that is reserved for a package. */
export class NotFetched extends Error {
  /**
   * @param {string} path The folder's.
   * @param {any} note
   */
  constructor(path, note) {
    super(`${path} is not downloaded yet.`);
    this.path = path;
    this.note = note;
  }
}

export class FileSystem {
  root = new FolderNode();

  /**
   * @param {string} path
   * @param {boolean} [follow] Whether a link at the end of the path is followed.
   */
  lookup(path, follow = true) {
    const { node, failure } = this.#walk(path, follow);
    if (!node) throw new FileError(failure ?? "ENOENT", path);
    return node;
  }

  /** As `lookup`, but undefined where there is nothing. @param {string} path */
  find(path, follow = true) {
    return this.#walk(path, follow).node;
  }

  /** @param {string} path */
  realpath(path) {
    this.lookup(path);
    return `/${this.#walk(path, true).names.join("/")}`;
  }

  /** The names in a folder, in order. @param {string} path */
  list(path) {
    const node = this.lookup(path);
    if (node.kind !== "folder") throw new FileError("ENOTDIR", path);
    if (node.source?.note) throw new NotFetched(this.realpath(path), node.source.note);
    return [...node.children.keys()].sort();
  }

  /** Do not change the bytes. @param {string} path */
  read(path) {
    const node = this.lookup(path);
    if (node.kind !== "file") throw new FileError("EISDIR", path);
    return node.bytes;
  }

  /** @param {string} path */
  readText(path) {
    return decoder.decode(this.read(path));
  }

  /**
   * @param {string} path
   * @param {Uint8Array | string} data
   * @param {number} [mode] Left out, a file keeps its own.
   */
  write(path, data, mode) {
    const { node, folder, name } = this.#place(path, true);
    if (node && node.kind !== "file") throw new FileError("EISDIR", path);
    const bytes = typeof data === "string" ? encoder.encode(data) : new Uint8Array(data);
    const file = node ?? new FileNode({ mode: 0o644 });
    file.replace(bytes, bytes.length).touch();
    file.touch({ mode });
    if (!node) folder.set(name, file);
    return file;
  }

  /** As `write`, and makes the folders. @type {FileSystem["write"]} */
  put(path, data, mode) {
    this.mkdir(dirname(path), true);
    return this.write(path, data, mode);
  }

  /** @param {string} path */
  mkdir(path, recursive = false) {
    if (recursive && this.find(path)?.kind === "folder") return;
    if (recursive && !this.find(dirname(path))) this.mkdir(dirname(path), true);
    this.#create(path, new FolderNode());
  }

  /**
   * @param {string} target
   * @param {string} path
   */
  symlink(target, path) {
    this.#create(path, new LinkNode(target));
  }

  /** Removes a file, a link, or a folder with all that it holds. @param {string} path */
  remove(path) {
    const { node, folder, name } = this.#place(path, false);
    if (!node) throw new FileError("ENOENT", path);
    folder.set(name, undefined);
  }

  /**
   * @param {string} path
   * @param {string} newPath
   */
  rename(path, newPath) {
    const [from, to] = [this.#place(path, false), this.#place(newPath, false)];
    if (!from.node) throw new FileError("ENOENT", path);
    if (from.node === to.node) return;
    if (to.node?.kind === "folder") {
      if (from.node.kind !== "folder") throw new FileError("EISDIR", newPath);
      if (to.node.children.size > 0) throw new FileError("ENOTEMPTY", newPath);
    } else if (to.node && from.node.kind === "folder") throw new FileError("ENOTDIR", newPath);
    /** @type {FolderNode | undefined} */
    let above = to.folder;
    for (; above; above = above.parent) if (above === from.node) throw new FileError("EINVAL", newPath);
    from.folder.set(from.name, undefined);
    to.folder.set(to.name, from.node);
  }

  /**
   * Puts a folder of files in place of whatever is at `path`. Until a process opens it, it costs that nothing.
   * @param {string} path
   * @param {[path: string, bytes: Uint8Array, mode?: number][]} files
   */
  mount(path, files) {
    this.#replace(path, packedFolder(files));
  }

  /**
   * Puts a folder that is not downloaded yet in place of whatever is at `path`. Going into it throws `NotFetched`.
   * @param {string} path
   * @param {any} note What belongs there.
   */
  reserve(path, note) {
    this.#replace(path, reservedFolder(note));
  }

  /**
   * @param {string} path
   * @param {FolderNode} node
   */
  #replace(path, node) {
    this.mkdir(dirname(path), true);
    /** @type {FolderNode} */ (this.lookup(dirname(path))).set(basename(path), node);
  }

  /**
   * @param {string} path
   * @param {Node} node
   */
  #create(path, node) {
    if (this.find(path, false)) throw new FileError("EEXIST", path);
    const { folder, name } = this.#place(path, false);
    folder.set(name, node);
  }

  /**
   * The folder and the name that a path ends at, and what is there.
   * @param {string} path
   * @param {boolean} follow
   */
  #place(path, follow) {
    const { node, folder, names, failure } = this.#walk(path, follow);
    if (!folder) throw new FileError(failure ?? "EISDIR", path);
    return { node, folder, name: names[names.length - 1] };
  }

  /**
   * @param {string} path
   * @param {boolean} follow
   * @returns {{node?: Node, folder?: FolderNode, names: string[], failure?: keyof typeof CAUSES}}
   */
  #walk(path, follow) {
    const waiting = path.split("/").filter(Boolean).reverse();
    /** @type {string[]} */
    let names = [];
    /** @type {Node} */
    let node = this.root;
    for (let links = 0, name = waiting.pop(); name !== undefined; name = waiting.pop()) {
      if (node.kind !== "folder") return { names, failure: "ENOTDIR" };
      if (name === ".") continue;
      if (name === "..") {
        names.pop();
        node = node.parent ?? node;
        continue;
      }
      if (node.source?.note) throw new NotFetched(`/${names.join("/")}`, node.source.note);
      /** @type {Node | undefined} */
      const child = node.children.get(name);
      if (child?.kind === "link" && (follow || waiting.length > 0)) {
        if (++links > MAX_LINKS) return { names, failure: "ELOOP" };
        waiting.push(...child.target.split("/").filter(Boolean).reverse());
        if (child.target.startsWith("/")) [node, names] = [this.root, []];
        continue;
      }
      names.push(name);
      if (!child) return waiting.length > 0 ? { names, failure: "ENOENT" } : { names, folder: node };
      node = child;
    }
    return { node, names, folder: node.parent };
  }
}
