// Files, folders and links. Each can be frozen to an image, and a node that has not changed keeps its image,
// so two states of a large tree are compared in the time of their differences.

import { pack, unpack } from "./packs.js";

/** @import { Packed } from "./packs.js" */

/**
 * @typedef {object} Source A folder's content before anyone has opened it.
 * @property {number} inode That of its first entry. The others follow.
 * @property {string} [index] JSON: each file's path, mode, size, pack and start.
 * @property {Packed["pack"][]} [packs]
 * @property {number} [mtime] That of its files, which stays when the folder's own changes.
 * @property {any} [note] For a folder that is not downloaded yet: what belongs there.
 */

/**
 * @typedef {object} Image
 * @property {"file" | "folder" | "link"} kind
 * @property {number} mode
 * @property {number} mtime
 * @property {number} inode
 * @property {number} [size]
 * @property {Packed | Uint8Array} [content]
 * @property {string} [target]
 * @property {Source} [source]
 * @property {Map<string, Image>} [children] Absent while a folder is as its source has it.
 * @property {Map<string, Image>} [original] The children as the source has them.
 */

/** @typedef {FileNode | FolderNode | LinkNode} Node */

const { now } = Date;

// Each worker numbers its own nodes, from a random start.
let nextInode = Math.floor(Math.random() * 2 ** 26) * 2 ** 24 + 1;

/** @param {number} count */
function takeInodes(count) {
  nextInode += count;
  return nextInode - count;
}

class BaseNode {
  /** @type {FolderNode | undefined} */
  parent;
  /** @type {Image | undefined} */
  image;

  /** @param {{mode: number, mtime?: number, inode?: number}} facts */
  constructor({ mode, mtime = now(), inode = takeInodes(1) }) {
    this.mode = mode;
    this.mtime = mtime;
    this.inode = inode;
  }

  /** Notes a change. @param {{mode?: number, mtime?: number}} [facts] Left out, the time is now. */
  touch({ mode = this.mode, mtime = this.mtime } = { mtime: now() }) {
    this.mode = mode & 0o7777;
    this.mtime = mtime;
    /** @type {BaseNode | undefined} */
    let node = this;
    for (; node; node = node.parent) node.image = undefined;
  }

  get facts() {
    return { mode: this.mode, mtime: this.mtime, inode: this.inode };
  }
}

export class FileNode extends BaseNode {
  kind = /** @type {const} */ ("file");
  size = 0;
  /** @type {Packed | Uint8Array} */
  #content = new Uint8Array();
  /** Whether an image holds the same bytes, which must then be copied before a write. */
  #isShared = false;

  /** Do not change them. */
  get bytes() {
    return unpack(this.#content, this.size);
  }

  /**
   * @param {Packed | Uint8Array} content
   * @param {number} size
   */
  replace(content, size) {
    [this.#content, this.size, this.#isShared] = [content, size, true];
    return this;
  }

  /**
   * @param {Uint8Array} bytes
   * @param {number} offset
   */
  writeAt(bytes, offset) {
    const size = Math.max(this.size, offset + bytes.length);
    let room = this.#content;
    if (this.#isShared || "pack" in room || size > room.length) {
      room = this.#copy(size > this.size ? Math.max(size, this.size * 2) : size);
    }
    room.set(bytes, offset);
    this.size = size;
    this.touch();
  }

  /** @param {number} size */
  truncate(size) {
    this.#copy(size);
    this.size = size;
    this.touch();
  }

  /** @returns {Image} */
  freeze() {
    this.#isShared = true;
    this.image ??= { kind: "file", ...this.facts, size: this.size, content: this.#content };
    return this.image;
  }

  /** @param {number} capacity */
  #copy(capacity) {
    const room = new Uint8Array(capacity);
    if (capacity > 0) room.set(this.bytes.subarray(0, capacity));
    [this.#content, this.#isShared] = [room, false];
    return room;
  }
}

export class LinkNode extends BaseNode {
  kind = /** @type {const} */ ("link");

  /**
   * @param {string} target
   * @param {{mtime?: number, inode?: number}} [facts]
   */
  constructor(target, facts) {
    super({ ...facts, mode: 0o777 });
    this.target = target;
    this.size = new TextEncoder().encode(target).length;
  }

  /** @returns {Image} */
  freeze() {
    this.image ??= { kind: "link", ...this.facts, target: this.target };
    return this.image;
  }
}

export class FolderNode extends BaseNode {
  kind = /** @type {const} */ ("folder");
  size = 4096;
  /** @type {Map<string, Node> | undefined} */
  #children;
  /** @type {Map<string, Image> | undefined} */
  #original;

  /** @param {{mode?: number, mtime?: number, inode?: number, source?: Source}} [facts] */
  constructor({ source, ...facts } = {}) {
    super({ mode: 0o755, ...facts });
    this.source = source;
  }

  /** Change them only with `set`. A folder that is not downloaded yet has none. */
  get children() {
    if (!this.#children) {
      this.#children = this.source?.index ? this.#open(this.source) : new Map();
      if (this.source) this.#original = this.#frozenChildren();
    }
    return this.#children;
  }

  /**
   * @param {string} name
   * @param {Node | undefined} node Undefined removes the entry.
   */
  set(name, node) {
    const old = this.children.get(name);
    if (old?.parent === this) old.parent = undefined;
    if (node) {
      this.children.set(name, node);
      node.parent = this;
    } else this.children.delete(name);
    this.touch();
  }

  /** @returns {Image} */
  freeze() {
    this.image ??= {
      kind: "folder",
      ...this.facts,
      source: this.source,
      children: this.#children && this.#frozenChildren(),
      original: this.#original,
    };
    return this.image;
  }

  #frozenChildren() {
    /** @type {Map<string, Image>} */
    const images = new Map();
    for (const [name, node] of this.children) images.set(name, node.freeze());
    return images;
  }

  /** Builds the source's tree. That is no change, so it goes past `set`. @param {Source} source */
  #open({ index = "[]", packs = [], inode, mtime }) {
    this.#children = new Map();
    for (const [path, mode, size, number, start] of JSON.parse(index)) {
      const names = path.split("/");
      const file = new FileNode({ mode, mtime, inode: inode++ }).replace(
        { pack: packs[number], start },
        size,
      );
      /** @type {FolderNode} */
      let folder = this;
      for (const [depth, name] of names.entries()) {
        const known = folder.children.get(name);
        const isFile = depth === names.length - 1;
        const node = isFile
          ? file
          : known?.kind === "folder"
            ? known
            : new FolderNode({ mtime, inode: inode++ });
        folder.children.set(name, node);
        node.parent = folder;
        if (node.kind === "folder") folder = node;
      }
    }
    return this.#children;
  }
}

/** A folder of these files. @param {[path: string, bytes: Uint8Array, mode?: number][]} files */
export function packedFolder(files) {
  const places = pack(files.map(([, bytes]) => bytes));
  const packs = [...new Set(places.map((place) => place.pack))];
  const index = files.map(([path, bytes, mode = 0o644], at) => {
    return [path, mode, bytes.length, packs.indexOf(places[at].pack), places[at].start];
  });
  const inode = takeInodes(files.reduce((count, [path]) => count + path.split("/").length, 1));
  return new FolderNode({ source: { inode, index: JSON.stringify(index), packs, mtime: now() } });
}

/** A folder that is not downloaded yet. @param {any} note */
export function reservedFolder(note) {
  return new FolderNode({ source: { inode: takeInodes(1), note } });
}

/** A node like the image, without its children. @param {Image} image @returns {Node} */
export function thaw(image) {
  if (image.kind === "folder") return new FolderNode(image);
  if (image.kind === "link") return new LinkNode(image.target ?? "", image);
  return new FileNode(image).replace(image.content ?? new Uint8Array(), image.size ?? 0);
}
