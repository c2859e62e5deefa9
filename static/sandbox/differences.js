// What differs between two states of a file system, in a form that one worker can send to another.

import { FolderNode, thaw } from "./nodes.js";
import { pack, unpack } from "./packs.js";

/** @import { FileSystem } from "./files.js" */
/** @import { Image } from "./nodes.js" */

/** @typedef {[path: string, image: Image | null]} Difference Null removes. A folder's image has no children. */

/**
 * @param {Image | undefined} before
 * @param {Image} after
 */
export function differences(before, after) {
  /** @type {Difference[]} */
  const found = [];
  compare(before, after, "", found);
  const loose = found.filter(([, image]) => image?.content && !("pack" in image.content));
  const places = pack(loose.map(([, image]) => unpack(image?.content ?? new Uint8Array(), image?.size ?? 0)));
  for (const [at, each] of loose.entries()) each[1] = each[1] && { ...each[1], content: places[at] };
  return found;
}

/**
 * @param {Image | undefined} before
 * @param {Image} after
 * @param {string} path
 * @param {Difference[]} found
 */
function compare(before, after, path, found) {
  if (before === after) return;
  if (after.kind !== "folder") {
    found.push([path, after]);
    return;
  }
  const { children, original, ...folder } = after;
  if (path) found.push([path, folder]);
  const isSameFolder = before?.kind === "folder" && before.source?.inode === after.source?.inode;
  const old = (isSameFolder && before.children) || original;
  for (const name of old?.keys() ?? []) if (!children?.has(name)) found.push([`${path}/${name}`, null]);
  for (const [name, image] of children ?? []) compare(old?.get(name), image, `${path}/${name}`, found);
}

/**
 * Makes the changes. No link is followed, and what is in the way is replaced.
 * @param {FileSystem} fs
 * @param {Difference[]} changes
 */
export function apply(fs, changes) {
  for (const [path, image] of changes) {
    const names = path.split("/").slice(1);
    const name = names.pop() ?? "";
    const folder = folderAt(fs, names, image !== null);
    const old = folder?.children.get(name);
    if (old?.kind === "folder" && image?.kind === "folder" && old.source?.inode === image.source?.inode) {
      old.touch(image);
    } else if (old?.kind === "file" && image?.content && old.inode === image.inode) {
      // In place, so that whoever has the file open sees it.
      old.replace(image.content, image.size ?? 0).touch(image);
    } else if (image || old) folder?.set(name, image ? thaw(image) : undefined);
  }
}

/**
 * @param {FileSystem} fs
 * @param {string[]} names
 * @param {boolean} make
 */
function folderAt(fs, names, make) {
  let folder = fs.root;
  for (const name of names) {
    let node = folder.children.get(name);
    if (node?.kind !== "folder") {
      if (!make) return undefined;
      node = new FolderNode();
      folder.set(name, node);
    }
    folder = node;
  }
  return folder;
}
