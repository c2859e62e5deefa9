// Choosing a version of a package from the registry's list. The host does the asking.

import { semver } from "./libraries.js";

/** @import { Process } from "../process.js" */
/** @import { Manifest } from "./manifest.js" */

export class NpmRegistry {
  /** @type {Map<string, Promise<Manifest>>} */
  #lists = new Map();
  #process;

  /** @param {Process} process */
  constructor(process) {
    this.#process = process;
  }

  /**
   * The version that npm would take: the latest if it is in the range, or else the highest that is not deprecated.
   * @param {string} name
   * @param {string} range Or a tag.
   * @returns {Promise<Manifest | undefined>} It has the archive's hash as `integrity`.
   */
  async find(name, range) {
    const { versions = {}, "dist-tags": tags = {} } = await this.list(name);
    const all = Object.keys(versions);
    const current = all.filter((version) => !versions[version].deprecated);
    const choices = [current.filter((version) => version === tags.latest), current, all];
    const best = choices.map((each) => semver.maxSatisfying(each, range, true)).find(Boolean);
    const manifest = versions[best ?? tags[range === "*" ? "latest" : range]];
    return (
      manifest && {
        ...manifest,
        name,
        integrity: manifest.dist?.integrity ?? sha1Integrity(manifest.dist?.shasum),
      }
    );
  }

  /** As `find`, but there must be one. @param {string} name @param {string} range */
  async choose(name, range) {
    const manifest = await this.find(name, range);
    if (manifest) return manifest;
    const latest = (await this.list(name))["dist-tags"]?.latest;
    throw new Error(
      latest
        ? `No version of ${name} matches ${range}. The latest is ${latest}.`
        : `The registry has no ${name}.`,
    );
  }

  /** A package's versions and tags. @param {string} name */
  list(name) {
    const list =
      this.#lists.get(name) ??
      this.#process
        .request("npm_index", { name })
        .then((page) => JSON.parse(new TextDecoder().decode(page) || "{}"));
    this.#lists.set(name, list);
    return list;
  }
}

/** Old packages have only a SHA-1, in hexadecimal. @param {string | undefined} hex */
export function sha1Integrity(hex) {
  const bytes = hex?.match(/../g)?.map((pair) => Number.parseInt(pair, 16));
  return bytes && `sha1-${btoa(String.fromCharCode(...bytes))}`;
}
