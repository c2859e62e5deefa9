// The parts of the project's Vitest that run a test file. Where they are differs between its versions.

/** @import { FileSystem } from "../../files.js" */
/** @import { ProjectModules } from "./modules.js" */

export class VitestPackage {
  /** Where each name is exported, and as what. @type {Map<string, {path: string, as: string}>} */
  #exports = new Map();
  #manifest;

  /**
   * @param {FileSystem} fs
   * @param {string} folder
   */
  constructor(fs, folder) {
    this.folder = folder;
    this.#manifest = JSON.parse(fs.readText(`${folder}/package.json`));
    this.major = Number.parseInt(this.#manifest.version, 10);
    // Its chunks have names that change with every release, but each ends in a list of what it exports.
    const decoder = new TextDecoder();
    for (const chunks of [`${folder}/dist/chunks`, `${folder}/dist/vendor`].filter((path) => fs.find(path))) {
      for (const path of fs.list(chunks).map((name) => `${chunks}/${name}`)) {
        const end = path.endsWith(".js") ? decoder.decode(fs.read(path).subarray(-2000)) : "";
        for (const entry of /^export \{ (.*) \};\s*$/m.exec(end)?.[1].split(", ") ?? []) {
          const [name, as = name] = entry.split(" as ");
          this.#exports.set(name, { path, as });
        }
      }
    }
  }

  /**
   * Loads a fresh Vitest into a registry.
   * @param {ProjectModules} modules
   */
  async load(modules) {
    const parent = `${this.folder}/`;
    const part = async (/** @type {string} */ name, elsewhere = "") => {
      const { path = elsewhere, as = name } = this.#exports.get(name) ?? {};
      if (!path)
        throw new Error(`This version of Vitest cannot run in the sandbox, which knows versions 1 to 5.`);
      return (await modules.loader.import(path, parent))[as];
    };
    const index = await withRemovableGlobals(() => modules.loader.import("./dist/index.js", parent));
    return {
      index,
      automock: await this.#automock(modules),
      createCustomConsole: await part("createCustomConsole"),
      environments: await part("environments"),
      resolveSnapshotEnvironment: await part("resolveSnapshotEnvironment"),
      resolveTestRunner: await part("resolveTestRunner"),
      setupCommonEnv: await part("setupCommonEnv"),
      startTests: await part("startTests", "@vitest/runner"),
    };
  }

  /**
   * @param {ProjectModules} modules
   * @returns {Promise<(object: object, into: object, kind: string) => any>}
   */
  async #automock(modules) {
    const load = (/** @type {string} */ name) => modules.loader.import(name, `${this.folder}/`);
    const spies = await load("./dist/spy.js");
    if (this.#manifest.dependencies["@vitest/mocker"]) {
      const { mockObject } = await load("@vitest/mocker");
      const globalConstructors = { Object, Function, RegExp, Array, Map };
      return (object, into, type) => mockObject({ ...spies, globalConstructors, type }, object, into);
    }
    // Before version 2.1, it is a method deep in Vitest's own loader.
    const { mocker } = new (await load("./dist/execute.js")).VitestExecutor({ root: "/" });
    mocker.spyModule = spies;
    return (object, into) => mocker.mockObject(object, into);
  }
}

/**
 * Vitest defines its globals for good, which would leave the next test file with this one's matchers.
 * @param {() => Promise<any>} load
 */
async function withRemovableGlobals(load) {
  const { defineProperty } = Object;
  Object.defineProperty = (object, key, property) =>
    defineProperty(object, key, object === globalThis ? { ...property, configurable: true } : property);
  try {
    return await load();
  } finally {
    Object.defineProperty = defineProperty;
  }
}
