// The worktree's folder in the sandbox: taking the host's differences, and telling it what commands changed.

import { apply } from "./differences.js";
import { FileNode, LinkNode } from "./nodes.js";
import { toBytes } from "./output.js";
import { pack, unpack } from "./packs.js";
import { dirname, REPOSITORY } from "./paths.js";

/** @import { FileSystem } from "./files.js" */
/** @import { Image, Node } from "./nodes.js" */

const [FILE, EXECUTABLE, SYMLINK] = ["100644", "100755", "120000"];

export class Repository {
  #fs;
  /** What the host knows of the folder. @type {Image | undefined} */
  #settled;

  /** @param {FileSystem} fs */
  constructor(fs) {
    this.#fs = fs;
    fs.mkdir(REPOSITORY);
  }

  /** @param {{written: [path: string, mode: string, size: number][], bytes: Uint8Array, deleted: string[]}} update */
  update({ written, bytes, deleted }) {
    const fs = this.#fs;
    for (const path of deleted) this.#remove(`${REPOSITORY}/${path}`);
    let end = 0;
    const contents = written.map(([, , size]) => {
      end += size;
      return bytes.subarray(end - size, end);
    });
    const places = pack(contents);
    for (const [at, [path, mode, size]] of written.entries()) {
      const node =
        mode === SYMLINK
          ? new LinkNode(new TextDecoder().decode(contents[at]))
          : new FileNode({ mode: mode === EXECUTABLE ? 0o755 : 0o644 }).replace(places[at], size);
      apply(fs, [[`${REPOSITORY}/${path}`, node.freeze()]]);
    }
    if (fs.find(REPOSITORY, false)?.kind !== "folder") fs.mount(REPOSITORY, []);
    this.#settled = fs.lookup(REPOSITORY).freeze();
  }

  /**
   * By path, each changed file as `Changed` in hosts/sandbox.py has it, or null for a deleted one.
   * @param {boolean} settle Whether the next call starts from here.
   */
  changes(settle) {
    const root = this.#fs.find(REPOSITORY, false);
    /** @type {[string, Image | undefined, Node | undefined][]} */
    const found = [];
    compare(this.#settled, root?.kind === "folder" ? root : undefined, "", found);
    if (settle) this.#settled = root?.freeze();
    const origins = new Map(
      found.map(([path, before]) => [before?.inode, /** @type {const} */ ([path, before])]),
    );
    return found.map(([path, , node]) => {
      if (!node) return [path, null];
      const [origin = null, before] = origins.get(node.inode) ?? [];
      const image = node.freeze();
      return [path, [modeOf(image), node.size, origin, before !== undefined && isSame(before, image)]];
    });
  }

  /** The files' bytes, one after another, and their sizes. @param {string[]} paths */
  read(paths) {
    const contents = paths.map((path) => {
      const node = this.#fs.lookup(`${REPOSITORY}/${path}`, false);
      return node.kind === "link" ? toBytes(node.target) : this.#fs.read(`${REPOSITORY}/${path}`);
    });
    return {
      content: new Blob(/** @type {BlobPart[]} */ (contents)),
      sizes: contents.map((each) => each.length),
    };
  }

  /** Removes a file, and as git does the folders that this leaves empty. @param {string} path */
  #remove(path) {
    apply(this.#fs, [[path, null]]);
    const folder = this.#fs.find(dirname(path), false);
    if (dirname(path) !== REPOSITORY && folder?.kind === "folder" && folder.children.size === 0) {
      this.#remove(dirname(path));
    }
  }
}

/**
 * Lists the files and links that differ.
 * @param {Image | undefined} before
 * @param {Node | undefined} node
 * @param {string} path
 * @param {[string, Image | undefined, Node | undefined][]} found
 */
function compare(before, node, path, found) {
  if (before === node?.freeze()) return;
  const oldFile = before?.kind === "folder" ? undefined : before;
  const file = node?.kind === "folder" ? undefined : node;
  if ((oldFile || file) && !(oldFile && file && isSame(oldFile, file.freeze())))
    found.push([path, oldFile, file]);
  const isPackage = node?.kind === "folder" && node.source && path.split("/").includes("node_modules");
  const children = node?.kind === "folder" && !isPackage ? node.children : undefined;
  const old = before?.source && isPackage ? undefined : before?.children;
  for (const name of new Set([...(old?.keys() ?? []), ...(children?.keys() ?? [])])) {
    compare(old?.get(name), children?.get(name), path ? `${path}/${name}` : name, found);
  }
}

/** @param {Image} image */
function modeOf({ kind, mode }) {
  return kind === "link" ? SYMLINK : mode & 0o100 ? EXECUTABLE : FILE;
}

/**
 * @param {Image} a
 * @param {Image} b
 */
function isSame(a, b) {
  if (modeOf(a) !== modeOf(b) || a.size !== b.size || a.target !== b.target) return false;
  if (!a.content || !b.content) return true;
  const [ours, theirs] = [unpack(a.content, a.size ?? 0), unpack(b.content, b.size ?? 0)];
  for (let at = 0; at < ours.length; at++) if (ours[at] !== theirs[at]) return false;
  return true;
}
